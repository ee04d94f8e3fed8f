//! GitHub Actions: expressions, matrices, and the four actions that our workflows use.

use std::path::Path;

use serde_json::{Value, json};

use super::machine::{Machine, Variables};
use super::{Event, Replay, Service, in_order, list, pairs, text};
use crate::support::loopback::sha256;
use crate::support::sh;

const WORKSPACE: &str = "/home/runner/work/app/app";
const TEMP: &str = "/home/runner/temp";
const DEFAULT_BRANCH: &str = "refs/heads/main";

/// What an expression gives, as text; false is the empty one.
fn evaluate(expression: &str, context: &Value) -> String {
    let expression = expression.trim().trim_start_matches("${{").trim_end_matches("}}").trim();
    let truth = |is_so: bool| if is_so { "true" } else { "" }.to_owned();
    if let Some((first, rest)) = expression.split_once("||") {
        return Some(evaluate(first, context))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| evaluate(rest, context));
    }
    if let Some((left, right)) = expression.split_once("==") {
        return truth(evaluate(left, context) == evaluate(right, context));
    }
    match expression {
        "!cancelled()" => truth(true),
        "hashFiles('crossdock.pin')" => text(&context["pin"]).into(),
        _ if expression.starts_with('\'') => expression.trim_matches('\'').into(),
        _ => {
            let (first, _) = expression.split_once('.').expect(expression);
            assert!(context.get(first).is_some(), "unknown context in {expression}");
            text(expression.split('.').fold(context, |value, key| &value[key])).into()
        }
    }
}

fn fill(template: &str, context: &Value) -> String {
    let mut parts = template.split("${{");
    let start = parts.next().unwrap().to_owned();
    parts
        .map(|part| part.split_once("}}").unwrap())
        .fold(start, |all, (inside, rest)| all + &evaluate(inside, context) + rest)
}

/// A condition that asks for no status also needs all before it to have passed.
fn is_due(condition: &Value, is_well: bool, context: &Value) -> bool {
    let condition = text(condition);
    (is_well || condition.contains("cancelled()"))
        && (condition.is_empty() || !evaluate(condition, context).is_empty())
}

/// Artifacts lose their modes, their times and their hidden files.
fn copy(from: &Path, to: &Path) {
    let all = walkdir::WalkDir::new(from).min_depth(1).into_iter();
    let shown = all.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    for entry in shown.flatten().filter(|entry| entry.file_type().is_file()) {
        let to = to.join(entry.path().strip_prefix(from).unwrap());
        std::fs::create_dir_all(to.parent().unwrap()).unwrap();
        std::fs::write(to, std::fs::read(entry.path()).unwrap()).unwrap();
    }
}

pub fn play(service: &mut Service, workflow: &Value, event: Event) -> Replay {
    let (trigger, kind, reference) = match event {
        Event::PullRequest => ("pull_request", "branch", "refs/pull/1/merge".into()),
        Event::Tag => ("push", "tag", format!("refs/tags/{}", service.tag())),
        Event::Night => ("schedule", "branch", DEFAULT_BRANCH.into()),
    };
    assert!(workflow["on"].get(trigger).is_some(), "it does not run on {trigger}");
    let mut context = json!({
        "github": {"event_name": trigger, "ref_type": kind, "ref": reference, "workspace": WORKSPACE, "run_id": service.runs.to_string()},
        "runner": {"os": "Linux", "arch": "X64", "temp": TEMP},
        "secrets": service.secrets, "vars": {}, "env": {},
        "pin": sha256(&std::fs::read(service.repository.join("crossdock.pin")).unwrap_or_default()),
    });
    let mut replay = Replay::default();
    in_order(&Vec::from_iter(workflow["jobs"].as_object().unwrap()), |name, job, needs| {
        let result = |ended: &Option<bool>| json!({"result": ended.map_or("skipped", |it| if it { "success" } else { "failure" })});
        context["needs"] =
            needs.iter().map(|(name, ended)| (name.clone(), result(ended))).collect();
        if !is_due(&job["if"], needs.values().all(|it| *it == Some(true)), &context) {
            return None;
        }
        let mut all_passed = true;
        for cell in
            job["strategy"]["matrix"]["include"].as_array().cloned().unwrap_or(vec![json!({})])
        {
            context["matrix"] = cell;
            let (name, label) = (
                fill(job["name"].as_str().unwrap_or(name), &context),
                fill(text(&job["runs-on"]), &context),
            );
            if !label.starts_with("ubuntu-24.04") {
                replay.elsewhere.push(name);
                continue;
            }
            let mut run = JobRun {
                machine: machine(service, &label),
                service,
                replay: &mut replay,
                context: &context,
                saves: Vec::new(),
            };
            let passed = run.all(job);
            replay.jobs.insert(name, passed);
            all_passed &= passed;
        }
        Some(all_passed)
    });
    replay
}

fn machine(service: &Service, label: &str) -> Machine {
    let mut machine = Machine::new(WORKSPACE);
    machine.add_rust();
    // qemu stands in for the arm64 runner's processor.
    let processor = if label.ends_with("-arm") {
        "qemu-user libc6-arm64-cross libgcc-s1-arm64-cross"
    } else {
        ""
    };
    machine.install(&format!("git-lfs unzip xz-utils zstd {processor}"));
    // A user namespace has one user, who is root already.
    sh(machine.top(), "ln -s /usr/bin/env upper/usr/local/bin/sudo");
    let files =
        [("RUNNER_TEMP", ""), ("GITHUB_PATH", "/path"), ("GITHUB_STEP_SUMMARY", "/summary")];
    machine.env.extend(files.map(|(name, file)| (name.into(), format!("{TEMP}{file}"))));
    machine.env.extend(service.variables.clone());
    machine
}

struct JobRun<'a> {
    service: &'a mut Service,
    replay: &'a mut Replay,
    context: &'a Value,
    machine: Machine,
    /// The keys and paths of the caches to save if the job passes.
    saves: Vec<(String, String)>,
}

impl JobRun<'_> {
    fn all(&mut self, job: &Value) -> bool {
        let mut is_well = true;
        for step in list(&job["steps"]) {
            if is_due(&step["if"], is_well, self.context) {
                is_well &= self.step(job, step) || step["continue-on-error"] == true;
            }
        }
        for (key, paths) in self.saves.iter().filter(|_| is_well) {
            let scope = format!("{} {paths}", text(&self.context["github"]["ref"]));
            self.service.save_cache(&self.machine, (&scope, key), &Vec::from_iter(paths.lines()));
        }
        self.replay.summary +=
            &std::fs::read_to_string(self.machine.path(&format!("{TEMP}/summary")))
                .unwrap_or_default();
        is_well
    }

    fn step(&mut self, job: &Value, step: &Value) -> bool {
        let with = |key: &str| fill(text(&step["with"][key]), self.context);
        match text(&step["uses"]).split('@').next().unwrap() {
            "" => return self.script(job, step),
            "actions/checkout" => {
                assert_eq!(step["with"]["fetch-depth"], 0);
                self.service.check_out(
                    &self.machine,
                    with("submodules") == "recursive",
                    step["with"]["lfs"] == true,
                );
            }
            "actions/setup-go" => self.machine.add_go(),
            action @ ("actions/cache" | "actions/cache/restore") => {
                // A cache is of its paths, and of the run's own ref or the default branch.
                let scopes = [text(&self.context["github"]["ref"]), DEFAULT_BRANCH]
                    .map(|it| format!("{it} {}", with("path")));
                let mut starts =
                    [with("key"), with("restore-keys")].into_iter().filter(|it| !it.is_empty());
                let found = starts.find_map(|start| {
                    self.service.restore_cache(&self.machine, |scope, key| {
                        scopes.iter().any(|it| it == scope) && key.starts_with(&start)
                    })
                });
                self.replay.log += &format!("restored {found:?}\n");
                self.saves.extend(
                    (action == "actions/cache" && found != Some(with("key")))
                        .then(|| (with("key"), with("path"))),
                );
            }
            "actions/upload-artifact" => {
                copy(&self.machine.path(&with("path")), &self.service.artifact(&with("name")))
            }
            "actions/download-artifact" => {
                let pattern = globset::Glob::new(&(with("name") + &with("pattern")))
                    .unwrap()
                    .compile_matcher();
                let names = self
                    .service
                    .artifact("")
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .map(|it| it.unwrap().file_name());
                let names = Vec::from_iter(names.filter(|name| pattern.is_match(name)));
                for name in &names {
                    let (to, is_flat) = (
                        self.machine.path(&with("path")),
                        names.len() == 1 || step["with"]["merge-multiple"] == true,
                    );
                    copy(
                        &self.service.artifact("").join(name),
                        &if is_flat { to } else { to.join(name) },
                    );
                }
                return with("name").is_empty() || !names.is_empty();
            }
            other => panic!("unknown action {other}"),
        }
        true
    }

    fn script(&mut self, job: &Value, step: &Value) -> bool {
        let variables = pairs(&job["env"]).chain(pairs(&step["env"]));
        let variables =
            Variables::from_iter(variables.map(|(name, value)| (name, fill(value, self.context))));
        let passed =
            self.replay.step(&self.machine, &fill(text(&step["run"]), self.context), &variables);
        let file = self.machine.path(&format!("{TEMP}/path"));
        std::fs::read_to_string(&file)
            .unwrap_or_default()
            .lines()
            .for_each(|it| self.machine.add_to_path(it));
        std::fs::write(file, "").unwrap();
        passed
    }
}
