//! Finding the files that a path, folder or glob stands for.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use walkdir::WalkDir;

use crate::support::files::{normalize, slashed};
use crate::support::pattern::{glob, is_glob};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Query {
    pub dir: PathBuf,
    pub pattern: String,
}

#[derive(Clone, Debug)]
pub struct Match {
    pub path: PathBuf,
    /// Its path below the folder that was searched; empty where the query named this very file.
    pub below: String,
    pub executable: bool,
}

/// What a query finds.
#[derive(Default)]
pub struct Matches {
    pub files: Vec<Match>,
    /// The first matching folder that has nothing in it.
    pub empty_folder: Option<PathBuf>,
}

impl Query {
    /// The matching files, sorted. Links are followed. `.git` and the folders in `ours` are not.
    pub fn run(&self, ours: &[&Path]) -> Result<Matches> {
        let skip = |path: &Path| ours.contains(&path) || path.ends_with(".git");
        let (start, paths, empty_folder) = walk_all(&self.dir, &self.pattern, &skip)?;
        let describe = |path: PathBuf| {
            let below = slashed(path.strip_prefix(&start)?);
            Ok(Match { executable: is_executable(&path)?, path, below })
        };
        Ok(Matches { files: paths.into_iter().map(describe).collect::<Result<_>>()?, empty_folder })
    }
}

/// Windows has no such bit.
pub fn has_executable_bit(path: &Path) -> Result<bool> {
    let _metadata = fs_err::metadata(path)?;
    #[cfg(unix)]
    return Ok(std::os::unix::fs::MetadataExt::mode(&_metadata) & 0o100 != 0);
    #[cfg(not(unix))]
    Ok(false)
}

/// On Windows a script, or an ELF or Mach-O program, is known by how it starts.
fn is_executable(path: &Path) -> Result<bool> {
    if cfg!(unix) {
        return has_executable_bit(path);
    }
    let mut start = Vec::new();
    fs_err::File::open(path)?.take(4).read_to_end(&mut start)?;
    let marks: [&[u8]; 3] = [b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"];
    Ok(marks.iter().any(|mark| start.starts_with(mark)))
}

/// The part of `pattern` before its first wildcard, and the files that match or are in a folder
/// that does. Only folders that can hold a match are entered.
pub fn walk(
    dir: &Path,
    pattern: &str,
    skip: &dyn Fn(&Path) -> bool,
) -> Result<(PathBuf, Vec<PathBuf>)> {
    walk_all(dir, pattern, skip).map(|(start, files, _)| (start, files))
}

/// The same, and the first matching folder that is empty.
pub fn walk_all(
    dir: &Path,
    pattern: &str,
    skip: &dyn Fn(&Path) -> bool,
) -> Result<(PathBuf, Vec<PathBuf>, Option<PathBuf>)> {
    let parts: Vec<&str> = pattern.trim_end_matches('/').split('/').collect();
    let literal = normalize(&dir.join(pattern));
    let wild = parts.iter().position(|part| is_glob(part)).filter(|_| !literal.exists());
    let (start, rest) = match wild {
        Some(at) => (normalize(&dir.join(parts[..at].join("/"))), &parts[at..]),
        None => (literal, &[][..]),
    };
    if !start.exists() {
        return Ok((start, Vec::new(), None));
    }
    if rest.is_empty() && start.is_file() {
        return Ok((start.clone(), vec![start], None));
    }
    let whole = glob(&rest.join("/"))?;
    let by_depth: Vec<_> =
        rest.iter().take_while(|part| **part != "**").map_while(|part| glob(part).ok()).collect();
    let may_hold = |entry: &walkdir::DirEntry| match entry.depth().checked_sub(1) {
        Some(level) => {
            !skip(entry.path())
                && by_depth.get(level).is_none_or(|part| part.is_match(entry.file_name()))
        }
        None => true,
    };
    let matches = |path: &Path| {
        let below = path.strip_prefix(&start).unwrap_or(path);
        rest.is_empty()
            || below.ancestors().any(|path| path != Path::new("") && whole.is_match(path))
    };
    let (mut files, mut empty) = (Vec::new(), None);
    for entry in WalkDir::new(&start)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(may_hold)
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() && matches(entry.path()) => {
                files.push(entry.into_path())
            }
            Ok(entry) if entry.file_type().is_dir() && empty.is_none() && matches(entry.path()) => {
                empty = fs_err::read_dir(entry.path())?.next().is_none().then(|| entry.into_path());
            }
            // A broken link matters only if it was asked for.
            Err(error) if error.path().is_none_or(matches) => return Err(error.into()),
            _ => {}
        }
    }
    Ok((start, files, empty))
}
