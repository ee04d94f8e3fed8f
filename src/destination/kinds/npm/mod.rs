//! `npm:`, a registry of npm packages.

mod client;
mod packument;
mod tags;
mod upload;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::DestinationKind;
use super::index::{
    IndexDestination, IndexedFile, IndexedVersion, PackageIndex, Presence, split_login,
};
use crate::destination::follow::follow;
use crate::destination::{Action, Destination, Event, Occasion, Settings, Verb};
use crate::model::config::{NpmAccess, PublishEntry};
use crate::model::current::{PointerScope, Standing};
use crate::model::manifest::PackageType;
use crate::model::succession::{Deliverable, DeliverableForm, Succession};
use crate::model::target::Target;
use crate::model::version::Version;
use crate::remote::layout::without_build;
use crate::support::error::usage;
use crate::support::files::shown;
use crate::support::http::{Fault, HttpRequest};
use crate::support::secrets::shell_word;
use crate::support::variables::variable;
use crate::support::yaml::At;
use crate::support::{process, text, ui};
use client::NpmClient;
use packument::YANKED;
use tags::{NpmLine, NpmTags, TagRules};
use upload::{NewVersion, NpmDigests, own_name};

const NPMJS: &str = "https://registry.npmjs.org";
/// npmjs.com shows a version once it has scanned it. That takes some minutes, and has taken an hour.
const LONGEST_SCAN: Duration = Duration::from_secs(60 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct NpmKind;

impl DestinationKind for NpmKind {
    fn key(&self) -> &'static str {
        "npm"
    }

    fn address<'a>(&self, entry: &'a PublishEntry) -> Option<&'a At<String>> {
        entry.npm.as_ref()
    }

    fn optional_keys(&self) -> &'static [&'static str] {
        &["token_env", "prereleases", "access"]
    }

    fn takes_files(&self) -> bool {
        false
    }

    fn open<'a>(&self, settings: Settings<'a>) -> Result<Box<dyn Destination + 'a>> {
        let written = settings.location()?;
        let is_usual = ["npmjs", "npm"].contains(&&*written.trim().to_lowercase());
        let (url, login) =
            settings.address.blame(split_login(if is_usual { NPMJS } else { &written }))?;
        let bearer = |token: String| format!("Bearer {token}");
        let named = login.or(settings.token()?.map(bearer));
        let is_named = named.is_some();
        let login = named.or_else(|| variable(&["NPM_TOKEN", "NODE_AUTH_TOKEN"]).map(bearer));
        let index = NpmRegistry {
            client: NpmClient::new(url, login, is_named),
            rules: TagRules::default(),
            channel: settings.channel.map(str::to_owned),
            moves_tags: settings.moves_pointers(),
            access: settings.entry.access.as_ref().map(|access| access.value),
        };
        Ok(Box::new(IndexDestination { index, settings }))
    }

    fn secrets(&self, _: &str) -> &'static [&'static str] {
        &["NPM_TOKEN"]
    }

    fn github_scope(&self, _: &str) -> Option<&'static str> {
        Some("id-token")
    }
}

struct NpmRegistry {
    client: NpmClient,
    rules: TagRules,
    channel: Option<String>,
    moves_tags: bool,
    access: Option<NpmAccess>,
}

impl NpmRegistry {
    fn line<'a>(&'a self, package: &'a str) -> NpmLine<'a> {
        NpmLine { package, channel: self.channel.as_deref() }
    }

    /// Only release.yaml changes who may install a package. A new one for a platform is as public as
    /// the main one, and a new main one is private.
    fn access_for(&self, file: &IndexedFile) -> Result<Option<NpmAccess>> {
        let main = &file.package.name;
        if !main.starts_with('@') {
            return Ok(None);
        }
        if self.access.is_some() || self.client.packument(&own_name(file))?.exists() {
            return Ok(self.access);
        }
        let is_public = self.client.is_public(main)?;
        Ok(Some(if is_public { NpmAccess::Public } else { NpmAccess::Restricted }))
    }

    /// npm trusts a job only with a package that exists, and a person's login is the way to make one.
    fn first_version_advice(&self, missing: &[&IndexedFile]) -> Result<String> {
        let mut commands = Vec::new();
        for file in missing {
            if !self.client.packument(&own_name(file))?.exists() {
                let is_public = self.access_for(file)? != Some(NpmAccess::Restricted);
                let access = if is_public { "public" } else { "restricted" };
                let path = shell_word(&format!("./{}", shown(file.path()?)));
                let tag = self.upload_tag(file)?;
                commands.push(format!("npm publish {path} --access {access} --tag {tag}"));
            }
        }
        Ok(if commands.is_empty() {
            "add the job as a trusted publisher of each package, as with `npm trust`".into()
        } else {
            format!(
                "a job can't make a new package, so publish these after `npm login`, add the job to \
                 each with `npm trust`, and run this again:\n  {}",
                text::join(commands, "\n  ")
            )
        })
    }

    /// A platform's package gets the main one's tag.
    fn upload_tag(&self, file: &IndexedFile) -> Result<String> {
        let main = &file.package.name;
        let packument = self.client.packument(main)?;
        Ok(self.rules.tag_for_upload(self.line(main), file.version, &packument, self.moves_tags))
    }

    /// Adds a version that was uploaded for another line to this one.
    fn join(&self, package: &str, version: &Version, dry_run: bool) -> Result<Option<Action>> {
        let channel = self.channel.as_deref();
        let packument = self.client.packument(package)?;
        if packument.fields(version).is_none() || packument.is_in(channel, version) {
            return Ok(None);
        }
        let mark = packument::mark(channel, version);
        if !dry_run {
            let own = without_build(version).to_string();
            // A channel's yank does not hold for the releases.
            if channel.is_none() && packument.deprecation(version) == Some(YANKED) {
                self.client.deprecate(package, &own, "")?;
            }
            self.client.set_tag(package, &mark, Some(&own))?;
        }
        Ok(Some(Verb::Show.on(format_args!("{package}@{mark}"))))
    }
}

impl PackageIndex for NpmRegistry {
    const FORMAT: PackageType = PackageType::Npm;
    const NEEDS_TURNS: bool = true;

    fn url(&self) -> &str {
        &self.client.url
    }

    fn presence(&self, file: &IndexedFile) -> Result<Presence> {
        let packument = self.client.packument(&own_name(file))?;
        let Some(fields) = packument.fields(file.version) else { return Ok(Presence::Missing) };
        let is_other = match &file.path {
            Some(path) => !NpmDigests::of(path)?.are_in(fields),
            None => false,
        };
        Ok(if is_other { Presence::Other } else { Presence::Same })
    }

    fn download_probe(&self, file: &IndexedFile) -> Result<Option<HttpRequest>> {
        let packument = self.client.packument(&own_name(file))?;
        let url = packument.fields(file.version).and_then(|it| it["dist"]["tarball"].as_str());
        url.map(|url| self.client.tarball_probe(url)).transpose()
    }

    fn version(&self, package: &str, version: &Version) -> Result<IndexedVersion> {
        let channel = self.channel.as_deref();
        let packument = self.client.packument(package)?;
        Ok(if packument.is_in(channel, version) {
            IndexedVersion::Has(Standing::of(packument.deprecation(version) == Some(YANKED)))
        } else if packument.holdings(channel).began_after(version) {
            IndexedVersion::BeganLater
        } else if packument.holdings(channel).versions().next().is_none() {
            IndexedVersion::LacksAll
        } else {
            IndexedVersion::Lacks
        })
    }

    fn check(&self, missing: &[&IndexedFile]) -> Result<()> {
        self.client.check_login()?;
        let can_read_private = self.client.stored_login()?.is_some();
        for main in BTreeSet::from_iter(missing.iter().map(|file| &file.package.name)) {
            let packument = self.client.packument(main)?;
            // This is the first look at its tags, by which it is told what their owner holds back.
            self.rules.tag_for_upload(self.line(main), missing[0].version, &packument, true);
            match self.access {
                Some(NpmAccess::Restricted) if !main.starts_with('@') => {
                    bail!(
                        "only a package with a scope can be restricted; name it like @acme/{main}"
                    )
                }
                Some(NpmAccess::Restricted) if !can_read_private => bail!(
                    "a job's identity can't read the private {main}; set NPM_TOKEN to a token that may"
                ),
                None if main.starts_with('@')
                    && self.client.url == NPMJS
                    && !packument.exists() =>
                {
                    bail!(
                        "{main} is new, or private and NPM_TOKEN may not read it; say who may install \
                         it, with `access: public` or `access: restricted`"
                    )
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn log_in(&self, missing: &[&IndexedFile]) -> Result<()> {
        for file in missing {
            if let Err(error) = self.client.login_for(&own_name(file)) {
                bail!("{error:#}; {}", self.first_version_advice(missing)?);
            }
        }
        Ok(())
    }

    fn upload(&self, file: &IndexedFile) -> Result<()> {
        let access = self.access_for(file)?;
        let tag = self.upload_tag(file)?;
        let channel = self.channel.as_deref();
        let new = NewVersion { file, registry: &self.client.url, tag: &tag, channel, access };
        let mut scratch = tempfile::NamedTempFile::new()?;
        match self.client.publish(&own_name(file), &new.write(&mut scratch)?) {
            // An earlier upload is still being scanned. `await_files` compares its bytes.
            Err(error) if Fault::of(&error).is_some_and(|fault| fault.status == Some(409)) => {
                ui::say("Waiting", format_args!("for an earlier upload: {error:#}"));
                Ok(())
            }
            sent => sent,
        }
    }

    fn await_files(&self, files: &[&IndexedFile]) -> Result<()> {
        let longest = match variable(&["CROSSDOCK_NPM_WAIT_SECONDS"]) {
            Some(text) => Duration::from_secs(text.parse().ok().with_context(|| {
                usage(format!("CROSSDOCK_NPM_WAIT_SECONDS is `{text}`; set it to a whole number"))
            })?),
            None => LONGEST_SCAN,
        };
        let began = Instant::now();
        let mut pause = Duration::from_millis(200);
        for file in files {
            let name = own_name(file);
            let mut has_said = false;
            loop {
                match self.presence(file)? {
                    Presence::Same => break,
                    Presence::Other => bail!("it has {} with other bytes", file.file.name),
                    Presence::Missing => {}
                }
                ensure!(
                    began.elapsed() < longest,
                    "the registry has taken {name} {}, and does not show it yet; if it holds the \
                     package for review, run this again afterwards",
                    file.package.version
                );
                if !std::mem::replace(&mut has_said, true) {
                    ui::say("Waiting", format_args!("for the registry to scan and show {name}"));
                }
                std::thread::sleep(pause);
                process::check_interrupted()?;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
        Ok(())
    }

    fn refuses_addition(&self, file: &IndexedFile) -> Result<Option<Action>> {
        let IndexedFile { package, version, .. } = file;
        let name = own_name(file);
        let packument = self.client.packument(&package.name)?;
        let main = packument.fields(version);
        let is_named = main.is_some_and(|main| main["optionalDependencies"].get(&name).is_some());
        Ok((!is_named).then(|| {
            Action::cannot(
                format_args!(
                    "add {name} to {} {version}, whose dependencies never change",
                    package.name
                ),
                "npm's users get it with the next version",
            )
        }))
    }

    /// It is deprecated. Those who have pinned it can still install it.
    fn yank(
        &self,
        package: &str,
        version: &Version,
        undo: bool,
        dry_run: bool,
    ) -> Result<Vec<Action>> {
        let packument = self.client.packument(package)?;
        let own = without_build(version).to_string();
        if self.channel.is_some() && packument.is_in(None, version) {
            let what = format!("change {package} {own} for one channel, as it is also a release");
            return Ok(vec![Action::cannot(what, "leave out --channel to change both")]);
        }
        // Its owner's own reason for a deprecation stays.
        let message = match packument.deprecation(version) {
            None if !undo => Some(YANKED),
            Some(YANKED) if undo => Some(""),
            _ => None,
        };
        if let Some(message) = message {
            let has_token = self.client.stored_login()?.is_some();
            ensure!(has_token, "to deprecate a version takes a token that works; set NPM_TOKEN");
            if !dry_run {
                self.client.deprecate(package, &own, message)?;
            }
        }
        Ok(vec![Verb::of_yank(undo).on(format_args!("{package} {own}"))])
    }

    fn follow(&self, package: &str, occasion: &Occasion) -> Result<Vec<Action>> {
        let mut actions = Vec::new();
        let mut channels = vec![self.channel.clone()];
        for version in occasion.versions {
            match occasion.event {
                Event::Publish(_) => {
                    actions.extend(self.join(package, version, occasion.dry_run)?)
                }
                // A deprecation holds in every line that has the version.
                Event::Yank | Event::Undo => {
                    let others = self.client.packument(package)?.channels_of(version);
                    channels.extend(others.into_iter().map(Some).filter(|it| *it != self.channel));
                }
                _ => {}
            }
        }
        if self.moves_tags {
            for channel in channels {
                let line = NpmLine { package, channel: channel.as_deref() };
                let mut tags = NpmTags { client: &self.client, rules: &self.rules, line, occasion };
                actions.extend(follow(&mut tags, occasion)?);
            }
        }
        Ok(actions)
    }

    fn succession(&self, files: &[&IndexedFile]) -> Result<Option<Succession>> {
        let IndexedFile { package, version, .. } = files[0];
        let packument = self.client.packument(&package.name)?;
        let holdings = packument.holdings(None);
        let Some(present) = holdings.current(&PointerScope::Stable) else { return Ok(None) };
        if !version.pre.is_empty() || present.cmp_precedence(version).is_ge() {
            return Ok(None);
        }
        let deliverable = |name: &str| {
            let ending = name.strip_prefix(&package.name)?.strip_prefix('-')?;
            let (os, cpu) = ending.split_once('-')?;
            let os = if os == "win32" { "windows" } else { os };
            let cpu = cpu.replace("x64", "amd64").replace("ia32", "386");
            let target: Target = format!("{os}/{cpu}").parse().ok()?;
            Some(Deliverable::new(
                DeliverableForm::Package(Self::FORMAT),
                &package.name,
                Some(&target),
            ))
        };
        let fields = packument.fields(present).map(|fields| &fields["optionalDependencies"]);
        let before = fields.and_then(|all| all.as_object()).into_iter().flatten();
        Ok(Some(Succession {
            version: present.to_string(),
            before: before.filter_map(|(name, _)| deliverable(name)).collect(),
            after: files.iter().filter_map(|file| deliverable(&own_name(file))).collect(),
        }))
    }

    fn instructions(&self, package: &str) -> String {
        let url = &self.client.url;
        let registry = (url != NPMJS).then(|| format!(" --registry {}", shell_word(url)));
        format!("npm install --global{} {package}", registry.unwrap_or_default())
    }
}
