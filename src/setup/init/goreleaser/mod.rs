//! Converts a GoReleaser file. Each of its values is carried over, or reported by line.

mod archives;
mod builds;
mod compile;
mod destinations;
mod dockerfile;
mod extras;
mod files;
#[cfg(test)]
mod fuzz;
mod hooks;
mod images;
mod nfpms;
mod platform;
mod run_lines;
mod signs;
mod supply;
mod tags;
mod taps;
mod template;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::doc::Map;
use super::item::{Item, ReadingLog};
use super::{Draft, Remote, cargo, go_source};
use crate::support::yaml::{Node, Value};
use platform::GoPlatform;
use taps::TapSection;
use template::TemplateScope;

#[rustfmt::skip]
const REASONS: &[(&str, &str)] = &[
    ("dist", "the folder is dist/, or the one given with --out"),
    ("snapshot", "crossdock names snapshots itself, so that they sort by commit"),
    ("nightly", "publish snapshots with `publish --channel nightly`"),
    ("snapcrafts msi nsis dmg pkgs flatpak makeselfs app_bundles srpm", "make this kind of package with a `command` under `files`"),
    ("aurs aur_sources nix chocolateys krews", "crossdock does not publish this kind of package"),
    ("npms", "add `packages: [{formats: [npm]}]`, and `npm` under `publish`"),
    ("notarize binary_signs", "run your signing tool from `hooks.binary`"),
    ("upx", "run upx from `hooks.binary`"),
    ("publishers", "run it as a destination's `after`"),
    ("announce milestones", "crossdock announces nothing; run your own tool after `publish`"),
    ("gomod", "crossdock builds the checked-out source"),
    ("includes", "convert the included file too, and name it under `extends`"),
];

/// What every section needs to know.
struct ImportContext<'a> {
    /// The folder that GoReleaser runs in, and that release.yaml goes into.
    dir: &'a Path,
    project: String,
    remote: Option<Remote>,
    scope: TemplateScope,
}

/// The file that GoReleaser would read in `dir`.
pub fn find(dir: &Path) -> Option<PathBuf> {
    let stems = [".config/goreleaser", ".goreleaser", "goreleaser"];
    let names = stems.iter().flat_map(|stem| ["yml", "yaml"].map(|end| format!("{stem}.{end}")));
    names.map(|name| dir.join(name)).find(|file| file.is_file())
}

pub fn convert(file: &Path, dir: &Path) -> Result<Draft> {
    let tree = Node::load(file)?;
    if !matches!(tree.value, Value::Map(_) | Value::Null) {
        return Err(tree.place.error("this is not a GoReleaser file; expected `key: value` lines"));
    }
    let ledger = ReadingLog::new(REASONS);
    let root = ledger.root(&tree);
    root.get("version").accept();
    root.get("pro").accept();

    let remote = super::git_remote(dir);
    let project = project_name(&root, dir, remote.as_ref());
    let mut scope = TemplateScope::default().known("ProjectName", &project);
    if let Some(module) = go_source::module_path(dir) {
        scope = scope.known("ModulePath", &module);
    }
    // There, only `.PrefixedTag` is the whole git tag.
    if root.get("monorepo").get("tag_prefix").is_set() {
        scope = scope.later("Tag", "\"v\" ~ version");
    }
    if let Some((owner, name)) = remote.as_ref().and_then(|it| it.path.split_once('/')) {
        let known = [
            ("GITHUB_REPOSITORY_OWNER", owner.into()),
            ("GITHUB_REPOSITORY", format!("{owner}/{name}")),
        ];
        scope.usual_env.extend(known);
    }
    let mut env = read_env(&mut scope, [&root]);
    // It becomes each build's `cgo`.
    env.retain(|(name, _)| name != "CGO_ENABLED");
    if let Some(remote) = &remote {
        let page = remote.page();
        scope = scope
            .known("GitURL", &format!("{page}.git"))
            .later("ReleaseURL", &format!("{:?} ~ tag", format!("{page}/releases/tag/")));
    }
    let context = ImportContext { dir, project, remote, scope };

    let programs = builds::read(&context, &root);
    let platforms = builds::platforms(&programs);
    if platforms.is_empty() {
        let why = ledger.close(&root).into_iter().filter(|note| note.key.starts_with("build"));
        let why = crate::support::text::join(
            why.map(|note| format!("\n  line {}: {}", note.line, note.message)),
            "",
        );
        return Err(crate::support::error::usage(format!(
            "{} has no build that crossdock can take over; write release.yaml by hand{why}",
            crate::support::files::shown(file)
        )));
    }
    let matrix = platform::targets(&platforms);
    let archives = archives::read(&context, &root, &programs, &matrix);

    let (images, registries, suite) = images::convert(&context, &root, &programs);
    let scope = &context.scope;
    let taps = |section, list: Item| {
        taps::convert(&context, section, (&root, &list), (&archives, &programs))
    };
    let has_images = !images.is_empty();
    let (packages, package_ids) = nfpms::convert(&context, &root, &programs);
    let published = Vec::from_iter(archives.iter().cloned().chain(package_ids));
    let source = extras::source(&context, &root.get("source"));
    let files = extras::files(&context, &root);
    let mut destinations = destinations::convert(&context, &root, &published);
    // GoReleaser's `ids` hold back neither of these.
    for destination in &mut destinations {
        if source.is_some() {
            destination.add_to_list("only", "source");
        }
        if !files.is_empty() {
            destination.add_to_list("only", "files");
        }
    }
    let config = Map::default()
        .with("project", &*context.project)
        .maybe("tag_prefix", scope.plain(&root.get("monorepo").get("tag_prefix")))
        .maybe("description", taps::about(scope, &root, "description"))
        .maybe("homepage", taps::about(scope, &root, "homepage"))
        .maybe("repository", context.remote.as_ref().filter(|it| it.is_public()).map(Remote::page))
        .maybe("license", taps::about(scope, &root, "license"))
        .with("targets", platforms.iter().map(GoPlatform::entry).collect::<Vec<_>>())
        .with("env", env.iter().fold(Map::default(), |map, (name, value)| map.with(name, &**value)))
        .with("debian", Map::default().maybe("suite", suite))
        .with("binaries", builds::entries(&programs, &matrix))
        .with("hooks", hooks::convert(&context, &root, &programs, &matrix))
        .with("archives", archives.iter().map(|archive| archive.entry.clone()).collect::<Vec<_>>())
        .with("packages", packages)
        .maybe("source", source)
        .with("files", [files, extras::sboms(&context, &root, &programs)].concat())
        .with("checksums", supply::checksums(scope, &root.get("checksum")))
        .with("images", images)
        .with("sign", signs::convert(scope, &root, has_images))
        .with("notes", supply::notes(scope, &root))
        .with("publish", [destinations, registries].concat())
        .with("homebrew", taps(TapSection::Brews, root.either("brews", "brew")))
        .with("casks", taps(TapSection::Casks, root.get("homebrew_casks")))
        .with("scoop", taps(TapSection::Scoops, root.either("scoops", "scoop")))
        .with("winget", taps(TapSection::Winget, root.get("winget")));
    compile::read_time(&root.get("metadata").get("mod_timestamp"));
    Ok(Draft { config, notes: ledger.close(&root) })
}

/// The name that GoReleaser would use.
fn project_name(root: &Item, dir: &Path, remote: Option<&Remote>) -> String {
    let forge = || {
        let release = root.get("release");
        ["github", "gitlab", "gitea"].iter().find_map(|forge| release.get(forge).get("name").text())
    };
    let written = root.get("project_name").text().map(str::to_owned);
    written
        .or_else(|| cargo::package_name(dir))
        .or_else(|| forge().map(str::to_owned))
        .or_else(|| remote.map(|remote| remote.name().to_owned()))
        .unwrap_or_else(|| go_source::program_name(dir))
}

/// Marks the variables in one of our templates as no secrets: their values were published already.
fn public(template: &str) -> String {
    let mark = |part: &str| match part.strip_suffix(" }}") {
        Some(start) if start.contains("{{ env.") => format!("{start} | public }}}}"),
        _ => part.to_owned(),
    };
    template.split_inclusive("}}").map(mark).collect()
}

/// A Go template with `$name` and `${name}` written as its own variables, which they are to GoReleaser.
fn with_dollars(source: &str) -> String {
    let (mut text, mut rest) = (String::new(), source);
    while let Some((before, after)) = rest.split_once('$') {
        text += before;
        let inner = after.strip_prefix('{').unwrap_or(after);
        let length =
            inner.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inner.len());
        if length == 0 || text.rfind("{{") > text.rfind("}}") {
            (text, rest) = (text + "$", after);
            continue;
        }
        text += &format!("{{{{ .Env.{} }}}}", &inner[..length]);
        rest = &inner[length..];
        rest = rest.strip_prefix('}').filter(|_| inner != after).unwrap_or(rest);
    }
    text + rest
}

/// The `NAME=value` entries of an `env` list, with the values still Go templates.
fn assignments<'a>(list: &Item<'a>) -> Vec<(Item<'a>, (String, String))> {
    // Each entry is looked for among those before it.
    const MOST: usize = 1000;
    if list.items().len() > MOST {
        list.dropped(format_args!("it is over the limit of {MOST} entries"));
        return Vec::new();
    }
    let assignment = |item: Item<'a>| {
        let pair = item.text()?.split_once('=').filter(|(name, _)| !name.contains("{{"));
        if pair.is_none() {
            item.dropped("an entry of `env` needs a plain NAME before its `=`");
        }
        let (name, value) = pair?;
        if name.contains(char::is_whitespace) {
            item.dropped(
                "the space is part of its name, so it had no effect; remove that if it should",
            );
            return None;
        }
        Some((item, (name.to_owned(), value.to_owned())))
    };
    list.items().into_iter().filter_map(assignment).collect()
}

/// Converts the `env` of each of `owners`, and lets later templates in `scope` read it.
fn read_env<'a>(
    scope: &mut TemplateScope,
    owners: impl IntoIterator<Item = &'a Item<'a>>,
) -> Vec<(String, String)> {
    let mut env = Vec::new();
    for (item, (name, source)) in owners.into_iter().flat_map(|o| assignments(&o.get("env"))) {
        let Some(value) = item.keep(scope.convert(&item, &source)) else { continue };
        if source.contains('$') && !source.contains("{{") {
            item.changed("`$` is now plain text; write a variable as `{{ env.NAME }}`");
        }
        // Go has had no other mode since 1.16.
        if (&*name, &*value) != ("GO111MODULE", "on") {
            env.push((name.clone(), value));
            scope.env.push((name, source));
        }
    }
    env
}
