//! GitLab CI with the Docker executor: rules, `extends`, images, caches and artifacts.

use serde_json::Value;

use super::machine::{Machine, Variables};
use super::{Event, Replay, Service, in_order, list, pairs, text};
use crate::support::sh;

const WORKSPACE: &str = "/home/builds/acme/app";

fn holds(condition: &str, variables: &Variables) -> bool {
    condition.split(" && ").all(|test| {
        let [name, operator, other] = Vec::from_iter(test.split(' '))[..] else { panic!("{test}") };
        let value = variables.get(&name[1..]);
        match operator {
            "==" => value.map(|it| format!("\"{it}\"")).unwrap_or("null".into()) == other,
            "=~" => value.is_some_and(|it| {
                let pattern = other.trim_matches('/');
                !sh("/".as_ref(), &format!("grep -P '{pattern}' <<< '{it}' || true")).is_empty()
            }),
            _ => panic!("{test}"),
        }
    })
}

fn machine(image: &str) -> Machine {
    let mut machine = Machine::new(WORKSPACE);
    match image {
        "golang:1" => machine.add_go(),
        "rust:1" => {
            machine.add_rust();
            machine.install("unzip xz-utils");
        }
        "buildpack-deps:stable" => machine.install("unzip xz-utils"),
        other => panic!("unknown image {other}"),
    }
    machine
}

pub fn play(service: &mut Service, workflow: &Value, event: Event) -> Replay {
    let mut known =
        Variables::from_iter(service.variables.clone().into_iter().chain(service.secrets.clone()));
    let source = if event == Event::Night { "schedule" } else { "push" };
    known.extend(
        [("CI_PIPELINE_SOURCE", source), ("CI_PROJECT_DIR", WORKSPACE)]
            .map(|(a, b)| (a.into(), b.into())),
    );
    known.extend((event == Event::Tag).then(|| ("CI_COMMIT_TAG".into(), service.tag())));
    // The default branch and the tags are protected, and have caches of their own.
    let scope = if event == Event::PullRequest { "non_protected" } else { "protected" };
    let rule = |job: &Value| {
        list(&job["rules"]).into_iter().find(|it| holds(text(&it["if"]), &known)).cloned()
    };
    let jobs =
        Vec::from_iter(workflow.as_object().unwrap().iter().filter(|(_, job)| rule(job).is_some()));
    let mut replay = Replay::default();
    in_order(&jobs, |name, job, needs| {
        let (base, rule) = (&workflow[text(&job["extends"])], rule(job).unwrap());
        let shown = name.split_once(':').unwrap().1.replace(':', " ");
        if rule["when"] != "always" && needs.values().any(|it| *it != Some(true)) {
            return None;
        }
        if !job["tags"].is_null() {
            replay.elsewhere.push(shown);
            return Some(true);
        }
        let (machine, mut variables) = (machine(text(&base["image"])), known.clone());
        let own = pairs(&base["variables"]).chain(pairs(&rule["variables"]));
        variables
            .extend(own.map(|(name, value)| (name, value.replace("$CI_PROJECT_DIR", WORKSPACE))));
        assert_eq!(variables["GIT_DEPTH"], "0");
        // The runner's helper has Git LFS, whatever the job's image has.
        let has_lfs = service.repository.join(".git/lfs").exists();
        service.check_out(&machine, variables.contains_key("GIT_SUBMODULE_STRATEGY"), has_lfs);
        let key = text(&job["cache"]["key"]).replace("$CI_JOB_NAME_SLUG", name);
        if !key.is_empty() {
            let found = service.restore_cache(&machine, |of, other| of == scope && other == key);
            replay.log += &format!("restored {found:?}\n");
        }
        let dir = machine.path("");
        for file in needs.keys().map(|need| service.artifact(need)).filter(|file| file.exists()) {
            sh(&dir, &format!("tar --force-local -xf '{}'", file.display()));
        }
        let lines = [list(&base["before_script"]), list(&job["script"])].concat();
        let passed = replay.step(
            &machine,
            &Vec::from_iter(lines.into_iter().map(text)).join("\n"),
            &variables,
        );
        if passed && !key.is_empty() {
            service.save_cache(
                &machine,
                (scope, &key),
                &Vec::from_iter(list(&job["cache"]["paths"]).into_iter().map(text)),
            );
        }
        let paths = Vec::from_iter(
            list(&job["artifacts"]["paths"])
                .into_iter()
                .map(text)
                .filter(|it| dir.join(it).exists()),
        );
        if !paths.is_empty() && (passed || job["artifacts"]["when"] == "always") {
            std::fs::create_dir_all(service.artifact("")).unwrap();
            sh(
                &dir,
                &format!(
                    "tar --force-local -cf '{}' {}",
                    service.artifact(name).display(),
                    paths.join(" ")
                ),
            );
        }
        replay.summary += &std::fs::read_to_string(dir.join("summary.md")).unwrap_or_default();
        replay.jobs.insert(shown, passed);
        Some(passed)
    });
    replay
}
