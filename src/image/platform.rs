//! One platform of an image: its layer, its configuration and its manifest.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{Part, blobs_folder, descriptor, family, put_json};
use crate::archive::{Member, Packer, write_tar};
use crate::cache::{Blob, Record};
use crate::config::MediaTypes;
use crate::digest::{Digest, Hashing};
use crate::dist::Dist;
use crate::manifest::{Artifact, Binary, Format, ImagePlatform, Kind};
use crate::plan::Layer;
use crate::run::Context;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// `created` is the release's time in RFC 3339.
pub fn write_platform(
    context: &Context,
    dist: &Dist,
    layer: &Layer,
    members: Vec<Member>,
    binaries: Vec<Binary>,
    created: &str,
) -> Result<Part> {
    let (image, target) = (&layer.image, &layer.platform.target);
    for Binary { name, found, .. } in &binaries {
        if let Some(interpreter) = &found.interpreter {
            bail!(
                "`{name}` is linked dynamically, and `scratch` has no {interpreter} to run it; \
                 supply a static build for {target}, or choose a `base` that has its C library"
            );
        }
    }
    let (blob, diff_id) = write_layer(context, dist, image, members)?;
    let name = format!("{}/{}", blobs_folder(image), blob.digest);
    let packed = Artifact {
        target: Some(target.clone()),
        ..Artifact::new(name, Kind::ImagePart, (blob.digest, blob.size))
    };
    let config = put_json(dist, image, Some(target), &configuration(layer, diff_id, created))?;
    let types = family(layer.settings.media_types);
    let mut manifest = json!({
        "schemaVersion": 2,
        "mediaType": types.manifest,
        "config": descriptor(types.config, &config),
        "layers": [descriptor(types.layer, &packed)],
    });
    if layer.settings.media_types == MediaTypes::Oci {
        manifest["annotations"] = json!(layer.settings.labels);
    }
    let manifest = put_json(dist, image, Some(target), &manifest)?;
    let platform = ImagePlatform { target: target.clone(), digest: manifest.sha256, binaries };
    Ok(Part { platform, artifacts: vec![packed, config, manifest] })
}

/// The layer, and the digest of its tar. Its files have no time, so that a release with the same
/// binaries has the same layer, and registries store it once.
fn write_layer(
    context: &Context,
    dist: &Dist,
    image: &str,
    mut members: Vec<Member>,
) -> Result<(Blob, Digest)> {
    let parents = members.iter().flat_map(|member| {
        member.path.match_indices('/').map(|(at, _)| member.path[..=at].to_owned())
    });
    // Most programs expect a /tmp, and scratch has none.
    let folders: BTreeSet<String> = parents.chain(["tmp/".into()]).collect();
    members.extend(folders.into_iter().map(|path| Member {
        mode: if path == "tmp/" { 0o1777 } else { 0o755 },
        path,
        blob: None,
    }));
    members.sort_by(|a, b| a.path.cmp(&b.path));
    let key =
        crate::archive::add_to_key(context.cache.key().with("the folder", &dist.dir)?, &members)?;
    context.cached(key, |key, _| {
        let packer = Packer { cache: context.cache, budget: context.budget, time: 0 };
        let blob = dist.put_by_digest(&blobs_folder(image), |out| {
            packer.write(Format::TarGz, &members, out)
        })?;
        let mut tar = Hashing::new(std::io::sink());
        write_tar(&members, packer.time, &mut tar)?;
        Record::new(key, &(&blob, tar.finish().0))?.wrote([&blob])
    })
}

fn configuration(layer: &Layer, diff_id: Digest, created: &str) -> Value {
    let settings = &layer.settings;
    let mut env = BTreeMap::from([("PATH".to_owned(), PATH.to_owned())]);
    env.extend(settings.env.clone());
    let env: Vec<String> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let mut run = json!({ "Env": env, "Labels": settings.labels });
    let optional = [
        ("Entrypoint", json!(settings.entrypoint)),
        ("Cmd", json!(settings.cmd)),
        ("User", json!(settings.user)),
        ("WorkingDir", json!(settings.workdir)),
    ];
    for (key, value) in
        optional.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([]))
    {
        run[key] = value;
    }
    let mut config = json!({
        "created": created,
        "os": "linux",
        "architecture": layer.platform.goarch,
        "config": run,
        "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{diff_id}")] },
        "history": [{ "created": created, "created_by": "crossdock" }],
    });
    if let Some(version) = layer.platform.target.arm_version() {
        config["variant"] = format!("v{version}").into();
    }
    config
}
