//! The headers that a package includes from beyond its own folder, of which Go's cache knows nothing.
//!
//! For C, the compiler is asked: it preprocesses each file, and names every header that it enters.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use rayon::prelude::*;

use super::package::ListedPackage;
use super::run::GoRun;
use crate::build::c_flags::has_ending;
use crate::support::digest::Digest;
use crate::support::files::{self, normalize};
use crate::support::process::{self, Invocation};

/// With these, the assembler reads files that the preprocessor does not.
const ASSEMBLERS_INCLUDES: [&str; 4] = [".incbin", ".include", ".INCBIN", ".INCLUDE"];

/// A package's flags for C and for C++, with those of the preprocessor.
pub struct CompilerFlags {
    pub c: Vec<String>,
    pub cxx: Vec<String>,
}

impl GoRun<'_> {
    /// Fails where they can't be told.
    pub(super) fn c_headers(
        &self,
        package: &ListedPackage,
        flags: &CompilerFlags,
    ) -> Result<BTreeSet<PathBuf>> {
        let scratch = tempfile::tempdir_in(self.context.scratch())?;
        let mut sources = self.write_preambles(package, &flags.c, scratch.path())?;
        sources.extend(
            package.files(|field| ["CFiles", "CXXFiles", "MFiles", "SFiles"].contains(&field)),
        );
        anyhow::ensure!(
            package.count("FFiles") + package.count("SwigFiles") + package.count("SwigCXXFiles")
                == 0
        );
        let preprocess = |source: &PathBuf| {
            let is_cxx = has_ending(source, &["cc", "cpp", "cxx"]);
            let (compiler, flags) = if is_cxx { ("CXX", &flags.cxx) } else { ("CC", &flags.c) };
            let mut argv = shlex::split(self.compiler(compiler)).context("an open quote")?;
            argv.extend([&package.dir, scratch.path()].map(|dir| format!("-I{}", dir.display())));
            argv.extend(flags.iter().cloned().chain(["-E".into(), source.display().to_string()]));
            entered_files(&Invocation { argv, dir: package.dir.clone(), ..self.call.clone() })
        };
        let lists: Vec<_> = sources.par_iter().map(preprocess).collect::<Result<_>>()?;
        let mut headers = BTreeSet::from_iter(lists.into_iter().flatten());
        let own = headers.iter().filter(|path| path.starts_with(&self.context.cache.places.top));
        anyhow::ensure!(!sources.iter().chain(own).any(|path| takes_file_unseen(path)));
        headers.retain(|path| !path.starts_with(scratch.path()));
        Ok(headers)
    }

    /// `go env` was asked without a compiler, to save it from trying one.
    fn compiler(&self, variable: &str) -> &str {
        let default = || match (variable, self.build.platform.target.os()) {
            ("CC", "darwin" | "freebsd" | "openbsd") => "clang",
            ("CC", _) => "gcc",
            _ => self.go.setting(variable),
        };
        self.environment.get(variable).map_or_else(default, String::as_str)
    }

    /// Writes the C that cgo makes of a package's Go files, and returns the files to compile. That
    /// takes cgo a while, so it is kept for as long as those files are the same.
    fn write_preambles(
        &self,
        package: &ListedPackage,
        flags: &[String],
        dir: &Path,
    ) -> Result<Vec<PathBuf>> {
        let cache = self.context.cache;
        let sources = Vec::from_iter(package.files(|field| field == "CgoFiles"));
        let digests: Vec<_> =
            sources.iter().map(|it| Ok(cache.blob(it)?.digest)).collect::<Result<_>>()?;
        let key = Digest::of_value(&(digests, &self.go.version))?;
        let id = format!("{}: the C in {}", self.context.id, package.plain_path());
        let known = cache.read::<(Digest, BTreeMap<String, String>)>(&id).filter(|it| it.0 == key);
        let mut texts = known.map(|(_, texts)| texts).unwrap_or_default();
        if texts.is_empty() {
            let mut argv = ["go", "tool", "cgo", "-objdir"].map(String::from).to_vec();
            argv.extend([
                dir.display().to_string(),
                "--".into(),
                format!("-I{}", package.dir.display()),
            ]);
            argv.extend(
                flags.iter().cloned().chain(sources.iter().map(|it| it.display().to_string())),
            );
            Invocation { argv, ..self.call.clone() }.run()?;
            for entry in fs_err::read_dir(dir)? {
                let entry = entry?;
                if has_ending(&entry.path(), &["c", "h"]) {
                    let text = fs_err::read_to_string(entry.path())?;
                    texts.insert(entry.file_name().to_string_lossy().into(), text);
                }
            }
            cache.write(&id, &(key, &texts))?;
        }
        texts.iter().try_for_each(|(name, text)| files::write(&dir.join(name), text))?;
        Ok(texts.keys().map(|name| dir.join(name)).filter(|it| has_ending(it, &["c"])).collect())
    }
}

/// Runs a preprocessor. Its line for a file that it enters is like `# 1 "dir/name.h" 1`.
fn entered_files(call: &Invocation) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    let mut includes_more = false;
    let finished = process::run(call.command()?, call.timeout, &mut |line| {
        let marker =
            line.strip_prefix("# ").and_then(|rest| rest.split_once('"')?.1.rsplit_once('"'));
        match marker {
            Some((name, flags)) if flags.starts_with(" 1") && !name.starts_with('<') => {
                files.insert(call.dir.join(name.replace("\\\\", "\\")));
            }
            Some(_) => {}
            None => includes_more |= has_assemblers_include(line),
        }
        true
    })?;
    call.check(finished)?;
    anyhow::ensure!(!includes_more && files.iter().all(|file| file.is_file()));
    Ok(files)
}

/// Whether a source takes a file in for which the preprocessor prints no line: with `#embed`, or as a
/// `.s` file, which is not preprocessed at all.
fn takes_file_unseen(source: &Path) -> bool {
    let bytes = std::fs::read(source).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    if source.extension().is_some_and(|ending| ending == "s") {
        return text.lines().any(has_assemblers_include);
    }
    let mut directives = text.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
    directives.any(|directive| directive.trim_start().starts_with("embed"))
}

/// Unlike a struct's field of that name, a directive is followed by its file or a string's end.
fn has_assemblers_include(line: &str) -> bool {
    let mut rests = ASSEMBLERS_INCLUDES.iter().flat_map(|directive| line.split(directive).skip(1));
    rests.any(|rest| rest.trim_start().starts_with(['"', '\\']))
}

/// The headers that a source names in `__has_include`.
pub fn asked_about(source: &Path) -> Vec<PathBuf> {
    let bytes = std::fs::read(source).unwrap_or_default();
    let name = |rest: &str| {
        let rest = rest.trim_start().strip_prefix('(')?.trim_start().strip_prefix(['"', '<'])?;
        Some(PathBuf::from(rest.split_once(['"', '>'])?.0))
    };
    String::from_utf8_lossy(&bytes).split("__has_include").skip(1).filter_map(name).collect()
}

/// Go's own assembler takes only a name in quotes, from the package's folder.
pub fn assemblers(package: &ListedPackage) -> BTreeSet<PathBuf> {
    let mut pending = Vec::from_iter(package.files(|field| field == "SFiles"));
    let mut found = BTreeSet::new();
    while let Some(file) = pending.pop() {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        let lines = text.lines().filter(|line| line.trim_start().starts_with("#include"));
        let paths =
            lines.filter_map(|line| Some(normalize(&package.dir.join(line.split('"').nth(1)?))));
        pending.extend(paths.filter(|path| path.is_file() && found.insert(path.clone())));
    }
    found
}
