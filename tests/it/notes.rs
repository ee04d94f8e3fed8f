//! Release notes, from commits and from a changelog.

use crate::support::Project;

fn project(more: &str) -> Project {
    Project::prebuilt(&["linux/amd64", "linux/arm64"], &["acme"], "1.0.0", more)
}

fn change(project: &Project, file: &str, message: &str) {
    project.write(file, message).commit(message);
}

/// The notes of a new release, without the commits' ids.
fn notes_of(project: &Project, tag: &str) -> String {
    project.sh(&format!("git tag {tag}"));
    project.release(&[]);
    let notes = project.run(&["notes"]).ok().stdout;
    let changes =
        notes.split("\n## Downloads").next().unwrap().lines().filter(|line| !line.is_empty());
    changes
        .map(|line| line.rsplit_once(" (").map_or(line, |(text, _)| text).to_owned() + "\n")
        .collect()
}

#[test]
fn a_tag_beside_main_still_ends_the_last_release() {
    let project = project("");
    change(&project, "a", "Old news");
    project.sh("git checkout -q --detach");
    project.tag("v1.1.0").sh("git checkout -q main");
    change(&project, "a", "New");
    project.sh("git checkout -q --detach");
    change(&project, "b", "Bump");
    let notes = notes_of(&project, "v1.2.0");
    assert!(
        notes.starts_with("## Changes since v1.1.0")
            && notes.contains("New")
            && !notes.contains("Old"),
        "{notes}"
    );
}

#[test]
fn a_final_release_repeats_its_candidates_and_a_hotfix_follows_its_branch() {
    let project = project("notes: {exclude: ['chore(release)*']}\n");
    change(&project, "a", "feat(cli): print `Vec<u8>` as <b>");
    assert_eq!(
        notes_of(&project, "v1.1.0-rc.1"),
        "## Changes since v1.0.0\n### Features\n- **cli:** print `Vec<u8>` as &lt;b\\>\n"
    );
    for message in [
        "Fix: a crash",
        "refactor: new flags\n\nBREAKING CHANGE: -x is gone",
        "Chore(release): bump",
        "Tidy up",
    ] {
        change(&project, "a", message);
    }
    let rest = "### Fixes\n- a crash\n### Other changes\n- Tidy up\n";
    let breaking = "### Breaking changes\n- new flags\n";
    assert_eq!(
        notes_of(&project, "v1.1.0-rc.2"),
        format!("## Changes since v1.1.0-rc.1\n{breaking}{rest}")
    );
    project.commit("touches nothing");
    let all = notes_of(&project, "v1.1.0");
    assert!(
        all.starts_with(&format!("## Changes since v1.0.0\n{breaking}### Features"))
            && all.ends_with(rest),
        "{all}"
    );

    project.sh("git checkout -q -b hotfix v1.0.0");
    change(&project, "b", "Mend the old one");
    assert_eq!(notes_of(&project, "v1.0.1"), "## Changes since v1.0.0\n- Mend the old one\n");
}

#[test]
fn a_part_of_a_monorepo_has_its_own_tags_and_paths() {
    let project = project("tag_prefix: aws/\nnotes: {paths: [aws]}\n");
    project.sh("git tag aws/v0.9.0");
    change(&project, "aws/a", "fix: ours");
    project.sh("git tag gcp/v0.9.5");
    change(&project, "gcp/a", "fix: theirs");
    assert_eq!(
        notes_of(&project, "aws/v1.0.0"),
        "## Changes since aws/v0.9.0\n### Fixes\n- ours\n"
    );
}

#[test]
fn a_changelog_gives_its_section_above_the_downloads() {
    let project =
        project("notes: {changelog: CHANGES.md, footer: 'Enjoy {{ project }} {{ version }}.'}\n");
    project.release(&[]);
    project
        .write("CHANGES.md", "# Log\r\n## 0.9.0\r\nOld.\r\n")
        .run(&["notes"])
        .fails(2, &["release.yaml:", "no section for 1.0.0"]);
    project.write(
        "CHANGES.md",
        "# Log\r\n## [1.0.0] - 2026-01-01\r\n\r\nNew.\r\n## 0.9.0\r\nOld.\r\n",
    );
    let json = project.run(&["notes", "--json", "--base-url", "https://get.example/"]).ok().json();
    let (notes, file) = (json["notes"].as_str().unwrap(), "acme-v1.0.0-linux-arm64.tar.gz");
    assert!(
        notes.starts_with("New.\n\n## Downloads\n") && notes.ends_with("\nEnjoy acme 1.0.0.\n"),
        "{notes}"
    );
    assert!(
        notes.contains(&format!("| linux/arm64 | [{file}](https://get.example/{file}) |")),
        "{notes}"
    );
}

#[test]
fn a_path_outside_the_repository_is_shown_at_its_line() {
    let project = project("notes: {paths: [., ../sdk]}\n");
    project.release(&[]);
    project.run(&["notes"]).fails(2, &["release.yaml:", "inside the repository"]);
}

#[test]
fn the_notes_are_those_of_the_versions_commit() {
    let project = project("notes: {changelog: CHANGES.md, footer: Own footer}\n");
    project.write("CHANGES.md", "## 1.1.0\nCommitted.\n").tag("v1.1.0").release(&[]);
    let notes = || project.run(&["notes"]).ok().stdout;
    let own = notes();
    assert!(own.starts_with("Committed.\n") && own.ends_with("Own footer\n"), "{own}");
    project.write("CHANGES.md", "## 1.1.0\nNot yet to be told.\n");
    assert_eq!(notes(), own);
    project.sh("sed -i s/Own/Next/ release.yaml; git commit -qam 'Move on'");
    assert_eq!(notes(), own);

    project.write("../private.md", "## 1.2.0\nPrivate.\n").sh("ln -sf ../private.md CHANGES.md");
    project.tag("v1.2.0").release(&[]);
    project.run(&["notes"]).fails(2, &["release.yaml:", "a link out of the repository"]);
}
