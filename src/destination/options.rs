//! Which destinations the command line chooses, and opening them.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::address::{has_own_installers, own_installer_url};
use super::files::{FileDestination, Signing};
use super::kinds::{kind_of, open_from};
use super::settings::Settings;
use super::{Destination, DownloadAddress, Release, has_only_parts, repository, tap, users_entry};
use crate::model::config::{Argv, Config, PublishEntry};
use crate::model::manifest::Manifest;
use crate::model::template::Vars;
use crate::model::version::Version;
use crate::sign::Signer;
use crate::support::error::{suggest, usage};
use crate::support::ui;
use crate::support::yaml::At;

#[derive(Clone, Copy)]
pub struct PublishOptions<'a> {
    pub config: &'a Config,
    /// Only the destinations with these names; all if there are none.
    pub to: &'a [String],
    pub channel: Option<&'a str>,
    /// The folder that is being published.
    pub dist: Option<&'a Path>,
    pub dry_run: bool,
    /// Sign published files that no signature covers.
    pub trusts_unsigned: bool,
    /// Nothing will be written, so no login or secret key is needed.
    pub only_reads: bool,
    /// A version that is out already with other bytes is no error.
    pub if_new: bool,
}

/// A destination, and its `after` command.
pub struct Chosen<'a> {
    pub destination: Box<dyn Destination + 'a>,
    pub after: Option<&'a At<Argv>>,
    /// It is the one that users download files from.
    is_users: bool,
}

impl<'a> Chosen<'a> {
    /// One that is no entry of `publish:`.
    pub fn plain(destination: Box<dyn Destination + 'a>) -> Self {
        Self { destination, after: None, is_users: false }
    }
}

/// All that a publish, a yank or an abandon works with.
pub struct OpenDestinations<'a> {
    /// The chosen destinations, then their repositories and the taps.
    pub chosen: Vec<Chosen<'a>>,
    /// The other destinations that take files, as far as they can be opened. They are only read.
    unchosen: Vec<Chosen<'a>>,
}

impl OpenDestinations<'_> {
    pub fn holders(&self) -> Vec<&FileDestination> {
        holders_among(self.chosen.iter().chain(&self.unchosen))
    }
}

/// The destinations that may have manifests. The one that users download from is first, and those
/// with `only` are last.
pub fn holders_among<'c>(
    all: impl IntoIterator<Item = &'c Chosen<'c>>,
) -> Vec<&'c FileDestination> {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|each| {
        (!each.is_users, each.destination.files().map(|it| !it.only.is_empty()))
    });
    all.into_iter().filter_map(|each| each.destination.files()).collect()
}

pub fn is_channel_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        && !name.eq_ignore_ascii_case("latest")
}

/// The apt and dnf repositories that a `--from` may hold, to be inspected.
pub fn usual_repositories(
    from: &str,
    project: &str,
    channel: Option<&str>,
) -> Result<Vec<Chosen<'static>>> {
    if open_from(from)?.shared_folder().is_none() {
        return Ok(Vec::new());
    }
    let all = repository::usual(project, channel, || {
        Ok(Box::new(FileDestination::at(open_from(from)?)))
    })?;
    Ok(all.into_iter().map(Chosen::plain).collect())
}

impl<'a> PublishOptions<'a> {
    pub fn new(config: &'a Config, to: &'a [String], dry_run: bool) -> Self {
        Self {
            config,
            to,
            channel: None,
            dist: None,
            dry_run,
            trusts_unsigned: false,
            only_reads: false,
            if_new: false,
        }
    }

    /// The chosen entries of `publish:`, each with whether it takes files.
    pub fn entries(&self) -> Result<Vec<(&'a At<PublishEntry>, bool)>> {
        if let Some(channel) = self.channel {
            ensure!(
                !channel.eq_ignore_ascii_case("latest"),
                usage("`latest` is for releases, not a channel; choose a name such as nightly")
            );
            ensure!(
                is_channel_name(channel),
                usage("--channel takes a name of up to 64 letters, digits, `-` and `_`")
            );
        }
        ensure!(
            !self.config.publish.is_empty(),
            usage("release.yaml has no destination; add one, such as `publish: [{dir: site}]`")
        );
        let (mut names, mut chosen) = (Vec::new(), Vec::new());
        for entry in &self.config.publish {
            let (kind, _) = kind_of(entry)?;
            let name = entry.name.clone().unwrap_or_else(|| kind.key().to_owned());
            if self.to.is_empty() || self.to.contains(&name) {
                chosen.push((entry, kind.takes_files()));
            }
            names.push(name);
        }
        if let Some(unknown) = self.to.iter().find(|name| !names.contains(name)) {
            bail!(usage(format!(
                "no destination `{unknown}` (--to); {}",
                suggest(unknown, &names)
            )));
        }
        Ok(chosen)
    }

    /// The variables of a destination's settings. No version: all versions share one place.
    pub fn vars(&self) -> Vars {
        Vars::default().with("project", &self.config.project).with_env()
    }

    fn settings(&self, entry: &'a At<PublishEntry>) -> Result<Settings<'a>> {
        let settings = Settings::new(self.config, entry, kind_of(entry)?.1, self.vars());
        // Only a forge's address differs between versions.
        let address = DownloadAddress::new(self.config, &Version::new(0, 0, 0), None);
        let base_url = address.ok().and_then(|address| address.base_url);
        let settings = Settings {
            own_installer_url: own_installer_url(self.config, entry, base_url.as_deref()),
            base_url,
            is_users: users_entry(self.config).is_some_and(|users| std::ptr::eq(users, entry)),
            has_only_parts: has_only_parts(self.config),
            channel: self.channel,
            dist: self.dist,
            only_reads: self.only_reads,
            ..settings
        };
        Ok(Settings { has_own_installers: has_own_installers(&settings), ..settings })
    }

    pub fn open(&self, entry: &'a At<PublishEntry>) -> Result<Chosen<'a>> {
        let settings = self.settings(entry)?;
        let is_users = settings.is_users;
        let destination = kind_of(entry)?.0.open(settings)?;
        Ok(Chosen { destination, after: entry.after.as_ref(), is_users })
    }

    /// The folder or URL at which an installer reads the entry's files, if it has one.
    pub fn plain_address(&self, entry: &'a At<PublishEntry>) -> Result<Option<String>> {
        let (kind, address) = kind_of(entry)?;
        let settings = Settings::new(self.config, entry, address, self.vars());
        match &entry.url {
            Some(url) => settings.web_folder(url).map(Some),
            None => kind.plain_address(&settings),
        }
    }

    /// The chosen destinations that take files, or the others.
    pub fn open_those(&self, take_files: bool) -> Result<Vec<Chosen<'a>>> {
        let entries = if self.config.publish.is_empty() { Vec::new() } else { self.entries()? };
        entries
            .into_iter()
            .filter(|(_, takes)| *takes == take_files)
            .map(|(entry, _)| self.open(entry))
            .collect()
    }

    pub fn open_all(&self) -> Result<OpenDestinations<'a>> {
        let entries = self.entries()?;
        let mut chosen = ui::all(entries.iter().map(|(entry, _)| self.open(entry)).collect())?;
        chosen.extend(self.repositories()?.into_iter().chain(self.taps()));
        let reading = Self { to: &[], only_reads: true, ..*self };
        let mut others = reading.entries()?;
        others.retain(|(other, takes_files)| {
            *takes_files && !entries.iter().any(|(entry, _)| std::ptr::eq(*entry, *other))
        });
        let unchosen = others.into_iter().flat_map(|(entry, _)| reading.open(entry)).collect();
        Ok(OpenDestinations { chosen, unchosen })
    }

    /// The registries, indexes and taps, to be inspected. One that can't be opened is only named.
    pub fn open_followers(&self) -> Result<Vec<Chosen<'a>>> {
        let mut all = Vec::new();
        for (entry, _) in self.entries()?.into_iter().filter(|(_, takes_files)| !takes_files) {
            match self.open(entry) {
                Ok(chosen) => all.push(chosen),
                Err(error) => ui::warn(format_args!("a destination is not checked: {error:#}")),
            }
        }
        all.extend(self.taps());
        Ok(all)
    }

    pub fn release<'r>(
        &'r self,
        dist: &'r Path,
        manifest: &'r Manifest,
        signers: &'r [Signer],
    ) -> Release<'r> {
        let signing = self.signing(signers);
        Release {
            config: self.config,
            dist,
            manifest,
            signing,
            dry_run: self.dry_run,
            is_yanked: false,
            holders: &[],
        }
    }

    pub fn signing<'r>(&self, signers: &'r [Signer]) -> Signing<'r> {
        Signing { signers, trusts_unsigned: self.trusts_unsigned }
    }

    /// The apt and dnf repositories of the chosen entries.
    pub fn repositories(&self) -> Result<Vec<Chosen<'a>>> {
        let mut all = Vec::new();
        for (entry, _) in self.entries()? {
            all.extend(self.repositories_of(entry)?);
        }
        Ok(all)
    }

    pub fn repositories_of(&self, entry: &'a At<PublishEntry>) -> Result<Vec<Chosen<'a>>> {
        let open = || self.open(entry).map(|chosen| chosen.destination);
        let all = repository::of_entry(self.settings(entry)?, self.trusts_unsigned, open)?;
        let after = entry.after.as_ref();
        Ok(all
            .into_iter()
            .map(|destination| Chosen { after, ..Chosen::plain(destination) })
            .collect())
    }

    /// Those that the entry's folder may have by another branch's release.yaml. They can only be inspected.
    pub fn unnamed_repositories_of(&self, entry: &'a At<PublishEntry>) -> Result<Vec<Chosen<'a>>> {
        let open = || self.open(entry).map(|chosen| chosen.destination);
        if open()?.files().and_then(|files| files.store.shared_folder()).is_none() {
            return Ok(Vec::new());
        }
        let named = self.repositories_of(entry)?;
        let mut all = repository::usual(&self.config.project, self.channel, open)?;
        all.retain(|usual| named.iter().all(|own| own.destination.place() != usual.place()));
        Ok(all.into_iter().map(Chosen::plain).collect())
    }

    /// The taps and buckets, which follow every release and no channel.
    pub fn taps(&self) -> impl Iterator<Item = Chosen<'a>> {
        let taps = tap::all(self.config, !self.to.is_empty()).filter(|_| self.channel.is_none());
        taps.map(|tap| Chosen::plain(Box::new(tap)))
    }
}
