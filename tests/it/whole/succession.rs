//! A release is compared with the one before.

use super::{BOTH, LINUX, MAINTAINER, configure, crossdock, release_next};
use crate::support::registry::{Kind, Registry};
use crate::support::{Project, run, tree, web};

const SITE: &str = "publish: {dir: ../site}";

#[test]
fn what_the_latest_version_has_may_go_only_under_retired() {
    let project = Project::new("");
    let all = format!("{SITE}\nimages: {{}}\npackages: {{formats: deb, {MAINTAINER}}}");
    crossdock(release_next(&project, &BOTH, "1.0.0", &all), "publish").ok();
    let site = tree(&project.path("../site"));

    release_next(&project, &LINUX, "1.1.0", SITE);
    let line = "retired: [acme.deb, images/acme, linux/arm64]";
    let named =
        ["the target linux/arm64, which 1.0.0 has", "the package acme.deb", "the image acme", line];
    crossdock(&project, "publish").fails(1, &named);
    crossdock(&project, "publish --dry-run").fails(1, &named);
    assert_eq!(tree(&project.path("../site")), site);
    let plan = || run(project.command(&["plan"]).env_remove("CROSSDOCK_OFFLINE")).ok().stderr;
    assert!(plan().contains(line), "{}", plan());
    project.commit("A pull request");
    assert!(plan().contains(line), "{}", plan());

    configure(&project, &LINUX, &format!("{SITE}\n{line}"));
    assert!(!plan().contains("retired"));
    crossdock(&project, "publish").ok();
    crossdock(&project, "audit").ok();
    configure(&project, &LINUX, SITE);
    for asked in ["audit", "audit --version 1.1.0"] {
        let said = crossdock(&project, asked).fails(1, &["1 of "]).stdout;
        assert!(said.contains("1.1.0: it lacks the target linux/arm64, which 1.0.0 has"), "{said}");
    }
}

#[test]
fn a_version_that_does_not_become_the_latest_is_not_compared() {
    let project = Project::new("");
    crossdock(release_next(&project, &BOTH, "2.0.0", SITE), "publish").ok();
    for version in ["1.0.1", "3.0.0-rc.1"] {
        crossdock(release_next(&project, &LINUX, version, SITE), "publish").ok();
    }
    let with_arm = format!("{SITE}\nretired: [linux/386]");
    crossdock(release_next(&project, &LINUX, "3.0.0", &with_arm), "publish")
        .fails(1, &["retired: [linux/386, linux/arm64]"]);
    crossdock(&project, "publish --channel beta").ok();
    crossdock(&project, "yank 2.0.0").ok();
    crossdock(&project, "publish").ok();
}

#[test]
fn another_tools_latest_version_is_compared_by_its_targets() {
    for has_pointer in [true, false] {
        let project = Project::new("");
        if has_pointer {
            project.write("../site/acme-latest-version", "0.9.0");
        }
        for name in ["Linux_x86_64", "Linux_arm64"] {
            project.write(&format!("../site/acme_0.9.0_{name}.tar.gz"), "theirs");
        }
        crossdock(release_next(&project, &LINUX, "1.0.0", SITE), "publish")
            .fails(1, &["linux/arm64, which 0.9.0 has"]);
        crossdock(release_next(&project, &BOTH, "1.0.1", SITE), "publish").ok();
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn a_registry_alone_tells_its_platforms() {
    let registry = Registry::start(Kind::Open);
    let project = Project::new("");
    let more = format!("images: {{}}\npublish: {{registry: '{}'}}", registry.url());
    crossdock(release_next(&project, &BOTH, "1.0.0", &more), "publish").ok();
    crossdock(release_next(&project, &LINUX, "1.1.0", &more), "publish")
        .fails(1, &["retired: [linux/arm64]"]);
    assert_eq!(registry.digest("acme", "1.1.0"), None);
    let narrower = more.replace("{}", "{targets: amd64}");
    crossdock(release_next(&project, &BOTH, "1.2.0", &narrower), "publish")
        .fails(1, &["retired: [images/acme linux/arm64]"]);
}

#[test]
#[ignore = "needs docker-registry and skopeo"]
fn an_image_that_has_only_latest_tells_its_platforms() {
    let registry = Registry::start(Kind::Open);
    let project = Project::new("");
    let at = |path| format!("images: {{}}\npublish: {{registry: '{}/{path}'}}", registry.url());
    crossdock(release_next(&project, &BOTH, "1.0.0", &at("first")), "publish").ok();
    let [from, to] = ["first", "theirs"].map(|it| format!("docker://{}/{it}/acme", registry.host));
    let mut skopeo = registry.client("skopeo");
    skopeo.args(["copy", "--all", "--src-tls-verify=false", "--dest-tls-verify=false", &from, &to]);
    crate::support::run(&mut skopeo).ok();
    crossdock(release_next(&project, &LINUX, "1.1.0", &at("theirs")), "publish")
        .fails(1, &["linux/arm64, which `latest` has"]);
}

#[test]
fn an_npm_package_may_not_lose_a_platform_either() {
    let project = Project::new("");
    crossdock(
        release_next(&project, &BOTH, "1.0.0", &format!("{SITE}\npackages: {{formats: npm}}")),
        "publish",
    )
    .ok();
    release_next(
        &project,
        &BOTH,
        "1.1.0",
        &format!("{SITE}\npackages: {{formats: npm, targets: amd64}}"),
    );
    crossdock(&project, "publish").fails(1, &["retired: [acme.npm linux/arm64]"]);
}

#[test]
fn an_audit_sees_a_mirror_that_is_behind() {
    let project = Project::new("");
    let both = "publish: [{dir: ../site}, {dir: ../mirror, name: mirror}]";
    crossdock(release_next(&project, &LINUX, "1.0.0", both), "publish").ok();
    crossdock(release_next(&project, &LINUX, "1.1.0", both), "publish --to dir").ok();
    assert!(crossdock(&project, "audit").fails(1, &[]).stdout.contains("mirror: it lacks 1.1.0"));
    crossdock(&project, "publish").ok();
    crossdock(&project, "audit").ok();
    crossdock(&project, "yank 1.1.0 --to dir").ok();
    assert!(
        crossdock(&project, "audit").fails(1, &[]).stdout.contains("mirror: 1.1.0 is yanked at")
    );
}

#[test]
fn a_new_archive_does_not_become_the_installers_unasked() {
    let project = Project::new("");
    let with = |archives: &str| format!("{SITE}\narchives: [{archives}]");
    crossdock(release_next(&project, &LINUX, "1.0.0", &with("{name: acmectl}")), "publish").ok();
    let both = with("{name: acmectl}, {name: acmed}");
    crossdock(release_next(&project, &LINUX, "1.1.0", &both), "publish")
        .fails(1, &["`installers: {archive: acmectl}`"]);
    let named = format!("{both}\ninstallers: {{archive: acmectl}}");
    crossdock(release_next(&project, &LINUX, "1.1.1", &named), "publish").ok();
}

#[test]
fn pointers_from_before_a_rename_move_along() {
    let project = Project::new("");
    crossdock(release_next(&project, &LINUX, "1.0.0", SITE), "publish").ok();
    let renamed =
        "publish: {dir: ../site, rename: {acme-install.sh: install.sh, acme-latest-version: now}}";
    crossdock(release_next(&project, &LINUX, "2.0.0", renamed), "publish").ok();
    assert_eq!(project.read("../site/acme-latest-version"), "2.0.0");
    assert_eq!(project.read("../site/acme-install.sh"), project.read("../site/install.sh"));
    crossdock(&project, "yank 2.0.0").ok();
    assert_eq!(project.read("../site/acme-latest-version"), "1.0.0");
    crossdock(&project, "yank 1.0.0").ok();
    crossdock(&project, "yank 2.0.0 --undo").ok();
    assert_eq!(project.read("../site/acme-latest-version"), "2.0.0");
}

#[test]
fn renamed_pointers_move_from_a_branch_that_lacks_the_rename() {
    let project = Project::new("");
    let renamed =
        "publish: {dir: ../site, rename: {acme-install.sh: install.sh, acme-latest-version: now}}";
    for version in ["1.0.0", "2.0.0"] {
        crossdock(release_next(&project, &LINUX, version, renamed), "publish").ok();
    }
    crossdock(release_next(&project, &LINUX, "1.0.1", SITE), "publish").ok();
    assert_eq!(project.read("../site/now"), "2.0.0");
    crossdock(&project, "yank 2.0.0").ok();
    assert_eq!(project.read("../site/now"), "1.0.1");
    assert_eq!(project.read("../site/install.sh"), project.read("../site/acme-1.0.1-install.sh"));

    for version in ["1.0.0", "1.0.1"] {
        crossdock(&project, &format!("yank {version}")).ok();
    }
    assert_eq!(project.sh("ls ../site | grep -cx now || true"), "0\n");
    crossdock(&project, "yank 2.0.0 --undo").ok();
    assert_eq!(project.read("../site/now"), "2.0.0");

    project.sh("rm ../site/now*");
    crossdock(release_next(&project, &LINUX, "3.0.0", SITE), "publish").ok();
    assert_eq!(project.sh("ls ../site | grep -cx now || true"), "0\n");
}

#[test]
fn an_old_branch_does_not_bring_an_installers_old_address_back() {
    let project = Project::new("");
    let at = |host: &str| format!("installers: {{base_url: 'https://{host}.example.com'}}\n{SITE}");
    crossdock(release_next(&project, &LINUX, "1.1.0", &at("old")), "publish").ok();
    crossdock(release_next(&project, &LINUX, "2.0.0", &at("new")), "publish").ok();
    crossdock(&project, "yank 2.0.0").ok();
    crossdock(release_next(&project, &LINUX, "1.0.1", &at("old")), "publish").ok();
    assert!(project.read("../site/acme-install.sh").contains("new.example.com"));
}

#[test]
fn an_undo_brings_an_installers_new_address_back() {
    let project = Project::new("");
    let at = |host: &str| format!("installers: {{base_url: 'https://{host}.example.com'}}\n{SITE}");
    crossdock(release_next(&project, &LINUX, "2.0.0", &at("new")), "publish").ok();
    crossdock(&project, "yank 2.0.0").ok();
    crossdock(release_next(&project, &LINUX, "1.0.1", &at("old")), "publish").ok();
    project.sh("git checkout -q v2.0.0");
    crossdock(&project, "yank 2.0.0 --undo").ok();
    assert!(project.read("../site/acme-install.sh").contains("new.example.com"));
}

#[test]
fn a_yank_that_broke_off_after_its_note_is_reported() {
    let project = Project::new("");
    crossdock(release_next(&project, &LINUX, "1.0.0", SITE), "publish").ok();
    project.write("../site/acme-1.0.0-yanked.txt", "acme 1.0.0 was yanked.\n");
    for command in ["audit", "verify --from ../site"] {
        let run = crossdock(&project, command).fails(1, &[]);
        assert!((run.stdout + &run.stderr).contains("the yank of 1.0.0 broke off"), "{command}");
    }
}

#[test]
fn the_source_archive_and_other_files_are_downloads_too() {
    let project = Project::new("");
    let with = |targets: &str| {
        format!(
            "{SITE}\nfiles: [{{name: 'acme-{{{{ version }}}}-{{{{ short_commit }}}}-{{{{ arch }}}}.msi', \
             command: [cp, release.yaml, '{{{{ output }}}}'], targets: {targets}}}]"
        )
    };
    for version in ["1.0.0", "1.0.1"] {
        let more = with("linux") + "\nsource: true";
        crossdock(release_next(&project, &BOTH, version, &more), "publish").ok();
    }
    let line = "retired: [files/acme-VERSION-COMMIT-arm64.msi, source]";
    crossdock(release_next(&project, &BOTH, "1.1.0", &with("amd64")), "publish").fails(1, &[line]);
    configure(&project, &BOTH, &format!("{}\n{line}", with("amd64")));
    crossdock(&project, "publish").ok();
    crossdock(&project, "audit").ok();
}

#[test]
fn the_installer_works_after_a_yank_back_to_another_tools_version() {
    let project = Project::new("");
    project.vendor(&LINUX, &["acme"], "0.9.0").sh(
        "mkdir ../site; tar -C vendor/linux-amd64 -czf ../site/acme_0.9.0_linux_amd64.tar.gz acme
         printf 0.9.0 > ../site/acme-latest-version",
    );
    crossdock(release_next(&project, &LINUX, "1.0.0", SITE), "publish").ok();
    let theirs = "tar -xOf ../site/acme_0.9.0_linux_amd64.tar.gz acme";
    crossdock(&project, "yank 1.0.0").ok();
    project.sh(&format!(
        "sh ../site/acme-install.sh --install-root ../root --no-edit-path; {theirs} | cmp - ../root/bin/acme"
    ));
}

#[test]
fn an_audit_asks_the_address_that_users_download_from() {
    let project = Project::new("");
    project.sh("mkdir ../site; ln -s site ../served");
    let server = crate::support::web::serve(&project.path("../served"), 404);
    let more = format!("publish: {{dir: ../site, url: '{}'}}", server.url);
    crossdock(release_next(&project, &LINUX, "1.0.0", &more), "publish").ok();
    project.sh("cp -r ../site ../old");
    crossdock(release_next(&project, &LINUX, "1.1.0", &more), "publish").ok();
    crossdock(&project, "audit").ok();

    project.sh("ln -sfn old ../served");
    let said = crossdock(&project, "audit").fails(1, &["not led to them"]).stdout;
    assert!(said.contains("users would not find acme-"), "{said}");
    project.sh("cp -rn ../site/. ../old || true");
    let said = crossdock(&project, "audit").fails(1, &["not led to them"]).stdout;
    assert!(said.contains("serves another acme-latest-version"), "{said}");
    crossdock(&project, &format!("verify --from {}", server.url))
        .fails(1, &["acme-latest-version"]);
}

#[test]
fn an_audit_asks_the_address_that_the_installers_are_given() {
    let project = Project::new("");
    let server = crate::support::web::serve(&project.path("../site"), 404);
    let more = |path: &str| format!("{SITE}\ninstallers: {{base_url: '{}{path}'}}", server.url);
    crossdock(release_next(&project, &LINUX, "1.0.0", &more("")), "publish").ok();
    crossdock(&project, "audit").ok();
    crossdock(release_next(&project, &LINUX, "1.1.0", &more("/typo")), "publish").ok();
    let said = crossdock(&project, "audit").fails(1, &["not led to them"]).stdout;
    assert!(said.contains("check `installers.base_url`"), "{said}");
}

#[test]
fn an_images_tarball_is_a_download_too() {
    let project = Project::new("");
    let with = |tarball: bool| {
        format!("publish: {{dir: ../site, only: [acme, images/*]}}\nimages: {{tarball: {tarball}}}")
    };
    for version in ["1.0.0", "1.0.1"] {
        crossdock(release_next(&project, &LINUX, version, &with(true)), "publish").ok();
    }
    let without = with(false).replace(", images/*", "");
    crossdock(release_next(&project, &LINUX, "1.1.0", &without), "publish")
        .fails(1, &["retired: [tarballs/acme]"]);
}

#[test]
fn a_version_that_was_yanked_in_a_channel_is_no_release_until_that_is_undone() {
    let project = Project::new("");
    release_next(&project, &LINUX, "1.1.0", "publish: {dir: ../site}");
    crossdock(&project, "publish --channel beta").ok();
    crossdock(&project, "yank 1.1.0").ok();
    crossdock(&project, "publish").fails(1, &["yanked in the channel beta"]);
    assert!(!project.path("../site/acme-latest-version").exists());
    crossdock(&project, "yank 1.1.0 --undo").ok();
    crossdock(&project, "publish").ok();
}

#[test]
fn installers_follow_their_folder_to_a_new_address() {
    let project = Project::new("");
    let servers = ["../old", "../new", "../new"].map(|dir| web::serve(&project.path(dir), 404));
    let at =
        |dir: &str, at: usize| format!("publish: {{dir: ../{dir}, url: '{}'}}", servers[at].url);
    let is_at = |at: usize| {
        project.read("../new/acme-install.sh").contains(&format!("BASE_URL='{}'", servers[at].url))
    };
    crossdock(release_next(&project, &LINUX, "1.0.0", &at("old", 0)), "publish").ok();
    configure(&project, &LINUX, &at("new", 1));
    crossdock(&project, "backfill --from ../old --to dir --publish").ok();
    assert!(is_at(1));
    crossdock(&project, "audit").ok();

    configure(&project, &LINUX, &at("new", 2));
    assert!(crossdock(&project, "audit").fails(1, &[]).stdout.contains("acme-install.sh"));
    crossdock(&project, "publish").ok();
    assert!(is_at(2));
    for words in ["audit", "verify --from ../new"] {
        crossdock(&project, words).ok();
    }
}
