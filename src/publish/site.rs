//! An entry of `publish:` that takes files, with its templates rendered and its store opened.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use ureq::http::{HeaderName, HeaderValue};

use super::Scope;
use crate::config::{PublishEntry, Service};
use crate::files::{is_inside, normalize, resolve};
use crate::manifest::Manifest;
use crate::store::forge::{Brand, Repo};
use crate::store::{Folder, Headers, S3, S3Options, Shelf, Store, Web, layout, parse_url};
use crate::template::Vars;
use crate::variables::variable;
use crate::yaml::At;

pub struct Site {
    pub entry: At<PublishEntry>,
    pub store: Store,
    /// The same files, as a user without a login reaches them.
    pub public: Option<Shelf>,
    pub project: String,
    pub in_channel: bool,
    pub rename: BTreeMap<String, At<String>>,
}

struct Settings<'a> {
    scope: &'a Scope<'a>,
    entry: &'a At<PublishEntry>,
    vars: Vars,
}

impl Site {
    pub fn open(scope: &Scope, entry: &At<PublishEntry>) -> Result<Self> {
        let settings = Settings { scope, entry, vars: scope.vars() };
        let public = |url: &At<String>| {
            url.blame(Web::anonymous(&settings.web_folder(url)?)).map(Shelf::new)
        };
        Ok(Self {
            entry: entry.clone(),
            store: settings.store()?,
            public: entry.url.as_ref().map(public).transpose()?,
            project: scope.project().to_owned(),
            in_channel: scope.channel.is_some(),
            rename: settings.rename()?,
        })
    }

    /// A place that the command line named, with no settings.
    pub fn at(store: Store, project: &str) -> Self {
        let (entry, public, rename) = Default::default();
        Self { entry, store, public, project: project.to_owned(), in_channel: false, rename }
    }

    /// A pointer's name here.
    pub fn pointer(&self, name: &str) -> String {
        self.rename.get(name).map_or(name, |name| name).to_owned()
    }

    pub fn moves_pointers(&self) -> bool {
        let forge_channel = self.in_channel && matches!(self.store, Store::Forge(_));
        self.entry.latest != Some(false) && !forge_channel
    }

    /// The tag of a version's release, on a forge.
    pub fn tag(&self, repo: &Repo, manifest: &Manifest) -> String {
        let git =
            manifest.tag.clone().filter(|_| self.entry.tag_prefix.is_none() && !self.in_channel);
        git.unwrap_or_else(|| repo.tag(&manifest.version))
    }
}

impl Settings<'_> {
    fn render(&self, text: &At<String>) -> Result<String> {
        text.blame(self.vars.render(text))
    }

    fn optional(&self, text: &Option<At<String>>) -> Result<Option<String>> {
        let text = text.as_ref().map(|text| self.render(text)).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// A location, or its channel's folder.
    fn folder(&self, location: &str) -> String {
        match self.scope.channel {
            Some(name) => format!("{}/{}", location.trim_end_matches('/'), layout::channel(name)),
            None => location.to_owned(),
        }
    }

    fn web_folder(&self, text: &At<String>) -> Result<String> {
        let mut url = text.blame(parse_url(&self.render(text)?))?;
        url.set_path(&self.folder(url.path()));
        Ok(url.into())
    }

    fn store(&self) -> Result<Store> {
        let (entry, (service, address)) = (self.entry, self.entry.service()?);
        let location = self.render(address)?;
        ensure!(!location.trim().is_empty(), address.error("the destination's address is empty"));
        let (brand, token_variable) = match service {
            Service::Dir => {
                ensure!(!location.contains("://"), address.error("`dir` takes a path, not a URL"));
                let path = resolve(address.place.dir(), &self.folder(&location));
                return Ok(Store::Flat(Shelf::new(Folder(normalize(&path)))));
            }
            Service::Http => {
                let web = Web::new(&self.web_folder(address)?, self.token()?, self.headers()?);
                return Ok(Store::Flat(Shelf::new(address.blame(web)?)));
            }
            Service::S3 => {
                let options = S3Options {
                    endpoint: self.optional(&entry.endpoint)?,
                    region: self.optional(&entry.region)?,
                    profile: self.optional(&entry.profile)?,
                    headers: self.headers()?,
                };
                let bucket = S3::new(&self.folder(&location), options);
                let bucket = bucket.map_err(|error| address.error(format_args!("{error:#}")))?;
                ensure!(
                    bucket.has_credentials(),
                    "no keys for s3://{}; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
                     name a profile that has them",
                    location.trim_start_matches("s3://")
                );
                return Ok(Store::Flat(Shelf::new(bucket)));
            }
            Service::Registry => return Err(address.error("a registry holds images, not files")),
            Service::GitHub => (Brand::GitHub, "GITHUB_TOKEN"),
            Service::Gitea => (Brand::Gitea, "GITEA_TOKEN"),
            Service::GitLab => (Brand::GitLab, "GITLAB_TOKEN"),
        };
        let server = self.optional(&entry.endpoint)?.or_else(|| brand.usual_server());
        let server = server.unwrap_or_default();
        entry.endpoint.as_ref().unwrap_or(address).blame(parse_url(&server))?;
        let mut repo = address.blame(Repo::new(brand, &server, &location, self.token()?))?;
        ensure!(repo.has_login(), "no token for {location}; set {token_variable}");
        let prefix = entry.tag_prefix.as_ref().map(|prefix| self.render(prefix)).transpose()?;
        let channel = self.scope.channel.map(|name| format!("{name}-")).unwrap_or_default();
        repo.tag_prefix = channel + prefix.as_ref().unwrap_or(&self.scope.config.tag_prefix);
        repo.package = match self.scope.channel {
            Some(name) => format!("{}-{name}", self.scope.project()),
            None => self.scope.project().to_owned(),
        };
        Ok(Store::Forge(repo.open()))
    }

    fn token(&self) -> Result<Option<String>> {
        let Some(name) = &self.entry.token_env else { return Ok(None) };
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // The value is not repeated, in case it is the token itself.
        let token = variable(&[name]).filter(|_| plain).map(Some);
        token.ok_or_else(|| {
            let line = name.place.line;
            anyhow::anyhow!(
                "the environment variable that `token_env` names (line {line}) is not set"
            )
        })
    }

    fn headers(&self) -> Result<Headers> {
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

    fn rename(&self) -> Result<BTreeMap<String, At<String>>> {
        let mut names = BTreeMap::<String, At<String>>::new();
        for (old, new) in self.entry.rename.iter().flat_map(|rename| rename.iter()) {
            let name = self.render(new)?;
            let plain = is_inside(&name) && !name.contains('/') && !name.starts_with('.');
            ensure!(plain, new.error("a pointer's name is a file name, without a folder"));
            let free = name != layout::index(self.scope.project())
                && names.values().all(|other| other.value != name);
            ensure!(free, new.error(format_args!("`{name}` is taken; choose another name")));
            names.insert(new.blame(self.vars.render(old))?, At { value: name, ..new.clone() });
        }
        Ok(names)
    }
}
