//! Building one version's missing archives from its tag, into a folder that a rerun reuses.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::checkout::TagCheckout;
use super::recipe::{self, Wanted};
use super::{Backfill, Gaps};
use crate::check::verify;
use crate::engine::cache::{Cache, Places};
use crate::facts;
use crate::history::audit::PublishedVersion;
use crate::model::config::Config;
use crate::model::debian::Lock;
use crate::model::manifest::{Artifact, Kind, Manifest, PackageType};
use crate::model::target::Target;
use crate::plan::Output;
use crate::plan::Request;
use crate::release::{self, Planned, Released};
use crate::remote::layout;
use crate::support::digest::Digest;
use crate::support::error::usage;
use crate::support::git::git;
use crate::support::{files, ui};

pub struct TagBuilder<'a> {
    backfill: &'a Backfill<'a>,
    /// The top of the user's checkout.
    top: PathBuf,
    /// Where builds and their keys are kept.
    state: PathBuf,
    checkout: Option<TagCheckout>,
    _lock: std::fs::File,
}

pub struct TagBuild {
    pub dir: PathBuf,
    pub manifest: Manifest,
}

impl<'a> TagBuilder<'a> {
    pub fn new(backfill: &'a Backfill) -> Result<Self> {
        let top = crate::support::git::top(backfill.file);
        let top =
            top.ok_or_else(|| usage("a backfill builds old tags, so it needs a git checkout"))?;
        let work = facts::work_dir(top)?;
        // This makes the folder, and has git ignore it.
        drop(Cache::open(Places::new(top, &work, &work))?);
        let state = work.join("backfill").join(&backfill.subject.project);
        fs_err::create_dir_all(&state)?;
        let _lock = files::lock(&state.join("lock"), "another backfill")?;
        Ok(Self { backfill, top: top.to_owned(), state, checkout: None, _lock })
    }

    /// The commit that the version was built from.
    pub fn commit(&self, published: &PublishedVersion) -> Result<String> {
        let version = &published.listed.version;
        let tags = self.backfill.subject.tags.iter();
        let tag = tags.clone().find(|(tagged, _)| tagged == version);
        let tag = tag
            .or_else(|| tags.clone().find(|(tagged, _)| *tagged == layout::without_build(version)));
        let (_, tag) = tag.with_context(|| {
            let prefix = &self.backfill.publishing.config.tag_prefix;
            format!("there is no tag {prefix}v{version}; get it with `git fetch --tags`")
        })?;
        let commit = git(&self.top, &["rev-parse", &format!("refs/tags/{tag}^{{commit}}")])?;
        let commit = commit.trim();
        if let Some(built_from) =
            published.manifest.as_ref().and_then(|manifest| manifest.commit.as_ref())
        {
            ensure!(
                built_from == commit,
                "the tag {tag} is at {commit:.12}, but {version} was built from {built_from:.12}; \
                 move the tag back"
            );
        }
        Ok(commit.to_owned())
    }

    pub fn build(&mut self, work: &Gaps) -> Result<TagBuild> {
        let (backfill, published) = (self.backfill, &work.published);
        let (version, commit) = (&published.listed.version, self.commit(published)?);
        let dir = backfill.out.unwrap_or(&self.state).join(version.to_string());
        // Not every build is reproducible, so a rerun must go on with the bytes that it began with.
        let chosen = ["RUSTUP_TOOLCHAIN", "GOTOOLCHAIN"].map(|name| std::env::var(name).ok());
        let flags = (backfill.current_config, backfill.current_toolchain, chosen);
        let wanted = (Vec::from_iter(&work.wanted), &work.images);
        let key = Digest::of_value(&(&commit, backfill.publishing.config, wanted, flags, &dir))?
            .to_string();
        let key_path = self.state.join(format!("{version}.key"));
        if std::fs::read_to_string(&key_path).is_ok_and(|kept| kept == key)
            && let Ok(manifest) = Manifest::load(&dir)
            && verify::folder(&dir, &manifest)?.is_empty()
        {
            ui::say("Reusing", format_args!("the build of {version} in {}", files::shown(&dir)));
            return Ok(TagBuild { dir, manifest });
        }
        files::write(&key_path, "")?;
        ui::say("Building", format_args!("{version} from {commit:.12}"));
        let checkout = match &mut self.checkout {
            Some(checkout) => checkout,
            none => none.insert(TagCheckout::new(&self.top)?),
        };
        checkout.switch(&commit)?;
        let Released { manifest, doubt, .. } = release(backfill, checkout, work, &dir)?;
        match doubt {
            None => files::write(&key_path, key)?,
            Some(doubt) if backfill.publish => bail!(
                "{doubt}, so this build is not the tag's; correct that in today's release.yaml, \
                 and pass --current-config"
            ),
            Some(doubt) => ui::warn(format_args!("{doubt}, so `--publish` will refuse this build")),
        }
        Ok(TagBuild { dir, manifest })
    }
}

fn release(
    backfill: &Backfill,
    checkout: &TagCheckout,
    work: &Gaps,
    out: &Path,
) -> Result<Released> {
    let (published, file) = (&work.published, checkout.path(backfill.file)?);
    let is_ours = published.manifest.as_ref().is_some_and(|manifest| !manifest.is_adopted());
    let is_own = is_ours && file.is_file() && !backfill.current_config;
    let mut config = match is_own {
        true => Config::load(&file)?,
        false => Config::load_moved(backfill.file, &checkout.today, &checkout.top)?,
    };
    recipe::set_matrix(&mut config, backfill.publishing.config);
    if backfill.current_toolchain {
        config.lent = checkout.use_current_toolchain()?;
    }
    if !is_own {
        let scratch = checkout.scratch()?;
        file.parent().iter().try_for_each(fs_err::create_dir_all)?;
        recipe::imitate(&mut config, backfill.subject, published, &work.wanted, &scratch)?;
        config.lent.push(scratch);
    }
    if work.images.is_empty() || !is_own {
        config.images.clear();
    }
    // The tag's own lock can't have a processor that was added since.
    let is_enough =
        |lock: Lock| config.debian_sets().keys().all(|request| lock.set(request).is_ok());
    if !Lock::load(&config.lock_path).is_ok_and(is_enough) {
        config.lock_path.clone_from(&backfill.publishing.config.lock_path);
    }
    config.project.value.clone_from(&backfill.subject.project);
    config.installers = Default::default();
    let targets = work.wanted.keys().chain(&work.images);
    let mut request = Request {
        targets: targets.map(ToString::to_string).collect(),
        version: Some(published.listed.version.clone()),
        ..Request::default()
    };
    let hint = "; if the tag's own release.yaml is in the way, try --current-config";
    let planned = Planned::new(config.clone(), &file, out, &request);
    let hint = || format!("it can't be planned{}", if is_own { hint } else { "" });
    let plan = planned.with_context(hint)?.plan;
    let is_wanted = |name: &String, target: &Target| {
        work.wanted.get(target).is_some_and(|names| names.contains(name))
    };
    let archives = plan.archives().filter(|archive| is_wanted(&archive.name, &archive.target));
    request.only.extend(archives.map(|archive| globset::escape(&archive.file)));
    let packages = plan.outputs().filter(|output| {
        let group = PackageType::of(&output.kind)
            .zip(output.package.as_ref())
            .map(|(format, it)| format.group(&it.name));
        group.zip(output.target.as_ref()).is_some_and(|(group, target)| is_wanted(&group, target))
    });
    // No folder tells which wheels are missing, where `only` keeps or once kept them all for the index.
    if backfill.publishing.config.publish.iter().any(|entry| entry.pypi.is_some()) {
        let is_new_wheel = |output: &&Output| {
            PackageType::of(&output.kind) == Some(PackageType::Wheel)
                && output.target.iter().any(|target| work.wanted.contains_key(target))
        };
        request
            .only
            .extend(plan.outputs().filter(is_new_wheel).map(|it| globset::escape(&it.name)));
    }
    request.only.extend(packages.map(|output| globset::escape(&output.name)));
    ensure!(
        work.wanted.is_empty() || !request.only.is_empty(),
        "the tag's release.yaml makes none of the missing archives; try --current-config"
    );
    let is_targets = |it: &&Output| {
        it.kind == Kind::FILE
            && it.of.is_none()
            && it.target.iter().any(|it| work.wanted.contains_key(it))
    };
    request.only.extend(plan.outputs().filter(is_targets).map(|it| globset::escape(&it.name)));
    request.only.extend(plan.images().map(|image| format!("images/{}", image.name)));
    release::run(config, &file, out, &request, backfill.options)
}

impl TagBuild {
    /// The files that fill these gaps: archives, what is about one of them, and their targets' `files`.
    pub fn files(&self, wanted: &Wanted) -> Vec<Artifact> {
        let is_wanted = |file: &Artifact, name: &String| {
            file.target
                .as_ref()
                .and_then(|target| wanted.get(target))
                .is_some_and(|all| all.contains(name))
        };
        let archives =
            self.manifest.bundles().filter(|(file, about)| is_wanted(file, &about.group));
        let names: Vec<&str> = archives.map(|(file, _)| &*file.name).collect();
        let belongs = |file: &&Artifact| match file.archive_file() {
            Some(of) => names.contains(&of),
            None => file.kind == Kind::FILE && file.target.iter().any(|it| wanted.contains_key(it)),
        };
        layout::files(&self.manifest).filter(belongs).cloned().collect()
    }
}
