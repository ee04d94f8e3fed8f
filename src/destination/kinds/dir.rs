//! `dir:`, a folder on this machine.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::DestinationKind;
use crate::destination::files::{FileDestination, Flat, Store};
use crate::destination::{Destination, Settings};
use crate::model::config::PublishEntry;
use crate::remote::{Dir, Folder};
use crate::support::files::{normalize, resolve};
use crate::support::yaml::At;

pub struct DirKind;

impl DestinationKind for DirKind {
    fn key(&self) -> &'static str {
        "dir"
    }

    fn address<'a>(&self, entry: &'a PublishEntry) -> Option<&'a At<String>> {
        entry.dir.as_ref()
    }

    fn optional_keys(&self) -> &'static [&'static str] {
        &["url", "rename", "apt", "dnf", "key", "former_keys", "prereleases"]
    }

    fn open<'a>(&self, settings: Settings<'a>) -> Result<Box<dyn Destination + 'a>> {
        let (address, location) = (settings.address, settings.location()?);
        ensure!(!location.contains("://"), address.error("`dir` takes a path, not a URL"));
        let path = normalize(&resolve(address.place.dir(), &settings.folder(&location)));
        ensure!(
            !settings.dist.is_some_and(|dist| path.starts_with(dist)),
            address.error("this folder is inside dist/, which `release` clears")
        );
        FileDestination::flat(&settings, Folder::new(Dir(path)))
    }

    fn open_from(&self, scheme: &str, from: &str) -> Option<Result<Box<dyn Store>>> {
        let path = match scheme {
            "" => Some(PathBuf::from(from)),
            "file" => url::Url::parse(from).ok().and_then(|url| url.to_file_path().ok()),
            _ => return None,
        };
        Some(path.context("not the URL of a folder").and_then(|path| {
            ensure!(path.is_dir(), "{} is not a folder", path.display());
            Ok(Flat::at(Folder::new(Dir(std::path::absolute(path)?))))
        }))
    }

    fn plain_address(&self, settings: &Settings) -> Result<Option<String>> {
        Ok(Some(resolve(settings.address.place.dir(), &settings.location()?).display().to_string()))
    }

    fn is_in_checkout(&self, address: &str) -> bool {
        !address.starts_with(['/', '~', '{'])
    }
}
