//! Manifests and indexes that hold what this version doesn't know.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::earlier::{add_386, published};
use super::{artifact, json};
use crate::support::Project;

const MANIFEST: &str = "../site/acme-1.0.0-manifest.json";

/// Gives every object a new field, and returns how many there are.
fn mark(value: &mut Value) -> usize {
    match value {
        Value::Array(items) => items.iter_mut().map(mark).sum(),
        Value::Object(fields) => {
            let below: usize = fields.values_mut().map(mark).sum();
            fields.insert("later".into(), json!([1.5, u64::MAX, null, {"deep": "kept"}]));
            below + 1
        }
        _ => 0,
    }
}

fn marks(project: &Project, file: &str) -> usize {
    json(project, file)
        .to_string()
        .matches(r#"[1.5,18446744073709551615,null,{"deep":"kept"}]"#)
        .count()
}

/// Adds a file of an unknown kind to a manifest, and marks all of that.
fn make_later(project: &Project, file: &str, name: &str, more: Value) -> usize {
    project.write(&format!("{}/{name}", file.rsplit_once('/').unwrap().0), name);
    let sha256 = hex::encode(Sha256::digest(name));
    let mut new =
        json!({"name": name, "kind": "snap", "target": null, "size": name.len(), "sha256": sha256});
    new.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut manifest = json(project, file);
    manifest["artifacts"].as_array_mut().unwrap().push(new);
    let count = mark(&mut manifest);
    project.write(file, manifest.to_string());
    count
}

#[test]
fn a_backfill_and_a_yank_keep_every_field_and_kind() {
    let (project, index) = (published(), "../site/acme-index.json");
    let count = make_later(&project, MANIFEST, "acme-1.0.0.snap", json!({"role": "rolling"}));
    let mut entries = json(&project, index);
    let in_index = mark(&mut entries);
    project.write(index, entries.to_string());
    for line in [
        "verify --from ../site",
        "audit",
        "smoke --from ../site",
        "yank 1.0.0",
        "yank 1.0.0 --undo",
    ] {
        project.run(&Vec::from_iter(line.split(' '))).ok();
    }
    add_386(&project);
    project.run(&["backfill", "--publish"]).ok();
    let manifest = json(&project, MANIFEST);
    assert_eq!(manifest["targets"], json!(["linux/amd64", "linux/386"]));
    assert_eq!((marks(&project, MANIFEST), marks(&project, index)), (count, in_index));
    let snap = artifact(&manifest, "acme-1.0.0.snap");
    assert_eq!((&snap["kind"], &snap["role"]), (&json!("snap"), &json!("rolling")));

    project.write("../site/acme-1.0.0.snap", "acme-1.0.0.SNAP");
    project.run(&["verify", "--from", "../site"]).fails(1, &["acme-1.0.0.snap: its SHA-256"]);
}

#[test]
fn an_unknown_aggregate_is_never_left_behind() {
    let project = published();
    make_later(&project, MANIFEST, "acme-1.0.0.list", json!({"role": "aggregate"}));
    add_386(&project);
    project.run(&["backfill", "--publish"]).fails(1, &["acme-1.0.0.list covers all targets"]);
    project.release(&[]);
    make_later(&project, "dist/manifest.json", "acme.list", json!({"role": "aggregate"}));
    project.run(&["merge", "dist", "--out", "../merged"]).fails(1, &["can't write acme.list anew"]);
}

#[test]
fn merge_and_publish_carry_them_and_take_no_file_for_a_pointer() {
    let project = published();
    project.tag("v1.2.0").release(&[]);
    let count = make_later(&project, "dist/manifest.json", "acme.snap", json!({}));
    project.run(&["merge", "dist", "--out", "../merged"]).ok();
    assert_eq!(marks(&project, "../merged/manifest.json"), count);
    project.run(&["publish", "--out", "../merged"]).ok();
    assert_eq!(project.read("../site/acme-1.2.0-acme.snap"), "acme.snap");
    assert!(!project.path("../site/acme.snap").exists());
}
