//! How one build is compiled: its flags, linker flags and environment, as an entry of `binaries:`.

use std::path::Path;

use super::template::TemplateScope;
use crate::model::template::is_template;
use crate::setup::init::doc::Map;
use crate::setup::init::go_source::{MainPackage, package_path};
use crate::setup::init::item::Item;

/// What GoReleaser sets where a build has no `ldflags`.
const DEFAULT_VARIABLES: [(&str, &str); 4] = [
    ("version", "{{ version }}"),
    ("commit", "{{ commit }}"),
    ("date", "{{ date }}"),
    ("builtBy", "crossdock"),
];

pub struct ImportedBuild<'a> {
    pub build: &'a Item<'a>,
    /// The entry of `overrides` for these platforms.
    pub special: Option<&'a Item<'a>>,
    pub scope: &'a TemplateScope,
    pub name: &'a str,
    pub dir: &'a str,
    pub env: Vec<(String, String)>,
}

/// Accounts for the keys that choose the compiler, and that shape GoReleaser's own folder.
pub fn read_tools(build: &Item) {
    for (item, usual) in [
        (build.either("tool", "gobinary"), ["go", "cargo"].as_slice()),
        (build.get("command"), &["build", "zigbuild"]),
    ] {
        if item.text().is_some_and(|text| !usual.contains(&text)) {
            item.dropped("crossdock runs the compiler itself; use a `command` entry for a wrapper");
        }
    }
    read_time(&build.get("mod_timestamp"));
    build.get("no_main_check").accept();
    build.get("no_unique_dist_dir").accept();
}

/// Accounts for a file time.
pub fn read_time(item: &Item) {
    if !item.text().is_some_and(|text| text.contains(".Commit")) {
        item.dropped("every file has the commit's time");
    }
}

impl<'a> ImportedBuild<'a> {
    /// A key of the override, which replaces the build's.
    fn item(&self, key: &str) -> Item<'a> {
        let own = self.build.get(key);
        let Some(special) = self.special.map(|s| s.get(key)).filter(Item::is_set) else {
            return own;
        };
        own.accept();
        special
    }

    fn list(&self, key: &str) -> Vec<String> {
        let converted = self.item(key).items().into_iter().filter_map(|item| self.scope.get(&item));
        converted.filter(|text| !text.trim().is_empty()).collect()
    }

    /// Converts each `-X` alone, so that one without a counterpart does not take the rest along.
    fn ldflags(&self) -> Vec<String> {
        let mut converted = Vec::new();
        for item in self.item("ldflags").items() {
            let Some(line) = item.text() else { continue };
            let has_condition =
                line.contains("if ") || line.contains("with ") || line.contains(":=");
            let starts = line.match_indices("-X").map(|(at, _)| at);
            let starts =
                starts.filter(|at| !has_condition && line[..*at].ends_with(char::is_whitespace));
            let cuts: Vec<usize> = [0].into_iter().chain(starts).chain([line.len()]).collect();
            let convert =
                |cut: &[usize]| item.keep(self.scope.convert(&item, &line[cut[0]..cut[1]]));
            converted.extend(cuts.windows(2).filter_map(convert));
        }
        converted
    }

    /// Each of `flags`: its name without dashes, its value, and its text. Those named in `valued`
    /// may have their value in the next entry.
    fn flags(&self, valued: &[&str]) -> Vec<(String, Option<String>, String)> {
        let (mut written, mut flags) = (self.list("flags").into_iter(), Vec::new());
        while let Some(flag) = written.next() {
            let (key, value) = flag.split_once('=').map_or((&*flag, None), |(k, v)| (k, Some(v)));
            let key = if key.starts_with('-') { key.trim_start_matches('-') } else { "" };
            let next = || valued.contains(&key).then(|| written.next()).flatten();
            flags.push((key.to_owned(), value.map(str::to_owned).or_else(next), flag));
        }
        flags
    }

    fn with_env(&self, entry: Map, leave: &[&str]) -> Map {
        let kept = self.env.iter().filter(|(name, _)| !leave.contains(&name.as_str()));
        entry.with("env", kept.fold(Map::default(), |env, (name, value)| env.with(name, &**value)))
    }

    fn dir(&self) -> Option<&str> {
        Some(self.dir).filter(|dir| !dir.is_empty())
    }

    pub fn go(&self, root: &Path, main: &str) -> Map {
        let package = root.join(self.dir).join(main);
        let program = MainPackage::read(&package);
        let mut tags = self.list("tags");
        let mut linker = self.ldflags();
        let mut flags = Vec::new();
        for (key, value, flag) in self.flags(&["tags", "ldflags"]) {
            match &*key {
                "tags" => tags.extend(value),
                "ldflags" => linker.extend(value),
                "trimpath" if !flag.contains('=') => {}
                _ => flags.push(flag),
            }
        }
        for key in ["asmflags", "gcflags", "buildmode"] {
            // No build here holds a path of its machine.
            let only_trims = |value: &&String| {
                let value = value.trim_start_matches("all=");
                value.starts_with("-trimpath") && !value.contains(" -")
            };
            flags.extend(
                self.list(key)
                    .iter()
                    .filter(|it| !only_trims(it))
                    .map(|value| format!("-{key}={value}")),
            );
        }
        if linker.is_empty() && !self.item("ldflags").is_set() {
            let used = DEFAULT_VARIABLES
                .iter()
                .filter(|(name, _)| program.can_stamp(&format!("main.{name}")));
            linker.push("-s -w".into());
            linker.extend(used.map(|(name, value)| format!("-X main.{name}={value}")));
        }
        let mut ldflags = linker_flags(&linker.join(" "));
        let strip = ldflags.iter().any(|flag| flag == "-s");
        ldflags.retain(|flag| !strip || (flag != "-s" && flag != "-w"));
        // A stamp is checked, so it must name a variable that is there; Go passes over any other.
        let mut stamps = Vec::new();
        ldflags.retain(|flag| {
            let set = flag.strip_prefix("-X ").map(|set| set.trim_matches(['"', '\'']));
            let stamp = set.and_then(|set| set.split_once('=')).filter(|(variable, text)| {
                let holds_version =
                    ["{{ version }}", "{{ tag }}"].iter().any(|it| text.contains(it));
                holds_version && program.can_stamp(variable)
            });
            stamps.extend(stamp.map(|(variable, text)| (variable.to_owned(), text.to_owned())));
            stamp.is_none()
        });
        let are_plain = stamps.iter().all(|(_, text)| text == "{{ version }}");

        let cgo = self.scope.env.iter().chain(&self.env).rfind(|(name, _)| name == "CGO_ENABLED");
        if cgo.is_some_and(|(_, value)| is_template(value)) {
            self.build.changed("CGO_ENABLED is a template, and is taken as 1; check `cgo`");
        }
        let unasked = program.needs_cgo().filter(|_| cgo.is_none());
        let cgo = cgo.is_some_and(|(_, value)| value != "0") || unasked.is_some();
        if let Some(import) = unasked {
            self.build.changed(format_args!("built with `cgo: true`, as it imports \"{import}\""));
        } else if cgo {
            self.build
                .get("env")
                .changed("cgo is compiled by zig, unless a target has `toolchain: host`");
        }
        let renamed = (main.is_empty() && self.dir.is_empty()) || !package.ends_with(self.name);
        let entry = Map::default()
            .with("go", package_path(main))
            .maybe("dir", self.dir())
            .maybe("name", renamed.then_some(self.name))
            // `false` tells that a stub is meant.
            .maybe("cgo", (cgo || program.needs_cgo().is_some()).then_some(cgo))
            .with("flags", flags)
            .with("tags", tags)
            .maybe("strip", (!strip).then_some(false));
        let entry = if are_plain {
            entry.with("stamp", Vec::from_iter(stamps.into_iter().map(|(variable, _)| variable)))
        } else {
            let add = |all: Map, (variable, text): (String, String)| all.with(&variable, text);
            entry.with("stamp", stamps.into_iter().fold(Map::default(), add))
        };
        self.with_env(entry.with("ldflags", ldflags), &["CGO_ENABLED"])
    }

    pub fn cargo(&self) -> Map {
        let mut entry = Map::default().with("cargo", self.name).maybe("dir", self.dir());
        let (mut flags, mut features) = (Vec::new(), Vec::new());
        for (key, value, flag) in self.flags(&["package", "p", "bin", "features", "F", "profile"]) {
            match &*key {
                "release" | "r" => {}
                // crossdock finds a bin's package.
                "package" | "p" | "bin" => {}
                "features" | "F" => features.extend(value),
                "profile" => entry = entry.maybe("profile", value),
                "all-features" => entry.set("all_features", true),
                "no-default-features" => entry.set("default_features", false),
                _ => flags.push(flag),
            }
        }
        self.with_env(entry.with("features", features).with("flags", flags), &[])
    }

    pub fn prebuilt(&self) -> Option<Map> {
        let Some(path) = self.scope.get(&self.build.get("prebuilt").get("path")) else {
            self.build.dropped("it has no `prebuilt.path`");
            return None;
        };
        Some(Map::default().with("name", self.name).with("prebuilt", path))
    }
}

/// Splits linker flags as Go does, but keeps each with its value, and a condition whole.
fn linker_flags(line: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let (mut rest, mut quote, mut conditions) = (line, None, 0);
    while let Some(next) = rest.chars().next() {
        let closing =
            [("{{", "}}"), ("{%", "%}")].into_iter().find(|(open, _)| rest.starts_with(open));
        let tag = closing.and_then(|(_, close)| rest.find(close)).map(|at| at + 2);
        let piece;
        (piece, rest) = rest.split_at(tag.unwrap_or(next.len_utf8()));
        conditions += i32::from(piece.starts_with("{% if")) - i32::from(piece == "{% endif %}");
        if quote == Some(next) {
            quote = None;
        } else if word.is_empty() && matches!(next, '"' | '\'') {
            quote = Some(next);
        }
        if next.is_whitespace() && quote.is_none() && conditions == 0 {
            words.push(std::mem::take(&mut word));
        } else {
            word += piece;
        }
    }
    let mut flags: Vec<String> = Vec::new();
    for word in words.into_iter().chain([word]).filter(|word| !word.is_empty()) {
        match flags.last_mut() {
            Some(flag)
                if ["-X", "-extldflags"].contains(&&**flag) || !word.starts_with(['-', '{']) =>
            {
                *flag += &format!(" {word}");
            }
            _ => flags.push(word),
        }
    }
    flags
}
