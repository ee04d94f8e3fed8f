//! Binaries that would not run where they are sent are refused, with the reason.

use crate::support::{Project, Run, program};

fn release(target: &str, bytes: Vec<u8>, entry: &str, more: &str) -> Run {
    let project = Project::new(&format!(
        "project: acme\ntargets: [{target}]\nbinaries: [{{name: acme, prebuilt: given, {entry}}}]\n{more}"
    ));
    let run = project.write("given", bytes).run(&["release", "--json"]);
    assert_eq!(project.path("dist/manifest.json").exists(), run.code == Some(0));
    run
}

fn patched(mut bytes: Vec<u8>, from: &str, to: &str) -> Vec<u8> {
    let at = memchr::memmem::find(&bytes, from.as_bytes()).unwrap_or_else(|| panic!("no {from}"));
    bytes[at..at + from.len()].copy_from_slice(format!("{to:\0<0$}", from.len()).as_bytes());
    bytes
}

/// A program from the machine's own C compiler, linked against its glibc.
fn from_cc(script: &str) -> Vec<u8> {
    let project = Project::new("");
    project.sh(&format!("echo 'int f(void); int main(void) {{ return 0; }}' > a.c; {script}"));
    std::fs::read(project.path("a.out")).unwrap()
}

#[test]
fn the_wrong_machine_or_system_is_refused() {
    release("linux/arm64", program("linux/amd64", "1"), "", "")
        .fails(1, &["given", "linux/amd64", "linux/arm64"]);
    release("darwin/amd64, darwin/arm64", program("darwin/arm64", ""), "", "")
        .fails(1, &["given", "darwin/arm64", "darwin/amd64"]);
    release("darwin/universal", program("darwin/arm64", ""), "", "")
        .fails(1, &["darwin/amd64+arm64"]);
    release("windows/amd64", program("linux/amd64", "1"), "", "")
        .fails(1, &["linux/amd64", "windows/amd64"]);
    release("freebsd/amd64", program("linux/amd64", "1"), "", "")
        .fails(1, &["linux/amd64", "freebsd/amd64"]);
    release("linux/amd64", b"#!/bin/sh\necho hello, world\n".into(), "", "")
        .fails(1, &["not an ELF, Mach-O or PE program"]);
}

#[test]
fn a_cut_or_garbled_file_is_refused_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(11);
    for target in ["linux/amd64", "darwin/arm64", "windows/amd64"] {
        let whole = program(target, "1");
        release(target, whole[..whole.len() / 2].to_vec(), "", "").fails(1, &["is refused"]);
        for _ in 0..8 {
            let mut bytes = whole.clone();
            (0..40).for_each(|_| bytes[random.usize(8..1200)] = random.u8(..));
            let run = release(target, bytes, "", "");
            assert!(run.code == Some(0) || run.stderr.contains("is refused"), "{run:?}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_c_library_must_suit_the_target() {
    let host = if cfg!(target_arch = "aarch64") { "linux/arm64" } else { "linux/amd64" };
    let dynamic = from_cc("cc a.c");
    release(host, dynamic.clone(), "", "glibc: 2.28")
        .fails(1, &["__libc_start_main@GLIBC_2.34", "2.28"]);
    let manifest = release(host, dynamic.clone(), "", "glibc: 2.34").ok().json();
    let found = manifest["artifacts"]
        .as_array()
        .unwrap()
        .iter()
        .find(|artifact| artifact["kind"] == "archive")
        .unwrap();
    assert_eq!(found["archive"]["binaries"][0]["glibc"], "2.34");
    // As `sstrip` leaves it: the header names no sections.
    let mut bare = dynamic.clone();
    bare[0x28..0x30].fill(0);
    bare[0x3c..0x40].fill(0);
    release(host, bare, "", "").fails(1, &["no section headers"]);
    let library = from_cc("cc -shared -Wl,-e,main,--no-as-needed a.c");
    release(host, library, "", "").fails(1, &["a library"]);
    release(&format!("{host}-musl"), dynamic.clone(), "", "").fails(1, &["needs glibc"]);
    release(host, dynamic, "", "glibc: 2.34\nimages: [{base: scratch}]")
        .fails(1, &["scratch", "static"]);

    let with_library =
        from_cc("cc -shared a.c -o libextra.so; cc a.c -L. -Wl,--no-as-needed -lextra");
    release(host, with_library.clone(), "", "glibc: 2.34").fails(1, &["libextra.so"]);
    release(host, with_library, "libraries: 'libextra*'", "glibc: 2.34").ok();
}

#[test]
fn mach_o_libraries_and_signatures_are_checked() {
    let loading =
        |library| patched(program("darwin/amd64", ""), "/usr/lib/libSystem.B.dylib", library);
    release("darwin/amd64", loading("/opt/lib/libz.dylib"), "", "")
        .fails(1, &["/opt/lib/libz.dylib"]);
    // LC_LOAD_DYLINKER becomes a second LC_LOAD_DYLIB of the same file.
    let twice =
        patched(loading("/usr/lib/dyld"), "\x0e\0\0\0\x20\0\0\0\x0c", "\x0c\0\0\0\x20\0\0\0\x0c");
    release("darwin/amd64", twice, "", "").fails(1, &["/usr/lib/dyld twice"]);

    let signed = program("darwin/arm64", "");
    release("darwin/arm64", patched(signed.clone(), "VERSION GOES", "version goes"), "", "")
        .fails(1, &["signature is stale"]);
    // LC_CODE_SIGNATURE, 16 bytes long, becomes LC_SOURCE_VERSION.
    release("darwin/arm64", patched(signed, "\x1d\0\0\0\x10\0\0\0", "\x2a\0\0\0\x10"), "", "")
        .fails(1, &["no code signature"]);
}

#[test]
fn a_universal_binary_has_a_number_of_slices() {
    let thin = program("darwin/amd64", "");
    let fat = |count: u32| {
        let slice = [0x0100_0007, 3, 1 << 14, thin.len() as u32, 14].repeat(count as usize);
        let table = [0xcafe_babe, count].into_iter().chain(slice).flat_map(u32::to_be_bytes);
        let padded = table.chain(std::iter::repeat(0)).take(1 << 14);
        padded.chain(thin.iter().copied()).collect()
    };
    release("darwin/amd64", fat(16), "", "").ok();
    release("darwin/amd64", fat(17), "", "").fails(1, &["limit of 16 processors"]);
}

#[test]
fn the_intel_half_of_a_universal_binary_must_run_on_the_oldest_macos() {
    let project = Project::new("");
    let release = |macos: &str, entry: &str| {
        let config = format!("project: acme\ntargets: darwin/universal\nmacos: '{macos}'\n");
        project.write("release.yaml", format!("{config}binaries: [{{name: acme, {entry}}}]"));
        project.run(&["release"])
    };
    project.write("Cargo.toml", "[package]\nname = 'acme'\nversion = '1.0.0'\nedition = '2024'\n");
    project.write("src/main.rs", "fn main() {}");
    release("11.0", "cargo: acme").ok();
    project.sh("tar -xf dist/*.tar.gz");
    release("10.13", "prebuilt: acme").fails(1, &["needs macOS 11.0, and must run on 10.13"]);
    release("10.13", "cargo: acme").ok();

    // A half that is a target has its own floor.
    let halves = "[darwin/universal, {target: darwin/arm64, macos: 14}]";
    let config = project.read("release.yaml").replace("darwin/universal", halves);
    project.write("release.yaml", &config).release(&[]);
    project.write("release.yaml", config.replace("cargo:", "absent: darwin/arm64, cargo:"));
    project.run(&["plan"]).fails(2, &["add darwin/universal to `absent`"]);
}

#[test]
fn a_toolchain_dll_is_refused() {
    let bytes =
        patched(program("windows/amd64", "1"), "api-ms-win-core-synch-l1-2-0.dll", "libunwind.dll");
    release("windows/amd64", bytes, "", "").fails(1, &["libunwind.dll"]);
}
