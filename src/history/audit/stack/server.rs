//! One server of Pulumi plugins: does it have this one, and which versions does it have?

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use crate::destination::files::{Flat, ShownVersion, Store};
use crate::destination::{Releases, open_from};
use crate::history::audit::source::AuditedStore;
use crate::history::audit::{listed, names};
use crate::model::target::Target;
use crate::model::version::Version;
use crate::remote::forge::{Brand, Repo};
use crate::remote::layout;
use crate::remote::{Folder, Index, Web, parse_url};
use crate::support::http::{self, encode};

/// A server as it was named.
#[derive(Clone, Copy)]
pub enum Address<'a> {
    /// By the user, so it gets their login.
    Given(&'a str),
    /// By the stack, which anyone may have written: no login is sent, and no folder is read.
    Followed(&'a str),
    /// By release.yaml.
    Open(&'a dyn Store),
}

pub struct Plugin<'a> {
    pub name: &'a str,
    pub target: &'a Target,
}

impl Plugin<'_> {
    pub fn archive(&self) -> String {
        format!("pulumi-resource-{}", self.name)
    }

    pub fn file(&self, version: &Version) -> String {
        let (os, arch) = (self.target.os(), self.target.arch());
        format!("{}-v{version}-{os}-{arch}.tar.gz", self.archive())
    }
}

impl Address<'_> {
    /// Whether plugins, versions or platforms have places of their own.
    pub fn varies(self) -> bool {
        matches!(self, Self::Given(url) | Self::Followed(url) if url.contains("${"))
    }

    /// Calls `work` with the store that would hold this version of the plugin.
    pub fn with<T>(
        self,
        plugin: &Plugin,
        version: Option<&Version>,
        work: impl FnOnce(&Server) -> Result<T>,
    ) -> Result<T> {
        let fill = |url: &str| {
            let version = crate::support::text::join(version, "");
            let values = [plugin.name, &version, plugin.target.os(), plugin.target.arch()];
            let holes = ["${NAME}", "${VERSION}", "${OS}", "${ARCH}"].into_iter().zip(values);
            holes.fold(url.to_owned(), |url, (hole, value)| match http::is_url(&url) {
                true => url.replace(hole, &encode(value)),
                false => url.replace(hole, value),
            })
        };
        let opened;
        let store = match self {
            Self::Open(store) => store,
            Self::Given(url) => {
                opened = open_from(&fill(url))?;
                &*opened
            }
            Self::Followed(url) => {
                opened = follow(&fill(url), plugin.name)?;
                &*opened
            }
        };
        let releases = store.releases()?;
        work(&Server {
            source: AuditedStore::new(store, None, matches!(self, Self::Followed(_))),
            releases,
        })
    }
}

/// Opens a `pluginDownloadURL`.
fn follow(url: &str, name: &str) -> Result<Box<dyn Store>> {
    if http::is_url(url) {
        return Ok(Flat::at(Folder::new(Web::anonymous(url)?)));
    }
    let (brand, rest) = match url.split_once("://") {
        Some(("github", rest)) => (Brand::GitHub, rest),
        Some(("gitlab", rest)) => (Brand::GitLab, rest),
        _ => bail!("only http, https, github and gitlab URLs are followed"),
    };
    let url = parse_url(&format!("https://{rest}"))?;
    let mut path = url.path().trim_matches('/').to_owned();
    ensure!(!path.is_empty(), "the URL names no repository");
    if brand == Brand::GitHub && !path.contains('/') {
        path += &format!("/pulumi-{name}");
    }
    let mut repo = Repo::new(brand, &url.origin().ascii_serialization(), &path, None)?.anonymous();
    repo.package = format!("pulumi-resource-{name}");
    Ok(Releases::at(repo))
}

pub struct Server<'a> {
    pub source: AuditedStore<'a>,
    releases: Vec<ShownVersion>,
}

impl Server<'_> {
    /// The address of the plugin's archive, as far as there is one, if it is there.
    pub fn find(&self, plugin: &Plugin, version: &Version) -> Result<Option<String>> {
        let name = plugin.file(version);
        let release = self.releases.iter().find(|release| release.version == *version);
        let is_there = match self.source.store.shared_folder() {
            Some(folder) => self
                .source
                .ask(folder, &name, Folder::stat)?
                .is_some_and(|file| file.size != Some(0)),
            None => release.is_some_and(|release| release.names.contains(&name)),
        };
        let url =
            || self.source.url(release.and_then(|release| release.tag.as_deref()), version, &name);
        Ok(is_there
            .then(|| url().unwrap_or_else(|| format!("{}/{name}", self.source.store.place()))))
    }

    /// The versions that the server lists of the plugin, for any target, and whether each may have
    /// this one. `project` is the user's own, whose index may be there.
    pub fn versions(&self, plugin: &Plugin, project: Option<&str>) -> Result<Vec<(Version, bool)>> {
        let (archive, listing) = (plugin.archive(), self.source.listing()?);
        let attached = self.releases.iter().flat_map(|release| &release.names);
        let parsed = listing.names.iter().chain(attached).filter_map(|name| names::parse(name));
        let own = parsed.filter(|parts| parts.archive == archive);
        let mut versions: Vec<_> = own
            .filter_map(|parts| Some((parts.version?, parts.target == *plugin.target)))
            .collect();
        let mut yanked = BTreeSet::from_iter(
            self.releases.iter().filter(|r| r.yanked).map(|release| release.version.clone()),
        );
        if let Some(folder) = self.source.store.shared_folder() {
            let mut projects = listed::projects(&self.source)?;
            projects.extend([archive, format!("pulumi-{}", plugin.name), plugin.name.into()]);
            projects.extend(project.into_iter().chain(["pulumi"]).map(str::to_owned));
            for project in &projects {
                let load = |folder: &Folder, _: &str| Index::load(folder, project);
                let index = self.source.ask(folder, &layout::index(project), load);
                let index = index.with_context(|| format!("cannot read the index of {project}"))?;
                let entries = index.map(|index| index.versions).unwrap_or_default();
                let Some(newest) = entries.first() else { continue };
                // The index may be of a project that has nothing to do with this plugin.
                let has =
                    |target| self.find(&Plugin { name: plugin.name, target }, &newest.version);
                if newest.targets.first().map_or(Ok(None), has)?.is_none() {
                    continue;
                }
                for entry in entries {
                    versions.push((entry.version.clone(), entry.targets.contains(plugin.target)));
                    yanked.extend(entry.yanked.then_some(entry.version));
                }
            }
        }
        versions.retain(|(version, _)| !yanked.iter().any(|y| y.cmp_precedence(version).is_eq()));
        Ok(versions)
    }
}
