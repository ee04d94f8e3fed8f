//! A backfill publishes the tag's own bytes, and every pointer gains what it adds.

use super::{BOTH, LINUX, configure, crossdock, release_next};
use crate::support::registry::{Kind, Registry};
use crate::support::{Project, web};

const SITE: &str = "publish: {dir: ../site}";

/// 1.0.0 is published for amd64 alone, and today's release.yaml has arm64 too.
fn with_gap(project: &Project, settings: &str) {
    project.vendor(&BOTH, &["acme"], "1.0.0");
    crossdock(release_next(project, &LINUX, "1.0.0", settings), "publish").ok();
    configure(project, &BOTH, settings).commit("Add arm64");
}

#[test]
fn no_git_setting_of_the_machine_changes_its_files() {
    let project = Project::new("");
    project.write("notes", "one\n").sh("ln -s notes LICENSE");
    with_gap(&project, &format!("archives: {{files: [notes, LICENSE]}}\n{SITE}"));
    project.write_executable("../template/hooks/post-checkout", "#!/bin/sh\necho hook >> notes");
    project.write("../attributes", "notes filter=loud\n");
    let above = project.path("..").display().to_string();
    let settings = format!(
        "[core]\nautocrlf = true\nsymlinks = false\nattributesFile = {above}/attributes\n\
         [init]\ntemplateDir = {above}/template\n[filter \"loud\"]\nsmudge = tr a-z A-Z\n"
    );
    project.write("../gitconfig", settings);
    let shipped = project
        .sh("GIT_CONFIG_GLOBAL=$PWD/../gitconfig $CROSSDOCK backfill --publish >&2
         tar -xzOf ../site/*arm64.tar.gz --wildcards '*notes' '*LICENSE'");
    assert_eq!(shipped, "one\none\n");
}

#[test]
fn a_hook_may_add_a_file_but_not_change_a_committed_one() {
    let project = Project::new("");
    let hook = "echo made > made; [ -z \"$CHANGE\" ] || echo changed > notes";
    project.write("notes", "one\n").write("hook.sh", hook).write(".gitignore", "/dist\n/made\n");
    let settings =
        format!("archives: {{files: [notes, made]}}\nhooks: {{before: [sh hook.sh]}}\n{SITE}");
    with_gap(&project, &settings);
    for flags in ["", "--publish"] {
        let said = project.sh(&format!("CHANGE=1 $CROSSDOCK backfill {flags} 2>&1 || true"));
        assert!(said.contains("`sh hook.sh` wrote notes"), "{said}");
    }
    assert_eq!(project.sh("ls ../site | grep -c arm64 || true"), "0\n");
    crossdock(&project, "backfill --publish").ok();
    assert_eq!(
        project.sh("tar -xzOf ../site/*arm64.tar.gz --wildcards '*notes' '*made'"),
        "made\none\n"
    );
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn a_platforms_moving_tag_comes_with_it_and_goes_back_to_it() {
    let registry = Registry::start(Kind::Open);
    let project = Project::new("");
    let settings = format!(
        "images: {{tags: ['latest-{{{{ arch }}}}']}}\npublish: [{{dir: ../site}}, {{registry: '{}'}}]",
        registry.url()
    );
    with_gap(&project, &settings);
    let digest = |tag| registry.digest("acme", tag).unwrap();
    crossdock(&project, "backfill --publish --images").ok();
    assert_eq!(digest("latest-arm64"), digest("1.0.0-arm64"));
    let narrower = settings.replace("images: {", "images: {targets: amd64, ");
    crossdock(release_next(&project, &BOTH, "1.0.1", &narrower), "publish")
        .fails(1, &["linux/arm64, which 1.0.0 has"]);
    crossdock(release_next(&project, &BOTH, "1.1.0", &settings), "publish").ok();
    crossdock(&project, "yank 1.1.0").ok();
    assert_eq!(digest("latest-arm64"), digest("1.0.0-arm64"));
    crossdock(&project, "audit").ok();

    let host = registry.url().replace("http://", "");
    project.sh(&format!("crane tag {host}/acme:1.1.0-amd64 1.0.0-amd64"));
    assert!(crossdock(&project, "audit").fails(1, &[]).stdout.contains("names another image"));
}

#[test]
fn the_version_that_a_yank_gives_winget_has_its_backfilled_platform() {
    let project = Project::new("");
    project.sh("git init -q --bare ../tap");
    let server = web::serve(&project.path("../site"), 404);
    let settings = format!(
        "description: A tool\nlicense: MIT\npublish: {{dir: ../site, url: '{}'}}\n\
         winget: {{repository: ../tap, identifier: Acme.Acme, publisher: Acme}}",
        server.url
    );
    let targets = ["windows/amd64", "windows/arm64"];
    for version in ["1.0.0", "1.1.0"] {
        project.vendor(&targets, &["acme"], version);
        crossdock(release_next(&project, &targets[..1], version, &settings), "publish").ok();
    }
    crossdock(configure(&project, &targets, &settings), "backfill --publish").ok();
    crossdock(&project, "yank 1.1.0").ok();
    assert!(project.sh("git -C ../tap grep -h InstallerUrl HEAD").contains("1.0.0-windows-arm64"));
    crossdock(&project, "audit").ok();
}
