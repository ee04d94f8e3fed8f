//! Images on bases from registries and OCI layouts, and their tarballs.

use serde_json::{Value, json};

use crate::support::base_image::{self, Layer};
use crate::support::daemon::printed;
use crate::support::proxy::Proxy;
use crate::support::registry::{Kind, Registry, podman};
use crate::support::{Project, run, tree};

const LINUX: [&str; 2] = ["linux/amd64", "linux/arm64"];

fn prebuilt(image: &str) -> Project {
    let project =
        Project::prebuilt(&LINUX, &["acme"], "1.4.0", &format!("images: [{{{image}}}]\n"));
    project.write(".gitignore", "/dist\n/base\n").sh("git commit -qam ignore && git tag -f v1.4.0");
    project
}

fn rust(main: &str, more: &str) -> Project {
    let project =
        Project::new(&format!("project: acme\ntargets: [linux/amd64, linux/arm64]\n{more}"));
    project.write("Cargo.toml", "[package]\nname = 'acme'\nversion = '1.4.0'\nedition = '2024'\n");
    project.write("src/main.rs", main).write(".gitignore", "/dist\n/base\n/root\n");
    project.sh("cargo generate-lockfile -q");
    project
}

fn platforms(project: &Project) -> Value {
    let manifest = project.manifest();
    let image = manifest["artifacts"].as_array().unwrap().iter().find(|a| a["kind"] == "image");
    image.unwrap()["image"]["platforms"].clone()
}

#[test]
#[ignore = "needs docker-registry, skopeo, crane, podman and qemu-user"]
fn a_dynamic_program_runs_on_a_private_base_in_dockers_schema() {
    let registry = Registry::start(Kind::Basic);
    let host = &registry.host;
    let more = format!(
        "images:\n- base: {host}/bases/glibc:1\n  env: {{LANG: C.UTF-8}}\n  files:\n  \
         - {{src: Cargo.toml, dst: /home/app/}}\n  - {{src: Cargo.lock, dst: /bin/arm-only, targets: [linux/arm64]}}\n\
         publish: [{{registry: {host}/team}}]\n"
    );
    let project = rust(r#"fn main() { println!("on {}", std::env::consts::ARCH) }"#, &more);
    project.tag("v1.4.0");
    base_image::both(&project.path("base"), true);
    registry.receive(&project.path("base"), "bases/glibc:1", "v2s2");
    let logged_in =
        |args| run(project.command(args).env("DOCKER_CONFIG", registry.docker_config()));
    logged_in(&["release"]).ok();
    let digest = registry.crane(&["digest"], "bases/glibc:1");
    assert_eq!(
        format!("sha256:{}", platforms(&project)[1]["base"]["digest"].as_str().unwrap()),
        digest
    );

    let said = logged_in(&["publish"]).ok().stderr;
    assert_eq!(said.matches("Mounted").count(), 3, "{said}");
    assert!(registry.crane(&["validate", "--remote"], "team/acme:1.4.0").starts_with("PASS"));
    let manifest = registry.crane(&["manifest"], "team/acme:1.4.0-arm64");
    assert!(!manifest.contains("vnd.docker"), "{manifest}");
    let config: Value =
        serde_json::from_str(&registry.crane(&["config"], "team/acme:1.4.0-arm64")).unwrap();
    let config = &config["config"];
    assert_eq!(config["Env"], json!(["LANG=C.UTF-8", "PATH=/usr/local/bin:/usr/bin"]));
    assert_eq!((&config["User"], &config["Cmd"]), (&json!("app"), &Value::Null));
    assert_eq!(config["Labels"]["team"], "base");
    assert!(config["Labels"]["org.opencontainers.image.vendor"].is_null());

    for (arch, cpu) in [("amd64", "x86_64"), ("arm64", "aarch64")] {
        let (name, tar) = (format!("{host}/team/acme:latest"), project.path("base/flat.tar"));
        printed(
            registry
                .client("crane")
                .args(["export", &format!("--platform=linux/{arch}"), &name])
                .arg(tar),
        );
        let listing =
            project.sh("rm -rf root; mkdir root; tar -xvvf base/flat.tar --numeric-owner -C root");
        let line =
            |name: &str| listing.lines().find(|line| line.contains(name)).unwrap_or_default();
        assert!(listing.lines().any(|l| l.starts_with("drwx------ 1000/1000")), "{listing}");
        assert!(line(" bin").starts_with('l'), "{listing}");
        assert_eq!(line("usr/bin/arm-only").is_empty(), arch == "amd64", "{listing}");
        assert_eq!(
            project.sh(&format!("qemu-{cpu} -L root root/usr/local/bin/acme")),
            format!("on {cpu}\n")
        );
    }
    let store = tempfile::tempdir().unwrap();
    let mut pull = podman(store.path());
    pull.env("REGISTRY_AUTH_FILE", format!("{}/config.json", registry.docker_config()));
    printed(pull.args([
        "pull",
        "--tls-verify=false",
        "--arch=arm64",
        &format!("{host}/team/acme:1"),
    ]));
}

#[test]
#[ignore = "needs docker-registry and skopeo"]
fn a_tag_is_followed_and_a_pinned_base_needs_no_registry() {
    let registry = Registry::start(Kind::Open);
    let proxy = Proxy::before(&registry.url());
    let project =
        prebuilt(&format!("base: '{}/base:1{{{{ env.PIN | default(\"\") }}}}'", proxy.url));
    let first = base_image::both(&project.path("base"), false);
    registry.receive(&project.path("base"), "base:1", "oci");
    project.release(&[]);
    let before = platforms(&project);
    proxy.take_requests();
    assert_eq!(project.release(&[]), [""; 0]);
    assert_eq!(proxy.take_requests(), ["HEAD /v2/base/manifests/1"]);

    base_image::both(&project.path("base"), true);
    registry.receive(&project.path("base"), "base:1", "oci");
    project.release(&[]);
    assert_ne!(platforms(&project)[0]["digest"], before[0]["digest"]);

    proxy.take_requests();
    let pinned = || run(project.command(&["release"]).env("PIN", format!("@{first}"))).ok();
    pinned();
    assert_eq!((platforms(&project), proxy.take_requests()), (before.clone(), Vec::new()));
    project.sh("rm -r dist; for blob in .crossdock/store/blob-*; do echo damaged > $blob; done");
    pinned();
    assert_eq!(platforms(&project), before);
    project.run(&["verify"]).ok();
}

#[test]
#[ignore = "needs docker-registry, skopeo and openssl"]
fn a_token_is_widened_to_mount_the_bases_layers() {
    let registry = Registry::start(Kind::Token);
    let project = prebuilt(&format!("base: '{}/bases/plain:1'", registry.host));
    base_image::both(&project.path("base"), false);
    registry.receive(&project.path("base"), "bases/plain:1", "oci");
    let with = |args, config: &str| run(project.command(args).env("DOCKER_CONFIG", config));
    with(&["release"], "none").fails(1, &["cannot build on", "docker login"]);
    with(&["release"], &registry.docker_config()).ok();
    let publish = format!("publish: [{{registry: '{}'}}]\n", registry.host);
    project.write("release.yaml", project.read("release.yaml") + &publish);
    let said = with(&["publish"], &registry.docker_config()).ok().stderr;
    assert_eq!(said.matches("Mounted").count(), 1, "{said}");
    assert_eq!(registry.inspect("acme:1.4.0-arm64").unwrap(), platforms(&project)[1]["digest"]);
}

#[test]
fn parts_from_two_machines_merge_to_the_same_bytes() {
    let more = "sbom: true\nimages: [{base: 'oci:base', tarball: true}]\n";
    let project = Project::prebuilt(&LINUX, &["acme"], "1.4.0", more);
    base_image::both(&project.path("base"), false);
    project.tag("v1.4.1").release(&[]);
    let whole = tree(&project.path("dist"));
    for (target, out) in LINUX.into_iter().zip(["target/a", "target/b"]) {
        project.release(&["--target", target, "--out", out]);
    }
    project.run(&["merge", "target/b", "target/a", "--out", "target/merged"]).ok();
    assert_eq!(tree(&project.path("target/merged")), whole);
    project.run(&["verify", "--rebuild"]).ok();
}

#[test]
fn an_unfit_base_is_refused_before_anything_compiles() {
    let project = rust(
        "compile_error!();",
        "images: [{base: 'oci:base:1', user: '{{ env.AS | public }}'}]\n",
    );
    let release = |user| run(project.command(&["release"]).env("AS", user));
    release("app").fails(1, &["oci:base:1", "no index.json"]);
    base_image::write(&project.path("base"), vec![("s390x", vec![Layer::skeleton()])]);
    release("app").fails(1, &["no image for linux/amd64", "linux/s390x"]);
    let glibc = || Layer::new().file("usr/lib/libc.so.6", "GLIBC_2.36\0");
    let base = |top: fn() -> Layer| {
        let platforms =
            ["amd64", "arm64"].map(|arch| (arch, vec![Layer::skeleton(), glibc(), top()]));
        base_image::write(&project.path("base"), platforms.into());
    };
    base(Layer::new);
    release("nobody").fails(1, &["no user `nobody`"]);
    base(|| Layer::new().file("usr/lib/.wh.libc.so.6", ""));
    release("app").fails(1, &["`acme` needs glibc", "static: true"]);
    base(|| Layer::new().file("usr/.wh..wh..opq", ""));
    release("app").fails(1, &["`acme` needs glibc"]);
    project.sh("rm -r .crossdock; for blob in base/blobs/sha256/*; do echo >> $blob; done");
    release("app").fails(1, &["is damaged"]);
    project.write("release.yaml", project.read("release.yaml").replace("oci:base:1", "Debian"));
    release("app").fails(2, &["release.yaml:3", "lowercase"]);
}

#[test]
#[ignore = "needs busybox"]
fn a_base_must_have_all_that_a_binary_loads() {
    let arch = if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" };
    let project = Project::new(&format!(
        "project: acme\ntargets: [linux/{arch}]\nglibc: '2.42'\nimages: [{{base: 'oci:base'}}]\n\
         binaries: [{{name: busybox, prebuilt: busybox, libraries: ['*']}}]\n"
    ));
    project.write_executable("busybox", std::fs::read(which::which("busybox").unwrap()).unwrap());
    let release = |more: Vec<Layer>| {
        let layers = [Layer::skeleton()].into_iter().chain(more).collect();
        base_image::write(&project.path("base"), vec![(arch, layers)]);
        project.run(&["release"])
    };
    let with = |path, text| vec![Layer::glibc(arch), Layer::new().file(path, text)];
    release(vec![]).fails(1, &["has no /lib", "ld-linux"]);
    release(with("usr/lib/.wh.libresolv.so.2", "")).fails(1, &["loads libresolv.so.2"]);
    release(with("lib/libc.so.6", "GLIBC_2.4\0GLIBC_2.17\0"))
        .fails(1, &["needs glibc", "has 2.17"]);
    release(vec![Layer::glibc(arch)]).ok();

    let files = "'oci:base', files: [{src: 'ld-*', dst: opt}]";
    project.write("release.yaml", project.read("release.yaml").replace("'oci:base'", files));
    project.sh("touch ld-linux-{x86-64.so.2,aarch64.so.1}");
    release(vec![]).fails(1, &["has no /lib", "ld-linux"]);
}

#[test]
#[ignore = "needs podman and skopeo"]
fn tarballs_load_and_are_reproducible() {
    for media_types in ["oci", "docker"] {
        let project =
            prebuilt(&format!("base: 'oci:base', tarball: true, media_types: {media_types}"));
        base_image::both(&project.path("base"), false);
        project.release(&[]);
        let (made, store) = (tree(&project.path("dist")), tempfile::tempdir().unwrap());
        let tarball = "dist/acme-v1.4.0-linux-arm64.image.tar";
        printed(podman(store.path()).args(["load", "-i"]).arg(project.path(tarball)));
        let loaded = printed(podman(store.path()).args([
            "inspect",
            "--format={{.Architecture}}",
            "acme:1.4.0",
        ]));
        assert_eq!(loaded.trim(), "arm64");
        project.sh(&format!(
            "skopeo --insecure-policy copy -q docker-archive:{tarball}:acme:1.4.0 dir:base/copy"
        ));
        assert_eq!(project.release(&[]), [""; 0]);
        project.sh("rm -r dist .crossdock");
        project.release(&["--jobs", "1"]);
        assert_eq!(tree(&project.path("dist")), made);
    }
}
