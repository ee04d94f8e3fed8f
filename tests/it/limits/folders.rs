//! No name, link or archive leads to a write outside its folder.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};
use tar::EntryType::{Link, Regular, Symlink};

use super::archives::{on_base, release_from, with_program, zip};
use crate::support::base_image::{Layer, gzip};
use crate::support::loopback::sha256;
use crate::support::{Project, run, tree};

const OUTSIDE: [&str; 6] = ["../x", "a/../../x", r"..\x", "C:/x", "C:x", "a/.. /.. /x"];

#[test]
fn release_yaml_names_nothing_outside() {
    let project = Project::new("");
    project.write("a", "");
    let plan = |settings: &str, name: &str| {
        let usual = [("project:", "acme"), ("binaries:", "[{name: a, command: [x]}]")];
        let usual = usual.iter().filter(|(key, _)| !settings.starts_with(key));
        let usual: String = usual.map(|(key, value)| format!("{key} {value}\n")).collect();
        let settings = settings.replace("NAME", &json!(name).to_string());
        project.write(
            "release.yaml",
            format!("targets: [linux/amd64, windows/amd64]\n{usual}{settings}"),
        );
        println!("{settings}");
        project.run(&["plan"])
    };
    let in_archive = [
        "archives: [{wrap: NAME}]",
        "archives: [{bin_dir: NAME}]",
        "archives: [{files: [{src: a, dst: NAME}]}]",
    ];
    let others = [
        "project: NAME",
        "binaries: [{name: NAME, command: [x]}]",
        "archives: [{name: NAME}]",
        "archives: [{name: NAME, name_template: 'a-{{ target }}'}]",
        "archives: [{name_template: NAME, targets: linux}]",
        "checksums: [{name_template: NAME}]",
        "images: [{name: NAME}]",
        "images: [{files: [{src: a, dst: NAME}]}]",
    ];
    for settings in in_archive.iter().chain(&others) {
        plan(settings, "b").ok();
        OUTSIDE.iter().for_each(|name| drop(plan(settings, name).fails(2, &["release.yaml:"])));
    }
    for (settings, name) in in_archive.iter().zip(["NUL", "doc/com1.txt", "notes."]) {
        plan(settings, name).fails(2, &["Windows can't unpack"]);
        plan(&settings.replacen('{', "{targets: linux, ", 1), name).ok();
        plan(settings, &"a".repeat(256)).fails(2, &["255 for one name"]);
    }
    plan(others[1], "aux").fails(2, &["Windows can't unpack", "aux.exe"]);
}

#[test]
fn a_manifest_or_a_flag_names_nothing_outside() {
    let more = "images: [{}]\npublish: [{dir: ../site}]\n";
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", more);
    project.release(&[]);
    let (good, before) = (project.manifest(), tree(&project.path("..")));
    let at =
        |kind: &str| good["artifacts"].as_array().unwrap().iter().position(|a| a["kind"] == kind);
    let (archive, image) = (at("archive").unwrap(), at("image").unwrap());
    let fields = ["name", "archive/name", "archive/binaries/0/name", "archive/binaries/0/path"];
    let fields = fields.map(|field| format!("/artifacts/{archive}/{field}"));
    let fields =
        fields.into_iter().chain(["/project".into(), format!("/artifacts/{image}/image/name")]);
    let original = project.read("dist/manifest.json");
    for (field, name) in fields.zip(OUTSIDE) {
        let mut manifest = good.clone();
        *manifest.pointer_mut(&field).unwrap() = name.into();
        project.write("dist/manifest.json", manifest.to_string());
        for args in [&["merge", "dist", "--out", "../merged"][..], &["smoke"], &["publish"]] {
            project.run(args).fails(1, &["leads out"]);
        }
        project.write("dist/manifest.json", &original);
        project.run(&["publish", "--channel", name]).fails(2, &["--channel"]);
    }
    assert_eq!(tree(&project.path("..")), before);
}

#[test]
fn an_archive_with_a_path_that_leads_outside_is_refused() {
    for name in OUTSIDE.into_iter().chain(["/x", r"\\host\x"]) {
        let tar = with_program(Layer::new().claim(Regular, name, "", 0));
        release_from("a.tgz", &gzip(&tar)).fails(1, &["leads outside"]);
        release_from("a.zip", &zip(&[(name, b"")])).fails(1, &["leads outside"]);
    }
    for kind in [Symlink, Link] {
        let tar = Layer::new().claim(kind, "acme", "/bin/sh", 0).bytes();
        release_from("a.tgz", &gzip(&tar)).fails(1, &["has no file"]);
    }
}

#[test]
fn a_layer_is_unpacked_inside_its_root() {
    let outside = tempfile::tempdir().unwrap();
    std::fs::write(outside.path().join("kept"), "kept").unwrap();
    let (before, absolute) = (tree(outside.path()), outside.path().to_str().unwrap());
    let climbing = format!("{}{absolute}", "/..".repeat(12));
    let mut layer = Layer::skeleton().claim(Regular, &format!(".{climbing}/new"), "", 0);
    for (link, to) in [("up", &climbing[1..]), ("root", absolute)] {
        layer = layer.claim(Symlink, link, to, 0);
        layer = layer
            .file(&format!("{link}/kept"), "changed")
            .file(&format!("{link}/.wh..wh..opq"), "");
    }
    let layer = layer.claim(Link, "hard", &format!("{climbing}/kept"), 0).file("hard", "changed");
    let project = on_base(vec![layer]);
    project.release(&[]);
    project.run(&["smoke"]).ok();
    assert_eq!(tree(outside.path()), before);
}

/// Publishes archives that no release makes, and has `install` install each into a root.
fn installs_nothing_outside(target: &str, install: impl Fn(&Project) -> Command) {
    let project =
        Project::prebuilt(&[target], &["acme"], "1.0.0", "archives: [{format: tar.gz}]\n");
    project.release(&[]);
    project.write("../outside/kept", "kept");
    let (good, outside) = (project.manifest(), project.path("../outside"));
    let before = tree(&outside);
    // From the folder in which an installer unpacks.
    let up = "../../../../outside";
    let link = |to: &str| Layer::new().claim(Symlink, "lib", to, 0).file("acme", "");
    for (format, name, path, layer) in [
        ("tar.gz", "acme", "acme", Layer::new().file("acme", "")),
        ("binary", &*format!("{up}/new"), "acme", Layer::new()),
        ("tar.gz", "acme", &format!("{up}/kept"), Layer::new().file("acme", "")),
        ("tar.gz", "acme", "lib/kept", link(up)),
        ("tar.gz", "acme", "acme", link(outside.to_str().unwrap())),
    ] {
        let (mut manifest, bytes) = (good.clone(), gzip(&layer.bytes()));
        let is_archive = |file: &&mut Value| file["kind"] == "archive";
        let file =
            manifest["artifacts"].as_array_mut().unwrap().iter_mut().find(is_archive).unwrap();
        project.write(&format!("dist/{}", file["name"].as_str().unwrap()), &bytes);
        file["sha256"] = sha256(&bytes).into();
        file["archive"] =
            json!({"name": "acme", "format": format, "binaries": [{"name": name, "path": path}]});
        project.write("dist/manifest.json", manifest.to_string());
        let is_first = !project.path("root").exists();
        let mut command = install(&project);
        let done = run(command
            .args(["--install-root", "root", "--target", target])
            .current_dir(&project.dir));
        assert_eq!(done.code == Some(0), is_first, "{name} {path}: {done:?}");
        assert_eq!(tree(&outside), before, "{name} {path}");
        assert_eq!(outside.join("kept").metadata().unwrap().permissions().mode() & 0o111, 0);
    }
}

#[test]
fn install_sh_writes_only_in_its_root() {
    installs_nothing_outside("linux/amd64", |project| {
        let mut sh = Command::new("sh");
        sh.arg(project.path("dist/acme-install.sh"));
        sh
    });
}

#[test]
#[ignore = "needs pwsh"]
fn install_ps1_writes_only_in_its_root() {
    installs_nothing_outside("windows/amd64", |project| {
        super::pwsh(project, "dist/acme-install.ps1")
    });
}
