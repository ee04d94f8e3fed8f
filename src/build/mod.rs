//! The steps that make binaries: a file for each way of making one.

mod apple;
mod batch;
mod c_flags;
pub mod cargo;
pub mod command;
pub mod environment;
pub mod go;
pub mod go_cache;
pub mod inspect;
pub mod old_cargo_folders;
mod own_output;
pub mod prebuilt;
pub mod program_docs;
pub mod shim;
mod steady;
mod symbols;
pub mod toolchain;
mod tools;
pub mod universal;
mod versions;
mod zig_cache;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::cache::{Blob, Input, Key, Observer, Record};
use crate::engine::run::Context;
use crate::model::config::Toolchain;
use crate::model::program_docs::DocTexts;
use crate::plan::{Libc, Platform};
use crate::support::digest::Digest;

/// A binary that has been made, and not yet checked.
#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    pub blob: Blob,
    pub toolchain: String,
    /// Its digest before a hook changed it.
    pub before_hooks: Option<Digest>,
    /// The settings of the build that raise the processor that it needs.
    pub cpu: Vec<String>,
    /// What was split off it, for `symbols: true`.
    pub symbols: Option<Blob>,
    pub versions: versions::VersionHints,
    /// What its build scripts wrote, where that is asked for.
    #[serde(default, skip_serializing_if = "DocTexts::is_empty")]
    pub docs: DocTexts,
}

/// What a build step made, by name.
pub type Programs = BTreeMap<String, Built>;

impl Built {
    pub fn new(blob: Blob, toolchain: &str) -> Self {
        let toolchain = toolchain.to_owned();
        Self {
            blob,
            toolchain,
            before_hooks: None,
            cpu: Vec::new(),
            symbols: None,
            versions: Default::default(),
            docs: DocTexts::new(),
        }
    }

    /// The record of a step that has just put it in the store.
    fn record(&self, key: Key, context: &Context) -> Result<Record> {
        let mut record = Record::new(key, self)?.stored(self.symbols.iter().chain([&self.blob]));
        if context.cache.places.are_in(&self.blob.path)? {
            let variables = BTreeMap::new();
            record.inputs =
                Observer::new(context.checkout, &variables).read(&[Input::Place].into())?;
        }
        Ok(record)
    }

    /// One from a record, with its files' places in the store.
    fn located(mut self, context: &Context) -> Self {
        self.symbols.iter_mut().chain([&mut self.blob]).for_each(|blob| context.cache.locate(blob));
        self
    }
}

/// A build's failure, with the next step if it lacks a Linux library.
fn library_advice(said: &str, platform: &Platform) -> Option<anyhow::Error> {
    let has_glibc = platform.libc != Libc::Musl;
    if said.contains(shim::LACKS_LIBSTDCXX) {
        let first =
            said.lines().find(|line| line.contains("undefined symbol: ") && line.contains("std::"));
        let step = if has_glibc {
            "add `debian: {suite: bookworm, libraries: [libstdc++6]}` to release.yaml, or that name to its \
             `libraries`, and run `crossdock lock`"
        } else {
            "Debian has none for musl, so compile that C++ as a part of the build"
        };
        return Some(anyhow::anyhow!(
            "{}\nit links C++ that g++ has compiled, which needs GNU's libstdc++, and zig has only LLVM's libc++; {step}",
            first.unwrap_or_default().trim()
        ));
    }
    let advice = match crate::debian::known::advice(said, &platform.target, has_glibc)? {
        _ if platform.toolchain == Toolchain::Host => return None,
        // Once the target has its libraries, so does an image or an apk.
        _ if platform.target != platform.serves => {
            crate::debian::known::advice(said, &platform.serves, true)?
        }
        advice => advice,
    };
    Some(anyhow::anyhow!("{said}\n{advice}"))
}
