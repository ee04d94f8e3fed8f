//! The images: a layer for each Linux target, and an index over them.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::entries::settle;
use super::{
    Entry, EntryContent, ImageSettings, Layer, Libc, PlannedImage, Planner, Platform, StepId, Work,
};
use super::{Output, Tarball, bases, render, render_all, render_map};
use crate::model::config::{BIN_DIR, Env, ImageEntry, MediaTypes, covers};
use crate::model::manifest::{Kind, Role};
use crate::model::target::Target;
use crate::model::template::Vars;
use crate::model::version::image_tag;
use crate::support::http::is_url;
use crate::support::secrets::strip_logins;
use crate::support::yaml::At;

impl Planner<'_> {
    pub(super) fn images(&mut self) {
        for entry in &self.scope.config.images {
            let planned = self.image(entry);
            self.state.problems.keep(planned);
        }
    }

    fn image(&mut self, entry: &At<ImageEntry>) -> Result<()> {
        let catalog = self.scope.catalog;
        let written = entry.name.as_ref().unwrap_or(&self.scope.config.project);
        let name = if entry.name.is_some() {
            render(written, &self.vars)?
        } else {
            written.to_lowercase()
        };
        let variant = entry.variant.as_ref().map(|word| render(word, &self.vars)).transpose()?;
        let name = crate::support::text::join([&name].into_iter().chain(&variant), "-");
        let is_part = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
        };
        if !name.replace("--", "-").replace("__", "_").split(['.', '_', '-']).all(is_part) {
            return Err(written.error(format_args!(
                "`{name}` is not an image name; use lowercase words joined by . _ or -"
            )));
        }
        if self.state.names.take(&format!("images/{name}"), String::new()).is_some() {
            return Err(entry.error(format_args!(
                "two images are named `{name}`; give each its own `name` or `variant`"
            )));
        }
        crate::support::secrets::disclose(&name);
        let tag = image_tag(&self.scope.identity.version);
        if tag.len() > 120 {
            return Err(entry
                .error("the version is too long for an image tag; keep it within 120 characters"));
        }
        self.check_selectors(&entry.targets)?;
        let binaries = match &entry.binaries {
            Some(patterns) => catalog.select(patterns)?,
            None => catalog.names.iter().collect(),
        };
        if let Some((name, at)) = entry.paths.iter().find(|(name, _)| !binaries.contains(name)) {
            return Err(at.error(format_args!("`{name}` is not among the image's `binaries`")));
        }
        if let Some(first) = entry.packages.first().filter(|_| self.scope.config.debian.is_none()) {
            return Err(first.error(
                "these come from Debian; add `debian: {suite: trixie}`, and run `crossdock lock`",
            ));
        }
        let (mut layers, platforms) = (Vec::new(), self.image_platforms(entry)?);
        let targets = Vec::from_iter(platforms.iter().map(|platform| &platform.target));
        let tags = entry.own_tags(
            &self.vars.with("name", &name),
            &self.scope.identity.version,
            &targets,
        )?;
        let repository =
            variant.iter().find_map(|it| name.strip_suffix(&format!("-{it}"))).unwrap_or(&name);
        for own in &tags {
            entry.blame(own.check(&self.scope.identity.version, variant.as_deref()))?;
            ensure!(
                self.state
                    .names
                    .take(&format!("images/{repository}:{}", own.name), String::new())
                    .is_none(),
                entry.error(format_args!(
                    "two images would have the tag {repository}:{}; add the variant to its `tags`",
                    own.name
                ))
            );
        }
        for platform in platforms {
            if self.wants(&[&name, &format!("images/{name}")], &platform.target) {
                let layer = self.layer(entry, &name, &binaries, platform)?;
                layers.push(layer);
                if entry.tarball {
                    entry.blame(self.tarball(&name, &tag, &platform.target, layer))?;
                }
            }
        }
        if !layers.is_empty() {
            let platforms = layers.iter().flat_map(|layer| &self.state.steps[*layer].target);
            let output = Output {
                role: Role::Aggregate,
                contents: platforms.map(Target::to_string).collect(),
                ..Output::new(format!("images/{name}/index.json"), Kind::IMAGE, None)
            };
            let label = format!("index image {name}");
            self.add_output(
                label,
                output,
                layers,
                Work::Image(PlannedImage { name, tag, variant, tags }),
            );
        }
        Ok(())
    }

    fn tarball(&mut self, image: &str, tag: &str, target: &Target, layer: StepId) -> Result<()> {
        let file = format!("{image}-v{}-{}.image.tar", self.scope.identity.version, target.slug());
        self.state.names.claim(&file, format!("the image `{image}` for {target}"))?;
        let tarball = Tarball { layer, image: image.to_owned(), tag: tag.to_owned() };
        self.add_output(
            format!("export image {image} for {target}"),
            Output::new(file, Kind::IMAGE_TARBALL, Some(target)),
            vec![layer],
            Work::Tarball(tarball),
        );
        Ok(())
    }

    /// One Linux target for each processor; of several the musl one, which is static, else the plain one.
    fn image_platforms<'p>(&self, entry: &At<ImageEntry>) -> Result<Vec<&'p Platform>>
    where
        Self: 'p,
    {
        let mut by_arch: BTreeMap<&str, &Platform> = BTreeMap::new();
        for platform in self.scope.platforms {
            if platform.target.os() == "linux" && covers(&entry.targets, &platform.target) {
                let chosen = by_arch.entry(platform.target.arch()).or_insert(platform);
                let rank =
                    |one: &Platform| (one.libc == Libc::Musl, one.target.flavour().is_none());
                if rank(platform) > rank(chosen) {
                    *chosen = platform;
                }
            }
        }
        if by_arch.is_empty() {
            return Err(entry.error("an image needs a Linux target; add one to `targets`"));
        }
        Ok(by_arch.into_values().collect())
    }

    fn layer(
        &mut self,
        entry: &At<ImageEntry>,
        image: &str,
        binaries: &[&String],
        platform: &Platform,
    ) -> Result<StepId> {
        let target = &platform.target;
        let vars = self.vars.with_target(target, &BTreeMap::new()).with("name", image);
        let (mut entries, mut needs) = (self.files(&entry.files, "", target, &vars)?, Vec::new());
        let mut base = entry.base.as_ref().map_or(Ok(None), |base| bases::read(base, &vars))?;
        let packages = self.scope.config.image_set(entry, target);
        for (index, name) in binaries.iter().enumerate() {
            let built_for =
                match entry.r#static.unwrap_or(base.is_none() && platform.libraries.is_none()) {
                    true => entry.blame(self.static_platform(name, platform))?,
                    false => platform.clone(),
                };
            // Debian's packages may bring it.
            let is_bases = self.links_glibc(name, &built_for) && packages.is_none();
            if let Some(base) = base.as_mut().filter(|_| is_bases) {
                base.needs_glibc.get_or_insert_with(|| (*name).clone());
            }
            match self.inspected(name, &built_for)? {
                Some(inspected) => {
                    let content = EntryContent::Binary { name: (*name).clone(), inspected };
                    let path = self.image_path(entry, name, platform)?;
                    entries.push(Entry { path, mode: 0o755, content });
                    needs.push(inspected);
                }
                None if index == 0 && entry.entrypoint.is_none() => {
                    return Err(entry.error(format_args!(
                        "the entry point `{name}` is absent on {target}; leave that out with the image's `targets`"
                    )));
                }
                None => {}
            }
        }
        let first =
            binaries.first().map(|name| self.image_path(entry, name, platform)).transpose()?;
        let settings = self.image_settings(entry, first, base.is_none(), &vars)?;
        let layer = Layer {
            image: image.to_owned(),
            platform: platform.clone(),
            entries: entry.blame(settle(entries, target))?,
            settings,
            certificates: entry.certificates.unwrap_or(base.is_none()),
            time_zones: entry.time_zones.unwrap_or(base.is_none()),
            base,
            packages,
        };
        Ok(self.add(
            format!("pack image {image} for {target}"),
            Some(target),
            needs,
            Work::Layer(layer),
        ))
    }

    /// A program's path from the image's root.
    fn image_path(&self, entry: &ImageEntry, name: &str, platform: &Platform) -> Result<String> {
        match entry.paths.get(name) {
            Some(written) => {
                let path = render(written, &self.vars)?;
                let file = if path.ends_with('/') {
                    self.file_stem(name, platform)?
                } else {
                    String::new()
                };
                let path = super::join_paths(&[&path, &file]);
                written.blame(super::check_not_a_system_folder(&path)).map(|()| path)
            }
            None => Ok(format!("{BIN_DIR}/{}", self.file_stem(name, platform)?)),
        }
    }

    fn image_settings(
        &self,
        entry: &At<ImageEntry>,
        first: Option<String>,
        on_scratch: bool,
        vars: &Vars,
    ) -> Result<ImageSettings> {
        let (config, identity) = (self.scope.config, self.scope.identity);
        let standard = [
            ("title", Some(vars.render("{{ name }}")?)),
            ("version", Some(identity.version.to_string())),
            ("created", Some(identity.date()?)),
            ("revision", identity.commit.clone()),
            ("description", config.description.clone()),
            ("url", config.homepage.clone()),
            ("source", config.repository.clone()),
            ("licenses", config.license.clone()),
        ];
        let standard = standard
            .into_iter()
            .filter_map(|(key, value)| Some((format!("org.opencontainers.image.{key}"), value?)));
        let optional = |template: &Option<At<String>>| {
            template.as_ref().map(|text| render(text, vars)).transpose()
        };
        if !entry.annotations.is_empty() && entry.media_types == MediaTypes::Docker {
            return Err(entry.error(
                "Docker's schema 2 has no annotations; use `labels`, or remove `media_types`",
            ));
        }
        if let Some(volume) = entry.volumes.iter().find(|it| !it.starts_with(['/', '{'])) {
            return Err(volume.error("a volume is a path from the root, like /data"));
        }
        let user = optional(&entry.user)?;
        let is_numeric =
            user.iter().flat_map(|user| user.split(':')).all(|id| id.parse::<u32>().is_ok());
        if let Some(written) =
            entry.user.as_ref().filter(|_| on_scratch && !is_numeric && entry.files.is_empty())
        {
            return Err(written.error(
                "scratch has no /etc/passwd to look a name up in; write numbers, like 65532:65532",
            ));
        }
        Ok(ImageSettings {
            entrypoint: match &entry.entrypoint {
                Some(words) => render_all(words, vars)?,
                None => first.map(|path| format!("/{path}")).into_iter().collect(),
            },
            cmd: render_all(&entry.cmd, vars)?,
            workdir: optional(&entry.workdir)?,
            env: render_map(&entry.env, vars)?,
            labels: standard
                .chain(published(&entry.labels, &vars.published_in("a label"))?)
                .collect(),
            annotations: published(&entry.annotations, &vars.published_in("an annotation"))?,
            ports: entry
                .ports
                .iter()
                .map(|it| it.blame(port(&render(it, vars)?)))
                .collect::<Result<_>>()?,
            volumes: render_all(&entry.volumes, vars)?,
            stop_signal: entry.stop_signal.clone(),
            media_types: entry.media_types,
            user,
        })
    }
}

/// As an image's configuration spells it.
fn port(written: &str) -> Result<String> {
    let text = written.trim().to_lowercase();
    let (number, protocol) = text.split_once('/').unwrap_or((&text, "tcp"));
    ensure!(
        number.parse::<std::num::NonZeroU16>().is_ok()
            && ["tcp", "udp", "sctp"].contains(&protocol),
        "`{written}` is not a port like 8080 or 53/udp"
    );
    Ok(format!("{number}/{protocol}"))
}

/// Labels or annotations, without the login that an address among them may hold.
fn published(written: &Env, vars: &Vars) -> Result<BTreeMap<String, String>> {
    let mut texts = render_map(written, vars)?;
    for text in texts.values_mut().filter(|text| is_url(text)) {
        *text = strip_logins(text);
    }
    Ok(texts)
}
