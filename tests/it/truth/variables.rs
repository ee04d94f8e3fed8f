//! A variable is in the key or doesn't reach the build, and the cache gives no secret away.

use super::builds;
use crate::cargo::package;
use crate::support::Project;

#[test]
fn one_that_a_script_names_reaches_it_and_no_other_does() {
    let project = package("fn main() { print!(\"{} {}\", env!(\"SEEN\"), env!(\"NEEDED\")) }", "");
    project.write("build.rs", r#"fn main() {
        let seen = ["FLAVOUR".into(), ["RUN", "ID"].join("_")].map(|name: String| std::env::var(name).unwrap_or("-".into()));
        println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=SEEN={}", seen.join(" "));
    }"#);
    let release = |variables: &str| {
        let ran = builds(&project.sh(&format!("NEEDED=yes {variables} $CROSSDOCK release --json")));
        (project.sh("dist/acme"), !ran.is_empty())
    };
    assert_eq!(release("FLAVOUR=a RUN_ID=1"), ("a - yes".into(), true));
    assert_eq!(release("FLAVOUR=a RUN_ID=2 RUNNER_NAME=b"), ("a - yes".into(), false));
    assert_eq!(release("FLAVOUR=b"), ("b - yes".into(), true));
    for value in ["c", "d"] {
        project.write(".cargo/config.toml", format!("[env]\nFLAVOUR = '{value}'\n"));
        assert_eq!(release(""), (format!("{value} - yes"), true));
    }
}

#[test]
fn a_secret_leaves_nothing_to_try_guesses_against() {
    let project = package("fn main() {}", "env: {SIGNING_PASSWORD: '{{ env.UNLOCK }}'}");
    project.write("build.rs", "fn main() { println!(\"cargo:rerun-if-env-changed=API_TOKEN\") }");
    project.sh("echo 'hooks: {binary: [{command: [test, -n, \"{{ env.UNLOCK }}\"], env: {CODE: \"{{ env.UNLOCK }}\"}, inputs: []}]}' >> release.yaml");
    // Two machines with the same secrets have nothing in common that another secret would change.
    let digests = |machine: &str, secret: &str| {
        project.sh(&format!(
            "export CARGO_CACHE_RUSTC_INFO=0 # Cargo writes that file in a random order.
             rm -rf .crossdock; XDG_DATA_HOME=$PWD/../{machine} UNLOCK={secret} API_TOKEN={secret} OTHER_TOKEN={secret} $CROSSDOCK release >&2
             if grep -rl {secret} .crossdock; then exit 1; fi
             cat .crossdock/records/* .crossdock/cargo/*/seal | grep -oE '[0-9a-f]{{64}}' | sort -u > ../{machine}-{secret}"
        ))
    };
    for (machine, secret) in [("a", "hunter2"), ("b", "hunter2"), ("b", "hunter3")] {
        digests(machine, secret);
    }
    assert_eq!(project.sh("cd ..; comm -12 a-hunter2 b-hunter2 | comm -23 - b-hunter3"), "");
    assert_ne!(project.sh("cd ..; comm -23 b-hunter2 b-hunter3"), "");
}

#[test]
fn a_cached_command_gets_what_it_names() {
    let project = Project::prebuilt(
        &["linux/amd64"],
        &["acme"],
        "1.0.0",
        "hooks: {binary: [{command: [sh, sign.sh], inputs: []}]}\narchives: {format: binary, name_template: acme}",
    );
    project.write(
        "sign.sh",
        "echo \"<$FLAVOUR $(env | grep -c ^RUN_)>\" >> $CROSSDOCK_PATH; test -z \"$FAIL\"",
    );
    for flavour in ["a", "b"] {
        let said = project
            .sh(&format!("FLAVOUR={flavour} RUN_ID=1 $CROSSDOCK release >&2; tail -c 6 dist/acme"));
        assert_eq!(said, format!("<{flavour} 0>\n"));
    }
    let said = project.sh("FAIL=1 RUN_ID=1 $CROSSDOCK release 2>&1 || true");
    assert!(said.contains("pass any other in `env`"), "{said}");
}

/// Its program prints `call`, of a macro that gives the value of the variable which it is handed.
fn with_macro(name: &str, call: &str) -> Project {
    let project = package(&format!("fn main() {{ print!(\"{{}}\", settings::{call}) }}"), "");
    let source = r#"#[proc_macro] pub fn NAME(name: proc_macro::TokenStream) -> proc_macro::TokenStream {
        let value = std::env::var(name.to_string().trim_matches('"')).unwrap_or_default();
        format!("{value:?}").parse().unwrap()
    }"#;
    project
        .write(
            "Cargo.toml",
            project.read("Cargo.toml") + "[dependencies]\nsettings = {path = 'settings'}\n",
        )
        .write(
            "settings/Cargo.toml",
            "[package]\nname = 'settings'\nedition = '2021'\n[lib]\nproc-macro = true\n",
        )
        .write("settings/src/lib.rs", source.replace("NAME", name))
        .sh("cargo generate-lockfile -q");
    project
}

#[test]
fn a_macro_that_is_handed_the_commits_variable_runs_again_at_the_next() {
    for call in ["setting!(\"APP_COMMIT\")", "setting!(APP_COMMIT)"] {
        let project = with_macro("setting", call);
        let settings = project.read("release.yaml") + "\nenv: {APP_COMMIT: '{{ commit }}'}";
        project.write("release.yaml", settings);
        for note in ["one", "two"] {
            project.write("NOTES", note).commit(note);
            let said = project.sh("$CROSSDOCK release >&2; dist/acme");
            assert_eq!(said, project.sh("git rev-parse HEAD").trim(), "{call}");
        }
    }
}

#[test]
fn one_that_is_handed_to_a_macro_reaches_it() {
    let project = with_macro("dotenv", "dotenv!(\"API_URL\")");
    for url in ["one", "two"] {
        assert_eq!(project.sh(&format!("API_URL={url} $CROSSDOCK release >&2; dist/acme")), url);
    }
}

/// Its build script runs `tool.sh`, whose output is what the program prints.
fn with_tool(script: &str, more: &str) -> Project {
    let project = package(
        r#"fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/made"))) }"#,
        more,
    );
    project.write(
        "build.rs",
        r#"fn main() { std::process::Command::new("sh").arg("tool.sh").status().unwrap(); }"#,
    );
    project.write("tool.sh", script);
    project
}

#[test]
fn a_secret_that_a_tool_takes_is_in_the_key() {
    let named = with_tool("printf %s $LICENCE_KEY > $OUT_DIR/made", "");
    let declared = with_tool(
        "printenv $(echo YEK_ECNECIL | rev) > $OUT_DIR/made",
        "env: {LICENCE_KEY: '{{ env.LICENCE_KEY }}'}",
    );
    named.release(&[]);
    for project in [named, declared] {
        for value in ["staging111", "production222"] {
            project.sh(&format!("LICENCE_KEY={value} $CROSSDOCK release"));
            assert_eq!(project.sh("dist/acme").trim(), value);
        }
        let again = "LICENCE_KEY=production222 JOB_TOKEN=another1 $CROSSDOCK release --json";
        assert!(builds(&project.sh(again)).is_empty());
    }
}

#[test]
fn a_submodules_tags_count_for_a_script_that_asks_git() {
    let project = with_tool("git -C sub describe --tags --always > $OUT_DIR/made", "");
    project.sh("git init -q ../lib; git -C ../lib commit -qm First --allow-empty; \
                git -c protocol.file.allow=always submodule add -q ../lib sub");
    project.commit("Add a library").release(&[]);
    project.sh("git -C sub tag r42");
    project.release(&[]);
    assert_eq!(project.sh("dist/acme"), "r42\n");
}

#[test]
fn a_secret_that_a_script_prints_is_not_kept() {
    with_tool("git remote get-url origin; echo > $OUT_DIR/made", "").sh(
        "git remote add origin https://me:hunter2@git.acme.dev/acme; $CROSSDOCK release; ! grep -rl hunter2 .crossdock",
    );
    let project = with_tool("env | tee $OUT_DIR/config.log; echo > $OUT_DIR/made", "");
    project.sh(
        "DOWNLOAD_TOKEN=ghp_0123456789 $CROSSDOCK release; ! grep -rl ghp_0123456789 .crossdock",
    );
    let escapes = r#"env | sed 's/"/\\"/' > $OUT_DIR/quoted; echo > $OUT_DIR/made"#;
    with_tool(escapes, "").sh(
        "DOWNLOAD_TOKEN='ghp_\"0123456789' $CROSSDOCK release; ! grep -rl ghp_..0123456789 .crossdock",
    );
}

#[test]
fn a_secret_that_a_step_tries_as_a_files_name_is_not_kept() {
    let script = r#"if [ -f "$SIGNING_KEY" ]; then echo file; else echo text; fi > $OUT_DIR/made"#;
    let project = with_tool(script, "");
    let release = |key: &str| {
        project.sh(&format!("SIGNING_KEY='{key}' $CROSSDOCK release"));
        project.sh("dist/acme")
    };
    for key in ["s3cr3t9911", "/s3cr3t//9911+", "-----BEGIN-----\ns3cr3t/9911\n-----END-----"] {
        assert_eq!(release(key).trim(), "text");
        assert_eq!(project.sh("grep -rl s3cr3t .crossdock || :"), "");
    }
    assert_eq!(release("keys/signing1.pem").trim(), "text");
    project.write("keys/signing1.pem", "");
    assert_eq!(release("keys/signing1.pem").trim(), "file");
}

#[test]
fn a_secret_that_a_commands_second_script_names_is_in_its_key() {
    let project = Project::prebuilt(
        &["linux/amd64"],
        &["acme"],
        "1.0.0",
        "hooks: {binary: [{command: [sh, first.sh], inputs: []}]}\narchives: {format: binary, name_template: acme}",
    );
    project
        .write("first.sh", "sh second.sh")
        .write("second.sh", "echo \"\n$LICENCE_KEY\" >> $CROSSDOCK_PATH");
    for value in ["staging111", "production222"] {
        project.sh(&format!("LICENCE_KEY={value} $CROSSDOCK release"));
        assert_eq!(project.sh("tail -n 1 dist/acme").trim(), value);
    }
}

#[test]
fn a_dependencys_tool_that_takes_the_time_runs_again_for_another() {
    let project = package("fn main() { print!(\"{}\", dated::BUILT) }", "");
    project
        .write("../dated/Cargo.toml", "[package]\nname = 'dated'\nedition = '2021'\n")
        .write("../dated/tool.sh", "date -u -d @$SOURCE_DATE_EPOCH > $OUT_DIR/built")
        .write(
            "../dated/build.rs",
            r#"fn main() { std::process::Command::new("sh").arg("tool.sh").status().unwrap(); }"#,
        )
        .write(
            "../dated/src/lib.rs",
            r#"pub const BUILT: &str = include_str!(concat!(env!("OUT_DIR"), "/built"));"#,
        )
        .sh("cd ../dated; git init -q; git add -A; git commit -qm first");
    let home = "export CARGO_HOME=$PWD/../home CARGO_NET_OFFLINE=false";
    project.sh(&format!(
        "{home}; echo \"[dependencies]\ndated.git = 'file://$(dirname $PWD)/dated'\" >> Cargo.toml; \
         cargo generate-lockfile -q"
    ));
    for (time, year) in [(1_700_000_000, "2023"), (1_750_000_000, "2025")] {
        project.sh(&format!("{home}; SOURCE_DATE_EPOCH={time} $CROSSDOCK release"));
        assert!(project.sh("dist/acme").contains(year));
    }
    project.sh("echo 'env: {SOURCE_DATE_EPOCH: \"315532800\"}' >> release.yaml");
    for (time, is_built) in [(1_700_000_000, true), (1_750_000_000, false)] {
        let said =
            project.sh(&format!("{home}; SOURCE_DATE_EPOCH={time} $CROSSDOCK release --json"));
        assert_eq!(!builds(&said).is_empty(), is_built);
        assert!(project.sh("dist/acme").contains("1980"));
    }
}
