//! Mutated programs.

use std::process::Command;

#[test]
#[ignore = "needs Go"]
fn a_damaged_program_is_read_or_refused() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("program");
    std::fs::write(dir.path().join("main.go"), "package main\nfunc main() {}\n").unwrap();
    let build = |os: &str, arch: &str| {
        let mut go = Command::new("go");
        go.args(["build", "-trimpath", "-ldflags=-s -w", "-o", "program", "main.go"]);
        go.envs([("GOOS", os), ("GOARCH", arch), ("CGO_ENABLED", "0"), ("GOTOOLCHAIN", "local")]);
        assert!(go.current_dir(&dir).status().unwrap().success());
        std::fs::read(&file).unwrap()
    };
    let mac = build("darwin", "arm64");
    let fat = [0xcafe_babe, 1, 0x0100_000c, 0, 32, mac.len() as u32, 2, 0].map(u32::to_be_bytes);
    // Go's own have no table of glibc versions.
    let dynamic = std::fs::read(which::which("env").unwrap()).unwrap();
    let seeds = [[fat.as_flattened(), &mac].concat(), mac, build("windows", "amd64"), dynamic];
    crate::support::fuzz::binary(&seeds, |bytes| {
        std::fs::write(&file, bytes).unwrap();
        match super::read(&file) {
            Ok(reading) => assert!(!reading.found.arch.is_empty()),
            Err(error) => assert!(!seeds.iter().any(|seed| seed == bytes), "{error:#}"),
        }
    });
}
