//! `cargo xtask bench`: the cases of docs/performance.md, as ratios within one run.

mod tools;
mod workload;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::peers;
use tools::{Measure, Tool};
use workload::{Language, SIX, Workload, commit};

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
    /// Cold, nothing changed, one provider changed and a new version, in Rust
    Rust,
    /// The same in Go
    Go,
    /// 90 MB binaries with warm compilers
    Packaging,
    /// 200 providers against 20
    Scale,
    /// A cold Rust build before zig has built its C runtimes
    NewMachine,
}

const BOTH: &[Tool] = &[Tool::Crossdock, Tool::GoReleaser];
const ALL: &[Tool] = &[Tool::Crossdock, Tool::GoReleaser, Tool::Bare];

struct Bench<'a> {
    sh: &'a Shell,
    dir: PathBuf,
    runs: usize,
}

pub fn run(sh: &Shell, args: &Args) -> Result<()> {
    peers::install(sh, peers::FOR_BENCHMARKS)?;
    let temp = sh.create_temp_dir()?;
    let bench = Bench {
        sh,
        dir: sh.create_dir(args.dir.as_deref().unwrap_or(temp.path()))?,
        runs: args.runs.get(),
    };
    let wants = |group| args.groups.is_empty() || args.groups.contains(&group);
    let about = cmd!(sh, "goreleaser --version").read()?;
    let version =
        about.lines().find_map(|line| line.strip_prefix("GitVersion:")).unwrap_or_default().trim();
    println!("GoReleaser {version}, {} processors\n", std::thread::available_parallelism()?);
    println!(
        "| case | crossdock | GoReleaser | bare compiler | faster than GoReleaser | time over bare | size over GoReleaser's | peak MB, crossdock / GoReleaser |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    if wants(Group::Rust) || wants(Group::NewMachine) {
        bench.prepare_zig()?;
    }
    for (group, language, name) in
        [(Group::Rust, Language::Rust, "Rust"), (Group::Go, Language::Go, "Go")]
    {
        if wants(group) {
            bench.everyday(language, name)?;
        }
    }
    let rest: [(Group, &dyn Fn() -> Result<()>); 3] = [
        (Group::Packaging, &|| bench.packaging()),
        (Group::Scale, &|| bench.scale()),
        (Group::NewMachine, &|| bench.new_machine()),
    ];
    rest.into_iter().filter(|(group, _)| wants(*group)).try_for_each(|(_, run)| run())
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
        let _here = sh.push_dir(self.dir.join("warm-up"));
        sh.write_file(
            "Cargo.toml",
            "[package]\nname = 'warm'\nversion = '1.0.0'\nedition = '2021'\n",
        )?;
        sh.write_file("src/main.rs", "fn main() {}\n")?;
        let targets: Vec<&str> = SIX.iter().map(|(target, _)| *target).collect();
        sh.write_file(
            "release.yaml",
            format!("project: warm\ntargets: [{}]\n", targets.join(", ")),
        )?;
        let crossdock = std::env::current_exe()?;
        cmd!(sh, "{crossdock} release").quiet().ignore_stdout().run()?;
        let doctor: serde_json::Value =
            serde_json::from_str(&cmd!(sh, "{crossdock} doctor --json").read()?)?;
        let zig = doctor["needs"]
            .as_array()
            .into_iter()
            .flatten()
            .find_map(|need| need["what"].as_str()?.strip_prefix("zig "));
        let home = Path::new(doctor["cache_dir"].as_str().context("no cache folder")?)
            .join(format!("zig-{}", zig.context("no zig")?));
        let path = sh.var_os("PATH").unwrap_or_default();
        sh.set_var(
            "PATH",
            std::env::join_paths(
                [home.join("ziglang")].into_iter().chain(std::env::split_paths(&path)),
            )?,
        );
        // Without this cargo-zigbuild starts Python to look for zig, which is slower.
        sh.set_var("CARGO_ZIGBUILD_ZIG_COMMAND", home.join("ziglang").join("zig"));
        sh.set_var("ZIG_GLOBAL_CACHE_DIR", format!("{}-cache", home.display()));
        sh.set_var("BENCH_ZIG_HOME", home);
        Ok(())
    }

    /// Runs the tools in turn, `runs` times, each after `change` in its checkout, and prints a row.
    fn case(
        &self,
        name: &str,
        (workload, parent): (&Workload, &Path),
        tools: &[Tool],
        runs: usize,
        change: impl Fn(Tool, usize) -> Result<()>,
    ) -> Result<()> {
        let mut all: BTreeMap<Tool, Vec<Measure>> = BTreeMap::new();
        for round in 0..runs {
            for &tool in tools {
                let _here = self.sh.push_dir(tool.dir(parent));
                change(tool, round)?;
                all.entry(tool).or_default().push(tool.run(self.sh, workload, parent)?);
            }
        }
        all.values_mut()
            .for_each(|measures| measures.sort_by(|a, b| a.seconds.total_cmp(&b.seconds)));
        let seconds = |tool: Tool| all.get(&tool).map(|measures| measures[runs / 2].seconds);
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

    fn everyday(&self, language: Language, name: &str) -> Result<()> {
        let (sh, workload) = (self.sh, Workload::standard(language));
        let parent = self.checkouts(name, &workload, ALL)?;
        let at = (&workload, parent.as_path());
        self.case(&format!("{name}: cold"), at, ALL, 1, |_, _| Ok(()))?;
        self.case(&format!("{name}: nothing changed"), at, ALL, self.runs, |_, _| Ok(()))?;
        self.case(&format!("{name}: one provider changed"), at, ALL, self.runs, |_, round| {
            let file = format!("cmd/{}/schema.json", workload.providers[0]);
            Ok(sh.write_file(
                &file,
                sh.read_file(&file)?.replacen('{', &format!("{{\"edit{round}\": 1, "), 1),
            )?)
        })?;
        if language == Language::Go {
            // The next case is for programs that don't hold the version.
            for (tool, file) in
                [(Tool::Crossdock, "release.yaml"), (Tool::GoReleaser, ".goreleaser.yaml")]
            {
                let (path, unstamped) =
                    (tool.dir(&parent).join(file), Workload { stamped: false, ..workload.clone() });
                sh.write_file(
                    path,
                    if tool == Tool::Crossdock {
                        unstamped.crossdock_file()
                    } else {
                        unstamped.goreleaser_file()?
                    },
                )?;
            }
            Tool::Crossdock.run(sh, &workload, &parent)?;
        }
        self.case(&format!("{name}: new commit and version"), at, BOTH, self.runs, |_, round| {
            commit(sh, &format!("v1.4.{}", round + 1))
        })
    }

    fn packaging(&self) -> Result<()> {
        let standard = Workload::standard(Language::Go);
        let workload = Workload {
            providers: standard.providers[..2].to_vec(),
            schema_kb: 86_000,
            targets: vec![SIX[2]],
            ..standard
        };
        let parent = self.checkouts("packaging", &workload, BOTH)?;
        Tool::Crossdock.run(self.sh, &workload, &parent)?;
        let (warm, cold) = (
            Tool::Crossdock.dir(&parent).with_extension("gocache"),
            Tool::GoReleaser.dir(&parent).with_extension("gocache"),
        );
        cmd!(self.sh, "cp -a {warm} {cold}").quiet().run()?;
        // With all of its own state gone, crossdock links, inspects and compresses, as GoReleaser does.
        self.case(
            "two 90 MB binaries, compiler warm",
            (&workload, &parent),
            BOTH,
            self.runs,
            |_, _| Ok(self.sh.remove_path(".crossdock")?),
        )
    }

    /// Prebuilt programs, so that the time is crossdock's own; each is a little different.
    fn scale(&self) -> Result<()> {
        let sh = self.sh;
        let workload = Workload { providers: Vec::new(), ..Workload::standard(Language::Go) };
        let _here = sh.push_dir(sh.create_dir(self.dir.join("scale"))?);
        sh.write_file("main.go", "package main\n\nfunc main() {}\n")?;
        for (os, arch) in SIX.iter().filter_map(|(target, _)| target.split_once('/')) {
            cmd!(sh, "go build -trimpath '-ldflags=-s -w' -o {os}-{arch} main.go")
                .envs([("GOOS", os), ("GOARCH", arch), ("CGO_ENABLED", "0")])
                .quiet()
                .run()?;
        }
        for count in [20, 200] {
            let parent = sh.current_dir().join(count.to_string());
            let (dir, targets) = (
                Tool::Crossdock.dir(&parent),
                SIX.iter().map(|(target, _)| *target).collect::<Vec<_>>(),
            );
            sh.remove_path(&parent)?;
            let mut file = format!(
                "project: acme\ntargets: [{}]\narchives: {{each: 'p*', format: tar.gz}}\nbinaries:\n",
                targets.join(", ")
            );
            for index in 0..count {
                file += &format!("- {{name: p{index}, prebuilt: '{{{{ target }}}}/p{index}'}}\n");
                for target in targets.iter().map(|target| target.replace('/', "-")) {
                    let program =
                        [sh.read_binary_file(&target)?, index.to_string().into_bytes()].concat();
                    sh.write_file(dir.join(target).join(format!("p{index}")), program)?;
                }
            }
            sh.write_file(dir.join("release.yaml"), file)?;
            for (state, runs) in [("first run", 1), ("nothing changed", self.runs)] {
                let name = format!("{count} providers, {} archives: {state}", count * SIX.len());
                self.case(&name, (&workload, &parent), &[Tool::Crossdock], runs, |_, _| Ok(()))?;
            }
            sh.remove_path(&parent)?;
        }
        Ok(())
    }

    fn new_machine(&self) -> Result<()> {
        let (sh, workload) = (self.sh, Workload::standard(Language::Rust));
        let parent = self.checkouts("new-machine", &workload, BOTH)?;
        let (zig, cache) = (sh.var("BENCH_ZIG_HOME")?, sh.create_dir(parent.join("cache"))?);
        cmd!(sh, "ln -s {zig} {cache}").quiet().run()?;
        let _ours = sh.push_env("CROSSDOCK_CACHE_DIR", cache);
        let _theirs = sh.push_env("ZIG_GLOBAL_CACHE_DIR", parent.join("zig-cache"));
        self.case("Rust: new machine", (&workload, &parent), BOTH, 1, |_, _| Ok(()))
    }
}
