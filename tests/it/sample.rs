//! The sample suite, as `cargo xtask release` builds it.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{SIX, crossdock, run, sample_suite, sh};

fn manifest() -> Value {
    serde_json::from_slice(&std::fs::read(sample_suite().join("manifest.json")).unwrap()).unwrap()
}

/// Runs a script in an empty folder, with `$DIST` and the version `$V`.
fn script(text: &str) -> String {
    let version = manifest()["version"].as_str().unwrap().to_owned();
    let script = format!("DIST='{}' V='{version}'\n{text}", sample_suite().display());
    sh(tempfile::tempdir().unwrap().path(), &script).replace(&version, "$V")
}

#[test]
fn every_target_has_every_archive_with_checked_binaries() {
    let manifest = manifest();
    assert_eq!((&manifest["targets"], &manifest["complete"]), (&json!(SIX), &json!(true)));
    let archives =
        manifest["artifacts"].as_array().unwrap().iter().filter(|a| a["kind"] == "archive");
    assert_eq!(archives.clone().count(), 18);
    for archive in archives {
        let (os, arch) = archive["target"].as_str().unwrap().split_once('/').unwrap();
        for binary in archive["archive"]["binaries"].as_array().unwrap() {
            assert_eq!((&binary["os"], &binary["arch"]), (&json!(os), &json!(arch)));
            assert_eq!(binary["version_confirmed"], true, "{binary}");
            assert_eq!(binary["glibc"].is_string(), os == "linux", "{binary}");
            if (os, arch) == ("darwin", "arm64") {
                assert_eq!(binary["signature"], "ad-hoc");
            }
        }
    }
    assert_eq!(script("cd \"$DIST\"; sha256sum -c acme-$V-checksums.txt | grep -c ': OK'"), "18\n");
    run(crossdock(Path::new("/"), &["verify", "--out"]).arg(sample_suite())).ok();
}

#[test]
fn the_cli_finds_and_runs_its_plugins() {
    let said = script(
        r#"mkdir -p bin home/plugins; export ACME_HOME=$PWD/home
        tar -xzf "$DIST/acme-v$V-linux-amd64.tar.gz" -C bin
        tar -xzf "$DIST/acme-resource-file-v$V-linux-amd64.tar.gz" -C home/plugins
        bin/acme --version; bin/acme run calc 2 + 3 '*' 4; bin/acme call file create x abc; bin/acme call file size x"#,
    );
    assert_eq!(said, "acme $V\n14\ncreated x\n3\n");
}

#[test]
#[ignore = "needs skopeo, umoci and qemu"]
fn the_image_runs_on_both_platforms_with_nothing_else_in_it() {
    for (arch, qemu) in [("amd64", "qemu-x86_64"), ("arm64", "qemu-aarch64")] {
        let said = script(&format!(
            r#"skopeo copy -q --insecure-policy --override-arch {arch} "oci:$DIST/images/acme:$V" oci:one:it
            skopeo inspect --format '{{{{.Architecture}}}} {{{{index .Labels "org.opencontainers.image.version"}}}}' oci:one:it
            umoci unpack --rootless --image one:it bundle
            python3 -c 'import json; print(*json.load(open("bundle/config.json"))["process"]["args"])'
            llvm-readelf -l bundle/rootfs/usr/local/bin/acme | grep -c INTERP || true
            {qemu} -L bundle/rootfs bundle/rootfs/usr/local/bin/acme --version"#
        ));
        assert_eq!(said, format!("{arch} $V\n/usr/local/bin/acme\n0\nacme $V\n"));
    }
}
