//! A universal binary: merged from its halves, unless it is supplied whole.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::builds::Order;
use super::programs::Recipe;
use super::{Made, Planner, Universal, Work, render};

impl<'a> Planner<'a> {
    /// A command or file is taken as universal already where it is given for that target by name,
    /// or is the same file for every processor.
    pub(super) fn supplies_universal(&self, order: &Order) -> bool {
        let written = &self.scope.catalog.entries[order.index].entry;
        let sources = written
            .overrides
            .iter()
            .filter(|other| other.command.is_some() || other.prebuilt.is_some());
        let mut selectors = written.targets.iter().chain(sources.flat_map(|other| &other.targets));
        let slices = order.platform.target.slices();
        let by_name = selectors.any(|s| {
            s.matches(&order.platform.target) && !slices.iter().any(|slice| s.matches(slice))
        });
        let path = |slice| {
            let vars = order.vars.with_target(slice, &BTreeMap::new());
            render(written.for_targets(&[slice]).prebuilt.as_ref()?, &vars).ok()
        };
        let one_file = slices
            .windows(2)
            .all(|pair| path(&pair[0]).is_some() && path(&pair[0]) == path(&pair[1]));
        matches!(order.recipe, Recipe::Command | Recipe::Prebuilt) && (by_name || one_file)
    }

    pub(super) fn universal(&mut self, order: &Order<'a, '_>) -> Result<Made> {
        let mut slices = Vec::new();
        for target in order.platform.target.slices() {
            // A slice that is a target of its own is built once, with that target's settings.
            let listed = self.scope.platforms.iter().find(|platform| platform.target == target);
            let listed = listed.filter(|_| self.scope.catalog.maker(order.name, &target).is_some());
            let platform = listed
                .cloned()
                .or_else(|| order.platform.as_target(target))
                .context("unknown slice")?;
            let slice = self.order(order.name, &platform).context("no maker for a slice")?;
            slices.push(self.made(&slice)?);
        }
        let (name, platform) = (order.name.to_owned(), order.platform);
        let needs = slices.iter().map(|slice| slice.step).collect();
        let output = self.scratch("universal", platform, &name, &name);
        let work = Work::Universal(Universal { name: name.clone(), slices, output });
        Ok(Made {
            step: self.add(
                format!("merge {name} for {}", platform.id()),
                Some(&platform.serves),
                needs,
                work,
            ),
            name,
        })
    }
}
