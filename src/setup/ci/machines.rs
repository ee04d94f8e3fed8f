//! Which machine builds each target, and which one runs it.

use serde::Serialize;

use super::service::Service;
use crate::model::config::{CiEntry, Config, TargetEntry, Toolchain, any_matches};
use crate::model::target::{Row, Target};

/// The machines that each service hosts. GitLab's default one has no tag.
#[rustfmt::skip]
const HOSTED: [(Service, &str, &str); 10] = [
    (Service::Github, "linux/amd64",   "ubuntu-24.04"),
    (Service::Github, "linux/arm64",   "ubuntu-24.04-arm"),
    (Service::Github, "darwin/amd64",  "macos-15-intel"),
    (Service::Github, "darwin/arm64",  "macos-15"),
    (Service::Github, "windows/amd64", "windows-2025"),
    (Service::Github, "windows/arm64", "windows-11-arm"),
    (Service::Gitlab, "linux/amd64",   ""),
    (Service::Gitlab, "linux/arm64",   "saas-linux-small-arm64"),
    (Service::Gitlab, "darwin/arm64",  "saas-macos-medium-m1"),
    (Service::Gitlab, "windows/amd64", "saas-windows-medium-amd64"),
];

#[derive(Clone, Serialize)]
pub struct Machine {
    /// GitHub's label or GitLab's tag.
    pub label: String,
    /// `linux`, `darwin` or `windows`.
    pub os: String,
    /// We know what it has, and may install more.
    pub hosted: bool,
    /// Its part of a job's name.
    pub name: String,
}

/// One target on one machine.
pub struct Placement {
    pub target: Target,
    /// The name of a job that has this alone.
    pub name: String,
    pub machine: Machine,
    /// The machine can run the target's programs, so not running them is a failure.
    pub runs: bool,
    /// The Debian packages that it needs.
    pub packages: Vec<String>,
}

impl Placement {
    fn new(target: &Target, machine: Machine, runs: bool) -> Self {
        Self { target: target.clone(), name: target.slug(), machine, runs, packages: Vec::new() }
    }
}

fn hosted(service: Service, os: &str, arch: &str) -> Option<Machine> {
    let (platform, name) = (format!("{os}/{arch}"), format!("{os}-{arch}"));
    let found = HOSTED.iter().find(|(own, on, _)| *own == service && *on == platform);
    found.map(|(.., label)| Machine { label: (*label).into(), os: os.into(), hosted: true, name })
}

/// The machine for all that needs no other.
pub fn usual(service: Service, ci: &CiEntry) -> Machine {
    let own = hosted(service, "linux", "amd64").map(|machine| machine.label);
    let label = ci.runner.as_ref().map(|label| label.value.clone()).or(own).unwrap_or_default();
    Machine { label, os: "linux".into(), hosted: true, name: "linux-amd64".into() }
}

/// The machine that release.yaml chose. Its label tells its system, or else `os` does.
fn labelled(label: &str, os: &str) -> Machine {
    let hints = [("darwin", "darwin"), ("windows", "windows"), ("linux", "linux")];
    let mut hints = hints.into_iter().chain([("ubuntu", "linux"), ("mac", "darwin")]);
    let words = label.to_lowercase().replace("machine", "");
    let told = hints.find(|(word, _)| words.contains(word));
    Machine {
        os: told.map_or(os, |(_, os)| os).into(),
        hosted: label.starts_with("saas-") || HOSTED.iter().any(|(.., own)| *own == label),
        name: label.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
        label: label.into(),
    }
}

pub fn build(service: Service, config: &Config, entry: &TargetEntry) -> Placement {
    let (target, usual) = (&entry.target.target, usual(service, &config.ci));
    // A system's own toolchain builds for its other processors too, except on Linux.
    let native = || {
        let on = |arch| hosted(service, target.os(), arch);
        on(target.arch())
            .or_else(|| on("amd64").filter(|_| target.os() != "darwin"))
            .or_else(|| on("arm64"))
    };
    let needs_native = entry.is_msvc() || entry.toolchain == Some(Toolchain::Host);
    let machine =
        needs_native.then(native).flatten().filter(|it| it.name != usual.name).unwrap_or(usual);
    let label = config.ci.build_on.as_ref().and_then(|labels| labels.get(target));
    let machine = label.map(|label| labelled(label, &machine.os)).unwrap_or(machine);
    let needs_dsymutil = config.symbols && config.builds_rust() && target.os() == "darwin";
    let installs = needs_dsymutil && machine.hosted && machine.os == "linux";
    Placement {
        packages: Vec::from_iter(installs.then(|| "llvm".into())),
        ..Placement::new(target, machine, false)
    }
}

pub fn smoke(service: Service, config: &Config, entry: &TargetEntry) -> Vec<Placement> {
    let (target, usual) = (&entry.target.target, usual(service, &config.ci));
    let runner = entry.runner.as_ref().map(|command| command.0.join(" "));
    let shared = on_usual(target, usual.clone(), runner.as_deref());
    let must_run = any_matches(&config.smoke.gate_targets, target) && !shared.runs;
    let wants_hosted = match runner.as_deref() {
        Some("native" | "rosetta" | "emulation") => true,
        Some(_) => false,
        // GitLab's other machines are not in every plan, and no server of one's own has them.
        None => must_run || (service == Service::Github && config.ci.runner.is_none()),
    };
    let label = config.ci.smoke_on.as_ref().and_then(|labels| labels.get(target));
    let placed = match label.map_or(if wants_hosted { "hosted" } else { "none" }, String::as_str) {
        _ if runner.as_deref() == Some("none") => Vec::new(),
        word if word.eq_ignore_ascii_case("hosted") => on_hosted(service, target),
        word if word.eq_ignore_ascii_case("none") || word == usual.label => Vec::new(),
        label => vec![Placement::new(target, labelled(label, target.os()), true)],
    };
    if placed.iter().all(|it| it.machine.name == usual.name) { vec![shared] } else { placed }
}

/// None where the service has no machine for it.
fn on_hosted(service: Service, target: &Target) -> Vec<Placement> {
    let (os, arch) = (target.os(), target.arch());
    let halves = target.slices().into_iter().filter_map(|half| {
        let whole = Placement::new(target, hosted(service, os, half.arch())?, true);
        Some(Placement { name: format!("{}-{}", whole.name, half.arch()), ..whole })
    });
    let emulating = || match (os, arch) {
        ("windows", "386") => hosted(service, os, "amd64"),
        ("darwin", "amd64") => hosted(service, os, "arm64"),
        _ => None,
    };
    let machine = hosted(service, os, arch).or_else(emulating);
    halves.chain(machine.map(|machine| Placement::new(target, machine, true))).collect()
}

/// Natively, under an emulator or the target's `runner`, or else only inspected.
fn on_usual(target: &Target, machine: Machine, runner: Option<&str>) -> Placement {
    let is_native = (target.os(), target.arch()) == ("linux", "amd64");
    let emulated =
        target.row().filter(|row| !row.qemu.is_empty() && (!is_native || runner == Some("qemu")));
    let (runs, packages) = match (runner, emulated) {
        (Some("none"), _) => (false, String::new()),
        (Some("wine"), _) => (true, "wine wine64".into()),
        (None | Some("qemu"), Some(Row { debian: "", .. })) => (true, "qemu-user".into()),
        (None | Some("qemu"), Some(Row { debian, .. })) => {
            (true, format!("qemu-user libc6-{debian}-cross libgcc-s1-{debian}-cross"))
        }
        (None | Some("native" | "rosetta" | "emulation"), _) => (is_native, String::new()),
        (Some(_), _) => (true, String::new()),
    };
    let packages = packages.split_whitespace().map(String::from).collect();
    Placement { packages, ..Placement::new(target, machine, runs) }
}
