//! Writes a CycloneDX 1.6 document. Nothing in it depends on the machine or the clock.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::linked::{Component, Linked};
use crate::model::manifest::{Artifact, Binary};
use crate::plan::About;
use crate::support::digest::Digest;

fn hashes(digest: Digest) -> Value {
    json!([{ "alg": "SHA-256", "content": digest }])
}

/// Leaves out what is not known.
fn known(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn licenses(expression: &Option<String>) -> Option<Value> {
    expression.as_ref().map(|expression| json!([{ "expression": expression }]))
}

fn library(url: &str, package: &Component) -> Value {
    known(json!({
        "type": "library",
        "bom-ref": url,
        "purl": url,
        "name": package.name,
        "version": package.version,
        "licenses": licenses(&package.license),
        "hashes": package.sha256.map(hashes),
    }))
}

/// A UUID that the contents decide, where the specification suggests a random one.
fn serial_number(contents: &Value) -> Result<String> {
    let hex = Digest::of_value(contents)?.to_string();
    let (a, b, c, d, e) = (&hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32]);
    Ok(format!("urn:uuid:{a}-{b}-5{c}-8{d}-{e}"))
}

/// A program comes with `None` where nothing tells what is linked into it.
pub fn document(
    about: &About,
    archive: &Artifact,
    programs: &[(&Binary, Option<Linked>)],
) -> Result<String> {
    let mut components: BTreeMap<String, Value> = BTreeMap::new();
    let mut needs: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut unknown = Vec::new();
    let root = format!("archive:{}", archive.name);
    needs.insert(root.clone(), BTreeSet::new());
    for (binary, linked) in programs {
        let id = format!("program:{}", binary.path);
        let program = json!({
            "type": "application",
            "bom-ref": id,
            "name": binary.name,
            "version": binary.version_confirmed.then_some(&about.version),
            "hashes": hashes(binary.sha256),
            "properties": [{ "name": "crossdock:toolchain", "value": binary.toolchain }],
        });
        components.insert(id.clone(), known(program));
        needs.entry(root.clone()).or_default().insert(id.clone());
        let mut direct = linked.as_ref().map(|linked| linked.roots.clone()).unwrap_or_default();
        for (url, package) in linked.iter().flat_map(|linked| &linked.packages) {
            components.insert(url.clone(), library(url, package));
            needs.entry(url.clone()).or_default().extend(package.needs.iter().cloned());
        }
        for name in &binary.found.libraries {
            let id = format!("shared:{name}");
            let linkage = json!([{ "name": "crossdock:linkage", "value": "dynamic" }]);
            let shared =
                json!({ "type": "library", "bom-ref": id, "name": name, "properties": linkage });
            components.insert(id.clone(), shared);
            direct.insert(id);
        }
        unknown.extend(linked.is_none().then(|| id.clone()));
        needs.insert(id, direct);
    }
    let dependencies = needs.iter().map(|(id, needs)| json!({ "ref": id, "dependsOn": needs }));
    let mut document = known(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "timestamp": about.date,
            "lifecycles": [{ "phase": "build" }],
            "tools": { "components": [{ "type": "application", "name": "crossdock" }] },
            "component": known(json!({
                "type": "application",
                "bom-ref": root,
                "name": archive.archive.as_ref().map_or(&archive.name, |archive| &archive.name),
                "version": about.version,
                "licenses": licenses(&about.license),
                "hashes": hashes(archive.sha256),
                "properties": [
                    { "name": "crossdock:file", "value": archive.name },
                    { "name": "crossdock:target", "value": archive.target },
                ],
            })),
        },
        "components": Vec::from_iter(components.into_values()),
        "dependencies": Vec::from_iter(dependencies),
        "compositions": (!unknown.is_empty()).then(|| json!([{ "aggregate": "unknown", "dependencies": unknown }])),
    }));
    document["serialNumber"] = serial_number(&document)?.into();
    Ok(serde_json::to_string_pretty(&document)? + "\n")
}
