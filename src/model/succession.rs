//! Comparing a release with the one before: what its users had, and would no longer get.

use std::collections::BTreeSet;
use std::fmt;

use super::manifest::{Kind, Manifest, PackageType};
use super::target::{Selector, Target};
use super::version::Version;

const SHORTEST_COMMIT: usize = 7;

/// One download that users may count on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deliverable {
    pub form: DeliverableForm,
    pub name: String,
    pub target: Option<Target>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeliverableForm {
    /// Any download for the target. Another tool's release tells no more than that.
    Any,
    Archive,
    Package(PackageType),
    Image,
    Source,
    /// An image as a file, for `docker load`.
    Tarball,
    /// One of release.yaml's `files` that is not made for each of some other files.
    File,
}

/// What `latest` has at a place, and what its successor has there.
pub struct Succession {
    /// The present version, as the place spells it.
    pub version: String,
    pub before: BTreeSet<Deliverable>,
    pub after: BTreeSet<Deliverable>,
}

/// Something that the successor lacks.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loss {
    /// The line under `retired` that allows it.
    pub line: String,
    what: String,
    pub target: Option<Target>,
}

impl Deliverable {
    pub fn new(form: DeliverableForm, name: &str, target: Option<&Target>) -> Self {
        Self { form, name: name.to_owned(), target: target.cloned() }
    }

    /// The source archive, an image's tarball or one of `files`, if the file is such. `of` is what it was made for.
    pub fn of_file(
        kind: &Kind,
        name: &str,
        of: Option<&str>,
        target: Option<&Target>,
    ) -> Option<Self> {
        if *kind == Kind::IMAGE_TARBALL {
            // Its name goes on with `-v` and the version.
            let starts_version =
                |at: &usize| name[at + 2..].starts_with(|c: char| c.is_ascii_digit());
            let end = name.match_indices("-v").map(|(at, _)| at).find(starts_version);
            return Some(Self::new(
                DeliverableForm::Tarball,
                &name[..end.unwrap_or(name.len())],
                target,
            ));
        }
        if *kind == Kind::SOURCE {
            return Some(Self::new(DeliverableForm::Source, "", None));
        }
        (*kind == Kind::FILE && of.is_none())
            .then(|| Self::new(DeliverableForm::File, name, target))
    }

    /// The same, whichever version and commit its name holds.
    pub fn without(self, version: &Version, commit: Option<&str>) -> Self {
        let mut name = self.name.replace(&version.to_string(), "VERSION");
        if let Some(commit) = commit {
            for length in (SHORTEST_COMMIT..=commit.len()).rev() {
                name = name.replace(commit.get(..length).unwrap_or(commit), "COMMIT");
            }
        }
        Self { name, ..self }
    }

    /// Its name as `--only` takes it: `acme`, `acme.deb`, `images/acme`, `source`, `files/acme.json`.
    pub fn group(&self) -> String {
        match self.form {
            DeliverableForm::Any | DeliverableForm::Archive => self.name.clone(),
            DeliverableForm::Package(format) => format.group(&self.name),
            DeliverableForm::Image => format!("images/{}", self.name),
            DeliverableForm::Tarball => format!("tarballs/{}", self.name),
            DeliverableForm::Source => "source".to_owned(),
            DeliverableForm::File => format!("files/{}", self.name),
        }
    }

    /// Whether both are one download, as a manifest and as a registry or an index name it. Those two
    /// know no flavours, and a registry no versions of 32-bit ARM.
    pub fn is_for_same_machines(&self, other: &Self) -> bool {
        let machine = |target: &Target| {
            (
                target.os().to_owned(),
                target.row().map_or(target.arch(), |row| row.goarch).to_owned(),
            )
        };
        self.group() == other.group()
            && self.target.as_ref().map(machine) == other.target.as_ref().map(machine)
    }

    /// Whether `new` serves those who downloaded this.
    fn is_replaced_by(&self, new: &Self) -> bool {
        let is_same_group = self.form == new.form && self.name == new.name;
        let (Some(old_target), Some(new_target)) = (&self.target, &new.target) else {
            // npm's main package is for no target, and holds no program.
            let is_launcher = self.form == DeliverableForm::Package(PackageType::Npm);
            return is_same_group && (self.target.is_none() || !is_launcher);
        };
        let runs = old_target.with_flavour(None).best_among([new_target]).is_some();
        match self.form {
            DeliverableForm::Any => runs,
            // Its address holds the target's name.
            DeliverableForm::Archive => is_same_group && old_target == new_target,
            DeliverableForm::File => is_same_group,
            _ => is_same_group && (runs || old_target == new_target),
        }
    }
}

/// A release's archives, packages, images and other files.
pub fn deliverables(manifest: &Manifest) -> BTreeSet<Deliverable> {
    let mut all = Vec::new();
    for file in &manifest.artifacts {
        let target = file.target.as_ref();
        if let Some(archive) = &file.archive {
            all.push(match manifest.is_adopted() {
                true => Deliverable::new(DeliverableForm::Any, "", target),
                false => Deliverable::new(DeliverableForm::Archive, &archive.name, target),
            });
        }
        if let Some((format, package)) = PackageType::of(&file.kind).zip(file.package.as_ref()) {
            all.push(Deliverable::new(DeliverableForm::Package(format), &package.name, target));
        }
        all.extend(Deliverable::of_file(&file.kind, &file.name, file.of.as_deref(), target));
    }
    for image in manifest.images() {
        let targets = image.platforms.iter().map(|platform| Some(&platform.target));
        all.extend(targets.map(|it| Deliverable::new(DeliverableForm::Image, &image.name, it)));
    }
    all.into_iter().map(|it| it.without(&manifest.version, manifest.commit.as_deref())).collect()
}

/// Whether a line under `retired` allows a loss: `TARGET`, `NAME`, or `NAME TARGET`.
fn allows(line: &str, lost: &Deliverable, is_name_gone: bool) -> bool {
    let is_target = |word: &str| {
        let selector = word.parse::<Selector>().ok();
        selector.zip(lost.target.as_ref()).is_some_and(|(selector, it)| selector.matches(it))
    };
    let is_named = |word: &str, name: &str| {
        let pattern = crate::support::pattern::glob(&word.to_lowercase());
        pattern.is_ok_and(|pattern| pattern.is_match(name.to_lowercase()))
    };
    match Vec::from_iter(line.split_whitespace())[..] {
        [word] => {
            is_target(word)
                || is_named(word, &lost.group())
                || (lost.form == DeliverableForm::Tarball
                    && is_named(word, &format!("images/{}", lost.name)))
                || (word == "files" && lost.form == DeliverableForm::File)
                || (is_name_gone && is_named(word, &lost.name))
        }
        [name, target] => is_named(name, &lost.group()) && is_target(target),
        _ => false,
    }
}

impl Succession {
    /// What the successor lacks and no line of `retired` allows, each in the widest terms that are true.
    pub fn losses(&self, retired: &[String]) -> BTreeSet<Loss> {
        let mut losses = BTreeSet::new();
        let remains = |holds: &dyn Fn(&Deliverable) -> bool| self.after.iter().any(holds);
        for old in &self.before {
            if self.after.contains(old) || remains(&|new| old.is_replaced_by(new)) {
                continue;
            }
            let is_name_gone = !remains(&|new| new.name == old.name);
            if retired.iter().any(|line| allows(line, old, is_name_gone)) {
                continue;
            }
            let group = old.group();
            let noun = match old.form {
                DeliverableForm::Any | DeliverableForm::Archive => format!("the archive {group}"),
                DeliverableForm::Package(_) => format!("the package {group}"),
                DeliverableForm::Image => format!("the image {}", old.name),
                DeliverableForm::Tarball => format!("the tarball of the image {}", old.name),
                DeliverableForm::Source => "the source archive".to_owned(),
                DeliverableForm::File => format!("the file {}", old.name),
            };
            let is_any = old.form == DeliverableForm::Any;
            losses.insert(match &old.target {
                Some(target) if is_any || !remains(&|new| new.target == old.target) => Loss {
                    line: target.to_string(),
                    what: format!("the target {target}"),
                    target: old.target.clone(),
                },
                Some(target) if remains(&|new| new.group() == group) => Loss {
                    line: format!("{group} {target}"),
                    what: format!("{noun} for {target}"),
                    target: old.target.clone(),
                },
                _ => Loss { line: group, what: noun, target: None },
            });
        }
        losses
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is `GROUP@TARGET`, and `?` is the group of another tool's download.
    fn read(text: &str) -> BTreeSet<Deliverable> {
        let one = |word: &str| {
            let (group, target) = word.split_once('@').unwrap();
            let (form, name) = match (group.strip_prefix("images/"), group.strip_suffix(".deb")) {
                (Some(name), _) => (DeliverableForm::Image, name),
                (_, Some(name)) => (DeliverableForm::Package(PackageType::Deb), name),
                _ if group == "?" => (DeliverableForm::Any, ""),
                _ => (DeliverableForm::Archive, group),
            };
            Deliverable::new(form, name, Some(&target.parse().unwrap()))
        };
        text.split_whitespace().map(one).collect()
    }

    #[test]
    fn a_loss_is_named_by_the_line_that_allows_it() {
        let both = "a@linux/amd64 a@linux/arm64 b@linux/amd64 b@linux/arm64";
        for (before, after, retired, expected) in [
            (both, "a@linux/amd64 b@linux/amd64", "", "linux/arm64"),
            (both, "a@linux/amd64 b@linux/amd64", "Linux/AArch64", ""),
            (both, "a@linux/amd64 b@linux/amd64", "arm64", ""),
            (both, "a@linux/amd64 b@linux/amd64", "a", "linux/arm64"),
            (both, "a@linux/amd64 a@linux/arm64", "", "b"),
            (both, "a@linux/amd64 a@linux/arm64 b@linux/amd64", "", "b linux/arm64"),
            ("a@linux/amd64 a.deb@linux/amd64", "a@linux/amd64", "a", "a.deb"),
            ("a@linux/amd64 b@linux/amd64 b.deb@linux/amd64", "a@linux/amd64", "b", ""),
            ("a@linux/amd64 images/a@linux/amd64", "a@linux/amd64", "", "images/a"),
            ("a@linux/amd64", "a@linux/amd64-musl", "", "linux/amd64"),
            ("a.deb@linux/amd64", "a.deb@linux/amd64-musl", "", ""),
            ("?@darwin/arm64 ?@linux/amd64", "a@darwin/universal", "", "linux/amd64"),
        ] {
            let succession =
                Succession { version: String::new(), before: read(before), after: read(after) };
            let mut retired = vec![retired.to_owned()];
            let lines = Vec::from_iter(succession.losses(&retired).into_iter().map(|it| it.line));
            assert_eq!(lines.join(", "), expected, "{before} to {after}");
            retired.extend(lines);
            assert_eq!(succession.losses(&retired), BTreeSet::new(), "{before} to {after}");
        }
    }
}
