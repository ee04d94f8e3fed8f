//! A small suite of prebuilt programs, published to a folder that a loopback server serves.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::loopback::Server;
use crate::support::{Project, Run, web};

pub const SIX: &str =
    "darwin/amd64, darwin/arm64, linux/amd64, linux/arm64, windows/amd64, windows/arm64";
pub const HOST: &str = if cfg!(target_arch = "aarch64") { "linux/arm64" } else { "linux/amd64" };
const BINARIES: [&str; 3] = ["acme", "acme-language-calc", "acme-resource-random"];

pub struct Shop {
    project: Project,
    targets: String,
    server: Server,
}

impl Shop {
    /// `targets` is the inside of that list in release.yaml.
    pub fn new(targets: &str, settings: &str) -> Self {
        let project = Project::new("");
        project.write("README.md", "Read me.");
        let shop = Self {
            server: web::serve(&project.path("../site"), 404),
            targets: targets.to_owned(),
            project,
        };
        shop.configure(settings);
        shop
    }

    /// Writes release.yaml with these top-level keys, over the usual ones.
    pub fn configure(&self, settings: &str) {
        let binaries = BINARIES.map(|name| {
            format!("{{name: {name}, prebuilt: 'vendor/{{{{ target }}}}/{name}{{{{ exe }}}}'}}")
        });
        let usual = [
            ("project:", "acme".to_owned()),
            ("targets:", format!("[{}]", self.targets)),
            ("binaries:", format!("[{}]", binaries.join(", "))),
            ("archives:", "[{binaries: [acme, acme-language-*], files: [README.md]}, {each: acme-resource-*}]".to_owned()),
            ("retired:", "[acme-resource-*]".to_owned()),
            ("publish:", format!("[{{dir: ../site, url: '{}'}}]", self.url())),
        ];
        let kept =
            usual.iter().filter(|(key, _)| !settings.lines().any(|line| line.starts_with(key)));
        self.project.write(
            "release.yaml",
            kept.map(|(key, value)| format!("{key} {value}\n")).collect::<String>() + settings,
        );
    }

    /// Commits, tags and releases programs that report `version`.
    #[track_caller]
    pub fn release(&self, version: &str) {
        let words = self.targets.split([' ', ',']);
        let targets: Vec<&str> =
            words.filter(|word| word.contains('/') && !word.contains('.')).collect();
        self.project.vendor(&targets, &BINARIES, version).tag(&format!("v{version}"));
        self.crossdock("release").ok();
    }

    #[track_caller]
    pub fn publish(&self, version: &str) {
        self.release(version);
        self.crossdock("publish").ok();
    }

    pub fn commit(&self) {
        self.project.commit("Change something");
    }

    pub fn crossdock(&self, args: &str) -> Run {
        self.project.run(&Vec::from_iter(args.split_whitespace()))
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.project.path(name)
    }

    pub fn site(&self, name: &str) -> PathBuf {
        self.path("../site").join(name)
    }

    pub fn corrupt(&self, name: &str) {
        flip_a_bit(&self.site(name));
    }

    pub fn edit_manifest(&self, version: &str, edit: impl FnOnce(&mut Value)) {
        let path = self.site(&format!("acme-{version}-manifest.json"));
        let mut manifest = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        edit(&mut manifest);
        fs::write(path, manifest.to_string()).unwrap();
    }
}

pub fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// Writes a shell script, in place of a link too.
pub fn script(path: &Path, body: &str) {
    let _ = fs::remove_file(path);
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub trait Says {
    /// Asserts that either output holds `text`.
    fn says(self, text: &str) -> Self;
}

impl Says for Run {
    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in {self:#?}"
        );
        self
    }
}
