//! Turns where files can only be read and written by name, by Lamport's fast mutual exclusion.
//!
//! A run signs `last`, then `holder` if that is free. It has the turn if nobody has signed `last`
//! since. Otherwise it waits as for any other run, and one that had the turn keeps it.

use anyhow::Result;

use super::watch::{Contender, Entrance, Watch};
use crate::remote::lease::Marks;
use crate::remote::{Folder, Life, When, layout};
use crate::support::http::{Cause, Content, Fault};

const HOLDER: &str = "holder";
const LAST: &str = "last";
/// Stands for no holder on a server that deletes nothing. An empty file may be one being written.
const FREE: &str = "free";

struct NamedMarks(Contender);

fn read(folder: &Folder, stem: &str, which: &str) -> Result<Option<String>> {
    let text = folder.read(&layout::turn(stem, which))?;
    Ok(text.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).filter(|text| text != FREE))
}

pub fn is_marked(folder: &Folder, stem: &str) -> Result<bool> {
    Ok(read(folder, stem, HOLDER)?.is_some() || read(folder, stem, LAST)?.is_some())
}

impl NamedMarks {
    fn read(&self, which: &str) -> Result<Option<String>> {
        read(&self.0.folder, &self.0.stem, which)
    }

    fn write(&self, which: &str, text: String) -> Result<()> {
        let name = layout::turn(&self.0.stem, which);
        self.0.folder.put(&name, &Content::bytes(text), &When::Always, Life::Changing).map(drop)
    }

    fn sign(&self, which: &str) -> Result<()> {
        self.write(which, self.0.new_mark())
    }

    fn is_own(&self, mark: &Option<String>) -> bool {
        mark.as_ref().is_some_and(|mark| self.0.owns(mark))
    }
}

pub fn enter(own: &Contender, watch: &mut Watch) -> Result<Entrance> {
    let marks = NamedMarks(own.clone());
    let holder = marks.read(HOLDER)?;
    if let Some(mark) = &holder {
        let last = marks.read(LAST)?;
        // A run on this machine may have died with the turn.
        let was_ours = marks.is_own(&holder) && marks.is_own(&last);
        let last = last.unwrap_or_default();
        let length = own.length_of(mark).max(own.length_of(&last));
        if !was_ours && !watch.is_dead(&format!("{mark} {last}"), length) {
            return Ok(Entrance::Taken);
        }
    }
    marks.sign(LAST)?;
    if marks.read(HOLDER)? != holder {
        return Ok(Entrance::Taken);
    }
    marks.sign(HOLDER)?;
    let last = marks.read(LAST)?;
    Ok(match last {
        _ if marks.is_own(&last) => Entrance::Open(Box::new(marks)),
        Some(_) if marks.read(HOLDER)? != holder => Entrance::Taken,
        _ => Entrance::Unseen,
    })
}

impl Marks for NamedMarks {
    fn renew(&mut self, is_late: bool) -> Result<bool> {
        self.sign(LAST)?;
        if is_late {
            // Time for one that has just given up on us to sign.
            std::thread::sleep(self.0.length / 4);
        }
        match self.is_own(&self.read(HOLDER)?) {
            false if !is_late => self.sign(HOLDER).map(|()| true),
            is_ours => Ok(is_ours),
        }
    }

    fn remove(&mut self) -> Result<()> {
        [HOLDER, LAST].into_iter().try_for_each(|which| {
            match self.0.folder.remove(&layout::turn(&self.0.stem, which)) {
                Err(error) if !Fault::is(&error, Cause::Down) => self.write(which, FREE.into()),
                removed => removed,
            }
        })
    }

    fn honours_conditions(&self) -> Result<bool> {
        let name = layout::turn(&self.0.stem, LAST);
        self.0.folder.honours_conditions(&name, &Content::bytes(self.0.new_mark()))
    }
}
