//! The things that a step can read.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;
use crate::support::watch::WatchedJob;

/// Paths are as `Places::name` gives them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Input {
    /// A file of source, or all those in a folder.
    Path(String),
    /// What a step learns of a path without reading it: whether it is a file, a folder or a link,
    /// and its size and mode.
    Presence(String),
    /// The names in a folder, which may go into the step's result.
    Entries(String),
    /// The names in a folder, among which a tool only chose the files to read.
    Choices(String),
    /// An ignored file that the step read and then changed, so that what it read is lost.
    Consumed(String),
    /// The same for a file that the release itself had made. It is no reason for doubt.
    UsedUp(String),
    /// Every file of the checkout, ignored or not, for a step that could not be watched.
    Everything,
    /// Why it could not be. This never changes, and is kept for the message that names a file.
    Unwatched(String),
    /// Every file that git doesn't ignore.
    Listed,
    /// The names of those files.
    ListedNames,
    /// The names of the files that a glob finds from a folder.
    Names(String, String),
    /// A file that the step left in the checkout.
    Written(String),
    /// A file or folder that belongs to the machine, as its libraries do.
    Machine(String),
    /// A program, by its name on PATH.
    Tool(String),
    Variable(String),
    /// Variables that were not set, with spaces between them.
    Unset(String),
    /// The commit, its branch and tags, and whether the tree is clean.
    Commit,
    /// The commit of a branch that the step asked git about, by its full name.
    Branch(String),
    /// Which `files` the release asks for.
    Packed,
    /// The absolute path of the checkout, for a result that is of no use elsewhere.
    Place,
}

impl Input {
    /// What a job depends on if it was not seen to its end. `job` is None if it was not seen at all.
    pub fn beyond_sight(job: Option<&WatchedJob>) -> Vec<Self> {
        let why = match job {
            Some(job) => job.unseen.clone(),
            None => Some("a step could not be watched".into()),
        };
        why.map_or(Vec::new(), |why| vec![Self::Everything, Self::Commit, Self::Unwatched(why)])
    }

    /// The names of the variables that it stands for.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        match self {
            Self::Variable(names) | Self::Unset(names) => names.split_whitespace(),
            _ => "".split_whitespace(),
        }
    }
}

pub type Inputs = BTreeSet<Input>;
/// Inputs with their content, or none for what is not there.
pub type Readings = Vec<(Input, Option<Digest>)>;
