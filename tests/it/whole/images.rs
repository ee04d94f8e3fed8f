//! The tags that users give their images.

use super::{BOTH, LINUX, acme, configure, crossdock, release_next};
use crate::support::Project;
use crate::support::registry::{Kind, Registry};

#[test]
#[ignore = "needs docker-registry"]
fn a_hotfix_never_puts_its_tags_on_another_versions_image() {
    for files in ["", "{dir: ../site}, "] {
        let registry = Registry::start(Kind::Open);
        let project = Project::new("");
        let to = format!("publish: [{files}{{registry: '{}'}}]", registry.url());
        for (version, tags) in [("2.0.0", "stable"), ("1.0.1", "lts, stable")] {
            crossdock(
                release_next(
                    &project,
                    &LINUX,
                    version,
                    &format!("images: {{tags: [{tags}]}}\n{to}"),
                ),
                "publish",
            )
            .ok();
        }
        let digest = |tag| registry.digest("acme", tag).unwrap();
        assert_eq!(
            [digest("lts"), digest("stable"), digest("latest")],
            ["1.0.1", "2.0.0", "2.0.0"].map(digest)
        );
    }
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn a_tag_of_prereleases_follows_the_highest_of_them() {
    for files in ["", "{dir: ../site}, "] {
        let registry = Registry::start(Kind::Open);
        let project = Project::new("");
        let settings = format!(
            "images: {{tags: ['{{% if prerelease %}}beta{{% else %}}stable{{% endif %}}']}}\n\
             publish: [{files}{{registry: '{}'}}]",
            registry.url()
        );
        for version in ["1.0.0", "2.0.0-rc.1", "2.0.0-rc.2", "1.0.1-rc.1"] {
            crossdock(release_next(&project, &LINUX, version, &settings), "publish").ok();
        }
        let digest = |tag| registry.digest("acme", tag).unwrap();
        assert_eq!(["beta", "stable"].map(digest), ["2.0.0-rc.2", "1.0.0"].map(digest));
        crossdock(&project, "yank 2.0.0-rc.2").ok();
        assert_eq!(digest("beta"), digest("2.0.0-rc.1"));
    }
}

#[test]
fn a_tag_that_could_pass_for_a_version_is_refused() {
    for tag in ["2026.11.20", "{{ major }}.{{ minor }}.7"] {
        acme(&format!("images: {{tags: ['{tag}']}}")).run(&["plan"]).fails(2, &["version"]);
    }
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn a_yanked_version_arrives_yanked_and_an_audit_sees_the_tags() {
    let registry = Registry::start(Kind::Open);
    let project = Project::new("");
    let before = "images: {}\npublish:\n- {dir: ../site}";
    let all =
        format!("{before}\n- {{dir: ../new, name: new}}\n- {{registry: '{}'}}", registry.url());
    crossdock(release_next(&project, &LINUX, "1.0.0", &all), "publish").ok();
    crossdock(release_next(&project, &LINUX, "1.1.0", before), "publish").ok();
    crossdock(&project, "yank 1.1.0").ok();
    configure(&project, &LINUX, &all);
    for to in ["new", "registry"] {
        crossdock(&project, &format!("publish --to {to}")).ok();
    }
    assert_eq!(project.read("../new/acme-latest-version"), "1.0.0");
    assert_eq!(registry.digest("acme", "latest"), registry.digest("acme", "1.0.0"));
    crossdock(&project, "audit").ok();

    let mut crane = registry.client("crane");
    crate::support::daemon::printed(crane.args([
        "tag",
        &format!("{}/acme:1.1.0", registry.host),
        "latest",
    ]));
    let said = crossdock(&project, "audit").fails(1, &["not led to them"]).stdout;
    assert!(said.contains("acme:latest does not give the current version"), "{said}");
    crossdock(&project, "verify --from ../site").fails(1, &["acme:latest"]);

    let image = registry.crane(&["manifest"], "acme:1.0.0-amd64");
    let image: serde_json::Value = serde_json::from_str(&image).unwrap();
    let layer = image["layers"].as_array().unwrap().last().unwrap()["digest"].as_str().unwrap();
    project.sh(&format!("curl -fsS -X DELETE http://{}/v2/acme/blobs/{layer}", registry.host));
    let said = crossdock(&project, "audit").fails(1, &["not led to them"]).stdout;
    assert!(said.contains("acme:1.0.0 lacks the image for linux/amd64"), "{said}");
    project.sh("git checkout -qf v1.0.0");
    project.release(&[]);
    crossdock(&project, "publish --to registry").ok();
    crossdock(&project, "audit").ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn an_audit_goes_by_the_only_that_each_version_went_out_with() {
    let registry = Registry::start(Kind::Open);
    let project = Project::new("");
    let release = |version: &str, only: &str, more: &str| {
        let settings = format!(
            "images: [{{name: acme}}, {{name: staff}}]\n{more}\n\
             publish: [{{dir: ../site}}, {{registry: '{}', only: [{only}]}}]",
            registry.url()
        );
        release_next(&project, &LINUX, version, &settings)
    };
    let publish = |version, only, more| crossdock(release(version, only, more), "publish").ok();
    publish("1.0.0", "acme", "");
    publish("1.1.0", "acme", "");
    // Nobody must be asked to publish what was kept private.
    publish("0.9.1", "acme, staff", "");
    crossdock(&project, "audit").ok();

    publish("2.0.0", "acme", "");
    crossdock(&project, "yank 0.9.1 --to dir").ok();
    let said = crossdock(&project, "audit").fails(1, &["not led to them"]).stdout;
    assert!(said.contains("staff:0.9.1 is yanked, but not here"), "{said}");
    crossdock(&project, "yank 0.9.1").ok();
    crossdock(&project, "audit").ok();

    release("2.1.0", "staff", "");
    crossdock(&project, "publish").fails(1, &["the image acme", "retired: [images/acme]"]);
    publish("2.1.1", "staff", "retired: [images/acme]");
}

#[test]
#[ignore = "needs docker-registry"]
fn a_yank_moves_the_tags_of_a_platform_that_a_backfill_added() {
    let registry = Registry::start(Kind::Open);
    let project = Project::new("");
    let settings = format!(
        "images: {{tags: ['latest-{{{{ arch }}}}']}}\npublish: [{{dir: ../site}}, {{registry: '{}'}}]",
        registry.url()
    );
    for version in ["1.0.0", "1.1.0"] {
        project.vendor(&BOTH, &["acme"], version);
        crossdock(release_next(&project, &LINUX, version, &settings), "publish").ok();
    }
    crossdock(configure(&project, &BOTH, &settings), "backfill --publish --images").ok();
    for (words, version) in [("yank 1.1.0", "1.0.0"), ("yank 1.1.0 --undo", "1.1.0")] {
        crossdock(&project, words).ok();
        let own = registry.digest("acme", &format!("{version}-arm64")).unwrap();
        assert_eq!(registry.digest("acme", "latest-arm64"), Some(own), "{words}");
        crossdock(&project, "audit").ok();
    }
}
