//! Input at and past the limits of docs/limits.md, names that lead outside, and text that looks
//! like code. crossdock runs under caps here, so that what grows without bound fails its test.

mod archives;
mod files;
mod folders;
mod quoting;
mod servers;

use std::process::Command;

use crate::support::{Project, Run, run};

/// Runs crossdock with 768 MiB of memory, a minute of processor time and files of 256 MiB.
#[track_caller]
fn capped(project: &Project, args: &[&str]) -> Run {
    capped_at(project, "-d 786432 -t 60 -f 262144", args)
}

/// `caps` are flags of bash's `ulimit`.
#[track_caller]
fn capped_at(project: &Project, caps: &str, args: &[&str]) -> Run {
    let (ours, mut bash) = (project.command(args), Command::new("bash"));
    bash.args(["-c", &format!("ulimit {caps} && exec \"$@\""), "-"]).arg(ours.get_program());
    // Each thread's stack counts as memory.
    bash.args(args).current_dir(&project.dir).env("RAYON_NUM_THREADS", "2");
    for (name, value) in ours.get_envs() {
        match value {
            Some(value) => bash.env(name, value),
            None => bash.env_remove(name),
        };
    }
    run(&mut bash)
}

fn pwsh(project: &Project, script: &str) -> Command {
    let mut pwsh = Command::new("pwsh");
    pwsh.args(["-NoProfile", "-NonInteractive", "-File"]).arg(project.path(script));
    pwsh.envs([("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off")]);
    pwsh.current_dir(&project.dir);
    pwsh
}
