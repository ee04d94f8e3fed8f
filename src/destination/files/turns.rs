//! Having a version to oneself at a store.

use anyhow::Result;

use super::rewrite::VersionFolder;
use crate::remote::{Patience, Turn, layout};

impl VersionFolder<'_> {
    /// Takes the version's turn, and finishes what the last run in it left half done.
    pub fn take_turn(&self, patience: Patience) -> Result<Turn> {
        let stem = layout::turn_stem(self.project, self.version);
        let mut turn = Turn::take(self.folder, &stem, patience)?;
        // The index and the pointers are shared with the project's other versions.
        if self.store.shared_folder().is_some() {
            turn = turn.widen(self.folder, self.project)?;
        }
        self.resume().map(|()| turn)
    }

    /// Whether a run is at work on the version, or has died at it.
    pub fn is_unsettled(&self) -> Result<bool> {
        let stem = layout::turn_stem(self.project, self.version);
        Ok(Turn::is_marked(self.folder, &stem)? || self.has_rewrite()?)
    }

    /// Makes sure that the version is not read in the midst of a change. True if it had to.
    pub fn settle(&self, patience: Patience) -> Result<bool> {
        Ok(self.is_unsettled()?.then(|| self.take_turn(patience)).transpose()?.is_some())
    }
}
