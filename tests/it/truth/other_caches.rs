//! What Cargo and Python keep in their own caches does not pass for the commit's.

use super::watched::{is_clean, made_by, release};
use crate::cargo::package;

#[test]
fn a_tools_cache_is_clean_only_for_what_this_release_put_there() {
    let fill =
        "mkdir -p target; : > target/CACHEDIR.TAG; [ -e target/made ] || cp data/text target/made";
    for script in ["cat target/made".into(), format!("{fill}; cat target/made")] {
        let project = made_by(&script, "", "");
        project.write("target/CACHEDIR.TAG", "").write("target/made", "old");
        release(&project, "sleep 0.02");
        assert!(!is_clean(&project), "{script}");
    }
    let project = made_by(&format!("{fill}; cat target/made"), "", "");
    for _ in 0..2 {
        assert_eq!(
            (release(&project, "sleep 0.02").0, is_clean(&project)),
            ("committed".into(), true)
        );
    }
}

#[test]
fn cargos_folder_outside_the_checkout_is_clean_only_while_it_is_new() {
    let fill = "mkdir -p $CARGO_TARGET_DIR; cp -n data/text $CARGO_TARGET_DIR/made";
    let project = made_by(&format!("{fill}; cat $CARGO_TARGET_DIR/made"), "", "");
    let way = "sleep 0.02; export CARGO_TARGET_DIR=$(dirname $PWD)/shared";
    release(&project, way);
    assert!(is_clean(&project));
    let (text, said) = release(project.write("data/text", "new").tag("v1.0.1"), way);
    assert!(text == "committed" && !is_clean(&project), "{said}");
}

#[test]
fn cargo_in_a_before_hook_compiles_the_checkouts_crates_again_and_no_other() {
    let project = made_by("cat build/text", "", "hooks: {before: [cargo run --offline]}");
    project
        .write("Cargo.toml", "[package]\nname = 'gen'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n")
        .write("build.rs", r#"fn main() {
            let count = std::fs::read_dir("data").unwrap().count();
            println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=COUNT={count}");
        }"#)
        .write("src/main.rs", r#"fn main() {
            std::fs::create_dir_all("build").unwrap();
            std::fs::write("build/text", env!("COUNT")).unwrap();
        }"#);
    project.sh("cargo build --offline");
    let (text, said) = release(project.write("data/more", "").tag("v1.0.1"), "");
    assert!(text == "2" && is_clean(&project), "{text}: {said}");
    let newer = project.sh(
        "find target -name 'libitoa*' -newer Cargo.toml; find target -name 'libitoa*.rlib' | wc -l",
    );
    assert_eq!(newer.trim(), "1");
}

#[test]
fn a_hook_may_not_copy_what_an_earlier_build_left_in_cargos_folder() {
    let hook = "cargo build --offline; mkdir -p build; cat target/debug/*.page > build/text";
    let project =
        made_by("cat build/text", "", &format!("hooks: {{before: [[sh, -c, '{hook}']]}}"));
    project
        .write("Cargo.toml", "[package]\nname = 'gen'\nversion = '0.1.0'\nedition = '2021'\n")
        .write(
            "build.rs",
            r#"fn main() { std::fs::write("target/debug/own.page", "own\n").unwrap() }"#,
        )
        .write("src/main.rs", "fn main() {}")
        .sh("cargo build --offline");
    release(project.tag("v1.0.1"), "");
    assert!(is_clean(&project));
    let (text, said) = release(project.write("target/debug/stale.page", "stale\n"), "");
    assert!(text == "stale" && !is_clean(&project), "{said}");
    let (text, said) = release(&project, "cargo clean");
    assert!(text == "own" && is_clean(&project), "{said}");
}

#[test]
fn cargos_folder_is_found_however_it_was_named() {
    let hashed = "export CARGO_BUILD_BUILD_DIR=$(dirname $PWD)/built/{workspace-path-hash}";
    let configured =
        "mkdir -p ../shared ../.cargo; echo 'build.target-dir = \"shared\"' >../.cargo/config.toml";
    for (way, flags, hooks_get_clean_crates) in [
        (hashed, "", true),
        (configured, "", false),
        ("true", "--target-dir $(dirname $PWD)/own", false),
    ] {
        let run = format!("cargo run -q --offline {flags}");
        // This `--config` is not Cargo's.
        let hook = format!(
            "hooks: {{before: [[sh, -c, 'mkdir -p build; {run} > build/out', --config, own.yaml]]}}"
        );
        for (script, more) in [(&*run, ""), ("cat build/out", &hook)] {
            let project = made_by(script, "", more);
            let reads = r#"fn main() {
                let text = std::fs::read_to_string("key.local").unwrap_or("none".into());
                println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=TEXT={text}");
            }"#;
            project
                .write("Cargo.toml", "[package]\nname = 'gen'\nedition = '2021'\n")
                .write("build.rs", reads)
                .write("src/main.rs", "fn main() { println!(\"{}\", env!(\"TEXT\")) }")
                .write("key.local", "private")
                .sh(&format!("{way}; {run}; rm -rf key.local target; sleep 0.02"));
            let (text, said) = release(project.tag("v1.0.1"), way);
            assert!(text == "none" || !is_clean(&project), "{way} {flags} {more}: {said}");
            if hooks_get_clean_crates && !more.is_empty() {
                assert!(is_clean(&project), "{said}");
            }
            project.sh("rm -rf target build ../built ../shared ../own .crossdock");
            let (text, said) = release(&project, way);
            assert!(text == "none" && is_clean(&project), "{way} {flags} {more}: {said}");
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn compiled_python_is_clean_to_import_and_not_to_pack() {
    let walks = "python3 -c 'import sdk.a, os; list(os.walk(\"sdk\"))'";
    for (script, stays_clean) in [
        (walks, true),
        ("tar -c sdk | cksum", false),
        ("python3 -m zipapp sdk -m a:main -o ../sdk.pyz", false),
    ] {
        let project = made_by(script, "", "");
        project.write("sdk/a.py", "").write(".gitignore", "/dist\n__pycache__\n").tag("v1.0.1");
        project.sh("env -u PYTHONDONTWRITEBYTECODE python3 -c 'import sdk.a'; ls sdk/__pycache__");
        let (_, said) = release(&project, "sleep 0.02");
        assert_eq!(is_clean(&project), stays_clean, "{script}: {said}");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_module_counts_also_where_python_takes_its_compiled_form() {
    let project = package("fn main() { print!(\"{}\", env!(\"TEXT\")) }", "");
    let script = r#"fn main() {
        let mut python = std::process::Command::new("python3");
        python.arg("gen.py").env_remove("PYTHONDONTWRITEBYTECODE").status().unwrap();
    }"#;
    project
        .write("build.rs", script)
        .write("gen.py", "import local\nprint('cargo:rustc-env=TEXT=' + local.TEXT)")
        .write(".gitignore", "/dist\n__pycache__\nlocal.py\n")
        .tag("v1.1.0");
    for text in ["private", "edited again"] {
        project.write("local.py", format!("TEXT = '{text}'"));
        project.sh("env -u PYTHONDONTWRITEBYTECODE python3 gen.py; sleep 0.02");
        project.release(&[]);
        assert_eq!((&*project.sh("dist/acme"), is_clean(&project)), (text, false));
    }
}

#[test]
fn a_build_script_may_not_use_what_an_earlier_cargo_left_outside_the_checkout() {
    let project = package("fn main() { print!(\"{}\", env!(\"TEXT\")) }", "");
    let run =
        "cargo run -q --offline --manifest-path part/Cargo.toml --target-dir $(dirname $PWD)/parts";
    let script = format!(
        r#"fn main() {{
            let mut sh = std::process::Command::new("sh");
            let said = sh.args(["-c", "{run}"]).env_remove("CARGO_BUILD_BUILD_DIR").output().unwrap();
            assert!(said.status.success(), "{{said:?}}");
            println!("cargo:rustc-env=TEXT={{}}", String::from_utf8(said.stdout).unwrap());
        }}"#
    );
    project
        .write("build.rs", script)
        .write("part/Cargo.toml", "[package]\nname = 'part'\nedition = '2021'\n[workspace]\n")
        .write("part/src/main.rs", "fn main() { print!(\"part\") }")
        .sh(&format!("{run}; sleep 0.02"));
    project.commit("A part").release(&[]);
    assert!(!is_clean(&project));
    project.sh("rm -rf ../parts");
    project.release(&[]);
    assert!(project.sh("dist/acme") == "part" && is_clean(&project));
}

#[test]
fn a_hooks_build_script_may_not_take_in_what_it_finds_in_an_old_out_dir() {
    let hook = "hooks: {before: [[sh, -c, 'cargo run -q --offline > text.local']]}";
    let project = made_by("cat text.local", "", hook);
    let script = r#"use std::fs;
    fn main() {
        let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
        for file in fs::read_dir("data").unwrap().flatten() {
            fs::copy(file.path(), out.join(file.file_name())).unwrap();
        }
        let files = fs::read_dir(&out).unwrap().flatten();
        let text = String::from_iter(files.map(|it| fs::read_to_string(it.path()).unwrap()));
        println!("cargo:rerun-if-changed=data\ncargo:rustc-env=TEXT={}", text.replace('\n', " "));
    }"#;
    project
        .write("Cargo.toml", "[package]\nname = 'gen'\nedition = '2021'\n")
        .write("build.rs", script)
        .write("src/main.rs", "fn main() { println!(\"{}\", env!(\"TEXT\")) }")
        .write("data/old", "removed")
        .sh("cargo generate-lockfile -q --offline");
    let (_, said) = release(project.tag("v1.0.1"), "");
    assert!(is_clean(&project), "{said}");
    project.sh("git rm -q data/old");
    let (text, said) = release(project.tag("v1.0.2"), "sleep 0.02");
    assert!(!text.contains("removed") || !is_clean(&project), "{said}");
}
