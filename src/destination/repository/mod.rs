//! apt and dnf repositories: signed lists of the packages that lie in a folder of releases.
//!
//! The packages are that destination's own files, so they are there before a list names them.

mod apt;
mod dnf;
mod format;
mod inspection;
mod keys;
mod ledger;
mod listings;
mod other_suites;
mod rpm_records;
mod site;
mod spool;
mod xml;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::files::{FileDestination, takes};
use super::follow::follow;
use super::settings::Settings;
use super::{
    Action, Change, Destination, EarlierRelease, Event, Occasion, Release, Tier, Upload, Verb,
};
use crate::model::config::PublishEntry;
use crate::model::current::{Holdings, PointerScope, Standing};
use crate::model::manifest::{Artifact, Manifest, PackageType};
use crate::model::version::Version;
use crate::remote::{Folder, layout};
use crate::support::yaml::boolean;
use crate::support::{text, ui};
use format::{IndexFormat, Offer};
use keys::RepositoryKeys;
use listings::Listings;
use site::{Site, ledger_names};

const USUAL_SUITE: &str = "stable";
const USUAL_COMPONENT: &str = "main";

/// The repositories that an entry asks for. `open` gives the destination of its files.
pub fn of_entry<'a>(
    settings: Settings<'a>,
    trusts_unsigned: bool,
    open: impl Fn() -> Result<Box<dyn Destination + 'a>>,
) -> Result<Vec<Box<dyn Destination + 'a>>> {
    let entry = settings.entry;
    let mut formats = Vec::<Box<dyn IndexFormat>>::new();
    if let Some((written, (suite, component))) = entry.apt.as_ref().zip(apt_section(entry)) {
        formats.push(Box::new(written.blame(apt::Apt::new(suite, component))?));
    }
    if entry.dnf.as_ref().is_some_and(|dnf| dnf.value) {
        formats.push(Box::new(dnf::Dnf));
    }
    if entry.apt.is_none() && entry.dnf.is_none() {
        let places = [
            entry.key.as_ref().map(|it| &it.place),
            entry.former_keys.as_ref().map(|it| &it.place),
        ];
        if let Some(place) = places.into_iter().flatten().next() {
            return Err(place.error("this signs a repository; add `apt: true` or `dnf: true`"));
        }
    }
    let siblings = usual_formats()?;
    let siblings =
        Vec::from_iter(siblings.iter().chain(&formats).flat_map(|it| ledger_names(&**it)));
    let mut all = Vec::<Box<dyn Destination + 'a>>::new();
    for format in formats {
        all.push(Box::new(PackageRepository {
            siblings: siblings.clone(),
            holder: open()?,
            format,
            name: users_name(&settings.config.project, settings.channel),
            takes_prereleases: takes_prereleases(entry, settings.channel),
            settings: Some(settings.clone()),
            trusts_unsigned,
        }));
    }
    Ok(all)
}

/// The repositories that a folder may hold, where no entry describes it. They can only be inspected.
pub fn usual<'a>(
    project: &str,
    channel: Option<&str>,
    open: impl Fn() -> Result<Box<dyn Destination + 'a>>,
) -> Result<Vec<Box<dyn Destination + 'a>>> {
    let formats = usual_formats()?;
    let mut all = Vec::<Box<dyn Destination + 'a>>::new();
    for format in formats {
        all.push(Box::new(PackageRepository {
            holder: open()?,
            format,
            name: users_name(project, channel),
            takes_prereleases: false,
            settings: None,
            siblings: Vec::new(),
            trusts_unsigned: false,
        }));
    }
    Ok(all)
}

/// The suite and the component that an entry's debs are listed in, if they are.
pub fn apt_section(entry: &PublishEntry) -> Option<(&str, &str)> {
    let written = entry.apt.as_ref()?;
    let suite = match written.suite.as_deref().map(|suite| (suite, boolean(suite))) {
        Some((_, Some(false))) => return None,
        Some((suite, None)) => suite,
        _ => USUAL_SUITE,
    };
    Some((suite, written.component.as_deref().unwrap_or(USUAL_COMPONENT)))
}

fn takes_prereleases(entry: &PublishEntry, channel: Option<&str>) -> bool {
    entry.prereleases.as_ref().map_or(channel.is_some(), |it| it.value)
}

fn usual_formats() -> Result<[Box<dyn IndexFormat>; 2]> {
    Ok([Box::new(apt::Apt::new(USUAL_SUITE, USUAL_COMPONENT)?), Box::new(dnf::Dnf)])
}

fn users_name(project: &str, channel: Option<&str>) -> String {
    text::join([project].into_iter().chain(channel), "-")
}

struct PackageRepository<'a> {
    holder: Box<dyn Destination + 'a>,
    format: Box<dyn IndexFormat>,
    /// What users' machines call it.
    name: String,
    takes_prereleases: bool,
    settings: Option<Settings<'a>>,
    trusts_unsigned: bool,
    /// As in [`Site`].
    siblings: Vec<String>,
}

impl PackageRepository<'_> {
    fn holder(&self) -> Result<&FileDestination> {
        self.holder.files().context("a repository lies in no folder")
    }

    fn folder(&self) -> Result<&Folder> {
        self.holder()?.store.shared_folder().context("a repository lies in no folder")
    }

    fn settings(&self) -> Result<&Settings<'_>> {
        self.settings.as_ref().context("release.yaml does not describe this repository")
    }

    fn site(&self) -> Result<Site<'_>> {
        let url = self.holder()?.public.as_ref().and_then(|public| public.url(""));
        Ok(Site {
            format: &*self.format,
            folder: self.folder()?,
            name: &self.name,
            url: url.map(|url| url.trim_end_matches('/').to_owned()),
            keys: RepositoryKeys::load(self.settings()?, self.format.package_type())?,
            trusts_unsigned: self.trusts_unsigned,
            keeps_address: false,
            siblings: &self.siblings,
        })
    }

    /// Only the publish of the highest version gives it a new address.
    fn site_for(&self, occasion: &Occasion) -> Result<Site<'_>> {
        let mut site = Site { keeps_address: true, ..self.site()? };
        if let (Event::Publish(_), [version]) = (occasion.event, occasion.versions) {
            let holdings = self.holder()?.store.holdings(occasion.project)?;
            site.keeps_address =
                holdings.current(&PointerScope::Stable).is_some_and(|it| it > version);
        }
        Ok(site)
    }

    /// The version's packages here, by the name, version and processor that each is listed under.
    /// Of several for one, the preferred target's comes first.
    fn packages<'m>(&self, manifest: &'m Manifest) -> Result<BTreeMap<String, Vec<&'m Artifact>>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        let format = self.format.package_type();
        let takes = takes(&self.holder()?.only)?;
        for (file, package) in
            manifest.packages(format).filter(|(_, it)| takes(&format.group(&it.name)))
        {
            let identity = format::identity(&package.name, &package.version, &package.architecture);
            all.entry(identity).or_default().push(file);
        }
        let rank = |file: &&'m Artifact| file.target.as_ref().map(|it| it.preference());
        all.values_mut().for_each(|files| files.sort_by_key(rank));
        Ok(all)
    }

    /// What the lists have of a version while it stands.
    fn offers(&self, manifest: &Manifest) -> Result<Vec<Offer>> {
        if !manifest.version.pre.is_empty() && !self.takes_prereleases {
            return Ok(Vec::new());
        }
        self.all_offers(manifest)
    }

    fn all_offers(&self, manifest: &Manifest) -> Result<Vec<Offer>> {
        let offer = |(identity, files): (String, Vec<&Artifact>)| Offer {
            identity,
            href: href(files[0], &manifest.version),
            others: files.iter().map(|file| file.sha256).collect(),
            file: files[0].clone(),
        };
        Ok(self.packages(manifest)?.into_iter().map(offer).collect())
    }

    /// Whether the entry that the version went out with had it listed in another suite, or in none.
    fn was_kept_back(&self, manifest: &Manifest) -> bool {
        let Some(settings) = &self.settings else { return false };
        let Some(former) = settings.former_entry(manifest) else { return false };
        let took_prereleases = takes_prereleases(&former, settings.channel);
        let had_this_list = match self.format.package_type() {
            PackageType::Deb => apt_section(&former) == apt_section(settings.entry),
            _ => former.dnf.is_some_and(|dnf| dnf.value),
        };
        !had_this_list || (!manifest.version.pre.is_empty() && !took_prereleases)
    }

    fn published(&self, project: &str, version: &Version) -> Result<Option<Manifest>> {
        Ok(self.holder()?.store.published(project, version)?.map(|it| it.manifest))
    }

    /// All that the lists may have of a version.
    fn hrefs(&self, manifest: &Manifest) -> Vec<String> {
        let packages = manifest.packages(self.format.package_type());
        packages.map(|(file, _)| href(file, &manifest.version)).collect()
    }
}

/// Some servers take a `+` for a space, so the name without one is used.
fn href(file: &Artifact, version: &Version) -> String {
    layout::alias(&file.name, version).unwrap_or_else(|| file.name.clone())
}

impl Destination for PackageRepository<'_> {
    fn place(&self) -> String {
        format!("{} ({})", self.holder.place(), self.format.manager())
    }

    fn tier(&self) -> Tier {
        Tier::Indexes
    }

    fn prepare<'a>(&'a self, release: &'a Release) -> Result<Option<Box<dyn Upload + 'a>>> {
        let manifest = release.manifest;
        let place = self.place();
        let site = self.site_for(&release.occasion(&[]))?;
        let entry = self.settings()?.entry;
        if self.packages(manifest)?.is_empty() {
            let format = self.format.package_type();
            let names = BTreeSet::from_iter(
                manifest.packages(format).map(|(_, it)| format.group(&it.name)),
            );
            let step = if names.is_empty() {
                "add `packages:` and release".to_owned()
            } else {
                format!(
                    "add those that its users may have to its `only`, of {}",
                    text::join(names, ", ")
                )
            };
            return Err(
                entry.error(format_args!("there is no {format} for this repository; {step}"))
            );
        }
        let offers = self.offers(manifest)?;
        if offers.is_empty() {
            ui::say(
                "Leaving",
                format_args!("a prerelease out of {place}; `prereleases: true` offers those"),
            );
            return Ok(None);
        }
        let address = entry.blame(site.address(&site.ledger()?))?;
        let built = [release.dist.to_owned()];
        let rehearsal = Occasion { dry_run: true, ..release.occasion(&built) };
        let mut listings = Listings::new(self, &site, &rehearsal, vec![manifest.clone()]);
        let due = follow(&mut listings, &rehearsal)
            .with_context(|| format!("cannot publish to {place}"))?;
        let names = offers.iter().filter_map(|offer| Some(&offer.file.package.as_ref()?.name));
        let names = text::join(BTreeSet::from_iter(names), " ");
        Ok(Some(Box::new(RepositoryUpload {
            kept: due.is_empty().then(|| self.format.entry_point()),
            instructions: self.format.instructions(&address, &names),
            place,
        })))
    }

    fn holdings(&self, release: &EarlierRelease) -> Result<Holdings> {
        self.holder.holdings(release)
    }

    fn follow(&self, occasion: &Occasion) -> Result<Vec<Action>> {
        // `delete` and `inspect` see to these.
        if matches!(occasion.event, Event::Deletion | Event::Inspection) {
            return Ok(Vec::new());
        }
        let mut manifests = Vec::new();
        for version in occasion.versions {
            let mut manifest = self.published(occasion.project, version)?;
            if occasion.dry_run && matches!(occasion.event, Event::Publish(_)) {
                manifest = manifest.or(occasion.local.cloned());
            }
            manifests.extend(manifest.filter(|manifest| !self.hrefs(manifest).is_empty()));
        }
        if manifests.is_empty() {
            return Ok(Vec::new());
        }
        let site = self.site_for(occasion)?;
        let mut listings = Listings::new(self, &site, occasion, manifests.clone());
        let mut actions = follow(&mut listings, occasion)?;
        if matches!(occasion.event, Event::Yank | Event::Undo) {
            for apt in other_suites::find(&site)? {
                let site = Site { format: &apt, keeps_address: true, ..self.site()? };
                let listings = Listings::new(self, &site, occasion, manifests.clone());
                actions.extend(follow(&mut listings.in_other_suite(), occasion)?);
            }
            actions.dedup();
        }
        Ok(actions)
    }

    fn inspect(&self, versions: &[(&Manifest, Standing)]) -> Result<Vec<String>> {
        inspection::problems(self, versions)
    }

    fn delete(&self, release: &EarlierRelease, old: &[Version]) -> Result<Option<Change<'_>>> {
        let mut hrefs = BTreeSet::new();
        let mut digests = BTreeSet::new();
        let mut actions = Vec::new();
        for version in old {
            if let Some(manifest) = self.published(release.project, version)? {
                hrefs.extend(self.hrefs(&manifest));
                digests.extend(manifest.artifacts.iter().map(|file| file.sha256));
                actions.push(Verb::Remove.on(version));
            }
        }
        if hrefs.is_empty() {
            return Ok(None);
        }
        let site = self.site()?;
        Ok(Some(Change::new(self.place(), actions, move || {
            let _turn = site.take_turn()?;
            let mut state = site.read()?;
            if !state.ledger.has_begun() && state.list.listed().is_empty() {
                return Ok(());
            }
            state.list.remove(&hrefs);
            state.ledger.withdrawn.retain(|digest| !digests.contains(digest));
            site.write(state, Vec::new())
        })))
    }

    /// A rerun of the backfill builds nothing once the files are there, and must still list them.
    fn expect(&self, built: &Release) -> Result<()> {
        let packages = built.manifest.packages(self.format.package_type());
        let digests = BTreeSet::from_iter(packages.map(|(file, _)| file.sha256));
        if digests.is_empty() {
            return Ok(());
        }
        let site = self.site()?;
        let _turn = site.take_turn()?;
        // It fails where the lists can't be trusted, whose ledger is then not to be replaced either.
        let mut ledger = site.read()?.ledger;
        if !digests.is_subset(&ledger.withdrawn) {
            ledger.withdrawn.extend(digests);
            site.store(&mut ledger)?;
        }
        Ok(())
    }
}

/// The lists are pointers, so `follow` writes them, and this only reports.
struct RepositoryUpload {
    place: String,
    /// The entry point, if it is to stay as it is.
    kept: Option<String>,
    instructions: Vec<String>,
}

impl Upload for RepositoryUpload {
    fn place(&self) -> String {
        self.place.clone()
    }

    fn actions(&self) -> Vec<Action> {
        self.kept.iter().map(|name| Verb::Keep.on(name)).collect()
    }

    fn instructions(&self) -> Vec<String> {
        self.instructions.clone()
    }
}
