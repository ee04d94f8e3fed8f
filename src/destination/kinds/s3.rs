//! `s3:`, a prefix in an S3-compatible bucket.

use anyhow::{Result, ensure};

use super::DestinationKind;
use crate::destination::files::{FileDestination, Flat, Store};
use crate::destination::{Destination, Settings};
use crate::model::config::PublishEntry;
use crate::remote::{Folder, S3, S3Options};
use crate::support::yaml::At;

pub struct S3Kind;

impl DestinationKind for S3Kind {
    fn key(&self) -> &'static str {
        "s3"
    }

    fn address<'a>(&self, entry: &'a PublishEntry) -> Option<&'a At<String>> {
        entry.s3.as_ref()
    }

    fn optional_keys(&self) -> &'static [&'static str] {
        &[
            "endpoint",
            "region",
            "profile",
            "url",
            "headers",
            "cache_control",
            "rename",
            "apt",
            "dnf",
            "key",
            "former_keys",
            "prereleases",
        ]
    }

    fn open<'a>(&self, settings: Settings<'a>) -> Result<Box<dyn Destination + 'a>> {
        let (entry, location) = (settings.entry, settings.location()?);
        let options = S3Options {
            endpoint: settings.optional(&entry.endpoint)?,
            region: settings.optional(&entry.region)?,
            profile: settings.optional(&entry.profile)?,
            headers: settings.headers()?,
        };
        let bucket = S3::new(&settings.folder(&location), options);
        let bucket = bucket.map_err(|error| settings.address.error(format_args!("{error:#}")))?;
        ensure!(
            bucket.has_credentials(),
            "no keys for s3://{}; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a \
             profile that has them",
            location.trim_start_matches("s3://")
        );
        FileDestination::flat(&settings, Folder::new(bucket))
    }

    fn open_from(&self, scheme: &str, from: &str) -> Option<Result<Box<dyn Store>>> {
        let (_, location) = from.split_once("://").unwrap_or_default();
        (scheme == "s3")
            .then(|| S3::new(location, S3Options::default()).map(Folder::new).map(Flat::at))
    }

    fn secrets(&self, _: &str) -> &'static [&'static str] {
        &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
    }
}
