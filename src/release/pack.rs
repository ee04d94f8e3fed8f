//! The steps that write one archive, with its hooks, and the archive of its symbols.

use std::io::Write;

use anyhow::{Context as _, Result, bail};

use super::execute::Execution;
use crate::archive::{self, Member, Packer};
use crate::build::Built;
use crate::build::command::{self, Commands};
use crate::cache::{Blob, Record};
use crate::dist::digests::MoreDigests;
use crate::manifest::{self, Algorithm, Artifact, Binary, Format, Kind};
use crate::plan::{Archive, Content, Plan, SymbolsArchive, Work};
use crate::run::Context;
use crate::target::Target;
use crate::{files, inspect};

pub(super) fn archive(
    execution: &Execution,
    context: &Context,
    archive: &Archive,
) -> Result<Artifact> {
    let (plan, dist) = (&execution.planned.plan, execution.dist);
    let (members, binaries) = execution.members(context, &archive.entries)?;
    let packer =
        Packer { cache: context.cache, budget: context.budget, time: plan.identity.timestamp };
    let commands = archive.hooks.as_ref().map_or(&[][..], |hooks| &hooks.commands);
    let (commands, path) = (Commands::new(context, commands)?, dist.claim(&archive.file)?);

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
        let file = (&*archive.file, Kind::ARCHIVE, &archive.target);
        let pack = |out: &mut dyn Write| packer.write(archive.format, &members, out);
        let (blob, mut artifact) = match &archive.hooks {
            None => write(execution, file, pack)?,
            Some(hooks) => {
                command::clear_for(&hooks.path)?;
                let before = Blob::write(&hooks.path, pack)?;
                commands.run_on(&hooks.path)?;
                let after = Blob::read(&hooks.path)?;
                let changed = after.digest != before.digest;
                if changed {
                    inspect_again(plan, archive, &after, &mut binaries)
                        .context("after its hooks")?;
                }
                let (blob, artifact) = write(execution, file, |out| after.copy_to(out))?;
                command::clear_for(&hooks.path)?;
                (
                    blob,
                    Artifact { sha256_before_hooks: changed.then_some(before.digest), ..artifact },
                )
            }
        };
        artifact.archive = Some(manifest::Archive::new(&archive.name, archive.format, binaries));
        Record::new(key, &artifact)?.wrote(&blob)
    })?;
    // Also where the file is reused, since a run may be killed between writing it and this.
    if archive.format == Format::Binary {
        files::set_mode(&path, 0o755)?;
    }
    Ok(artifact)
}

pub(super) fn symbols(
    execution: &Execution,
    context: &Context,
    symbols: &SymbolsArchive,
) -> Result<Artifact> {
    let member = |(path, program): (&String, _)| {
        let blob = execution.built(program)?.symbols.clone().context("a build kept no symbols")?;
        Ok(Member { path: path.clone(), mode: 0o644, owner: (0, 0), blob: Some(blob) })
    };
    let members: Vec<Member> = symbols.entries.iter().map(member).collect::<Result<_>>()?;
    let time = execution.planned.plan.identity.timestamp;
    let packer = Packer { cache: context.cache, budget: context.budget, time };
    execution.dist.claim(&symbols.file)?;
    let key = context.cache.key().with("its name", &(&symbols.file, &symbols.of))?;
    let key = key.with("the commit's time", &time)?.with("the checksums", &execution.algorithms)?;
    context.cached(archive::add_to_key(key, &members)?, |key| {
        let file = (&*symbols.file, Kind::SYMBOLS, &symbols.target);
        let (blob, artifact) =
            write(execution, file, |out| packer.write(Format::TarGz, &members, out))?;
        let artifact = Artifact { symbols_of: Some(symbols.of.clone()), ..artifact };
        Record::new(key, &artifact)?.wrote(&blob)
    })
}

/// Streams a file into dist/, hashing it on the way.
fn write(
    execution: &Execution,
    (name, kind, target): (&str, Kind, &Target),
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<(Blob, Artifact)> {
    let mut digests = (None, None);
    let blob = Blob::write(&execution.dist.dir.join(name), |out| {
        let mut out = MoreDigests::new(out, &execution.algorithms);
        fill(&mut out)?;
        digests = out.finish();
        Ok(())
    })?;
    let artifact = Artifact::new(name, kind, (blob.digest, blob.size));
    Ok((
        blob,
        Artifact { target: Some(target.clone()), sha512: digests.0, blake3: digests.1, ..artifact },
    ))
}

/// The algorithms that the plan's checksum files use.
pub(super) fn algorithms(plan: &Plan) -> Vec<Algorithm> {
    let all: std::collections::BTreeSet<_> =
        plan.checksums.iter().map(|file| file.algorithm).collect();
    all.into_iter().collect()
}

/// Checks that every binary is still in the changed archive, and still passes.
fn inspect_again(
    plan: &Plan,
    archive: &Archive,
    changed: &Blob,
    binaries: &mut [Binary],
) -> Result<()> {
    let expectation = |path: &str| {
        let entry = archive.entries.iter().find(|entry| entry.path == path)?;
        let Content::Binary { inspected, .. } = &entry.content else { return None };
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
                inspect::check(&built, expect).with_context(|| format!("{path} is refused"));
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
