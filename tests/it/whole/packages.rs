//! Packages that their package managers would not install, or not together.

use super::{BOTH, LINUX, MAINTAINER, acme, release_next};
use crate::linux::key;
use crate::support::{Project, run};

#[test]
#[ignore = "needs dpkg and rpm"]
fn a_relation_to_another_own_package_has_that_ones_version() {
    let project = acme(&format!(
        "packages:
  - {{formats: [deb, rpm], {MAINTAINER}, epoch: 2, release: 3, depends: ['acme-data = {{{{ version }}}}']}}
  - {{formats: [deb, rpm], {MAINTAINER}, name: '{{{{ project }}}}-data', release: 5, bin_dir: /opt/data}}"
    ));
    project.release(&[]);
    assert!(project.sh("dpkg-deb -f dist/acme-v*.deb Depends").contains("acme-data (= 1.0.0-5)"));
    assert!(project.sh("rpm -qpR dist/acme-v*.rpm").contains("acme-data = 1.0.0-5\n"));
}

#[test]
fn an_epoch_that_an_apk_cannot_have_is_named() {
    let said = acme("packages: {formats: apk, epoch: 1}").run(&["plan"]).ok().stderr;
    assert!(said.contains("apk has no epoch"), "{said}");
}

#[test]
fn paths_that_no_system_holds_and_files_that_multiply_are_refused() {
    let long = "a".repeat(256);
    let deep = "a/".repeat(2100);
    for more in [
        format!("folders: [/opt/{long}]"),
        format!("folders: [/opt/{deep}]"),
        format!("links: {{/opt/{long}: acme}}"),
        format!("links: {{/opt/link: {deep}}}"),
    ] {
        let project = acme(&format!("packages: {{formats: deb, {MAINTAINER}, {more}}}"));
        project.run(&["plan"]).fails(2, &["over the limit"]);
    }
    let entry =
        |n| format!("- {{name: '{{{{ file }}}}.{n}', each: [archive, file], command: ['true']}}\n");
    let project = acme(&format!("files:\n{}", String::from_iter((0..20).map(entry))));
    let said = project.sh("ulimit -v 1500000; $CROSSDOCK plan 2>&1 || true");
    assert!(said.contains("limit of 100000 steps"), "{said:.300}");
}

#[test]
#[ignore = "needs gpg"]
fn parts_that_were_signed_with_different_keys_are_not_merged() {
    let more = "packages: {formats: rpm, key: '{{ env.KEY }}'}\n";
    let project = Project::prebuilt(&BOTH, &["acme"], "1.0.0", more);
    for (name, target) in ["one", "two"].into_iter().zip(BOTH) {
        key(&project, name, "ed25519");
        let mut release =
            project.command(&["release", "--target", target, "--out", &format!("../part-{name}")]);
        run(release.env("KEY", format!("../{name}.key"))).ok();
    }
    let mut merge = project.command(&["merge", "../part-one", "../part-two"]);
    run(merge.env("KEY", "../one.key")).fails(1, &["give every machine the same `key`"]);
}

#[test]
fn the_work_folder_does_not_grow_with_each_version() {
    let more = format!("packages: {{formats: [deb, rpm, apk, wheel, npm], {MAINTAINER}}}");
    let project = Project::new("");
    let files = |version| {
        release_next(&project, &LINUX, version, &more).sh("find .crossdock -type f | wc -l")
    };
    assert_eq!(files("1.0.0"), files("1.1.0"));
}
