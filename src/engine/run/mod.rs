//! Running a graph of tasks. Nothing here knows about releases.

mod budget;
mod context;
mod progress;
mod scheduler;
mod trace;

pub use budget::Budget;
pub use context::Context;
pub use progress::{Progress, Shown};
pub use scheduler::{Task, schedule};
pub use trace::Trace;
