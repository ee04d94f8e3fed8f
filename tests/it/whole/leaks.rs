//! What is published holds the commit's bytes, and nothing that this machine adds.

use super::{MAINTAINER, acme, retag};
use crate::support::{Project, run};

/// The source archive's files, below its folder.
fn listed(project: &Project) -> String {
    project
        .sh("tar -tf dist/*-source.tar.gz | cut -d/ -f2- | grep -v ^vendor | LC_ALL=C sort | xargs")
}

fn source_file(project: &Project, name: &str) -> String {
    project.sh(&format!("tar -xOf dist/*-source.tar.gz acme-1.0.0/{name}"))
}

/// Adds a repository of two files as a submodule at each of `paths`.
fn add_submodules(project: &Project, paths: &str) {
    project.write("../lib/inner.c", "inner").write("../lib/keys/test.key", "key").sh(&format!(
        "git -C ../lib init -q; git -C ../lib add .; git -C ../lib commit -qm lib
         for path in {paths}; do git -c protocol.file.allow=always submodule -q add ../lib $path; done"
    ));
}

#[test]
fn no_filter_of_the_machines_runs_on_the_source() {
    let project = acme("source: true");
    let filter = "[filter \"crypt\"]\nclean = tr a-z n-za-m\nsmudge = tr a-z n-za-m\n";
    project.write(".git/config", project.read(".git/config") + filter).write("../global", filter);
    retag(project.write(".gitattributes", "secret filter=crypt\n").write("secret", "password\n"));
    let mut release = project.command(&["release"]);
    release.env("GIT_CONFIG_GLOBAL", project.path("../global")).env("GIT_CONFIG_COUNT", "1");
    release
        .env("GIT_CONFIG_KEY_0", "filter.crypt.smudge")
        .env("GIT_CONFIG_VALUE_0", "tr a-z n-za-m");
    run(&mut release).ok();
    assert_eq!(source_file(&project, "secret"), "cnffjbeq\n");
}

#[test]
fn only_the_commits_attributes_and_its_own_tag_count() {
    let project = acme("source: true");
    retag(project.write(".gitattributes", "about export-subst\n").write("about", "$Format:%D$\n"));
    project.write(".git/info/attributes", "release.yaml export-ignore\n");
    project.sh("git branch for-a-customer; git tag private-note; $CROSSDOCK release");
    assert_eq!(listed(&project), ".gitattributes .gitignore about release.yaml\n");
    assert_eq!(source_file(&project, "about"), "tag: v1.0.0\n");

    project.sh("git clone -q --depth 1 -b v1.0.0 file://$PWD ../shallow 2>/dev/null; cd ../shallow
        $CROSSDOCK release; cmp dist/*-source.tar.gz ../project/dist/*-source.tar.gz");
}

#[test]
fn export_ignore_reaches_submodules() {
    let project = acme("source: true");
    add_submodules(&project, "kept named slashed private/lib inside");
    let attributes = "named export-ignore\nslashed/ export-ignore\n/private export-ignore\n\
                      inside/** export-ignore\n*.key export-ignore\n.git* export-ignore\n";
    retag(project.write(".gitattributes", attributes)).release(&[]);
    assert_eq!(listed(&project), "kept/inner.c release.yaml\n");

    project
        .sh("git submodule -q deinit private/lib named; rm -r dist .crossdock; $CROSSDOCK release");
    assert_eq!(listed(&project), "kept/inner.c release.yaml\n");
    project.sh("git submodule -q deinit kept; touch kept/.DS_Store");
    project.run(&["release"]).fails(2, &["the submodule kept is not checked out"]);
}

#[test]
fn a_read_me_that_nobody_named_is_not_taken_from_outside() {
    for format in ["wheel", "npm"] {
        let project = acme(&format!("packages: {{formats: {format}}}"));
        project.write("../notes.md", "private").sh("ln -s ../notes.md README.md");
        retag(&project).run(&["release"]).fails(2, &["README.md leads out of the repository"]);
        project.write(".env", "private").sh("echo .env >>.gitignore; ln -sf .env README.md");
        retag(&project).run(&["release"]).fails(2, &["git ignores README.md"]);
    }
}

#[test]
fn a_login_in_any_homepage_is_dropped() {
    let page = "https://me:hunter2@acme.dev/cli";
    let project = acme(&format!(
        "packages: {{formats: [deb, rpm, apk, wheel, npm], {MAINTAINER}, homepage: '{page}'}}
installers: {{base_url: 'https://get.acme.dev'}}
homebrew: [{{name: acme, attach: true, homepage: '{page}'}}, {{name: plain, attach: true}}]"
    ));
    project.sh("git remote add origin https://inside.example.com/secret/acme; $CROSSDOCK release");
    let texts = project
        .sh("cd dist; dpkg-deb -f *.deb; cat *.rpm *.rb | strings; zcat *.apk *.tgz | strings
        unzip -p *.whl '*/METADATA'");
    assert!(!texts.contains("hunter2") && !texts.contains("inside.example.com"));
    assert!(texts.matches("https://acme.dev/cli").count() >= 6, "{texts}");
}

#[test]
fn only_holds_back_the_source_and_the_files_that_it_does_not_name() {
    let settings = |only: &str| {
        format!(
            "source: true\nimages: {{name: pro, binaries: pro, tarball: true}}\ninstallers: {{each: true, archive: pro}}\npublish: {{dir: ../site, only: {only}}}\n\
             archives: [{{name: free, binaries: acme}}, {{name: pro, binaries: pro}}]\n\
             files: [{{name: 'pro-{{{{ version }}}}-{{{{ arch }}}}.msi', binaries: pro,\n\
               command: [cp, '{{{{ folder }}}}/pro', '{{{{ output }}}}']}}]"
        )
    };
    for (only, expected) in [
        ("free", ""),
        ("[free, source]", "acme-v1.0.0-source.tar.gz\n"),
        ("[free, images/pro]", "pro-v1.0.0-linux-amd64.image.tar\n"),
        ("[free, files]", "pro-1.0.0-amd64.msi\n"),
        ("[free, 'files/*.msi']", "pro-1.0.0-amd64.msi\n"),
    ] {
        let project =
            Project::prebuilt(&["linux/amd64"], &["acme", "pro"], "1.0.0", &settings(only));
        project.release(&[]);
        super::crossdock(&project, "publish").ok();
        assert_eq!(project.sh("ls ../site | grep -E 'pro|source' || true"), expected, "{only}");
        assert!(project.path("../site/free-install.sh").exists());
        assert!(!project.read("../site/acme-1.0.0-manifest.json").contains("installers_archive"));
        project.sh("cd ../site; sha256sum -c acme-1.0.0-checksums.txt");
        super::crossdock(&project, "verify --from ../site").ok();
    }
}

#[test]
#[ignore = "needs gitea and curl"]
fn a_public_forges_installer_does_not_lead_to_a_private_one() {
    let gitea = crate::support::gitea::Gitea::start();
    let forge = |name: &str| format!("gitea: acme/{name}, endpoint: '{}'", gitea.url);
    let settings = format!(
        "archives: [{{name: acme, binaries: acme}}, {{name: pro, binaries: pro}}]\n\
         publish: [{{name: open, {}, only: [acme]}}, {{name: closed, {}}}, {{name: whole, {}}}]",
        forge("open"),
        forge("closed"),
        forge("whole")
    );
    let project = Project::prebuilt(&super::LINUX, &["acme", "pro"], "1.0.0", &settings);
    for name in ["open", "closed", "whole"] {
        let body =
            serde_json::json!({"name": name, "auto_init": true, "private": name == "closed"});
        gitea.api("POST", "/user/repos", &body);
    }
    project.release(&[]);
    for words in ["publish", "publish", "audit", "publish --channel nightly"] {
        let mut command = project.command(&Vec::from_iter(words.split(' ')));
        crate::support::run(command.env("GITEA_TOKEN", &gitea.token)).ok();
    }
    let nightly = "nightly-v1.0.0";
    for (name, tag) in [("open", "latest"), ("whole", "latest"), ("whole", nightly)] {
        let releases = format!("{}/acme/{name}/releases/download", gitea.url);
        let install = format!(
            "cd ..; rm -rf root; curl -fsSLO {releases}/{tag}/acme-install.sh; grep ^BASE_URL= acme-install.sh; \
             sh acme-install.sh -q --target linux/amd64 --install-root root; ls root/bin"
        );
        let own_tag = if tag == nightly { "nightly-v{version}" } else { "v{version}" };
        assert_eq!(project.sh(&install), format!("BASE_URL='{releases}/{own_tag}'\nacme\n"));
    }
}

#[test]
fn a_public_folder_and_a_tap_tell_nothing_of_the_staffs_address() {
    let project = Project::new("");
    project.sh("git init -q --bare ../tap");
    let server = crate::support::web::serve(&project.path(".."), 404);
    let folder = |name: &str| format!("name: {name}, dir: ../{name}, url: '{}/{name}'", server.url);
    let settings = format!(
        "archives: [{{name: acme}}, {{name: pro}}]\nhomebrew: {{repository: ../tap}}\n\
         publish: [{{{}, only: [acme]}}, {{{}}}]",
        folder("open"),
        folder("staff")
    );
    super::release_next(&project, &super::LINUX, "1.0.0", &settings);
    for words in ["publish", "publish", "audit", "verify --from ../open"] {
        super::crossdock(&project, words).ok();
    }
    let formula = project.sh("git -C ../tap show HEAD:Formula/acme.rb");
    assert!(formula.contains("/open/acme-v1.0.0"), "{formula}");
    assert_eq!(project.sh("grep -rl staff ../open || true"), "");
}

#[test]
fn a_backfill_keeps_files_from_where_only_keeps_or_kept_them() {
    let settings = |only: &str| {
        format!(
            "files: [{{name: 'pro-{{{{ version }}}}-{{{{ arch }}}}.run', command: [cp, release.yaml, '{{{{ output }}}}']}}]\n\
             publish: [{{name: closed, dir: ../closed}}, {{name: open, dir: ../open, only: {only}}}]"
        )
    };
    for (then, today, expected) in [
        ("[acme]", "[acme]", ""),
        ("[acme]", "[]", ""),
        ("[acme, files]", "[acme, files]", "pro-1.0.0-arm64.run\n"),
    ] {
        let project = Project::new("");
        project.vendor(&super::BOTH, &["acme"], "1.0.0");
        super::release_next(&project, &super::LINUX, "1.0.0", &settings(then));
        super::crossdock(&project, "publish").ok();
        super::configure(&project, &super::BOTH, &settings(today));
        super::crossdock(&project, "backfill --publish").ok();
        assert!(project.path("../closed/pro-1.0.0-arm64.run").exists());
        assert_eq!(project.sh("ls ../open | grep arm64.run || true"), expected, "{then} {today}");
    }
}

#[test]
fn only_keeps_an_images_contents_out_of_the_manifest() {
    let settings = "archives: {binaries: [acme]}\nimages: {binaries: [internal]}\n\
                    publish: {dir: ../site, only: [acme]}\n";
    let project =
        crate::support::Project::prebuilt(&super::LINUX, &["acme", "internal"], "1.0.0", settings);
    project.release(&[]);
    project.run(&["publish"]).ok();
    assert!(project.read("dist/manifest.json").contains("internal"));
    assert_eq!(project.sh("grep -rl internal ../site || true"), "");
}

#[test]
fn another_commits_wider_only_publishes_no_more_of_a_version() {
    let settings = |only: &str| format!("source: true\npublish: {{dir: ../site, only: [{only}]}}");
    let project = Project::new("");
    super::release_next(&project, &super::LINUX, "1.0.0", &settings("acme"));
    for wider in ["", "acme, source"] {
        super::configure(&project, &super::LINUX, &settings(wider)).commit("Move on");
        super::crossdock(&project, "publish").fails(2, &["release.yaml:", "check out v1.0.0"]);
        assert!(!project.path("../site").exists());
    }
    project.sh("git checkout -q v1.0.0");
    super::configure(&project, &super::LINUX, &settings(""));
    super::crossdock(&project, "publish").ok();
}

#[test]
fn a_yank_under_a_strict_umask_leaves_the_pointers_readable() {
    let project = Project::new("");
    for version in ["1.0.0", "1.1.0"] {
        super::release_next(&project, &super::LINUX, version, "publish: {dir: ../site}");
        project.sh("umask 022; $CROSSDOCK publish");
    }
    project.sh("umask 077; $CROSSDOCK yank 1.1.0");
    let modes = project.sh("cd ../site; stat -c %a acme-latest-version acme-index.json");
    assert_eq!(modes, "644\n644\n");
}
