//! `brews`, `homebrew_casks`, `scoops` and `winget`.

use super::archives::ImportedArchive;
use super::builds::ImportedProgram;
use super::destinations::{chosen, variable};
use super::template::TemplateScope;
use super::{ImportContext, public};
use crate::model::program_docs::ProgramDoc;
use crate::model::template::quote;
use crate::setup::init::doc::{Doc, Map};
use crate::setup::init::item::Item;
use crate::support::text::join;

#[derive(Clone, Copy, PartialEq)]
pub enum TapSection {
    Brews,
    Casks,
    Scoops,
    Winget,
}

pub fn convert(
    context: &ImportContext,
    section: TapSection,
    (root, list): (&Item, &Item),
    (archives, programs): (&[ImportedArchive], &[ImportedProgram]),
) -> Vec<Map> {
    let convert = |item: &Item| {
        // `auto` skips prereleases, as crossdock does.
        if item.get("skip_upload").text() != Some("auto") && item.is_off("skip_upload") {
            return None;
        }
        let (scope, name) = (
            &context.scope,
            context.scope.plain(&item.get("name")).unwrap_or(context.project.clone()),
        );
        let os = if matches!(section, TapSection::Brews | TapSection::Casks) {
            "darwin"
        } else {
            "windows"
        };
        let ids = item.get("ids").texts();
        let mut fitting = archives.iter().filter(|it| ids.is_empty() || ids.contains(&&*it.id));
        let serving =
            fitting.clone().find(|it| it.targets.iter().any(|it| it.os() == os)).or(fitting.next());
        let archive = serving
            .and_then(|it| it.names.first())
            .filter(|_| archives.len() > 1 || !chosen(item, archives).is_empty());
        let usual = archive.or(archives.first().and_then(|first| first.names.first()));
        let mut entry = repository(scope, item)?
            .maybe("name", (usual != Some(&name)).then_some(&*name))
            .maybe("archive", archive.cloned());
        let scope = &scope
            .clone()
            .known("PackageIdentifier", item.get("package_identifier").text().unwrap_or(&name));
        let tap = ImportedTap { scope, item };
        for key in ["description", "homepage", "license"] {
            entry = entry.maybe(
                key,
                tap.text(key).filter(|own| Some(own) != about(scope, root, key).as_ref()),
            );
        }
        let author = ["name", "email"].map(|key| scope.get(&item.get("commit_author").get(key)));
        if let [Some(name), Some(address)] = author {
            entry.set("author", public(&format!("{name} <{address}>")));
        }
        ["goarm", "goamd64", "use"].iter().for_each(|key| item.get(key).accept());
        let forge = ["github", "gitea", "gitlab"].map(|key| root.get("release").get(key));
        let named =
            |it: &Item| Some(format!("{}/{}", it.get("owner").text()?, it.get("name").text()?));
        let own =
            forge.iter().find_map(named).or(context.remote.as_ref().map(|it| it.path.clone()));
        for url in [item.get("url_template"), item.get("url").get("template")] {
            let start = url.text().and_then(|it| it.split_once("/releases/download/"));
            let start = start.and_then(|it| scope.convert(&url, it.0).ok()).unwrap_or_default();
            if url.is_set()
                && !own
                    .iter()
                    .any(|own| start.to_lowercase().ends_with(&format!("/{own}").to_lowercase()))
            {
                url.dropped(
                    "the files' address is the destination's `url`, or `installers.base_url`",
                );
            }
        }
        let folder = scope.plain(&item.either("directory", "folder"));
        Some(entry.maybe("message", tap.text("commit_msg_template")).and(match section {
            // GoReleaser's default folder is the top one.
            TapSection::Brews => tap.formula(programs).with("folder", folder.unwrap_or(".".into())),
            TapSection::Casks => tap.cask(programs).maybe("folder", folder),
            TapSection::Scoops => tap.scoop().with("folder", folder.unwrap_or(".".into())),
            TapSection::Winget => tap.winget(),
        }))
    };
    list.items().iter().filter_map(convert).collect()
}

fn repository(scope: &TemplateScope, item: &Item) -> Option<Map> {
    let names = ["repository", "tap", "bucket", "github"].map(|key| item.get(key));
    let repository = names.iter().find(|item| item.is_set()).unwrap_or(&names[0]);
    let path = |item: &Item| {
        Some(format!("{}/{}", scope.get(&item.get("owner"))?, scope.get(&item.get("name"))?))
    };
    let own = path(repository);
    let url = scope.get(&repository.get("git").get("url")).or_else(|| {
        let login = variable(scope, &repository.get("token"))
            .map(|token| format!("x-access-token:{{{{ env.{token} }}}}@"));
        if login.is_none() && own.is_some() {
            repository
                .changed("pushed with git's own login, not GITHUB_TOKEN; CI needs one in the URL");
        }
        Some(format!("https://{}github.com/{}.git", login.unwrap_or_default(), own.as_ref()?))
    });
    let Some(url) = url else {
        item.dropped("it names no repository");
        return None;
    };
    let (entry, request) = (Map::default().with("repository", url), repository.get("pull_request"));
    if !request.get("enabled").flag() {
        request.accept();
        let branch = scope.get(&repository.get("branch"));
        if branch.iter().any(|it| crate::model::template::is_template(it)) {
            repository
                .get("branch")
                .changed("the branch must exist; `pull_request: true` makes one for each version");
        }
        return Some(entry.maybe("branch", branch));
    }
    // crossdock names the branch that it pushes.
    repository.get("branch").accept();
    let base =
        path(&request.get("base")).filter(|base| Some(base) != own.as_ref() && !base.contains('{'));
    let asked = Map::default()
        .with("base", base.map_or(Doc::Flag(true), Doc::from))
        .maybe("draft", request.get("draft").flag().then_some(true));
    Some(
        entry
            .maybe("branch", scope.get(&request.get("base").get("branch")))
            .with("pull_request", asked.short()),
    )
}

struct ImportedTap<'a> {
    scope: &'a TemplateScope,
    item: &'a Item<'a>,
}

impl ImportedTap<'_> {
    fn of(&self, item: &Item) -> Option<String> {
        self.scope.get(item).map(|it| public(&it))
    }

    fn text(&self, key: &str) -> Option<String> {
        self.of(&self.item.get(key))
    }

    /// Of each entry of a list, or of its `field`.
    fn list(&self, key: &str, field: &str) -> Vec<String> {
        self.item.get(key).items().iter().filter_map(|it| self.of(&it.or_key(field))).collect()
    }

    fn formula(&self, programs: &[ImportedProgram]) -> Map {
        let needed = |item: &Item| {
            let os =
                item.get("os").text().map(|os| if os.starts_with("mac") { "darwin" } else { os });
            let (kind, name) = (item.get("type").text(), self.of(&item.or_key("name"))?);
            // Nothing is built on the user's machine.
            if kind == Some("build") {
                return None;
            }
            let entry = Map::default().with("name", name);
            let is_optional = kind == Some("optional");
            Some(entry.maybe("os", os).maybe("optional", is_optional.then_some(true)).short())
        };
        let more = self.text("extra_install");
        let usual = || {
            join(
                std::collections::BTreeSet::from_iter(
                    programs.iter().map(|it| format!("bin.install {:?}", it.file)),
                ),
                "\n",
            )
        };
        let install = self.text("install").or_else(|| more.as_ref().map(|_| usual()));
        let service = self.text("service").map(|it| format!("service do\n{it}\nend"));
        let (caveats, as_ruby) = self.caveats();
        let service =
            service.into_iter().chain(as_ruby.map(|it| format!("def caveats\n{it}\nend")));
        Map::default()
            .with(
                "depends",
                Vec::from_iter(self.item.get("dependencies").items().iter().filter_map(needed)),
            )
            .with("conflicts", self.list("conflicts", "name"))
            .maybe("caveats", caveats)
            .maybe("install", lines(install.into_iter().chain(more)))
            .maybe("after_install", self.text("post_install"))
            .maybe("test", self.text("test"))
            .maybe("ruby", lines(self.text("custom_block").into_iter().chain(service)))
    }

    /// As text, or as Ruby where they interpolate, as GoReleaser lets them.
    fn caveats(&self) -> (Option<String>, Option<String>) {
        match self.text("caveats") {
            Some(text) if text.contains("#{") => {
                (None, Some(format!("<<~EOS\n{}\nEOS", text.trim_end())))
            }
            text => (text, None),
        }
    }

    /// The stanzas for a cask's completions and pages, but for those that are found by their names.
    fn docs(&self, programs: &[&str]) -> Vec<String> {
        let pages = self.list("manpages", "name").into_iter().chain(self.text("manpage"));
        let scripts = self.item.get("completions").pairs();
        let scripts = scripts
            .iter()
            .filter_map(|(shell, it)| Some((format!("{shell}_completion"), self.of(it)?)));
        let all = pages.map(|it| ("manpage".to_owned(), it)).chain(scripts);
        let unknown = all.filter(|(_, path)| ProgramDoc::recognise(path, programs).is_none());
        unknown.map(|(stanza, path)| format!("{stanza} {}", quote::json(&path))).collect()
    }

    fn cask(&self, programs: &[ImportedProgram]) -> Map {
        let programs = Vec::from_iter(std::collections::BTreeSet::from_iter(
            programs.iter().map(|it| &*it.file),
        ));
        let linked = self.item.either("binaries", "binary");
        if linked.is_set() && linked.texts().len() < programs.len() {
            linked.changed("every program in the archive is now linked");
        }
        let (caveats, as_ruby) = self.caveats();
        self.item.get("url").get("verified").accept();
        self.item
            .get("generate_completions_from_executable")
            .dropped("set the program's `generate`");
        let needed = |item: &Item| match self.of(&item.get("cask")) {
            Some(name) => Some(Map::default().with("name", name).with("cask", true).into()),
            None => self.of(&item.get("formula")).map(Doc::from),
        };
        let hook = |when: &str, what: &str| self.of(&self.item.get("hooks").get(when).get(what));
        let blocks = [
            ("preflight", "pre", "install"),
            ("uninstall_preflight", "pre", "uninstall"),
            ("uninstall_postflight", "post", "uninstall"),
        ];
        let blocks = blocks.into_iter().filter_map(|(block, when, what)| {
            Some(format!("{block} do\n{}\nend", hook(when, what)?))
        });
        let removal = |stanza: &str| {
            let quoted = |item: &Item| {
                join(
                    item.items().iter().filter_map(|it| self.of(it)).map(|it| quote::json(&it)),
                    ", ",
                )
            };
            let keys = join(
                self.item
                    .get(stanza)
                    .pairs()
                    .iter()
                    .map(|(key, it)| format!("{key}: [{}]", quoted(it))),
                ", ",
            );
            (!keys.is_empty()).then(|| format!("{stanza} {keys}"))
        };
        Map::default()
            .with(
                "depends",
                Vec::from_iter(self.item.get("dependencies").items().iter().filter_map(needed)),
            )
            .with("conflicts", self.list("conflicts", "cask"))
            .maybe("caveats", caveats)
            .maybe("after_install", hook("post", "install"))
            .maybe(
                "ruby",
                lines(
                    self.text("custom_block")
                        .into_iter()
                        .chain(self.docs(&programs))
                        .chain(as_ruby.map(|it| format!("caveats {it}")))
                        .chain(blocks)
                        .chain(removal("uninstall"))
                        .chain(removal("zap")),
                ),
            )
    }

    fn scoop(&self) -> Map {
        let entry = Map::default()
            .with("depends", self.list("depends", "name"))
            .with("persist", self.list("persist", "name"));
        entry.maybe("after_install", lines(self.list("post_install", "name")))
    }

    fn winget(&self) -> Map {
        let folder = self.text("path").and_then(|it| {
            Some(it.trim_end_matches('/').strip_suffix("/{{ version }}")?.to_owned())
        });
        Map::default()
            .maybe("publisher", self.text("publisher"))
            .maybe("identifier", self.text("package_identifier"))
            .maybe("description", self.text("short_description"))
            .with("tags", self.list("tags", "name"))
            .with("depends", self.list("dependencies", "package_identifier"))
            .maybe("caveats", self.text("installation_notes"))
            .maybe("folder", folder)
    }
}

fn lines(all: impl IntoIterator<Item = String>) -> Option<String> {
    Some(join(all, "\n")).filter(|it| !it.is_empty())
}

/// What the file says about the project under `key`: in `metadata`, or else in a package.
pub fn about(scope: &TemplateScope, root: &Item, key: &str) -> Option<String> {
    let sections = ["metadata", "brews", "homebrew_casks", "scoops", "scoop", "nfpms"]
        .map(|section| root.get(section));
    let texts = sections.iter().flat_map(Item::items).filter_map(|item| scope.get(&item.get(key)));
    texts.into_iter().find(|it| !crate::model::template::is_template(it) && !it.contains('\n'))
}
