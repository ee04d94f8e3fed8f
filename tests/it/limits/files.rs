//! YAML, templates and the other files that a project brings.

use serde_json::json;

use super::capped;
use crate::support::Project;

const BASE: &str = "project: acme\ntargets: [linux/amd64]\nbinaries: [{name: a, command: [x]}]\n";

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

/// Each case is the end of release.yaml, and the words that refuse it; none where it is to pass.
fn plan(cases: impl IntoIterator<Item = (String, &'static str)>) {
    let project = Project::new("");
    for (more, said) in cases {
        println!("{more:.80}");
        project.write("release.yaml", format!("{BASE}{more}\n"));
        capped(&project, &["plan"]).fails(if said.is_empty() { 0 } else { 2 }, &[said]);
    }
}

#[test]
fn yaml_has_a_size_a_depth_and_a_number_of_values() {
    let nested = |depth| format!("x-a: {}{}", "[".repeat(depth), "]".repeat(depth));
    let laughs = each(30, |n| format!("x-{}: &a{0} [*a{n}, *a{n}, *a{n}]\n", n + 1));
    plan([
        (format!("#{}", "a".repeat((4 << 20) - 200)), ""),
        (format!("#{}", "a".repeat(4 << 20)), "limit of 4 MiB"),
        (nested(31), ""),
        (nested(32), "32 levels"),
        (nested(100_000), "32 levels"),
        (format!("x-0: &a0 a\n{laughs}"), "200000 values"),
        (
            format!("x-a: &a {}\nx-b: [{}]", "a".repeat(1 << 20), "*a,".repeat(9999)),
            "16 MiB of text",
        ),
        ("extends: release.yaml".to_owned(), "more than 8 other files"),
        ("extends: /dev/zero".to_owned(), "limit of 4 MiB"),
        (format!("archives: [{{files: ['{}']}}]", "*a".repeat(300_000)), "limit of 4096 bytes"),
    ]);
}

#[test]
fn a_plan_has_a_number_of_targets() {
    let project = Project::new("");
    for (count, code) in [(256, 0), (257, 2)] {
        let targets = each(count, |n| format!("{{target: a/b{n}, goarch: c}},"));
        project.write("release.yaml", BASE.replace("linux/amd64", &targets));
        capped(&project, &["plan"]).fails(code, &["256 targets"]);
    }
}

#[test]
#[ignore = "takes a minute"]
fn slow_a_plan_has_a_number_of_steps() {
    let project = Project::new("");
    let targets = each(200, |n| format!("{{target: a/b{n}, goarch: c}},"));
    for (count, code, said) in [(490, 0, "200 targets"), (5000, 2, "limit of 100000 steps")] {
        let archives = each(count, |n| format!("{{name: a{n}}},"));
        let config = format!("{}archives: [{archives}]", BASE.replace("linux/amd64", &targets));
        project.write("release.yaml", config);
        super::capped_at(&project, "-d 786432 -t 300", &["plan"]).fails(code, &[said]);
    }
}

#[test]
fn a_template_has_a_length_and_an_amount_of_work() {
    let env = |template: String| format!("env: {{A: {}}}", json!(template));
    let chain = |link: &str, count| env(format!("{{{{ {}1 }}}}", link.repeat(count)));
    let branches =
        |count| env(format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(count)));
    let doubling = "{% set a = 'a' %}".to_owned() + &"{% set a = a ~ a %}".repeat(60);
    let wrapped = |count: usize| {
        let once = format!("{{% set a = {}a{} %}}", "[".repeat(20), "]".repeat(20));
        env(format!("{{% set a = 1 %}}{}{{{{ a }}}}", once.repeat(count / 20)))
    };
    let hidden = format!("{{# {{{{ ' #}}{{{{ '}}}}' {} }}}}", "~ 1".repeat(99_999));
    let aliased = each(999, |n| format!("  A{n}: *a\n"));
    plan([
        (chain("1 + ", 249), ""),
        (chain("not ", 499), ""),
        (branches(500), ""),
        (env("{{ 'a' * 1000000 }}".into()), ""),
        (chain("1 + ", 99_999), "limit of 500 words"),
        (chain("not ", 99_999), "limit of 500 words"),
        (env(hidden), "limit of 500 words"),
        (branches(50_000), "limit of 500 `elif`s"),
        (env("{{ 'a' * 99999999 }}".into()), "limit of 50000 steps"),
        (env(doubling), "limit of 50000 steps"),
        (wrapped(2000), ""),
        (wrapped(30_000), "limit of 2000 pairs"),
        (env("{% set n = namespace() %}{% set n.a = n %}{{ n }}".into()), "namespace is unknown"),
        (env("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}".into()), "recursion limit"),
        (format!("x-a: &a \"{{{{ 'a' * 1000000 }}}}\"\nenv:\n{aliased}"), "limit of 5000000 steps"),
    ]);
}

#[test]
fn goreleasers_templates_have_limits_too() {
    let entry =
        |name: &str, template: String| format!("- {}\n", json!(format!("{name}={template}")));
    let doubling = |count| "{{ $a := .Tag }}".to_owned() + &"{{ $a := print $a $a }}".repeat(count);
    let deep = |n: usize| {
        let calls =
            format!("{}.Env.A{n}{}", "(".repeat(4), format!("{})", "|trim".repeat(30)).repeat(4));
        entry(&format!("A{}", n + 1), format!("{{{{ {calls} }}}}"))
    };
    let project = Project::new("");
    project.write("go.mod", "module example.com/acme\n").write("main.go", "package main\n");
    for (env, said) in [
        (entry("A", "a".repeat(17 << 10)), "limit of 16 KiB"),
        (entry("A", format!("{{{{ {} }}}}", "(".repeat(9999))), "over 32 deep"),
        (entry("A", doubling(60)), "limit of 1 MiB"),
        (
            entry("A", format!("{}{{{{ eq $a {} }}}}", doubling(14), "1 ".repeat(7000))),
            "64 arguments",
        ),
        ("- A=b\n".repeat(1001), "limit of 1000 entries"),
        (each(3, deep), "limit of 200 levels"),
        (
            entry("A", doubling(60)).replacen('-', "- &a", 1) + &"- *a\n".repeat(999),
            "limit of 128 MiB",
        ),
    ] {
        project.write(".goreleaser.yaml", format!("project_name: acme\nenv:\n{env}"));
        let init = capped(&project, &["init", "--force"]);
        assert!(init.code == Some(0) && init.stdout.contains(said), "{said}: {init:?}");
    }
}

#[test]
fn a_file_without_end_is_refused() {
    let more = "notes: {changelog: /dev/zero}\n";
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", more);
    project.release(&[]);
    capped(&project, &["notes"]).fails(2, &["/dev/zero", "limit of 64 MiB"]);
    project.sh(
        "ln -sf /dev/zero dist/manifest.json; echo 'installers: {sh: /dev/zero}' >> release.yaml",
    );
    capped(&project, &["verify"]).fails(1, &["manifest.json", "limit of 64 MiB"]);
    capped(&project, &["plan"]).fails(2, &["/dev/zero", "limit of 1 MiB"]);
}

#[test]
fn a_compilers_answer_has_a_size() {
    let project = crate::cargo::package("fn main() {}", "env: {RUSTC: ./rustc}");
    let flood = "#!/bin/sh\n[ \"$1\" = --print=sysroot ] || exec rustc \"$@\"\n\
                 yes \"$(printf %65535s)\" | head -c 900M\n";
    project.write_executable("rustc", flood);
    capped(&project, &["release"]).fails(1, &["printed over 256 MiB"]);
}

#[test]
fn a_stack_costs_little_more_than_its_size() {
    let project = Project::new(BASE);
    let audit = ["audit", "--stack", "stack.json", "--from", ".", "--target", "linux/arm64"];
    // As a tree of values, this would take 800 MB.
    let inputs = format!("{{\"a\": [{}0]}}", "{\"a\":0},".repeat(1_200_000));
    let resources = format!("[{{\"type\": \"aws:s3:Bucket\", \"inputs\": {inputs}}}]");
    project.write("stack.json", format!("{{\"deployment\": {{\"resources\": {resources}}}}}"));
    super::capped_at(&project, "-d 262144 -t 60", &audit).ok();
    project.sh("truncate -s 1025M stack.json");
    capped(&project, &audit).fails(2, &["limit of 1 GiB"]);
}
