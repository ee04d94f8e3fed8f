//! The step that every publish, yank, undo, backfill and deletion ends in: bringing a destination's
//! pointers to what [`Holdings::aim`] says. So a rerun is the recovery from any interruption.
//!
//! A kind only reads its pointers and sets them. Most servers have no conditional writes, so whoever
//! has written looks again, and mends a pointer that it moved back over another run's.

use anyhow::{Result, bail};

use super::{Action, Occasion};
use crate::model::current::{Aim, Holdings, Pointer};
use crate::remote::{MOST_RACES, Turn};

/// The pointers of one place that an occasion's versions affect.
pub trait PointerSet {
    /// Reads the pointers, and after them the versions that they choose from.
    fn read(&mut self) -> Result<(Vec<Pointer>, Holdings)>;
    /// Writes what differs from the aims, or in a dry run only names it. A pointer that names the right
    /// version may still differ, as a formula does after a backfill.
    fn set(&mut self, aims: &[(Pointer, Aim)], moves: &mut Moves) -> Result<()>;
    /// Whether the place must be written within [`Self::take_turn`].
    fn needs_turn(&self) -> bool {
        false
    }
    fn take_turn(&self) -> Result<Option<Turn>> {
        Ok(None)
    }
}

/// What one call of [`PointerSet::set`] did.
pub struct Moves {
    pub dry_run: bool,
    pub actions: Vec<Action>,
    /// Another run wrote in between, so the aims may be out of date.
    pub is_overtaken: bool,
}

pub fn follow(pointers: &mut dyn PointerSet, occasion: &Occasion) -> Result<Vec<Action>> {
    let mut _turn = None;
    // Taking a turn writes to the server, which a run with nothing to do must not.
    if occasion.dry_run || pointers.needs_turn() {
        let aims = read_aims(pointers, occasion)?;
        let due = set(pointers, &aims, true)?.actions;
        if occasion.dry_run || due.is_empty() {
            return Ok(due);
        }
        _turn = pointers.take_turn()?;
    }
    let mut done = Vec::new();
    let mut reached = None;
    for _ in 0..MOST_RACES {
        let aims = read_aims(pointers, occasion)?;
        let targets = Vec::from_iter(aims.iter().map(|(it, aim)| (it.name.clone(), aim.clone())));
        if reached.as_ref() == Some(&targets) {
            return Ok(done);
        }
        let Moves { actions, is_overtaken, .. } = set(pointers, &aims, false)?;
        if actions.is_empty() && !is_overtaken {
            return Ok(done);
        }
        reached = if is_overtaken { None } else { Some(targets) };
        for action in actions {
            if !done.contains(&action) {
                done.push(action);
            }
        }
    }
    bail!("the pointers keep changing, or are served from a stale cache; rerun")
}

fn read_aims(pointers: &mut dyn PointerSet, occasion: &Occasion) -> Result<Vec<(Pointer, Aim)>> {
    let (all, mut holdings) = pointers.read()?;
    occasion.foresee(&mut holdings);
    let with_aim = |pointer: Pointer| {
        let aim = holdings.aim(&pointer);
        (pointer, aim)
    };
    Ok(all.into_iter().map(with_aim).collect())
}

fn set(pointers: &mut dyn PointerSet, aims: &[(Pointer, Aim)], dry_run: bool) -> Result<Moves> {
    let mut moves = Moves { dry_run, actions: Vec::new(), is_overtaken: false };
    pointers.set(aims, &mut moves).map(|()| moves)
}
