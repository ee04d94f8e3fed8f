//! Adds `cargo xtask release` to a Cargo project: a package without dependencies, and two aliases.
//!
//! Its program is an example, since plain `cargo build` and `cargo run` pass those over.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use toml_edit::{Array, DocumentMut, Item, value};

use crate::setup::pin::{self, Pin, WHAT_TO_SET};
use crate::support::error::usage;
use crate::support::files::{self, shown};
use crate::support::git::git;
use crate::support::limit::DOCUMENT;
use crate::support::process::Invocation;
use crate::support::ui;

const NAME: &str = "crossdock-xtask";
const PROGRAM: &str = include_str!("../../../templates/xtask.rs");
/// What the project's own `xtask` alias is called afterwards.
const FORMER: &str = "own-xtask";

/// A user's TOML file, which keeps its comments, line ends and byte order mark.
struct TomlFile {
    path: PathBuf,
    before: Vec<u8>,
    document: DocumentMut,
}

impl TomlFile {
    /// `table` is the one that will be edited.
    fn read(path: PathBuf, table: &str) -> Result<Self> {
        let (before, text) = match path.exists() {
            true => (DOCUMENT.read_file(&path)?, DOCUMENT.read_text(&path)?),
            false => Default::default(),
        };
        let document: DocumentMut =
            text.parse().map_err(|error| usage(format!("{}: {error}", shown(&path))))?;
        let is_table = document.get(table).is_none_or(Item::is_table_like);
        ensure!(
            is_table,
            usage(format!("`{table}` in {} is no table; write it as [{table}]", shown(&path)))
        );
        Ok(Self { path, before, document })
    }

    fn get(&self, table: &str, key: &str) -> Option<&Item> {
        self.document.get(table)?.get(key)
    }

    fn finish(self) -> (PathBuf, String) {
        let before = String::from_utf8_lossy(&self.before);
        let ending = if before.contains("\r\n") { "\r\n" } else { "\n" };
        let mark = if before.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        (
            self.path,
            format!(
                "{mark}{}",
                self.document.to_string().replace("\r\n", "\n").replace('\n', ending)
            ),
        )
    }
}

/// All that is to be written, once nothing stands in the way.
pub struct Xtask {
    dir: PathBuf,
    files: Vec<(PathBuf, String)>,
    pin: Pin,
    joins_lock: bool,
    /// How it gets on with the project's own xtask.
    remark: Option<&'static str>,
    /// What runs a release afterwards.
    pub command: &'static str,
}

impl Xtask {
    pub fn prepare(dir: &Path) -> Result<Self> {
        ensure!(
            dir.join("Cargo.toml").is_file(),
            usage(format!(
                "--xtask: {} has no Cargo.toml; run this at the workspace's top",
                shown(dir)
            ))
        );
        let mut manifest = TomlFile::read(dir.join("Cargo.toml"), "workspace")?;
        // Cargo prefers the older name.
        let settings = Some(dir.join(".cargo/config")).filter(|old| old.is_file());
        let mut settings =
            TomlFile::read(settings.unwrap_or(dir.join(".cargo/config.toml")), "alias")?;
        let is_ours = |alias: &Item| alias.to_string().contains(NAME);
        let former = [settings.get("alias", "xtask"), settings.get("alias", FORMER)];
        let former = former.into_iter().flatten().find(|alias| !is_ours(alias)).cloned();
        for name in ["crossdock", FORMER] {
            let is_free = settings.get("alias", name).is_none_or(|it| {
                is_ours(it)
                    || (name == FORMER && settings.get("alias", "xtask").is_some_and(is_ours))
            });
            ensure!(
                is_free,
                usage(format!(
                    "{} has an alias `{name}` already; rename it",
                    shown(&settings.path)
                ))
            );
        }
        let folder = folder(dir, former.is_some())?;

        // To make a workspace of a lone package would change how the packages below it build.
        let is_member = manifest.document.contains_key("workspace");
        let package = if is_member {
            format!("--package {NAME}")
        } else {
            format!("--manifest-path {folder}/Cargo.toml")
        };
        let run = format!("run --quiet {package} --example {NAME} --");
        let keeps_release = former.is_some() && has_release_command(dir);
        let remark = former.is_some().then_some(match keeps_release {
            true => "your xtask has a `release` of its own; run crossdock as `cargo crossdock`",
            false => "your xtask keeps every word but `release`; run crossdock's other commands as `cargo crossdock`",
        });
        let aliases = settings.document.entry("alias").or_insert(toml_edit::table());
        aliases["crossdock"] = value(&run);
        match former {
            Some(_) if keeps_release => {}
            Some(former) => {
                (aliases[FORMER], aliases["xtask"]) =
                    (former, value(format!("{run} --beside {FORMER}")))
            }
            None => aliases["xtask"] = value(&run),
        }

        let own = dir.join(folder);
        let mut files = vec![
            (own.join("main.rs"), PROGRAM.to_owned()),
            (own.join("Cargo.toml"), package_manifest(is_member)),
        ];
        if is_member {
            add_member(&mut manifest.document, folder)?;
            files.push(manifest.finish());
        } else {
            files.push((own.join(".gitignore"), "/Cargo.lock\n/target\n".into()));
        }
        files.push(settings.finish());
        Ok(Self {
            pin: Pin::load_or_make(&pin::path(dir))?,
            joins_lock: is_member && dir.join("Cargo.lock").exists(),
            command: if keeps_release { "cargo crossdock release" } else { "cargo xtask release" },
            remark,
            dir: dir.to_owned(),
            files,
        })
    }

    pub fn write(&self) -> Result<()> {
        for (path, text) in &self.files {
            if fs_err::read(path).ok().as_deref() != Some(text.as_bytes()) {
                let verb = if path.exists() { "Updated" } else { "Wrote" };
                files::write(path, text)?;
                ui::say(verb, shown(path));
            }
            let name = shown(path);
            if git(&self.dir, &["check-ignore", "--quiet", "--", &path.to_string_lossy()]).is_ok() {
                ui::warn(format_args!(
                    "git ignores {name}, which every clone needs; run `git add --force {name}`"
                ));
            }
        }
        if !pin::path(&self.dir).exists() {
            self.pin.write(&pin::path(&self.dir))?;
        }
        self.remark.inspect(|remark| ui::say("Note", remark));
        if !self.pin.has_origin() {
            ui::warn(format_args!(
                "the xtask works only where crossdock is installed: {WHAT_TO_SET}"
            ));
        }
        // This adds it to the lock file with any Cargo, and moves no other package.
        let update =
            Invocation::new(&self.dir, ["cargo", "check", "--package", NAME, "--examples"]);
        self.joins_lock.then(|| update.run()).transpose().map(drop)
    }
}

fn add_member(manifest: &mut DocumentMut, folder: &str) -> Result<()> {
    let members = manifest["workspace"]["members"].or_insert(value(Array::new())).as_array_mut();
    let members = members.ok_or_else(|| usage("`workspace.members` in Cargo.toml is no list"))?;
    if members.iter().any(|member| member.as_str() == Some(folder)) {
        return Ok(());
    }
    let last = members.iter().last().and_then(|last| last.decor().prefix()?.as_str());
    match last.and_then(|before| before.rsplit_once('\n')).map(|(_, indent)| format!("\n{indent}"))
    {
        Some(own_line) => {
            members.push_formatted(toml_edit::Value::from(folder).decorated(own_line, ""))
        }
        None => members.push(folder),
    }
    Ok(())
}

/// The one that has our package, or else the first free one.
fn folder(dir: &Path, has_own_xtask: bool) -> Result<&'static str> {
    let holds = |name: &&str| {
        let text = std::fs::read_to_string(dir.join(name).join("main.rs"));
        text.is_ok_and(|text| text.contains("Written by `crossdock init --xtask`"))
    };
    let names = ["xtask", NAME].into_iter();
    let mut free = names.clone().skip(has_own_xtask.into()).filter(|name| !dir.join(name).exists());
    let found = names.clone().find(holds).or_else(|| free.next());
    found.ok_or_else(|| {
        usage(format!("{NAME}/ is there already, and is not crossdock's; rename it"))
    })
}

fn package_manifest(is_member: bool) -> String {
    let workspace = if is_member { "" } else { "\n[workspace]\n" };
    format!(
        "# An example, so that plain `cargo build` and `cargo run` pass it over.\n\
         [package]\nname = \"{NAME}\"\nversion = \"0.0.0\"\nedition = \"2018\"\nlicense = \"MIT\"\npublish = false\n\n\
         [[example]]\nname = \"{NAME}\"\npath = \"main.rs\"\n{workspace}"
    )
}

/// Whether the project's own xtask looks as if it had a `release`, which must keep working.
fn has_release_command(dir: &Path) -> bool {
    const SIGNS: [&str; 7] = [
        "\"release\" =>",
        "\"release\" |",
        "Some(\"release\")",
        "== \"release\"",
        "new(\"release\")",
        "name(\"release\")",
        "cmd release",
    ];
    let is_variant = |line: &str| line.trim().split([',', '(', ' ']).next() == Some("Release");
    let walk = walkdir::WalkDir::new(dir).max_depth(6).into_iter();
    let walk = walk.filter_entry(|entry| {
        !["target", ".git", ".crossdock", "node_modules"].iter().any(|it| entry.file_name() == *it)
    });
    let is_xtasks =
        |path: &Path| path.strip_prefix(dir).is_ok_and(|it| it.to_string_lossy().contains("xtask"));
    let sources = walk.flatten().map(walkdir::DirEntry::into_path);
    let sources =
        sources.filter(|path| is_xtasks(path) && path.extension().is_some_and(|it| it == "rs"));
    let mut texts = sources.filter_map(|path| DOCUMENT.read_text(&path).ok());
    texts.any(|text| {
        !text.contains("crossdock.pin")
            && (SIGNS.iter().any(|sign| text.contains(sign)) || text.lines().any(is_variant))
    })
}
