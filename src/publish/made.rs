//! What is made at publishing rather than taken from dist/.

use anyhow::Result;

use super::Job;
use super::parcel::Upload;
use super::survey::Survey;
use crate::store::Shelf;

#[derive(Default)]
pub struct Made {
    /// Uploaded before the manifest, over any file of the same name.
    pub fresh: Vec<Upload>,
    /// Those that are there already, and still hold.
    pub kept: Vec<String>,
}

/// The files that vouch for a release, such as signatures. They must describe `survey.manifest`,
/// `survey.manifests` and `survey.checksums`, which after a backfill are more than dist/'s.
/// `shelf` is none where a forge has no release yet.
pub fn files(_job: &Job, _survey: &Survey, _shelf: Option<&Shelf>) -> Result<Made> {
    Ok(Made::default())
}

/// The text of a forge's release. `url` gives the address of an attached file.
pub fn body(_job: &Job, survey: &Survey, url: &dyn Fn(&str) -> String) -> Result<String> {
    let names = survey.manifest.archives().map(|(artifact, _)| &artifact.name);
    Ok(names.map(|name| format!("- [{name}]({})\n", url(name))).collect())
}
