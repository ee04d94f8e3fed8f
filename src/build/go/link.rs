//! The calls of `go build` that make the programs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::inputs::{GoList, Reads};
use super::run::GoRun;
use crate::build::{Built, apple, inspect, library_advice, zig_cache};
use crate::engine::cache::{Inputs, Observer};
use crate::support::digest::Digest;
use crate::support::process::Invocation;

/// The folders of the programs, and of the same programs with their symbols.
pub struct LinkedFolders {
    pub programs: PathBuf,
    pub twins: PathBuf,
}

/// Digests of what Go's own cache does not cover. They go into flags that it does cover.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CacheMarks {
    /// For all the C of a program. None without cgo.
    c: Option<Digest>,
    /// For the assembly of single packages, by their import paths.
    assembly: BTreeMap<String, Digest>,
}

impl GoRun<'_> {
    /// `earlier` has what each program was last time, if its settings are the same.
    pub(super) fn link_all(
        &self,
        reads: &BTreeMap<&String, Reads>,
        earlier: &BTreeMap<String, Option<Built>>,
        listing: &GoList,
    ) -> Result<LinkedFolders> {
        let context = self.context;
        let build = self.build;
        let (programs, twins) =
            (context.scratch().join("programs"), context.scratch().join("symbols"));
        let mut groups = BTreeMap::<CacheMarks, Vec<&String>>::new();
        let variables = BTreeMap::new();
        let mut observer = Observer::new(context.checkout, &variables);
        for (name, reads) in reads {
            groups.entry(self.marks(reads, &mut observer)?).or_default().push(name);
            // Go leaves a program alone that is up to date, but it knows nothing of C's libraries.
            if let Some(earlier) = &earlier[*name]
                && !build.cgo
                && context.cache.has(&earlier.blob)
            {
                context.cache.copy_out(&earlier.blob, &self.file(&programs, name))?;
            }
        }
        for (marks, names) in groups {
            let link = |dir: &Path, names: &[&String], flags: &str| {
                let call = self.marked(self.build_into(dir, names, flags)?, &marks);
                let linked = zig_cache::mending(&call, || call.run());
                linked.map(drop).map_err(|error| self.advice(error, listing))
            };
            let link_with_twins = |names: &[&String], flags: &str| {
                link(&programs, names, flags)?;
                let more = build.with_symbols.iter();
                more.map(|more| format!("{flags}{more}"))
                    .try_for_each(|it| link(&twins, names, &it))
            };
            if !build.cgo {
                link_with_twins(&names, "")?;
                continue;
            }
            // Go's own build ID would cover the mark and the paths in C's flags, which need not reach
            // the program. This one is the digest of a link with a fixed ID.
            link(&programs, &names, " -buildid=crossdock")?;
            for name in names {
                let (id, _) = Digest::of_file(&self.file(&programs, name))?;
                link_with_twins(&[name], &format!(" -buildid={id}"))?;
            }
        }
        Ok(LinkedFolders { programs, twins })
    }

    fn marks(&self, reads: &Reads, observer: &mut Observer) -> Result<CacheMarks> {
        let mut digest = |inputs: &Inputs| Digest::of_value(&observer.read(inputs)?);
        let mut marks = CacheMarks { c: None, assembly: BTreeMap::new() };
        if let Some(toolchain) = self.c_toolchain {
            let headers = digest(&reads.c_inputs)?;
            marks.c = Some(Digest::of_value(&(toolchain, headers, &reads.pkg_config_flags))?);
        }
        for (package, inputs) in &reads.assembly_inputs {
            marks.assembly.insert(package.clone(), digest(inputs)?);
        }
        Ok(marks)
    }

    fn marked(&self, mut build: Invocation, marks: &CacheMarks) -> Invocation {
        const NAME: &str = "CGO_CPPFLAGS";
        let define = |mark: &Digest| format!("CROSSDOCK_{:.32}", mark.to_string());
        if let Some(mark) = &marks.c {
            let flags = format!("{} -D{}", self.setting(NAME), define(mark));
            build.env.insert(NAME.into(), flags.trim().into());
        }
        let flags =
            marks.assembly.iter().map(|(path, it)| format!("-asmflags={path}=-D={}", define(it)));
        build.argv.splice(2..2, flags);
        build
    }

    /// Go finds the repository by itself, and in a git worktree it may find another.
    pub(super) fn check_commit(&self, name: &str, program: &Path) -> Result<()> {
        if !self.build.asks_git() {
            return Ok(());
        }
        let Some(git) = &self.context.checkout.facts.git else { return Ok(()) };
        let settings = inspect::read(program).map(|it| it.go_settings).unwrap_or_default();
        let recorded = settings.iter().find_map(|setting| setting.strip_prefix("vcs.revision="));
        match recorded {
            Some(id) if git.tree.repositories().iter().all(|(_, commit)| commit != id) => bail!(
                "Go has recorded the commit {id:.7} of another checkout in {name}, as it does in a git \
                 worktree; release from a clone, or use `stamp` in place of -buildvcs"
            ),
            _ => Ok(()),
        }
    }

    fn advice(&self, error: anyhow::Error, listing: &GoList) -> anyhow::Error {
        let said = error.to_string();
        let platform = &self.build.platform;
        let library = || library_advice(&said, platform);
        let left_out = || Some(anyhow!("{said}\n{}", self.left_out_advice(&said, listing)?));
        let apples = apple::advice(&said, &platform.target, |_| None);
        apples.or_else(library).or_else(left_out).unwrap_or(error)
    }

    /// Go passes over the files that need cgo or another target, and then says only what they lack.
    fn left_out_advice(&self, said: &str, listing: &GoList) -> Option<String> {
        let is_blamed = |path: &&String| said.split([' ', ':', '\n']).any(|word| word == *path);
        let mut with_cgo = self.cgo_variants(listing).ok()?;
        with_cgo.retain(|_, package| package.count("CgoFiles") > 0);
        if let Some(package) = with_cgo.keys().find(is_blamed) {
            return Some(format!("{package} calls C; add `cgo: true` to the entry in `binaries`"));
        }
        let mut packages = listing.packages.values().filter(|it| it.count("IgnoredGoFiles") > 0);
        let empty = packages.find(|it| it.count("GoFiles") + it.count("CgoFiles") == 0)?;
        let path = empty.plain_path();
        let target = &self.build.platform.serves;
        Some(format!(
            "{path} has no file for {target}; add the `tags` that it needs, or `absent: [{target}]` if it is not for that target"
        ))
    }
}
