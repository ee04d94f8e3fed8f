//! `symbols: true`, read by real symbolisers.

use super::{cgo_main, go, rust};
use crate::support::Project;

const RUST_MAIN: &str = r#"fn main() { crash() }
#[inline(never)] #[unsafe(no_mangle)]
fn crash() { if std::env::args().count() > 1 { unsafe { std::ptr::write_volatile(8 as *mut u8, 0) } } }
"#;

/// Releases ordinary archives with their symbols, and unpacks both into ../TARGET.
fn release(project: &Project, targets: &str) {
    let config = project.read("release.yaml");
    let config = config.split("archives:").next().unwrap().to_owned();
    project
        .write("release.yaml", config + "archives: {bin_dir: bin}\nsymbols: true\n")
        .tag("v1.1.0")
        .release(&[]);
    for target in targets.replace('/', "-").split(", ") {
        project.sh(&format!("mkdir ../{target}; for file in dist/*-{target}.*; do bsdtar -xf $file -C ../{target}; done"));
    }
    project.sh("cd dist; sha256sum -c *checksums.txt | grep -c symbols.tar.gz");
}

/// Where LLVM says that `function` is, given the program that ships and an address in it.
fn place(project: &Project, target: &str, function: &str) -> String {
    let program = format!(
        "../{}/bin/acme{}",
        target.replace('/', "-"),
        if target.starts_with("windows") { ".exe" } else { "" }
    );
    let symbols =
        if target.starts_with("darwin") { ".dSYM/Contents/Resources/DWARF/acme" } else { ".debug" };
    let id = |file: &str| {
        project.sh(&format!(
            "{{ llvm-readobj --notes --coff-debug-directory {file}; llvm-dwarfdump --uuid {file}; }} 2>/dev/null | \
             grep -E 'Build ID|GUID|UUID' | cut -d/ -f1 || true"
        ))
    };
    assert_eq!(id(&program), id(&format!("{program}{symbols}")), "{target}");
    assert_eq!(
        project.sh(&format!("llvm-objdump -h {program} | grep -c debug_info || true")),
        "0\n"
    );
    let address = project
        .sh(&format!("llvm-nm {program}{symbols} | awk '$3 ~ /^_?{function}$/ {{ print $1 }}'"));
    // Go's programs don't name the file of their symbols, but for a Mach-O its place says so.
    let object = if function.contains('.') && symbols == ".debug" {
        format!("{program}{symbols}")
    } else {
        program
    };
    project.sh(&format!("llvm-symbolizer --obj={object} 0x{address}"))
}

#[test]
#[ignore = "needs llvm"]
fn rust_is_stripped_and_its_addresses_lead_to_lines() {
    let targets = "darwin/amd64, darwin/arm64, linux/amd64, windows/amd64";
    let project = rust(&format!("{targets}, darwin/universal"), RUST_MAIN);
    release(&project, &format!("{targets}, darwin/universal"));
    for target in targets.split(", ") {
        let said = place(&project, target, "crash");
        assert!(said.contains("src/main.rs:3"), "{target}: {said}");
    }
    assert_eq!(
        project.sh("llvm-dwarfdump --uuid ../darwin-universal/bin/acme.dSYM | wc -l"),
        "2\n"
    );
    assert_eq!(project.release(&[]), [""; 0]);
    project.run(&["verify", "--rebuild"]).ok();
    let home = crate::support::programs::zig_home();
    assert_eq!(project.sh(&format!("grep -rlF {} ../*-* || true", home.display())), "");
}

#[test]
#[ignore = "needs gdb"]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn gdb_shows_the_line_of_a_real_crash() {
    let project = rust("linux/amd64", RUST_MAIN);
    release(&project, "linux/amd64");
    let trace =
        || project.sh("gdb -nx -batch -ex run -ex bt --args ../linux-amd64/bin/acme now 2>&1");
    assert!(trace().contains("src/main.rs:3"), "{}", trace());
    project.sh("rm ../linux-amd64/bin/acme.debug");
    assert!(trace().contains("SIGSEGV") && !trace().contains("main.rs"), "{}", trace());
}

#[test]
#[ignore = "needs Go and llvm"]
fn go_is_stripped_and_its_symbols_are_published_with_their_archive() {
    let targets = "darwin/amd64, linux/amd64, windows/amd64";
    let project = go(targets, "ldflags: -s -w", super::GO_MAIN);
    release(&project, targets);
    for target in targets.split(", ") {
        let said = place(&project, target, "main.main");
        assert!(said.contains("main.go:3"), "{target}: {said}");
    }
    project.write("release.yaml", project.read("release.yaml") + "publish: {dir: ../site}\n");
    project.tag("v1.2.0+b").sh(
        "for target in darwin/amd64 linux/amd64 windows/amd64; do $CROSSDOCK release --target $target --out ../parts/${target%/*}; done
         $CROSSDOCK merge ../parts/*; $CROSSDOCK publish; $CROSSDOCK verify --from ../site; $CROSSDOCK audit
         cd ../site; test -e acme-v1.2.0-linux-amd64.symbols.tar.gz; sha256sum -c acme-1.2.0-checksums.txt",
    );
}

#[test]
#[ignore = "needs Go, llvm, and 2 minutes"]
fn slow_cgos_c_has_its_lines_too() {
    let targets = "darwin/arm64, linux/amd64, windows/amd64";
    let project = go(targets, "cgo: true", &cgo_main("int answer(void) { return 42; }"));
    release(&project, targets);
    for target in ["linux/amd64", "windows/amd64"] {
        let said = place(&project, target, "answe.");
        assert!(said.contains("main.go:4"), "{target}: {said}");
    }
    // darwin's has no DWARF, but names every function.
    project.sh(
        "llvm-nm ../darwin-arm64/bin/acme.dSYM/Contents/Resources/DWARF/acme | grep -c _answer",
    );
    project.run(&["verify", "--rebuild"]).ok();
}

#[test]
fn the_plan_names_symbols_and_what_they_need() {
    let project = rust("darwin/arm64, {target: linux/amd64}", "fn main() {}");
    let config = "project: acme\ntargets: [darwin/arm64, linux/amd64]\nsymbols: true\nci: {install: ./get}\n\
                  binaries: {cargo: acme, overrides: {targets: linux, strip: false}}\n\
                  archives: [{}, {format: zip}]\n";
    let plan = project.write("release.yaml", config).run(&["plan", "--version=1.1.0"]).ok().stdout;
    let names = Vec::from_iter(plan.lines().filter(|line| line.contains("symbols")));
    assert_eq!(
        names,
        ["acme-v1.1.0-darwin-arm64.symbols.tar.gz", "acme-v1.1.0-darwin-arm64.zip.symbols.tar.gz"]
    );
    let doctor = project.sh("mkdir ../bin; ln -s $(which cargo rustc git) ../bin; PATH=$PWD/../bin $CROSSDOCK doctor || echo failed");
    assert!(
        doctor.contains("`dsymutil`, for `symbols`") && doctor.ends_with("failed\n"),
        "{doctor}"
    );
    project.sh("$CROSSDOCK ci github; $CROSSDOCK ci gitlab; grep -q 'packages: llvm' .github/*/*release.yml; grep -q 'install -y .* llvm' .gitlab/*");
}
