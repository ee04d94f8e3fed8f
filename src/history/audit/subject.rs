//! The project under audit, and what today's release.yaml says its files are called.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::model::config::Config;
use crate::model::manifest::{Container, Kind, PackageType};
use crate::model::target::Target;
use crate::model::version::{self, Version};
use crate::plan::Request;
use crate::release::Planned;
use crate::support::git::{self, git};
use crate::support::ui;

/// Planned in place of a real version, to find where names hold it. It is above any `since`.
const PLACEHOLDER: Version = Version::new(90_817_263, 54_453_627, 18_099_081);

/// The name of one archive for one target, whatever the version.
#[derive(Clone)]
pub struct Template {
    pub archive: String,
    pub target: Target,
    pub format: Container,
    name: String,
}

impl Template {
    pub fn name(&self, version: &Version) -> String {
        self.name.replace(&PLACEHOLDER.to_string(), &version.to_string())
    }

    /// The version whose archive has this name.
    pub fn version(&self, name: &str) -> Option<Version> {
        let (before, after) = self.name.split_once(&PLACEHOLDER.to_string())?;
        name.strip_prefix(before)?.strip_suffix(after)?.parse().ok()
    }
}

#[derive(Clone, Default)]
pub struct AuditedProject {
    pub project: String,
    /// Today's targets, each with its `since`. Empty without a release.yaml.
    pub matrix: Vec<(Target, Option<Version>)>,
    /// Empty without a release.yaml.
    pub templates: Vec<Template>,
    /// The names of today's checksum files over all archives.
    checksums: Vec<String>,
    /// The repository's tags, with their versions.
    pub tags: Vec<(Version, String)>,
    /// What a version may lack that the one before had. None without a release.yaml.
    pub retired: Option<Vec<String>>,
}

impl AuditedProject {
    pub fn named(project: &str) -> Self {
        Self { project: project.to_owned(), ..Self::default() }
    }

    /// `file` is the absolute path of the release.yaml that `config` was read from.
    pub fn of(config: &Config, file: &Path) -> Result<Self> {
        let mut subject = Self::named(&config.project);
        subject.retired = Some(config.retired());
        let since = config.targets.iter().map(|entry| entry.since.clone());
        subject.matrix = config.matrix().into_iter().zip(since).collect();
        if let Some(top) = git::top(file) {
            let tags = git(top, &["for-each-ref", "--format=%(refname:strip=2)", "refs/tags"])?;
            let read = |tag: &str| Some((version::from_tag(tag, &config.tag_prefix)?, tag.into()));
            subject.tags = tags.lines().filter_map(read).collect();
        }
        let request = Request { version: Some(PLACEHOLDER), any_host: true, ..Request::default() };
        // Manifests and listings say most, so a machine without the compilers can still audit.
        match Planned::load(file, &file.with_file_name("dist"), &request) {
            Ok(Planned { plan, .. }) => {
                subject.templates.extend(plan.archives().map(|archive| Template {
                    archive: archive.name.clone(),
                    target: archive.target.clone(),
                    format: archive.format.into(),
                    name: archive.file.clone(),
                }));
                subject.templates.extend(plan.outputs().filter_map(|output| {
                    let (format, package) =
                        (PackageType::of(&output.kind)?, output.package.as_ref()?);
                    Some(Template {
                        archive: format.group(&package.name),
                        target: output.target.clone()?,
                        format: format.into(),
                        name: output.name.clone(),
                    })
                }));
                let over_all =
                    plan.outputs().filter(|it| it.kind == Kind::CHECKSUMS && it.of.is_none());
                subject.checksums = over_all.map(|output| output.name.clone()).collect();
            }
            Err(error) => ui::warn(format_args!(
                "going on without release.yaml's file names, which `crossdock plan` can't make \
                 here: {}",
                format!("{error:#}").lines().next().unwrap_or_default()
            )),
        }
        Ok(subject)
    }

    /// Only a manifest tells of a package.
    pub fn archive_templates(&self) -> impl Iterator<Item = &Template> {
        self.templates.iter().filter(|each| matches!(each.format, Container::Archive(_)))
    }

    pub fn archives(&self) -> BTreeSet<String> {
        let planned = self.archive_templates().map(|template| &template.archive);
        planned.chain([&self.project]).cloned().collect()
    }

    pub fn template(&self, archive: &str, target: &Target) -> Option<&Template> {
        self.templates.iter().find(|each| each.archive == archive && each.target == *target)
    }

    /// Whether today's plan makes this archive for the target, if it knows both.
    pub fn makes(&self, archive: &str, target: &Target) -> Option<bool> {
        let knows = self.templates.iter().any(|each| each.archive == archive)
            && self.matrix.iter().any(|(known, _)| known == target);
        knows.then(|| self.template(archive, target).is_some())
    }

    /// The target's `since`, if the version is older than that.
    pub fn predates(&self, version: &Version, target: &Target) -> Option<&Version> {
        let (_, since) = self.matrix.iter().find(|(known, _)| known == target)?;
        since.as_ref().filter(|since| version::base(version) < **since)
    }

    /// The names to ask a server for that lists nothing.
    pub fn guesses(&self, version: &Version, targets: &[Target]) -> Vec<String> {
        let project = &self.project;
        let mut names: Vec<String> =
            self.archive_templates().map(|each| each.name(version)).collect();
        for target in targets.iter().filter(|t| self.templates.iter().all(|e| e.target != **t)) {
            let formats: &[&str] =
                if target.exe().is_empty() { &["tar.gz"] } else { &["zip", "tar.gz"] };
            for (archive, format) in
                self.archives().iter().flat_map(|a| formats.iter().map(move |f| (a, f)))
            {
                names.push(format!("{archive}-v{version}-{}.{format}", target.slug()));
            }
        }
        let fill = |name: &String| name.replace(&PLACEHOLDER.to_string(), &version.to_string());
        names.extend(self.checksums.iter().map(fill));
        names.push(format!("{project}-{version}-checksums.txt"));
        names
    }
}
