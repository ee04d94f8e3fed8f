//! docs/tutorial.md, followed word for word in a Cargo workspace and in a Go module. Then the
//! workflows that it wrote are replayed.

use super::releases;
use crate::init::blank;
use crate::support::replay::{Brand, Event, Service};
use crate::support::{Project, github, gitlab};

const PAGE: &str = include_str!("../../../docs/tutorial.md");

fn cargo_workspace() -> Project {
    let project = blank();
    project
        .write("Cargo.toml", "[workspace]\nmembers = [\"acme\"]\nresolver = \"2\"\n")
        .write(
            "acme/Cargo.toml",
            "[package]\nname = \"acme\"\nversion = \"1.0.0\"\nedition = \"2021\"\n",
        )
        .write(
            "acme/src/main.rs",
            r#"fn main() { println!("acme {}", env!("CARGO_PKG_VERSION")) }"#,
        )
        .write(".gitignore", "/target\n")
        .sh("cargo generate-lockfile -q");
    project
}

/// Its version is the one that Go reads from git.
fn go_module() -> Project {
    let main = "package main\n\nimport \"runtime/debug\"\n\n\
                func main() {\n\tinfo, _ := debug.ReadBuildInfo()\n\tprintln(\"acme\", info.Main.Version)\n}\n";
    let project = blank();
    project
        .write("go.mod", "module example.com/acme\n\ngo 1.24\n")
        .write("main.go", main)
        .write(".gitignore", "");
    project
}

/// Runs each block of the page, less the lines that a comment gives to the other language or service.
fn follow(project: &Project, others: [&str; 2], is_quick: bool) {
    project.commit("Begin").sh("git init -q --bare ../origin; git remote add origin ../origin; git config push.default current");
    for block in PAGE.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        let is_ours =
            |line: &&str| !others.iter().any(|other| line.contains(&format!("# {other}")));
        let text = String::from_iter(text.lines().filter(is_ours).map(|line| format!("{line}\n")));
        match language {
            // The first block installs crossdock.
            "sh" if text.contains("cargo install") => {}
            "sh" => {
                let start = format!(
                    "export CROSSDOCK_RELEASES={} PATH=${{CROSSDOCK%/*}}:$PATH",
                    releases()
                );
                project.sh(&format!("{start}\n{text}"));
            }
            "yaml" if !text.is_empty() => {
                let (old, key) = (project.read("release.yaml"), text.split(':').next().unwrap());
                let kept = old.lines().filter(|line| !line.starts_with(&format!("{key}:")));
                project.write(
                    "release.yaml",
                    String::from_iter(kept.map(|line| format!("{line}\n"))) + &text,
                );
            }
            _ => {}
        }
        if is_quick && project.path("release.yaml").exists() {
            project.sh(
                r"sed -i -E '/^targets/s/(darwin|windows)\/\w+(, )?//g; s/, ]/]/' release.yaml",
            );
        }
    }
}

fn newcomer(project: Project, other_language: &str, brand: Brand, is_quick: bool) {
    let is_github = brand == Brand::GitHub;
    follow(&project, [other_language, if is_github { "GitLab" } else { "GitHub" }], is_quick);
    let (github, gitlab) = (github::GitHub::start(), gitlab::GitLab::start());
    let mut service = Service::new(brand, &project.dir);
    let variables = match brand {
        Brand::GitHub => vec![
            ("GITHUB_API_URL", format!("{}/api/v3", github.url)),
            ("GITHUB_REPOSITORY", "acme/app".into()),
        ],
        Brand::GitLab => vec![
            ("CI_API_V4_URL", format!("{}/api/v4", gitlab.url)),
            ("CI_PROJECT_PATH", "acme/tools/app".into()),
            ("CI_JOB_TOKEN", gitlab::JOB_TOKEN.into()),
        ],
    };
    service.variables.extend(variables.into_iter().map(|(name, value)| (name.into(), value)));
    service.secrets.extend(is_github.then(|| ("GITHUB_TOKEN".into(), github::TOKEN.into())));

    service.play(Event::PullRequest).ok();
    let tag = service.play(Event::Tag).ok();
    assert!(tag.log.contains("Installing zig") || other_language == "Cargo", "{}", tag.log);
    assert!(
        tag.log.contains("linux/armv7  ran") || tag.log.contains("linux/armv7    ran"),
        "{}",
        tag.log
    );
    assert!(!tag.log.contains("+dirty") && tag.passed().contains(&"publish"), "{}", tag.log);
    assert_eq!(tag.elsewhere.len(), if is_github && !is_quick { 4 } else { 0 });
    let night = service.play(Event::Night).ok();
    assert!(
        night.summary.contains("| linux/armv7 | ok | ok | ok | ok | ok |"),
        "{}",
        night.summary
    );
    let count =
        github.state.lock().unwrap().releases.len() + gitlab.state.lock().unwrap().releases.len();
    assert_eq!(count, 2);
    if !is_quick {
        let again = service.play(Event::Night).ok();
        assert!(
            !again.log.contains("Installing zig") && !again.log.contains("Running cargo build"),
            "{}",
            again.log
        );
    }
}

#[test]
#[ignore = "needs the runner's files and qemu"]
fn a_cargo_workspace_on_github() {
    newcomer(cargo_workspace(), "Go", Brand::GitHub, true);
}

#[test]
#[ignore = "needs the runner's files, Go and qemu"]
fn a_go_module_on_gitlab() {
    newcomer(go_module(), "Cargo", Brand::GitLab, true);
}

#[test]
#[ignore = "needs the runner's files and qemu"]
fn slow_a_cargo_workspace_on_gitlab() {
    newcomer(cargo_workspace(), "Go", Brand::GitLab, false);
}

#[test]
#[ignore = "needs the runner's files, Go and qemu"]
fn slow_a_go_module_on_github() {
    newcomer(go_module(), "Cargo", Brand::GitHub, false);
}
