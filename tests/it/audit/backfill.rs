//! Backfills of versions that crossdock published.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{
    ALL, OLD, SITE, changed, config, history, history_with, outcomes, rows, site, with_env,
};
use crate::support::github::{self, GitHub};
use crate::support::loopback::Response;
use crate::support::proxy::Proxy;
use crate::support::{Project, tree, web};

#[test]
fn it_only_adds_and_leaves_the_checkout_alone() {
    let more = format!(
        "checksums: [{{algorithm: sha512, name_template: SHA512SUMS}}, {{per_file: true}}]\n\
         provenance: true\nsbom: true\n{SITE}"
    );
    let project = history(&["1.0.0", "1.1.0+b7"], &more);
    let renamed =
        format!("archives: [{{name: acme, name_template: 'new-{{{{ target }}}}'}}]\n{more}");
    project.write("release.yaml", config(&ALL, &["acme"], &renamed)).write("draft.txt", "mine");
    let checkout = || {
        let git = project.sh("git status --porcelain; git rev-parse HEAD; git worktree list");
        (git, tree(&project.path("dist")), tree(&project.path("vendor")))
    };
    let (mine, before) = (checkout(), site(&project));
    let sums = project.read("../site/acme-1.0.0-checksums.txt");

    let backfill = |more: &[&str]| project.run(&[&["backfill", "--json"], more].concat()).ok();
    assert_eq!(
        outcomes(&backfill(&["--dry-run", "--publish"])),
        ["1.1.0+b7 planned", "1.0.0 planned"]
    );
    assert_eq!(outcomes(&backfill(&[])), ["1.1.0+b7 built", "1.0.0 built"]);
    assert_eq!(site(&project), before);
    let published = backfill(&["--publish"]);
    assert_eq!(outcomes(&published), ["1.1.0+b7 published", "1.0.0 published"]);
    assert_eq!(published.stderr.matches("Reusing").count(), 2);
    assert_eq!(checkout(), mine);

    for name in changed(&project, &before) {
        let records = ["checksums.txt", "SUMS", "manifest.json", "provenance.json", "index.json"];
        assert!(records.iter().any(|end| name.ends_with(end)), "{name} changed");
    }
    let grown = project.read("../site/acme-1.0.0-checksums.txt");
    assert!(sums.lines().all(|line| grown.contains(line)));
    let checked = project.sh("cd ../site; sha256sum -c *checksums.txt; sha512sum -c *SUMS");
    assert_eq!(checked.matches("arm64.tar.gz: OK").count(), 2 * 3 * 2);
    assert!(project.path("../site/acme-v1.0.0-linux-arm64.tar.gz.cdx.json").is_file());
    for version in ["1.0.0", "1.1.0"] {
        project.run(&["verify", "--from=../site", "--version", version]).ok();
    }
    project.run(&["audit", "--deep"]).ok();

    let after = site(&project);
    assert!(!project.run(&["publish"]).ok().stderr.contains("Uploaded"));
    assert_eq!(outcomes(&backfill(&["--publish"])), [""; 0]);
    assert_eq!(site(&project), after);

    project.sh("rm ../site/acme-v1.0.0-linux-amd64.tar.gz");
    backfill(&["--publish"]);
    assert_eq!(site(&project), after, "a lost archive is rebuilt to the same bytes");
}

#[test]
fn one_bad_tag_stops_no_other() {
    let project = Project::new(&config(&OLD, &["acme"], SITE));
    for (version, targets) in [
        ("1.0.0", &ALL[..]),
        ("1.1.0", &OLD),
        ("1.2.0", &ALL),
        ("1.3.0", &ALL),
        ("1.4.0", &ALL),
        ("1.5.0", &ALL),
    ] {
        project.sh("rm -rf vendor");
        project.vendor(targets, &["acme"], version).tag(&format!("v{version}")).release(&[]);
        project.run(&["publish"]).ok();
    }
    project
        .run(&["backfill", "--target=linux/arm64"])
        .fails(2, &["release.yaml:2", "add it first"]);
    let targets = [&OLD[..], &["{target: linux/arm64, since: 1.1}"]].concat();
    project.write("release.yaml", config(&targets, &["acme"], SITE));
    project.sh("git tag -d v1.3.0; git tag -f v1.4.0 v1.2.0");
    project.write("../site/acme-v1.5.0-linux-arm64.tar.gz", "somebody's");

    let backfill = project.run(&["backfill", "--publish", "--json"]).fails(
        1,
        &["vendor/linux-arm64/acme", "no tag v1.3.0", "move the tag back", "never replaced"],
    );
    assert_eq!(
        outcomes(&backfill),
        [
            "1.5.0 failed",
            "1.4.0 failed",
            "1.3.0 failed",
            "1.2.0 published",
            "1.1.0 failed",
            "1.0.0 skipped"
        ]
    );
    assert!(backfill.stdout.contains("since: 1.1.0"));
    assert_eq!(project.read("../site/acme-v1.5.0-linux-arm64.tar.gz"), "somebody's");

    project.sh("git tag v1.3.0 v1.5.0~2");
    let again = project
        .run(&["backfill", "--publish", "--json", "--version=1.2..1.3", "--version=1.0.0"])
        .ok();
    assert_eq!(outcomes(&again), ["1.3.0 published", "1.0.0 published"]);
    assert!(again.stderr.contains("filling 1.0.0 because it was named"));
}

#[test]
fn an_old_tag_is_built_with_todays_rust_when_asked() {
    let config = |targets| format!("project: acme\ntargets: [{targets}]\n{SITE}");
    let project = Project::new(&config("linux/amd64-musl"));
    project.write("Cargo.toml", "[package]\nname = 'acme'\nversion = '1.0.0'\nedition = '2021'\n");
    project.write("src/main.rs", "fn main() {}").sh("cargo generate-lockfile --offline");
    project.tag("v1.0.0").release(&[]);
    project.sh("mkdir ../site; cp dist/*.tar.gz ../site");
    project.write("rust-toolchain.toml", "[toolchain]\npath = '/no/longer/there'\n").commit("Pin");
    project.sh("git tag -f v1.0.0; git rm -q rust-toolchain.toml");
    project.write("release.yaml", config("linux/amd64-musl, linux/arm64-musl")).commit("Add arm64");
    let backfill = |more: &[&str]| {
        let mut command = project.command(&[&["backfill", "--publish"], more].concat());
        crate::support::run(command.env_remove("RUSTUP_TOOLCHAIN").env_remove("CARGO"))
    };
    backfill(&[]).fails(1, &["/no/longer/there"]);
    backfill(&["--current-toolchain"]).ok();
    assert!(project.read("../site/acme-1.0.0-manifest.json").contains("\"toolchain\": \"rustc 1."));
}

#[test]
fn a_backfill_that_breaks_off_at_any_write_is_finished_by_a_rerun() {
    let root = tempfile::tempdir().unwrap();
    let server = web::serve(root.path(), 404);
    let proxy = Proxy::before(&server.url);
    let env = [("UP_TOKEN", web::TOKEN), ("CROSSDOCK_RETRIES", "0")];
    let more = format!("publish: [{{http: '{}/site', token_env: UP_TOKEN}}]\n", proxy.url);
    let project = history_with(&["1.0.0"], &more, &env);
    let backfill = || with_env(&project, &["backfill", "--publish", "--target=linux/arm64"], &env);
    crate::support::sh(root.path(), "cp -r site before");
    proxy.take_writes();
    backfill().ok();
    let (writes, whole) = (proxy.take_writes().len(), tree(&root.path().join("site")));
    assert!(writes >= 4);
    for allowed in 0..writes {
        crate::support::sh(root.path(), "rm -r site; cp -r before site");
        let count = AtomicUsize::new(0);
        proxy.set(move |request, upstream| {
            let is_write = !["GET", "HEAD"].contains(&request.method.as_str());
            match is_write && count.fetch_add(1, SeqCst) >= allowed {
                true => Response::new(503, ""),
                false => upstream.pass(request),
            }
        });
        // The last two only end its turn.
        let _ = if allowed + 2 < writes {
            backfill().fails(1, &["a rerun continues"])
        } else {
            backfill().ok()
        };
        proxy.heal();
        backfill().ok();
        assert_eq!(tree(&root.path().join("site")), whole, "after {allowed} writes");
    }
}

#[test]
fn a_frozen_release_is_served_whole_from_another_destination() {
    let forge = GitHub::start();
    forge.state.lock().unwrap().immutable = true;
    let env = [("GITHUB_TOKEN", github::TOKEN)];
    let hub = format!("{{github: acme/app, endpoint: '{}'}}", forge.url);
    let project = history_with(&["1.0.0"], &format!("publish: [{hub}]\n"), &env);
    let refused = with_env(&project, &["backfill", "--publish"], &env);
    assert!(!refused.fails(1, &["immutable", "--to mirror"]).stderr.contains("Building"));

    let more = format!("publish: [{hub}, {{name: mirror, dir: ../site}}]\n");
    project.write("release.yaml", config(&ALL, &["acme"], &more));
    let from = format!("--from=github+{}/acme/app", forge.url);
    with_env(&project, &["backfill", &from, "--to=mirror", "--publish"], &env).ok();
    let audit = project.run(&["audit", "--from=../site", "--deep", "--json"]).ok();
    assert_eq!(rows(&audit), ["1.0.0 present present present present"]);
    project.run(&["verify", "--from=../site"]).ok();
}

#[test]
fn todays_configuration_builds_a_tag_whose_own_cannot() {
    let own = config(&OLD, &["acme"], SITE).replace("{name: acme,", "{targets: amd64, name: acme,");
    let project = Project::new(&own);
    project.vendor(&ALL, &["acme"], "1.0.0").tag("v1.0.0").release(&[]);
    project.run(&["publish"]).ok();
    project.write("release.yaml", config(&ALL, &["acme"], SITE));
    project.run(&["backfill"]).fails(1, &["nothing makes `acme`", "--current-config"]);
    project.run(&["backfill", "--current-config", "--out=../built", "--publish"]).ok();
    project.sh("cmp ../{built/1.0.0,site}/acme-v1.0.0-darwin-arm64.tar.gz");
    project.run(&["audit", "--deep"]).ok();
}

#[test]
fn a_mirror_gets_whole_versions_and_is_audited_on_its_own() {
    let archives = "sbom: true\narchives: [{}, {name: secret}]\n";
    let project = history(&["1.0.0", "1.1.0"], &format!("{archives}{SITE}"));
    project.run(&["backfill", "--version=1.1.0", "--current-config", "--publish"]).ok();
    assert!(project.path("../site/acme-v1.1.0-linux-arm64.tar.gz.cdx.json").is_file());
    let copy = |more: &str| {
        let to = format!("{archives}publish: [{{dir: ../site}}, {{name: m, dir: ../m, {more}}}]\n");
        project.write("release.yaml", config(&ALL, &["acme"], &to)).sh("mkdir -p ../m");
        project.run(&["backfill", "--from=../site", "--to=m", "--publish", "--json"])
    };
    copy("only: acme").fails(1, &["its `only` leaves out"]);
    assert_eq!(project.sh("ls ../m"), "");
    let audit = project
        .run(&["audit", "--version=1.1.0", "--json"])
        .fails(1, &["1.1.0 of acme is missing at"]);
    assert_eq!(audit.json()["ok"], false);

    assert_eq!(outcomes(&copy("").ok()), ["1.1.0 published", "1.0.0 published"]);
    project.run(&["audit", "--from=../m", "--deep"]).ok();
    project.run(&["verify", "--from=../m"]).ok();
}

#[test]
fn host_means_the_flavour_that_the_project_has() {
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", SITE);
    project.write("release.yaml", config(&["linux/amd64-musl"], &["acme"], SITE));
    project.sh("mv vendor/linux-amd64{,-musl}");
    project.tag("v1.0.1").release(&[]);
    for line in ["publish", "audit --target=host", "backfill --target=host"] {
        project.run(&Vec::from_iter(line.split(' '))).ok();
    }
}

#[test]
fn a_copy_has_every_name_and_no_yanked_version() {
    let project = history(&["1.0.0", "1.1.0+b7"], SITE);
    project.run(&["yank", "1.0.0"]).ok();
    let copy = |more: &str, flag: &str| {
        let to = format!(
            "archives: [{{}}]\npublish: [{{dir: ../site}}, {{name: m, dir: ../m, {more}}}]\n"
        );
        project.write("release.yaml", config(&ALL, &["acme"], &to)).sh("mkdir -p ../m");
        outcomes(
            &project
                .run(&["backfill", "--from=../site", "--to=m", "--publish", "--json", flag])
                .ok(),
        )
    };
    assert_eq!(copy("", "--version=1.0.0"), ["1.0.0 skipped"]);
    assert_eq!(copy("only: acme", "--target=linux/amd64"), [""; 0]);
    assert_eq!(project.sh("ls ../m"), "");
    copy("", "--target=linux/amd64");
    project.sh(
        "cmp ../{site,m}/acme-1.1.0-checksums.txt; cmp ../{site,m}/acme-1.1.0+b7-checksums.txt",
    );
}

#[test]
fn a_tag_may_have_a_submodule_and_a_hook_that_leaves_files() {
    let hook = format!("hooks: {{before: [test -f lib/file, touch made]}}\n{SITE}");
    let project = Project::new(&config(&OLD, &["acme"], &hook));
    project.sh("git init -q ../lib; cd ../lib; touch file; git add .; git commit -qm one");
    project.sh("git -c protocol.file.allow=always submodule -q add ../lib lib");
    project.vendor(&ALL, &["acme"], "1.0.0").sh("echo made > .git/info/exclude");
    project.tag("v1.0.0").release(&[]);
    project.run(&["publish"]).ok();
    project.write("release.yaml", config(&ALL, &["acme"], &hook));
    let env = [
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "protocol.file.allow"),
        ("GIT_CONFIG_VALUE_0", "always"),
    ];
    let backfill = with_env(&project, &["backfill", "--publish", "--json"], &env).ok();
    assert_eq!(outcomes(&backfill), ["1.0.0 published"]);
    assert!(!backfill.stderr.contains("will refuse"), "{}", backfill.stderr);
}
