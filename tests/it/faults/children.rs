//! Compilers and commands that hang, flood, ask for a password, or would outlive crossdock.

use std::process::Stdio;

use super::is_whole;
use crate::support::programs::{BOTH, compiled};
use crate::support::{Project, tree};

/// Starts a grandchild that only SIGKILL stops, and leaves its id in `pid`.
const STUCK: &str =
    "#!/bin/sh\ntrap '' TERM INT HUP\nsleep 600 & echo $! > new; mv new pid; wait\n";
const AWAIT_PID: &str = "for i in $(seq 1200); do [ -e pid ] && break; sleep 0.05; done";

fn made_by(script: &str, more: &str) -> Project {
    let project = Project::new(&format!(
        "project: acme\ntargets: linux/amd64\nbinaries: {{name: acme, command: ./make, {more}}}\n"
    ));
    project.vendor(&["linux/amd64"], &["acme"], "1.0.0").write_executable("make", script);
    project
}

#[track_caller]
fn await_end_of_grandchild(project: &Project) {
    project.sh("pid=$(cat pid); rm pid
        for i in $(seq 200); do case $(ps -o stat= -p $pid || true) in ''|Z*) exit 0; esac; sleep 0.05; done
        kill -9 $pid; exit 1");
}

#[test]
fn no_child_outlives_an_interrupt_or_a_kill() {
    let project = made_by(STUCK, "");
    for (signal, code) in [("INT", Some(130)), ("KILL", None)] {
        let mut child = project.command(&["release"]).stderr(Stdio::null()).spawn().unwrap();
        project.sh(&format!("{AWAIT_PID}; kill -{signal} {}", child.id()));
        assert_eq!(child.wait().unwrap().code(), code);
        await_end_of_grandchild(&project);
    }
}

#[test]
fn under_nohup_a_hangup_stops_nothing() {
    let project = made_by(
        "#!/bin/sh\nkill -HUP $PPID; sleep 0.2; cp vendor/*/acme \"$CROSSDOCK_OUTPUT\"\n",
        "",
    );
    project.sh("nohup $CROSSDOCK release");
}

#[test]
fn a_server_that_a_command_leaves_running_is_left_alone() {
    let project = made_by(
        "#!/bin/sh\nsleep 600 & echo $! > pid; cp vendor/*/acme \"$CROSSDOCK_OUTPUT\"\n",
        "",
    );
    project.release(&[]);
    assert!(project.sh("ps -o stat= -p $(cat pid); kill $(cat pid)").starts_with(['S', 'R']));
}

#[test]
#[ignore = "needs script"]
fn a_prompt_for_a_password_is_an_error_and_no_hang() {
    let project = made_by("#!/bin/sh\nread word < /dev/tty\n", "timeout: 1m");
    let said = project.sh("script -qec \"$CROSSDOCK release\" /dev/null || true");
    assert!(said.contains("waited for an answer from the terminal"), "{said}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_without_line_ends_takes_little_memory() {
    let project = made_by(
        "#!/bin/sh\nhead -c 300M /dev/zero >&2; grep VmHWM /proc/$PPID/status > peak; exit 1\n",
        "",
    );
    assert!(project.run(&["release"]).fails(1, &["bytes left out"]).stderr.len() < 100_000);
    let kilobytes: u32 = project.read("peak").split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kilobytes < 150_000, "{kilobytes}");
}

#[test]
#[ignore = "needs Go"]
fn a_compiler_that_hangs_or_floods_is_stopped_at_its_timeout() {
    let project = compiled(BOTH);
    project.write(".git/info/exclude", "/pid\n/stuck.yaml\n").release(&[]);
    let clean = tree(&project.path("dist"));
    let wrapper = project.path("../wrapper").display().to_string();
    let noisy = format!(
        "#!/bin/sh\ncase \"$*\" in *-V*|*-vV*|*--print*) exec \"$@\"; esac\ncd '{}'\nyes noise | head -c 20M >&2 &\n{STUCK}",
        project.dir.display()
    );
    project.write_executable("../wrapper", noisy);
    for entry in [
        format!("cargo: oxide, env: {{RUSTC_WRAPPER: '{wrapper}'}}"),
        format!("go: ./gopher, flags: '-toolexec={wrapper}'"),
    ] {
        project.write(
            "stuck.yaml",
            format!("extends: release.yaml\nbinaries: {{{entry}, timeout: 2s}}"),
        );
        let stopped = project.run(&["release", "--config=stuck.yaml", "--version=2.0.0"]);
        assert!(stopped.fails(1, &["`timeout` of 2s"]).stderr.len() < 100_000);
        // On a busy machine the time may run out before the compiler is reached.
        if project.path("pid").exists() {
            await_end_of_grandchild(&project);
        }
        assert!(!is_whole(&project));
    }
    project.release(&[]);
    assert_eq!(tree(&project.path("dist")), clean);
}
