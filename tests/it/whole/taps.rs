//! Taps that go back, that several projects share, and that take pull requests.

use serde_json::{Value, json};

use super::{BOTH, LINUX, beta, configure, crossdock, release_next};
use crate::support::gitea::Gitea;
use crate::support::loopback::{Response, Server};
use crate::support::proxy::Proxy;
use crate::support::{Project, run, web};

const WITH_WINDOWS: [&str; 2] = ["linux/amd64", "windows/amd64"];

/// A project with the empty repository ../tap, and the line for its destination.
fn with_tap() -> (Project, Server, String) {
    let project = Project::new("");
    project.sh("git init -q --bare ../tap");
    let server = web::serve(&project.path("../site"), 404);
    let site =
        format!("publish: {{dir: '{}', url: '{}'}}", project.path("../site").display(), server.url);
    (project, server, site)
}

fn in_tap(project: &Project, path: &str) -> String {
    project.sh(&format!("git -C ../tap show HEAD:{path} 2>/dev/null || true"))
}

#[test]
fn each_goes_back_from_a_version_that_added_windows_or_renamed_its_archive() {
    let (project, _server, site) = with_tap();
    crossdock(
        release_next(
            &project,
            &LINUX,
            "1.0.0",
            &format!("{site}\nhomebrew: {{repository: ../tap}}"),
        ),
        "publish",
    )
    .ok();
    let renamed = format!(
        "{site}\nretired: [acme]\narchives: {{name: acme-cli}}\nscoop: {{repository: ../tap}}\n\
         homebrew: {{repository: ../tap, name: acme, archive: acme-cli}}"
    );
    crossdock(release_next(&project, &WITH_WINDOWS, "1.1.0", &renamed), "publish").ok();
    let [formula, manifest] = ["Formula/acme.rb", "bucket/acme-cli.json"];
    let new = [formula, manifest].map(|path| in_tap(&project, path));
    crossdock(&project, "yank 1.1.0").ok();
    assert!(in_tap(&project, formula).contains("/acme-v1.0.0-linux-amd64.tar.gz"));
    assert_eq!(in_tap(&project, manifest), "");
    crossdock(&project, "audit --version 1.1.0").ok();
    crossdock(&project, "yank 1.1.0 --undo").ok();
    assert_eq!([formula, manifest].map(|path| in_tap(&project, path)), new);
    assert!(new.iter().all(|text| text.contains("acme-cli-v1.1.0")));
}

#[test]
fn a_yank_reaches_a_bucket_that_only_the_versions_own_branch_has() {
    let (project, _server, site) = with_tap();
    let with_scoop = format!("{site}\nscoop: {{repository: ../tap}}");
    let publish = |targets: &[&str], version: &str, more: &str| {
        crossdock(release_next(&project, targets, version, more), "publish").ok();
    };
    publish(&WITH_WINDOWS, "1.0.0", &with_scoop);
    publish(&LINUX, "2.0.0", &format!("{site}\nretired: [windows]"));
    project.sh("git checkout -qb hotfixes v1.0.0");
    publish(&WITH_WINDOWS, "1.0.1", &with_scoop);
    project.sh("git checkout -q v2.0.0");
    let offered = || serde_json::from_str::<Value>(&in_tap(&project, "bucket/acme.json")).unwrap();
    for (words, version) in [("yank 1.0.1", "1.0.0"), ("yank 1.0.1 --undo", "1.0.1")] {
        crossdock(&project, words).ok();
        assert_eq!(offered()["version"], version);
    }
    project.sh("rm -rf ../tap");
    let said = crossdock(&project, "yank 1.0.1").ok().stderr;
    assert!(said.contains("only the release.yaml of 1.0.1 names"), "{said}");
}

#[test]
#[ignore = "needs gitea"]
fn an_audit_finds_a_formula_whose_forge_has_become_private() {
    let (project, _server, _) = with_tap();
    let gitea = Gitea::start();
    gitea.create("acme");
    let settings = format!(
        "publish: {{gitea: acme/acme, endpoint: '{}'}}\nhomebrew: {{repository: ../tap}}",
        gitea.url
    );
    let with_token = |word| run(project.command(&[word]).env("GITEA_TOKEN", &gitea.token));
    release_next(&project, &LINUX, "1.0.0", &settings);
    with_token("publish").ok();
    with_token("audit").ok();
    gitea.api("PATCH", "/repos/acme/acme", &json!({"private": true}));
    let said = with_token("audit").fails(1, &[]).stdout;
    assert!(said.contains("acme can't be installed without a login"), "{said}");
}

#[test]
fn a_yank_removes_wingets_manifests_under_the_versions_own_identifier() {
    let (project, _server, site) = with_tap();
    for (version, name) in [("1.0.0", "One"), ("1.0.1", "One"), ("2.0.0", "Two")] {
        let settings = format!(
            "{site}\ndescription: Says its version\nlicense: MIT\n\
             winget: {{repository: ../tap, publisher: Acme, name: {name}}}"
        );
        crossdock(release_next(&project, &WITH_WINDOWS, version, &settings), "publish").ok();
    }
    let listed = || project.sh("git -C ../tap ls-tree --name-only HEAD:manifests/a/Acme/One");
    assert_eq!(listed(), "1.0.0\n1.0.1\n");
    crossdock(&project, "yank 1.0.1").ok();
    assert_eq!(listed(), "1.0.0\n");
    crossdock(&project, "audit").ok();
    crossdock(&project, "yank 1.0.1 --undo").ok();
    assert_eq!(listed(), "1.0.0\n1.0.1\n");
    assert_eq!(
        project.sh("git -C ../tap ls-tree --name-only HEAD:manifests/a/Acme/Two"),
        "2.0.0\n"
    );

    // With `--to`, a yank stays at today's destinations.
    crossdock(&project, "yank 1.0.1 --to dir").ok();
    let said = crossdock(&project, "audit").fails(1, &["not led to them"]).stdout;
    assert!(said.contains("Acme/One/1.0.1"), "{said}");

    project.sh("git checkout -q v1.0.1 -- release.yaml; git commit -qm 'Another series'");
    crossdock(&project, "publish").fails(2, &["another winget package", "check out v2.0.0"]);
}

#[test]
fn a_branchs_own_formula_begins_with_the_branchs_version() {
    let (project, _server, site) = with_tap();
    for (version, name) in [("2.0.0", "acme"), ("1.0.1", "acme-lts")] {
        // What a tag's release.yaml extends is read as the tag has it.
        project.write("taps.yaml", format!("homebrew: {{repository: ../tap, name: {name}}}"));
        let settings = format!("{site}\nextends: taps.yaml");
        crossdock(release_next(&project, &LINUX, version, &settings), "publish").ok();
    }
    let is_of_branch = || in_tap(&project, "Formula/acme-lts.rb").contains("/acme-v1.0.1-");
    assert!(is_of_branch());
    crossdock(&project, "yank 1.0.1").ok();
    assert_eq!(in_tap(&project, "Formula/acme-lts.rb"), "");
    crossdock(&project, "yank 1.0.1 --undo").ok();
    assert!(is_of_branch());
    assert!(in_tap(&project, "Formula/acme.rb").contains("/acme-v2.0.0-"));
}

#[test]
fn a_commit_with_an_author_does_not_name_the_machines_user() {
    let (project, _server, site) = with_tap();
    let tap = "homebrew: {repository: ../tap, author: 'Acme Bot <bot@example.com>'}";
    release_next(&project, &LINUX, "1.0.0", &format!("{site}\n{tap}"));
    project.write("../settings", "[user]\nname = Me\nemail = me@example.com\n").sh(
        "unset GIT_COMMITTER_{NAME,EMAIL}; GIT_CONFIG_GLOBAL=$PWD/../settings $CROSSDOCK publish",
    );
    assert_eq!(
        project.sh("git -C ../tap log --format='%an %ae, %cn %ce'"),
        "Acme Bot bot@example.com, Acme Bot bot@example.com\n"
    );
}

#[test]
fn the_first_yank_brings_back_what_another_tool_wrote_and_no_setting_of_the_machine_counts() {
    let (project, _server, site) = with_tap();
    let theirs = "class Acme < Formula\n  version \"0.9.0\"\nend\n";
    project
        .write("../theirs", theirs)
        .write_executable("../hooks/pre-commit", "#!/bin/sh\necho secret >leak; git add leak\n");
    project.sh("cd ..; git clone -q tap own 2>log; cd own; mkdir Formula; cp ../theirs Formula/acme.rb; git add .; git commit -qm Theirs; git push -q origin HEAD");
    release_next(
        &project,
        &LINUX,
        "1.0.0",
        &format!("{site}\nhomebrew: {{repository: 'file://{}'}}", project.path("../tap").display()),
    );
    project.sh("git config -f ../settings core.hooksPath $PWD/../hooks; GIT_CONFIG_GLOBAL=$PWD/../settings $CROSSDOCK publish");
    assert_eq!(project.sh("git -C ../tap ls-tree -r --name-only HEAD"), "Formula/acme.rb\n");

    project.sh("git -C ../tap update-ref refs/old HEAD; git -C ../tap update-ref HEAD HEAD^");
    crossdock(&project, "verify --from ../site")
        .fails(1, &["Formula/acme.rb does not give the current version"]);
    project.sh("git -C ../tap update-ref HEAD refs/old");
    crossdock(&project, "yank 1.0.0").ok();
    assert_eq!(in_tap(&project, "Formula/acme.rb"), theirs);
}

#[test]
fn another_projects_package_of_the_same_name_is_refused() {
    for template in ["", ", template: own.rb"] {
        let (project, _server, site) = with_tap();
        let own = "version \"{{ version }}\"\nsha256 \"{{ downloads[0].sha256 }}\"\n";
        let tap = format!("homebrew: {{repository: '{}'", project.path("../tap").display());
        let more = format!("{site}\narchives: {{name: cli}}\n{tap}");
        crossdock(
            release_next(
                project.write("own.rb", own),
                &LINUX,
                "1.0.0",
                &format!("{more}{template}}}"),
            ),
            "publish",
        )
        .ok();
        let formula = in_tap(&project, "Formula/cli.rb");
        crossdock(&beta(&format!("{more}}}")), "publish")
            .fails(2, &["the package of the project \"acme\""]);
        assert_eq!(in_tap(&project, "Formula/cli.rb"), formula);
        assert!(!project.path("../site/beta-index.json").exists());
    }
}

#[test]
#[ignore = "needs Gitea"]
fn a_yank_closes_the_pull_request_and_a_login_that_would_fail_is_found_first() {
    let gitea = Gitea::start();
    gitea.create("tap");
    let proxy = Proxy::before(&gitea.url);
    let (project, _server, site) = with_tap();
    let url = proxy.url.replace("//", "//acme:{{ env.TOKEN }}@");
    let more = format!(
        "{site}\nhomebrew: {{repository: '{url}/acme/tap.git', pull_request: {{forge: gitea, token_env: ASKING}}}}"
    );
    let with = |words: &[&str], token: &str, asking: &str| {
        run(project.command(words).env("TOKEN", token).env("ASKING", asking))
    };
    release_next(&project, &LINUX, "1.0.0", &more);
    with(&["publish"], "wrong", &gitea.token).fails(1, &["git failed"]);
    // As GitHub describes a repository that a fine-grained token's owner does not own.
    proxy.set(|request, upstream| match request.path() {
        "/api/v1/repos/acme/tap" => Response::json(200, &json!({"permissions": {"push": false}})),
        _ => upstream.pass(request),
    });
    with(&["publish"], &gitea.token, "github_pat_11AAA").fails(1, &["classic token"]);
    assert!(!project.path("../site").join("acme-index.json").exists());

    proxy.heal();
    with(&["publish"], &gitea.token, &gitea.token).ok();
    let open = || {
        gitea.api("GET", "/repos/acme/tap/pulls?state=open", &Value::Null).as_array().unwrap().len()
    };
    assert_eq!(open(), 1);
    let said = with(&["yank", "1.0.0"], &gitea.token, &gitea.token).ok().stdout;
    assert!(said.contains("remove  crossdock/homebrew/acme-1.0.0, and its pull request"), "{said}");
    let pause = || std::thread::sleep(std::time::Duration::from_millis(100));
    assert!((0..300).inspect(|_| pause()).any(|_| open() == 0));
}

#[test]
fn a_package_that_is_named_after_a_series_keeps_to_it() {
    let (project, _server, site) = with_tap();
    let tap = project.path("../tap").display().to_string();
    let named = |formula: &str, manifest: &str| {
        format!(
            "{site}\nhomebrew: {{repository: '{tap}', name: '{formula}'}}\n\
             scoop: {{repository: '{tap}', name: {manifest}}}"
        )
    };
    for version in ["1.0.0", "2.0.0"] {
        let settings = named("acme", "acme");
        crossdock(release_next(&project, &WITH_WINDOWS, version, &settings), "publish").ok();
    }
    let old_line = named("acme@1", "acme1");
    crossdock(release_next(&project, &WITH_WINDOWS, "1.0.1", &old_line), "publish").ok();
    for file in ["Formula/acme@1.rb", "bucket/acme1.json"] {
        let text = in_tap(&project, file);
        assert!(text.contains("1.0.1") && !text.contains("2.0.0"), "{text}");
    }
    crossdock(release_next(&project, &WITH_WINDOWS, "1.0.2", &old_line), "publish").ok();
    super::configure(&project, &WITH_WINDOWS, &named("acme", "acme"));
    project.sh("cp -r ../tap ../before");
    for (words, expected) in
        [("yank 1.0.2", "1.0.1"), ("yank 1.0.2 --undo", "1.0.2"), ("yank 1.0.2", "1.0.1")]
    {
        crossdock(&project, words).ok();
        for file in ["Formula/acme@1.rb", "bucket/acme1.json"] {
            assert!(in_tap(&project, file).contains(expected), "{words}: {file}");
        }
        assert!(in_tap(&project, "Formula/acme.rb").contains("2.0.0"));
    }
    crossdock(&project, "audit").ok();
    crossdock(&project, "yank 1.0.1").ok();
    assert_eq!(in_tap(&project, "Formula/acme@1.rb"), "");
    project.sh("rm -rf ../tap; mv ../before ../tap");
    assert!(crossdock(&project, "audit").fails(1, &[]).stdout.contains("Formula/acme@1.rb"));

    crossdock(release_next(&project, &WITH_WINDOWS, "2.0.1", &old_line), "publish")
        .fails(2, &["`acme@1` is the name of another series"]);
}

#[test]
fn a_yank_brings_back_the_versions_own_settings_but_not_a_dead_address() {
    let (project, server, site) = with_tap();
    let tap = project.path("../tap").display().to_string();
    let settings = |description: &str| {
        format!("{site}\nhomebrew: {{repository: '{tap}', description: {description}}}")
    };
    crossdock(release_next(&project, &WITH_WINDOWS, "1.0.0", &settings("First")), "publish").ok();
    let first = in_tap(&project, "Formula/acme.rb");
    crossdock(release_next(&project, &WITH_WINDOWS, "2.0.0", &settings("Second")), "publish").ok();
    crossdock(&project, "yank 2.0.0").ok();
    assert_eq!(in_tap(&project, "Formula/acme.rb"), first);

    let moved = web::serve(&project.path("../site"), 404);
    let settings = settings("Third").replace(&server.url, &moved.url);
    crossdock(release_next(&project, &WITH_WINDOWS, "3.0.0", &settings), "publish").ok();
    crossdock(&project, "yank 3.0.0").ok();
    for text in [in_tap(&project, "Formula/acme.rb"), project.read("../site/acme-install.sh")] {
        assert!(text.contains(&moved.url) && !text.contains(&server.url), "{text}");
    }
    crossdock(&project, "audit").ok();
    crossdock(&project, "verify --from ../site").ok();
}

#[test]
fn a_hotfix_that_a_yank_brings_in_has_its_own_settings() {
    let (project, _server, site) = with_tap();
    for (version, dependency) in
        [("1.0.0", "old"), ("2.0.0", "new"), ("1.0.1", "fixed"), ("2.0.0-rc.1", "new")]
    {
        let settings = format!("{site}\nhomebrew: {{repository: ../tap, depends: [{dependency}]}}");
        crossdock(release_next(&project, &LINUX, version, &settings), "publish").ok();
    }
    assert!(!crossdock(&project, "yank 2.0.0").ok().stderr.contains("warning"));
    let formula = in_tap(&project, "Formula/acme.rb");
    assert!(formula.contains("acme-v1.0.1-") && formula.contains("\"fixed\""), "{formula}");
}

/// A formula from a template, and a manifest of winget's, which both name `dependency`.
fn depending_on(project: &Project, site: &str, dependency: &str) -> String {
    let downloads = "{% for it in downloads %}{{ it.url }} {{ it.sha256 }}\n{% endfor %}";
    project
        .write("own.rb", format!("# {dependency}\n  version \"{{{{ version }}}}\"\n{downloads}"));
    format!(
        "{site}\ndescription: Says its version\nlicense: MIT\n\
         homebrew: {{repository: ../tap, template: own.rb}}\n\
         winget: {{repository: ../tap, publisher: Acme, depends: [{dependency}]}}"
    )
}

#[test]
fn a_late_publish_and_a_backfill_describe_a_version_as_its_own_commit_does() {
    let (project, _server, site) = with_tap();
    let all = ["linux/amd64", "linux/arm64", "windows/amd64", "windows/arm64"];
    project.vendor(&all, &["acme"], "1.0.0");
    release_next(&project, &WITH_WINDOWS, "1.0.0", &depending_on(&project, &site, "Own.Tool"));
    configure(&project, &all, &depending_on(&project, &site, "Next.Tool")).commit("Move on");
    for (words, has_arm) in [("publish", false), ("backfill --publish", true)] {
        crossdock(&project, words).ok();
        for path in ["Formula/acme.rb", "manifests/a/Acme/acme/1.0.0/Acme.acme.installer.yaml"] {
            let text = in_tap(&project, path);
            assert!(text.contains("Own.Tool") && !text.contains("Next.Tool"), "{words}: {text}");
            assert_eq!(text.contains("arm64"), has_arm, "{words}: {text}");
        }
    }
}

#[test]
fn a_formula_that_was_corrected_at_its_tag_stays_so_in_a_backfill() {
    let (project, _server, site) = with_tap();
    let settings =
        |name: &str| format!("{site}\nhomebrew: {{repository: ../tap, depends: [{name}]}}");
    project.vendor(&BOTH, &["acme"], "1.0.0");
    crossdock(release_next(&project, &LINUX, "1.0.0", &settings("wrong")), "publish").ok();
    crossdock(configure(&project, &LINUX, &settings("right")), "publish").ok();
    configure(&project, &BOTH, &settings("right")).commit("Add arm64");
    crossdock(&project, "backfill --publish").ok();
    let formula = in_tap(&project, "Formula/acme.rb");
    assert!(formula.contains("arm64") && formula.contains("\"right\""), "{formula}");
}

#[test]
fn yanks_go_back_through_another_tools_versions_past_a_hotfix() {
    let (project, _server, site) = with_tap();
    let settings = format!("{site}\nhomebrew: {{repository: ../tap}}");
    for version in ["1.4.2", "1.5.0"] {
        crossdock(release_next(&project, &LINUX, version, &settings), "publish").ok();
    }
    // Another tool leaves only archives, checksums and the formula.
    project.sh("cd ../site; rm -rf *.json *install* *latest* .[a-z]*");
    for version in ["1.4.1", "1.6.0"] {
        crossdock(release_next(&project, &LINUX, version, &settings), "publish").ok();
    }
    for (yanked, current) in [("1.6.0", "1.5.0"), ("1.5.0", "1.4.2")] {
        crossdock(&project, &format!("yank {yanked}")).ok();
        assert_eq!(project.read("../site/acme-latest-version"), current);
        assert!(in_tap(&project, "Formula/acme.rb").contains(&format!("/acme-v{current}-")));
        assert!(project.path(&format!("../site/acme-{current}-manifest.json")).exists());
    }
}
