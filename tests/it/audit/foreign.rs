//! Releases that another tool made: audited, adopted, and backfilled in their own style.

use super::{ALL, SITE, changed, config, outcomes, rows, site};
use crate::support::loopback::Response;
use crate::support::proxy::Proxy;
use crate::support::{Project, crossdock, run, web};

/// Two versions in GoReleaser's old style, from before release.yaml and a second program.
fn project() -> Project {
    let project = Project::new("");
    project.sh("rm release.yaml; mkdir ../site");
    for version in ["1.0.0", "1.1.0"] {
        project.vendor(&ALL, &["acme"], version).tag(&format!("v{version}")).sh(&format!(
            r#"for os in Linux Darwin; do
              name=acme_{version}_${{os}}_x86_64; mkdir -p ../$name/bin
              cp vendor/$(echo $os | tr LD ld)-amd64/acme ../$name/bin; echo {version} $os > '../'$name'/READ {{{{ME'
              tar -czf ../site/$name.tar.gz -C .. $name
            done
            cd ../site; sha256sum -b acme_{version}_[LD]* | sort -r -k2 > acme_{version}_checksums.txt
            for file in acme_{version}_*.gz; do sha256sum $file | cut -c1-64 > $file.sha256; done"#
        ));
    }
    let more = format!("archives: [{{files: [NEW.md]}}]\n{SITE}");
    project.write("release.yaml", config(&ALL, &["acme", "acme-new"], &more)).write("NEW.md", "");
    project.vendor(&ALL, &["acme-new"], "2.0.0").commit("Move to crossdock");
    project
}

const GAPS: [&str; 2] =
    ["1.1.0 present present missing missing", "1.0.0 present present missing missing"];

#[test]
fn they_are_found_in_a_listing_or_on_a_page() {
    let project = project();
    let audit = project.run(&["audit", "--json"]).fails(1, &[]);
    assert_eq!(rows(&audit), GAPS);
    assert!(audit.stdout.contains("acme_1.0.0_Darwin_arm64.tar.gz"));

    let server = web::serve(&project.path("../site"), 404);
    let (proxy, names) = (Proxy::before(&server.url), site(&project));
    let elsewhere = |from: &str| {
        let args = ["audit", "--json", "--target", &ALL.join(","), "--from", from];
        run(&mut crossdock(&project.path(".."), &args))
    };
    assert_eq!(rows(&elsewhere("site")), GAPS);
    elsewhere(&proxy.url).fails(2, &["--project"]);
    proxy.set(move |request, upstream| match request.path() {
        "/" => {
            Response::new(200, String::from_iter(names.keys().map(|n| format!("<a href=\"{n}\">"))))
        }
        _ => upstream.pass(request),
    });
    assert_eq!(rows(&elsewhere(&proxy.url)), GAPS);
}

#[test]
fn without_a_listing_the_name_template_is_tried_for_each_tag() {
    let project = project();
    let archives = "archives: [{name_template: 'acme_{{ version }}_{{ os | title }}_{{ arch }}', \
                    rename: {amd64: x86_64}}]\n";
    project.write("release.yaml", config(&ALL, &["acme"], archives)).tag("v3.0.0");
    let server = web::serve(&project.path("../site"), 403);
    assert_eq!(rows(&project.run(&["audit", "--json", "--from", &server.url])), GAPS);
}

#[test]
fn a_program_for_another_platform_is_found_deep_and_never_adopted() {
    let project = project();
    project.sh("cd ../site; cp acme_1.0.0_Darwin_x86_64.tar.gz acme_1.0.0_Darwin_arm64.tar.gz");
    let audit = ["audit", "--json", "--target=darwin/arm64", "--version=1.0.0"];
    project.run(&audit).ok();
    let deep = project.run(&[&audit[..], &["--deep"]].concat()).fails(1, &[]);
    assert_eq!(rows(&deep), ["1.0.0 wrong"]);
    assert!(deep.stdout.contains("is a program for darwin/amd64"));

    let before = site(&project);
    project.run(&["adopt", "--dry-run"]).fails(1, &["darwin/amd64"]);
    assert_eq!(site(&project), before);
    let adopt = project.run(&["adopt", "--json"]).fails(1, &["darwin/amd64"]);
    assert_eq!(outcomes(&adopt), ["1.1.0 adopted", "1.0.0 failed"]);
    let added = site(&project).into_keys().filter(|name| !before.contains_key(name));
    let added = Vec::from_iter(added.filter(|name| !name.starts_with('.')));
    assert_eq!(added, ["acme-1.1.0-manifest.json", "acme-index.json"]);
    assert_eq!(changed(&project, &before), [""; 0]);
    project.run(&["verify", "--from=../site", "--version=1.1.0"]).ok();
    assert_eq!(outcomes(&project.run(&["adopt", "--json", "--version=1.1"]).ok()), [""; 0]);
}

#[test]
fn a_backfill_keeps_the_versions_own_names_and_contents() {
    let project = project();
    let sums = project.read("../site/acme_1.0.0_checksums.txt");
    project.write("../site/acme_1.0.0_checksums.txt.sig", "by a key that is not here");
    let before = site(&project);
    let backfill = project.run(&["backfill", "--publish", "--json"]);
    let backfill = backfill.fails(1, &["acme_1.0.0_checksums.txt.sig would no longer hold"]);
    assert_eq!(outcomes(&backfill), ["1.1.0 published", "1.0.0 failed"]);
    assert_eq!(changed(&project, &before), ["acme_1.1.0_checksums.txt"]);
    project.sh("rm ../site/*.sig");
    project.run(&["backfill", "--publish"]).ok();

    assert!(project.read("../site/acme_1.0.0_checksums.txt").starts_with(&sums));
    let inside =
        project.sh("cd ../site; sha256sum -c --quiet acme_1.0.0_checksums.txt *arm64*.sha256
        cd ..; tar -xvf site/acme_1.0.0_Darwin_arm64.tar.gz | grep -v '/$'
        cat acme_1.0.0_Darwin_arm64/READ*");
    assert_eq!(
        inside,
        "acme_1.0.0_Darwin_arm64/READ {{ME\nacme_1.0.0_Darwin_arm64/bin/acme\n1.0.0 Darwin\n"
    );
    project.run(&["audit", "--deep"]).ok();
    project.run(&["verify", "--from=../site", "--version=1.0.0"]).ok();
}

#[test]
fn a_version_with_a_build_part_gains_the_name_without_it() {
    let project = Project::new(&config(&ALL[..1], &["acme"], SITE));
    project.vendor(&ALL[..1], &["acme"], "1.0.0").sh(
        "mkdir ../site; tar -czf ../site/acme-v1.0.0+b7-linux-amd64.tar.gz -C vendor/linux-amd64 acme",
    );
    assert_eq!(outcomes(&project.run(&["adopt", "--json"]).ok()), ["1.0.0+b7 adopted"]);
    project.sh("cmp ../site/acme-v1.0.0{+b7,}-linux-amd64.tar.gz");
    assert_eq!(rows(&project.run(&["audit", "--json"]).ok()), ["1.0.0+b7 present"]);
}

#[test]
#[ignore = "needs minisign"]
fn an_adopted_version_verifies_and_keeps_its_style_of_checksums() {
    let project = project();
    project.sh(
        "minisign -G -W -p ../key.pub -s ../key
        cd ../site; rm *_checksums.txt
        for os in Linux Darwin; do sha256sum *1.1.0_$os*.gz > acme_1.1.0_${os}_checksums.txt; done",
    );
    let sign = "sign: {with: minisign, key: ../key, public_key: ../key.pub}\n";
    project.write("release.yaml", project.read("release.yaml") + sign);
    project.run(&["adopt", "--version=1.1.0", "--trust-unsigned"]).ok();
    project.run(&["verify", "--from=../site"]).ok();
    project.run(&["backfill", "--version=1.1.0", "--publish"]).ok();
    project.sh("cd ../site; sha256sum -c *arm64.tar.gz.sha256");

    project.write("../site/acme_1.1.0_Linux_x86_64.tar.gz.sha256", "0".repeat(64));
    let audit = project.run(&["audit", "--version=1.1.0", "--json"]).fails(1, &[]);
    assert_eq!(rows(&audit), ["1.1.0 wrong present present present"]);
}

#[test]
fn a_program_may_have_the_version_in_its_name_but_no_link_beside_it() {
    let named = config(&ALL, &["acme"], SITE).replace("name: acme", "name: 'acme_v{{ version }}'");
    let project = Project::new(&named);
    project
        .vendor(&ALL, &["acme"], "1.0.0")
        .tag("v1.0.0")
        .sh("mkdir ../site ../in; cp vendor/linux-amd64/acme ../in/acme_v1.0.0");
    let backfill = |more: &str| {
        project.sh(&format!(
            "cd ../in; {more} tar -czf ../site/acme_1.0.0_linux_amd64.tar.gz *; rm -f ls"
        ));
        project.run(&["backfill", "--target=linux/arm64", "--out=../built"])
    };
    backfill("ln -s acme_v1.0.0 ls;").fails(1, &["holds the link \"ls\""]);
    backfill("").ok();
    assert_eq!(project.sh("tar -tf ../built/1.0.0/*arm64.tar.gz"), "acme_v1.0.0\n");
}

#[test]
#[ignore = "needs minisign and cosign"]
fn adopting_adds_the_signatures_that_are_missing_and_keeps_the_other() {
    let project = project();
    project
        .sh("cd ..; minisign -G -W -p key.pub -s key; COSIGN_PASSWORD=p cosign generate-key-pair
         minisign -S -s key -m site/acme_1.1.0_checksums.txt");
    let theirs = project.read("../site/acme_1.1.0_checksums.txt.minisig");
    let sign = "sign: [{with: minisign, key: ../key, public_key: ../key.pub}, \
                {with: cosign, key: ../cosign.key, public_key: ../cosign.pub}]\n";
    project.write("release.yaml", project.read("release.yaml") + sign);
    project.sh("COSIGN_PASSWORD=p $CROSSDOCK adopt --version=1.1.0 --trust-unsigned");
    project.run(&["verify", "--from=../site"]).ok();
    assert_eq!(project.read("../site/acme_1.1.0_checksums.txt.minisig"), theirs);
}
