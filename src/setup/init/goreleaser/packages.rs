//! `brews` and `scoops`.

use super::archives::ImportedArchive;
use super::destinations::{chosen, variable};
use super::item::Item;
use super::template::TemplateScope;
use crate::setup::init::doc::Map;

/// The entries for the taps or buckets in `list`. GoReleaser's default folder is the top one.
pub fn convert(
    scope: &TemplateScope,
    list: &Item,
    project: &str,
    archives: &[ImportedArchive],
) -> Vec<Map> {
    list.items().iter().filter_map(|item| package(scope, item, project, archives)).collect()
}

fn package(
    scope: &TemplateScope,
    item: &Item,
    project: &str,
    archives: &[ImportedArchive],
) -> Option<Map> {
    // `auto` skips prereleases, as crossdock does.
    if item.get("skip_upload").text() != Some("auto") && item.is_off("skip_upload") {
        return None;
    }
    let names = ["repository", "tap", "bucket"].map(|key| item.get(key));
    let repository = names.iter().find(|item| item.is_set()).unwrap_or(&names[0]);
    let path = scope.get(&repository.get("owner")).zip(scope.get(&repository.get("name")));
    let url = scope.get(&repository.get("git").get("url")).or_else(|| {
        let login = variable(scope, &repository.get("token"))
            .map(|token| format!("x-access-token:{{{{ env.{token} }}}}@"));
        let (owner, name) = path?;
        if login.is_none() {
            repository
                .changed("pushed with git's own login, not GITHUB_TOKEN; CI needs one in the URL");
        }
        Some(format!("https://{}github.com/{owner}/{name}.git", login.unwrap_or_default()))
    });
    let Some(url) = url else {
        item.dropped("it names no repository");
        return None;
    };
    for key in ["install", "extra_install", "post_install", "test", "caveats", "dependencies"] {
        item.get(key)
            .dropped("crossdock installs and tests the binaries; for more, set `template`");
    }
    let name = scope.plain(&item.get("name")).unwrap_or(project.to_owned());
    let archive = chosen(item, archives).into_iter().next();
    let usual = archive.as_ref().or(archives.first().and_then(|first| first.names.first()));
    let entry = Map::default()
        .with("repository", url)
        .maybe("branch", scope.get(&repository.get("branch")))
        .maybe("name", (usual != Some(&name)).then_some(&*name))
        .maybe("archive", archive);
    Some(
        entry
            .with("folder", scope.plain(&item.either("directory", "folder")).unwrap_or(".".into())),
    )
}

/// What the file says about the project under `key`: in `metadata`, or else in a package.
pub fn about(scope: &TemplateScope, root: &Item, key: &str) -> Option<String> {
    let sections = ["metadata", "brews", "scoops", "scoop"].map(|section| root.get(section));
    let items: Vec<Item> =
        sections.iter().flat_map(Item::items).map(|item| item.get(key)).collect();
    let first = items.iter().find_map(|item| scope.plain(item))?;
    for item in items.iter().filter(|item| scope.plain(item).is_some_and(|text| text != first)) {
        item.dropped(format_args!("a project has one {key}"));
    }
    Some(first)
}
