//! install.ps1, in real PowerShell.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::shop::{Says, Shop};
use crate::support::{program, run};

/// As an x86 shell on an ARM64 machine sees it.
pub fn pwsh(home: &Path) -> Command {
    let mut pwsh = Command::new("pwsh");
    pwsh.args(["-NoProfile", "-NonInteractive"]).env("HOME", home);
    pwsh.envs([("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off")]);
    pwsh.envs([("PROCESSOR_ARCHITECTURE", "x86"), ("PROCESSOR_ARCHITEW6432", "ARM64")]);
    pwsh
}

#[test]
#[ignore = "needs pwsh"]
fn it_installs_upgrades_and_refuses() {
    let shop = Shop::new("windows/amd64, {target: windows/arm64, since: 1.1.0}", "");
    ["1.0.0", "1.1.0"].iter().for_each(|version| shop.publish(version));
    shop.configure("archives: [{binaries: [acme], files: [README.md], wrap: true}]");
    shop.publish("2.0.0+b7");
    let home = tempfile::Builder::new().prefix("it's [home]").tempdir().unwrap();
    let root = |path: &str| home.path().join(".acme").join(path);
    let has = |version, target| {
        assert!(fs::read(root("bin/acme.exe")).unwrap() == program(target, version), "{version}")
    };
    let install = |args: &str| {
        run(pwsh(home.path()).arg("-File").arg(shop.site("acme-install.ps1")).args(args.split(' ')))
    };

    install("-Version 1.0.0 -Silent")
        .ok()
        .says("under x64 emulation")
        .says("for -Version: 2.0.0+b7 1.1.0");
    has("1.0.0", "windows/amd64");
    install("-Version 1.1.0 -Plugin random").ok();
    shop.corrupt("acme-v1.1.0-windows-arm64.zip");
    install("-Version v1.1.0").fails(1, &["is corrupt"]);
    install("-Channel ../x").fails(2, &["is not a channel"]);

    // A folder in the way of the last file undoes the files before it.
    fs::remove_file(root("share/acme/.installed"))
        .and_then(|()| fs::create_dir(root("share/acme/.installed")))
        .and_then(|()| fs::write(root("share/acme/.installed/mine"), ""))
        .unwrap();
    install("-Version latest").fails(1, &["is a folder"]);
    has("1.0.0", "windows/amd64");
    fs::remove_dir_all(root("share/acme/.installed")).unwrap();
    install("-Version 1.0.0").ok();

    let piped =
        format!("irm {}/acme-install.ps1 | iex; \"then $ErrorActionPreference\"", shop.url());
    run(pwsh(home.path()).args(["-Command", &piped])).ok().says("then Continue");
    has("2.0.0+b7", "windows/arm64");
    let exists =
        ["bin/acme-resource-random.exe", "share/acme/README.md", "bin/acme-language-calc.exe"]
            .map(|path| root(path).exists());
    assert_eq!(exists, [true, true, false]);
    assert_eq!(fs::read_dir(root("")).unwrap().count(), 2, "only bin and share");

    shop.configure("archives: [{binaries: [acme], format: binary}]");
    shop.publish("3.0.0");
    install("-Target windows/x64").ok();
    has("3.0.0", "windows/amd64");

    let files = "[{src: README.md, dst: docs/guide.md}]";
    shop.configure(&format!("archives: [{{binaries: [acme], bin_dir: usr/bin, files: {files}}}]"));
    shop.publish("4.0.0");
    install("-Silent").ok();
    assert!(root("share/acme/docs/guide.md").is_file());
}
