//! Joining the dist/ folders of several machines into the one that a single machine would make.
//!
//! The plan's aggregates and the manifest are written anew by the code that `release` uses. All
//! else is copied. Every refusal comes before the first write.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use crate::model::checksums;
use crate::model::manifest::{self, Artifact, Format, ImagePlatform, Kind, Manifest, Role};
use crate::model::target::Target;
use crate::pack::dist::{Dist, OWN_PART};
use crate::pack::image;
use crate::plan::{Output, Plan, Request, Step, Work};
use crate::release::Planned;
use crate::support::digest::Digest;
use crate::support::files::{self, shown};
use crate::support::limit::DOCUMENT;
use crate::support::text;

const MOST_NAMED: usize = 12;

struct PartialRelease {
    dir: PathBuf,
    manifest: Manifest,
}

/// Each file to copy, by name, and the part to take it from.
type FilesToCopy<'a> = BTreeMap<&'a str, (&'a PartialRelease, &'a Artifact)>;
/// The platforms of each image.
type Platforms<'a> = BTreeMap<&'a str, BTreeMap<&'a Target, &'a ImagePlatform>>;

/// Merges `dirs` into `out`, for the release.yaml at `file`. Both of those paths are absolute.
pub fn run(file: &Path, out: &Path, dirs: &[PathBuf]) -> Result<Manifest> {
    let parts: Vec<_> = dirs.iter().map(|dir| PartialRelease::load(dir)).collect::<Result<_>>()?;
    let Some((first, others)) = parts.split_first() else { bail!("there is nothing to merge") };
    for other in others {
        if let Some(difference) = difference(&first.manifest, &other.manifest) {
            bail!(
                "{} and {} are not one release: {difference}; build every part from one commit, in the same way",
                shown(&first.dir),
                shown(&other.dir)
            );
        }
    }
    let Planned { plan, config, .. } = plan(file, out, first)?;
    parts.iter().try_for_each(PartialRelease::check_files)?;
    let (files, platforms) = (gather_files(&parts)?, gather_platforms(&parts)?);
    check_whole(&plan, &files, &platforms)?;
    check_bases(&platforms)?;
    check_signers(&files)?;
    check_aggregates(&plan, &parts)?;

    let names = files.keys().copied().chain(plan.outputs().map(|output| &*output.name));
    if let Some(own) =
        parts.iter().find(|it| dunce::canonicalize(out).is_ok_and(|out| out == it.dir))
    {
        files::write(&out.join(OWN_PART), own.manifest.to_json()?)?;
    }
    let dist = Dist::open(out, &Vec::from_iter(names.map(String::from)), &[])?;
    files.par_iter().try_for_each(|(_, (part, file))| part.copy(file, &dist))?;
    let mut artifacts: Vec<Artifact> = files.values().map(|(_, file)| (*file).clone()).collect();
    for step in &plan.steps {
        let is_due = |it: &&Output| is_written_anew(step) && !files.contains_key(&*it.name);
        let Some(output) = step.output.as_ref().filter(is_due) else {
            continue;
        };
        match &step.work {
            Work::Image(image) => {
                let own = platforms.get(&*image.name).into_iter().flat_map(BTreeMap::values);
                artifacts.extend(image::write_index(
                    &dist,
                    output,
                    image,
                    own.copied().cloned().collect(),
                )?);
            }
            Work::Checksums(about) => {
                let text = checksums::text(about, &artifacts)?;
                let Artifact { sha256, size, .. } =
                    dist.put(&output.name, Kind::CHECKSUMS, text.as_bytes())?;
                artifacts.push(Artifact {
                    checksums: Some(about.clone()),
                    ..output.artifact(sha256, size)
                });
            }
            Work::Formula(index) => {
                let text = crate::destination::formula(
                    &config.homebrew[*index],
                    &config,
                    &plan.manifest(artifacts.clone()),
                )?;
                let Artifact { sha256, size, .. } =
                    dist.put(&output.name, Kind::FILE, text.as_bytes())?;
                artifacts.push(output.artifact(sha256, size));
            }
            _ => bail!("{} covers all targets, and can't be merged", output.name),
        }
    }
    let mut manifest = plan.manifest(artifacts);
    for part in &parts {
        manifest.supplied.extend(part.manifest.supplied.clone());
        keep_unknown(&mut manifest, &part.manifest);
    }
    manifest.dirty |= !manifest.supplied.is_empty();
    dist.finish(&manifest)?;
    Ok(manifest)
}

fn is_written_anew(step: &Step) -> bool {
    matches!(step.work, Work::Formula(_)) || step.output.iter().any(|it| it.role == Role::Aggregate)
}

/// Copies the fields that this version doesn't know to the entries that were written anew.
fn keep_unknown(merged: &mut Manifest, part: &Manifest) {
    merged.unknown.extend(part.unknown.clone());
    for old in &part.artifacts {
        let Ok(at) = merged.artifacts.binary_search_by_key(&&old.name, |new| &new.name) else {
            continue;
        };
        let new = &mut merged.artifacts[at];
        new.unknown.extend(old.unknown.clone());
        new.checksums.clone_from(&old.checksums);
        if let (Some(new), Some(old)) = (&mut new.image, &old.image) {
            new.unknown.extend(old.unknown.clone());
        }
    }
}

/// The first thing in which two manifests are not of the same release.
fn difference(a: &Manifest, b: &Manifest) -> Option<String> {
    let facts = |of: &Manifest| {
        let text = |text: &Option<String>| text.clone().unwrap_or_else(|| "none".to_owned());
        [
            ("project", of.project.clone()),
            ("commit", text(&of.commit)),
            (
                "version",
                format!("{}{}", of.version, if of.snapshot { " (a snapshot)" } else { "" }),
            ),
            ("configuration", format!("{:.12}", of.config_digest.to_string())),
            ("uncommitted changes", if of.has_changes() { "some" } else { "none" }.to_owned()),
            ("tag", text(&of.tag)),
            ("SOURCE_DATE_EPOCH", of.timestamp.to_string()),
        ]
    };
    let ((what, a), (_, b)) = facts(a).into_iter().zip(facts(b)).find(|(a, b)| a != b)?;
    Some(format!("they differ in {what} ({a}, and {b})"))
}

/// The plan of the whole release that `part` is of.
fn plan(file: &Path, out: &Path, part: &PartialRelease) -> Result<Planned> {
    let built = &part.manifest;
    let mut planned = Planned::load(file, out, &Request::like(built))?;
    // The parts may lie in this checkout.
    planned.plan.identity.dirty = built.has_changes();
    match difference(&planned.plan.manifest(Vec::new()), built) {
        Some(difference) => bail!(
            "this checkout is not the one that {} was built from: {difference}; merge in that one",
            shown(&part.dir)
        ),
        None => Ok(planned),
    }
}

impl PartialRelease {
    fn load(dir: &Path) -> Result<Self> {
        let kept = dir.join(OWN_PART);
        let manifest = match kept.exists() && !dir.join(manifest::FILE_NAME).exists() {
            true => Manifest::parse(&DOCUMENT.read_file(&kept)?)?,
            false => Manifest::load(dir)?,
        };
        Ok(Self { manifest, dir: dunce::canonicalize(dir)? })
    }

    /// All but the files that cover only what this part happens to hold.
    fn files(&self) -> impl Iterator<Item = &Artifact> {
        let indexes: Vec<Digest> = self.manifest.images().map(|image| image.digest).collect();
        let is_kept =
            move |file: &&Artifact| file.role != Role::Aggregate && !indexes.contains(&file.sha256);
        self.manifest.artifacts.iter().filter(is_kept)
    }

    fn check_files(&self) -> Result<()> {
        Vec::from_iter(self.files()).par_iter().try_for_each(|file| {
            let path = self.dir.join(&file.name);
            ensure!(
                Digest::of_file(&path)? == (file.sha256, file.size),
                "{} is damaged; copy that part again",
                shown(&path)
            );
            Ok(())
        })
    }

    fn copy(&self, file: &Artifact, dist: &Dist) -> Result<()> {
        let (from, to) = (self.dir.join(&file.name), dist.claim(&file.name)?);
        if from != to {
            files::write_with(&to, |out| {
                let (digest, _) = Digest::of_copy(fs_err::File::open(&from)?, out)?;
                ensure!(digest == file.sha256, "{} changed during the merge", shown(&from));
                Ok(())
            })?;
        }
        // CI systems drop permissions when they carry files between jobs.
        if file.archive.as_ref().is_some_and(|archive| archive.format == Format::Binary) {
            files::set_mode(&to, 0o755)?;
        }
        Ok(())
    }
}

fn clash(what: &str, a: &PartialRelease, b: &PartialRelease) -> anyhow::Error {
    let (a, b) = (shown(&a.dir), shown(&b.dir));
    anyhow::anyhow!(
        "{a} and {b} hold different bytes for {what}; use the same toolchains on both machines, or build it on one only"
    )
}

fn gather_files(parts: &[PartialRelease]) -> Result<FilesToCopy<'_>> {
    let mut files = FilesToCopy::new();
    for (part, file) in parts.iter().flat_map(|part| part.files().map(move |file| (part, file))) {
        let (other, kept) = files.entry(&file.name).or_insert((part, file));
        ensure!(kept.sha256 == file.sha256, clash(&file.name, other, part));
        // A blob that platforms share is listed under the first of them, as `release` lists it.
        if file.target < kept.target {
            (*other, *kept) = (part, file);
        }
    }
    Ok(files)
}

fn gather_platforms(parts: &[PartialRelease]) -> Result<Platforms<'_>> {
    let (mut platforms, mut holders) = (Platforms::new(), BTreeMap::new());
    for (part, image) in
        parts.iter().flat_map(|part| part.manifest.images().map(move |image| (part, image)))
    {
        for platform in &image.platforms {
            let kept = *platforms
                .entry(&image.name)
                .or_default()
                .entry(&platform.target)
                .or_insert(platform);
            let other = *holders.entry((&image.name, &platform.target)).or_insert(part);
            ensure!(
                kept.digest == platform.digest,
                clash(&format!("image {} for {}", image.name, platform.target), other, part)
            );
        }
    }
    Ok(platforms)
}

/// A later crossdock may have made one that this version would drop.
fn check_aggregates(plan: &Plan, parts: &[PartialRelease]) -> Result<()> {
    let files = parts.iter().flat_map(|part| &part.manifest.artifacts);
    for Artifact { name, .. } in files.filter(|file| file.role == Role::Aggregate) {
        ensure!(
            plan.outputs().any(|output| output.name == *name),
            "this crossdock can't write {name} anew; merge with the one that built the parts"
        );
    }
    Ok(())
}

/// Users hold one key for a package, whichever processor they have.
fn check_signers(files: &FilesToCopy) -> Result<()> {
    let mut first_of_group = BTreeMap::new();
    for (part, file) in files.values() {
        let Some(package) = &file.package else { continue };
        let signer = package.signed_by.as_deref().unwrap_or("no key");
        let (other_part, other_signer) =
            *first_of_group.entry((file.kind.word(), &package.name)).or_insert((part, signer));
        ensure!(
            other_signer == signer,
            "the {} `{}` is signed with {other_signer} in {}, and with {signer} in {}; give every \
             machine the same `key`",
            file.kind.word(),
            package.name,
            shown(&other_part.dir),
            shown(&part.dir)
        );
    }
    Ok(())
}

/// One machine looks each base up once, but a tag can move between the builds of two.
fn check_bases(platforms: &Platforms) -> Result<()> {
    let mut digests = BTreeMap::new();
    for base in
        platforms.values().flat_map(BTreeMap::values).filter_map(|platform| platform.base.as_ref())
    {
        let (name, digest) = (&base.name, base.digest);
        ensure!(
            *digests.entry(name).or_insert(digest) == digest,
            "the parts were built on different versions of {name}; pin it as {name}@sha256:{digest}"
        );
    }
    Ok(())
}

fn check_whole(plan: &Plan, files: &FilesToCopy, platforms: &Platforms) -> Result<()> {
    let missing = |step: &Step| match (&step.output, &step.work) {
        (Some(output), _) if !is_written_anew(step) => {
            // An archive stands for the files that go with it.
            let is_there = |name: &&String| files.contains_key(name.as_str());
            output.of.iter().chain([&output.name]).find(|name| !is_there(name)).cloned()
        }
        (_, Work::Layer(layer)) => {
            let (name, target) = (layer.image.as_str(), &layer.platform.target);
            let is_there = platforms.get(name).is_some_and(|own| own.contains_key(target));
            (!is_there).then(|| format!("image {name} for {target}"))
        }
        _ => None,
    };
    let holes = BTreeSet::from_iter(plan.steps.iter().filter_map(missing));
    let more = if holes.len() > MOST_NAMED {
        format!(" and {} more", holes.len() - MOST_NAMED)
    } else {
        String::new()
    };
    ensure!(
        holes.is_empty(),
        "no part has {}{more}; release what is missing with --target, and merge that too",
        text::join(holes.iter().take(MOST_NAMED), ", ")
    );
    Ok(())
}
