//! A project in a temporary folder, and running programs in it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::Mutex;

use serde_json::Value;
use sha2::{Digest, Sha256};

/// What a program did.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts the exit status, and that standard error holds each of `words`.
    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in:\n{}", self.stderr);
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// A missing program fails the test.
#[track_caller]
pub fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Run { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Starts a program that a proxy may kill. The lock is held meanwhile, so the proxy always finds it.
pub fn spawn_into(slot: &Mutex<Option<Child>>, command: &mut Command) -> ChildStderr {
    let mut slot = slot.lock().unwrap();
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    slot.insert(child).stderr.take().unwrap()
}

fn in_dir(program: &str, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GOTOOLCHAIN", "local");
    // Else `plan` would read the public servers that a test's release.yaml only names.
    command.env("CROSSDOCK_OFFLINE", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "Acme");
        command.env(format!("GIT_{role}_EMAIL"), "release@example.com");
        command.env(format!("GIT_{role}_DATE"), "2026-01-01T00:00:00Z");
    }
    for name in ["SOURCE_DATE_EPOCH", "CROSSDOCK_WORK_DIR", "RUSTFLAGS", "SDKROOT"] {
        command.env_remove(name);
    }
    command
}

/// The real binary, to be run in `dir`.
pub fn crossdock(dir: &Path, args: &[&str]) -> Command {
    let mut command = in_dir(env!("CARGO_BIN_EXE_crossdock"), dir);
    command.args(args);
    command
}

/// Runs a shell script that must succeed, and returns what it printed.
#[track_caller]
pub fn sh(dir: &Path, script: &str) -> String {
    let mut shell = in_dir("bash", dir);
    shell
        .env("CROSSDOCK", env!("CARGO_BIN_EXE_crossdock"))
        .args(["-euo", "pipefail", "-c", script]);
    run(&mut shell).ok().stdout
}

/// The SHA-256 of every file below `dir`, by name.
pub fn tree(dir: &Path) -> BTreeMap<String, String> {
    let entries = walkdir::WalkDir::new(dir).into_iter().map(Result::unwrap);
    let describe = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(dir).unwrap().display().to_string();
        (name, hex::encode(Sha256::digest(fs::read(entry.path()).unwrap())))
    };
    entries.filter(|entry| entry.file_type().is_file()).map(describe).collect()
}

pub struct Project {
    pub dir: PathBuf,
    _temp: tempfile::TempDir,
}

impl Project {
    /// A git repository with no commit and this release.yaml.
    pub fn new(release_yaml: &str) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path().canonicalize().unwrap().join("project");
        let project = Self { dir, _temp: temp };
        project.write("release.yaml", release_yaml).write(".gitignore", "/dist\n/target\n");
        project.sh("git init -q -b main");
        project
    }

    /// `acme` for `targets`, tagged `version`, from real prebuilt programs. `more` ends release.yaml.
    pub fn prebuilt(targets: &[&str], binaries: &[&str], version: &str, more: &str) -> Self {
        let entry = |name| {
            format!(
                "  - {{name: {name}, prebuilt: \"vendor/{{{{ target }}}}/{name}{{{{ exe }}}}\"}}\n"
            )
        };
        let entries: String = binaries.iter().map(entry).collect();
        let project = Self::new(&format!(
            "project: acme\ntargets: [{}]\nbinaries:\n{entries}{more}",
            targets.join(", ")
        ));
        project.vendor(targets, binaries, version).tag(&format!("v{version}"));
        project
    }

    /// Writes the programs that `prebuilt` releases, reporting `version`.
    pub fn vendor(&self, targets: &[&str], binaries: &[&str], version: &str) -> &Self {
        for target in targets {
            let exe = if target.starts_with("windows") { ".exe" } else { "" };
            for name in binaries {
                self.write_executable(
                    &format!("vendor/{}/{name}{exe}", target.replace('/', "-")),
                    super::program(target, version),
                );
            }
        }
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn write_executable(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.write(name, content);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        sh(&self.dir, script)
    }

    pub fn commit(&self, message: &str) -> &Self {
        self.sh("git add -A");
        run(in_dir("git", &self.dir).args(["commit", "-q", "--allow-empty", "-m", message])).ok();
        self
    }

    /// Commits everything, and tags it.
    pub fn tag(&self, tag: &str) -> &Self {
        self.commit(tag).sh(&format!("git tag '{tag}'"));
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        crossdock(&self.dir, args)
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Run {
        run(&mut self.command(args))
    }

    /// Releases, and returns the names of the steps that ran.
    #[track_caller]
    pub fn release(&self, args: &[&str]) -> Vec<String> {
        let json = self.run(&[&["release", "--json"], args].concat()).ok().json();
        let ran = json["steps"].as_array().unwrap().iter().filter(|step| !step["reason"].is_null());
        ran.map(|step| step["name"].as_str().unwrap().to_owned()).collect()
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_str(&self.read("dist/manifest.json")).unwrap()
    }
}
