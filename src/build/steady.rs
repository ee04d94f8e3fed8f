//! Makes sure that what a build is recorded to have read is what it did read.
//!
//! Inputs are known, and hashed, only after the build. So one during which an input was written is
//! run again, unless the build itself was seen to write it. Where nothing could be seen, a file
//! that is written each time, with the same bytes, is taken for the build's own doing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;

use crate::engine::cache::{
    Input, Inputs, Observer, Readings, Source, made_since, now, written_since,
};
use crate::engine::run::Context;
use crate::support::digest::Digest;
use crate::support::files::shown;
use crate::support::process::locked;

const MOST_ATTEMPTS: usize = 3;
/// The record of the files that builds write again and again.
const REWRITTEN: &str = "rewritten";

type FileDigests = BTreeMap<PathBuf, Option<Digest>>;

pub struct Attempt<'a> {
    context: &'a Context<'a>,
    began: Duration,
    /// What was written during the attempts before this one.
    earlier: FileDigests,
    /// What the build is known to write itself.
    own: FileDigests,
    /// The files that it was seen to write in this attempt, and their folders.
    seen_writing: BTreeSet<PathBuf>,
    written: FileDigests,
    /// It has read a file of the checkout that was written since it began, by itself or by anyone.
    pub has_read_new_source: bool,
}

/// Runs `build` until it is undisturbed. Also returns why its result can't be kept, if it never is.
pub fn run<T>(
    context: &Context,
    mut build: impl FnMut(&mut Attempt) -> Result<T>,
) -> Result<(T, Option<String>)> {
    static TURN: Mutex<()> = Mutex::new(());
    let (cache, mut earlier, mut round) = (context.cache, FileDigests::new(), 1);
    let known = || cache.read::<BTreeMap<String, Option<Digest>>>(REWRITTEN).unwrap_or_default();
    loop {
        let own = known().into_iter().map(|(name, digest)| (cache.places.path(&name), digest));
        let (own, written) = (own.collect(), FileDigests::new());
        let mut attempt = Attempt {
            context,
            began: now(),
            earlier,
            own,
            seen_writing: BTreeSet::new(),
            written,
            has_read_new_source: false,
        };
        let value = build(&mut attempt)?;
        let written = std::mem::take(&mut attempt.written).into_iter();
        let (mut own, others): (FileDigests, FileDigests) =
            written.partition(|(path, it)| attempt.is_own(path, it));
        // Of a folder, nothing shows that it was written in the same way.
        own.retain(|path, digest| digest.is_some() && attempt.own.get(path) != Some(digest));
        if !own.is_empty() {
            let (_turn, mut all) = (locked(&TURN), known());
            all.extend(own.iter().map(|(path, digest)| (cache.places.name(path), *digest)));
            cache.write(REWRITTEN, &all)?;
        }
        let Some(first) = others.keys().next() else { return Ok((value, None)) };
        if round == MOST_ATTEMPTS {
            let files = others.keys().filter(|path| path.is_file());
            context.checkout.note(files.map(|path| Source::unknown(path)));
            return Ok((value, Some(format!("{} changed during the last build", shown(first)))));
        }
        (earlier, round) = (attempt.earlier.into_iter().chain(others).collect(), round + 1);
    }
}

impl Attempt<'_> {
    pub fn saw_writing(&mut self, paths: &BTreeSet<PathBuf>) {
        let with_folders = paths.iter().flat_map(|path| path.ancestors().take(2));
        self.context.checkout.note_seen_writing(paths);
        self.seen_writing.extend(with_folders.map(Path::to_owned));
    }

    pub fn has_been_seen_writing(&self) -> bool {
        !self.seen_writing.is_empty()
    }

    /// Sets `has_read_new_source` if these inputs show that.
    pub fn look_for_new_source(&mut self, inputs: &Inputs) {
        let places = &self.context.cache.places;
        let is_new = |name: &str| {
            let path = places.path(name);
            path.is_file() && written_since(&path, self.began)
        };
        let has_new = inputs.iter().any(|input| matches!(input, Input::Path(name) if is_new(name)));
        self.has_read_new_source |= has_new;
    }

    /// Whether `readings`, which `observer` took after the build, are what the build read.
    pub fn confirms(&mut self, observer: &Observer, readings: &Readings) -> bool {
        let mut is_steady = true;
        for (path, digest) in
            observer.paths(readings).filter(|(it, _)| written_since(it, self.began))
        {
            if !self.seen_writing.contains(path) {
                is_steady &= self.is_own(path, &digest);
                self.written.insert(path.to_owned(), digest);
            }
        }
        is_steady
    }

    fn is_own(&self, path: &Path, digest: &Option<Digest>) -> bool {
        [&self.earlier, &self.own].iter().any(|files| files.get(path) == Some(digest))
    }

    /// The release's files that a step with these inputs has written. Without them in its record, a
    /// clone that got only the cache would lack them. Only for an unwatched step do times tell.
    pub fn outputs(&self, inputs: &Inputs) -> Result<Inputs> {
        let mut files =
            Vec::from_iter(self.context.checkout.packed_files()?.into_values().flatten());
        if inputs.contains(&Input::Everything) {
            files.extend(self.written.keys().cloned());
            files.retain(|path| made_since(path, self.began));
            files.extend(self.earlier.keys().cloned());
        } else {
            files.retain(|path| self.seen_writing.contains(path));
        }
        let files = files.iter().filter(|path| path.is_file());
        let names = files.map(|path| Input::Written(self.context.cache.places.name(path)));
        Ok(names.chain([Input::Packed]).collect())
    }
}
