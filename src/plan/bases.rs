//! Reads an image's `base`.

use std::path::Path;

use anyhow::Result;

use super::{BaseImage, Origin, render};
use crate::model::template::Vars;
use crate::remote::registry::Reference;
use crate::support::files::normalize;
use crate::support::secrets;
use crate::support::yaml::At;

/// None for scratch.
pub(super) fn read(base: &At<String>, vars: &Vars) -> Result<Option<BaseImage>> {
    let written = render(base, vars)?.trim().to_owned();
    if written.eq_ignore_ascii_case("scratch") {
        return Ok(None);
    }
    let (name, origin) = match written.strip_prefix("oci:") {
        Some(layout) => base.blame(in_layout(layout, base.place.dir()))?,
        None if written.starts_with(['.', '/']) => {
            return Err(base.error(format_args!("for an OCI layout, write `oci:{written}`")));
        }
        None => {
            let reference: Reference = base.blame(written.parse())?;
            (
                Reference { digest: None, ..reference.clone() }.to_string(),
                Origin::Registry(reference.into()),
            )
        }
    };
    // The name goes into a label and the manifest.
    let name = if base.contains("env") { secrets::redact_result(&name) } else { name };
    Ok(Some(BaseImage { written, name, origin, needs_glibc: None }))
}

/// `FOLDER[:TAG][@sha256:…]`. The name leaves out where the folder lies on this machine.
fn in_layout(text: &str, from: &Path) -> Result<(String, Origin)> {
    let (text, digest) = match text.rsplit_once("@sha256:") {
        Some((text, digest)) => (text, Some(digest.parse()?)),
        None => (text, None),
    };
    let (folder, tag) = match text.rsplit_once(':') {
        Some((folder, tag)) if !tag.contains(['/', '\\']) => (folder, Some(tag.to_owned())),
        _ => (text, None),
    };
    let last = Path::new(folder).file_name().unwrap_or_default().to_string_lossy();
    let name = crate::support::text::join(["oci", &last].into_iter().chain(tag.as_deref()), ":");
    Ok((name, Origin::Layout { dir: normalize(&from.join(folder)), tag, digest }))
}
