//! `config_digest`: of what release.yaml means, whatever its spelling.
//!
//! The types have already made one form of most spellings. These are the ones that they keep.

use anyhow::Result;

use super::{ArchiveEntry, BinaryEntry, Config, TargetEntry};
use crate::model::target::customary;
use crate::support::digest::Digest;
use crate::support::yaml::boolean;

impl Config {
    pub fn digest(&self) -> Result<Digest> {
        let mut meant = self.clone();
        meant.targets.value.iter_mut().for_each(|entry| target(&mut entry.value.0));
        meant.binaries.iter_mut().flatten().for_each(|entry| binary(&mut entry.value));
        meant.archives.iter_mut().flatten().for_each(|entry| archive(&mut entry.value));
        let hooks = &mut meant.hooks;
        for hook in hooks.before.iter_mut().chain(&mut hooks.binary).chain(&mut hooks.archive) {
            hook.value.0.snapshots.take_if(|runs| *runs);
        }
        Ok(Digest::of(spaced(&serde_json::to_string(&meant)?)))
    }
}

fn target(entry: &mut TargetEntry) {
    let own = entry.target.target.row().map(|row| row.triple);
    entry.triple = entry.written_triple();
    entry.triple.take_if(|triple| own == Some(triple) && customary(triple) == triple);
    entry.target.triple = None;
}

/// Not for overrides, in which a default takes a setting back.
fn binary(entry: &mut BinaryEntry) {
    for switch in [&mut entry.all_features, &mut entry.cgo, &mut entry.own_version] {
        switch.take_if(|is_on| !*is_on);
    }
    entry.default_features.take_if(|is_on| *is_on);
    entry.profile.take_if(|profile| profile.value == "release");
    for digest in entry.sha256.iter_mut().flat_map(|all| all.value.values_mut()) {
        digest.make_ascii_lowercase();
    }
}

fn archive(entry: &mut ArchiveEntry) {
    for wrap in entry.wrap.iter_mut().flat_map(|all| all.value.values_mut()) {
        if let Some(is_on) = boolean(wrap) {
            *wrap = is_on.to_string();
        }
    }
    if let Some(layout) = &mut entry.layout {
        layout.value = layout.to_lowercase().replace('_', "-");
    }
}

/// Writes `{{version}}` as `{{ version }}`. In JSON, `{{` stands only in strings.
fn spaced(json: &str) -> String {
    let is_plain = |inner: &str| inner.trim_start().starts_with(char::is_alphabetic);
    let respace = |part: &str| match part.split_once("}}") {
        Some((inner, rest)) if is_plain(inner) => format!(" {} }}}}{rest}", inner.trim()),
        _ => part.to_owned(),
    };
    crate::support::text::join(json.split("{{").map(respace), "{{")
}
