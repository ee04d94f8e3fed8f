//! The things that a step can read.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;

/// Paths are as `Places::name` gives them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Input {
    /// A file of source, or all those in a folder.
    Path(String),
    /// The files in a folder that git doesn't ignore, but for the folders below it that have a
    /// file of this name.
    Listed(String, Option<String>),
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
    /// Which `files` the release asks for.
    Packed,
    /// The absolute path of the checkout, for a result that is of no use elsewhere.
    Place,
}

impl Input {
    /// The whole checkout, for what may read any of it.
    pub fn everything() -> Self {
        Self::Listed(String::new(), None)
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
