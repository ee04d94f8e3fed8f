//! The two projects, each with its versions released and a release.yaml that changes.

use crate::support::{Project, run};

pub const VERSIONS: [&str; 4] = ["1.0.0", "1.1.0+b7", "1.2.0", "2.0.0-rc.1"];
pub const PROJECTS: [&str; 2] = ["acme", "beta"];
/// The tags have the first, and backfills add the others.
pub const TARGETS: [&str; 3] = ["linux/amd64", "linux/arm64", "windows/amd64"];

/// A project's releases, or its channel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub project: &'static str,
    pub in_channel: bool,
}

impl Line {
    pub fn all() -> Vec<Self> {
        let lines = |project| [false, true].map(|in_channel| Self { project, in_channel });
        PROJECTS.into_iter().flat_map(lines).collect()
    }

    /// It has an image and signatures. The other tool adds lines to the other project's checksums.
    pub fn is_acme(self) -> bool {
        self.project == "acme"
    }

    pub fn tag_prefix(self) -> String {
        let channel = if self.in_channel { "nightly-" } else { "" };
        format!("{channel}{}", if self.is_acme() { "" } else { "beta-" })
    }
}

/// What the operations change in release.yaml.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub has_mirror: bool,
    pub second_key: bool,
    pub provenance: bool,
    pub renames: bool,
}

pub struct Suite(pub [Project; 2]);

fn start(project: &str, targets: &[&str], image: &str) -> String {
    let line = Line { project: if project == "acme" { "acme" } else { "beta" }, in_channel: false };
    let images =
        if line.is_acme() { format!("images: [{{name: {image}}}]\n") } else { String::new() };
    format!(
        "project: {project}\ntag_prefix: '{}'\ntargets: [{}]\n{images}\
         binaries: [{{name: {project}, prebuilt: 'vendor/{{{{ target }}}}/{project}{{{{ exe }}}}'}}]\n",
        line.tag_prefix(),
        targets.join(", ")
    )
}

impl Suite {
    /// Each version is in `out/VERSION`, and with other bytes in `out/VERSION-rival`.
    pub fn release() -> Self {
        Self(PROJECTS.map(|name| {
            let project = Project::new(&start(name, &TARGETS[..1], "acme"));
            project.write(".gitignore", "/out\n/*.key\n/*.pub\n");
            project.sh("for n in 0 1; do minisign -G -W -p $n.pub -s $n.key; done");
            let prefix = Line { project: name, in_channel: false }.tag_prefix();
            for version in VERSIONS {
                project.vendor(&TARGETS, &[name], version).tag(&format!("{prefix}v{version}"));
                project.release(&["--out", &format!("out/{version}")]);
                let mut rival =
                    project.command(&["release", "--out", &format!("out/{version}-rival")]);
                run(rival.env("SOURCE_DATE_EPOCH", "1000000000")).ok();
            }
            project
        }))
    }

    pub fn of(&self, line: Line) -> &Project {
        &self.0[usize::from(!line.is_acme())]
    }

    /// `main` and `mirror` are the insides of those destinations' entries.
    pub fn configure(
        &self,
        settings: Settings,
        (main, is_forge): (&str, bool),
        mirror: &str,
        images: &str,
    ) {
        let Settings { has_mirror, second_key, provenance, renames } = settings;
        for (name, project) in PROJECTS.into_iter().zip(&self.0) {
            let mut text = start(name, &TARGETS, if renames { "renamed" } else { "acme" });
            // The tags lack what backfills add, so a version may follow one that has more.
            text += &format!("retired: [{}]\n", TARGETS[1..].join(", "));
            let more = match (is_forge, name) {
                (true, "beta") => ", latest: false".to_owned(),
                (false, _) if renames => format!(", rename: {{{name}-install.sh: get-{name}.sh}}"),
                _ => String::new(),
            };
            text +=
                &format!("provenance: {provenance}\npublish:\n- {{name: main, {main}{more}}}\n");
            if has_mirror {
                text += &format!("- {{name: mirror, {mirror}}}\n");
            }
            if name == "acme" {
                let (new, old) = if second_key { (1, 0) } else { (0, 1) };
                text += &format!("- registry: '{{{{ env.REGISTRY }}}}/{images}'\n");
                text += &format!(
                    "sign: [{{with: minisign, key: {new}.key, former_keys: {old}.pub}}]\n"
                );
            }
            project.write("release.yaml", text);
        }
    }
}
