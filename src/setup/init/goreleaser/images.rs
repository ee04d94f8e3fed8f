//! `dockers`, `dockers_v2`, `docker_manifests` and `kos`, as images and the registries they go to.

use anyhow::{Context as _, Result};

use super::ImportContext;
use super::builds::{self, ImportedProgram};
use super::dockerfile::{self, Dockerfile};
use super::item::Item;
use super::platform::{GoPlatform, selectors};
use super::template::TemplateScope;
use crate::model::target::Target;
use crate::model::template::is_template;
use crate::setup::init::doc::Map;

/// The tags that `publish` pushes, but for those of single processors.
const TAGS: [&str; 4] = ["{{ version }}", "{{ major }}.{{ minor }}", "{{ major }}", "latest"];
const KO_BASE: &str = "cgr.dev/chainguard/static";

/// One image of ours, which GoReleaser may have described once for each processor.
struct ImportedImage {
    name: String,
    entry: Map,
    targets: Vec<Target>,
    /// Where it is pushed, without its name.
    registries: Vec<String>,
}

struct Images<'a> {
    context: &'a ImportContext<'a>,
    programs: &'a [ImportedProgram<'a>],
    linux: Vec<GoPlatform>,
    all: Vec<ImportedImage>,
}

/// The entries of `images:`, and those of `publish:` for their registries.
pub fn convert<'a>(
    context: &'a ImportContext,
    root: &Item,
    programs: &'a [ImportedProgram],
) -> (Vec<Map>, Vec<Map>) {
    let mut linux = builds::platforms(programs);
    linux.retain(|platform| platform.target.os() == "linux");
    let mut images = Images { context, programs, linux, all: Vec::new() };
    let manifests = root.get("docker_manifests").items();
    for item in root.get("dockers").items() {
        images.docker(&item, &manifests).unwrap_or_else(|error| item.dropped(error));
    }
    for item in root.get("dockers_v2").items().iter().filter(|item| !item.is_off("disable")) {
        images.docker_v2(item).unwrap_or_else(|error| item.dropped(error));
    }
    for item in root.get("kos").items().iter().filter(|item| !item.is_off("disable")) {
        images.ko(item).unwrap_or_else(|error| item.dropped(error));
    }
    if images.all.is_empty() {
        root.get("docker_manifests").dropped("none of their images remains");
    }
    images.entries()
}

impl Images<'_> {
    fn docker(&mut self, item: &Item, manifests: &[Item]) -> Result<()> {
        let word =
            |key: &str, default: &'static str| item.get(key).text().unwrap_or(default).to_owned();
        let arch = word("goarch", "amd64");
        let arch = if arch == "arm" { format!("armv{}", word("goarm", "6")) } else { arch };
        let platforms = self.platforms(item, [format!("{}/{arch}", word("goos", "linux"))])?;
        let scope = self.context.scope.on(&platforms);
        let mut recipe = self.recipe(item)?;
        let flags = item.get("build_flag_templates").items();
        for (index, flag) in flags.iter().enumerate() {
            let text = flag.text().unwrap_or_default();
            let follows =
                index.checked_sub(1).and_then(|before| flags[before].text()) == Some("--label");
            let label = text.strip_prefix("--label=").or(follows.then_some(text));
            match label.and_then(|label| label.trim_matches('"').split_once('=')) {
                Some((key, value)) => {
                    add_label(&mut recipe, key, flag.keep(scope.convert(flag, value)))
                }
                None if ["--platform", "--pull", "--label", "linux/"]
                    .iter()
                    .any(|s| text.starts_with(s)) => {}
                None => flag.dropped("crossdock runs no `docker build`"),
            }
        }
        ["use", "goamd64"].iter().for_each(|key| item.get(key).accept());

        // Where a manifest joins the processors' images, its name is the one that users pull.
        let own = item.get("image_templates");
        let joins = |manifest: &&Item| {
            manifest.get("image_templates").texts().iter().any(|t| own.texts().contains(t))
        };
        let joined: Vec<&Item> = manifests.iter().filter(joins).collect();
        joined
            .iter()
            .for_each(|manifest| ["id", "use"].iter().for_each(|key| manifest.get(key).accept()));
        let names = if joined.is_empty() {
            own.items()
        } else {
            joined.iter().map(|m| m.get("name_template")).collect()
        };
        if !joined.is_empty() {
            own.accept();
            own.changed("each processor's tag is now VERSION-ARCH");
        }
        let mut repositories = Vec::new();
        for name in names {
            let Some(full) = scope.get(&name) else { continue };
            let tagged = full.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
            let (repository, tag) = tagged.unwrap_or((&full, "latest"));
            check_tag(&name, tag);
            repositories.push(repository.to_owned());
        }
        let skip = item.get("skip_push");
        let pushed = skip.text() == Some("auto") || !skip.flag();
        self.add(item, recipe, &platforms, repositories, pushed)
    }

    fn docker_v2(&mut self, item: &Item) -> Result<()> {
        let platforms = self.platforms(item, listed(item, &["linux/amd64", "linux/arm64"]))?;
        let (scope, mut recipe) = (&self.context.scope, self.recipe(item)?);
        read_tags_and_labels(scope, item, &mut recipe);
        let repositories = item.get("images").items().iter().filter_map(|i| scope.get(i)).collect();
        self.add(item, recipe, &platforms, repositories, true)
    }

    fn ko(&mut self, item: &Item) -> Result<()> {
        let (context, scope) = (self.context, &self.context.scope);
        let id = item.either("build", "id").text().unwrap_or(&context.project);
        let program = self.programs.iter().find(|program| program.id == id);
        let program = program.with_context(|| format!("no build has the id `{id}`"))?;
        let platforms = self.platforms(item, listed(item, &["linux/amd64"]))?;
        let mut recipe = Dockerfile {
            base: scope.plain(&item.get("base_image")).unwrap_or(KO_BASE.into()),
            user: scope.get(&item.get("user")),
            binaries: vec![program.name.clone()],
            remarks: vec!["the program is now in /usr/local/bin, not /ko-app".into()],
            ..Dockerfile::default()
        };
        read_tags_and_labels(scope, item, &mut recipe);
        for key in ["main", "working_dir", "ldflags", "flags", "env"] {
            item.get(key).dropped("the image holds the build's own program");
        }
        for key in ["creation_time", "ko_data_creation_time"] {
            super::compile::read_time(&item.get(key));
        }
        let (bare, base) = (item.get("bare").flag(), item.get("base_import_paths").flag());
        item.get("preserve_import_paths").accept();
        if !bare && !base {
            item.changed("the repository now ends in the program's name alone");
        }
        let written = item.either("repositories", "repository").items();
        let below = |at: String| if bare { at } else { format!("{at}/{}", program.name) };
        let repositories = written.iter().filter_map(|item| scope.get(item)).map(below).collect();
        self.add(item, recipe, &platforms, repositories, true)
    }

    fn platforms(
        &self,
        item: &Item,
        names: impl IntoIterator<Item = String>,
    ) -> Result<Vec<GoPlatform>> {
        let mut platforms = Vec::new();
        for name in names {
            let target = name.trim_end_matches("/v8").parse::<Target>().ok();
            let found =
                self.linux.iter().filter(|p| name == "all" || Some(&p.target) == target.as_ref());
            let before = platforms.len();
            platforms.extend(found.cloned());
            if platforms.len() == before {
                item.changed(format_args!("{name} is left out: it is not among the Linux targets"));
            }
        }
        anyhow::ensure!(!platforms.is_empty(), "none of its platforms remains");
        Ok(platforms)
    }

    fn recipe(&self, item: &Item) -> Result<Dockerfile> {
        let file = self.context.scope.plain(&item.get("dockerfile")).unwrap_or("Dockerfile".into());
        let path = self.context.dir.join(&file);
        let text = path.is_file().then(|| std::fs::read_to_string(&path).ok()).flatten();
        let names: Vec<&str> = self.programs.iter().map(|program| &*program.name).collect();
        // The Dockerfile says which programs and files it takes.
        ["id", "ids", "extra_files"].iter().for_each(|key| item.get(key).accept());
        dockerfile::read(&text.with_context(|| format!("cannot read {file}"))?, &names)
            .context(file)
    }

    fn add(
        &mut self,
        item: &Item,
        recipe: Dockerfile,
        platforms: &[GoPlatform],
        repositories: Vec<String>,
        pushed: bool,
    ) -> Result<()> {
        recipe.remarks.iter().for_each(|remark| item.changed(remark));
        let file =
            |(src, dst): &(String, String)| Map::default().with("src", &**src).with("dst", &**dst);
        let usual = [format!("/{}/{}", crate::model::config::BIN_DIR, recipe.binaries[0])];
        let is_usual = recipe.entrypoint == usual || recipe.entrypoint.is_empty();
        // With only CMD, an image has no entry point; ours has one, and CMD holds its arguments.
        let (entrypoint, cmd) =
            match recipe.cmd.split_first().filter(|_| recipe.entrypoint.is_empty()) {
                Some((program, args)) => {
                    item.changed("the first word of CMD is now the entry point");
                    (vec![program.clone()], args.to_vec())
                }
                None => (if is_usual { Vec::new() } else { recipe.entrypoint }, recipe.cmd),
            };
        let settings = |entry: Map| {
            entry
                .with("binaries", recipe.binaries.clone())
                .with("base", &*recipe.base)
                .with("files", recipe.files.iter().map(file).collect::<Vec<_>>())
                .with("entrypoint", entrypoint.clone())
                .with("cmd", cmd.clone())
                .maybe("user", recipe.user.clone())
                .maybe("workdir", recipe.workdir.clone())
                .with("env", recipe.env.clone())
                .with("labels", recipe.labels.clone())
        };
        anyhow::ensure!(!repositories.is_empty(), "it names no repository");
        for repository in &repositories {
            let (registry, name) = repository.rsplit_once('/').unwrap_or(("library", repository));
            if is_template(name) || registry.replace("{{ env.", "").contains('{') {
                item.changed(format_args!(
                    "{repository} is left out: an image's name must be fixed"
                ));
                continue;
            }
            let host = registry.split('/').next().unwrap_or(registry);
            let has_host = host.contains(['.', ':']) || host == "localhost";
            let registry = if has_host { registry.into() } else { format!("docker.io/{registry}") };
            let entry = settings(Map::default().with("name", name));
            let at = self.all.iter().position(|image| image.name == name).unwrap_or_else(|| {
                let (name, entry) = (name.to_owned(), entry.clone());
                self.all.push(ImportedImage {
                    name,
                    entry,
                    targets: Vec::new(),
                    registries: Vec::new(),
                });
                self.all.len() - 1
            });
            let image = &mut self.all[at];
            if image.entry != entry {
                item.changed(format_args!(
                    "now has the settings of the first image named `{name}`"
                ));
            }
            image.targets.extend(platforms.iter().map(|platform| platform.target.clone()));
            image.registries.extend(pushed.then_some(registry));
        }
        Ok(())
    }

    fn entries(&self) -> (Vec<Map>, Vec<Map>) {
        let linux = super::platform::targets(&self.linux);
        let image = |image: &ImportedImage| {
            image.entry.clone().with("targets", selectors(&image.targets, &linux))
        };
        let registries: std::collections::BTreeSet<&String> =
            self.all.iter().flat_map(|image| &image.registries).collect();
        let destination = |registry: &String| {
            let sent = self.all.iter().filter(|image| image.registries.contains(registry));
            let only: Vec<&str> = sent.map(|image| &*image.name).collect();
            let only = (only.len() < self.all.len()).then_some(only);
            Map::default().with("registry", &**registry).maybe("only", only)
        };
        (self.all.iter().map(image).collect(), registries.into_iter().map(destination).collect())
    }
}

fn listed(item: &Item, default: &[&str]) -> Vec<String> {
    let written = item.get("platforms").texts();
    if written.is_empty() { default } else { &written }.iter().map(|name| (*name).into()).collect()
}

fn check_tag(item: &Item, tag: &str) {
    if !TAGS.contains(&tag) {
        item.changed(format_args!(
            "the tag `{tag}` is left out: tags are like 1.4.0, 1.4, 1 and latest"
        ));
    }
}

fn read_tags_and_labels(scope: &TemplateScope, item: &Item, recipe: &mut Dockerfile) {
    for tag in item.get("tags").items() {
        scope.get(&tag).iter().for_each(|text| check_tag(&tag, text));
    }
    for (key, value) in item.get("labels").pairs() {
        add_label(recipe, key, scope.get(&value));
    }
}

fn add_label(recipe: &mut Dockerfile, key: &str, value: Option<String>) {
    // They are in the published labels already.
    let public = |part: &str| match part.strip_suffix(" }}") {
        Some(start) if start.contains("{{ env.") => format!("{start} | public }}}}"),
        _ => part.to_owned(),
    };
    if let Some(value) = value {
        recipe.labels.set(key, String::from_iter(value.split_inclusive("}}").map(public)));
    }
}
