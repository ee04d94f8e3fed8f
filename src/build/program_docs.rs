//! Gathering completions and manual pages: by running a program, or from its build script's folder.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};

use super::inspect::Inspected;
use crate::debian::Sysroot;
use crate::engine::cache::Record;
use crate::engine::run::Context;
use crate::model::program_docs::{DocLayout, DocTexts, ProgramDoc};
use crate::plan::{DocCall, Generate};
use crate::support::files::{self, slashed};
use crate::support::limit::DOCUMENT;

/// Those of `program` that lie anywhere below `dir`.
pub fn find(dir: &Path, program: &str) -> Result<DocTexts> {
    let mut docs = DocTexts::new();
    for entry in walkdir::WalkDir::new(dir).sort_by_file_name() {
        let entry = entry?;
        // What lies among completions may be another program's.
        let name = slashed(entry.file_name().as_ref());
        let doc = ProgramDoc::recognise(&name, &[program])
            .filter(|_| entry.file_type().is_file() && !name.ends_with(".gz"));
        if let Some(path) = doc.and_then(|it| it.path(DocLayout::Archive)) {
            docs.insert(path, DOCUMENT.read_text(entry.path())?.replace("\r\n", "\n"));
        }
    }
    Ok(docs)
}

pub fn generate(
    context: &Context,
    job: &Generate,
    made: &Inspected,
    sysroot: Option<&Sysroot>,
) -> Result<DocTexts> {
    let key = context
        .cache
        .key()
        .with("the program", &made.blob.digest)?
        .with("its arguments", &job.calls)?;
    context.cached(key, |key| {
        let _slot = context.budget.slot()?;
        files::reset_dir(&job.dir)?;
        let [out, home] = ["out", "home"].map(|name| job.dir.join(name));
        [&out, &home, &job.dir.join("bin")].into_iter().try_for_each(fs_err::create_dir)?;
        context.cache.copy_out(&made.blob, &job.path)?;
        files::set_mode(&job.path, 0o755)?;
        let launcher = launcher(made, sysroot)?;
        let mut docs = DocTexts::new();
        for DocCall { call, prints } in &job.calls {
            let mut call = call.clone();
            call.argv.splice(..0, launcher.clone());
            // The result is published, and must not depend on this machine or its user.
            call.isolate(&home);
            // A program may call itself by the path that it was started with.
            let plain = |text: String| {
                text.replace(&job.path.display().to_string(), &job.program).replace("\r\n", "\n")
            };
            let printed = plain(call.read()?);
            let made = match prints {
                Some(path) => [(path.clone(), printed)].into(),
                None => find(&out, &job.program)?,
            };
            ensure!(
                made.values().any(|text| !text.trim().is_empty()),
                "`{}` gave no completions or page; correct `generate`",
                call.words()
            );
            docs.extend(made.into_iter().map(|(path, text)| (path, plain(text))));
        }
        files::reset_dir(&job.dir)?;
        Record::new(key, &docs)
    })
}

/// The words that start a program with Debian's libraries, if it has some.
fn launcher(made: &Inspected, sysroot: Option<&Sysroot>) -> Result<Vec<String>> {
    let loader = made.binary.found.interpreter.as_ref().filter(|_| made.binary.debian.is_some());
    let Some((loader, sysroot)) = loader.zip(sysroot) else { return Ok(Vec::new()) };
    let loader = sysroot
        .library(loader.rsplit('/').next().unwrap_or_default())?
        .context("Debian's libraries have no loader")?;
    let folders = sysroot.all_libraries(true)?.filter_map(|(_, path)| path.parent());
    let folders = std::env::join_paths(std::collections::BTreeSet::from_iter(folders))?;
    Ok(vec![loader.display().to_string(), "--library-path".into(), folders.display().to_string()])
}
