//! The published sample suite, installed from a web server and used on three platforms.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::shop::flip_a_bit;
use crate::support::{Project, Run, crossdock, run, sample_suite, web};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
#[ignore = "needs curl, pwsh, qemu and wine"]
fn it_installs_and_downloads_a_provider_natively_under_qemu_and_under_wine() {
    let project =
        Project::new(&format!("extends: '{ROOT}/release.yaml'\npublish: [{{dir: site}}]\n"));
    run(project.command(&["publish", "--channel", "nightly", "--out"]).arg(sample_suite())).ok();
    let server = web::serve(&project.path("site"), 403);
    let smoke = |targets: &str| -> Run {
        let from = format!("{}/channels/nightly", server.url);
        run(&mut crossdock(
            Path::new(ROOT),
            &["smoke", "--json", "--from", &from, "--target", targets, "--require", targets],
        ))
    };

    let report = smoke("linux/amd64,linux/arm64,windows/amd64").ok().json();
    for (target, runner) in
        report["targets"].as_array().unwrap().iter().zip(["native", "qemu", "wine"])
    {
        let checks = target["checks"].as_array().unwrap();
        let ran: Vec<&Value> = checks
            .iter()
            .filter(|check| check["status"] == "ran")
            .map(|check| &check["name"])
            .collect();
        assert_eq!((&target["runner"], ran.len()), (&runner.into(), 6), "{target:#}");
        assert_eq!(ran[5], "script plugins");
        assert!(
            checks[1]["detail"].as_str().unwrap().starts_with("through acme-install."),
            "{target:#}"
        );
    }

    let version = report["version"].as_str().unwrap();
    let file = |arch: &str| {
        project.path(&format!(
            "site/channels/nightly/acme-resource-random-v{version}-linux-{arch}.tar.gz"
        ))
    };
    let both_notice = |words: &str| {
        smoke("linux/arm64").fails(1, &["install acme-resource-random", "script plugins", words])
    };
    flip_a_bit(&file("arm64"));
    both_notice("is corrupt");
    fs::copy(file("amd64"), file("arm64")).unwrap();
    both_notice("is corrupt");
    fs::remove_file(file("arm64")).unwrap();
    both_notice("403");
}

#[test]
#[ignore = "needs qemu"]
fn its_image_runs_under_qemu() {
    let args =
        ["smoke", "--json", "--target", "linux/arm64", "--from", sample_suite().to_str().unwrap()];
    let report = run(&mut crossdock(Path::new(ROOT), &args)).ok().json();
    let checks = report["targets"][0]["checks"].as_array().unwrap();
    assert!(
        checks
            .iter()
            .any(|check| check["name"] == "run acme in image acme" && check["status"] == "ran"),
        "{report:#}"
    );
}
