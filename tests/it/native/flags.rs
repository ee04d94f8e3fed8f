//! gcc's flags mean the same through cgo and through Cargo, or are refused by name.

use super::{COMPILES_C, cgo_main, config, go, rust_with};
use crate::support::Project;

const CALLS_C: &str = "unsafe extern \"C\" { fn answer() -> i32; } fn main() { println!(\"{}\", unsafe { answer() }) }";

/// A project of each kind whose C, in a.c, gets `cflags`, and whose link gets `ldflags`.
fn both(target: &str, c: &str, cflags: &str, ldflags: &str) -> [Project; 2] {
    let preamble = format!("#cgo CFLAGS: {cflags}\n#cgo LDFLAGS: {ldflags}\nint answer(void);");
    let allowed = "cgo: true, env: {CGO_CFLAGS_ALLOW: '.*', CGO_LDFLAGS_ALLOW: '.*'}";
    let cgo = go(target, allowed, &cgo_main(&preamble));
    let cargo = rust_with("cc", target, CALLS_C);
    let flags = String::from_iter(cflags.split_whitespace().map(|it| format!(".flag({it:?})")));
    let link =
        ldflags.split_whitespace().map(|it| format!("println!(\"cargo:rustc-link-arg={it}\");"));
    let script = COMPILES_C.replace(".file", &format!("{flags}.file"));
    cargo.write("build.rs", script.replace("cc::", &(String::from_iter(link) + "cc::")));
    [cgo, cargo].map(|project| {
        project.write("a.c", c);
        project
    })
}

/// C that compiles only if the preprocessor finds `condition` true.
fn requires(condition: &str) -> String {
    format!(
        "#if !({condition})\n#error a flag was lost\n#endif\nint answer(void) {{ return 1; }}\n"
    )
}

#[test]
#[ignore = "needs Go and the tests' crates"]
fn the_compilers_flags_do_what_they_do_with_gcc() {
    let plain =
        "!defined NDEBUG && !defined __AVX2__ && defined ASKED && __SSP_ALL__ && __FAST_MATH__";
    let flags = "-O2 -Ofast -mtune=haswell -Wp,-DASKED -fstack-protector-all";
    let arm = "__ARM_FEATURE_CRC32 && __ARM_FEATURE_ATOMICS && __ARM_FEATURE_AES && !__ARM_FEATURE_DOTPROD";
    for (target, condition, flags) in [
        ("linux/amd64", plain, flags),
        ("linux/amd64", "NDEBUG && __AVX2__", "-DNDEBUG -march=x86-64-v3 -mtune=generic"),
        (
            "linux/amd64",
            "!__AVX__ && __SSE4_2__ && __AES__",
            "-march=x86-64-v3 -mno-avx -mno-aes -maes",
        ),
        ("linux/amd64", "!__GCC_HAVE_DWARF2_CFI_ASM", "-g0 -fno-asynchronous-unwind-tables"),
        ("linux/amd64", "__SSE4_2__ && __POPCNT__ && !__AVX__", "-msse4"),
        ("linux/amd64", "__AVX2__ && __XSAVE__ && !__POPCNT__", "-mno-popcnt -mavx2"),
        ("linux/arm64", "!__ARM_NEON", "-march=armv8-a+nosimd"),
        ("linux/arm64", arm, "-march=armv8.1-a+crc+crypto"),
        ("darwin/arm64", "__ARM_FEATURE_CRC32", "-march=armv8-a+crc"),
    ] {
        for project in both(target, &requires(condition), flags, "") {
            project.release(&[]);
            if target == "linux/amd64" {
                project.sh(&format!("gcc {flags} -c a.c -o /dev/null"));
            }
        }
    }
}

#[test]
#[ignore = "needs Go and the tests' crates"]
fn the_linkers_flags_do_what_they_do_with_gcc() {
    let c = "int answer(void) { return 1; }\nint shown(void) { return 2; }\nint hidden(void) { return 3; }\n\
        int __wrap_answer(void) { return 4; }\n";
    let flags = "-u shown -Wl,--wrap=answer -Wl,--dynamic-list,$LIST -Wl,-rpath,/x,--disable-new-dtags \
        -Wl,--no-as-needed -lm -lresolv -Wl,--as-needed -Wl,-soname,libown.so";
    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&list, "{ shown; };").unwrap();
    for project in
        both("linux/amd64", c, "", &flags.replace("$LIST", list.path().to_str().unwrap()))
    {
        project.release(&[]);
        assert_eq!(project.sh("dist/linux-amd64 2>&1"), "4\n");
        assert!(project.sh("llvm-nm -D dist/linux-amd64").contains(" shown\n"));
        let dynamic = project.sh("llvm-readelf -d dist/linux-amd64");
        assert!(dynamic.contains("(RPATH)") && dynamic.contains("libm.so.6"), "{dynamic}");
        assert!(dynamic.contains("libresolv.so.2") && dynamic.contains("[libown.so]"), "{dynamic}");
    }
}

#[test]
#[ignore = "needs Go and the tests' crates"]
fn a_table_in_a_section_of_its_own_is_kept_as_gnu_ld_keeps_it() {
    let c = "static const int entries[] __attribute__((used, section(\"table\"))) = {1, 2};\n\
        extern const int __start_table[] __attribute__((weak)), __stop_table[] __attribute__((weak));\n\
        int answer(void) { return __stop_table - __start_table; }\n";
    for (flags, entries) in [
        ("", "2\n"),
        ("-Wl,--gc-sections -Wl,-znostart-stop-gc", "2\n"),
        ("-Wl,--gc-sections -Wl,-z,start-stop-gc", "0\n"),
    ] {
        for project in both("linux/amd64", c, "", flags) {
            project.release(&[]);
            assert_eq!(project.sh("dist/linux-amd64 2>&1"), entries, "{flags}");
        }
    }
}

#[test]
#[ignore = "needs Go, qemu and the tests' crates"]
fn fast_math_in_a_link_takes_denormal_numbers_for_zero() {
    let c = "int answer(void) { volatile float a = 1e-38f, b = 1e-3f; union { float f; int i; } c = {a * b}; return c.i == 0; }";
    for (flags, flushes) in [("-ffast-math", "1\n"), ("-ffast-math -fno-fast-math", "0\n")] {
        for project in both("linux/amd64", c, "", flags) {
            project.release(&[]);
            assert_eq!(project.sh("dist/linux-amd64 2>&1"), flushes, "{flags}");
        }
    }
    let [cgo, _] = both("linux/arm64-musl", c, "", "-ffast-math");
    cgo.release(&[]);
    assert_eq!(cgo.sh("qemu-aarch64 dist/linux-arm64-musl 2>&1"), "1\n");
}

#[test]
#[ignore = "needs the tests' crates"]
fn a_static_program_is_position_independent_where_cargo_makes_it_so() {
    let [_, cargo] = both("linux/amd64-musl", "int answer(void) { return 1; }", "", "");
    cargo.release(&[]);
    assert_eq!(cargo.sh("dist/linux-amd64-musl"), "1\n");
    let headers = cargo.sh("llvm-readelf -hl dist/linux-amd64-musl");
    assert!(headers.contains(" DYN ") && !headers.contains("INTERP"), "{headers}");
}

#[test]
#[ignore = "needs Go and the tests' crates"]
fn stripping_debug_information_keeps_the_symbols() {
    let [_, cargo] = both("linux/amd64", "int answer(void) { return 1; }", "-g", "-Wl,-S");
    cargo.sh(r"sed -i 's/^.profile.release.$/&\ndebug = true/' Cargo.toml");
    cargo.release(&[]);
    let sections = cargo.sh("llvm-readelf -S dist/linux-amd64");
    assert!(sections.contains(".symtab") && !sections.contains(".debug_info"), "{sections}");
}

#[test]
#[ignore = "needs the tests' crates"]
fn a_flag_that_zigs_cache_overlooks_still_changes_the_program() {
    let c = "int answer(void) { volatile int values[4] = {1}; return values[0]; }";
    let [_, cargo] = both("linux/amd64", c, "-fno-stack-protector", "");
    let is_guarded = || {
        cargo.release(&[]);
        cargo.sh("llvm-nm -D dist/linux-amd64").contains("__stack_chk_fail")
    };
    assert!(!is_guarded());
    cargo.sh("sed -i s/-fno-stack-protector/-fstack-protector-strong/ build.rs");
    assert!(is_guarded());
}

#[test]
#[ignore = "needs Go and the tests' crates"]
fn an_archive_is_found_as_gnu_ld_finds_it() {
    let libraries = tempfile::tempdir().unwrap();
    crate::support::sh(
        libraries.path(),
        "echo 'int seven(void) { return 7; }' | cc -fPIC -xc -c -o s.o -; ar rc libseven.a s.o",
    );
    let c = "int seven(void); int answer(void) { return seven(); }";
    for flag in ["-l:libseven.a", "-Wl,-Bdynamic -lseven"] {
        for project in
            both("linux/amd64", c, "", &format!("-L{} {flag}", libraries.path().display()))
        {
            project.release(&[]);
            assert_eq!(project.sh("dist/linux-amd64 2>&1"), "7\n", "{flag}");
        }
    }
}

#[test]
#[ignore = "needs Go and pkg-config"]
fn what_pkg_config_answers_is_an_input() {
    let main = cgo_main("#cgo pkg-config: own\nstatic int answer(void) { return ANSWER; }");
    let project = go("linux/amd64", "cgo: true", &main);
    for (answer, is_ignored) in [("1", false), ("2", false), ("3", true)] {
        project.write(
            "lib/own.pc",
            format!("Name: own\nDescription: -\nVersion: 1\nCflags: -DANSWER={answer}\n"),
        );
        if is_ignored {
            project.sh("git rm -qf --cached lib/own.pc; echo /lib >> .gitignore");
        }
        project.commit(answer).sh("PKG_CONFIG_PATH=$PWD/lib $CROSSDOCK release");
        assert_eq!(project.sh("dist/linux-amd64 2>&1").trim(), answer);
        assert_eq!(project.manifest()["dirty"], is_ignored);
    }
}

#[test]
#[ignore = "needs Go"]
fn a_windowed_program_with_cgo_opens_no_console() {
    let main = cgo_main("static int answer(void) { return 1; }");
    for (flags, subsystem) in [("", "WINDOWS_CUI"), ("ldflags: -H=windowsgui", "WINDOWS_GUI")] {
        let project = go("windows/amd64", &format!("cgo: true, {flags}"), &main);
        project.release(&[]);
        let header = project.sh("llvm-readobj --file-headers dist/windows-amd64.exe");
        assert!(header.contains(subsystem), "{header}");
    }
}

#[test]
#[ignore = "needs Go and the tests' crates"]
fn a_flag_that_cannot_be_honoured_is_refused_by_name() {
    for (target, cflags, ldflags, name) in [
        ("linux/amd64", "-march=native", "", "-march=native would make"),
        ("linux/amd64", "", "-Wl,--cref", "unsupported linker arg: --cref"),
        ("linux/amd64", "", "-static", "can't honour -static"),
        ("linux/amd64", "", "-Ttext=0x500000", "unsupported linker arg: -Ttext"),
        ("darwin/arm64", "", "-sectcreate __TEXT __info_plist a.c", "linker arg: -sectcreate"),
        ("linux/amd64", "", "-Wl,--sort-section=name", "takes no --sort-section"),
        ("linux/amd64", "", "-nostartfiles", "can't honour -nostartfiles"),
        ("darwin/arm64", "", "-Wl,-exported_symbols_list,a.c", "takes no -exported_symbols_list"),
    ] {
        for project in both(target, &requires("1"), cflags, ldflags) {
            project.run(&["release"]).fails(1, &[name]);
        }
    }
    let [cgo, cargo] =
        both("linux/amd64", &requires("__SSE4_2__ && !__AVX__"), "-march=native", "");
    cgo.sh("sed -i 's/env: {CGO_/env: {CGO_CFLAGS: -march=x86-64-v2, CGO_/' release.yaml");
    let entry = "cargo: acme, features: cc, env: {CFLAGS: -march=x86-64-v2}";
    cargo.write("release.yaml", config("linux/amd64", entry, ""));
    for project in [cgo, cargo] {
        project.release(&[]);
    }
}

#[test]
#[ignore = "needs the tests' crates"]
fn flags_under_the_known_triple_or_beside_the_compilers_name_count() {
    let c =
        "#if !BY_TRIPLE || !BY_NAME\n#error a flag is lost\n#endif\nint answer(void) { return 1; }";
    let [cgo, cargo] = both("windows/amd64", c, "", "");
    cgo.sh("CGO_CFLAGS=-DBY_TRIPLE CC='gcc -DBY_NAME' $CROSSDOCK release");
    cgo.sh(
        "export GOENV=$PWD/../env; go env -w CC='gcc -DBY_NAME -DBY_TRIPLE'; $CROSSDOCK release",
    );
    cargo.sh("CFLAGS_x86_64_pc_windows_gnu=-DBY_TRIPLE CC='gcc -DBY_NAME' $CROSSDOCK release");
}

#[test]
#[ignore = "needs Go and the tests' crates"]
fn a_linkers_flag_raises_the_oldest_macos() {
    for project in
        both("darwin/arm64", "int answer(void) { return 1; }", "", "-mmacosx-version-min=14.1")
    {
        project.release(&[]);
        let header = project.sh("llvm-objdump --macho --private-headers dist/darwin-arm64");
        assert!(header.contains("minos 14.1"), "{header}");
    }
}
