//! darwin without Apple's SDK. Nothing here can run the programs, so LLVM's tools read them.

use super::{COMPILES_C, GO_MAIN, binary, cgo_main, config, go, imports, rust, rust_with};
use crate::support::{Project, run};

/// A program that links `libraries` and calls `symbols`.
fn calling(libraries: &str, symbols: &str) -> String {
    let link = |name: &str| match name.strip_prefix("lib") {
        Some(name) => format!("#[link(name = {name:?})] "),
        None => format!("#[link(name = {name:?}, kind = \"framework\")] "),
    };
    let each =
        |text: &str| symbols.split_whitespace().map(|it| text.replace('?', it)).collect::<String>();
    let links: String = libraries.split_whitespace().map(link).collect();
    format!(
        "{links}unsafe extern \"C\" {{ {} }}\n#[allow(unused_unsafe)] pub fn main() {{ unsafe {{ {} }} }}",
        each("fn ?(); "),
        each("?(); ")
    )
}

#[track_caller]
fn assert_bound(project: &Project, file: &str, expected: &[(&str, &str)]) {
    let imports = imports(project, file);
    for (symbol, library) in expected {
        assert_eq!(
            imports.get(*symbol).map(String::as_str),
            Some(*library),
            "{symbol} in {imports:?}"
        );
    }
}

#[test]
#[ignore = "needs llvm"]
fn each_import_is_bound_to_its_own_library() {
    let main = calling(
        "Cocoa Security IOKit WebKit libz",
        "CFRelease NSBeep NSHomeDirectory objc_getClass FSEventStreamCreate SecItemAdd IOObjectRelease crc32",
    );
    let project = rust("darwin/amd64, darwin/arm64", &main);
    // As in projects that also build a Python module.
    project.write(
        ".cargo/config.toml",
        "build.rustflags = ['-Clink-arg=-undefined', '-Clink-arg=dynamic_lookup']",
    );
    project.commit("first").release(&[]);
    for (target, oldest) in [("darwin/amd64", "10.12"), ("darwin/arm64", "11.0")] {
        let expected = [
            ("CFRelease", "CoreFoundation"),
            ("NSBeep", "AppKit"),
            ("NSHomeDirectory", "Foundation"),
            ("objc_getClass", "libobjc"),
            ("FSEventStreamCreate", "CoreServices"),
            ("SecItemAdd", "Security"),
            ("IOObjectRelease", "IOKit"),
            ("crc32", "libz"),
            ("malloc", "libSystem"),
        ];
        assert_bound(&project, &format!("dist/{}", target.replace('/', "-")), &expected);
        let binary = binary(&project, target);
        assert_eq!(binary["macos"], oldest);
        // A framework that is only named is loaded all the same, for its Objective-C classes.
        for path in ["AppKit.framework/Versions/C/AppKit", "WebKit.framework/Versions/A/WebKit"] {
            assert!(binary["libraries"].to_string().contains(path), "{binary}");
        }
    }
    project.run(&["verify", "--rebuild"]).ok();
}

#[test]
#[ignore = "needs llvm"]
fn a_symbol_that_nothing_vouches_for_is_an_error_until_its_key_places_it() {
    let project =
        rust("darwin/arm64", &calling("CoreFoundation", "CFRelease CFBagCreate SecItemAdd"));
    let key = "apple_symbols: {CoreFoundation: [CFBagCreate], Security: [SecItemAdd]}";
    let said = project.run(&["release"]).fails(1, &[key]).stderr;
    assert!(said.len() < 800 && !said.contains("CFRelease"), "{said}");

    let release = |key: &str| {
        project.write("release.yaml", config("darwin/arm64", "cargo: acme", key)).run(&["release"])
    };
    release(key).ok();
    assert_bound(
        &project,
        "dist/darwin-arm64",
        &[("CFBagCreate", "CoreFoundation"), ("SecItemAdd", "Security")],
    );
    // Cargo would not link again by itself.
    release(&key.replace("Security", "iokit")).ok();
    assert_bound(&project, "dist/darwin-arm64", &[("SecItemAdd", "IOKit")]);
    release("").fails(1, &["CFBagCreate"]);

    release("apple_symbols: {Securty: a}").fails(2, &["release.yaml:6", "`Securty`", "whole path"]);
    release("apple_symbols: {Security: \"a' ]\"}").fails(2, &["no symbol's name"]);
    release("apple_symbols: {Security: a, IOKit: a}").fails(2, &["two libraries"]);

    project.write("src/main.rs", calling("libpq", "PQconnectdb"));
    release("").fails(1, &["libpq was not built for darwin", "apple_symbols"]);
    project.write("src/main.rs", calling("SkyLight", "SLSMainConnectionID"));
    release("").fails(1, &["SkyLight is not one of the frameworks", "apple_symbols"]);
    let path = "/System/Library/PrivateFrameworks/SkyLight.framework/Versions/A/SkyLight";
    release(&format!("apple_symbols: {{{path}: SLSMainConnectionID}}")).ok();
    assert!(project.read("dist/manifest.json").contains(path));
}

#[test]
#[ignore = "needs llvm"]
fn a_published_crate_vouches_for_what_it_declares_under_link_time_optimisation_too() {
    let project = rust("darwin/arm64", "fn main() { dep::a::main(); dep::b::main() }");
    project.write(
        "Cargo.toml",
        project.read("Cargo.toml") + "[dependencies]\ndep = '1'\n[profile.release]\nlto = true\n",
    );
    let publish = |version: &str, a: &str, b: &str| {
        project
            .write(
                "vendor/dep/Cargo.toml",
                format!("[package]\nname = 'dep'\nversion = '{version}'\n"),
            )
            .write("vendor/dep/.cargo-checksum.json", r#"{"files": {}}"#)
            .write("vendor/dep/src/lib.rs", format!("pub mod a {{ {a} }}\npub mod b {{ {b} }}"))
            .write(
                ".cargo/config.toml",
                "source.crates-io.replace-with = 'v'\nsource.v.directory = 'vendor'\n",
            )
            .sh("cargo generate-lockfile -q --offline");
        project.run(&["release"])
    };
    let hypervisor = calling("Hypervisor", "hv_vm_create");
    publish("1.0.0", &hypervisor, &calling("IOKit CoreFoundation", "CFBagCreate")).ok();
    assert_bound(
        &project,
        "dist/darwin-arm64",
        &[("hv_vm_create", "Hypervisor"), ("CFBagCreate", "CoreFoundation")],
    );
    // Such as a helper in C that its build script compiles only on a Mac.
    publish("1.0.1", &hypervisor, &calling("", "own_helper"))
        .fails(1, &["own_helper, declared in dep"]);
}

#[test]
#[ignore = "needs llvm, and the crates in tests/crates"]
fn public_crates_link_and_mimalloc_compiles() {
    let project = rust_with(
        "iana-time-zone, mimalloc, objc2-foundation",
        "darwin/amd64",
        r#"#[global_allocator] static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;
        fn main() {
            println!("{:?} {:p}", iana_time_zone::get_timezone(), unsafe { objc2_foundation::NSCocoaErrorDomain })
        }"#,
    );
    project.release(&[]);
    let expected =
        [("CFTimeZoneCopySystem", "CoreFoundation"), ("NSCocoaErrorDomain", "Foundation")];
    assert_bound(&project, "dist/darwin-amd64", &expected);
}

#[test]
#[ignore = "needs llvm, the crates in tests/crates, and 3 minutes"]
fn slow_jemalloc_and_git_over_tls_compile() {
    let project = rust_with(
        "git2, tikv-jemallocator",
        "darwin/arm64",
        r#"#[global_allocator] static HEAP: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;
        fn main() { git2::Repository::clone("https://example.com", "a").unwrap(); }"#,
    );
    project.release(&[]);
    assert_bound(
        &project,
        "dist/darwin-arm64",
        &[("SSLHandshake", "Security"), ("iconv", "libiconv")],
    );
}

#[test]
#[ignore = "needs the crates in tests/crates"]
fn c_that_needs_the_sdk_gets_a_short_error_and_a_given_sdk_wins() {
    let project = rust_with("cc", "darwin/arm64", &calling("Kit", "kit answer"));
    let release = |c: &str| project.write("build.rs", COMPILES_C).write("a.c", c).run(&["release"]);
    let said =
        release("#include <Cocoa/Cocoa.h>\n").fails(1, &["acme needs <Cocoa/Cocoa.h>", "SDKROOT"]);
    assert!(said.stderr.len() < 600, "{}", said.stderr);
    release("#include <CoreFoundation/CoreFoundation.h>\nCFBagRef bag;\n")
        .fails(1, &["acme needs CFBagRef", "<CoreFoundation/CoreFoundation.h>"]);
    assert!(
        !release("#include <openssl/ssl.h>\n")
            .fails(1, &["openssl/ssl.h"])
            .stderr
            .contains("Apple")
    );

    let manifest = project.read("Cargo.toml");
    let with_toast = manifest.replace(
        "[dependencies]\n",
        "[features]\nbell = ['toast']\n[dependencies]\ntoast = {path = 'toast', optional = true}\n",
    );
    project
        .write("toast/Cargo.toml", "[package]\nname = 'toast'\nversion = '1.0.0'\n[build-dependencies]\ncc = '1'\n")
        .write("toast/src/lib.rs", "")
        .write("toast/build.rs", COMPILES_C)
        .write("toast/a.c", "#include <Cocoa/Cocoa.h>\n")
        .write("Cargo.toml", with_toast.replace("[workspace]", "[workspace]\nexclude = ['toast']"))
        .sh("sed -i 's/features: .cc/&, bell/' release.yaml; cargo metadata --offline --format-version=1 >/dev/null");
    release("")
        .fails(1, &["toast needs <Cocoa/Cocoa.h>", "acme depends on it, with its feature `bell`"]);
    project.sh("sed -i 's/, bell//' release.yaml");

    // A folder laid out as an SDK, with a header that we have a stand-in for too.
    let stub = "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: '/usr/lib/theirs.dylib'\n\
                exports:\n  - targets: [ arm64-macos ]\n    symbols: [ _kit ]\n...\n";
    project
        .write("../MacOSX.sdk/System/Library/Frameworks/Kit.framework/Kit.tbd", stub)
        .write("../MacOSX.sdk/usr/include/util.h", "#define THEIRS 1\n")
        .sh("mkdir ../MacOSX.sdk/usr/lib");
    let config = project
        .read("release.yaml")
        .replace("[darwin/arm64]", "[{target: darwin/arm64, sdk: ../MacOSX.sdk}]");
    project.write("release.yaml", config);
    release("#include <util.h>\nint answer(void) { return THEIRS; }\n").ok();
    assert!(project.read("dist/manifest.json").contains("/usr/lib/theirs.dylib"));
}

#[test]
#[ignore = "needs llvm, and the crates in tests/crates"]
fn assembly_with_unwinding_for_an_unnamed_helper_links_and_other_code_keeps_its_own() {
    let project = rust_with("cc", "darwin/amd64, darwin/arm64", &calling("", "crypto plain"));
    let function = "\n.cfi_startproc\nnop\n.cfi_adjust_cfa_offset 24\nret\n.cfi_endproc\n";
    project
        .write("a.S", format!(".globl _crypto\n_crypto:{function}Lhelper:{function}"))
        .write(
            "b.c",
            "#ifdef TARGET_OS_MAC\n#error zlib would take this for Mac OS 9\n#endif\nvoid abort(void); static void own(void) { abort(); } void plain(void) { own(); }",
        )
        .write("build.rs", COMPILES_C.replace(r#"file("a.c")"#, r#"files(["a.S", "b.c"])"#))
        .release(&[]);
    let kept = project.sh("for object in $(find .crossdock/cargo -name '*-b.o'); do llvm-objdump -h $object | grep -c __compact_unwind; done");
    assert_eq!(kept, "1\n1\n");
}

#[test]
fn every_stand_in_compiles_alone_as_c_and_cpp() {
    let zig = crate::support::programs::zig_home().join("ziglang/zig");
    let include = concat!(env!("CARGO_MANIFEST_DIR"), "/templates/apple/include");
    Project::new("").sh(&format!(
        "export ZIG_GLOBAL_CACHE_DIR=$PWD/cache ZIG_LOCAL_CACHE_DIR=$PWD/cache
         for header in $(cd {include}; find * -type f); do for ending in c cpp; do
             echo \"#include <$header>\" > a.$ending
             {} cc -target aarch64-macos -Wall -Werror -I {include} -c a.$ending
         done; done",
        zig.display()
    ));
}

#[test]
fn the_oldest_macos_is_the_projects_own_where_it_has_one() {
    let project = rust("darwin/amd64", "fn main() {}");
    project.write(".cargo/config.toml", "env.MACOSX_DEPLOYMENT_TARGET = '10.15'").release(&[]);
    assert_eq!(binary(&project, "darwin/amd64")["macos"], "10.15");
    project.sh("rm -r .cargo");
    project.release(&[]);
    assert_eq!(binary(&project, "darwin/amd64")["macos"], "10.12");
    project.write("release.yaml", config("darwin/amd64", "cargo: acme", "macos: '10.9'"));
    project.run(&["release"]).fails(1, &["needs macOS 10.12"]);
}

#[test]
#[ignore = "needs Go and llvm"]
fn cgo_has_gos_frameworks_its_minimum_and_the_same_advice() {
    let main = cgo_main(
        "#cgo LDFLAGS: -framework CoreFoundation\n#include <CoreFoundation/CoreFoundation.h>\n\
         int answer(void) { return CFAbsoluteTimeGetCurrent(); }",
    );
    let main = main
        .replace("\n\nfunc", "\nimport \"net\"\n\nfunc")
        .replace("{ println", "{ net.LookupCNAME(\"\"); println");
    let project = go("darwin/amd64", "cgo: true", &main);
    project.release(&[]);
    let expected = [("CFAbsoluteTimeGetCurrent", "CoreFoundation"), ("res_9_nsearch", "libresolv")];
    assert_bound(&project, "dist/darwin-amd64", &expected);
    let header =
        |project: &Project| project.sh("llvm-objdump --macho -p dist/darwin-amd64 | grep minos");
    let pure = go("darwin/amd64", "", GO_MAIN);
    pure.release(&[]);
    assert_eq!(header(&project), header(&pure));
    project.write("release.yaml", config("darwin/amd64", "go: ., cgo: true", "macos: '10.13'"));
    project.run(&["release"]).fails(1, &["must run on 10.13"]);

    project.write("main.go", cgo_main("#include <CoreServices/CoreServices.h>\nint answer(void);"));
    let said = project
        .run(&["release"])
        .fails(1, &["acme needs <CoreServices/CoreServices.h>", "SDKROOT"]);
    assert!(said.stderr.len() < 600, "{}", said.stderr);
}

#[test]
#[ignore = "needs Go and rcodesign"]
fn slow_rcodesign_signs_the_programs_of_both_processors() {
    let targets = "darwin/amd64, darwin/arm64, darwin/universal";
    let cgo = go(targets, "cgo: true", &cgo_main("int answer(void) { return 1; }"));
    for project in [rust(targets, "fn main() {}"), go(targets, "", GO_MAIN), cgo] {
        let hook = "hooks: {binary: 'rcodesign sign {{ path }}'}";
        project.write("release.yaml", project.read("release.yaml") + hook);
        run(&mut project.command(&["release"])).ok();
        for target in targets.split(", ") {
            let binary = binary(&project, target);
            assert!(
                binary["signature"] == "ad-hoc" && binary["sha256_before_hooks"].is_string(),
                "{binary}"
            );
        }
    }
}
