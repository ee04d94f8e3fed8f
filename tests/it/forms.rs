//! release.yaml and a GoReleaser file, in the forms that people save and type them.

use crate::support::{Project, Run};

const BASE: &str = "project: acme\ntargets: [linux/amd64]\nbinaries: {name: acme, prebuilt: 'vendor/{{ target }}/acme'}\n";

fn project() -> Project {
    let project = Project::new(BASE);
    project.vendor(&["linux/amd64"], &["acme"], "1.0.0");
    project.write_executable("show", "#!/bin/sh\nprintf '[%s]' \"$@\" $A > shown\n");
    project
}

fn plan(project: &Project, file: impl AsRef<[u8]>) -> Run {
    project.write("release.yaml", file).run(&["plan", "--json", "--version=1.0.0"])
}

/// The same text as editors and shells save it.
fn saved(text: &str) -> [Vec<u8>; 6] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
        text.replace('\n', "\r").into(),
        format!("%YAML 1.1\n---\n{text}---\n# the end\n").into(),
        text.lines().map(|line| format!("    {line} \t\n")).collect::<String>().into(),
    ]
}

#[test]
fn a_file_is_read_alike_however_it_was_saved() {
    let (project, text) = (project(), format!("{BASE}description: Café\nglibc: 2.30\n"));
    let expected = plan(&project, &text).ok().stdout;
    for bytes in saved(&text) {
        assert_eq!(plan(&project, bytes).ok().stdout, expected);
    }
    let convert = |bytes: &[u8]| {
        project.write(".goreleaser.yaml", bytes).run(&["init", "--force"]).ok();
        let written = project.read("release.yaml");
        written.split("\n# To review").next().unwrap().to_owned()
    };
    let text = include_str!("goreleaser_files/suite.yaml");
    let expected = convert(text.as_bytes());
    for bytes in saved(text) {
        assert_eq!(convert(&bytes), expected);
    }
}

#[test]
fn values_and_commands_arrive_as_they_were_typed() {
    let project = project();
    let shown = |more: String| {
        project.write("release.yaml", format!("{BASE}{more}\n")).release(&[]);
        project.read("shown")
    };
    for value in ["TRUE", "No", "1.10", "010", "1e3", "12:30", "123456789012345678901234567890"] {
        assert_eq!(
            shown(format!("hooks: {{before: ./show}}\nenv:\n  A: {value}")),
            format!("[{value}]")
        );
    }
    for (command, arguments) in [
        ("|\n      ./show a \\\n        b", "[a][b]"),
        (">\n      ./show\n        a\n        b", "[a][b]"),
        ("|\n      ./show\n      -a", "[-a]"),
        (r"./show C:\tools\x.exe a\ b", r"[C:\tools\x.exe][a b]"),
        (r"./show tools\{{ project }}.exe a\_b c#d", r"[tools\acme.exe][a\_b][c#d]"),
        (r#"./show ';' "a && $B" a|b http://a/?b&c ^a$"#, "[;][a && $B][a|b][http://a/?b&c][^a$]"),
    ] {
        assert_eq!(shown(format!("hooks:\n  before:\n    - {command}")), arguments);
    }
}

#[test]
fn words_for_yes_and_for_a_processor_may_be_spelled_any_way() {
    let project = project();
    let first = |entry: &str| {
        let json = plan(&project, format!("{BASE}archives: {{{entry}}}")).ok().json();
        json["artifacts"][0]["contents"][0].as_str().unwrap().to_owned()
    };
    assert_eq!([first("wrap: no"), first("wrap: OFF")], ["acme", "acme"]);
    assert_eq!(first("wrap: Yes, rename: {X86_64: x64}"), "acme-v1.0.0-linux-x64/acme");
}

#[test]
fn what_would_be_misread_is_refused_with_its_cause() {
    let project = project();
    for (more, words) in [
        ("hooks:\n  before: |\n    rm -r made\n    make all", "a command is one line"),
        ("hooks: {before: 'make; make all'}", "`;` needs a shell"),
        ("hooks: {before: 'make&&make all'}", "`&&` needs a shell"),
        ("hooks: {before: 'make >log'}", "`>` needs a shell"),
        ("hooks: {before: 'tell #releases now'}", "`#` needs a shell"),
        ("hooks: {before: {command: make, timeout: 1h30}}", "`1h30` is not a time limit"),
        ("archives: {format: {macos: zip, darwin: tgz}}", "two keys mean `darwin`"),
        ("checksums: {name_template: acme-install.sh}", "install.sh and the sha256"),
        ("hooks: {before: 'make 2>&1'}", "`2>` needs a shell"),
        ("hooks: {before: 'make V=$VERSION'}", "`$VERSION` needs a shell"),
        ("hooks: {before: 'make V=$(date)'}", "`$(date)` needs a shell"),
        ("hooks:\n  before:\n    - echo done: all", "put quotes around a value that holds `: `"),
        ("description: Acme: the tool", "put quotes around a value that holds `: `"),
        ("tag_prefix: “aws/”", "curly quotes"),
        ("license: !secret MIT", "a value that starts with `!`"),
        ("archives: {rename: {amd46: x64}}", "did you mean `amd64`?"),
        ("archives: {rename: {linux/amd64: x64}}", "one word at a time"),
        ("---\nsbom: true", "remove the `---`"),
        ("```", "Markdown fence in line 4"),
        ("<<<<<<< HEAD\nsbom: true\n=======\n>>>>>>> other", "merge conflict in line 4"),
        ("archives:\n  - files:\n    - a\n\t- b", "indent line 7 with spaces"),
    ] {
        plan(&project, format!("{BASE}{more}\n")).fails(2, &[words]);
    }
    for (typed, mistyped, words) in [
        ("project: ", "project:", "space after `:` in line 1"),
        ("project: ", "project:\u{a0}", "in line 1, what follows `:` only looks like ASCII"),
        ("[linux/amd64]", "linux/amd64, linux/arm64", "write a list as [linux/amd64, linux/arm64]"),
    ] {
        plan(&project, BASE.replace(typed, mistyped)).fails(2, &[words]);
    }
    plan(&project, [BASE.as_bytes(), b"# caf\xe9\n"].concat())
        .fails(2, &["release.yaml:4", "UTF-8"]);
}
