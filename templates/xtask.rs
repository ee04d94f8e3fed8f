//! Written by `crossdock init --xtask`: runs the crossdock that crossdock.pin names.
//!
//! It has no dependencies and builds with Rust 1.46, so that it asks nothing of the workspace.
#![cfg_attr(rustfmt, rustfmt_skip)]
#![allow(clippy::pedantic, clippy::uninlined_format_args)]

use std::env::{self, consts};
use std::error::Error;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{self, Command};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() {
    if let Err(error) = run() {
        eprintln!("error: {}", error);
        process::exit(1);
    }
}

fn run() -> Outcome<()> {
    let mut args: Vec<OsString> = env::args_os().skip(1).collect();
    // `--beside ALIAS` leaves every word but `release` to the project's own xtask.
    if args.len() > 1 && args[0] == "--beside" {
        let alias: Vec<OsString> = args.drain(..2).skip(1).collect();
        if args.first() != Some(&"release".into()) {
            let mut cargo = command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
            return hand_over(cargo.args(alias).args(args));
        }
    }
    hand_over(Command::new(find(&Pin::read()?)?).args(args))
}

#[cfg(unix)]
fn hand_over(command: &mut Command) -> Outcome<()> {
    Err(std::os::unix::process::CommandExt::exec(command).into())
}

#[cfg(not(unix))]
fn hand_over(command: &mut Command) -> Outcome<()> {
    process::exit(command.status()?.code().unwrap_or(1))
}

struct Pin(String);

impl Pin {
    fn read() -> Outcome<Self> {
        let here = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
        let text = here.ancestors().find_map(|dir| fs::read_to_string(dir.join("crossdock.pin")).ok());
        Ok(Pin(text.ok_or("there is no crossdock.pin; write it with `crossdock pin`")?))
    }

    /// The words after `key` on its line.
    fn get(&self, key: &str) -> Vec<&str> {
        let mut lines = self.0.lines().map(str::split_whitespace);
        lines.find(|words| words.clone().next() == Some(key)).into_iter().flatten().skip(1).collect()
    }
}

/// An installed crossdock of that version; else the cached one, which is fetched or built once.
fn find(pin: &Pin) -> Outcome<PathBuf> {
    let version = pin.get("version").concat();
    let wanted = format!("crossdock {}", version);
    if output(command("crossdock").arg("--version")).ok().as_ref() == Some(&wanted) {
        return Ok("crossdock".into());
    }
    let os = if consts::OS == "macos" { "darwin" } else { consts::OS };
    let arch = consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    let (download, source) = (pin.get(&format!("{}/{}", os, arch)), pin.get("git"));
    let id = download.first().or_else(|| source.get(1)).ok_or(format!(
        "crossdock.pin has no way to get {} here; install it, or run `crossdock pin --git URL --rev COMMIT`",
        wanted
    ))?;
    let id: String = id.chars().filter(char::is_ascii_alphanumeric).take(16).collect();
    let program = cache()?.join(format!("crossdock-{}-{}{}", version, id, consts::EXE_SUFFIX));
    if !program.is_file() {
        let work = cache()?.join(format!("unfinished-{}", process::id()));
        fs::create_dir_all(&work)?;
        let made = get(pin, &download, &work).and_then(|new| Ok(fs::rename(new, &program)?));
        fs::remove_dir_all(&work)?;
        made?;
    }
    Ok(program)
}

fn get(pin: &Pin, download: &[&str], work: &Path) -> Outcome<PathBuf> {
    let source = pin.get("git");
    if let [digest, path, url] = *download {
        eprintln!("    Fetching {}", url);
        let curl = ["-fsSL", "--retry", "2", "--output", "archive", "--url", url];
        match output(command("curl").args(curl.iter()).current_dir(work)) {
            Ok(_) if sha256(work)?.contains(digest) => {
                output(command("tar").arg("-xzf").arg("-").stdin(File::open(work.join("archive"))?).current_dir(work))?;
                return Ok(work.join(path));
            }
            Ok(_) => return Err(format!("{} does not have the SHA-256 in crossdock.pin", url).into()),
            Err(error) if source.is_empty() => return Err(error),
            Err(error) => eprintln!("warning: {}", error),
        }
    }
    match source[..] {
        [url, commit] => build(url, commit, &pin.get("rust").concat(), work),
        _ => Err("crossdock.pin is damaged; write it again with `crossdock pin`".into()),
    }
}

/// With the user's default Rust if that is new enough, and never with the project's.
fn build(url: &str, commit: &str, rust: &str, work: &Path) -> Outcome<PathBuf> {
    eprintln!("    Building crossdock from {}, once", url);
    let outside = |program: &str| {
        let mut command = command(program);
        command.env_remove("RUSTUP_TOOLCHAIN").env_remove("RUSTC").current_dir(env::temp_dir());
        command
    };
    let minor = |text: &str| text.split('.').nth(1).and_then(|part| part.parse::<u32>().ok());
    let mut cargo = outside("cargo");
    if minor(&output(outside("rustc").arg("--version")).unwrap_or_default()) < minor(rust) {
        cargo = outside("rustup");
        cargo.args(["run", "--install", rust, "cargo"].iter());
    }
    cargo.args(["install", "--locked", "--git", url, "--rev", commit, "crossdock", "--root"].iter());
    if !cargo.arg(work).status()?.success() {
        return Err(format!("cannot build crossdock, which needs Rust {}", rust).into());
    }
    Ok(work.join("bin").join(format!("crossdock{}", consts::EXE_SUFFIX)))
}

/// What the system's own tool says of the file `archive`.
fn sha256(dir: &Path) -> Outcome<String> {
    let words: &[&str] = match consts::OS {
        "windows" => &["certutil", "-hashfile", "archive", "SHA256"],
        "macos" => &["shasum", "-a", "256", "archive"],
        _ => &["sha256sum", "archive"],
    };
    output(command(words[0]).args(&words[1..]).current_dir(dir))
}

fn cache() -> Outcome<PathBuf> {
    let folder = |name: &str| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let usual = match consts::OS {
        "windows" => folder("LOCALAPPDATA"),
        "macos" => folder("HOME").map(|home| home.join("Library/Caches")),
        _ => folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache"))),
    };
    let cache = folder("CROSSDOCK_CACHE_DIR").or_else(|| Some(usual?.join("crossdock")));
    Ok(env::current_dir()?.join(cache.ok_or("there is no home folder; set CROSSDOCK_CACHE_DIR")?))
}

/// A command without the variables by which Cargo describes this package.
fn command(program: impl Into<OsString>) -> Command {
    let mut command = Command::new(program.into());
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.to_string_lossy().starts_with(it)) {
            command.env_remove(name);
        }
    }
    command
}

fn output(command: &mut Command) -> Outcome<String> {
    let done = command.output().map_err(|error| format!("cannot run {:?}: {}", command, error))?;
    if !done.status.success() {
        return Err(String::from_utf8_lossy(&done.stderr).trim().into());
    }
    Ok(String::from_utf8_lossy(&done.stdout).trim().to_owned())
}
