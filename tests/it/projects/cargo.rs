//! Cargo workspaces that hold more than what is released, and profiles set in several places.

use crate::cargo::package;
use crate::init::blank;
use crate::support::{Project, run};

/// Writes the package `name` in `dir`, whose bin is `bin` and prints the package's name.
fn member(project: &Project, dir: &str, name: &str, bin: &str, more: &str) {
    let manifest = format!(
        "[package]\nname = '{name}'\nversion = '1.2.0'\nedition = '2021'\n{more}\n\
         [[bin]]\nname = '{bin}'\npath = 'main.rs'\n"
    );
    project.write(&format!("{dir}/Cargo.toml"), manifest);
    project.write(&format!("{dir}/main.rs"), format!("fn main() {{ print!(\"{name}\") }}"));
}

#[test]
fn init_takes_the_default_members_and_their_suite() {
    let project = blank();
    let top = "license = 'MIT/Zlib'\nrepository = 'https://example.com/o/kit.git'\n\
               [workspace]\nmembers = ['crates/*']\n[features]\ndefault = ['cli']\ncli = []\ndoc = []";
    member(&project, ".", "kit-cli", "kit", top);
    let more = "required-features = ['cli']\n\
                [[bin]]\nname = 'doc'\npath = 'main.rs'\nrequired-features = ['doc']\n";
    project.write("Cargo.toml", project.read("Cargo.toml") + more);
    for name in ["kit-plugin", "fixture", "stats"] {
        member(&project, &format!("crates/{name}"), name, name, "");
    }
    let notes = project.run(&["init"]).ok().stdout;
    assert_eq!(notes, "doc, fixture, stats: left out: a plain `cargo build` doesn't build it\n");
    let file = project.read("release.yaml");
    for part in ["project: kit\n", "license: MIT OR Zlib\n", ":\n  - cargo: [kit, kit-plugin]\n\n"]
    {
        assert!(file.contains(part), "{part} in {file}");
    }
}

#[test]
fn init_leaves_out_private_helpers_and_learns_how_tags_start() {
    let project = blank();
    project.write("Cargo.toml", "[workspace]\nmembers = ['kit', 'a']\nresolver = '2'\n");
    member(&project, "kit", "kit-cli", "kit", "");
    member(&project, "a", "a", "a", "publish = false");
    project.tag("v0.9.0").tag("kit-cli-v1.2.0").sh("git tag other-v3.0.0");
    assert_eq!(project.run(&["init"]).ok().stdout, "a: left out: it has `publish = false`\n");
    assert_eq!(project.run(&["plan", "--json"]).ok().json()["tag"], "kit-cli-v1.2.0");

    project.sh("sed -i s/1.2.0/1.2.1/ kit/Cargo.toml");
    project.tag("v1.2.1").run(&["init", "--force"]).ok();
    assert_eq!(project.run(&["plan", "--json"]).ok().json()["tag"], "v1.2.1");
}

#[test]
fn of_two_bins_with_one_name_the_entrys_folder_chooses() {
    let config =
        "project: kit\ntargets: linux/amd64\narchives: {format: binary, name_template: kit}\n";
    let project = Project::new(config);
    project.write("Cargo.toml", "[workspace]\nmembers = ['old', 'new']\nresolver = '2'\n");
    member(&project, "old", "old", "kit", "");
    member(&project, "new", "new", "kit", "");
    project.run(&["plan"]).fails(2, &["both have a bin named `kit`", "`dir`"]);
    project.write("release.yaml", format!("{config}binaries: {{cargo: kit, dir: old}}"));
    project.release(&[]);
    assert_eq!(project.sh("dist/kit"), "old");
}

#[test]
fn symbols_stay_wherever_the_profile_asks_for_them() {
    let has_symbols = |entry: &str, file: &str, profile: &str| {
        let project = package("fn main() {}", entry);
        let before = if file == "Cargo.toml" { project.read(file) } else { String::new() };
        project.write(file, before + profile).release(&[]);
        let program = std::fs::read(project.path("dist/acme")).unwrap();
        memchr::memmem::find(&program, b".symtab").is_some()
    };
    assert!(!has_symbols("", "Cargo.toml", "[profile.release]\ndebug = 0"));
    assert!(has_symbols("", ".cargo/config.toml", "[profile.release]\ndebug = 1"));
    assert!(has_symbols("env: {CARGO_PROFILE_RELEASE_STRIP: none}", "Cargo.toml", ""));
    assert!(has_symbols("strip: false", "Cargo.toml", "[profile.release]\nstrip = true"));
    assert!(has_symbols("strip: false", "Cargo.toml", ""));
    let inherited = "[profile.release]\ndebug = 1\n[profile.dist]\ninherits = 'release'";
    assert!(has_symbols("profile: dist", "Cargo.toml", inherited));
}

#[test]
fn the_toolchain_that_an_entry_chooses_is_the_one_that_is_asked() {
    let project = package("fn main() {}", "env: {RUSTC: ./rustc}");
    let wrapper = "#!/bin/sh\nrustc \"$@\" | sed 's/^rustc [0-9.]*/rustc 1.2.3/'\n";
    project.write_executable("rustc", wrapper);
    assert!(project.run(&["doctor"]).stdout.contains("rustc 1.2.3"));
}

#[test]
#[ignore = "needs rustup"]
fn a_toolchain_file_chooses_the_compiler() {
    let project = package("fn main() { print!(\"{}\", cfg!(other)) }", "");
    project.release(&[]);
    let real = project.sh("rustc --print=sysroot").trim().to_owned();
    let rustc = format!(
        "#!/bin/sh\n[ \"$1\" = -vV ] || exec {real}/bin/rustc --cfg other \"$@\"\n\
         {real}/bin/rustc -vV | sed 's/^rustc [0-9.]*/rustc 1.2.3/'\n"
    );
    project.write_executable("../other/bin/rustc", rustc);
    project.sh(&format!("ln -s {real}/bin/cargo ../other/bin; ln -s {real}/lib ../other"));
    let file = format!("[toolchain]\npath = {:?}\n", project.dir.with_file_name("other"));
    project.write("rust-toolchain.toml", file);
    // As under `cargo xtask`, where rustup has passed on the toolchain that built the xtask.
    let implied = [("RUSTUP_TOOLCHAIN", real.as_str()), ("RUSTUP_TOOLCHAIN_SOURCE", "default")];
    run(project.command(&["release"]).envs(implied).env("CARGO_MANIFEST_DIR", "xtask")).ok();
    assert_eq!(project.sh("dist/acme"), "true");
    assert!(project.read("dist/manifest.json").contains("rustc 1.2.3"));
}

#[test]
fn vendored_crates_build_offline_and_leave_no_path() {
    let project = package("fn main() { print!(\"{}\", dep::PLACE) }", "");
    project.write("Cargo.toml", project.read("Cargo.toml") + "[dependencies]\ndep = '1'\n");
    project.write("vendor/dep/Cargo.toml", "[package]\nname = 'dep'\nversion = '1.0.0'\n");
    project.write("vendor/dep/src/lib.rs", "pub const PLACE: &str = file!();");
    project.write("vendor/dep/.cargo-checksum.json", r#"{"files": {}}"#).write(
        ".cargo/config.toml",
        "net.offline = true\nsource.crates-io.replace-with = 'v'\nsource.v.directory = 'vendor'\n",
    );
    project.sh("cargo generate-lockfile -q");
    project.tag("v1.1.0").release(&[]);
    assert_eq!(project.sh("dist/acme"), "./vendor/dep/src/lib.rs");
    assert_eq!(project.release(&[]), [""; 0]);
}

const EACH: &str = "project: acme\ntargets: linux/amd64\n\
                    archives: {each: '*', format: binary, name_template: '{{ name }}'}\n";

#[test]
fn one_bin_may_be_released_with_two_sets_of_features() {
    let project = package(r#"fn main() { print!("{} ", cfg!(feature = "extra")) }"#, "");
    let entries = "binaries: [{cargo: acme}, {cargo: acme, name: more, features: extra}]";
    project.write("release.yaml", format!("{EACH}{entries}")).release(&["-j1"]);
    assert_eq!(project.sh("dist/acme; dist/more"), "false true ");
    assert_eq!(project.release(&[]), [""; 0]);
    project.release(&["--only=more"]);
    project.release(&[]);
    assert_eq!(project.sh("dist/acme; dist/more"), "false true ");
}

#[test]
fn an_edit_with_an_old_time_is_noticed_after_a_narrower_run() {
    let project = package("fn main() {}", "");
    let write =
        |word: &str| project.write("src/bin/b.rs", format!("fn main() {{ print!({word:?}) }}"));
    write("old").write("release.yaml", EACH).release(&[]);
    project.release(&["--only=acme"]);
    write("new").sh("touch -d 2020-01-01 src/bin/b.rs");
    project.release(&[]);
    assert_eq!(project.sh("dist/b"), "new");
}

#[test]
fn a_change_for_one_entry_leaves_anothers_program_and_damage_is_never_shipped() {
    let project = package(r#"fn main() { print!("a") }"#, "");
    let write =
        |word: &str| project.write("src/bin/b.rs", format!("fn main() {{ print!({word:?}) }}"));
    write("old").write("release.yaml", format!("{EACH}binaries: [{{cargo: acme}}, {{cargo: b}}]"));
    project.release(&["--version=1.1.0"]);
    write("new").sh("touch -d 2020-01-01 src/bin/b.rs; mv dist clean");
    project.release(&["--version=1.1.0", "-j1"]);
    assert_eq!(project.sh("dist/acme; dist/b; cp dist/b clean"), "anew");

    project.sh("for file in .crossdock/store/*; do printf x >> $file; done; rm -r dist
         $CROSSDOCK release --version=1.1.0; cmp dist/b clean/b");
}

#[test]
fn a_script_that_runs_the_c_compiler_itself_follows_the_floor() {
    let project = package("fn main() {}", "rustflags: -Ctarget-feature=+crt-static");
    assert!(project.run(&["plan"]).ok().stderr.contains("can't link glibc statically"));
    project.write("f.c", "#include <features.h>\nminor __GLIBC_MINOR__\n").write(
        "build.rs",
        r#"fn main() {
            let cc = std::env::var("CC_aarch64_unknown_linux_gnu").unwrap();
            let out = std::process::Command::new(cc).args(["-E", "-P", "f.c"]).output().unwrap();
            let text = String::from_utf8(out.stdout).unwrap();
            println!("cargo:rerun-if-changed=f.c\ncargo:rustc-env=SAID={}", text.trim());
        }"#,
    );
    project.write("src/main.rs", r#"fn main() { print!(env!("SAID")) }"#);
    for minor in [28, 17] {
        let config = EACH.replace("amd64", "arm64") + &format!("glibc: '2.{minor}'");
        project.write("release.yaml", config).release(&[]);
        assert_eq!(project.sh("grep -ao 'minor [0-9][0-9]' dist/acme"), format!("minor {minor}\n"));
    }
}

#[test]
fn an_image_takes_the_plain_target_before_a_flavour() {
    let project = package("fn main() {}", "");
    let tuned = "{target: linux/amd64-v3, triple: x86_64-unknown-linux-gnu, goarch: amd64}";
    let config = format!("project: acme\ntargets: [{tuned}, linux/amd64]\nimages: [{{}}]");
    let plan = project.write("release.yaml", config).run(&["plan", "--json"]).ok().stdout;
    assert!(plan.contains("linux/amd64 as linux/amd64-musl") && !plan.contains("v3 as"), "{plan}");
}
