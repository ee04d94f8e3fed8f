//! crossdock.pin: which crossdock a repository's xtask and workflows run, and how to get it.
//!
//! A shell script and a program without dependencies read it too, so it is lines of words.

mod origin;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use origin::Revision;

use crate::model::manifest::{Format, Manifest};
use crate::model::version::{self, Version};
use crate::remote::layout::VERSION_HOLE;
use crate::remote::{Folder, Web, read_manifest};
use crate::support::error::usage;
use crate::support::files::{self, shown};
use crate::support::limit::DOCUMENT;
use crate::support::{git, ui};

pub const VERSION: &str = match option_env!("CROSSDOCK_VERSION") {
    Some(version) => version,
    None => env!("CARGO_PKG_VERSION"),
};

pub const WHAT_TO_SET: &str = "this crossdock doesn't know where others can get it; run \
    `crossdock pin --from URL` with the address of its releases, or `crossdock pin --git URL --rev COMMIT`";

pub struct Pin {
    pub version: Version,
    /// The base URL that `downloads` were found at.
    releases: Option<String>,
    source: Option<Revision>,
    /// By `os/arch`: the SHA-256 of a tar.gz, the program's path in it, and its URL.
    downloads: BTreeMap<String, String>,
}

/// At the top of the repository that `dir` is in.
pub fn path(dir: &Path) -> PathBuf {
    git::top(dir).unwrap_or(dir).join("crossdock.pin")
}

/// It is committed, and becomes an argument of curl, tar or Cargo.
fn word(text: &str) -> Result<&str> {
    let has_login = url::Url::parse(text).is_ok_and(|url| {
        url.password().is_some() || (url.scheme().starts_with("http") && !url.username().is_empty())
    });
    ensure!(!has_login, usage("crossdock.pin is committed, so its addresses can't hold a login"));
    let is_plain = text.chars().all(|c| c.is_ascii_graphic()) && !text.starts_with('-');
    ensure!(
        is_plain && !text.is_empty(),
        usage(format!("crossdock.pin can't hold {text:?}; write it without spaces"))
    );
    Ok(text)
}

impl Pin {
    pub fn load(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let text = DOCUMENT.read_text(path)?;
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let pairs = lines.filter_map(|line| line.trim().split_once(' '));
        let mut fields =
            BTreeMap::from_iter(pairs.map(|(key, rest)| (key.to_owned(), rest.to_owned())));
        let version = fields.get("version").and_then(|text| version::parse(text).ok());
        let version = version.ok_or_else(|| {
            usage(format!("{} names no version; delete it, and run `crossdock pin`", shown(path)))
        })?;
        let source = fields.get("git").and_then(|rest| rest.split_once(' '));
        let source = source.map(|(url, commit)| (url.to_owned(), commit.to_owned()));
        let releases = fields.remove("releases");
        fields.retain(|key, _| key.contains('/'));
        Ok(Some(Self { version, releases, source, downloads: fields }))
    }

    /// The pin that is there, or else a new one of this crossdock.
    pub fn load_or_make(path: &Path) -> Result<Self> {
        Self::load(path)?.map_or_else(|| Self::make(None, None, None, None), Ok)
    }

    /// Where no place is given, the `earlier` pin's releases are kept, or this crossdock's origin is taken.
    pub fn make(
        version: Option<Version>,
        mut releases: Option<String>,
        mut source: Option<Revision>,
        earlier: Option<Self>,
    ) -> Result<Self> {
        let own = version::parse(VERSION)?;
        let version = version.unwrap_or(own.clone());
        if releases.is_none() && source.is_none() {
            let (old_releases, old_source) = earlier.map_or((None, None), |old| {
                (old.releases, old.source.filter(|_| old.version == version))
            });
            releases = old_releases.or_else(origin::releases);
            source = origin::revision().filter(|_| version == own).or(old_source);
        }
        releases
            .iter()
            .chain(source.iter().flat_map(|(url, commit)| [url, commit]))
            .try_for_each(|it| word(it).map(drop))?;
        let mut pin =
            Self { version, releases: releases.clone(), source, downloads: BTreeMap::new() };
        if let Some(base) = releases {
            pin.look_up(&base)
                .with_context(|| format!("cannot pin crossdock {} at {base}", pin.version))?;
        }
        Ok(pin)
    }

    fn look_up(&mut self, base: &str) -> Result<()> {
        let folder =
            Folder::new(Web::anonymous(&base.replace(VERSION_HOLE, &self.version.to_string()))?);
        let manifest: Manifest = read_manifest(&folder, "crossdock", &self.version)?
            .context("it has no such release; name another with `crossdock pin --version`")?;
        for (file, archive) in manifest.archives().filter(|(_, it)| it.format == Format::TarGz) {
            let program = archive.binaries.iter().find(|binary| binary.name == "crossdock");
            let (Some(target), Some(program), Some(url)) =
                (&file.target, program, folder.url(&file.name))
            else {
                continue;
            };
            let line = format!("{} {} {}", file.sha256, word(&program.path)?, word(&url)?);
            let known =
                self.downloads.entry(target.with_flavour(None).to_string()).or_insert(line.clone());
            // A static one runs on any Linux.
            if target.flavour() == Some("musl") {
                *known = line;
            }
        }
        ensure!(self.is_prebuilt(), "the release has no tar.gz of crossdock");
        let repository = base.split_once("/releases/download/").map(|(url, _)| url.to_owned());
        self.source = self.source.take().or(repository.zip(manifest.commit));
        Ok(())
    }

    pub fn is_prebuilt(&self) -> bool {
        !self.downloads.is_empty()
    }

    /// Whether a machine without crossdock can get it.
    pub fn has_origin(&self) -> bool {
        self.is_prebuilt() || self.source.is_some()
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write(path, self.to_string())?;
        ui::say("Pinned", format_args!("crossdock {} in {}", self.version, shown(path)));
        Ok(())
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "# The crossdock that `cargo xtask` and the workflows run. Change it with `crossdock pin`."
        )?;
        writeln!(f, "version {}", self.version)?;
        self.releases.iter().try_for_each(|url| writeln!(f, "releases {url}"))?;
        if let Some((url, commit)) = &self.source {
            writeln!(f, "git {url} {commit}\nrust {}", env!("CARGO_PKG_RUST_VERSION"))?;
        }
        self.downloads.iter().try_for_each(|(machine, rest)| writeln!(f, "{machine} {rest}"))
    }
}
