//! A forge at which people and other tools make and delete releases too.

use serde_json::json;

use super::{BOTH, LINUX, release_next};
use crate::support::gitea::Gitea;
use crate::support::{Project, Run, run};

const RELEASES: &str = "/repos/acme/acme/releases";

struct SharedForge {
    project: Project,
    gitea: Gitea,
}

impl SharedForge {
    /// With 1.0.0 published for two targets.
    fn start() -> Self {
        let forge = Self { project: Project::new(""), gitea: Gitea::start() };
        forge.project.sh("git init -q --bare ../tap");
        forge.gitea.create("acme");
        forge.release(&BOTH, "1.0.0").run("publish").ok();
        forge
    }

    fn release(&self, targets: &[&str], version: &str) -> &Self {
        let settings = format!(
            "publish: {{gitea: acme/acme, endpoint: '{}'}}\nhomebrew: {{repository: ../tap}}",
            self.gitea.url
        );
        release_next(&self.project, targets, version, &settings);
        self
    }

    fn run(&self, word: &str) -> Run {
        run(self.project.command(&[word]).env("GITEA_TOKEN", &self.gitea.token))
    }

    fn make_by_hand(&self, tag: &str, is_prerelease: bool) {
        // Gitea orders releases by the second in which they were made.
        std::thread::sleep(std::time::Duration::from_millis(1100));
        self.gitea.api("POST", RELEASES, &json!({"tag_name": tag, "prerelease": is_prerelease}));
    }
}

#[test]
#[ignore = "needs Gitea"]
fn a_release_without_files_is_not_the_one_to_compare_with() {
    let forge = SharedForge::start();
    forge.make_by_hand("v1.1.0", false);
    for version in ["1.1.0", "1.1.1"] {
        let refusal = ["the target linux/arm64, which 1.0.0 has"];
        forge.release(&LINUX, version).run("publish").fails(1, &refusal);
    }
}

#[test]
#[ignore = "needs Gitea"]
fn a_release_that_waited_as_a_prerelease_becomes_the_latest_and_an_audit_sees_it_displaced() {
    let forge = SharedForge::start();
    forge.make_by_hand("v1.1.0", true);
    forge.release(&BOTH, "1.1.0").run("publish").ok();
    assert_eq!(
        forge.gitea.api("GET", &format!("{RELEASES}/latest"), &json!(null))["tag_name"],
        "v1.1.0"
    );
    forge.run("audit").ok();

    forge.make_by_hand("editor-v0.3.0", false);
    forge.run("audit").fails(1, &["not led to them"]);
    assert!(forge.run("publish").ok().stderr.contains("a newer one is not this project's"));
}

#[test]
#[ignore = "needs Gitea"]
fn a_formula_does_not_stay_on_a_deleted_release() {
    let forge = SharedForge::start();
    for version in ["2.0.0", "2.0.1"] {
        forge.release(&BOTH, version).run("publish").ok();
    }
    for version in ["2.0.0", "2.0.1"] {
        forge.gitea.api("DELETE", &format!("{RELEASES}/tags/v{version}"), &json!(null));
    }
    assert!(forge.run("audit").fails(1, &[]).stdout.contains("acme.rb does not give the current"));
    forge.release(&BOTH, "1.1.0").run("publish").ok();
    assert!(forge.project.sh("git -C ../tap show HEAD:Formula/acme.rb").contains("/acme-v1.1.0-"));
}
