//! `http:`, a web folder that takes PUT.

use anyhow::Result;

use super::DestinationKind;
use crate::destination::files::{FileDestination, Flat, Store};
use crate::destination::{Destination, Settings};
use crate::model::config::PublishEntry;
use crate::remote::{Folder, Headers, Web, parse_url};
use crate::support::yaml::At;

pub struct HttpKind;

impl DestinationKind for HttpKind {
    fn key(&self) -> &'static str {
        "http"
    }

    fn address<'a>(&self, entry: &'a PublishEntry) -> Option<&'a At<String>> {
        entry.http.as_ref()
    }

    fn optional_keys(&self) -> &'static [&'static str] {
        &[
            "token_env",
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
        settings.location()?;
        let url = settings.web_folder(settings.address)?;
        let web = Web::new(&url, settings.token()?, settings.headers()?);
        FileDestination::flat(&settings, Folder::new(settings.address.blame(web)?))
    }

    fn open_from(&self, scheme: &str, from: &str) -> Option<Result<Box<dyn Store>>> {
        let open = || Web::new(from, None, Headers::default()).map(Folder::new).map(Flat::at);
        ["http", "https"].contains(&scheme).then(open)
    }

    fn plain_address(&self, settings: &Settings) -> Result<Option<String>> {
        let url = parse_url(&settings.location()?).ok().filter(|url| url.username().is_empty());
        Ok(url.filter(|_| settings.entry.token_env.is_none()).map(String::from))
    }
}
