//! `crossdock merge`: the parts of several machines make the dist/ of one.

use std::fs;

use super::shop::{SIX, Shop};
use crate::support::base_image::{self, Layer};
use crate::support::{Project, tree};

const SETTINGS: &str = "sbom: true\nimages: [{binaries: [acme], tarball: true}]\nchecksums: [blake3, {algorithm: sha512, per_file: true}]";

#[test]
fn any_split_merges_to_the_same_bytes() {
    let shop = Shop::new(SIX, SETTINGS);
    shop.release("1.0.0");
    let whole = tree(&shop.path("dist"));
    let by_target: Vec<String> =
        SIX.split(", ").map(|target| format!("--target {target}")).collect();
    let overlapping =
        ["--only acme-resource-* --target linux/arm64", "--only acme", "--only acme-resource-*"]
            .map(String::from);
    for (round, split) in [&by_target[..], &overlapping].into_iter().enumerate() {
        let mut parts: Vec<String> =
            (0..split.len()).map(|part| format!("../part-{round}-{part}")).collect();
        for (flags, part) in split.iter().zip(&parts) {
            shop.crossdock(&format!("release {flags} --out {part}")).ok();
        }
        fastrand::Rng::with_seed(7).shuffle(&mut parts);
        shop.crossdock(&format!("merge {} --out ../merged-{round}", parts.join(" "))).ok();
        assert_eq!(tree(&shop.path(&format!("../merged-{round}"))), whole);
    }
    shop.crossdock("release --only acme").ok();
    shop.crossdock("merge dist ../part-1-2").ok();
    assert_eq!(tree(&shop.path("dist")), whole);
}

#[test]
fn a_checkout_without_the_tag_merges_names_that_hold_it() {
    let more = "archives: {name_template: 'acme-{{ tag }}-{{ arch }}'}\n";
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", more);
    project
        .sh("git tag 1.0.0; git tag -d v1.0.0; $CROSSDOCK release --out ../part; git tag -d 1.0.0");
    project.run(&["merge", "../part"]).ok();
    assert_eq!(tree(&project.path("dist")), tree(&project.path("../part")));
}

#[test]
fn snapshots_merge_too() {
    let shop = Shop::new("linux/amd64, linux/arm64", SETTINGS);
    shop.release("1.0.0");
    shop.commit();
    for flags in ["", "--target linux/amd64 --out ../a", "--target linux/arm64 --out ../b"] {
        shop.crossdock(&format!("release {flags}")).ok();
    }
    shop.crossdock("merge ../a ../b --out ../merged").ok();
    assert_eq!(tree(&shop.path("../merged")), tree(&shop.path("dist")));
}

#[test]
fn holes_and_strangers_are_refused() {
    let shop = Shop::new("linux/amd64, linux/arm64", SETTINGS);
    shop.release("1.0.0");
    let before = tree(&shop.path("dist"));
    let part = |shop: &Shop, name: &str, flags: &str| {
        shop.crossdock(&format!("release --version 1.0.0 --out ../{name} --target {flags}")).ok()
    };
    part(&shop, "a", "linux/amd64");
    part(&shop, "b", "linux/arm64");
    part(&shop, "cli", "linux/arm64 --only acme");
    part(&shop, "files", "linux/arm64 --only *.tar.gz");
    shop.crossdock("merge ../a").fails(1, &["acme-v1.0.0-linux-arm64.tar.gz"]);
    shop.crossdock("merge ../a ../cli")
        .fails(1, &["acme-resource-random-v1.0.0-linux-arm64.tar.gz"]);
    shop.crossdock("merge ../a ../files").fails(1, &["image acme for linux/arm64"]);
    shop.crossdock("merge ../a ../nowhere").fails(1, &["has no manifest.json"]);
    fs::write(shop.path("../cli/acme-v1.0.0-linux-arm64.tar.gz"), "").unwrap();
    shop.crossdock("merge ../a ../cli ../b").fails(1, &["is damaged"]);

    // Two dirty trees look alike, so only the bytes and the configuration tell them apart.
    fs::write(shop.path("README.md"), "one").unwrap();
    part(&shop, "one", "linux/amd64");
    shop.crossdock("merge ../one ../b").fails(1, &["uncommitted changes"]);
    fs::write(shop.path("README.md"), "two").unwrap();
    part(&shop, "two", "linux/amd64");
    shop.crossdock("merge ../one ../two").fails(1, &["different bytes"]);
    shop.configure(&format!("{SETTINGS}\nglibc: '2.28'"));
    part(&shop, "other", "linux/arm64");
    shop.crossdock("merge ../two ../other").fails(1, &["configuration"]);

    shop.configure(SETTINGS);
    shop.commit();
    part(&shop, "later", "linux/arm64");
    shop.crossdock("merge ../a ../later").fails(1, &["commit"]);
    shop.crossdock("merge ../a ../b").fails(1, &["this checkout"]);
    assert_eq!(tree(&shop.path("dist")), before);
}

#[test]
fn a_base_must_be_the_same_on_every_machine() {
    let shop =
        Shop::new("linux/amd64, linux/arm64", "images: [{base: 'oci:../base', binaries: [acme]}]");
    let base = |text: &str| {
        let layers = |arch| (arch, vec![Layer::skeleton(), Layer::new().file("etc/issue", text)]);
        base_image::write(&shop.path("../base"), vec![layers("amd64"), layers("arm64")]);
    };
    base("one");
    shop.release("1.0.0");
    shop.crossdock("release --target linux/amd64 --out ../a").ok();
    shop.crossdock("release --target linux/arm64 --out ../b").ok();
    shop.crossdock("merge ../b ../a --out ../merged").ok();
    assert_eq!(tree(&shop.path("../merged")), tree(&shop.path("dist")));
    base("two");
    shop.crossdock("release --target linux/arm64 --out ../b").ok();
    shop.crossdock("merge ../a ../b").fails(1, &["different versions of"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_merge_into_one_of_its_parts_is_finished_after_a_kill() {
    let shop = Shop::new("linux/amd64, linux/arm64", SETTINGS);
    shop.release("1.0.0");
    let (whole, top) = (tree(&shop.path("dist")), shop.path(""));
    shop.crossdock("release --target linux/amd64 --out ../own").ok();
    shop.crossdock("release --target linux/arm64 --out ../other").ok();
    let (other, mut without_manifest) = (tree(&shop.path("../other")), 0);
    for changes in (1..40).step_by(3) {
        crate::support::sh(&top, "rm -r dist; cp -r ../own dist");
        let mut watch = crate::support::changes::Changes::watch([shop.path("dist")]);
        let mut merge = crate::support::crossdock(&top, &["merge", "dist", "../other"]);
        let mut child = merge.stderr(std::process::Stdio::null()).spawn().unwrap();
        watch.wait(changes, || child.try_wait().unwrap().is_some());
        let _ = (child.kill(), child.wait());
        without_manifest += usize::from(!shop.path("dist/manifest.json").exists());
        shop.crossdock("merge dist ../other").ok();
        assert_eq!(
            (tree(&shop.path("dist")), tree(&shop.path("../other"))),
            (whole.clone(), other.clone())
        );
    }
    assert!(without_manifest > 0);
}
