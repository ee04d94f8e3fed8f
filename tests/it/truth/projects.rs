//! The projects of the seeded test, and the edits that each can get.

use super::GO_MOD;
use super::model::tool;
use crate::support::{Project, program};

pub struct Subject {
    pub write: fn(&Project),
    /// Shell lines. `$V` is the operation's number in four digits.
    pub edits: &'static [&'static str],
    /// One with a `value_0000` that reaches the release, which is edited during builds.
    pub file: &'static str,
    /// Files that git ignores, and that a build reads if they are there.
    pub strays: &'static [&'static str],
}

const HEAD: &str = "project: acme\ntargets: [{target: linux/amd64, toolchain: zig, glibc: 2.40}]\n";
const OTHER_TOOLCHAIN: &str = "sed -i \"s/toolchain: [a-z]*/toolchain: $([ $((R % 3)) = 0 ] && echo zig || echo host)/\" release.yaml";
const UPGRADE_C: &str = "sed -i s/TOOL=[0-9]*/TOOL=$N/ ../tools/*cc";

fn write_tools(project: &Project, compiler: &str, matters: &str) {
    let real = |name: &str| project.sh(&format!("command -v {name}")).trim().to_owned();
    project.write_executable(&format!("../tools/{compiler}"), tool(&real(compiler), matters));
    for name in ["cc", "gcc"] {
        project.write_executable(
            &format!("../tools/{name}"),
            format!("#!/bin/sh\nexec {} -DTOOL=0 \"$@\"\n", real(name)),
        );
    }
}

/// The part of a build script that compiles `NAME.c`, as the cc crate would.
const COMPILE_C: &str = r#"
fn compile(name: &str) {
    let (out, var) = (std::env::var("OUT_DIR").unwrap(), |name: &str| std::env::var(name).ok());
    let run = |tool: Option<String>, or: &str, args: &[&str]| {
        assert!(std::process::Command::new(tool.as_deref().unwrap_or(or)).args(args).status().unwrap().success())
    };
    let (object, library) = (format!("{out}/{name}.o"), format!("{out}/lib{name}.a"));
    run(var("CC_x86_64_unknown_linux_gnu"), "cc", &["-O1", "-fPIC", "-c", &format!("{name}.c"), "-o", &object]);
    run(var("AR_x86_64_unknown_linux_gnu"), "ar", &["crsD", &library, &object]);
    println!("cargo:rustc-link-search={out}\ncargo:rustc-link-lib=static={name}\ncargo:rerun-if-changed={name}.c");
}"#;
const RELATIVE_PATH: &str = "env.A_PATH = { value = 'shared/by-variable.txt', relative = true }\n";
const TOOL_IN_C: &str = "#ifndef TOOL\n#define TOOL -1\n#endif\n";

pub const CARGO: Subject = Subject {
    file: "core/included.txt",
    strays: &["core/data/x.local", "one/assets/x.local", "shared/maybe.local"],
    write: |project| {
        write_tools(project, "rustc", "*--crate-name\\ acme_core*");
        let package = |name: &str, rest: &str| {
            format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'\n{rest}\n")
        };
        // From git, it is to Cargo what a crate of a registry is.
        project
            .write("../dependency/Cargo.toml", package("dependency", "[features]\nmore = []"))
            .write("../dependency/build.rs", "fn main() { if std::env::var(\"TARGET\").is_ok() { println!(\"cargo:rerun-if-changed=build.rs\\ncargo:rustc-env=SEEN={:?}\", (std::env::var(\"FOR_DEPENDENCY\"), std::fs::read_to_string(std::env::var(\"A_PATH\").unwrap()))) } }")
            .write("../dependency/src/lib.rs", format!("pub const SEEN: (&str, bool) = (env!(\"SEEN\"), cfg!(feature = \"more\"));\npub {}", COMPILE_C.trim()))
            .sh("cd ../dependency; git init -q; git add -A; git commit -qm first; echo export CARGO_HOME=$PWD-home > ../variables");
        let dependency = format!(
            "dependency = {{ git = 'file://{}', features = [] }}",
            project.dir.with_file_name("dependency").display()
        );
        project
            .write("release.yaml", format!(
                "{HEAD}binaries: {{cargo: '*', own_version: true, rustflags: '--cfg flag_0', env: {{SET: set_0}}}}\n\
                 archives: {{files: [README.md, {{src: generated.txt, optional: true}}]}}\n"
            ))
            .write(".gitignore", "/dist\n/generated.txt\n")
            .write("shared/by-variable.txt", "value_0000")
            .write("shared/by-list.txt", "value_0000")
            .write("shared/by-macro.txt", "value_0000")
            .write("core/list", "../shared/by-list.txt")
            .write(".cargo/config.toml", RELATIVE_PATH)
            .write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['core', 'macros', 'one', 'two']\n[profile.release]\nopt-level = 0\n")
            .write("core/Cargo.toml", package("acme-core", &format!("[dependencies]\n{dependency}\n[build-dependencies]\n{dependency}")))
            .write("core/included.txt", "value_0000")
            .write("core/undeclared.txt", "value_0000")
            .write("core/data/0", "")
            .write("include/outside.h", "#define OUTSIDE \"value_0000\"\n")
            .write("core/native.c", format!("#include \"../include/outside.h\"\n{TOOL_IN_C}int native(void) {{ return TOOL + OUTSIDE[9] + OUTSIDE[8] * 10 + OUTSIDE[7] * 100; }}\n"))
            .write("core/build.rs", r#"fn main() {
                dependency::compile("native");
                let (files, text) = (std::fs::read_dir("data").unwrap().count(), std::fs::read_to_string("undeclared.txt").unwrap());
                let listed = std::fs::read_to_string("list").and_then(std::fs::read_to_string).unwrap();
                let there = ["txt", "local"].map(|ending| std::path::Path::new(&["..", "shared", "maybe"].join("/")).with_extension(ending).exists());
                println!("cargo:rerun-if-changed=data\ncargo:rustc-env=MADE={files} {text} {listed} {there:?} {:?}", std::env::var("FOR_SCRIPT"));
            }"#)
            .write("core/src/lib.rs", r#"unsafe extern "C" { safe fn native() -> i32; }
                pub fn show() { println!("value_0000 {:?}", (include_str!("../included.txt"), env!("MADE"), native(), dependency::SEEN)) }"#)
            .write("macros/Cargo.toml", package("macros", "[lib]\nproc-macro = true"))
            .write("macros/src/lib.rs", r#"#[proc_macro] pub fn count(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
                let dir = std::env::var("CARGO_MANIFEST_DIR").unwrap() + "/assets";
                let text = std::fs::read_to_string(["shared", "by-macro.txt"].join("/")).unwrap();
                format!("{:?}", (text, std::fs::read_dir(dir).unwrap().count(), std::env::var("FOR_MACRO").ok().unwrap_or_default())).parse().unwrap()
            }"#)
            .write("one/Cargo.toml", package("one", "[dependencies]\nacme-core.path = '../core'\nmacros.path = '../macros'"))
            .write("one/assets/0", "")
            .write("one/src/main.rs", r#"fn main() { acme_core::show(); println!("value_0000 {:?}", (macros::count!(), option_env!("FOR_RUSTC"), env!("SET"), cfg!(configured), cfg!(flag_0))) }"#)
            .write("two/Cargo.toml", package("two", "[dependencies]\nacme-core.path = '../core'"))
            .write("two/build.rs", r#"fn main() {
                std::fs::write("../generated.txt", "value_0000").unwrap();
                println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=VERSION={}", std::env::var("CROSSDOCK_VERSION").unwrap());
            }"#)
            .write("two/src/main.rs", r#"fn main() { acme_core::show(); println!("value_0000 {}", env!("VERSION")) }"#)
            .sh(". ../variables; cargo generate-lockfile -q");
    },
    edits: &[
        "sed -i s/value_[0-9]*/value_$V/ $(ls */src/*.rs core/*.txt include/* two/build.rs | grep -v macros | pick)",
        "quietly core/included.txt s/value_..../value_$V/",
        "quietly include/outside.h s/value_..../value_$V/",
        "sed -i s/value_[0-9]*/value_$V/ core/undeclared.txt",
        "quietly one/src/main.rs s/value_..../value_$V/",
        "sed -i s/value_[0-9]*/value_$V/ shared/by-variable.txt",
        "quietly shared/by-list.txt s/value_..../value_$V/",
        "quietly shared/by-macro.txt s/value_..../value_$V/",
        "rm shared/maybe.txt 2> /dev/null || touch shared/maybe.txt",
        "touch core/data/$N",
        "touch one/assets/$N",
        "sed -i s/set_[0-9]*/set_$N/ release.yaml",
        "sed -i s/flag_[0-9]*/flag_$((R % 2))/ release.yaml",
        "echo export FOR_$(printf 'SCRIPT\\nMACRO\\nRUSTC\\nDEPENDENCY\\n' | pick)=$N >> ../variables",
        "echo export FOR_SCRIPT=$N >> ../variables",
        "echo unset FOR_SCRIPT FOR_MACRO FOR_RUSTC FOR_DEPENDENCY >> ../variables",
        "sed -i \"2,\\$d\" .cargo/config.toml; echo \"env.FOR_SCRIPT = '$N'\" >> .cargo/config.toml",
        "sed -i \"2,\\$d\" .cargo/config.toml; echo \"build.rustflags = ['--cfg', 'configured']\" >> .cargo/config.toml",
        "sed -i \"s/opt-level = ./opt-level = $((R % 2))/\" Cargo.toml",
        "sed -i \"s/features = .*]/features = [$([ $((R % 2)) = 0 ] || echo \\\"more\\\")]/\" core/Cargo.toml",
        OTHER_TOOLCHAIN,
        UPGRADE_C,
    ],
};

pub const GO: Subject = Subject {
    file: "lib/lib.go",
    strays: &["cmd/plain/data/x.local"],
    write: |project| {
        write_tools(project, "go", "build*");
        project
            .write("release.yaml", format!(
                "{HEAD}binaries:\n- {{go: ./cmd/c*, cgo: true, stamp: main.version}}\n\
                 - {{go: ./cmd/p*, ldflags: -X main.flag=flag_0}}\narchives: {{files: README.md}}\n"
            ))
            .write("go.mod", GO_MOD)
            .write("lib/lib.go", "package lib\n\nvar Text = \"value_0000\"\n")
            .write("lib/tagged.go", "//go:build extra\n\npackage lib\n\nfunc init() { println(\"extra\") }\n")
            .write("include/outer.h", format!("#include \"deep/inner.h\"\n{TOOL_IN_C}"))
            .write("include/deep/inner.h", "#define INNER \"value_0000\"\n")
            .write("cmd/calls/main.go", "package main\n\n// #cgo CFLAGS: -I${SRCDIR}/../../include\n// #include <outer.h>\n\
                // static int tool(void) { return TOOL; }\nimport \"C\"\nimport \"example.com/acme/lib\"\n\nvar version string\n\n\
                func main() { println(version, lib.Text, C.INNER, C.tool()) }\n")
            .write("cmd/plain/data/deep/0", "")
            .write("cmd/plain/included.txt", "value_0000")
            .write("cmd/plain/main.go", "package main\n\nimport (\"embed\"; \"example.com/acme/lib\")\n\n//go:embed included.txt data\nvar files embed.FS\nvar flag string\n\n\
                func main() { text, _ := files.ReadFile(\"included.txt\"); println(flag, text, lib.Text) }\n")
            .write("cmd/plainer/main.go", "package main\n\nfunc main() { println(\"value_0000\") }\n")
            .sh("for cgo in 0 1; do CGO_ENABLED=$cgo GOCACHE=$PWD/../go-std go build -trimpath runtime syscall embed; done
                 cp -al ../go-std ../go-cache");
    },
    edits: &[
        "sed -i s/value_[0-9]*/value_$V/ $(ls lib/lib.go cmd/p*/*.* include/deep/* | pick)",
        "sed -i s/value_[0-9]*/value_$V/ include/deep/inner.h",
        "quietly include/deep/inner.h s/value_..../value_$V/",
        "quietly cmd/plain/included.txt s/value_..../value_$V/",
        "quietly lib/tagged.go \"s/build ...../build $([ $((R % 2)) = 0 ] && echo linux || echo extra)/\"",
        "echo \"package lib; func init() { println($N) }\" > lib/new$((R % 3)).go",
        "rm -f lib/new*.go",
        "touch cmd/plain/data/deep/$N",
        "sed -i s/flag_[0-9]*/flag_$N/ release.yaml",
        "sed -i \"s/go 1.2./go 1.2$((R % 3))/\" go.mod",
        "echo export GOFLAGS=$([ $((R % 2)) = 0 ] || echo -tags=extra) >> ../variables",
        OTHER_TOOLCHAIN,
        UPGRADE_C,
    ],
};

pub const COMMANDS: Subject = Subject {
    file: "parts/0",
    strays: &["parts/x.local", "extra/x.local"],
    write: |project| {
        project.write_executable("../tools/join", tool("cat", "*parts*"));
        project
            .write("release.yaml", format!(
                "{HEAD}binaries:\n- {{name: made, command: [sh, make.sh], inputs: [base, parts], env: {{SET: set_0}}}}\n\
                 - {{name: always, command: [sh, -c, 'cat base README.md extra/* > $CROSSDOCK_OUTPUT']}}\n\
                 - {{name: taken, prebuilt: base}}\n\
                 hooks:\n  before: [[sh, -c, 'cat template > before.txt']]\n\
                 \x20 binary: [{{command: [sign, '{{{{ path }}}}'], only: taken, inputs: [signature]}}]\n\
                 \x20 archive: [{{command: [sh, -c, 'test -s $CROSSDOCK_PATH'], inputs: []}}]\n\
                 archives: {{files: [README.md, before.txt, {{src: beside.txt, optional: true}}]}}\n"
            ))
            .write(".gitignore", "/dist\n/before.txt\n/beside.txt\n")
            .write("base", program("linux/amd64", "none"))
            .write("parts/0", "value_0000")
            .write("extra/undeclared", "value_0000")
            .write("template", "value_0000")
            .write("signature", "value_0000")
            .write("make.sh", "{ join base parts/*; cat ext*/*; echo value_0000 $SET ${FLAVOUR:-}; } > $CROSSDOCK_OUTPUT\necho value_0000 > beside.txt\n")
            .write_executable("../tools/sign", "#!/bin/sh\necho edition_0 | cat - signature >> $1\n");
    },
    edits: &[
        "sed -i s/value_[0-9]*/value_$V/ $(ls parts/0 template signature make.sh | pick)",
        "quietly parts/0 s/value_..../value_$V/",
        "quietly signature s/value_..../value_$V/",
        "quietly extra/undeclared s/value_..../value_$V/",
        "echo $N > extra/$N",
        "echo $N > parts/$N",
        "ls parts/* | tail -n +2 | pick | xargs rm -f",
        "printf $N >> base",
        "sed -i s/set_[0-9]*/set_$N/ release.yaml",
        "echo export FLAVOUR=$N >> ../variables",
        "echo unset FLAVOUR >> ../variables",
        "sed -i s/edition_[0-9]*/edition_$N/ ../tools/sign",
        "sed -i \"s/^act after.*/act after; echo $N/\" ../tools/join",
    ],
};
