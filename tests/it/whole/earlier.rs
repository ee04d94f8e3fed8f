//! Repositories and their ledgers, as an earlier crossdock wrote them.

use super::crossdock;
use crate::linux::{UserMachine, key};
use crate::support::{Project, web};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/whole/first-repositories");

#[test]
#[ignore = "needs gpg, rpmbuild and the runner's files"]
fn they_open_and_a_version_that_was_yanked_comes_back() {
    let project = Project::new("");
    project.sh(&format!("cp '{STORED}'/project/* .; cp -r '{STORED}/site' ..; chmod -R u+w ..; cp ../site/acme-key.asc ../old.pub"));
    for version in ["1.0.0", "1.1.0"] {
        project.sh(&format!("cd ..; $CROSSDOCK verify --from site --version {version}"));
    }
    key(&project, "acme", "ed25519");
    let server = web::serve(&project.path("../site"), 404);
    let settings = project
        .read("release.yaml")
        .replace("http://127.0.0.1:8080", &format!("{}, former_keys: ../old.pub", server.url));
    project.write("release.yaml", settings).tag("v1.2.0").release(&[]);
    let user = UserMachine::with_dnf(&project);
    let report = crossdock(&project, "publish --json").ok().json();
    ["apt", "dnf"].iter().for_each(|manager| user.follow(&report, manager));
    assert_eq!([user.apt_offers(), user.dnf_offers()], [["1.0.0", "1.2.0"]; 2]);
    crossdock(&project, "yank 1.1.0 --undo").ok();
    assert_eq!([user.apt_offers(), user.dnf_offers()], [["1.0.0", "1.1.0", "1.2.0"]; 2]);
    crossdock(&project, "audit").ok();
}
