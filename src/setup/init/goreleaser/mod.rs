//! Converts a GoReleaser file. Each of its values is carried over, or reported by line.

mod archives;
mod builds;
mod compile;
mod destinations;
mod dockerfile;
mod files;
#[cfg(test)]
mod fuzz;
mod hooks;
mod images;
mod item;
mod packages;
mod platform;
mod supply;
mod template;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::doc::Map;
use super::{Draft, Remote, cargo, go_source};
use crate::support::yaml::{Node, Value};
use item::{Item, Ledger};
use platform::GoPlatform;
use template::TemplateScope;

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
    let ledger = Ledger::default();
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
    let mut env = read_env(&mut scope, [&root]);
    // It becomes each build's `cgo`.
    env.retain(|(name, _)| name != "CGO_ENABLED");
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

    let (images, registries) = images::convert(&context, &root, &programs);
    let scope = &context.scope;
    let packages = |list: Item| packages::convert(scope, &list, &context.project, &archives);
    let config = Map::default()
        .with("project", &*context.project)
        .maybe("tag_prefix", scope.plain(&root.get("monorepo").get("tag_prefix")))
        .maybe("description", packages::about(scope, &root, "description"))
        .maybe("homepage", packages::about(scope, &root, "homepage"))
        .maybe("license", packages::about(scope, &root, "license"))
        .with("targets", platforms.iter().map(GoPlatform::entry).collect::<Vec<_>>())
        .with("env", env.iter().fold(Map::default(), |map, (name, value)| map.with(name, &**value)))
        .with("binaries", builds::entries(&programs, &matrix))
        .with("hooks", hooks::convert(&context, &root, &programs, &matrix))
        .with("archives", archives.iter().map(|archive| archive.entry.clone()).collect::<Vec<_>>())
        .with("checksums", supply::checksums(scope, &root.get("checksum")))
        .with("images", images)
        .maybe("sbom", supply::sboms(&root).then_some(true))
        .with("sign", supply::signs(scope, &root))
        .with("notes", supply::notes(scope, &root))
        .with("publish", [destinations::convert(&context, &root, &archives), registries].concat())
        .with("homebrew", packages(root.get("brews")))
        .with("scoop", packages(root.either("scoops", "scoop")));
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
        pair.map(|(name, value)| (item, (name.trim().to_owned(), value.to_owned())))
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
