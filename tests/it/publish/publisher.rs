//! A project that releases any version into `out/VERSION`, and runs commands on that folder.

use std::ops::Deref;
use std::process::Command;

use serde_json::Value;

use crate::support::{Project, run};

/// Three archives in all, and one that can be made as large as a test likes.
const ARCHIVES: &str = "archives:
  - {name: acme, format: {default: tar.gz, linux/amd64: zip}}
  - {name: acme-data, binaries: [], files: [data], targets: [linux/arm64]}
";

pub struct Publisher {
    project: Project,
    /// release.yaml, up to `publish:`.
    settings: String,
    env: Vec<(String, String)>,
}

impl Deref for Publisher {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Publisher {
    pub fn to(destinations: &[&str]) -> Self {
        let project =
            Project::prebuilt(&["linux/arm64", "linux/amd64"], &["acme"], "0.1.0", ARCHIVES);
        project.write(".gitignore", "/out\n/site\n/target\n").write("data/note", "first");
        let publisher = Self { settings: project.read("release.yaml"), project, env: Vec::new() };
        publisher.send_to(destinations);
        publisher
    }

    pub fn send_to(&self, destinations: &[&str]) {
        self.write(
            "release.yaml",
            format!("{}publish: [{}]\n", self.settings, destinations.join(", ")),
        );
    }

    pub fn set_env(&mut self, pairs: &[(&str, &str)]) {
        self.env.extend(pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    }

    /// Tags and releases a version, unless that was done.
    pub fn release(&self, version: &str) {
        if !self.path(&format!("out/{version}")).exists() {
            self.tag_and_release(version);
        }
    }

    pub fn rebuild_differently(&self, version: &str) {
        self.write("data/note", self.read("data/note") + " again");
        self.tag_and_release(version);
    }

    fn tag_and_release(&self, version: &str) {
        self.sh(&format!(
            "git add -A; git commit -q --allow-empty -m 'Release {version}'; git tag -f v{version}
             \"$CROSSDOCK\" release --out out/{version}"
        ));
    }

    pub fn manifest(&self, version: &str) -> Value {
        self.release(version);
        serde_json::from_str(&self.read(&format!("out/{version}/manifest.json"))).unwrap()
    }

    /// The files that a user sees in a folder.
    pub fn names(&self, dir: &str) -> Vec<String> {
        self.sh(&format!("LC_ALL=C ls {dir}")).lines().map(str::to_owned).collect()
    }

    /// It gets none of this machine's credentials or endpoints.
    pub fn command(&self, version: &str, line: &str) -> Command {
        self.release(version);
        let mut command = self.project.command(&line.split(' ').collect::<Vec<_>>());
        command.args(["--out", &format!("out/{version}")]).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.path("out"));
        command.envs(self.env.clone());
        command
    }

    /// Returns standard output.
    #[track_caller]
    pub fn ok(&self, version: &str, line: &str) -> String {
        run(&mut self.command(version, line)).ok().stdout
    }

    /// Returns standard error.
    #[track_caller]
    pub fn fails(&self, version: &str, line: &str, code: i32, words: &str) -> String {
        run(&mut self.command(version, line)).fails(code, &[words]).stderr
    }
}
