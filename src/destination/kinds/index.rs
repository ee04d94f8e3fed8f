//! What `pypi:` and `npm:` share: an index takes one package at a time, and never takes other bytes
//! for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;

use crate::destination::files::{FileDestination, dropped_from_only, left_out, takes};
use crate::destination::{
    Action, Change, Destination, EarlierRelease, Event, Occasion, Release, Settings, Tier, Upload,
    Verb,
};
use crate::model::config::PublishEntry;
use crate::model::current::{Holdings, Standing};
use crate::model::manifest::{Artifact, Manifest, Package, PackageType};
use crate::model::succession::{Deliverable, DeliverableForm, Succession, deliverables};
use crate::model::version::Version;
use crate::remote::{Folder, NeverChanges, Patience, Turn};
use crate::support::digest::Digest;
use crate::support::http::{self, Content, HttpRequest, retry};
use crate::support::ui;

const TURN: &str = "indexes";

pub struct IndexedFile<'a> {
    pub file: &'a Artifact,
    pub package: &'a Package,
    pub version: &'a Version,
    /// Where it is on this machine, if it is to be sent or compared.
    pub path: Option<PathBuf>,
}

impl IndexedFile<'_> {
    pub fn path(&self) -> Result<&Path> {
        self.path.as_deref().with_context(|| format!("{} is not on this machine", self.file.name))
    }

    pub fn content(&self) -> Result<Content> {
        Ok(Content::file(self.path()?.to_owned(), (self.file.sha256, self.file.size)))
    }
}

/// What an index has under a file's name.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Missing,
    /// The same bytes, as far as can be told.
    Same,
    Other,
}

/// What an index says of one version of a package.
#[derive(Clone, Copy, PartialEq)]
pub enum IndexedVersion {
    Has(Standing),
    Lacks,
    /// It has no version of the package at all.
    LacksAll,
    /// It lacks this version and all before it, but has later ones.
    BeganLater,
}

pub trait PackageIndex: Send + Sync {
    const FORMAT: PackageType;
    /// A yank writes a package's whole record back, and so could undo another run's change.
    const NEEDS_TURNS: bool = false;
    fn url(&self) -> &str;
    fn presence(&self, file: &IndexedFile) -> Result<Presence>;
    /// A `HEAD` request to the address that it lists for the file, if it lists one.
    fn download_probe(&self, file: &IndexedFile) -> Result<Option<HttpRequest>>;
    fn version(&self, package: &str, version: &Version) -> Result<IndexedVersion>;
    /// Fails, before anything is written anywhere, if it would refuse the login or the files.
    fn check(&self, missing: &[&IndexedFile]) -> Result<()>;
    /// Proves a trusted publisher's right to them.
    fn log_in(&self, missing: &[&IndexedFile]) -> Result<()>;
    fn upload(&self, file: &IndexedFile) -> Result<()>;
    /// Returns once users can install these files, which were uploaded.
    fn await_files(&self, _files: &[&IndexedFile]) -> Result<()> {
        Ok(())
    }
    /// Why a version that it has can't get this file too, if that is so.
    fn refuses_addition(&self, file: &IndexedFile) -> Result<Option<Action>>;
    /// The actions of a yank of a version that it has, which it takes unless this is a dry run.
    fn yank(
        &self,
        package: &str,
        version: &Version,
        undo: bool,
        dry_run: bool,
    ) -> Result<Vec<Action>>;
    fn follow(&self, _package: &str, _occasion: &Occasion) -> Result<Vec<Action>> {
        Ok(Vec::new())
    }
    /// None unless these files of one package would become what users get.
    fn succession(&self, files: &[&IndexedFile]) -> Result<Option<Succession>>;
    fn instructions(&self, package: &str) -> String;
}

pub struct IndexDestination<'a, I> {
    pub index: I,
    pub settings: Settings<'a>,
}

impl<I: PackageIndex> IndexDestination<'_, I> {
    /// Those for a platform first, so that none is missing once a user can ask for it.
    fn files<'m>(
        &self,
        manifest: &'m Manifest,
        dist: Option<&Path>,
    ) -> Result<Vec<IndexedFile<'m>>> {
        let takes = takes(&self.settings.entry.only)?;
        let describe = |(file, package): (&'m Artifact, _)| {
            let path = dist.map(|dist| dist.join(&file.name));
            IndexedFile { file, package, version: &manifest.version, path }
        };
        let taken =
            manifest.packages(I::FORMAT).filter(|(_, it)| takes(&I::FORMAT.group(&it.name)));
        let mut files = Vec::from_iter(taken.map(describe));
        files.sort_by_key(|it| it.file.target.is_none());
        Ok(files)
    }

    /// A snapshot could never be taken back.
    fn takes(&self, version: &Version) -> bool {
        self.entry_takes(self.settings.entry, version)
    }

    fn entry_takes(&self, entry: &PublishEntry, version: &Version) -> bool {
        let in_channel = self.settings.channel.is_some();
        match &entry.prereleases {
            Some(asked) => asked.value || (version.pre.is_empty() && !in_channel),
            None => !in_channel,
        }
    }

    /// Whether the entry that the version went out with kept the package from here.
    fn was_kept_back(&self, manifest: &Manifest, package: &str) -> Result<bool> {
        let Some(former) = self.settings.former_entry(manifest) else { return Ok(false) };
        let took_package = takes(&former.only)?(&I::FORMAT.group(package));
        Ok(!took_package || !self.entry_takes(&former, &manifest.version))
    }

    /// The names of a version's packages here: its manifest's, or without one today's.
    fn package_names(&self, release: &EarlierRelease) -> Result<BTreeSet<String>> {
        if !self.takes(release.version) {
            return Ok(BTreeSet::new());
        }
        match release.manifest()? {
            Some(manifest) => self.names_beside(&manifest),
            None => self.todays_names(release.version),
        }
    }

    /// A manifest does not say whether an `only` has trimmed it, then or on its way to a mirror. So
    /// today's packages are always looked for too.
    fn names_beside(&self, manifest: &Manifest) -> Result<BTreeSet<String>> {
        Ok(&names(&self.files(manifest, None)?) | &self.todays_names(&manifest.version)?)
    }

    fn todays_names(&self, version: &Version) -> Result<BTreeSet<String>> {
        let Settings { config, entry, vars, .. } = &self.settings;
        let takes = takes(&entry.only)?;
        let vars = vars.with_version(version).with("format", I::FORMAT);
        let mut all = BTreeSet::new();
        for written in config.packages.iter().filter(|it| it.formats.contains(&I::FORMAT)) {
            let name = match &written.for_format(I::FORMAT)?.name {
                Some(name) => name.blame(vars.render(name))?.trim().to_owned(),
                None => config.project.to_lowercase(),
            };
            if takes(&I::FORMAT.group(&name)) {
                all.insert(name);
            }
        }
        Ok(all)
    }

    fn is_there(&self, file: &IndexedFile) -> Result<bool> {
        match self.index.presence(file)? {
            Presence::Other => bail!(NeverChanges(format!(
                "it has {} with other bytes; release a new version",
                file.file.name
            ))),
            presence => Ok(presence == Presence::Same),
        }
    }

    /// Only "not found" counts, since not every server answers a `HEAD`.
    fn is_link_dead(&self, file: &IndexedFile) -> Result<bool> {
        retry(|| {
            let Some(probe) = self.index.download_probe(file)? else { return Ok(false) };
            Ok(matches!(probe.send()?.status(), 404 | 410))
        })
    }

    /// The folder in which runs take turns at the index, which can hold no marks itself.
    fn meeting_place(holders: &[&FileDestination]) -> Option<Folder> {
        holders.iter().find_map(|holder| holder.store.shared_folder()).cloned()
    }

    /// A job that only uploads packages may have no right to write to that folder.
    fn take_turn(&self, folder: Option<&Folder>) -> Result<Option<Turn>> {
        if !I::NEEDS_TURNS {
            return Ok(None);
        }
        match folder.map(|folder| Turn::take(folder, TURN, Patience::Wait)) {
            Some(Ok(turn)) => Ok(Some(turn)),
            _ => Turn::on_this_machine(&self.place(), TURN, Patience::Wait).map(Some),
        }
    }

    fn send(&self, file: &IndexedFile, folder: Option<&Folder>) -> Result<()> {
        let _turn = self.take_turn(folder)?;
        let Artifact { name, size, .. } = file.file;
        // An attempt whose answer was lost may have got there, or another run's.
        if let Err(error) = self.index.upload(file)
            && !self.is_there(file)?
        {
            return Err(error.context(format!("cannot upload {name}")));
        }
        ui::say("Uploaded", format_args!("{name} ({}) to {}", DecimalBytes(*size), self.place()));
        Ok(())
    }

    /// Sends the files that a backfill has added to a version which the index has.
    fn catch_up(&self, occasion: &Occasion, version: &Version) -> Result<Vec<Action>> {
        let mut actions = Vec::new();
        let Some(manifest) = occasion.release(version).manifest()? else { return Ok(actions) };
        let mut files = self.files(&manifest, None)?;
        // Those that `only` keeps from every folder are known only to the run that built them.
        let built = occasion.backfilled(version)?;
        if let Some(built) = &built {
            for file in self.files(built, None)? {
                let is_listed = manifest.artifacts.iter().any(|it| it.name == file.file.name);
                if !is_listed && self.index.presence(&file)? == Presence::Missing {
                    files.push(file);
                }
            }
        }
        for mut file in files {
            let has_version =
                matches!(self.index.version(&file.package.name, version)?, IndexedVersion::Has(_));
            if !has_version || self.is_there(&file)? {
                continue;
            }
            if let Some(refusal) = self.index.refuses_addition(&file)? {
                actions.push(refusal);
                continue;
            }
            if !occasion.dry_run {
                let scratch = tempfile::tempdir()?;
                file.path = Some(fetch(occasion, &manifest, file.file, scratch.path())?);
                self.index.check(&[&file])?;
                self.send(&file, Self::meeting_place(occasion.holders).as_ref())?;
            }
            actions.push(Verb::Upload.on(&file.file.name));
        }
        Ok(actions)
    }
}

/// A published file on this machine: where it was built, or else downloaded into `scratch`.
fn fetch(
    occasion: &Occasion,
    manifest: &Manifest,
    file: &Artifact,
    scratch: &Path,
) -> Result<PathBuf> {
    if let Some(path) = occasion.built_file(file) {
        return Ok(path);
    }
    let path = scratch.join(&file.name);
    for holder in occasion.holders {
        if let Some(published) = holder.store.published(&manifest.project, &manifest.version)?
            && published.folder.save(&published.name(file), file.size, &path)?
            && Digest::of_file(&path)?.0 == file.sha256
        {
            // Whoever can write to that destination must not reach the index through it.
            occasion.signing.require_manifest(&published.folder, &published.manifest)?;
            return Ok(path);
        }
    }
    bail!("no destination has {} as it was published", file.name)
}

fn names(files: &[IndexedFile]) -> BTreeSet<String> {
    files.iter().map(|it| it.package.name.clone()).collect()
}

impl<I: PackageIndex> Destination for IndexDestination<'_, I> {
    fn place(&self) -> String {
        http::shown(self.index.url())
    }

    fn tier(&self) -> Tier {
        Tier::Indexes
    }

    fn is_shared_by_channels(&self) -> bool {
        true
    }

    fn prepare<'a>(&'a self, release: &'a Release) -> Result<Option<Box<dyn Upload + 'a>>> {
        let format = I::FORMAT;
        let version = &release.manifest.version;
        // It fails for a pattern that names nothing.
        left_out(release.manifest, &self.settings.entry.only)?;
        let files = self.files(release.manifest, Some(release.dist))?;
        ensure!(
            !files.is_empty(),
            self.settings.entry.error(format_args!("dist/ has no {format} package; add `packages: [{{formats: [{format}]}}]` and release"))
        );
        let place = self.place();
        if !self.takes(version) {
            ui::say(
                "Leaving",
                format_args!("this version out of {place}; `prereleases: true` sends it"),
            );
            return Ok(None);
        }
        let look = || {
            let mut upload = IndexUpload {
                destination: self,
                meeting_place: Self::meeting_place(release.holders),
                kept: Vec::new(),
                missing: Vec::new(),
            };
            for file in files {
                if self.is_there(&file)? { &mut upload.kept } else { &mut upload.missing }
                    .push(file);
            }
            if !upload.missing.is_empty() && !release.is_yanked {
                self.index.check(&Vec::from_iter(&upload.missing))?;
            }
            anyhow::Ok(upload)
        };
        let upload = look().with_context(|| format!("cannot publish to {place}"))?;
        // An index could not take it back.
        if release.is_yanked && !upload.missing.is_empty() {
            ui::say("Leaving", format_args!("the yanked {version} out of {place}"));
            return Ok(None);
        }
        Ok(Some(Box::new(upload)))
    }

    fn holdings(&self, release: &EarlierRelease) -> Result<Holdings> {
        let mut holdings = Holdings::default();
        for name in self.package_names(release)? {
            if let IndexedVersion::Has(standing) = self.index.version(&name, release.version)? {
                holdings.set(release.version, standing);
            }
        }
        Ok(holdings)
    }

    fn yank(&self, release: &EarlierRelease, undo: bool) -> Result<Option<Change<'_>>> {
        let version = release.version.clone();
        let all = self.package_names(release)?;
        if all.is_empty() {
            return Ok(None);
        }
        let mut held = Vec::new();
        for name in all {
            if matches!(self.index.version(&name, &version)?, IndexedVersion::Has(_)) {
                held.push(name);
            }
        }
        let yank = move |dry_run: bool| {
            let each = held.iter().map(|name| self.index.yank(name, &version, undo, dry_run));
            anyhow::Ok(each.collect::<Result<Vec<_>>>()?.concat())
        };
        let folder = Self::meeting_place(release.holders);
        Ok(Some(Change::reporting(self.place(), yank(true)?, move |_| {
            let _turn = self.take_turn(folder.as_ref())?;
            yank(false)
        })))
    }

    fn follow(&self, occasion: &Occasion) -> Result<Vec<Action>> {
        let mut actions = Vec::new();
        let mut names = BTreeSet::new();
        for version in occasion.versions.iter().filter(|version| self.takes(version)) {
            if occasion.event == Event::Backfill {
                actions.extend(self.catch_up(occasion, version)?);
            }
            names.extend(self.package_names(&occasion.release(version))?);
        }
        let folder = Self::meeting_place(occasion.holders);
        for name in names {
            let due = self.index.follow(&name, &Occasion { dry_run: true, ..*occasion })?;
            if occasion.dry_run || due.is_empty() {
                actions.extend(due);
                continue;
            }
            let _turn = self.take_turn(folder.as_ref())?;
            actions.extend(self.index.follow(&name, occasion)?);
        }
        Ok(actions)
    }

    fn inspect(&self, versions: &[(&Manifest, Standing)]) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        for (manifest @ Manifest { version, .. }, standing) in versions {
            if !self.takes(version) {
                continue;
            }
            let files = self.files(manifest, None)?;
            for name in self.names_beside(manifest)? {
                let is_listed = files.iter().any(|file| file.package.name == name);
                match (self.index.version(&name, version)?, standing) {
                    (IndexedVersion::BeganLater, _) => {}
                    (IndexedVersion::Lacks | IndexedVersion::LacksAll, Standing::Yanked) => {}
                    // Its first version may still be to come.
                    (IndexedVersion::LacksAll, _) if !is_listed => {}
                    // The version may have had no such package, where a whole manifest is to be expected.
                    (IndexedVersion::Lacks, _) if !is_listed && !self.settings.has_only_parts => {}
                    (IndexedVersion::Lacks | IndexedVersion::LacksAll, _) => {
                        if !self.was_kept_back(manifest, &name)? {
                            problems.push(format!("it lacks {name} {version}"));
                        }
                    }
                    (IndexedVersion::Has(Standing::Stands), Standing::Yanked) => {
                        problems.push(format!("it still offers the yanked {name} {version}"));
                    }
                    (IndexedVersion::Has(Standing::Yanked), Standing::Stands) => {
                        problems.push(format!("{name} {version} is yanked only here"));
                    }
                    (IndexedVersion::Has(Standing::Yanked), _) => {}
                    (IndexedVersion::Has(Standing::Stands), _) => {
                        for file in files.iter().filter(|file| file.package.name == name) {
                            let name = &file.file.name;
                            match self.index.presence(file)? {
                                Presence::Same if self.is_link_dead(file)? => {
                                    problems.push(format!("it lists {name}, and does not serve it"))
                                }
                                Presence::Same => {}
                                Presence::Other => {
                                    problems.push(format!("its {name} has other bytes"))
                                }
                                Presence::Missing
                                    if self.index.refuses_addition(file)?.is_some() => {}
                                Presence::Missing => problems.push(format!("it lacks {name}")),
                            }
                        }
                    }
                }
            }
        }
        Ok(problems)
    }

    fn succession(&self, manifest: &Manifest) -> Result<Vec<Succession>> {
        let files = self.files(manifest, None)?;
        let mut all = Vec::new();
        for name in names(&files) {
            let own = Vec::from_iter(files.iter().filter(|file| file.package.name == name));
            all.extend(self.index.succession(&own)?);
        }
        Ok(all)
    }

    fn no_longer_taken(&self, published: &Manifest) -> Result<BTreeSet<Deliverable>> {
        let mut all = deliverables(published);
        let is_dropped = dropped_from_only(&self.settings, published)?;
        all.retain(|it| it.form == DeliverableForm::Package(I::FORMAT) && is_dropped(&it.group()));
        Ok(all)
    }
}

struct IndexUpload<'a, I> {
    destination: &'a IndexDestination<'a, I>,
    meeting_place: Option<Folder>,
    kept: Vec<IndexedFile<'a>>,
    missing: Vec<IndexedFile<'a>>,
}

impl<I: PackageIndex> Upload for IndexUpload<'_, I> {
    fn place(&self) -> String {
        self.destination.place()
    }

    fn actions(&self) -> Vec<Action> {
        let kept = self.kept.iter().map(|it| Verb::Keep.on(&it.file.name));
        kept.chain(self.missing.iter().map(|it| Verb::Upload.on(&it.file.name))).collect()
    }

    fn claim(&mut self) -> Result<()> {
        self.destination.index.log_in(&Vec::from_iter(&self.missing))
    }

    fn show(&mut self) -> Result<()> {
        let (for_platforms, others): (Vec<_>, Vec<_>) =
            self.missing.iter().partition(|it| it.file.target.is_some());
        for files in [for_platforms, others] {
            files
                .iter()
                .try_for_each(|file| self.destination.send(file, self.meeting_place.as_ref()))?;
            self.destination.index.await_files(&files)?;
        }
        Ok(())
    }

    fn instructions(&self) -> Vec<String> {
        let all = &names(&self.kept) | &names(&self.missing);
        all.iter().map(|name| self.destination.index.instructions(name)).collect()
    }
}

/// An address without its login and final `/`, and that login as a header's value.
pub fn split_login(url: &str) -> Result<(String, Option<String>)> {
    let url = crate::remote::parse_url(url)?;
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    let login = url
        .password()
        .map(|password| http::basic(&format!("{}:{}", decoded(url.username()), decoded(password))));
    Ok((http::shown(url.as_str()).trim_end_matches('/').to_owned(), login))
}

/// A request with the login of the server at `home`, if `url` is on that server. An index may list files
/// that lie on any other.
pub fn request_with_login(
    method: &'static str,
    url: &str,
    home: &str,
    login: Option<&str>,
) -> Result<HttpRequest> {
    let request = HttpRequest::new(method, url);
    Ok(match login {
        Some(login) if at_origin(url, "")? == at_origin(home, "")? => {
            request.header("authorization", login)
        }
        _ => request,
    })
}

/// The address of `path` at the top of the server of `url`.
pub fn at_origin(url: &str, path: &str) -> Result<String> {
    Ok(crate::remote::parse_url(url)?.origin().ascii_serialization() + path)
}
