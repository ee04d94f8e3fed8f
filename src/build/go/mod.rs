//! Runs `go build` for one module and target, for the programs of which something has changed.

mod cgo;
mod headers;
mod inputs;
mod link;
mod package;
mod run;
mod stamp;
pub(super) mod without_cgo;

use std::collections::BTreeMap;

use anyhow::Result;

use super::batch::{Batch, Compiled};
use super::own_output;
use super::shim::ShimFolder;
use super::versions::VersionHints;
use super::{Built, Programs, symbols};
use crate::build::toolchain::{Toolchains, cpu};
use crate::engine::cache::Observer;
use crate::engine::run::Context;
use crate::plan::GoBuild;
use crate::support::files;
use inputs::Reads;
use run::GoRun;

pub fn run(
    context: &Context,
    build: &GoBuild,
    tools: &Toolchains,
    parallel: usize,
) -> Result<Programs> {
    let (job, key) = GoRun::new(context, build, tools, parallel)?;
    let variables = BTreeMap::new();
    let batch = Batch::look_up(context, key, &variables, build.packages.keys())?;
    batch.finish(|attempt| {
        let names = Vec::from_iter(batch.stale.keys());
        let cache = context.cache;
        files::reset_dir(&context.scratch())?;
        if build.cgo {
            ShimFolder::of(&cache.dir).install()?;
            tools.sysroot(&build.platform).iter().try_for_each(|it| it.unpack())?;
        }
        let listing = job.list(&names)?;
        let reads =
            BTreeMap::from_iter(names.iter().map(|it| (*it, job.program_reads(&listing, it))));
        let linked = job.link_all(&reads, &batch.stale, &listing)?;
        let cgo_variants =
            if build.is_cgo_chosen { BTreeMap::new() } else { job.cgo_variants(&listing)? };
        let cpu = cpu::of_go(build, job.go)?;

        let (mut observer, mut programs) =
            (Observer::new(context.checkout, &variables), BTreeMap::new());
        for (name, Reads { inputs, incomplete, .. }) in reads {
            let path = job.file(&linked.programs, name);
            let twin = job.file(&linked.twins, name);
            without_cgo::check(
                name,
                &path,
                &listing.closure(&build.packages[name]),
                &cgo_variants,
            )?;
            own_output::refuse(name, &inputs, &cache.places)?;
            job.check_stamps(name, &linked.programs, &listing)?;
            job.check_commit(name, &path)?;
            let mut symbols = None;
            if build.with_symbols.is_some() {
                symbols::go::adapt(&path, &twin)?;
                symbols = Some(cache.take(&twin)?);
            }
            let mut versions = VersionHints::of_files(&inputs, &cache.places);
            let flags = job.call.env.iter().filter(|(name, _)| name.ends_with("FLAGS"));
            flags.for_each(|(_, value)| versions.add_text(value));
            job.call.argv.iter().for_each(|flag| versions.add_linker_flags(flag));
            let built = Built::new(cache.take(&path)?, &job.toolchain);
            let built = Built { symbols, versions, cpu: cpu.clone(), ..built };
            let inputs = observer.read(&inputs)?;
            attempt.confirms(&observer, &inputs);
            programs.insert(name.clone(), Compiled { built, inputs, incomplete });
        }
        Ok((programs, observer))
    })
}
