//! Real programs for the tests to release, each built once by crossdock itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::{Project, crossdock, run};

pub const SIX: [&str; 6] = [
    "darwin/amd64",
    "darwin/arm64",
    "linux/amd64",
    "linux/arm64",
    "windows/amd64",
    "windows/arm64",
];

const BLANK: &str = "VERSION GOES HERE...............................................";

/// A program that prints its file's name and `version`. The Linux ones are static.
///
/// The version is patched in, so the darwin ones, which are signed, go without.
pub fn program(target: &str, version: &str) -> Vec<u8> {
    static BUILT: Mutex<Vec<(String, Vec<u8>)>> = Mutex::new(Vec::new());
    let target = if target.starts_with("linux") && !target.contains('-') {
        format!("{target}-musl")
    } else {
        target.to_owned()
    };
    let mut built = BUILT.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    if !built.iter().any(|(known, _)| *known == target) {
        built.push((target.clone(), build(&target)));
    }
    let mut bytes = built.iter().find(|(known, _)| *known == target).unwrap().1.clone();
    if !target.starts_with("darwin") {
        let at = memchr::memmem::find(&bytes, BLANK.as_bytes()).unwrap();
        bytes[at..at + BLANK.len()]
            .copy_from_slice(format!("{version:0$}", BLANK.len()).as_bytes());
    }
    bytes
}

fn build(target: &str) -> Vec<u8> {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tiny");
    let main = format!(
        r#"fn main() {{
            let name = std::path::PathBuf::from(std::env::args().next().unwrap());
            println!("{{}} {{}}", name.file_stem().unwrap().display(), std::hint::black_box("{BLANK}").trim());
        }}"#
    );
    let config = format!(
        "project: tiny\ntargets: {target}\narchives: {{format: binary, name_template: tiny}}\n"
    );
    let package =
        "[package]\nname = 'tiny'\nversion = '1.0.0'\nedition = '2024'\n[workspace]\n".to_owned();
    fs::create_dir_all(dir.join("src")).unwrap();
    for (name, text) in [("Cargo.toml", package), ("src/main.rs", main), ("release.yaml", config)] {
        if fs::read_to_string(dir.join(name)).ok().as_ref() != Some(&text) {
            fs::write(dir.join(name), text).unwrap();
        }
    }
    run(crossdock(&dir, &["release", "--version", "1.0.0"])
        .env("CROSSDOCK_WORK_DIR", dir.join(".crossdock")))
    .ok();
    fs::read(dir.join(if target.starts_with("windows") { "dist/tiny.exe" } else { "dist/tiny" }))
        .unwrap()
}

/// The dist/ of the repository's own release.yaml: the sample suite, as a snapshot. Don't write in it.
pub fn sample_suite() -> &'static Path {
    static DIST: OnceLock<PathBuf> = OnceLock::new();
    DIST.get_or_init(|| {
        let dist = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sample-dist");
        run(crossdock(Path::new(env!("CARGO_MANIFEST_DIR")), &["release", "--snapshot", "--out"])
            .arg(&dist))
        .ok();
        dist
    })
}

/// `acme` 1.0.0 from source: the Rust program `oxide`, with a library of its own, and the Go
/// program `gopher`. Both print the version. `binaries` may build them, and more may follow.
pub fn compiled(binaries: &str) -> Project {
    let project =
        Project::new(&format!("project: acme\ntargets: linux/amd64\nbinaries: {binaries}\n"));
    project
        .write("Cargo.toml", "[package]\nname = 'oxide'\nversion = '1.0.0'\nedition = '2024'\n")
        .write("src/lib.rs", "pub fn place() -> &'static str { file!() }\n")
        .write(
            "src/main.rs",
            r#"fn main() { println!("{} {}", env!("CROSSDOCK_VERSION"), oxide::place()) }"#,
        )
        .write("go.mod", "module example.com/acme\n\ngo 1.22\n")
        .write(
            "gopher/main.go",
            "package main\n\nvar version string\n\nfunc main() { println(version) }\n",
        )
        .sh("cargo generate-lockfile -q");
    project.tag("v1.0.0");
    project
}

/// The entries of `binaries` for both programs of [`compiled`].
pub const BOTH: &str = "[{cargo: oxide}, {go: ./gopher, stamp: main.version}]";

/// The folder of the zig that crossdock has installed for this user.
pub fn zig_home() -> PathBuf {
    program("linux/amd64", "1.0.0");
    let own = std::env::var_os("CROSSDOCK_CACHE_DIR").map(PathBuf::from);
    let cache = own.unwrap_or_else(|| dirs::cache_dir().unwrap().join("crossdock"));
    let entries = fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|dir| dir.join("ziglang").is_dir()).max().unwrap()
}

const FAST_CLOCK: &str = "#define _GNU_SOURCE
#include <time.h>
#include <unistd.h>
#include <sys/syscall.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += 4 * 24 * 60 * 60;
    return result;
}";

/// Makes ../clock.so, which as `LD_PRELOAD` sets a program's clock four days ahead.
pub fn fast_clock(project: &super::Project) -> std::path::PathBuf {
    project.write("../clock.c", FAST_CLOCK).sh("cc -shared -fPIC -o ../clock.so ../clock.c");
    project.path("../clock.so")
}
