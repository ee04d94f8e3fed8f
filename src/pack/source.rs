//! The source archive: what `git archive` gives for the commit and for each of its submodules.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tar::EntryType;

use crate::engine::archive::dos_time;
use crate::facts::export::IsolatedCommit;
use crate::facts::tree::gap_advice;
use crate::model::manifest::{Format, Kind};
use crate::model::template::render;
use crate::plan::{Output, PackageFormat, Packing, Planner, join_paths};
use crate::support::files::{is_inside, parts, shown, slashed};
use crate::support::git::git;
use crate::support::text;
use crate::support::yaml::boolean;

#[derive(Serialize)]
struct SourceArchive {
    format: Format,
    /// The folder in the archive that holds everything.
    wrap: String,
    /// The project's own comes first, and each submodule after the one that holds it.
    repositories: Vec<ArchivedRepository>,
}

#[derive(Serialize)]
struct ArchivedRepository {
    /// Its path from the top of the project, with a final `/` unless that is empty.
    prefix: String,
    commit: String,
    tag: Option<String>,
    #[serde(skip)]
    checkout: PathBuf,
}

/// A file's or link's path, its mode, its size, where it leads, and its bytes.
type Add<'a> = dyn FnMut(&str, u32, u64, Option<String>, &mut dyn Read) -> Result<()> + 'a;

pub fn add(planner: &mut Planner) -> Result<()> {
    let entry = planner.config().source.as_ref().filter(|it| it.switch() != Some(false));
    let Some(entry) = entry else { return Ok(()) };
    let vars = planner.vars().published_in("a file's name");
    let format = entry.format.as_ref().map_or(Format::TarGz, |it| it.value);
    ensure!(
        format != Format::Binary,
        entry.error("a source archive is tar.gz, tar.xz, tar.zst or zip")
    );
    let stem = match entry.name_template.as_ref().filter(|_| entry.switch().is_none()) {
        Some(template) => render(template, &vars)?,
        None => vars.render("{{ project }}-v{{ version }}-source")?,
    };
    let ending = format!(".{format}");
    let name = format!("{}{ending}", stem.trim().trim_end_matches(&ending));
    entry.blame(planner.reserve("the source archive", &name))?;
    let wrap = entry.wrap.as_ref().map_or(Ok("true".into()), |wrap| render(wrap, &vars))?;
    let wrap = match boolean(&wrap) {
        Some(true) => vars.render("{{ project }}-{{ version }}")?,
        Some(false) => String::new(),
        None => join_paths(&[&wrap]),
    };
    ensure!(
        wrap.is_empty() || is_inside(&wrap),
        entry.error("`wrap` must name a folder inside the archive")
    );
    if !planner.wants_once(&["source", &name]) {
        return Ok(());
    }
    let tree = planner
        .tree()
        .ok_or_else(|| entry.error("a source archive is made from a commit; make one"))?;
    let mut repositories = tree.repositories();
    if entry.submodules == Some(false) {
        repositories = &repositories[..1];
    } else if let Some(gap) = tree.exported_gaps()?.first() {
        return Err(entry.error(format_args!("{}, or set `submodules: false`", gap_advice(gap))));
    }
    let mut archive = SourceArchive { format, wrap: wrap.clone(), repositories: Vec::new() };
    for (checkout, commit) in repositories {
        let path = slashed(checkout.strip_prefix(&repositories[0].0)?);
        archive.repositories.push(ArchivedRepository {
            tag: if path.is_empty() { planner.identity().tag.clone() } else { None },
            prefix: if path.is_empty() { path } else { path + "/" },
            commit: commit.clone(),
            checkout: checkout.clone(),
        });
    }
    let entries = planner.files_for_all(&entry.files, &wrap)?;
    let output = Output { summed: true, ..Output::new(name, Kind::SOURCE, None) };
    planner.add_pack("pack the source".into(), output, entries, archive)
}

impl PackageFormat for SourceArchive {
    fn write(&self, packing: Packing, out: &mut dyn Write) -> Result<()> {
        let time = packing.packer.time;
        if self.format == Format::Zip {
            let (mut zip, usual) =
                (zip::ZipWriter::new_stream(out), zip::write::SimpleFileOptions::default());
            let usual = usual.last_modified_time(dos_time(time)?).system(zip::System::Unix);
            self.each_file(packing, &mut |path, mode, size, to, bytes| {
                match to {
                    Some(to) => zip.add_symlink(path, to, usual)?,
                    None => {
                        zip.start_file(
                            path,
                            usual.unix_permissions(mode).large_file(size >> 31 > 0),
                        )?;
                        std::io::copy(bytes, &mut zip)?;
                    }
                }
                Ok(())
            })?;
            return Ok(zip.finish().map(drop)?);
        }
        packing.packer.compress(self.format, out, |out| {
            let mut tar = tar::Builder::new(out);
            self.each_file(packing, &mut |path, mode, size, to, bytes| {
                let mut header = tar::Header::new_gnu();
                header.set_entry_type(if to.is_some() {
                    EntryType::Symlink
                } else {
                    EntryType::Regular
                });
                header.set_mode(mode);
                header.set_size(size);
                header.set_mtime(time.max(0) as u64);
                header.set_uid(0);
                header.set_gid(0);
                match to {
                    Some(to) => Ok(tar.append_link(&mut header, path, to)?),
                    None => Ok(tar.append_data(&mut header, path, bytes)?),
                }
            })?;
            Ok(tar.finish()?)
        })
    }
}

impl ArchivedRepository {
    /// The paths of its files, from the top of the project.
    fn paths(&self) -> Result<Vec<String>> {
        let listing = git(&self.checkout, &["ls-tree", "-r", "-z", "--name-only", &self.commit])?;
        Ok(listing.split_terminator('\0').map(|name| format!("{}{name}", self.prefix)).collect())
    }

    /// Gives `add` each file of `git archive`, with its path from the top of the project.
    fn export(&self, isolated: &IsolatedCommit, add: &mut Add) -> Result<()> {
        let mut child = isolated.archive().stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut tar = tar::Archive::new(child.stdout.take().context("git has no output")?);
        let text = |bytes: &[u8]| {
            String::from_utf8(bytes.to_vec()).context("a name in the commit is not Unicode")
        };
        let copied = tar.entries()?.try_for_each(|entry| {
            let mut entry = entry?;
            if !matches!(entry.header().entry_type(), EntryType::Regular | EntryType::Symlink) {
                return Ok(());
            }
            let path = format!("{}{}", self.prefix, text(&entry.path_bytes())?);
            let to = entry.link_name_bytes().map(|to| text(&to)).transpose()?;
            let mode = if entry.header().mode()? & 0o100 == 0 { 0o644 } else { 0o755 };
            add(&path, mode, entry.size(), to, &mut entry)
        });
        // Else git would be cut off in its padding, or wait for us after a failure.
        let rest =
            copied.and_then(|()| Ok(std::io::copy(&mut tar.into_inner(), &mut std::io::sink())?));
        let ended = rest.inspect_err(|_| _ = child.kill()).and(child.wait().map_err(Into::into))?;
        ensure!(
            ended.success(),
            "`git archive {}` failed in {}; run it there to see why",
            self.commit,
            shown(&self.checkout)
        );
        Ok(())
    }
}

impl SourceArchive {
    fn each_file(&self, Packing { packer, members, .. }: Packing, add: &mut Add) -> Result<()> {
        // git applies a repository's attributes only to its own files, so those of its submodules
        // are asked about here.
        let submodules = self.repositories[1..].iter().map(ArchivedRepository::paths);
        let submodule_paths = submodules.collect::<Result<Vec<_>>>()?.concat();
        let mut ignored = BTreeSet::new();
        for repository in &self.repositories {
            let ArchivedRepository { prefix, commit, tag, checkout } = repository;
            let isolated = IsolatedCommit::new(checkout, commit, tag.as_deref())?;
            let below = submodule_paths.iter().filter_map(|path| path.strip_prefix(prefix));
            let left_out = isolated.export_ignored(&Vec::from_iter(below.map(String::from)))?;
            ignored.extend(left_out.iter().map(|path| format!("{prefix}{path}")));
            repository.export(&isolated, &mut |path, mode, size, to, bytes| {
                let name = text::join(parts(&self.wrap).chain([path]), "/");
                let is_replaced = members.binary_search_by(|it| it.path.cmp(&name)).is_ok();
                if is_replaced || ignored.contains(path) {
                    return Ok(());
                }
                add(&name, mode, size, to, bytes)
            })?;
        }
        packer.unpack(members)?;
        members.iter().filter_map(|it| Some((it, it.blob.as_ref()?))).try_for_each(
            |(member, blob)| {
                add(
                    &member.path,
                    member.mode,
                    blob.size,
                    None,
                    &mut fs_err::File::open(&blob.path)?,
                )
            },
        )
    }
}
