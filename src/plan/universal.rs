//! A universal binary: merged from its halves, unless it is supplied whole.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::builds::Order;
use super::programs::Recipe;
use super::{BuildProgram, Planner, Platform, Universal, Work, render};
use crate::model::config::any_matches;
use crate::model::target::Target;
use crate::model::version::OsVersion;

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

    /// A half that is a target of its own is built once, with that target's settings.
    fn listed_half(&self, order: &Order, half: &Target) -> Option<&'a Platform> {
        let listed = self.scope.platforms.iter().find(|platform| platform.target == *half);
        listed.filter(|_| self.scope.catalog.maker(order.name, half).is_some())
    }

    pub(super) fn platform_of_half(&self, order: &Order, half: Target) -> Option<Platform> {
        self.listed_half(order, &half).cloned().or_else(|| order.platform.as_target(half))
    }

    /// The oldest macOS that the program must run on, with Intel and with Apple silicon.
    pub(super) fn macos_floors(&self, order: &Order) -> [Option<OsVersion>; 2] {
        let mut floors = [order.platform.macos, order.platform.arm_macos()];
        for (floor, half) in floors.iter_mut().zip(order.platform.target.slices()) {
            *floor = self.listed_half(order, &half).and_then(Platform::oldest_macos).or(*floor);
        }
        floors
    }

    pub(super) fn universal(&mut self, order: &Order<'a, '_>) -> Result<BuildProgram> {
        let mut slices = Vec::new();
        for target in order.platform.target.slices() {
            let listed = self.listed_half(order, &target);
            if listed.is_none() && any_matches(&order.entry.absent, &target) {
                return Err(order.entry.error(format_args!(
                    "`{}` is absent on {target}, which is half of {1}; add {1} to `absent`",
                    order.name, order.platform.target
                )));
            }
            let platform = self.platform_of_half(order, target).context("unknown slice")?;
            let slice = self.order(order.name, &platform).context("no maker for a slice")?;
            slices.push(self.made(&slice)?);
        }
        let (name, platform) = (order.name.to_owned(), order.platform);
        let needs = slices.iter().map(|slice| slice.step).collect();
        let output = self.scratch("universal", platform, &name, &name);
        let work = Work::Universal(Universal { name: name.clone(), slices, output });
        Ok(BuildProgram {
            step: self.add_for(&format!("merge {name}"), platform, needs, work),
            name,
        })
    }
}
