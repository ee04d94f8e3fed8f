//! Runs the jobs of a generated workflow on this machine, as GitHub Actions or GitLab CI would:
//! each in a fresh clone, after the jobs that it needs, with only their artifacts.
//!
//! It knows just the keys and actions that our workflows use, and panics at any other action.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    PullRequest,
    Tag,
    Night,
}

pub struct Replay {
    repository: PathBuf,
    scratch: tempfile::TempDir,
    /// Each job that ran, and whether it passed.
    pub jobs: BTreeMap<String, bool>,
    pub log: String,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list's items; one value is a list of one.
fn list(value: &Value) -> Vec<&Value> {
    value.as_array().map_or_else(
        || Vec::from_iter((!value.is_null()).then_some(value)),
        |items| items.iter().collect(),
    )
}

/// Copies a file or folder, losing modes as GitHub's artifacts do.
fn copy(from: &Path, to: &Path) {
    for entry in
        walkdir::WalkDir::new(from).into_iter().flatten().filter(|e| e.file_type().is_file())
    {
        let below = entry.path().strip_prefix(from).unwrap();
        let to = if below.as_os_str().is_empty() { to.to_owned() } else { to.join(below) };
        std::fs::create_dir_all(to.parent().unwrap()).unwrap();
        std::fs::write(to, std::fs::read(entry.path()).unwrap()).unwrap();
    }
}

impl Replay {
    fn new(repository: &Path, file: &str) -> (Self, Value) {
        let workflow =
            serde_saphyr::from_str(&std::fs::read_to_string(repository.join(file)).unwrap());
        let (repository, scratch) = (repository.to_owned(), tempfile::tempdir().unwrap());
        (Self { repository, scratch, jobs: BTreeMap::new(), log: String::new() }, workflow.unwrap())
    }

    pub fn passed(&self) -> Vec<&str> {
        self.jobs.iter().filter(|(_, passed)| **passed).map(|(name, _)| name.as_str()).collect()
    }

    fn stored(&self, name: &str) -> PathBuf {
        self.scratch.path().join("artifacts").join(name)
    }

    fn checkout(&mut self) -> PathBuf {
        let dir = self.scratch.path().join(format!("job-{}", self.jobs.len()));
        let clone =
            Command::new("git").args(["clone", "-q"]).args([&self.repository, &dir]).status();
        assert!(clone.unwrap().success());
        dir
    }

    fn shell(&mut self, dir: &Path, script: &str, variables: &Value) -> bool {
        let ours = Path::new(env!("CARGO_BIN_EXE_crossdock")).parent().unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", script]).current_dir(dir);
        bash.env("PATH", format!("{}:{}", ours.display(), std::env::var("PATH").unwrap()));
        for (name, value) in variables.as_object().into_iter().flatten() {
            let folders = ["${{ github.workspace }}", "$CI_PROJECT_DIR"].iter();
            bash.env(
                name,
                folders.fold(text(value).to_owned(), |v, f| v.replace(f, dir.to_str().unwrap())),
            );
        }
        let done = bash.output().unwrap();
        self.log += &format!(
            "$ {script}\n{}",
            String::from_utf8_lossy(&[done.stdout, done.stderr].concat())
        );
        done.status.success()
    }

    /// Calls `run` for each job once the jobs that it needs have passed.
    fn in_order(
        &mut self,
        jobs: Vec<(&String, &Value)>,
        run: impl Fn(&mut Self, &str, &Value) -> bool,
    ) {
        let mut ended = BTreeMap::new();
        let is_ready = |ended: &BTreeMap<&str, bool>, (name, job): &(&String, &Value)| {
            !ended.contains_key(name.as_str())
                && list(&job["needs"]).iter().all(|need| ended.get(text(need)) == Some(&true))
        };
        while let Some((name, job)) = jobs.iter().find(|job| is_ready(&ended, job)) {
            ended.insert(name, run(self, name, job));
        }
    }

    pub fn github(repository: &Path, file: &str, event: Event) -> Self {
        let (mut replay, workflow) = Self::new(repository, file);
        let trigger = match event {
            Event::PullRequest => "pull_request",
            Event::Tag => "push",
            Event::Night => "schedule",
        };
        assert!(workflow["on"].get(trigger).is_some(), "{file} does not run on {trigger}");
        let is_due = |(_, job): &(&String, &Value)| match text(&job["if"]) {
            "" => true,
            "github.ref_type == 'tag'" => event == Event::Tag,
            other => panic!("unknown condition {other}"),
        };
        let jobs = workflow["jobs"].as_object().unwrap().iter().filter(is_due).collect();
        replay.in_order(jobs, |replay, name, job| {
            let cells =
                job["strategy"]["matrix"]["include"].as_array().cloned().unwrap_or(vec![json!({})]);
            let failed = cells.iter().filter(|cell| {
                let fill = |job: String, (key, value): (&String, &Value)| {
                    job.replace(&format!("${{{{ matrix.{key} }}}}"), text(value))
                };
                let job: Value = serde_json::from_str(
                    &cell.as_object().unwrap().iter().fold(job.to_string(), fill),
                )
                .unwrap();
                let dir = replay.checkout();
                let passed =
                    list(&job["steps"]).iter().all(|step| replay.github_step(&dir, &job, step));
                replay.jobs.insert(job["name"].as_str().unwrap_or(name).to_owned(), passed);
                !passed
            });
            failed.count() == 0
        });
        replay
    }

    fn github_step(&mut self, dir: &Path, job: &Value, step: &Value) -> bool {
        let (with, action) = (&step["with"], text(&step["uses"]).split('@').next().unwrap());
        match action {
            "" => return self.shell(dir, text(&step["run"]), &job["env"]),
            "actions/checkout" => assert_eq!(with["fetch-depth"], 0),
            "actions/cache" | "actions/setup-go" => {}
            "actions/upload-artifact" => {
                let paths: Vec<&str> = text(&with["path"]).lines().collect();
                for path in &paths {
                    // One folder is stored as its contents.
                    let inside =
                        if paths.len() == 1 && dir.join(path).is_dir() { "" } else { path };
                    copy(&dir.join(path), &self.stored(text(&with["name"])).join(inside));
                }
            }
            "actions/download-artifact" => {
                let pattern = with["name"].as_str().unwrap_or(text(&with["pattern"]));
                let pattern = globset::Glob::new(pattern).unwrap().compile_matcher();
                let names = std::fs::read_dir(self.stored(""))
                    .unwrap()
                    .map(|entry| entry.unwrap().file_name());
                let names: Vec<_> = names.filter(|name| pattern.is_match(name)).collect();
                for name in &names {
                    let flat = names.len() == 1 || with["merge-multiple"] == true;
                    let to = dir.join(text(&with["path"]));
                    copy(&self.stored("").join(name), &if flat { to } else { to.join(name) });
                }
            }
            other => panic!("unknown action {other}"),
        }
        true
    }

    pub fn gitlab(repository: &Path, file: &str, event: Event) -> Self {
        let (mut replay, workflow) = Self::new(repository, file);
        let condition = match event {
            Event::PullRequest => "$CI_PIPELINE_SOURCE == \"merge_request_event\"",
            Event::Tag => "$CI_COMMIT_TAG =~",
            Event::Night => "$CI_PIPELINE_SOURCE == \"schedule\"",
        };
        let rule = |job: &Value| {
            list(&job["rules"])
                .into_iter()
                .find(|rule| text(&rule["if"]).starts_with(condition))
                .cloned()
        };
        let jobs =
            workflow.as_object().unwrap().iter().filter(|(_, job)| rule(job).is_some()).collect();
        replay.in_order(jobs, |replay, name, job| {
            let (dir, base) = (replay.checkout(), &workflow[text(&job["extends"])]);
            list(&job["needs"]).iter().for_each(|need| copy(&replay.stored(text(need)), &dir));
            let mut variables = base["variables"].as_object().unwrap().clone();
            variables
                .extend(rule(job).unwrap()["variables"].as_object().cloned().unwrap_or_default());
            let lines = [list(&base["before_script"]), list(&job["script"])].concat();
            let script = lines.into_iter().map(text).collect::<Vec<_>>().join("\n");
            let passed = replay.shell(&dir, &script, &variables.into());
            for path in list(&job["artifacts"]["paths"]).into_iter().map(text) {
                copy(&dir.join(path), &replay.stored(name).join(path));
            }
            replay.jobs.insert(name.split_once(':').unwrap().1.replace(':', " "), passed);
            passed
        });
        replay
    }
}
