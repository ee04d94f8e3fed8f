//! What both installers do with the user's own files, a yanked version and an unusual name.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::powershell::pwsh;
use super::shop::{Says, Shop};
use crate::support::{Run, run, sh};

type Install = fn(&Shop, &Path, &str) -> Run;

fn with_sh(shop: &Shop, home: &Path, version: &str) -> Run {
    let mut shell = Command::new("sh");
    shell.arg(shop.site("acme-install.sh")).env("HOME", home);
    run(shell.args(["--silent", "--target", "linux/amd64", "--version", version]))
}

fn with_powershell(shop: &Shop, home: &Path, version: &str) -> Run {
    let args = ["-Silent", "-Target", "linux/amd64", "-Version", version];
    run(pwsh(home).arg("-File").arg(shop.site("acme-install.ps1")).args(args))
}

fn keeps_the_users_files(install: Install) {
    let archive = "{name: My App, name_template: 'app-{{ version }}', binaries: [acme], bin_dir: bin, files: [etc]}";
    let shop = Shop::new("linux/amd64", &format!("archives: [{archive}]"));
    for (version, names) in [("1.0.0", "app plain dropped stale"), ("1.1.0", "app plain added")] {
        let script = format!(
            "rm -rf etc; mkdir etc; for n in {names}; do echo {version} > etc/$n.conf; done"
        );
        sh(&shop.path(""), &script);
        shop.publish(version);
    }
    for has_digests in [true, false] {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join(".acme");
        assert_eq!(install(&shop, home.path(), "1.0.0").ok().stderr, "");
        if !has_digests {
            sh(&root, "rm share/*/.digests; touch -d '1 minute ago' share/*/.installed");
        }
        sh(
            &root,
            "for file in etc/{app,dropped,added,own}.conf bin/acme; do echo mine > $file; done",
        );
        for round in 0..2 {
            let said = install(&shop, home.path(), "1.1.0").ok().says("etc/app.conf is kept");
            if round == 0 {
                said.says("etc/dropped.conf is kept")
                    .says("etc/added.conf.new")
                    .says("as bin/acme.saved");
            }
            assert_eq!(
                sh(&root, "LC_ALL=C; grep . etc/* bin/acme.*"),
                "etc/added.conf:mine\netc/added.conf.new:1.1.0\netc/app.conf:mine\netc/app.conf.new:1.1.0\n\
                 etc/dropped.conf:mine\netc/own.conf:mine\netc/plain.conf:1.1.0\nbin/acme.saved:mine\n"
            );
            assert!(
                fs::read(root.join("bin/acme")).unwrap()
                    == crate::support::program("linux/amd64", "1.1.0")
            );
        }
    }
    let home = tempfile::tempdir().unwrap();
    shop.crossdock("yank 1.1.0").ok();
    install(&shop, home.path(), "1.1.0").ok().says("acme 1.1.0 is yanked");
    assert_eq!(install(&shop, home.path(), "1.0.0").ok().stderr, "");
}

#[test]
fn install_sh_keeps_the_users_files() {
    keeps_the_users_files(with_sh);
}

#[test]
#[ignore = "needs pwsh"]
fn install_ps1_keeps_the_users_files() {
    keeps_the_users_files(with_powershell);
}

#[test]
fn installers_outlive_the_yank_of_the_only_version_that_has_them() {
    let shop = Shop::new("linux/amd64", "");
    shop.publish("1.0.0");
    shop.edit_manifest("1.0.0", |manifest| {
        manifest["artifacts"].as_array_mut().unwrap().retain(|file| file["kind"] != "installer");
    });
    shop.publish("1.1.0");
    assert!(!shop.crossdock("yank 1.1.0").ok().stdout.contains("install"));
    let home = tempfile::tempdir().unwrap();
    with_sh(&shop, home.path(), "latest").ok();
    let installed = fs::read(home.path().join(".acme/bin/acme")).unwrap();
    assert!(installed == crate::support::program("linux/amd64", "1.0.0"));
}
