//! A value from the environment, under a name that gives nothing away.

use crate::support::{Project, Run, run, web};

const VALUE: &str = "it's a/Gate+W0rd";

fn with_value(project: &Project, line: &str, value: &str) -> Run {
    run(project.command(&Vec::from_iter(line.split(' '))).env("PLAIN", value))
}

fn project(more: &str) -> Project {
    Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", more)
}

#[track_caller]
fn assert_hidden(said: &Run, parts: &[&str]) {
    let all = format!("{}{}", said.stdout, said.stderr).to_lowercase();
    assert!(parts.iter().all(|part| !all.contains(&part.to_lowercase())), "{all}");
}

#[test]
fn a_failed_command_is_shown_without_it_and_can_be_repeated() {
    let hook = "[sh, fail.sh, '--key={{ env.PLAIN }}', '{{ env.PLAIN | reverse }}', '{{ env.PLAIN[7:14] }}']";
    let project =
        project(&format!("env: {{OTHER: '{{{{ env.PLAIN }}}}'}}\nhooks: {{before: [{hook}]}}\n"));
    project.write(
        "fail.sh",
        "echo \"$OTHER $1\" > ../got; echo \"$@\"; echo \"$OTHER\" | tr a-z A-Z; printf \"u:$OTHER\" | base64\n\
         python3 -c 'import os, urllib.parse as p; print(p.quote(os.environ[\"OTHER\"]))'; exit 1\n",
    );
    let said =
        with_value(&project, "release", VALUE).fails(1, &["OTHER=\"$PLAIN\"", "--key=\"$PLAIN\""]);
    assert_hidden(&said, &["Gate", "etaG", "R2F0ZStX"]);
    let line = said.stderr.split("to repeat: ").nth(1).unwrap();
    project.sh(&format!("rm ../got; export PLAIN=\"{VALUE}\"; {} || true", line.trim()));
    assert_eq!(project.read("../got"), format!("{VALUE} --key={VALUE}\n"));
    with_value(&project, "release", "739").fails(1, &["OTHER=\"$PLAIN\"", "--key=\"$PLAIN\""]);
}

#[test]
fn no_report_or_cache_holds_it() {
    let root = tempfile::tempdir().unwrap();
    let server = web::serve(root.path(), 404);
    let more = format!(
        "env: {{OTHER: '{{{{ env.PLAIN }}}}'}}\n\
         hooks: {{binary: [{{command: [echo, 'a={{{{ env.PLAIN }}}}'], inputs: [release.yaml]}}]}}\n\
         smoke: {{binaries: [{{args: ['{{{{ env.PLAIN }}}}'], expect: '{{{{ env.PLAIN }}}}'}}]}}\n\
         publish: [{{dir: '{}/{{{{ env.PLAIN }}}}', url: '{}/{{{{ env.PLAIN }}}}', after: [echo, 'https://chat.example/{{{{ env.PLAIN }}}}']}}]\n",
        root.path().display(),
        server.url
    );
    let (project, value) = (project(&more), "T0ken-of-7he-night");
    for line in [
        "release --json --explain --trace ../trace.json",
        "publish --json",
        "publish",
        "audit --json --html ../page.html",
        "smoke --json --junit ../junit.xml",
        "yank 1.0.0",
    ] {
        let said = with_value(&project, line, value);
        assert_eq!(said.code, Some(i32::from(line.starts_with("smoke"))), "{said:?}");
        assert_hidden(&said, &[value]);
        assert!(!line.starts_with("publish") || said.stdout.contains("$PLAIN"));
    }
    assert!(root.path().join(value).join("acme-index.json").exists());
    assert_eq!(project.sh(&format!("grep -rl {value} .. || true")), "");

    // Another machine has another seal, and so can't confirm a guess against the cache's digests.
    let mut elsewhere = project.command(&["release", "--explain"]);
    let said = run(elsewhere.env("PLAIN", value).env("XDG_DATA_HOME", root.path())).ok();
    assert!(said.stderr.contains("hooks on acme"), "{}", said.stderr);
}

#[test]
fn it_goes_only_where_the_user_puts_it() {
    let named = project("archives: [{name_template: 'acme-{{ version }}-{{ env.PLAIN }}'}]\n");
    let said = with_value(&named, "release --json", "nightfall").ok();
    assert!(said.stdout.contains("acme-1.0.0-nightfall.tar.gz"));

    let labelled = project("images: [{labels: {run: '{{ env.PLAIN }}'}}]\n");
    with_value(&labelled, "plan", "42").fails(2, &["in a label", "{{ env.PLAIN | public }}"]);
    labelled.sh("sed -i 's/PLAIN/PLAIN | public/' release.yaml");
    with_value(&labelled, "release", "nightfall").ok();
    labelled.sh("grep -rq '\"run\":\"nightfall\"' dist/images");

    let chosen = project(
        "hooks: {before: [[echo, \"{% if env.PLAIN == 'release' %}--fast{% endif %}\", release]]}\n",
    );
    assert!(with_value(&chosen, "release", "release").ok().stderr.contains("echo --fast release"));
}

#[test]
fn a_login_in_a_url_is_never_shown_or_published() {
    let root = tempfile::tempdir().unwrap();
    let server = web::serve(root.path(), 404);
    let more = format!(
        "repository: https://bot:hunter22@git.example/acme\nimages: [{{}}]\nhomebrew: [{{repository: ../tap}}]\n\
         publish: [{{dir: '{}', url: '{}', after: [echo, 'https://bot:hunter33@chat.example']}}]\n",
        root.path().display(),
        server.url
    );
    let project = project(&more);
    project.sh("git init -q --bare ../tap");
    for line in ["release", "publish --json"] {
        assert_hidden(&with_value(&project, line, "").ok(), &["hunter"]);
    }
    assert!(
        project.sh("git -C ../tap show HEAD:Formula/acme.rb").contains("https://git.example/acme")
    );
    assert_eq!(project.sh("grep -rl hunter dist .crossdock || true"), "");
    project.sh("sed -i 's/^repository/repositry/' release.yaml");
    assert_hidden(&project.run(&["plan"]).fails(2, &["git.example"]), &["hunter"]);

    project.sh("git checkout -q .; echo \"smoke: {binaries: [{args: ['{{ env.PLAIN }}']}]}\" >> release.yaml");
    with_value(&project, "publish", VALUE).fails(2, &["in the formula's test"]);
}

#[test]
fn smoke_masks_what_only_the_release_takes() {
    let project = project(
        "env: {OTHER: '{{ short_commit }}{% if os == \"linux\" %}{{ env.PLAIN }}{% endif %}'}\n\
         smoke: {scripts: [{name: own, run: [[sh, -c, 'echo held T0ken-of-7he-night; exit 1']]}]}\n",
    );
    let value = "T0ken-of-7he-night";
    with_value(&project, "release", value).ok();
    let said = with_value(&project, "smoke --junit ../junit.xml", value);
    assert_hidden(&said, &[value]);
    assert!(project.read("../junit.xml").contains("held $PLAIN"), "{said:?}");
}
