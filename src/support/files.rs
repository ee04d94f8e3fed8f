//! Writing files whole or not at all, and keeping names inside their folder.

use std::io::{BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// Starts the name of every unfinished file, so that a later run can clear them away.
pub const TEMP_PREFIX: &str = ".crossdock-tmp-";

/// An unfinished file in `dir`, which is made if need be. It vanishes unless persisted.
pub fn temp_in(dir: &Path) -> Result<NamedTempFile> {
    fs_err::create_dir_all(dir)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMP_PREFIX);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.tempfile_in(dir).with_context(|| format!("cannot write in {}", dir.display()))
}

/// Streams into a temporary file beside `path`, then renames it.
pub fn write_with<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let temp = temp_in(path.parent().unwrap_or(Path::new(".")))?;
    let value = fill_file(&temp, fill).with_context(|| format!("cannot write {}", shown(path)))?;
    persist(temp, path)?;
    Ok(value)
}

/// Gives a finished file its name, in place of any file that has it.
pub fn persist(mut temp: NamedTempFile, path: &Path) -> Result<()> {
    // Windows refuses while anyone has the old file open, as readers and virus scanners briefly do.
    let mut waits = (0..if cfg!(windows) { 9 } else { 0 }).map(|n| Duration::from_millis(10 << n));
    loop {
        let Err(failed) = temp.persist(path) else { return Ok(()) };
        let in_use = matches!(failed.error.raw_os_error(), Some(5 | 32));
        let Some(wait) = waits.next().filter(|_| in_use) else {
            return Err(failed.error).with_context(|| format!("cannot write {}", shown(path)));
        };
        std::thread::sleep(wait);
        temp = failed.file;
    }
}

pub fn fill_file<T>(
    temp: &NamedTempFile,
    fill: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let mut writer = BufWriter::with_capacity(1 << 18, temp.as_file());
    let value = fill(&mut writer)?;
    writer.flush()?;
    Ok(value)
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |out| Ok(out.write_all(bytes.as_ref())?))
}

/// Whether the file has these bytes anywhere.
pub fn holds(path: &Path, bytes: &[u8]) -> Result<bool> {
    let (mut file, mut window) = (fs_err::File::open(path)?, Vec::new());
    while Read::by_ref(&mut file).take(1 << 18).read_to_end(&mut window)? > 0 {
        if memchr::memmem::find(&window, bytes).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(bytes.len()));
    }
    Ok(false)
}

/// Sets Unix permissions; other hosts have none.
pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        // Setting them again would change the ctime, and the cache would read the file anew.
        if fs_err::metadata(path)?.permissions().mode() & 0o7777 != mode {
            fs_err::set_permissions(path, PermissionsExt::from_mode(mode))?;
        }
    }
    #[cfg(not(unix))]
    let _ = (path, mode);
    Ok(())
}

pub fn symlink(target: &Path, link: &Path) -> Result<()> {
    #[cfg(unix)]
    return Ok(fs_err::os::unix::fs::symlink(target, link)?);
    #[cfg(windows)]
    return Ok(fs_err::os::windows::fs::symlink_file(target, link)?);
}

/// Makes `dir` an empty folder. Only for folders that are crossdock's own.
pub fn reset_dir(dir: &Path) -> Result<()> {
    if dir.exists() {
        fs_err::remove_dir_all(dir)?;
    }
    Ok(fs_err::create_dir_all(dir)?)
}

/// The names in a path with slashes, without empty ones and `.`.
pub fn parts(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// Whether a `/`-separated name stays inside the folder that it is joined to, on every host.
pub fn is_inside(name: &str) -> bool {
    !name.contains(['\\', ':'])
        && !name.contains(char::is_control)
        // Windows drops spaces and dots from the end of a name.
        && name.split('/').all(|part| !part.trim_end_matches(['.', ' ']).is_empty())
        && (cfg!(not(windows)) || name.split('/').all(fits_windows))
}

/// Whether Windows can give a file this name. `NUL` and `con.txt` are devices there, in any folder.
pub fn fits_windows(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_port = port.is_some_and(|n| n.chars().count() == 1 && "123456789¹²³".contains(n));
    let is_device = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str());
    !(is_port
        || is_device
        || name.ends_with(['.', ' '])
        || name.contains(['<', '>', '"', '|', '?', '*']))
}

/// Resolves `.` and `..` without asking the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            // Nothing lies above the root.
            Component::ParentDir if normal.file_name().is_some() || normal.has_root() => {
                normal.pop();
            }
            other => normal.push(other),
        }
    }
    normal
}

/// A path that a user wrote, from `dir` or from `~/`.
pub fn resolve(dir: &Path, written: &str) -> PathBuf {
    match written.strip_prefix("~/").zip(dirs::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => dir.join(written),
    }
}

/// A relative path with `/` between its parts, on every host.
pub fn slashed(path: &Path) -> String {
    crate::support::text::join(path.iter().map(|part| part.to_string_lossy()), "/")
}

/// A path for messages: relative where it is below the working directory.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    match path.strip_prefix(here) {
        Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
        Ok(relative) => relative.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// Takes an exclusive lock until the result is dropped, saying so if it has to wait.
pub fn lock(path: &Path, what: &str) -> Result<std::fs::File> {
    let options = fs_err::OpenOptions::new().create(true).append(true).read(true).open(path)?;
    take_turn(options.into_parts().0, what)
        .with_context(|| format!("cannot lock {}", path.display()))
}

/// The same, on a file or folder that is open.
pub fn take_turn(file: std::fs::File, what: &str) -> std::io::Result<std::fs::File> {
    match file.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => {
            crate::support::ui::say(
                "Waiting",
                format_args!("for another crossdock to finish with {what}"),
            );
            file.lock()?;
        }
        other => other?,
    }
    Ok(file)
}
