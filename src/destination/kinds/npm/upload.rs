//! The request that publishes one version: its package.json, and its file in Base64.

use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::Digest as _;
use tempfile::NamedTempFile;

use super::packument::CHANNEL_FIELD;
use crate::destination::kinds::index::IndexedFile;
use crate::engine::archive::read::each_file;
use crate::model::config::NpmAccess;
use crate::model::manifest::{Algorithm, PackageType};
use crate::model::more_digests::more_digests;
use crate::support::digest::Digest;
use crate::support::http::Content;
use crate::support::limit::DOCUMENT;

pub struct NewVersion<'a> {
    pub file: &'a IndexedFile<'a>,
    pub registry: &'a str,
    pub tag: &'a str,
    pub channel: Option<&'a str>,
    /// None leaves a package as public as it is.
    pub access: Option<NpmAccess>,
}

/// The name of the main package, or of one platform's.
pub fn own_name(IndexedFile { file, package, .. }: &IndexedFile) -> String {
    match file.target {
        Some(_) => format!("{}-{}", package.name, package.architecture),
        None => package.name.clone(),
    }
}

/// A file's SHA-512 and SHA-1, as npm writes them.
pub struct NpmDigests {
    integrity: String,
    shasum: String,
}

impl NpmDigests {
    pub fn of(path: &Path) -> Result<Self> {
        let (sha512, _) = more_digests(path, &[Algorithm::Sha512])?;
        let mut sha1 = sha1::Sha1::new();
        let mut bytes = BufReader::new(fs_err::File::open(path)?);
        while let piece @ [_, ..] = bytes.fill_buf()? {
            sha1.update(piece);
            let count = piece.len();
            bytes.consume(count);
        }
        let sha512 = BASE64_STANDARD.encode(hex::decode(sha512.unwrap_or_default())?);
        Ok(Self { integrity: format!("sha512-{sha512}"), shasum: hex::encode(sha1.finalize()) })
    }

    /// `fields` are those of a published version.
    pub fn are_in(&self, fields: &Value) -> bool {
        fields["dist"]["integrity"] == self.integrity || fields["dist"]["shasum"] == self.shasum
    }
}

impl NewVersion<'_> {
    /// Writes the request's body into `scratch`.
    pub fn write(&self, scratch: &mut NamedTempFile) -> Result<Content> {
        // No file holds its own digest, so that marks the place of its bytes.
        let mark = self.file.file.sha256.to_string();
        let document = self.document(&mark)?.to_string();
        let (before, after) = document.split_once(&mark).context("the mark is lost")?;
        let content = self.file.content()?;
        let path = scratch.path().to_owned();
        let written = Digest::of_written(&mut std::io::BufWriter::new(scratch), |out| {
            out.write_all(before.as_bytes())?;
            let mut encoder = base64::write::EncoderWriter::new(out, &BASE64_STANDARD);
            std::io::copy(&mut content.send()?, &mut encoder)?;
            let out = encoder.finish()?;
            out.write_all(after.as_bytes())?;
            anyhow::Ok(out.flush()?)
        })?;
        Ok(Content::file(path, written))
    }

    fn document(&self, data: &str) -> Result<Value> {
        let name = own_name(self.file);
        let version = &self.file.package.version;
        let mut fields = json!({});
        let mut readme = String::new();
        each_file(self.file.path()?, PackageType::Npm, |path, _, bytes| {
            match path {
                "package/package.json" => fields = serde_json::from_slice(&DOCUMENT.read(bytes)?)?,
                "package/README.md" => {
                    readme = String::from_utf8_lossy(&DOCUMENT.read(bytes)?).into()
                }
                _ => {}
            }
            Ok(())
        })?;
        ensure!(fields["name"] == name, "its package.json is not {name}'s");
        let attachment = format!("{name}-{version}.tgz");
        let NpmDigests { integrity, shasum } = NpmDigests::of(self.file.path()?)?;
        let tarball = format!("{}/{name}/-/{attachment}", self.registry);
        fields["_id"] = format!("{name}@{version}").into();
        fields["readme"] = readme.into();
        fields["dist"] = json!({"integrity": integrity, "shasum": shasum, "tarball": tarball});
        if let Some(channel) = self.channel {
            fields[CHANNEL_FIELD] = channel.into();
        }
        let size = self.file.file.size;
        Ok(json!({
            "_id": name,
            "name": name,
            "description": fields["description"],
            "dist-tags": {self.tag: version},
            "versions": {version: fields},
            "access": self.access,
            "_attachments": {
                attachment: {"content_type": "application/octet-stream", "length": size, "data": data},
            },
        }))
    }
}
