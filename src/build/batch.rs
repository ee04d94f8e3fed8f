//! A compiler's call makes several programs, and each has a record of its own. So only those whose
//! inputs have changed are asked for.

use std::collections::BTreeMap;

use anyhow::Result;

use super::steady::{self, Attempt};
use super::{Built, Programs};
use crate::engine::cache::{Key, Observer, Readings};
use crate::engine::run::Context;

pub struct Batch<'a> {
    context: &'a Context<'a>,
    key: Key,
    /// The programs that are at hand.
    programs: Programs,
    /// The others, each with what it was last time if only files have changed.
    pub stale: BTreeMap<String, Option<Built>>,
}

/// A program that a compiler has just made, and what it read.
pub struct Compiled {
    pub built: Built,
    pub inputs: Readings,
    /// Why those are not the whole story, so that the compiler must be asked every time.
    pub incomplete: Option<String>,
}

impl<'a> Batch<'a> {
    pub fn look_up<'n>(
        context: &'a Context<'a>,
        key: Key,
        variables: &BTreeMap<String, String>,
        names: impl IntoIterator<Item = &'n String>,
    ) -> Result<Self> {
        let mut batch = Self { context, key, programs: Programs::new(), stale: BTreeMap::new() };
        let mut observer = Observer::new(context.checkout, variables);
        let built = |value| serde_json::from_value(value).map(|it: Built| it.located(context));
        for name in names {
            match context.cache.lookup(&batch.id(name), &batch.key, &mut observer)? {
                Ok(record) => drop(batch.programs.insert(name.clone(), built(record.value)?)),
                Err(miss) => {
                    context.start(&miss.reason);
                    batch.stale.insert(name.clone(), miss.earlier.map(built).transpose()?);
                }
            }
        }
        Ok(batch)
    }

    /// Names a program's record.
    pub fn id(&self, name: &str) -> String {
        format!("{}: {name}", self.context.id)
    }

    /// Makes the stale programs with `compile`, which gives them and the observer of their inputs.
    pub fn finish<'o>(
        &self,
        compile: impl FnMut(&mut Attempt) -> Result<(BTreeMap<String, Compiled>, Observer<'o>)>,
    ) -> Result<Programs> {
        let (context, mut programs) = (self.context, self.programs.clone());
        if self.stale.is_empty() {
            return Ok(programs);
        }
        let _slot = context.budget.slot()?;
        let ((made, observer), unsteady) = steady::run(context, compile)?;
        for (name, Compiled { built, inputs, incomplete }) in made {
            observer.vouch_for(&inputs);
            let mut record = built.record(self.key.clone(), context)?;
            record.inputs.extend(inputs);
            context.cache.save(&self.id(&name), &record.unless(incomplete.or(unsteady.clone())))?;
            programs.insert(name, built);
        }
        Ok(programs)
    }
}
