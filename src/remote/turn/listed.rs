//! Turns where files can be listed: a run adds a mark, and has the turn if it then finds no other.

use anyhow::Result;

use super::watch::{Contender, Entrance, Watch};
use crate::remote::lease::Marks;
use crate::remote::{Folder, Life, When, layout};
use crate::support::http::{Cause, Content, Fault};

const TEXT: &str = "crossdock is at work here.\n";

struct ListedMarks {
    own: Contender,
    mark: String,
}

pub fn marks(folder: &Folder, stem: &str) -> Result<Vec<String>> {
    let prefix = layout::turn_prefix(stem);
    let files = folder.list(&prefix)?.unwrap_or_default();
    let mark = |name: &str| Some(name.strip_prefix(&prefix)?.strip_suffix(".txt")?.to_owned());
    Ok(files.iter().filter_map(|file| mark(&file.name)).collect())
}

fn add(own: &Contender) -> Result<String> {
    let (mark, text) = (own.new_mark(), Content::bytes(TEXT));
    own.folder.put(&layout::turn(&own.stem, &mark), &text, &When::Absent, Life::Changing)?;
    Ok(mark)
}

fn remove(own: &Contender, mark: &str) -> Result<()> {
    own.folder.remove(&layout::turn(&own.stem, mark))
}

/// On GitLab not every token may delete.
fn clear(own: &Contender, mark: &str) -> Result<()> {
    remove(own, mark).or_else(|it| if Fault::is(&it, Cause::Refused) { Ok(()) } else { Err(it) })
}

pub fn enter(own: &Contender, watch: &mut Watch) -> Result<Entrance> {
    let mut is_alive =
        |mark: &&String| !own.owns(mark) && !watch.is_dead(mark, own.length_of(mark));
    let before = marks(&own.folder, &own.stem)?;
    // Each is looked at, so that their leases run out together.
    if before.iter().filter(&mut is_alive).count() > 0 {
        before.iter().filter(|mark| own.owns(mark)).try_for_each(|mark| clear(own, mark))?;
        return Ok(Entrance::Taken);
    }
    before.iter().try_for_each(|mark| clear(own, mark))?;
    let mark = add(own)?;
    let now = marks(&own.folder, &own.stem)?;
    let entrance = match (now.contains(&mark), now.iter().filter(&mut is_alive).count()) {
        (true, 0) => return Ok(Entrance::Open(Box::new(ListedMarks { own: own.clone(), mark }))),
        (true, _) => Entrance::Taken,
        (false, _) => Entrance::Unseen,
    };
    clear(own, &mark).map(|()| entrance)
}

impl Marks for ListedMarks {
    /// Whoever takes over removes the old mark first, and afterwards looks for a new one.
    fn renew(&mut self, _: bool) -> Result<bool> {
        let new = add(&self.own)?;
        let all = marks(&self.own.folder, &self.own.stem)?;
        let is_ours = all.contains(&std::mem::replace(&mut self.mark, new));
        let is_spent = |mark: &&String| self.own.owns(mark) && (!is_ours || **mark != self.mark);
        // One that stays is cleared with the next.
        let _ = all.iter().filter(is_spent).try_for_each(|mark| clear(&self.own, mark));
        Ok(is_ours)
    }

    fn remove(&mut self) -> Result<()> {
        remove(&self.own, &self.mark)
    }

    fn honours_conditions(&self) -> Result<bool> {
        let name = layout::turn(&self.own.stem, &self.mark);
        self.own.folder.honours_conditions(&name, &Content::bytes(TEXT))
    }
}
