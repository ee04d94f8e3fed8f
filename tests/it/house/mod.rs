//! The manual and ARCHITECTURE.md, held against the program and its source.

mod imports;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Project;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files(dir: &str) -> impl Iterator<Item = (PathBuf, String)> {
    let all = walkdir::WalkDir::new(Path::new(ROOT).join(dir)).into_iter().map(Result::unwrap);
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    all.filter(|entry| entry.file_type().is_file()).map(move |entry| read(entry.into_path()))
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    ["README.md", "ARCHITECTURE.md", "CHANGELOG.md", "docs"].into_iter().flat_map(files)
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| -> String {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    for (path, page) in pages() {
        let prose: String = page.split("```").step_by(2).collect();
        let prose: String = prose.split('`').step_by(2).collect();
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(file.exists(), "{path:?} links to {link}");
            let has_it = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                heading.is_empty() || has_it(fs::read_to_string(file).unwrap()),
                "{path:?}: {link}"
            );
        }
    }
}

#[test]
fn every_command_in_the_manual_is_one_that_crossdock_takes() {
    let (project, mut count) = (Project::new(""), 0);
    for (path, page) in pages() {
        for line in blocks(&page, "sh").flat_map(str::lines) {
            let Some(rest) = line.strip_prefix("crossdock ") else { continue };
            let words = shlex::split(&rest.replace(['[', ']', '\\'], "")).unwrap();
            let words =
                words.iter().map(String::as_str).take_while(|it| !["|", ">", "&&"].contains(it));
            // With --help last, clap checks each word before it and nothing runs.
            let said = project.run(&Vec::from_iter(words.chain(["--help"])));
            assert_eq!(said.code, Some(0), "{path:?}: {line}\n{}", said.stderr);
            count += 1;
        }
    }
    assert!(count > 20);
}

#[test]
fn every_example_of_release_yaml_has_only_known_keys() {
    let (project, mut count) = (Project::new(""), 0);
    for (path, page) in pages() {
        for block in blocks(&page, "yaml") {
            let start = block.lines().find(|line| !line.starts_with('#')).unwrap();
            let mut file = match start.split(':').next().unwrap() {
                "- cargo" | "- go" | "- name" => format!("binaries:\n{block}"),
                "files" => format!("archives:\n  {}", block.replace('\n', "\n  ")),
                _ => block.to_owned(),
            };
            for (key, value) in [("project:", "acme"), ("targets:", "linux/amd64")] {
                if !file.lines().any(|line| line.starts_with(key)) {
                    file += &format!("\n{key} {value}\n");
                }
            }
            // `notes` reads release.yaml and then asks for dist/, which is not there.
            let said =
                project.write("release.yaml", file.replace("extends:", "x-:")).run(&["notes"]);
            assert!(said.stderr.contains("manifest.json"), "{path:?}:\n{block}\n{}", said.stderr);
            count += 1;
        }
    }
    assert!(count > 20);
}
