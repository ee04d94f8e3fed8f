//! Finds the archive for a `-l` in the two cases where GNU ld does and zig does not: `-l:FILE`, and
//! a library that is only static after `-Bdynamic`, which rustc puts before `rustc-link-lib=NAME`.

use std::path::{Path, PathBuf};

/// Replaces each such flag with the path of its file, if one of the `-L` folders has it.
pub fn resolve(args: &mut [String]) {
    let folders = folders(args);
    let mut is_after_bdynamic = false;
    for arg in args {
        if arg.starts_with("-Wl,") && (arg.contains("-Bdynamic") || arg.contains("-Bstatic")) {
            is_after_bdynamic = arg.rfind("-Bdynamic") > arg.rfind("-Bstatic");
        }
        let found = if let Some(file) = arg.strip_prefix("-l:") {
            first_of(&folders, &[file.to_owned()])
        } else if is_after_bdynamic && let Some(name) = arg.strip_prefix("-l") {
            // In each folder a shared library goes first, and zig finds that itself.
            let endings = ["so", "dll.a", "a"].map(|ending| format!("lib{name}.{ending}"));
            first_of(&folders, &endings).filter(|path| path.ends_with(&endings[2]))
        } else {
            None
        };
        if let Some(path) = found {
            *arg = path.display().to_string();
        }
    }
}

fn folders(args: &[String]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for (at, arg) in args.iter().enumerate() {
        match arg.strip_prefix("-L") {
            Some("") => folders.extend(args.get(at + 1).map(PathBuf::from)),
            Some(folder) => folders.push(Path::new(folder).to_owned()),
            None => {}
        }
    }
    folders
}

fn first_of(folders: &[PathBuf], names: &[String]) -> Option<PathBuf> {
    let mut paths = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.find(|path| path.is_file())
}
