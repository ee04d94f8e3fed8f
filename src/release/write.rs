//! The steps that stream one output into dist/: an archive with its hooks, a package, checksums.

use std::io::Write;

use anyhow::{Context as _, Result, bail};

use super::execution::Execution;
use crate::build::Built;
use crate::build::command::{self, Commands};
use crate::build::inspect;
use crate::engine::archive;
use crate::engine::cache::Outside;
use crate::engine::cache::{Blob, Places, Record};
use crate::engine::run::Context;
use crate::model::checksums;
use crate::model::manifest::{self, Algorithm, Artifact, Binary, Checksums, Format};
use crate::model::more_digests::more_digests;
use crate::model::program_docs::ProgramDoc;
use crate::plan::{EntryContent, FileCommand, Output, Pack, Packing, Plan, PlannedArchive, Work};
use crate::support::files;

pub(super) fn archive(
    execution: &Execution,
    context: &Context,
    output: &Output,
    archive: &PlannedArchive,
) -> Result<Artifact> {
    let (packer, dist) = (execution.packer(context), execution.dist);
    let (members, binaries) = execution.members(context, &archive.entries)?;
    let commands = archive.hooks.as_ref().map_or(&[][..], |hooks| &hooks.commands);
    let (commands, path) =
        (Commands::new(context, commands, Outside::Tools)?, dist.claim(&archive.file)?);

    let mut key = context
        .cache
        .key()
        .with("its name", &(&archive.file, &archive.name, archive.format))?
        .with("the commit's time", &packer.time)?;
    key = key
        .with("the checksums", &execution.algorithms)?
        .with("what inspection found", &binaries)?;
    let artifact = commands.cached(archive::add_to_key(key, &members)?, |key| {
        let mut binaries = binaries.clone();
        let pack = |out: &mut dyn Write| packer.write(archive.format, &members, out);
        let (blob, mut artifact) = match &archive.hooks {
            None => write(execution, output, pack)?,
            Some(hooks) => {
                command::clear_for(&hooks.path)?;
                let before = Blob::write(&hooks.path, pack)?;
                commands.run_on(&hooks.path)?;
                let after = Blob::read(&hooks.path)?;
                let changed = after.digest != before.digest;
                if changed {
                    inspect_again(execution, &context.cache.places, archive, &after, &mut binaries)
                        .context("after its hooks")?;
                }
                let (blob, artifact) = write(execution, output, |out| after.copy_to(out))?;
                command::clear_for(&hooks.path)?;
                (
                    blob,
                    Artifact { sha256_before_hooks: changed.then_some(before.digest), ..artifact },
                )
            }
        };
        let programs = Vec::from_iter(binaries.iter().map(|binary| &*binary.name));
        let paths = members
            .iter()
            .map(|it| it.path.clone())
            .filter(|path| binaries.iter().all(|it| it.path != *path));
        let docs = paths.filter(|path| ProgramDoc::recognise(path, &programs).is_some()).collect();
        artifact.archive = Some(manifest::Archive {
            docs,
            ..manifest::Archive::new(&archive.name, archive.format, binaries)
        });
        Record::new(key, &artifact)?.wrote(&blob)
    })?;
    // Also where the file is reused, since a run may be killed between writing it and this.
    if archive.format == Format::Binary {
        files::set_mode(&path, 0o755)?;
    }
    Ok(artifact)
}

pub(super) fn package(
    execution: &Execution,
    context: &Context,
    output: &Output,
    pack: &Pack,
) -> Result<Artifact> {
    let (members, binaries) = execution.members(context, &pack.entries)?;
    let packer = execution.packer(context);
    let key = context.cache.key().with("its name", output)?.with("its settings", &pack.settings)?;
    let key = key
        .with("the commit's time", &packer.time)?
        .with("the checksums", &execution.algorithms)?;
    let signer = pack.format.signer()?;
    let key =
        key.with("what inspection found", &binaries)?.with("the key that signs it", &signer)?;
    context.cached(archive::add_to_key(key, &members)?, |key| {
        let packing = Packing { packer: &packer, members: &members, binaries: &binaries };
        let (blob, mut artifact) = write(execution, output, |out| pack.format.write(packing, out))?;
        if let Some(package) = &mut artifact.package {
            (package.binaries, package.signed_by) = (binaries.clone(), signer);
        }
        Record::new(key, &artifact)?.wrote(&blob)
    })
}

pub(super) fn command_file(
    execution: &Execution,
    context: &Context,
    output: &Output,
    job: &FileCommand,
) -> Result<Artifact> {
    let (members, _) = execution.members(context, &job.entries)?;
    let subject = job.subject.map(|step| execution.artifact(step)).transpose()?;
    let commands = Commands::new(context, std::slice::from_ref(&job.command), Outside::Projects)?;
    let key = context
        .cache
        .key()
        .with("its name", output)?
        .with("the checksums", &execution.algorithms)?;
    let key = key.with("the file that it is made from", &subject.map(|it| it.sha256))?;
    commands.cached(archive::add_to_key(key, &members)?, |key| {
        command::clear_for(&job.path)?;
        // It gets copies, which it may change.
        files::reset_dir(&job.folder)?;
        for (member, blob) in members.iter().filter_map(|it| Some((it, it.blob.as_ref()?))) {
            context.cache.copy_out(blob, &job.folder.join(&member.path))?;
            files::set_mode(&job.folder.join(&member.path), member.mode)?;
        }
        if let Some(Artifact { name, .. }) = subject {
            fs_err::copy(execution.dist.dir.join(name), job.folder.join(name))?;
        }
        commands.run_on(&job.path)?;
        let made = Blob::read(&job.path)?;
        anyhow::ensure!(made.size > 0, "its command left {} empty", output.name);
        let (blob, artifact) = write(execution, output, |out| made.copy_to(out))?;
        command::clear_for(&job.path).and_then(|()| files::reset_dir(&job.folder))?;
        Record::new(key, &artifact)?.wrote(&blob)
    })
}

pub(super) fn checksum_file(
    execution: &Execution,
    context: &Context,
    output: &Output,
    about: &Checksums,
    covered: Vec<&Artifact>,
) -> Result<Artifact> {
    let text = checksums::text(about, covered)?;
    let key = context
        .cache
        .key()
        .with("its name", &(output, about))?
        .with("a file that it lists", &text)?;
    context.cached(key, |key| {
        let (blob, artifact) = write(execution, output, |out| Ok(out.write_all(text.as_bytes())?))?;
        Record::new(key, &Artifact { checksums: Some(about.clone()), ..artifact })?.wrote(&blob)
    })
}

pub(super) fn text_file(
    execution: &Execution,
    context: &Context,
    output: &Output,
    text: &str,
) -> Result<Artifact> {
    let key = context.cache.key().with("its name", output)?.with("its text", &text)?;
    context.cached(key, |key| {
        let (blob, artifact) = write(execution, output, |out| Ok(out.write_all(text.as_bytes())?))?;
        Record::new(key, &artifact)?.wrote(&blob)
    })
}

/// Streams a file into dist/, hashing it on the way.
fn write(
    execution: &Execution,
    output: &Output,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<(Blob, Artifact)> {
    let algorithms = if output.summed { &execution.algorithms[..] } else { &[] };
    let blob = Blob::write(&execution.dist.dir.join(&output.name), fill)?;
    let (sha512, blake3) = more_digests(&blob.path, algorithms)?;
    let artifact = Artifact { sha512, blake3, ..output.artifact(blob.digest, blob.size) };
    Ok((blob, artifact))
}

/// The algorithms that the plan's checksum files use.
pub(super) fn algorithms(plan: &Plan) -> Vec<Algorithm> {
    let used = plan.steps.iter().filter_map(|step| match &step.work {
        Work::Checksums(about) => Some(about.algorithm),
        _ => None,
    });
    Vec::from_iter(std::collections::BTreeSet::from_iter(used))
}

/// Checks that every binary is still in the changed archive, and still passes.
fn inspect_again(
    execution: &Execution,
    places: &Places,
    archive: &PlannedArchive,
    changed: &Blob,
    binaries: &mut [Binary],
) -> Result<()> {
    let plan = &execution.planned.plan;
    let expectation = |path: &str| {
        let entry = archive.entries.iter().find(|entry| entry.path == path)?;
        let EntryContent::Binary { inspected, .. } = &entry.content else { return None };
        let Work::Inspect(inspect) = &plan.steps[*inspected].work else { return None };
        Some(&inspect.expect)
    };
    let mut missing: Vec<String> = binaries.iter().map(|binary| binary.path.clone()).collect();
    archive::read::each_file(&changed.path, archive.format, |path, _, reader| {
        let Some((binary, expect)) =
            binaries.iter_mut().find(|binary| binary.path == path).zip(expectation(path))
        else {
            return Ok(());
        };
        missing.retain(|other| other != path);
        let copy = changed.path.with_file_name("unpacked").join(&binary.name);
        let blob = Blob::write(&copy, |out| Ok(std::io::copy(reader, out).map(drop)?))?;
        if blob.digest != binary.sha256 {
            let before_hooks = binary.sha256_before_hooks.or(Some(binary.sha256));
            let built = Built {
                before_hooks,
                cpu: binary.found.cpu.clone(),
                ..Built::new(blob, &binary.toolchain)
            };
            let checked =
                inspect::check(&built, (expect, execution.tools.sysroot(&expect.platform)), places)
                    .with_context(|| format!("{path} is refused"));
            *binary = Binary { path: path.to_owned(), ..checked? };
        }
        Ok(())
    })?;
    match missing.first() {
        Some(path) => {
            bail!("the archive no longer holds {path}; a hook must keep every binary at its path")
        }
        None => Ok(()),
    }
}
