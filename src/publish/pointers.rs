//! The files of a folder or bucket that follow its highest version: `latest` and the installers.
//!
//! Each is read before the index, and written only if it is still unchanged. So of two publishers
//! at once, the one with the older news loses, and starts over.

use anyhow::{Context, Result, bail, ensure};

use super::site::Site;
use crate::digest::Digest;
use crate::http::Content;
use crate::manifest::Manifest;
use crate::store::layout::{self, Record};
use crate::store::{Index, Life, MOST_RACES, Shelf, When, read_manifest, read_pointer};
use crate::ui;
use crate::version::Version;

/// The version in `latest`, and the condition for writing over it.
pub fn held(site: &Site, shelf: &Shelf) -> Result<(Option<Version>, When)> {
    let name = site.pointer(&layout::latest(&site.project));
    let seen = shelf.see(&name)?;
    let bytes = seen.bytes.filter(|bytes| !bytes.trim_ascii().is_empty());
    Ok((bytes.map(|bytes| read_pointer(&bytes, &name, shelf)).transpose()?, seen.when))
}

enum Aim {
    /// Another tool published this higher version, and the pointers are its business.
    Leave(Version),
    At(Option<Version>),
}

fn aim(site: &Site, shelf: &Shelf, index: &Index, held: Option<&Version>) -> Result<Aim> {
    let best = index.highest(site.in_channel).cloned();
    let above =
        |version: &Version| best.as_ref().is_none_or(|best| version.cmp_precedence(best).is_gt());
    let yanked = held.is_some_and(|held| index.get(held).is_some_and(|entry| entry.yanked));
    if let Some(held) = held.filter(|_| !yanked) {
        return Ok(if above(held) { Aim::Leave(held.clone()) } else { Aim::At(best) });
    }
    Ok(match highest_foreign(site, shelf, index)?.filter(above) {
        Some(foreign) if yanked => Aim::At(Some(foreign)),
        Some(foreign) => Aim::Leave(foreign),
        None => Aim::At(best),
    })
}

/// The highest stable version that only the names of another tool's files tell of.
fn highest_foreign(site: &Site, shelf: &Shelf, index: &Index) -> Result<Option<Version>> {
    let files = shelf.list(&site.project)?.unwrap_or_default();
    let ours = files.iter().filter_map(|file| {
        let records = [Record::Pending, Record::Manifest];
        records.iter().find_map(|record| record.version(&site.project, &file.name))
    });
    let ours = ours.chain(index.versions.iter().map(|entry| entry.version.clone()));
    let ours: Vec<Version> = ours.map(|version| layout::without_build(&version)).collect();
    let versions = files.iter().filter_map(|file| stable_in_name(&site.project, &file.name));
    Ok(versions.filter(|version| !ours.contains(version)).max())
}

/// The version in `acme-v2.0.0-linux-amd64.tar.gz`, `acme_2.0.0_checksums.txt` and their like.
fn stable_in_name(project: &str, name: &str) -> Option<Version> {
    let rest = name.strip_prefix(project)?.strip_prefix(['-', '_'])?;
    let (version, rest) = rest.split_once(['-', '_'])?;
    let word = rest.split(['-', '_', '.']).next()?.to_lowercase();
    // Any other word may start a prerelease.
    let systems = crate::target::TABLE.iter().filter_map(|row| row.name.split('/').next());
    let mut known = systems.chain(["checksums", "sha256sums", "macos", "x86", "aarch64"]);
    let version = crate::version::parse(version).ok().filter(|_| known.any(|known| known == word));
    version.as_ref().map(layout::without_build)
}

/// The pointers that would move if this release were shown, and perhaps `yanked` or restored.
pub fn would_move(
    site: &Site,
    shelf: &Shelf,
    manifest: &Manifest,
    yanked: Option<bool>,
) -> Result<Vec<String>> {
    let (held, _) = held(site, shelf)?;
    let mut index = Index::current(shelf, &site.project)?;
    index.add(manifest);
    yanked.into_iter().for_each(|yanked| index.set_yanked(&manifest.version, yanked));
    let Aim::At(best) = aim(site, shelf, &index, held.as_ref())? else { return Ok(Vec::new()) };
    let followed = match &best {
        Some(best) if *best == manifest.version => Some(manifest.clone()),
        Some(best) => read_manifest(shelf, &site.project, best)?,
        None => None,
    };
    let mut names = Vec::new();
    for artifact in followed.iter().flat_map(layout::pointers) {
        let name = site.pointer(&artifact.name);
        let stale = shelf.read(&name)?.map(Digest::of) != Some(artifact.sha256);
        names.extend(stale.then_some(name));
    }
    names.extend((held != best).then(|| site.pointer(&layout::latest(&site.project))));
    Ok(names)
}

/// Brings the pointers in line with the index, `latest` last, and names those that moved.
/// `withdrawn` is a release that was just yanked, whose installers must not stay.
pub fn follow(site: &Site, shelf: &Shelf, withdrawn: Option<&Manifest>) -> Result<Vec<String>> {
    let mut moved = Vec::new();
    for _ in 0..MOST_RACES {
        if try_follow(site, shelf, withdrawn, &mut moved)? {
            moved.dedup();
            return Ok(moved);
        }
    }
    bail!("the pointers keep changing, or are served from a stale cache")
}

/// False if another publisher got in between.
fn try_follow(
    site: &Site,
    shelf: &Shelf,
    withdrawn: Option<&Manifest>,
    moved: &mut Vec<String>,
) -> Result<bool> {
    let project = &site.project;
    let (held, when) = held(site, shelf)?;
    let index = Index::current(shelf, project)?;
    let best = match aim(site, shelf, &index, held.as_ref())? {
        Aim::At(best) => best,
        Aim::Leave(higher) => {
            let place = shelf.place();
            ui::say("Leaving", format_args!("the pointers at {place}, which has {higher}"));
            return Ok(true);
        }
    };
    let still = || -> Result<bool> {
        Ok(Index::current(shelf, project)?.highest(site.in_channel)
            == index.highest(site.in_channel))
    };
    let manifest =
        best.as_ref().map(|best| read_manifest(shelf, project, best)).transpose()?.flatten();
    if let Some(best) = best.as_ref().filter(|best| index.get(best).is_some()) {
        ensure!(
            manifest.is_some(),
            "the index has {best}, but its manifest is gone; remove the index"
        );
    }
    let wanted: Vec<_> =
        manifest.iter().flat_map(|m| layout::pointers(m).map(move |a| (m, a))).collect();
    for (manifest, artifact) in &wanted {
        let (name, copy) = (site.pointer(&artifact.name), layout::versioned(manifest, artifact));
        let seen = shelf.see(&name)?;
        if seen.bytes.map(Digest::of) == Some(artifact.sha256) {
            continue;
        }
        let content =
            shelf.read(&copy)?.map(Content::bytes).filter(|c| c.sha256 == artifact.sha256);
        let content = content.with_context(|| format!("{copy} is missing or damaged"))?;
        if !still()? {
            return Ok(false);
        }
        moved.push(name.clone());
        if !shelf.put(&name, &content, &seen.when, Life::Changing)? {
            return Ok(false);
        }
    }
    for artifact in withdrawn.into_iter().flat_map(layout::pointers) {
        let name = site.pointer(&artifact.name);
        if wanted.iter().all(|(_, other)| other.name != artifact.name)
            && shelf.read(&name)?.map(Digest::of) == Some(artifact.sha256)
        {
            shelf.remove(&name)?;
            moved.push(name);
        }
    }
    if held != best {
        let name = site.pointer(&layout::latest(project));
        moved.push(name.clone());
        match best {
            None => shelf.remove(&name)?,
            Some(best) => {
                if !shelf.put(&name, &Content::bytes(best.to_string()), &when, Life::Changing)? {
                    return Ok(false);
                }
            }
        }
    }
    // Where writes are not conditional, this second look is what mends a lost race.
    Ok(moved.is_empty() || still()?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_stable_versions_of_the_project_are_read_from_names() {
        let read = |name| super::stable_in_name("acme", name).map(|version| version.to_string());
        for name in [
            "acme-v2.0.0-linux-x64.tar.gz",
            "acme_2.0.0_Darwin_all.zip",
            "acme-2.0.0-checksums.txt",
        ] {
            assert_eq!(read(name).as_deref(), Some("2.0.0"), "{name}");
        }
        for name in [
            "acme-v2.0.0-rc.1-linux-x64.tar.gz",
            "acme-lsp-v2.0.0-linux-x64.tar.gz",
            "acme-index.json",
        ] {
            assert_eq!(read(name), None, "{name}");
        }
    }
}
