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

/// A link stands in for a volume that ignores letter case.
#[test]
fn install_sh_keeps_the_files_of_a_folder_whose_name_changed_only_in_case() {
    let shop = Shop::new("linux/amd64", "archives: [{binaries: [acme], files: [lib]}]");
    for (version, folder) in [("1.0.0", "Rules"), ("1.1.0", "rules")] {
        let script =
            format!("rm -rf lib; mkdir -p lib/{folder}; echo {version} > lib/{folder}/all.json");
        sh(&shop.path(""), &script);
        shop.publish(version);
    }
    for (change, expected) in [
        ("ln -s Rules rules", "./Rules/all.json:1.1.0\n"),
        (
            "ln -s Rules rules; echo mine > Rules/all.json",
            "./Rules/all.json.saved:mine\n./Rules/all.json:1.1.0\n",
        ),
        ("true", "./rules/all.json:1.1.0\n"),
    ] {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join(".acme/bin/lib");
        with_sh(&shop, home.path(), "1.0.0").ok();
        sh(&folder, change);
        with_sh(&shop, home.path(), "1.1.0").ok();
        assert_eq!(sh(&folder, "grep -r . . | LC_ALL=C sort"), expected, "{change}");
    }
}

fn copes_with_folders_and_links(install: Install) {
    let archive = "{binaries: [acme], bin_dir: bin, files: [etc]}";
    let shop = Shop::new("linux/amd64", &format!("archives: [{archive}]"));
    for (version, file) in [("1.0.0", "rules"), ("1.1.0", "rules/deep/all")] {
        let script = format!(
            "rm -rf etc; mkdir -p $(dirname etc/{file}); echo {version} | tee etc/{file} > etc/app.conf"
        );
        sh(&shop.path(""), &script);
        shop.publish(version);
    }
    let home = tempfile::tempdir().unwrap();
    let root = home.path().join(".acme");
    install(&shop, home.path(), "1.0.0").ok();
    sh(&root, "mv etc/app.conf ../dotfile; ln -s ../../dotfile etc/app.conf");
    install(&shop, home.path(), "1.1.0").ok();
    assert_eq!(
        sh(&root, "cat etc/rules/deep/all; readlink etc/app.conf"),
        "1.1.0\n../../dotfile\n"
    );

    // A file of the user's keeps the folder in place, and the failed install changes nothing.
    sh(&root, "echo mine > etc/rules/own");
    install(&shop, home.path(), "1.0.0").fails(1, &["is a folder"]);
    assert_eq!(
        sh(&root, "cat etc/rules/deep/all etc/rules/own; rm etc/rules/own"),
        "1.1.0\nmine\n"
    );
    install(&shop, home.path(), "1.0.0").ok();
    assert_eq!(sh(&root, "cat etc/rules"), "1.0.0\n");
}

#[test]
fn install_sh_copes_with_folders_and_links() {
    copes_with_folders_and_links(with_sh);
}

#[test]
#[ignore = "needs pwsh"]
fn install_ps1_copes_with_folders_and_links() {
    copes_with_folders_and_links(with_powershell);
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

fn replaces_another_installers_files(install: Install) {
    let archive = "{name: acme, binaries: [acme], bin_dir: bin, files: [bin, lib, etc]}";
    let shop = Shop::new("linux/amd64", &format!("archives: [{archive}]"));
    let fill = |version: &str| {
        format!(
            "mkdir -p bin lib etc; for f in bin/helper lib/run.js etc/acme.conf; do echo {version} > $f; done"
        )
    };
    let home = tempfile::tempdir().unwrap();
    sh(home.path(), &format!("mkdir .acme; cd .acme; {}", fill("theirs")));
    for version in ["1.0.0", "1.1.0"] {
        sh(&shop.path(""), &fill(version));
        shop.publish(version);
        install(&shop, home.path(), version).ok();
        assert_eq!(
            sh(&home.path().join(".acme"), "LC_ALL=C; grep . bin/h* lib/* etc/*"),
            format!(
                "bin/helper:{version}\nbin/helper.saved:theirs\nlib/run.js:{version}\nlib/run.js.saved:theirs\n\
                 etc/acme.conf:theirs\netc/acme.conf.new:{version}\n"
            )
        );
    }
}

#[test]
fn install_sh_replaces_another_installers_files() {
    replaces_another_installers_files(with_sh);
}

#[test]
#[ignore = "needs pwsh"]
fn install_ps1_replaces_another_installers_files() {
    replaces_another_installers_files(with_powershell);
}

fn leaves_another_projects_archive_of_the_same_name(install: Install) {
    let home = tempfile::tempdir().unwrap();
    let shops = [("one", "acme"), ("two", "acme-language-calc")].map(|(project, program)| {
        let settings = format!(
            "project: {project}\narchives: [{{name: cli, binaries: [{program}], files: [README.md]}}]\n\
             installers: {{name_template: acme-install, folders: [~/.local/bin]}}"
        );
        let shop = Shop::new("linux/amd64", &settings);
        shop.publish("1.0.0");
        shop
    });
    for shop in shops.iter().cycle().take(4) {
        assert_eq!(install(shop, home.path(), "1.0.0").ok().stderr, "");
    }
    assert_eq!(
        sh(&home.path().join(".local"), "LC_ALL=C; echo bin/* share/cli*/*"),
        "bin/acme bin/acme-language-calc share/cli.two/README.md share/cli/README.md\n"
    );
}

#[test]
fn install_sh_leaves_another_projects_archive_of_the_same_name() {
    leaves_another_projects_archive_of_the_same_name(with_sh);
}

#[test]
#[ignore = "needs pwsh"]
fn install_ps1_leaves_another_projects_archive_of_the_same_name() {
    leaves_another_projects_archive_of_the_same_name(with_powershell);
}

fn installs_no_other_archive_in_place_of_its_own(install: Install) {
    let shop = Shop::new("linux/amd64", "archives: [{name: tools, binaries: [acme]}]");
    shop.publish("1.0.0");
    shop.configure(
        "archives: [{name: tools, binaries: [acme]}, {name: acme, binaries: [acme-language-calc], files: [etc]}]\n\
         installers: {each: true, archive: tools}",
    );
    sh(&shop.path(""), "mkdir etc; echo ours > etc/acme.env");
    shop.publish("1.1.0");
    let home = tempfile::tempdir().unwrap();
    install(&shop, home.path(), "1.1.0").ok();
    install(&shop, home.path(), "1.0.0").fails(1, &["acme 1.0.0 has no acme"]);
    assert_eq!(sh(home.path(), "cd .acme/bin; echo *"), "acme-language-calc etc\n");

    // Without `bin_dir`, a folder of settings lies beside the programs.
    sh(home.path(), "echo mine > .acme/bin/etc/acme.env");
    install(&shop, home.path(), "1.1.0").ok();
    assert_eq!(sh(home.path(), "cat .acme/bin/etc/acme.env"), "mine\n");

    // The installer under the usual name stays, though no archive has that name any more.
    let calc = "{name: calc, binaries: [acme-language-calc]}";
    for (version, main) in [("2.0.0", "acme"), ("3.0.0", "acme-cli")] {
        shop.configure(&format!(
            "archives: [{{name: {main}, binaries: [acme]}}, {calc}]\n\
             installers: {{each: true, archive: {main}}}\nretired: [tools, acme]"
        ));
        shop.publish(version);
    }
    let home = tempfile::tempdir().unwrap();
    install(&shop, home.path(), "3.0.0").ok();
    assert_eq!(sh(home.path(), "cd .acme/bin; echo *"), "acme\n");
}

#[test]
fn install_sh_installs_no_other_archive_in_place_of_its_own() {
    installs_no_other_archive_in_place_of_its_own(with_sh);
}

#[test]
#[ignore = "needs pwsh"]
fn install_ps1_installs_no_other_archive_in_place_of_its_own() {
    installs_no_other_archive_in_place_of_its_own(with_powershell);
}

fn puts_a_plugin_where_pulumi_looks(install: Install) {
    let archive = "{name: pulumi-resource-aws-native, binaries: [acme], layout: pulumi-plugin, files: [README.md]}";
    let shop = Shop::new("linux/amd64", &format!("archives: [{archive}]"));
    sh(&shop.path(""), "echo About > README.md");
    let home = tempfile::tempdir().unwrap();
    for version in ["1.0.0", "1.1.0", "1.0.0"] {
        if !shop.site(&format!("acme-{version}-manifest.json")).exists() {
            shop.publish(version);
        }
        assert_eq!(install(&shop, home.path(), version).ok().stderr, "");
    }
    assert_eq!(
        sh(
            home.path(),
            "LC_ALL=C; test ! -e .acme; cd .pulumi/plugins; ls -A; */acme; ls -d *1.1.0/[Ra]*"
        ),
        "resource-aws-native-v1.0.0\nresource-aws-native-v1.1.0\nacme 1.0.0\n\
         resource-aws-native-v1.1.0/README.md\nresource-aws-native-v1.1.0/acme\n"
    );
}

#[test]
fn install_sh_puts_a_plugin_where_pulumi_looks() {
    puts_a_plugin_where_pulumi_looks(with_sh);
}

#[test]
#[ignore = "needs pwsh"]
fn install_ps1_puts_a_plugin_where_pulumi_looks() {
    puts_a_plugin_where_pulumi_looks(with_powershell);
}

#[test]
fn install_sh_leaves_a_programs_own_scripts_where_it_looks_for_them() {
    let archive = "{name: acme, binaries: [acme], bin_dir: bin, files: [lib, shell, completions]}";
    let shop = Shop::new("linux/amd64", &format!("archives: [{archive}]"));
    sh(
        &shop.path(""),
        "mkdir lib shell completions; touch lib/acme.zsh lib/rules.1 shell/_acme.py shell/acme.bash completions/acme.fish",
    );
    shop.publish("1.0.0");
    let home = tempfile::tempdir().unwrap();
    with_sh(&shop, home.path(), "1.0.0").ok();
    assert_eq!(
        sh(&home.path().join(".acme"), "find * -type f ! -name '.*' | LC_ALL=C sort | xargs"),
        "bin/acme lib/acme.zsh lib/rules.1 share/bash-completion/completions/acme \
         share/fish/vendor_completions.d/acme.fish shell/_acme.py shell/acme.bash\n"
    );
}
