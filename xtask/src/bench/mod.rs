//! `cargo xtask bench`: the cases of docs/performance.md, as ratios within one run.

mod cases;
mod clones;
mod tools;
mod workload;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::peers;
use tools::{Measure, Tool};
use workload::{Language, Workload};

#[derive(clap::Args)]
pub struct Args {
    /// The groups of cases to run [default: all]
    groups: Vec<Group>,
    /// How often to run each quick case; the median counts
    #[arg(long, default_value = "3")]
    runs: std::num::NonZeroUsize,
    /// Where to work; outside any Cargo workspace [default: a temporary folder]
    #[arg(long)]
    dir: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Group {
    /// Cold, nothing changed (here and in a fresh clone), one provider changed and a new version, in Rust
    Rust,
    /// The same in Go
    Go,
    /// A fresh clone in which 1 of 40 providers changed, in Rust
    RustNight,
    /// The same in Go
    GoNight,
    /// 90 MB binaries: linked and packed, and only packed
    Packaging,
    /// deb and rpm of an 85 MB program
    LinuxPackages,
    /// The Go suite without and with wheels and npm packages
    Wheels,
    /// 200 providers against 20
    Scale,
    /// A cold Rust build before zig has built its C runtimes
    NewMachine,
}

struct Bench<'a> {
    sh: &'a Shell,
    dir: PathBuf,
    runs: usize,
    /// The rows of the table of caches.
    notes: RefCell<Vec<String>>,
}

pub fn run(sh: &Shell, args: &Args) -> Result<()> {
    peers::install(sh, peers::FOR_BENCHMARKS)?;
    let goreleaser = peers::newest_goreleaser(sh)?;
    let temp = sh.create_temp_dir()?;
    let bench = Bench {
        sh,
        dir: sh.create_dir(args.dir.as_deref().unwrap_or(temp.path()))?,
        runs: args.runs.get(),
        notes: RefCell::default(),
    };
    let wants = |group| args.groups.is_empty() || args.groups.contains(&group);
    let about = cmd!(sh, "goreleaser --version").read()?;
    let version =
        about.lines().find_map(|line| line.strip_prefix("GitVersion:")).unwrap_or_default().trim();
    let rust = cmd!(sh, "rustc --version").read()?;
    let rust_targets = workload::targets(Language::Rust).len();
    let processors = std::thread::available_parallelism()?;
    println!("GoReleaser {version}, {rust} with {rust_targets} targets, {processors} processors\n");
    println!(
        "| case | crossdock | GoReleaser | bare compiler | faster than GoReleaser | time over bare | size over GoReleaser's | peak MB, crossdock / GoReleaser |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    if [Group::Rust, Group::RustNight, Group::NewMachine].into_iter().any(wants) {
        bench.prepare_zig()?;
    }
    for (group, language, name) in
        [(Group::Rust, Language::Rust, "Rust"), (Group::Go, Language::Go, "Go")]
    {
        if wants(group) {
            bench.everyday(language, name)?;
        }
    }
    let rest: [(Group, &dyn Fn() -> Result<()>); 7] = [
        (Group::RustNight, &|| bench.night(Language::Rust, "Rust")),
        (Group::GoNight, &|| bench.night(Language::Go, "Go")),
        (Group::Packaging, &|| bench.packaging(&goreleaser)),
        (Group::LinuxPackages, &|| bench.linux_packages(&goreleaser)),
        (Group::Wheels, &|| bench.wheels()),
        (Group::Scale, &|| bench.scale()),
        (Group::NewMachine, &|| bench.new_machine()),
    ];
    rest.into_iter().filter(|(group, _)| wants(*group)).try_for_each(|(_, run)| run())?;
    if !bench.notes.borrow().is_empty() {
        println!(
            "\n| cache's size, saving and restoring | crossdock | GoReleaser |\n|---|---|---|"
        );
        println!("{}", bench.notes.borrow().join("\n"));
    }
    Ok(())
}

impl Bench<'_> {
    /// Fresh checkouts of the workload, one for each tool.
    fn checkouts(&self, name: &str, workload: &Workload, tools: &[Tool]) -> Result<PathBuf> {
        let parent = self.dir.join(name);
        self.sh.remove_path(&parent)?;
        tools.iter().try_for_each(|tool| workload.write(self.sh, &tool.dir(&parent)))?;
        Ok(parent)
    }

    /// Gives all three tools crossdock's zig, with its C runtimes built.
    fn prepare_zig(&self) -> Result<()> {
        let sh = self.sh;
        let targets = workload::targets(Language::Rust);
        let _here = sh.push_dir(self.dir.join("warm-up"));
        sh.write_file(
            "Cargo.toml",
            "[package]\nname = 'warm'\nversion = '1.0.0'\nedition = '2021'\n",
        )?;
        sh.write_file("src/main.rs", "fn main() {}\n")?;
        sh.write_file(
            "release.yaml",
            format!("project: warm\ntargets: [{}]\n", workload::entries(&targets, Language::Rust)),
        )?;
        let crossdock = std::env::current_exe()?;
        cmd!(sh, "{crossdock} release").quiet().ignore_stdout().ignore_stderr().run()?;
        let doctor: serde_json::Value =
            serde_json::from_str(&cmd!(sh, "{crossdock} doctor --json").read()?)?;
        let zig = doctor["needs"]
            .as_array()
            .into_iter()
            .flatten()
            .find_map(|need| need["what"].as_str()?.strip_prefix("zig "));
        let home = Path::new(doctor["cache_dir"].as_str().context("no cache folder")?)
            .join(format!("zig-{}", zig.context("no zig")?));
        peers::put_first_on_path(sh, &home.join("ziglang"))?;
        // Without this cargo-zigbuild starts Python to look for zig, which is slower.
        sh.set_var("CARGO_ZIGBUILD_ZIG_COMMAND", home.join("ziglang").join("zig"));
        sh.set_var("ZIG_GLOBAL_CACHE_DIR", format!("{}-cache", home.display()));
        sh.set_var("BENCH_ZIG_HOME", home);
        // cargo-zigbuild by itself wants runtimes that crossdock does without.
        sh.write_file(".cargo/config.toml", "profile.release.strip = true\n")?;
        let targets = targets.iter().map(|(_, triple)| format!("--target={triple}"));
        Ok(cmd!(sh, "cargo zigbuild --quiet --release {targets...}")
            .quiet()
            .ignore_stderr()
            .run()?)
    }

    /// Runs the tools in turn, `runs` times, each after `change` in its checkout, and prints a row.
    fn case(
        &self,
        name: &str,
        (workload, parent): (&Workload, &Path),
        tools: &[Tool],
        runs: usize,
        change: impl Fn(usize) -> Result<()>,
    ) -> Result<()> {
        let mut measures = Vec::new();
        for round in 0..runs {
            for &tool in tools {
                let _here = self.sh.push_dir(tool.dir(parent));
                change(round)?;
                measures.push((tool, tool.run(self.sh, workload, parent)?));
            }
        }
        self.row(name, parent, measures)
    }

    /// Prints the medians, and checks the last releases, which are below `parent`.
    fn row(&self, name: &str, parent: &Path, measures: Vec<(Tool, Measure)>) -> Result<()> {
        let mut all: BTreeMap<Tool, Vec<Measure>> = BTreeMap::new();
        measures.into_iter().for_each(|(tool, measure)| all.entry(tool).or_default().push(measure));
        all.values_mut()
            .for_each(|measures| measures.sort_by(|a, b| a.seconds.total_cmp(&b.seconds)));
        let seconds =
            |tool: Tool| all.get(&tool).map(|measures| measures[measures.len() / 2].seconds);
        let peak = |tool: Tool| {
            all.get(&tool).map(|measures| {
                measures.iter().map(|measure| measure.megabytes).fold(0.0, f64::max)
            })
        };
        let show = |value: Option<f64>, digits: usize, unit: &str| {
            value.map_or(String::new(), |value| format!("{value:.digits$}{unit}"))
        };
        let (ours, theirs, bare) =
            (seconds(Tool::Crossdock), seconds(Tool::GoReleaser), seconds(Tool::Bare));
        let size = theirs.map(|_| tools::compare(self.sh, parent)).transpose()?;
        let ratio = |over: Option<f64>, under: Option<f64>| Some(over? / under?);
        let cells = [
            show(ours, 2, " s"),
            show(theirs, 1, " s"),
            show(bare, 1, " s"),
            show(ratio(theirs, ours), 1, " ×"),
            show(ratio(ours, bare), 2, " ×"),
            show(size, 3, ""),
            format!(
                "{} / {}",
                show(peak(Tool::Crossdock), 0, ""),
                show(peak(Tool::GoReleaser), 0, "")
            ),
        ];
        println!("| {name} | {} |", cells.join(" | "));
        Ok(())
    }
}
