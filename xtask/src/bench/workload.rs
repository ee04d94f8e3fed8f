//! The benchmark's projects: a CLI, three language hosts and some providers that share a library.
//!
//! Each provider embeds a generated schema, as real ones do, so that there is something to compress.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Go,
}

/// GoReleaser refuses crossdock's default, gnullvm, so every tool builds this.
const GNU_WINDOWS: &str = "x86_64-pc-windows-gnu";

/// The targets as release.yaml lists them.
pub fn entries(targets: &[(&str, &str)], language: Language) -> String {
    let entry = |(target, triple): &(&str, &str)| match language {
        Language::Rust if *triple == GNU_WINDOWS => {
            format!("{{target: {target}, triple: {triple}}}")
        }
        _ => (*target).to_owned(),
    };
    Vec::from_iter(targets.iter().map(entry)).join(", ")
}

pub const SIX: &[(&str, &str)] = &[
    ("darwin/amd64", "x86_64-apple-darwin"),
    ("darwin/arm64", "aarch64-apple-darwin"),
    ("linux/amd64", "x86_64-unknown-linux-gnu.2.17"),
    ("linux/arm64", "aarch64-unknown-linux-gnu.2.17"),
    ("windows/amd64", GNU_WINDOWS),
    ("windows/arm64", "aarch64-pc-windows-gnullvm"),
];

/// For Rust, without those whose standard library rustup lacks: crossdock would build that from its
/// source, but GoReleaser can't.
pub fn targets(language: Language) -> Vec<(&'static str, &'static str)> {
    let is_offered = |(_, triple): &(&str, &str)| {
        let mut rustup = std::process::Command::new("rustup");
        rustup.args(["target", "add", triple.trim_end_matches(".2.17")]);
        rustup.output().is_ok_and(|output| output.status.success())
    };
    SIX.iter().copied().filter(|target| language == Language::Go || is_offered(target)).collect()
}

#[derive(Clone)]
pub struct Workload {
    pub language: Language,
    pub providers: Vec<String>,
    pub schema_kb: usize,
    /// Each target, and its triple as cargo-zigbuild takes it.
    pub targets: Vec<(&'static str, &'static str)>,
    /// Whether Go programs hold the version. Rust ones hold only Cargo's.
    pub stamped: bool,
}

const CORE: [&str; 4] =
    ["acme", "acme-language-go", "acme-language-nodejs", "acme-language-python"];

const RUST_LIBRARY: &str = r#"use clap::{CommandFactory, FromArgMatches, Parser};

#[derive(Parser)]
#[command(version)]
struct Options {
    /// The resource to describe.
    resource: Option<String>,
}

pub fn run(name: &'static str, schema: &str) {
    let resources: serde_json::Value = serde_json::from_str(schema).unwrap();
    let options = Options::from_arg_matches(&Options::command().name(name).get_matches()).unwrap();
    println!("{name} {}", resources[options.resource.unwrap_or_default()]);
}
"#;

const GO_LIBRARY: &str = r#"package core

import (
	"encoding/json"
	"fmt"
	"os"
)

var Version = "unstamped"

func Run(name, schema string) {
	resources := map[string]any{}
	if err := json.Unmarshal([]byte(schema), &resources); err != nil {
		panic(err)
	}
	fmt.Println(name, Version, resources[os.Args[len(os.Args)-1]])
}
"#;

impl Workload {
    pub fn standard(language: Language) -> Self {
        let providers = ["aws", "azure-native", "gcp", "kubernetes"]
            .map(|cloud| format!("acme-resource-{cloud}"));
        Self {
            language,
            providers: providers.to_vec(),
            schema_kb: 4096,
            targets: targets(language),
            stamped: true,
        }
    }

    fn programs(&self) -> impl Iterator<Item = &str> {
        CORE.into_iter().chain(self.providers.iter().map(String::as_str))
    }

    /// Writes the project, with both tools' configurations, as a repository tagged v1.4.0.
    pub fn write(&self, sh: &Shell, dir: &Path) -> Result<()> {
        sh.remove_path(dir)?;
        let _here = sh.push_dir(sh.create_dir(dir)?);
        let package = |name: &str| {
            format!(
                "[package]\nname = '{name}'\nversion = '1.4.0'\nedition = '2021'\n[dependencies]\n"
            )
        };
        for name in self.programs() {
            let folder = PathBuf::from("cmd").join(name);
            sh.write_file(
                folder.join("schema.json"),
                schema(name, if CORE.contains(&name) { 0 } else { self.schema_kb }),
            )?;
            if self.language == Language::Rust {
                sh.write_file(
                    folder.join("Cargo.toml"),
                    package(name) + "acme-core.path = '../../core'\n",
                )?;
                sh.write_file(folder.join("src/main.rs"), format!("fn main() {{ acme_core::run({name:?}, include_str!(\"../schema.json\")) }}\n"))?;
            } else {
                let imports = "import (\n_ \"embed\"\n\"example.com/acme/core\"\n)";
                let main = format!(
                    "//go:embed schema.json\nvar schema string\n\nfunc main() {{ core.Run({name:?}, schema) }}"
                );
                sh.write_file(
                    folder.join("main.go"),
                    format!("package main\n\n{imports}\n\n{main}\n"),
                )?;
            }
        }
        if self.language == Language::Rust {
            sh.write_file("Cargo.toml", "[workspace]\nresolver = '2'\nmembers = ['core', 'cmd/*']\n[profile.release]\nstrip = true\n")?;
            sh.write_file(
                "core/Cargo.toml",
                package("acme-core")
                    + "clap = { version = '4', features = ['derive'] }\nserde_json = '1'\n",
            )?;
            sh.write_file("core/src/lib.rs", RUST_LIBRARY)?;
            cmd!(sh, "cargo fetch --quiet").quiet().run()?;
        } else {
            sh.write_file("go.mod", "module example.com/acme\n\ngo 1.22\n")?;
            sh.write_file("core/core.go", GO_LIBRARY)?;
        }
        sh.write_file("README.md", "# acme\n")?;
        sh.write_file("LICENSE", "Public domain.\n")?;
        sh.write_file(".gitignore", "/target\n/dist\n")?;
        sh.write_file("release.yaml", self.crossdock_file())?;
        sh.write_file(".goreleaser.yaml", self.goreleaser_file()?)?;
        start_repository(sh)
    }

    /// Changes the first provider's schema, in the shell's folder.
    pub fn edit_a_provider(&self, sh: &Shell, round: usize) -> Result<()> {
        let file = format!("cmd/{}/schema.json", self.providers[0]);
        let edited = sh.read_file(&file)?.replacen('{', &format!("{{\"edit{round}\": 1, "), 1);
        Ok(sh.write_file(&file, edited)?)
    }

    pub fn crossdock_file(&self) -> String {
        let binaries = match self.language {
            Language::Rust => "{cargo: 'acme*', own_version: true}",
            Language::Go if self.stamped => "{go: './cmd/*', stamp: example.com/acme/core.Version}",
            Language::Go => "{go: './cmd/*'}",
        };
        format!(
            "project: acme\ntargets: [{}]\nbinaries: [{binaries}]\narchives:\n\
             - {{binaries: [acme, acme-language-*], files: [README.md, LICENSE]}}\n\
             - {{each: acme-resource-*, format: tar.gz}}\n",
            entries(&self.targets, self.language)
        )
    }

    /// The same release, with nothing that crossdock doesn't do: no changelog, no extra files.
    pub fn goreleaser_file(&self) -> Result<String> {
        let mut file = "version: 2\nproject_name: acme\nchangelog: {disable: true}\n".to_owned();
        file += "checksum: {name_template: 'acme-{{ .Version }}-checksums.txt'}\nbuilds:\n";
        let list = |spell: fn(&(&str, &str)) -> String| {
            self.targets.iter().map(spell).collect::<Vec<_>>().join(", ")
        };
        for name in self.programs() {
            let settings = if self.language == Language::Rust {
                format!(
                    "builder: rust, flags: [--release, --locked, '-p={name}'], targets: [{}]",
                    list(|(_, triple)| (*triple).into())
                )
            } else {
                let stamp = if self.stamped {
                    " -X example.com/acme/core.Version={{ .Version }}"
                } else {
                    ""
                };
                format!(
                    "main: ./cmd/{name}, env: [CGO_ENABLED=0], flags: [-trimpath, -buildvcs=false], ldflags: ['-s -w{stamp}'], targets: [{}]",
                    list(|(target, _)| target.replace('/', "_"))
                )
            };
            writeln!(
                file,
                "- {{id: {name}, binary: {name}, mod_timestamp: '{{{{ .CommitTimestamp }}}}', {settings}}}"
            )?;
        }
        let named = |name: &str| {
            format!(
                "id: {name}, name_template: '{name}-v{{{{ .Version }}}}-{{{{ .Os }}}}-{{{{ .Arch }}}}'"
            )
        };
        let zip = "format_overrides: [{goos: windows, formats: [zip]}]";
        writeln!(
            file,
            "archives:\n- {{{}, ids: [{}], files: [README.md, LICENSE], {zip}}}",
            named("acme"),
            CORE.join(", ")
        )?;
        for name in &self.providers {
            writeln!(file, "- {{{}, ids: [{name}], files: ['none*']}}", named(name))?;
        }
        Ok(file)
    }
}

/// Makes the shell's folder a repository tagged v1.4.0.
pub fn start_repository(sh: &Shell) -> Result<()> {
    cmd!(sh, "git init --quiet").quiet().run()?;
    cmd!(sh, "git remote add origin https://example.com/acme/acme.git").quiet().run()?;
    commit(sh, "v1.4.0")
}

/// Commits everything in the shell's folder, and tags it.
pub fn commit(sh: &Shell, tag: &str) -> Result<()> {
    cmd!(sh, "git -c core.compression=0 add --all").quiet().run()?;
    let author = [
        "-c",
        "user.name=Acme",
        "-c",
        "user.email=release@example.com",
        "-c",
        "commit.gpgsign=false",
    ];
    cmd!(sh, "git {author...} commit --quiet --allow-empty --message {tag}").quiet().run()?;
    Ok(cmd!(sh, "git -c tag.gpgsign=false tag {tag}").quiet().run()?)
}

/// JSON with descriptions in 3,000 made-up words, the n-th used 1/n as often, as in real prose.
fn schema(name: &str, kilobytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(
        name.bytes().fold(0, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into())),
    );
    let mut invent = || {
        (0..random.usize(3..=9))
            .filter_map(|_| {
                random.choice("etaoinshrdlucmfwyp".as_bytes()).map(|letter| *letter as char)
            })
            .collect()
    };
    let words: Vec<String> = (0..3000).map(|_| invent()).collect();
    let running_total = |total: &mut f64, rank: usize| {
        *total += 1.0 / rank as f64;
        Some(*total)
    };
    let odds: Vec<f64> = (1..=words.len()).scan(0.0, running_total).collect();
    let mut word = || {
        let draw = random.f64() * odds[odds.len() - 1];
        words[odds.partition_point(|total| *total < draw)].as_str()
    };
    let (mut resources, mut size) = (Vec::new(), 0);
    while size < kilobytes << 10 {
        let mut field = || {
            format!(
                r#""{}": {{"type": "string", "description": "{}"}}"#,
                word(),
                [(); 19].map(|()| word()).join(" ")
            )
        };
        let resource = format!(
            r#""{name}:index:R{}": {{{}}}"#,
            resources.len(),
            [(); 20].map(|()| field()).join(", ")
        );
        size += resource.len();
        resources.push(resource);
    }
    format!("{{{}}}", resources.join(", "))
}
