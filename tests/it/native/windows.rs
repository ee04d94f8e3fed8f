//! Windows programs: their size, their names, and their resources.

use super::{rust, rust_with};

const BOTH: &str = "windows/amd64, windows/arm64";

#[test]
fn amd64_is_about_as_small_as_arm64_and_keeps_its_name() {
    let project = rust(BOTH, r#"fn main() { println!("hello") }"#);
    let guard =
        "#[cfg(all(target_arch = \"x86_64\", not(kept)))] compile_error!(\"flags were lost\");";
    project.write("src/main.rs", project.read("src/main.rs") + guard);
    project.write(".cargo/config.toml", "target.x86_64-pc-windows-gnu.rustflags = '--cfg kept'");
    let config = project.read("release.yaml").replace("{{ target }}", "{{ triple }}");
    project.write("release.yaml", config).release(&[]);
    let size = |triple: &str| project.path(&format!("dist/{triple}.exe")).metadata().unwrap().len();
    assert!(2 * size("x86_64-pc-windows-gnu") <= 3 * size("aarch64-pc-windows-gnullvm"));
    project.run(&["plan", "--target", "x86_64-pc-windows-gnu"]).ok();
}

/// A 1 × 1 icon: the directory, the bitmap's header, a pixel and its mask.
fn icon() -> Vec<u8> {
    let words: [u32; 17] = [
        0x0001_0000,
        0x0101_0001,
        0x0001_0000,
        0x0030_0020,
        0x0016_0000,
        0,
        40,
        1,
        2,
        0x0020_0001,
        0,
        0,
        0,
        0,
        0,
        0,
        0xff11_2233,
    ];
    let mut bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    bytes.drain(22..24);
    bytes.extend([0; 4]);
    bytes
}

#[test]
#[ignore = "needs llvm, and the crates in tests/crates"]
fn icons_manifests_and_versions_are_built_without_mingw() {
    let winresource = r#"winresource::WindowsResource::new().set_icon("a.ico").set_manifest_file("a.manifest").compile().unwrap()"#;
    // With no resource compiler, this one goes on without a word.
    let embed = r#"embed_resource::compile("res/a.rc", ["NUMBER=7"]).manifest_optional().unwrap()"#;
    let rc = "#include <windows.h>\n1 ICON \"../a.ico\"\n1 RT_MANIFEST \"a.manifest\"\n1 VERSIONINFO FILEVERSION NUMBER,0,0,0 {}\n";
    let project = rust_with("embed-resource, winresource", BOTH, "fn main() {}");
    project.write("a.ico", icon()).write("res/a.rc", rc);
    project.write(
        "a.manifest",
        "<assembly xmlns=\"urn:schemas-microsoft-com:asm.v1\" manifestVersion=\"1.0\"/>",
    );
    for script in [winresource, embed] {
        project.write("build.rs", format!("fn main() {{ {script} }}")).release(&[]);
        for file in ["windows-amd64.exe", "windows-arm64.exe"] {
            let said = project.sh(&format!("llvm-readobj --coff-resources dist/{file}"));
            for kind in ["GROUP_ICON", "MANIFEST", "VERSIONINFO"] {
                assert!(said.contains(&format!("Type: {kind}")), "{kind} in {file}: {said}");
            }
        }
    }
    assert!(!project.run(&["plan"]).ok().stderr.contains("no icon"));
    project.write("build.rs", format!("fn main() {{ #[cfg(windows)] {winresource}; }}"));
    assert!(project.run(&["plan"]).ok().stderr.contains("acme will have no icon or manifest"));
}
