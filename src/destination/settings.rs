//! An entry of `publish:`, and the settings that several kinds have in common.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use ureq::http::{HeaderName, HeaderValue};

use crate::model::config::{Config, PublishEntry};
use crate::model::manifest::Manifest;
use crate::model::template::Vars;
use crate::remote::{Headers, layout, parse_url};
use crate::support::variables::variable;
use crate::support::yaml::At;

#[derive(Clone)]
pub struct Settings<'a> {
    pub config: &'a Config,
    pub entry: &'a At<PublishEntry>,
    /// The value of its kind's key.
    pub address: &'a At<String>,
    pub vars: Vars,
    pub channel: Option<&'a str>,
    pub dist: Option<&'a Path>,
    /// As in `PublishOptions`.
    pub only_reads: bool,
    /// Where release.yaml has the installers download from.
    pub base_url: Option<String>,
    /// Where its own copies of them download from, if that is another address.
    pub own_installer_url: Option<String>,
    /// Its copies of each version's installers download from itself.
    pub has_own_installers: bool,
    /// It is the one that users download files from.
    pub is_users: bool,
    /// Every destination that takes files has `only`, so that no published manifest is whole.
    pub has_only_parts: bool,
}

impl<'a> Settings<'a> {
    pub fn new(
        config: &'a Config,
        entry: &'a At<PublishEntry>,
        address: &'a At<String>,
        vars: Vars,
    ) -> Self {
        Self {
            config,
            entry,
            address,
            vars,
            channel: None,
            dist: None,
            only_reads: false,
            base_url: None,
            own_installer_url: None,
            has_own_installers: false,
            is_users: false,
            has_only_parts: false,
        }
    }

    pub fn moves_pointers(&self) -> bool {
        self.entry.latest != Some(false)
    }

    /// The entry for this place in the version's own release.yaml, where that is known and has one.
    pub fn former_entry(&self, manifest: &Manifest) -> Option<PublishEntry> {
        let former = self.config.at_tag(manifest.tag.as_deref()).ok()??;
        Some(former.entry_like(self.entry)?.value.clone())
    }

    /// The address, rendered.
    pub fn location(&self) -> Result<String> {
        let location = self.render(self.address)?;
        ensure!(
            !location.trim().is_empty(),
            self.address.error("the destination's address is empty")
        );
        Ok(location)
    }

    pub fn render(&self, text: &At<String>) -> Result<String> {
        text.blame(self.vars.render(text))
    }

    pub fn optional(&self, text: &Option<At<String>>) -> Result<Option<String>> {
        let text = text.as_ref().map(|text| self.render(text)).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// A location, or its channel's folder.
    pub fn folder(&self, location: &str) -> String {
        match self.channel {
            Some(name) => format!("{}/{}", location.trim_end_matches('/'), layout::channel(name)),
            None => location.to_owned(),
        }
    }

    pub fn web_folder(&self, text: &At<String>) -> Result<String> {
        let mut url = text.blame(parse_url(&self.render(text)?))?;
        url.set_path(&self.folder(url.path()));
        Ok(url.into())
    }

    pub fn token(&self) -> Result<Option<String>> {
        let Some(name) = &self.entry.token_env else { return Ok(None) };
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // The value is not repeated, in case it is the token itself.
        let token = if plain { variable(&[name]) } else { None };
        if self.only_reads {
            return Ok(token);
        }
        token.map(Some).ok_or_else(|| {
            let line = name.place.line;
            anyhow::anyhow!(
                "the environment variable that `token_env` names (line {line}) is not set"
            )
        })
    }

    pub fn headers(&self) -> Result<Headers> {
        let header = |name: &str, value: &At<String>| {
            let text = self.render(value)?.trim().to_owned();
            let valid = name.parse::<HeaderName>().is_ok() && text.parse::<HeaderValue>().is_ok();
            ensure!(valid, value.error(format_args!("`{name}` is not a valid header and value")));
            let (name, own) = (name.to_lowercase(), ["host", "content-length", "content-md5"]);
            let taken = own.contains(&name.as_str()) || name.starts_with("if-");
            ensure!(!taken, value.error(format_args!("crossdock sets `{name}` itself")));
            Ok((name, text))
        };
        let mut both = BTreeMap::new();
        for (name, value) in self.entry.headers.iter().flat_map(|headers| headers.iter()) {
            both.extend([header(name, value)?]);
        }
        let cache = self.entry.cache_control.clone().unwrap_or_default().value;
        let (mut fixed, mut changing) = (both.clone(), both);
        changing.entry("cache-control".into()).or_insert("no-cache".into());
        for (headers, value) in [(&mut fixed, cache.archives), (&mut changing, cache.pointers)] {
            headers.extend(value.map(|value| header("cache-control", &value)).transpose()?);
        }
        Ok(Headers { fixed: fixed.into_iter().collect(), changing: changing.into_iter().collect() })
    }
}
