//! Which machine builds each target, and which one runs it.

use serde::Serialize;

use super::Service;
use crate::model::config::{CiEntry, Config, TargetEntry, Toolchain};
use crate::model::target::{PerTarget, Row, Target};
use crate::support::yaml::At;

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
    /// The service runs it, so we know what it has, and may install more.
    pub hosted: bool,
}

/// One target on one machine.
#[derive(Serialize)]
pub struct Job {
    pub target: Target,
    /// Tells it from the other jobs of its kind.
    pub name: String,
    pub machine: Machine,
    /// The machine can run the target's programs, so not running them is a failure.
    pub runs: bool,
    /// The Debian packages that it needs.
    pub packages: String,
}

impl Job {
    fn new(target: &Target, machine: Machine, runs: bool) -> Self {
        Self { target: target.clone(), name: target.slug(), machine, runs, packages: String::new() }
    }
}

fn hosted(service: Service, os: &str, arch: &str) -> Option<Machine> {
    let platform = format!("{os}/{arch}");
    let found = HOSTED.iter().find(|(own, on, _)| *own == service && *on == platform);
    found.map(|(_, _, label)| Machine { label: (*label).into(), os: os.into(), hosted: true })
}

/// The machine for all that needs no other.
pub fn usual(service: Service) -> Machine {
    let label = hosted(service, "linux", "amd64").map(|machine| machine.label).unwrap_or_default();
    Machine { label, os: "linux".into(), hosted: true }
}

/// The machine that release.yaml chose. Its label tells its system, or else `os` does.
fn chosen(labels: Option<&At<PerTarget<String>>>, target: &Target, os: &str) -> Option<Machine> {
    let label = labels?.get(target)?.clone();
    let hints = [("darwin", "darwin"), ("windows", "windows"), ("linux", "linux")];
    let mut hints = hints.into_iter().chain([("ubuntu", "linux"), ("mac", "darwin")]);
    let words = label.to_lowercase().replace("machine", "");
    let told = hints.find(|(word, _)| words.contains(word));
    let hosted = label.starts_with("saas-") || HOSTED.iter().any(|(.., own)| *own == label);
    Some(Machine { os: told.map_or(os, |(_, os)| os).into(), hosted, label })
}

pub fn build(service: Service, config: &Config, entry: &TargetEntry) -> Job {
    let target = &entry.target.target;
    // A system's own toolchain builds for its other processors too, except on Linux.
    let native = || {
        let on = |arch| hosted(service, target.os(), arch);
        on(target.arch())
            .or_else(|| on("amd64").filter(|_| target.os() != "darwin"))
            .or_else(|| on("arm64"))
    };
    let needs_native = entry.is_msvc() || entry.toolchain == Some(Toolchain::Host);
    let machine = needs_native.then(native).flatten().unwrap_or_else(|| usual(service));
    let machine = chosen(config.ci.build_on.as_ref(), target, &machine.os).unwrap_or(machine);
    let needs_dsymutil = config.symbols && config.builds_rust() && target.os() == "darwin";
    let installs = needs_dsymutil && machine.hosted && machine.os == "linux";
    Job { packages: if installs { "llvm" } else { "" }.into(), ..Job::new(target, machine, false) }
}

pub fn smoke(service: Service, ci: &CiEntry, target: &Target) -> Vec<Job> {
    let (os, arch) = (target.os(), target.arch());
    if let Some(machine) = chosen(ci.smoke_on.as_ref(), target, os) {
        return vec![Job::new(target, machine, true)];
    }
    let halves = target.slices().into_iter().filter_map(|half| {
        let job = Job::new(target, hosted(service, os, half.arch())?, true);
        Some(Job { name: format!("{}-{}", job.name, half.arch()), ..job })
    });
    if !target.slices().is_empty() {
        return halves.collect();
    }
    let emulating = || match (os, arch) {
        ("windows", "386") => hosted(service, os, "amd64"),
        ("darwin", "amd64") => hosted(service, os, "arm64"),
        _ => None,
    };
    if let Some(machine) = hosted(service, os, arch).or_else(emulating) {
        return vec![Job::new(target, machine, true)];
    }
    let row = target.row().filter(|row| !row.qemu.is_empty());
    let mut job = Job::new(target, usual(service), row.is_some());
    if let Some(Row { debian, .. }) = row {
        job.packages = "qemu-user".into();
        if !debian.is_empty() {
            job.packages += &format!(" libc6-{debian}-cross libgcc-s1-{debian}-cross");
        }
    }
    vec![job]
}
