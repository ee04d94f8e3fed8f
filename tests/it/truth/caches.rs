//! A cache that has come from another clone.

use super::{builds, module};
use crate::cargo::package;
use crate::support::programs::zig_home;
use crate::support::{Project, tree};

const PRINTS_A_FILE: &str = r#"fn main() { print!("{}", include_str!("../text")) }"#;
/// A wrapper of rustc.
const NOTES_EACH_CRATE: &str =
    "#!/bin/sh\necho \"$CARGO_CRATE_NAME\" >> $(dirname $0)/compiled\nexec \"$@\"\n";

#[test]
fn another_commits_cache_gives_the_new_program_whatever_its_times() {
    let project = package(PRINTS_A_FILE, "");
    project.write("text", "old").commit("old").release(&[]);
    project.write("text", "new").commit("new");
    for (index, restore) in ["cp -r", "cp -a"].iter().enumerate() {
        let said = project.sh(&format!(
            "git clone -q . ../{index}; cd ../{index}; touch -d 2001-01-01 text; {restore} ../project/.crossdock .
             $CROSSDOCK release >&2; dist/acme"
        ));
        assert_eq!(said, "new");
    }
}

/// Two bins that use zlib, which a crate of the registry compiles.
fn workspace() -> Project {
    let project = Project::new(
        "project: acme\ntargets: [linux/amd64, darwin/arm64]\narchives: {each: '*'}\n",
    );
    project.write(
        "Cargo.toml",
        "[workspace]\nresolver = '3'\nmembers = ['a', 'b']\n[profile.release]\nopt-level = 0\n",
    );
    let zlib = "libz-sys = { version = '1', features = ['static'] }";
    for name in ["a", "b"] {
        project
            .write(&format!("{name}/Cargo.toml"), format!(
                "[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'\n[dependencies]\n{zlib}\n"
            ))
            .write(&format!("{name}/src/main.rs"), format!("fn main() {{ println!(\"{name} {{:?}}\", unsafe {{ libz_sys::zlibVersion() }}) }}"));
    }
    // Cargo keeps the versions that are pinned there, and drops the rest.
    project
        .write("Cargo.lock", include_str!("../../crates/Cargo.lock"))
        .sh("cargo update -q --offline --workspace");
    project
}

#[test]
fn at_a_new_path_only_what_changed_is_compiled() {
    let project = workspace();
    project.write_executable("../rustc", NOTES_EACH_CRATE);
    // The user's cache moves too, as it does where CI keeps it in the checkout.
    let release = format!(
        "export RUSTC_WRAPPER=$(realpath ../rustc) CROSSDOCK_CACHE_DIR=$PWD-user CARGO_NET_OFFLINE=true
         mkdir -p $CROSSDOCK_CACHE_DIR; ln -sf {0} {0}-cache $CROSSDOCK_CACHE_DIR
         : > ../compiled; $CROSSDOCK release --json",
        zig_home().display()
    );
    let compiled = || project.sh("sort ../compiled | xargs");
    project.commit("first").sh(&release);
    assert!(compiled().contains("libz_sys"));

    let json = project.sh(&format!("git clone -q . ../same; cd ../same; cp -r ../project/.crossdock .; export FF_GIT_URLS_WITHOUT_TOKENS=false XDG_DATA_HOME=$PWD-data GITHUB_RUN_ID=2 HOSTNAME=other; {release}"));
    assert_eq!((builds(&json), compiled()), (vec![], "\n".into()));
    assert_eq!(tree(&project.path("../same/dist")), tree(&project.path("dist")));

    project.write("b/src/main.rs", "fn main() { println!(\"b\") }").commit("second");
    project.sh(&format!(
        "git clone -q . ../night; cd ../night; cp -r ../project/.crossdock .; {release}"
    ));
    assert_eq!(compiled(), "b b\n");
    // Cargo is asked, and finds the programs that were kept only compressed.
    project.sh(&format!("cd ../night; echo '# a comment' >> Cargo.lock; {release}"));
    assert_eq!(compiled(), "\n");
}

/// As with aws-lc-rs, one dependency's script passes on a path that another's gave it.
#[test]
fn the_paths_that_dependencies_pass_on_move_with_the_folder() {
    let project = package("fn main() { print!(\"{}\", env!(\"TEXT\")) }", "");
    let manifest = |name: &str, more: &str| {
        format!("[package]\nname = '{name}'\nedition = '2021'\nlinks = '{name}'\n{more}\n")
    };
    project
        .write("../git/first/Cargo.toml", manifest("first", ""))
        .write("../git/first/src/lib.rs", "")
        .write(
            "../git/first/build.rs",
            r#"fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            std::fs::write(format!("{out}/text"), "made").unwrap();
            println!("cargo:root={out}");
        }"#,
        )
        .write(
            "../git/relay/Cargo.toml",
            manifest("relay", "[dependencies]\nfirst.path = '../first'"),
        )
        .write("../git/relay/src/lib.rs", "")
        .write(
            "../git/relay/build.rs",
            r#"fn main() { println!("cargo:root={}", std::env::var("DEP_FIRST_ROOT").unwrap()) }"#,
        )
        .write(
            "build.rs",
            r#"fn main() {
            let text = std::fs::read_to_string(std::env::var("DEP_RELAY_ROOT").unwrap() + "/text");
            println!("cargo:rustc-env=TEXT={}", text.unwrap());
        }"#,
        )
        .write_executable("../rustc", NOTES_EACH_CRATE);
    let said = project.sh(
        "export CARGO_HOME=$PWD-home RUSTC_WRAPPER=$(realpath ../rustc)
         (cd ../git; git init -q; git add -A; git commit -qm first)
         cargo add -q relay --git file://$(realpath ../git); git add -A; git commit -qm first
         $CROSSDOCK release >&2; git clone -q . ../other; cd ../other; mv ../project/.crossdock .
         echo '// more' >> src/main.rs; : > ../compiled; $CROSSDOCK release >&2; dist/acme; echo; sort ../compiled | xargs",
    );
    assert_eq!(said, "made\nacme build_script_build\n");
}

#[test]
fn a_program_that_holds_its_path_is_built_again_elsewhere() {
    let project = package("fn main() { print!(\"{}\", acme::PLACE) }", "");
    project
        .write("src/lib.rs", "pub const PLACE: &str = env!(\"CARGO_MANIFEST_DIR\");")
        .commit("first")
        .release(&[]);
    let said = project.sh("git clone -q . ../other; cd ../other; cp -a ../project/.crossdock .; $CROSSDOCK release >&2; dist/acme");
    assert!(said.ends_with("/other"), "{said}");
}

#[test]
fn a_script_that_reaches_beside_its_package_depends_on_what_is_there() {
    let project = package("fn main() { print!(\"{}\", lib::TEXT) }", "");
    project
        .write("lib/Cargo.toml", "[package]\nname = 'lib'\nedition = '2024'\n")
        .write("lib/src/lib.rs", "pub const TEXT: &str = env!(\"TEXT\");")
        .write("shared/index", "text")
        .write("lib/build.rs", r#"fn main() {
            let (index, read) = ("../shared/index", |path: &str| std::fs::read_to_string(path).unwrap());
            println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=TEXT={}", read(&index.replace("index", &read(index))));
        }"#)
        .sh("echo 'dependencies.lib.path = \"lib\"' | cat - Cargo.toml > ../new; mv ../new Cargo.toml; cargo generate-lockfile -q");
    for text in ["old", "new"] {
        project.write("shared/text", text).commit(text).release(&[]);
        assert_eq!(project.sh("dist/acme"), text);
    }
}

#[test]
fn a_script_that_asks_git_is_run_for_each_commit() {
    let project = package("fn main() { print!(\"{}\", env!(\"ID\")) }", "");
    project.write("build.rs", r#"fn main() {
        let id = std::process::Command::new("git").args(["rev-parse", "HEAD"]).output().unwrap().stdout;
        print!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=ID={}", String::from_utf8(id).unwrap());
    }"#);
    for message in ["first", "second"] {
        project.commit(message).release(&[]);
        assert_eq!(project.sh("dist/acme; echo"), project.sh("git rev-parse HEAD"));
    }
}

#[test]
fn a_file_that_a_script_writes_is_packed_the_first_time_and_in_a_clone() {
    let project = package("fn main() {}", "");
    project
        .write("release.yaml", "project: acme\ntargets: linux/amd64\narchives: {files: {src: made/*, optional: true}}\n")
        .write(".gitignore", "/dist\n/made\n")
        .write("build.rs", r#"fn main() { std::fs::create_dir_all("made").unwrap(); std::fs::write("made/acme.1", "page").unwrap() }"#)
        .tag("v1.1.0")
        .release(&[]);
    assert_eq!(project.sh("tar -xOf dist/*.tar.gz made/acme.1"), "page");
    let first = tree(&project.path("dist"));
    assert_eq!((project.release(&[]), &project.manifest()["dirty"]), (vec![], &false.into()));
    project.sh(
        "git clone -q . ../other; cd ../other; cp -a ../project/.crossdock .; $CROSSDOCK release",
    );
    assert_eq!(
        [tree(&project.path("dist")), tree(&project.path("../other/dist"))],
        [first.clone(), first]
    );
}

#[test]
#[ignore = "needs Go"]
fn a_header_outside_a_cgo_package_counts() {
    let project = module(
        "cgo: true",
        "// #include \"include/value.h\"\nimport \"C\"\nfunc main() { println(C.VALUE) }",
    );
    for value in ["1", "2"] {
        project
            .write("include/value.h", format!("#define VALUE {value}\n"))
            .sh("touch -d 2001-01-01 include/value.h");
        project.release(&[]);
        assert_eq!(project.sh("dist/acme 2>&1").trim(), value);
    }
}

#[test]
#[ignore = "needs Go"]
fn whatever_the_c_compiler_or_the_assembler_takes_in_counts() {
    let by_macro =
        "// #define TEXT(x) #x\n// #define NAMED(x) TEXT(data/x.h)\n// #include NAMED(value)";
    let by_assembler = r#"// static int value(void) {
        //   int n; __asm__("movzbl 1f(%%rip), %0; jmp 2f; 1: .incbin \"data/value.h\", 14, 1; 2:" : "=r"(n));
        //   return n - '0';
        // }
        // #define VALUE value()
        // static int answer(void) { return VALUE; }"#;
    let by_own_file = "// extern const char digit;";
    for (preamble, value) in
        [(by_macro, "C.VALUE"), (by_assembler, "C.answer()"), (by_own_file, "C.digit - '0'")]
    {
        let project = module(
            "cgo: true",
            &format!("{preamble}\nimport \"C\"\nfunc main() {{ println({value}) }}"),
        );
        if preamble == by_own_file {
            project
                .write("digit.s", ".data\n.globl digit\ndigit: .incbin \"data/value.h\", 14, 1\n");
        }
        for value in ["1", "2"] {
            project
                .write("data/value.h", format!("#define VALUE {value}\n"))
                .commit(value)
                .release(&[]);
            assert_eq!(project.sh("dist/acme 2>&1").trim(), value, "{preamble}");
        }
    }
}

#[test]
#[ignore = "needs Go"]
fn an_ignored_header_that_appears_counts() {
    let by_order =
        "// #cgo CFLAGS: -I${SRCDIR}/made -I${SRCDIR}/usual\n// #include \"sub/value.h\"";
    let by_asking = "// #if __has_include(\"made/sub/value.h\")\n// #define VALUE 2\n// #else\n// #define VALUE 1\n// #endif";
    for preamble in [by_order, by_asking] {
        let main = format!("{preamble}\nimport \"C\"\nfunc main() {{ println(C.VALUE) }}");
        let project = module("cgo: true", &main);
        project.sh("echo /made >> .gitignore");
        project.write("usual/sub/value.h", "#define VALUE 1\n").commit("Add a header");
        let release = || {
            let said = project.sh("$CROSSDOCK release 2>/dev/null >&2; dist/acme 2>&1; grep '\"dirty\"' dist/manifest.json");
            said.split_whitespace().collect::<String>()
        };
        assert_eq!(release(), "1\"dirty\":false,", "{preamble}");
        project.write("made/sub/value.h", "#define VALUE 2\n");
        assert_eq!(release(), "2\"dirty\":true,", "{preamble}");
        project.sh("rm -r made");
        assert_eq!(release(), "1\"dirty\":false,", "{preamble}");
    }
}

#[test]
#[ignore = "needs Go"]
fn a_header_that_c_only_asks_about_counts() {
    let preamble = "// #if __has_include(\"data/a.h\")\n// #define VALUE 1\n// #else\n// #define VALUE 0\n// #endif";
    let project = module(
        "cgo: true",
        &format!("{preamble}\nimport \"C\"\nfunc main() {{ println(C.VALUE) }}"),
    );
    project.commit("without").release(&[]);
    project.write("data/a.h", "").commit("with").release(&[]);
    assert_eq!(project.sh("dist/acme 2>&1"), "1\n");
}

#[test]
#[ignore = "needs Go"]
fn what_does_not_reach_a_cgo_program_leaves_its_bytes_alone() {
    let project = module(
        "cgo: true",
        "// #include \"data/value.h\"\nimport \"C\"\nfunc main() { println(C.VALUE) }",
    );
    let digests = ["", "// A comment.\n"].map(|comment| {
        project.write("data/value.h", format!("#define VALUE 1\n{comment}"));
        assert!(project.release(&[]).contains(&"go build for linux/amd64".into()));
        project.sh("sha256sum dist/acme")
    });
    assert_eq!(digests[0], digests[1]);
}

#[test]
#[ignore = "needs Go"]
fn the_hosts_c_compiler_counts() {
    let project = module(
        "cgo: true",
        "// static int tool(void) { return TOOL; }\nimport \"C\"\nfunc main() { println(C.tool()) }",
    );
    project.sh("sed -i 's|targets: .*|targets: [{target: linux/amd64, toolchain: host, glibc: 2.40}]|' release.yaml");
    for edition in ["1", "2"] {
        project.write_executable("../cc", format!("#!/bin/sh\nexec gcc -DTOOL={edition} \"$@\"\n"));
        assert_eq!(
            project.sh("CC=$(realpath ../cc) $CROSSDOCK release >&2; dist/acme 2>&1").trim(),
            edition
        );
    }
}

#[test]
fn the_work_folder_keeps_only_what_the_next_release_can_use() {
    let project = package(PRINTS_A_FILE, "");
    project.write("release.yaml", "project: acme\ntargets: linux/amd64\n");
    let files = |text: &str| {
        project.write("text", text).commit(text).release(&[]);
        project.sh("find .crossdock -type f | wc -l; ls .crossdock/store | cut -d. -f2; find .crossdock -size +100k | wc -l")
    };
    let first = files("first");
    assert!(first.ends_with("\ndeflate\n1\n"), "{first}");
    assert_eq!(files("second"), first);
}

#[test]
fn what_was_compiled_before_a_stop_is_not_taken_for_fresh() {
    let project = package("fn main() { print!(\"{}\", acme::TEXT) }", "");
    project
        .write("build.rs", "fn main() {}")
        .write("src/lib.rs", "pub const TEXT: &str = \"old\";");
    project.write_executable(
        "../rustc",
        "#!/bin/sh
        if [ -n \"$CARGO_BIN_NAME\" ] && mv ../armed ../waiting; then exec sleep 60; fi
        exec \"$@\"",
    );
    let said = project.sh(
        "export RUSTC_WRAPPER=$(realpath ../rustc); touch ../armed
         $CROSSDOCK release & until test -e ../waiting; do sleep 0.02; done; kill $!; wait $! || test $? = 130
         sed -i s/old/new/ src/lib.rs; touch -d 2001-01-01 src/lib.rs; $CROSSDOCK release >&2; dist/acme",
    );
    assert_eq!(said, "new");
}

#[test]
fn the_projects_own_files_in_dist_and_target_count() {
    let project = package("fn main() { print!(\"{}\", env!(\"FOUND\")) }", "");
    let script = r#"fn main() {
        let pages = std::fs::read_dir("dist/web").unwrap().count();
        let note = std::fs::read_to_string("target/web/note").unwrap_or_default();
        println!("cargo:rustc-env=FOUND={pages}{note}");
    }"#;
    let settings = project.read("release.yaml") + "supplied: [dist/web, target/web]\n";
    project.write("build.rs", script).write("release.yaml", settings).commit("Read pages");
    project.write("target/CACHEDIR.TAG", "");
    for (file, expected) in [("dist/web/a", "1"), ("dist/web/b", "2"), ("target/web/note", "2x")] {
        project.write(file, "x").release(&[]);
        assert_eq!(project.sh("dist/acme"), expected);
    }
}

#[test]
#[ignore = "needs Go"]
fn a_program_that_embeds_the_release_itself_is_refused() {
    let main = |pattern: &str| {
        format!(
            "import \"embed\"\n//go:embed {pattern}\nvar web embed.FS\nfunc main() {{ web.Open(\"\") }}"
        )
    };
    for pattern in ["dist", "dist/*"] {
        let project = super::module("name: acme", &main(pattern));
        project
            .write("dist/web/page", "")
            .run(&["release"])
            .fails(1, &["where crossdock writes the release"]);
    }
    super::module("name: acme", &main("dist/web")).write("dist/web/page", "").release(&[]);
}

#[test]
#[ignore = "needs Go"]
fn a_file_that_c_embeds_is_an_input_of_a_go_program() {
    let main =
        "// const char *text(void);\nimport \"C\"\nfunc main() { print(C.GoString(C.text())) }";
    let project = super::module("cgo: true", main);
    project.write("text.c", "static const char all[] = {\n#embed \"data/text\"\n, 0};\nconst char *text(void) { return all; }\n");
    for text in ["one", "two"] {
        project.write("data/text", text).commit(text).release(&[]);
        assert_eq!(project.sh("dist/acme 2>&1"), text);
    }
}
