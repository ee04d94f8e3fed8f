//! One project's history, with each version released into `../out/VERSION`.

use crate::linux::key;
use crate::support::programs::fast_clock;
use crate::support::{Project, run};

/// Lowest first. 1.0.1 is a hotfix, and asks for other image tags than the rest.
pub const VERSIONS: [&str; 5] = ["1.0.0", "1.0.1", "1.1.0", "2.0.0-rc.1", "2.0.0"];
/// The release.yaml of the 1.0 branch.
pub const OLD_SETTINGS: &str = "release-1.0.yaml";
pub const NIGHTS: usize = 6;
pub const ALL_TARGETS: [&str; 3] = ["linux/amd64", "linux/arm64", "windows/amd64"];

pub struct Releases {
    pub project: Project,
    /// The snapshots' versions, oldest first.
    pub nights: Vec<String>,
}

/// Windows came with 1.1.0.
pub fn has_windows(version: &str) -> bool {
    !version.starts_with("1.0")
}

pub fn is_hotfix(version: &str) -> bool {
    version == "1.0.1"
}

/// release.yaml, but for its destinations.
pub fn settings(targets: &[&str], version: &str) -> String {
    let tags = if is_hotfix(version) { "lts" } else { "stable, 'v{{ major }}'" };
    format!(
        "project: acme\ndescription: Says its version\nlicense: MIT\ntargets: [{}]\n\
         binaries: [{{name: acme, prebuilt: 'vendor/{{{{ target }}}}/acme{{{{ exe }}}}'}}]\n\
         images: [{{tags: [{tags}]}}]\npackages:\n- {{formats: [wheel, npm]}}\n\
         - {{formats: [deb, rpm], maintainer: Acme <release@acme.dev>, key: '{{{{ env.PACKAGE_KEY }}}}'}}\n",
        targets.join(", ")
    )
}

impl Releases {
    pub fn make() -> Self {
        let project = Project::new("");
        ["first", "second"].iter().for_each(|name| key(&project, name, "ed25519"));
        fast_clock(&project);
        let release = |out: &str| {
            let mut command = project.command(&["release", "--out", &format!("../out/{out}")]);
            run(command.env("PACKAGE_KEY", project.path("../first.key"))).ok();
        };
        for version in VERSIONS {
            let mut targets = vec!["linux/amd64"];
            if has_windows(version) {
                targets.push("windows/amd64");
            }
            for file in ["release.yaml", OLD_SETTINGS] {
                project.write(file, settings(&targets, version));
            }
            project.vendor(&ALL_TARGETS, &["acme"], version).tag(&format!("v{version}"));
            release(version);
        }
        project.write("release.yaml", settings(&["linux/amd64"], ""));
        let night = |number: usize| {
            project.write("night", number.to_string()).commit("A night");
            release(&format!("night-{number}"));
            let manifest = project.read(&format!("../out/night-{number}/manifest.json"));
            let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap();
            manifest["version"].as_str().unwrap().to_owned()
        };
        let nights = (0..NIGHTS).map(night).collect();
        Self { project, nights }
    }
}
