//! The bytes of one upload, which can be read again for each attempt.

use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use crate::support::digest::Digest;
use crate::support::limit::DOCUMENT;
use crate::support::ui;

#[derive(Clone)]
pub struct Content {
    source: ContentSource,
    pub size: u64,
    pub sha256: Digest,
    progress: Option<ProgressBar>,
}

#[derive(Clone)]
enum ContentSource {
    File(PathBuf),
    Bytes(Arc<[u8]>),
}

impl Content {
    /// A file whose digest and size are known.
    pub fn file(path: PathBuf, (sha256, size): (Digest, u64)) -> Self {
        Self { source: ContentSource::File(path), size, sha256, progress: None }
    }

    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let (size, sha256) = (bytes.len() as u64, Digest::of(&bytes));
        Self { source: ContentSource::Bytes(bytes.into()), size, sha256, progress: None }
    }

    /// Runs `upload` with the same bytes, while a terminal shows how many of them were sent.
    pub fn watched<T>(&self, name: &str, upload: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let style =
            ProgressStyle::with_template("   Uploading {msg} {bytes}/{total_bytes}, {eta} left")?;
        let bar = ProgressBar::hidden().with_style(style).with_message(name.to_owned());
        let bar = ui::LIVE.add(bar);
        bar.set_length(self.size);
        let result = upload(&Self { progress: Some(bar.clone()), ..self.clone() });
        bar.finish_and_clear();
        ui::LIVE.remove(&bar);
        result
    }

    pub fn to_vec(&self) -> Result<Vec<u8>> {
        DOCUMENT.read(self.slice(0, self.size)?)
    }

    /// Reads a part, without counting it as progress.
    pub fn slice(&self, start: u64, size: u64) -> Result<Box<dyn Read>> {
        Ok(match &self.source {
            ContentSource::File(path) => {
                let mut file = fs_err::File::open(path)?;
                file.seek(SeekFrom::Start(start))?;
                Box::new(file.take(size))
            }
            ContentSource::Bytes(bytes) => {
                let mut cursor = Cursor::new(bytes.clone());
                cursor.set_position(start);
                Box::new(cursor.take(size))
            }
        })
    }

    /// Reads a part in order to send it.
    pub fn send_slice(&self, start: u64, size: u64) -> Result<Box<dyn Read>> {
        let reader = self.slice(start, size)?;
        let Some(bar) = &self.progress else { return Ok(reader) };
        bar.set_position(start);
        Ok(Box::new(bar.wrap_read(reader)))
    }

    pub fn send(&self) -> Result<Box<dyn Read>> {
        self.send_slice(0, self.size)
    }
}

/// The media type that a browser needs to show or save a file of this name.
pub fn media_type(name: &str) -> &'static str {
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        Some("json") => "application/json",
        Some("gz" | "tgz") => "application/gzip",
        Some("zip") => "application/zip",
        Some("xz") => "application/x-xz",
        Some("zst") => "application/zstd",
        Some("txt" | "sh" | "ps1" | "minisig" | "asc") => "text/plain; charset=utf-8",
        _ if name.ends_with("latest-version") => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    }
}
