//! A runner: the root file system that `cargo xtask test` makes, entered through a user namespace.
//!
//! Its Rust and Go are this machine's, at the paths that the images have them. Of the network it
//! reaches only loopback.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{run, sh};

const ENTER: &str = r#"
cd "$1"
mount -t overlay overlay -o "userxattr,lowerdir=$2,upperdir=upper,workdir=work" root
shift 2
while [ "$1" != -- ]; do
    if [ -d "$1" ]; then mkdir -p "root$2"; else mkdir -p "root${2%/*}" && : >>"root$2"; fi
    mount --rbind "$1" "root$2"
    shift 2
done
shift
PATH=$PATH:/usr/sbin exec chroot root env -i "$@"
"#;

pub type Variables = BTreeMap<String, String>;

pub struct Machine {
    dir: tempfile::TempDir,
    mounts: Vec<(PathBuf, String)>,
    pub env: Variables,
    /// The checkout, as jobs see it.
    pub workspace: String,
}

pub fn peers() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/peers")
}

impl Machine {
    /// The workspace lies below /home.
    pub fn new(workspace: &str) -> Self {
        assert!(peers().join("runner.txt").exists(), "`cargo xtask test` makes the runner's files");
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        sh(dir.path(), "mkdir -p root upper/usr/local/bin work home/runner/temp tmp");
        let own = ["home", "tmp"].map(|name| (dir.path().join(name), format!("/{name}")));
        let shared = ["/dev", "/proc"].map(|name| (name.into(), name.into()));
        let env = [
            ("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
            ("HOME", "/home/runner"),
            ("CI", "true"),
            // Else `plan` would read the public servers that a test's release.yaml only names.
            ("CROSSDOCK_OFFLINE", "1"),
        ];
        let env = env.map(|(name, value)| (name.into(), value.into())).into();
        Self { dir, mounts: [own, shared].concat(), env, workspace: workspace.into() }
    }

    pub fn add_to_path(&mut self, folder: &str) {
        self.env.insert("PATH".into(), format!("{folder}:{}", self.env["PATH"]));
    }

    pub fn add_rust(&mut self) {
        let said = sh(
            self.dir.path(),
            "rustup show home; realpath $(which rustup); rustc --print sysroot",
        );
        let [home, rustup, sysroot] = Vec::from_iter(said.lines())[..] else { panic!("{said}") };
        let name = sysroot.rsplit('/').next().unwrap();
        self.mounts.push((
            Path::new(home).join("toolchains").join(name),
            format!("/usr/local/rustup/toolchains/{name}"),
        ));
        sh(&self.dir.path().join("upper/usr/local"), &format!(
            "mkdir -p cargo/bin rustup; cp {rustup} cargo/bin/rustup; ln -s rustup cargo/bin/cargo; ln -s rustup cargo/bin/rustc
             printf 'version = \"12\"\\ndefault_toolchain = \"{name}\"\\n' > rustup/settings.toml"
        ));
        self.env.insert("RUSTUP_HOME".into(), "/usr/local/rustup".into());
        self.add_to_path("/usr/local/cargo/bin");
    }

    pub fn add_go(&mut self) {
        let said = sh(self.dir.path(), "go env GOROOT; realpath $(which go)");
        let [root, program] = Vec::from_iter(said.lines())[..] else { panic!("{said}") };
        self.mounts
            .extend([(root.into(), "/usr/local/go".into()), (program.into(), "/opt/go/go".into())]);
        self.env.extend(
            [("GOROOT", "/usr/local/go"), ("GOTOOLCHAIN", "local")]
                .map(|(a, b)| (a.into(), b.into())),
        );
        self.add_to_path("/opt/go");
    }

    /// Gives it what its image has beyond the common packages.
    pub fn install(&self, packages: &str) {
        let line =
            format!("apt-get update && apt-get install -y --no-install-recommends {packages}");
        let (passed, said) = self.run_in("/", &line, &Variables::new());
        assert!(passed, "{said}");
    }

    /// Where a path of the job's is on this machine.
    pub fn path(&self, name: &str) -> PathBuf {
        let name =
            name.strip_prefix("~/").map_or(name.into(), |rest| format!("/home/runner/{rest}"));
        self.dir.path().join(Path::new(&self.workspace).join(name).strip_prefix("/").unwrap())
    }

    pub fn top(&self) -> &Path {
        self.dir.path()
    }

    /// Whether it passed, and what it printed.
    pub fn run(&self, script: &str, variables: &Variables) -> (bool, String) {
        self.run_in(&self.workspace, script, variables)
    }

    fn run_in(&self, dir: &str, script: &str, variables: &Variables) -> (bool, String) {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-ec", ENTER, "enter"]);
        command.arg(self.dir.path()).arg(peers().join("runner"));
        self.mounts.iter().for_each(|(from, to)| _ = command.arg(from).arg(to));
        command
            .arg("--")
            .args(self.env.iter().chain(variables).map(|(name, value)| format!("{name}={value}")));
        let done =
            run(command.args(["bash", "-eo", "pipefail", "-c", &format!("cd {dir}\n{script}")]));
        (done.code == Some(0), format!("$ {script}\n{}{}", done.stdout, done.stderr))
    }
}

impl Drop for Machine {
    /// The kernel and Go leave folders that their owner may not write.
    fn drop(&mut self) {
        let _ = Command::new("chmod").args(["-R", "u+rwX"]).arg(self.dir.path()).status();
    }
}
