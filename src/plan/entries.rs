//! The files inside an archive or image, and where each goes.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::names::Names;
use super::{Entry, EntryContent, Planner, query, render};
use crate::facts::search::{Match, Query};
use crate::model::config::{FileEntry, covers};
use crate::model::target::Target;
use crate::model::template::Vars;
use crate::support::files::{fits_windows, is_inside, shown, slashed};
use crate::support::limit::LONGEST_PATH;
use crate::support::pattern::glob;
use crate::support::secrets;
use crate::support::yaml::{At, Short};

/// The bytes of one name, on the usual file systems.
const LONGEST_NAME: usize = 255;

/// Joins paths with `/`, without empty and `.` parts.
pub fn join(parts: &[&str]) -> String {
    crate::support::text::join(
        parts.iter().flat_map(|part| part.split('\\')).flat_map(crate::support::files::parts),
        "/",
    )
}

impl Planner<'_> {
    /// The entries for the `files` of an archive or image, below `folder`.
    pub(super) fn files(
        &mut self,
        files: &[At<Short<FileEntry>>],
        folder: &str,
        target: &Target,
        vars: &Vars,
    ) -> Result<Vec<Entry>> {
        let is_for_packages = |file: &&At<Short<FileEntry>>| {
            let is_special = file.mode.is_some_and(|mode| mode.0 > 0o777);
            file.owner.is_some() || file.group.is_some() || file.config.is_some() || is_special
        };
        match files.iter().find(is_for_packages) {
            Some(file) => Err(file.error(
                "`owner`, `group`, `config` and a mode above 777 are for deb, rpm and apk packages",
            )),
            None => self.found_files(files, folder, target, vars),
        }
    }

    pub fn found_files(
        &mut self,
        files: &[At<Short<FileEntry>>],
        folder: &str,
        target: &Target,
        vars: &Vars,
    ) -> Result<Vec<Entry>> {
        let (mut entries, mut met, mut named) = (Vec::new(), Vec::new(), HashSet::new());
        for file in files {
            self.check_selectors(&file.targets)?;
            if !covers(&file.targets, target) {
                continue;
            }
            let query = query(&file.src, vars)?;
            let dst = file.dst.as_ref().map(|dst| render(dst, vars)).transpose()?;
            let found = if file.optional {
                self.search(&query).unwrap_or_default()
            } else {
                self.require(&file.src, &query, "fix the path, or add `optional: true`")?
            };
            self.check_submodules(&file.src, &query)?;
            let empty = self.scope.facts.files.get(&query).and_then(|it| it.empty_folder.as_ref());
            let is_taken = taken(file, &query, vars)?;
            let empty = empty.filter(|folder| is_taken(folder));
            if let Some(empty) = empty.filter(|_| !found.is_empty() && !self.scope.hooks_pending) {
                return Err(file.src.error(format_args!(
                    "{} is an empty folder, which neither git nor an archive here keeps; put a file in it, or remove it",
                    shown(empty)
                )));
            }
            self.state.packed.insert(query.clone());
            for found in found.iter().filter(|it| it.below.is_empty() || is_taken(&it.path)) {
                named.extend(found.below.is_empty().then_some(&found.path));
                met.push((found, file));
                let path =
                    join(&[folder, &file.blame(destination(file, &query, dst.as_deref(), found))?]);
                let mode =
                    file.mode.map_or(if found.executable { 0o755 } else { 0o644 }, |mode| mode.0);
                entries.push(Entry { path, mode, content: EntryContent::File(found.path.clone()) });
            }
        }
        for (found, file) in met {
            let depth = Path::new(&found.below).components().count();
            let start = found.path.ancestors().nth(depth).filter(|_| !named.contains(&found.path));
            let meeting = (found.path.clone(), start.map(Path::to_owned), file.ignored);
            self.state.met.entry(meeting).or_insert_with(|| file.src.place.clone());
        }
        Ok(entries)
    }
}

/// Tells the paths that an entry's `exclude` doesn't leave out.
fn taken(file: &FileEntry, query: &Query, vars: &Vars) -> Result<impl Fn(&Path) -> bool + use<>> {
    let compile = |pattern: &At<String>| {
        let text = super::query(pattern, vars)?.pattern;
        pattern.blame(glob(&format!("**/{}", join(&[text.trim_start_matches("../")]))))
    };
    let globs = file.exclude.iter().map(compile).collect::<Result<Vec<_>>>()?;
    let dir = query.dir.clone();
    Ok(move |path: &Path| {
        let below = dir.ancestors().find_map(|dir| path.strip_prefix(dir).ok()).unwrap_or(path);
        !below.ancestors().any(|part| globs.iter().any(|glob| glob.is_match(part)))
    })
}

fn destination(
    file: &FileEntry,
    query: &Query,
    dst: Option<&str>,
    found: &Match,
) -> Result<String> {
    ensure!(
        found.path.to_str().is_some(),
        "the name of {} is not Unicode; rename it",
        found.path.display()
    );
    ensure!(
        !found.below.contains('\\'),
        "the name of {} has a backslash, which Windows would take for a folder; rename it",
        shown(&found.path)
    );
    let base = found.path.file_name().unwrap_or_default().to_string_lossy();
    Ok(match dst {
        Some(dst)
            if found.below.is_empty()
                && !file.flatten
                && !dst.ends_with('/')
                && !join(&[dst]).is_empty() =>
        {
            dst.into()
        }
        Some(dst) if found.below.is_empty() || file.flatten => join(&[dst, &base]),
        Some(dst) => join(&[dst, &found.below]),
        None if file.flatten => base.into(),
        // `../LICENSE` becomes `LICENSE`.
        None if !Path::new(&query.pattern).has_root() => {
            let mut below =
                query.dir.ancestors().filter_map(|dir| found.path.strip_prefix(dir).ok());
            below.next().map_or(base.into(), slashed)
        }
        None => bail!("an absolute path needs a `dst`"),
    })
}

/// Fails if the usual file systems could not hold the path. Their limit counts a `/` and a final NUL.
pub fn check_length(path: &str) -> Result<()> {
    ensure!(
        path.len() + 2 <= LONGEST_PATH && path.split('/').all(|name| name.len() <= LONGEST_NAME),
        "the path `{path:.60}…` is over the limit of {LONGEST_PATH} bytes, or of {LONGEST_NAME} for one name"
    );
    Ok(())
}

/// Sorts entries by path. Refuses paths that lead outside, or that would overwrite one another.
pub(super) fn settle(mut entries: Vec<Entry>, target: &Target) -> Result<Vec<Entry>> {
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    // Two globs may well find the same file; the later one's mode counts.
    entries.dedup_by(|later, kept| {
        let same = matches!((&later.content, &kept.content), (EntryContent::File(a), EntryContent::File(b)) if a == b);
        if same && later.path == kept.path {
            kept.mode = later.mode;
        }
        same && later.path == kept.path
    });
    let mut names = Names::default();
    for Entry { path, content, .. } in &entries {
        ensure!(
            is_inside(path),
            "the path {path:?} is not safe to unpack; it must not hold `..`, `:` or control characters"
        );
        check_length(path)?;
        ensure!(
            target.os() != "windows" || path.split('/').all(fits_windows),
            "Windows can't unpack a file named `{path}`; give it another `dst`, or limit its `targets`"
        );
        let source = match content {
            EntryContent::Binary { name, .. } => format!("the binary {name}"),
            EntryContent::Symbols(program) => format!("the symbols of {}", program.name),
            EntryContent::Docs { program, .. } => format!("the pages of {program}"),
            EntryContent::File(file) => shown(file),
        };
        secrets::disclose(path);
        if let Some(other) = names.take(path, source.clone()) {
            bail!("{other} and {source} both go to `{path}`; give one another `dst`");
        }
    }
    for Entry { path, .. } in &entries {
        if let Some(folder) =
            path.match_indices('/').map(|(at, _)| &path[..at]).find(|folder| names.has(folder))
        {
            bail!(
                "`{folder}` is both a file and the folder of `{path}`; move one with `dst` or `bin_dir`"
            );
        }
    }
    Ok(entries)
}
