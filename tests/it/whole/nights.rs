//! What `--keep` deletes.

use super::{LINUX, acme, beta, crossdock};
use crate::support::loopback::Response;
use crate::support::proxy::Proxy;
use crate::support::{Project, program, run, web};

fn night(project: &Project) -> String {
    project.commit("A night").release(&[]);
    project.manifest()["version"].as_str().unwrap().to_owned()
}

#[test]
fn a_file_that_another_project_shares_stays() {
    let site = tempfile::tempdir().unwrap();
    let more = format!(
        "archives: {{name: shared, binaries: acme}}\npublish: {{dir: '{}'}}",
        site.path().display()
    );
    let first = acme(&more);
    let old = night(&first);
    crossdock(&first, "publish --channel nightly").ok();
    let second = beta(&more);
    second
        .write_executable("vendor/linux-amd64/acme", program(LINUX[0], "1.0.0"))
        .release(&["--version", &old]);
    crossdock(&second, "publish --channel nightly").ok();
    night(&first);
    crossdock(&first, "publish --channel nightly --keep 1").ok();
    let channel = site.path().join("channels/nightly");
    assert!(!channel.join(format!("acme-{old}-manifest.json")).exists());
    crossdock(&second, &format!("verify --from {} --version {old}", channel.display())).ok();
}

#[test]
fn a_night_that_broke_off_goes_and_the_requests_grow_as_the_snapshots_do() {
    let site = tempfile::tempdir().unwrap();
    let server = web::serve(site.path(), 404);
    let proxy = Proxy::before(&server.url);
    let project = acme(&format!("publish: {{http: '{}', token_env: TOKEN}}", proxy.url));
    let publish = |keep: &str| {
        run(project
            .command(&["publish", "--channel", "nightly", "--keep", keep])
            .env("TOKEN", web::TOKEN))
    };
    let broken = night(&project);
    proxy.set(|request, upstream| {
        match request.method == "PUT" && request.path().ends_with("manifest.json") {
            true => Response::new(400, "not tonight"),
            false => upstream.pass(request),
        }
    });
    publish("9").fails(1, &["not tonight"]);
    proxy.heal();
    let mentions = || {
        project
            .sh(&format!("cd {}; ls -R; cat channels/*/*.txt", site.path().display()))
            .contains(&broken)
    };
    assert!(mentions());
    for _ in 0..8 {
        night(&project);
        publish("9").ok();
    }
    assert!(!mentions());
    proxy.take_requests();
    publish("1").ok();
    // Each write of it costs as much as there are snapshots.
    assert_eq!(proxy.take_writes().iter().filter(|it| it.ends_with("acme-index.json")).count(), 1);
}

#[test]
#[ignore = "needs pwsh"]
fn a_channels_own_installer_installs_from_that_channel() {
    let project = Project::new("");
    let server = crate::support::web::serve(&project.path("../site"), 404);
    let settings = format!("publish: {{dir: ../site, url: '{}'}}", server.url);
    crossdock(super::release_next(&project, &super::LINUX, "1.0.0", &settings), "publish").ok();
    super::release_next(&project, &super::LINUX, "1.1.0-rc.1", &settings);
    crossdock(&project, "publish --channel beta").ok();
    for (folder, version) in [("", "1.0.0"), ("channels/beta", "1.1.0-rc.1")] {
        let said = project.sh(&format!(
            "export HOME=$PWD/../home; cd ../site/{folder}
             cat acme-install.sh | sh -s -- --target linux/amd64 2>&1
             pwsh -NoProfile -File acme-install.ps1 -Target linux/amd64"
        ));
        assert_eq!(said.matches(&format!("Installed acme {version} ")).count(), 2, "{said}");
        for command in ["smoke", "verify"] {
            crossdock(&project, &format!("{command} --from {}/{folder}", server.url)).ok();
        }
    }
}

#[test]
fn a_yanked_snapshot_is_not_one_of_those_that_are_kept() {
    let project = super::acme("publish: {dir: ../site}");
    let night = |number: usize| {
        project.write("night", number.to_string()).commit("A night");
        project.sh("$CROSSDOCK release --snapshot; $CROSSDOCK publish --channel nightly --keep 2");
        project.manifest()["version"].as_str().unwrap().to_owned()
    };
    let good = night(1);
    for number in [2, 3] {
        crossdock(&project, &format!("yank {} --channel nightly", night(number))).ok();
    }
    assert_eq!(project.read("../site/channels/nightly/acme-latest-version"), good);
}

#[test]
fn a_yanked_release_arrives_yanked_in_a_channel() {
    let project = super::acme("publish: {dir: ../site}");
    project.sh("$CROSSDOCK release; $CROSSDOCK publish; $CROSSDOCK yank 1.0.0; $CROSSDOCK publish --channel edge");
    assert!(!project.path("../site/channels/edge/acme-latest-version").exists());
    crossdock(&project, "yank 1.0.0 --undo").ok();
    assert_eq!(project.read("../site/channels/edge/acme-latest-version"), "1.0.0");
}
