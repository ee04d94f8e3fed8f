//! Adding to a version that is shown already: a manifest where it had none, or more platforms.
//!
//! Archives go first and the manifest last, and each write is safe to repeat. So until the manifest
//! lists a platform it counts as missing, and a rerun finishes the work.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::FileDestination;
use super::claim::Claim;
use super::contents::left_out;
use super::rewrite::Replacement;
use super::signatures::{Signable, Signatures};
use super::store::Store;
use super::transfer::{self, PublishedFile, There, what_is_there};
use super::trust::Signing;
use crate::destination::{Change, Release, Verb};
use crate::model::checksums;
use crate::model::manifest::{Artifact, Checksums, Kind, Manifest, Role};
use crate::model::more_digests::more_digests;
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::remote::{Folder, read_manifest};
use crate::sign;
use crate::support::digest::Digest;
use crate::support::http::Content;

/// A file to write over, and the digest of the bytes that it was made from.
type Grown = (PublishedFile, Option<Digest>);

impl FileDestination {
    /// The folder of a shown version. Fails where a forge has frozen its release.
    pub fn open_folder(&self, version: &Version) -> Result<Folder> {
        if let Some(folder) = self.store.shared_folder() {
            return Ok(folder.clone());
        }
        let place = self.store.place();
        let release = self.store.releases()?.into_iter().find(|it| it.version == *version);
        let release = release.with_context(|| format!("{place} has no release of {version}"))?;
        ensure!(
            !release.frozen,
            "the release {} is immutable, so no file can be added to it; to serve the whole version \
             elsewhere, add a folder or bucket to `publish:`, such as {{name: mirror, s3: BUCKET}}, \
             and run `crossdock backfill --from {place} --to mirror --publish`",
            release.tag.unwrap_or_default()
        );
        Ok(release.folder)
    }

    /// Shows a version under the release's manifest, copying from `origin` the files that are not
    /// here. They are downloaded into the release's folder. The manifest must be known to be good.
    pub fn adopt(&self, release: &Release, origin: (&dyn Store, &Folder)) -> Result<Change<'_>> {
        let Release { manifest, dist, .. } = *release;
        let folder = self.open_folder(&manifest.version)?;
        let there = read_manifest(&folder, &manifest.project, &manifest.version)?;
        if there.is_some() {
            // Another run was quicker, and may have added more.
            return Ok(Change::nothing(self.store.place()));
        }
        let is_in_place = origin.0.place() == self.store.place();
        ensure!(
            is_in_place || left_out(manifest, &self.only)?.is_empty(),
            "its `only` leaves out archives of {}, and a version is copied whole; name a \
             destination without `only`",
            manifest.version
        );
        let fetch = |artifact: &Artifact| -> Result<Option<Artifact>> {
            let has_alias = layout::alias(&artifact.name, &manifest.version).is_some();
            let is_needed = artifact.covers_all() || (artifact.summed && has_alias);
            if is_in_place && !is_needed {
                return Ok(None);
            }
            let (name, path) = (origin.0.name(manifest, artifact), dist.join(&artifact.name));
            ensure!(
                origin.1.save(&name, artifact.size, &path)?,
                "{name} is missing at {}",
                origin.0.place()
            );
            ensure!(
                Digest::of_file(&path)?.0 == artifact.sha256,
                "{name} differs from its manifest"
            );
            Ok(Some(artifact.clone()))
        };
        let listed: Vec<&Artifact> = layout::files(manifest).collect();
        let fetched = listed.into_par_iter().map(fetch).collect::<Result<Vec<_>>>()?;
        let files: Vec<_> = fetched.into_iter().flatten().collect();
        let uploads = self.uploads(release, &files)?;
        let mut lists = Vec::new();
        for list in files.iter().filter(|file| file.covers_all() && !is_in_place) {
            let alias = layout::alias(&self.store.name(manifest, list), &manifest.version);
            if let Some((alias, about)) = alias.zip(list.checksums.as_ref()) {
                lists.push(grown((&folder, release.signing), &alias, about, manifest, true)?);
            }
        }
        // A claim would hide a version that is there without a manifest, also from a rerun.
        self.write(folder, release, (uploads, !is_in_place), lists, None)
    }

    /// Adds some of the release's files to the published version.
    pub(super) fn add(&self, release: &Release, files: &[Artifact]) -> Result<Change<'_>> {
        let (built, dir) = (release.manifest, release.dist);
        let folder = self.open_folder(&built.version)?;
        let name = StateFile::Manifest.name(&built.project, &built.version);
        let bytes = folder.read(&name)?.with_context(|| format!("{name} is missing"))?;
        let (mut manifest, at) = (Manifest::parse(&bytes)?, (&folder, release.signing));
        release.signing.require(&folder, &name, &bytes)?;
        let is_right = manifest.project == built.project && manifest.version == built.version;
        ensure!(is_right, "{name} describes {:?} {}", manifest.project, manifest.version);
        self.store.check_index(&manifest.project)?;
        let is_known = |file: &&Artifact| file.checksums.is_some() || file.image.is_some();
        if let Some(file) =
            manifest.artifacts.iter().find(|it| it.role == Role::Aggregate && !is_known(it))
        {
            bail!(
                "{} covers all targets, and this crossdock can't extend it; upgrade crossdock",
                file.name
            );
        }
        if !built.supplied.is_empty() && !manifest.has_changes() {
            manifest.dirty = true;
            manifest.supplied.extend(built.supplied.iter().cloned());
        }
        // A command seldom writes the same bytes twice.
        let is_out = |file: &&Artifact| {
            file.kind == Kind::FILE
                && file.of.is_none()
                && manifest.artifacts.iter().any(|it| it.name == file.name)
        };
        let files = &Vec::from_iter(files.iter().filter(|file| !is_out(file)).cloned());
        let about =
            |artifact: &Artifact| artifact.checksums.clone().filter(|about| about.of.is_none());
        let algorithms =
            Vec::from_iter(manifest.artifacts.iter().filter_map(about).map(|c| c.algorithm));
        for file in files {
            if let Some(listed) = manifest.artifacts.iter().find(|listed| listed.name == file.name)
            {
                ensure!(
                    listed.sha256 == file.sha256,
                    "{} was published once, and building it again gives other bytes; restore it \
                     from a copy",
                    file.name
                );
                continue;
            }
            let mut file = file.clone();
            if file.summed {
                (file.sha512, file.blake3) = more_digests(&dir.join(&file.name), &algorithms)?;
                let target =
                    file.target.clone().filter(|target| !manifest.targets.contains(target));
                manifest.targets.extend(target);
            }
            manifest.artifacts.push(file);
        }
        manifest.artifacts.sort_by(|a, b| a.name.cmp(&b.name));

        let mut lists = Vec::new();
        for index in 0..manifest.artifacts.len() {
            let Some(about) = about(&manifest.artifacts[index]) else { continue };
            let name = self.store.name(&manifest, &manifest.artifacts[index]);
            let list = grown(at, &name, &about, &manifest, false)?;
            let artifact = &mut manifest.artifacts[index];
            (artifact.sha256, artifact.size) = (list.0.content.sha256, list.0.content.size);
            lists.push(list);
            if let Some(alias) = layout::alias(&name, &manifest.version) {
                lists.push(grown(at, &alias, &about, &manifest, true)?);
            }
        }
        let release = Release { manifest: &manifest, ..*release };
        self.write(
            folder,
            &release,
            (self.uploads(&release, files)?, true),
            lists,
            Some(Digest::of(&bytes)),
        )
    }

    /// Each file under the names that it has here.
    fn uploads(
        &self,
        &Release { manifest, dist: dir, .. }: &Release,
        files: &[Artifact],
    ) -> Result<Vec<PublishedFile>> {
        let mut uploads = Vec::new();
        for file in files {
            let name = self.store.name(manifest, file);
            ensure!(
                self.store.shared_folder().is_none()
                    || layout::holds_version(&name, &manifest.version),
                "{name} has no version in its name, so it can't lie beside other versions' files"
            );
            let content = Content::file(dir.join(&file.name), (file.sha256, file.size));
            let alias = layout::alias(&name, &manifest.version).filter(|_| file.summed);
            let upload = |name| PublishedFile::of(name, content.clone(), file);
            uploads.extend([name].into_iter().chain(alias).map(upload));
        }
        Ok(uploads)
    }

    /// Checks everything, and only then writes. `was` is the digest of the manifest so far, and
    /// with `claims` the uploads are noted first, so that a rerun may replace their partial files.
    fn write(
        &self,
        folder: Folder,
        release: &Release,
        (uploads, claims): (Vec<PublishedFile>, bool),
        lists: Vec<Grown>,
        was: Option<Digest>,
    ) -> Result<Change<'_>> {
        let manifest @ Manifest { project, version, .. } = release.manifest;
        let pending = StateFile::Pending.name(project, version);
        let earlier = Claim::load(&folder, &pending)?;
        let mut missing = Vec::new();
        for upload in uploads.iter().cloned() {
            let is_ours =
                earlier.as_ref().is_some_and(|claim| claim.files.contains_key(&upload.name));
            match what_is_there(&folder, &upload.name, &upload.content)? {
                There::Same => {}
                There::Nothing => missing.push(upload),
                There::Partial if is_ours => missing.push(upload),
                _ => bail!(
                    "{} is there with other bytes, and a published archive is never replaced; if \
                     an unfinished run on another machine left it, finish that run",
                    upload.name
                ),
            }
        }
        let name = StateFile::Manifest.name(project, version);
        let content = Content::bytes(manifest.to_json()?);
        let copy = |name: &str| PublishedFile::changing(name, content.clone());
        let alias = layout::alias(&name, version).map(|alias| (copy(&alias), None));
        let manifests: Vec<Grown> = alias.into_iter().chain([(copy(&name), was)]).collect();
        let signed = lists
            .iter()
            .map(|it| (&it.0, "checksums"))
            .chain(manifests.iter().map(|it| (&it.0, "manifest")));
        let mut vouching = sign_again(&folder, release, signed.collect())?;
        vouching.extend(self.first_signatures(&folder, release, &uploads)?);

        let (count, mut changed) = (lists.len(), Vec::new());
        let all = lists.into_iter().chain(vouching.into_iter().map(|file| (file, None)));
        for (at, (file, was)) in all.chain(manifests).enumerate() {
            if what_is_there(&folder, &file.name, &file.content)? != There::Same {
                changed.push(Replacement::new(&file, was, at < count)?);
            }
        }
        let names = missing.iter().map(|file| &file.name).chain(changed.iter().map(|it| &it.name));
        let (actions, manifest) =
            (names.map(|name| Verb::Upload.on(name)).collect(), manifest.clone());
        Ok(Change::new(self.store.place(), actions, move || {
            let mut claim = Claim::default();
            missing.iter().try_for_each(|file| claim.add(Some(&folder), file, false))?;
            if claims && !missing.is_empty() {
                claim.store(&folder, &pending)?;
            }
            missing.par_iter().with_max_len(1).try_for_each(|file| {
                transfer::add(&folder, file)?;
                let size = Some(file.content.size);
                self.public.iter().try_for_each(|at| transfer::check_public(at, &file.name, size))
            })?;
            earlier.iter().flat_map(|it| it.files.keys()).try_for_each(|it| folder.sweep(it))?;
            if !missing.is_empty() || earlier.is_some() {
                folder.remove(&pending)?;
            }
            match changed.is_empty() {
                true => self.store.index(&manifest),
                false => {
                    self.version_in(&folder, &manifest.project, &manifest.version).rewrite(changed)
                }
            }
        }))
    }

    /// Those that `uploads` lack. Another tool's is not replaced.
    fn first_signatures(
        &self,
        folder: &Folder,
        release: &Release,
        uploads: &[PublishedFile],
    ) -> Result<Vec<PublishedFile>> {
        let (manifest, mut signatures) = (release.manifest, Vec::new());
        let named = layout::files(manifest).filter(|it| it.checksums.is_none() || it.covers_all());
        let kinds =
            BTreeMap::from_iter(named.map(|it| (self.store.name(manifest, it), it.kind.word())));
        for file in uploads.iter().filter_map(|it| Some((it, *kinds.get(&it.name)?))) {
            for signers in release
                .signing
                .signers
                .chunks(1)
                .filter(|it| it[0].entry.covers(file.1, &file.0.name))
            {
                if folder.stat(&signers[0].signature_name(&file.0.name)?)?.is_none() {
                    let release =
                        Release { signing: Signing { signers, ..release.signing }, ..*release };
                    signatures.extend(
                        Signatures::make(&release, (false, false), [file].into_iter(), None)?.fresh,
                    );
                }
            }
        }
        Ok(signatures)
    }
}

/// New signatures and provenance. Fails rather than leave a signature that no longer holds.
fn sign_again(
    folder: &Folder,
    release: &Release,
    signed: Vec<Signable>,
) -> Result<Vec<PublishedFile>> {
    for (PublishedFile { name, content, .. }, kind) in &signed {
        if what_is_there(folder, name, content)? == There::Same {
            continue;
        }
        let signers = release.signing.signers.iter().filter(|it| it.entry.covers(kind, name));
        let renewed = signers.map(|it| it.signature_name(name)).collect::<Result<Vec<_>>>()?;
        for signature in sign::ENDINGS.map(|ending| format!("{name}.{ending}")) {
            ensure!(
                renewed.contains(&signature) || folder.stat(&signature)?.is_none(),
                "{signature} would no longer hold once {name} has grown; add its key to \
                     `sign:`, or remove it"
            );
        }
    }
    // Nobody here saw how another tool's files were built.
    let provenance = release.config.provenance && !release.manifest.is_adopted();
    Ok(Signatures::make(release, (provenance, true), signed.into_iter(), Some(folder))?.fresh)
}

/// A checksum file with a line for each of the manifest's archives, and all that it had.
fn grown(
    (folder, signing): (&Folder, Signing),
    name: &str,
    about: &Checksums,
    manifest: &Manifest,
    alias: bool,
) -> Result<Grown> {
    let bytes = folder.read(name)?;
    let (was, mut own) = (bytes.as_ref().map(Digest::of), BTreeSet::new());
    let old = String::from_utf8(bytes.unwrap_or_default())
        .with_context(|| format!("{name} is no text"))?;
    let had: BTreeMap<String, String> = checksums::lines(old.as_bytes()).into_iter().collect();
    let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<String> = old.lines().map(str::to_owned).collect();
    let named = |line: &String| checksums::lines(line.as_bytes()).pop().map(|(name, _)| name);
    let was_sorted = lines.is_sorted_by_key(named);
    for archive in manifest.artifacts.iter().filter(|file| file.summed) {
        let Some(digest) = archive.digest(about.algorithm) else { continue };
        let file = layout::alias(&archive.name, &manifest.version).filter(|_| alias);
        let file = file.unwrap_or_else(|| archive.name.clone());
        own.insert(format!("{digest}  {file}"));
        match had.get(&file) {
            Some(listed) => ensure!(*listed == digest, "{name} lists {file} with other bytes"),
            None => lines.push(format!("{digest}  {file}")),
        }
    }
    let is_listed = manifest.artifacts.iter().any(|file| Some(file.sha256) == was);
    if !is_listed && !lines.iter().all(|line| own.contains(line)) {
        signing.require(folder, name, old.as_bytes())?;
    }
    if was_sorted {
        lines.sort_by_cached_key(named);
    }
    let content = Content::bytes(lines.into_iter().map(|line| line + ending).collect::<String>());
    Ok((PublishedFile::changing(name, content), was))
}
