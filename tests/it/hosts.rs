//! crossdock's own builds for other machines, under emulators: they write the same bytes.
//!
//! Each is built here from release.self.yaml, unless CROSSDOCK_TEST_BUILDS names a folder that holds
//! it as `windows-amd64/crossdock.exe` or `linux-arm64-musl/crossdock`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::{Project, Run, SIX, crossdock, run, sh, tree, web};

const SETTINGS: &str = "description: Tëst's \"suite\"
sbom: true
archives:
  - name: acme
    binaries: [acme, acme-language-*]
    files: [README.md, 'docs/**/*.md', {src: tools, dst: libexec/tools}]
  - {each: acme-resource-*, format: {default: tar.zst, darwin: tar.xz, windows: binary}}
images: [{binaries: [acme], tarball: true, files: [{src: docs, dst: /usr/share/acme}]}]
publish: [{dir: '{{ env.SITE }}/all releases'}, {http: '{{ env.WEB }}', token_env: UP_TOKEN}]
";

fn built(target: &str, program: &str) -> PathBuf {
    let name = target.replace('/', "-");
    if let Some(builds) = std::env::var_os("CROSSDOCK_TEST_BUILDS") {
        return Path::new(&builds).join(name).join(program);
    }
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("self");
    let line = ["release", "--snapshot", "--config", "release.self.yaml", "--target", target];
    let mut release = crossdock(Path::new(env!("CARGO_MANIFEST_DIR")), &line);
    release.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("CROSSDOCK_WORK_DIR", dir.join("work"));
    run(release.arg("--out").arg(dir.join(&name))).ok();
    sh(&dir, &format!("mkdir -p programs; bsdtar -xf {name}/*-{name}.* -C programs {program}"));
    dir.join("programs").join(program)
}

/// A project with no git, which Wine lacks.
fn project() -> Project {
    let binaries = ["acme", "acme-language-calc", "acme-resource-random"];
    let project = Project::prebuilt(&SIX, &binaries, "1.0.0", SETTINGS);
    project.write("README.md", "Read me.\r\n").write("docs/Zoë à/a b.md", "one");
    project.write("docs/a.md", "two").write("docs/B.md", "three").write("tools/data", "four");
    project.write_executable("tools/run.sh", "#!/bin/sh\n");
    project.sh("cp -p vendor/linux-arm64/acme tools/helper; rm -rf .git");
    project
}

/// Has `foreign` do all that the native crossdock does, and compares what they leave.
fn does_as_the_native_one(project: &Project, foreign: impl Fn() -> Command) {
    let server = web::serve(&project.path("../web"), 404);
    let go = |mut command: Command, side: &str, line: &str| -> Run {
        command.current_dir(&project.dir).args(line.split(' ')).args(["--out", side]);
        command
            .env("SOURCE_DATE_EPOCH", "1767225600")
            .env("CROSSDOCK_WORK_DIR", format!("../{side}"));
        command.env("SITE", format!("../site/{side}")).env("UP_TOKEN", web::TOKEN);
        run(command.env("WEB", format!("{}/{side}", server.url)))
    };
    let there = |line: &str| go(foreign(), "foreign", line);
    let both = |line: &str| {
        go(project.command(&[]), "native", line).ok();
        let ran = there(line).ok();
        for parent in [".", "../site", "../web"].map(|parent| project.path(parent)) {
            if parent.join("native").exists() {
                assert_eq!(tree(&parent.join("foreign")), tree(&parent.join("native")), "{line}");
            }
        }
        ran
    };
    both("release --version 1.0.0");
    assert!(tree(&project.path("foreign")).len() > 30);
    let again = both("release --version 1.0.0 --json").json();
    let ran = again["steps"].as_array().unwrap().iter().filter(|step| !step["reason"].is_null());
    assert_eq!(ran.collect::<Vec<_>>(), [&again; 0]);

    // A change that keeps a file's size and mtime, as unpacking an archive over it may.
    project.sh(
        "f=vendor/linux-amd64/acme; cp -p $f ../old; printf x | dd of=$f bs=1 seek=9 conv=notrunc
                touch -r ../old $f",
    );
    both("release --version 1.0.0");

    there("verify").ok();
    both("publish --channel nightly");
    both("release --version 1.1.0");
    both("publish --channel nightly");
    both("yank 1.1.0 --channel nightly");
    there(&format!("verify --from {}/foreign/channels/nightly", server.url)).ok();
    project.write("foreign/acme-v1.1.0-linux-arm64.tar.gz", "damaged");
    there("verify").fails(1, &["acme-v1.1.0-linux-arm64.tar.gz"]);
    both("release --version 1.0.0");
}

#[test]
#[ignore = "needs qemu-aarch64 and bsdtar"]
fn slow_the_arm64_build_releases_the_same_bytes_under_qemu() {
    let program = built("linux/arm64-musl", "crossdock");
    does_as_the_native_one(&project(), || {
        let mut qemu = Command::new("qemu-aarch64");
        qemu.arg(&program);
        qemu
    });
}

/// A Wine prefix of the test's own, whose server ends with it.
struct Wine(PathBuf);

impl Wine {
    /// `smoke` knows how to make a prefix that runs Rust's programs.
    fn start(project: &Project) -> Self {
        let cache = project.path("../cache");
        for line in ["release --version 1.0.0", "smoke"] {
            let mut command = project.command(&Vec::from_iter(line.split(' ')));
            command.args(["--target", "windows/amd64", "--out", "../first"]);
            run(command.env("CROSSDOCK_CACHE_DIR", &cache)).ok();
        }
        let wine = Self(cache.join("wine"));
        // Wine's PowerShell is a stub, which succeeds and runs nothing.
        sh(&wine.0, "rm -r drive_c/windows/system32/WindowsPowerShell");
        // Started by a later command, Wine's services would hold that one's pipes open.
        for line in [&["wineserver", "-p600"][..], &["wine", "cmd", "/c", "exit"]] {
            let mut command = wine.command(line[0]);
            command.args(&line[1..]).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        }
        wine
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("WINEPREFIX", &self.0).env("WINEDEBUG", "-all,err+module");
        command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=");
        command.env("DISPLAY", "").env("LC_ALL", "C.UTF-8").stdin(Stdio::null());
        command
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        let _ = self.command("wineserver").arg("-k").status();
    }
}

#[test]
#[ignore = "needs wine and bsdtar"]
fn slow_the_windows_build_releases_the_same_bytes_under_wine() {
    let (program, project) = (built("windows/amd64", "crossdock.exe"), project());
    let wine = Wine::start(&project);
    let command = || {
        let mut command = wine.command("wine");
        command.arg(&program).current_dir(&project.dir);
        command
    };
    does_as_the_native_one(&project, command);
    // It starts itself, which under qemu would take a handler in the kernel.
    run(command().args(["verify", "--rebuild", "--out", "foreign"])).ok();
    let smoke = run(command().args(["smoke", "--out", "foreign", "--target", "windows/amd64"]));
    assert!(smoke.ok().stdout.contains("native"));
    takes_turns_and_leaves_no_child(&project, command);
}

/// Kills a release amid a hook, while another waits for its folder.
fn takes_turns_and_leaves_no_child(project: &Project, foreign: impl Fn() -> Command) {
    let hook = "hooks: {binary: {command: [cmd, /c, 'cmd /c beat.cmd'], targets: linux/amd64, only: acme}}";
    project.write("stuck.yaml", project.read("release.yaml") + hook);
    project.write("beat.cmd", ":again\r\necho x>beat\r\ngoto again\r\n");
    let start = |name: &str| {
        let log = std::fs::File::create(project.path(&format!("{name}.log"))).unwrap();
        let mut release = foreign();
        release.args(["release", "--version", "1.0.0", "--config", &format!("{name}.yaml")]);
        release.env("CROSSDOCK_WORK_DIR", format!("../{name}")).stderr(log).spawn().unwrap()
    };
    let within_a_minute = |check: &str| {
        project
            .sh(&format!("for i in $(seq 60); do sleep 1; {check} && exit; done; cat *.log; false"))
    };
    let mut first = start("stuck");
    within_a_minute("[ -e beat ]");
    let mut second = start("release");
    within_a_minute("grep -q Waiting release.log");
    first.kill().unwrap();
    assert!(!first.wait().unwrap().success() && second.wait().unwrap().success());
    within_a_minute("rm -f beat; sleep 2; [ ! -e beat ]");
}
