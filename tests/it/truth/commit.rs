//! `dirty: false` means that every byte came from the commit.

use super::{GO_MOD, module};
use crate::cargo::package;
use crate::support::Project;

/// Tagged, with a README and a folder among its files.
fn packed(more: &str) -> Project {
    let yaml =
        format!("archives: {{files: [README.md, docs]}}\npublish: [{{dir: ../site}}]\n{more}");
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", &yaml);
    project.write("README.md", "one\ntwo\n").write("docs/a.md", "a\n").write("docs/b.md", "b\n");
    retag(&project);
    project
}

fn retag(project: &Project) {
    project.commit("more").sh("git tag -f v1.0.0");
}

/// Asserts that the release is dirty, says why, and is not published.
#[track_caller]
fn is_dirty(project: &Project, words: &[&str]) {
    project.run(&["release"]).fails(0, words);
    assert_eq!(project.manifest()["dirty"], true);
    if project.read("release.yaml").contains("publish") {
        project.run(&["publish"]).fails(1, &["uncommitted"]);
    }
}

#[track_caller]
fn is_clean(project: &Project) {
    let said = project.run(&["release"]).ok().stderr;
    assert_eq!(project.manifest()["dirty"], false, "{said}");
}

#[test]
fn what_git_overlooks_or_converts_is_dirty() {
    let again = "rm README.md; git checkout -q README.md";
    for (setup, words) in [
        ("git update-index --skip-worktree README.md; echo x > README.md", "README.md is not committed"),
        ("git update-index --assume-unchanged release.yaml; echo '# x' >> release.yaml", "release.yaml is not committed"),
        ("git sparse-checkout set --no-cone '/*' '!/docs/b.md'", "docs/b.md is not committed"),
        (&format!("git config core.autocrlf true; {again}"), "core.autocrlf"),
        (&format!("git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'; echo 'README.md filter=up' > .git/info/attributes; {again}"), "filters"),
        ("git config core.fileMode false; chmod +x README.md", "another mode"),
        ("sed -i 's|docs]|{src: docs, ignored: true}]|' release.yaml; git commit -qam take; git tag -f v1.0.0
          echo c.md >> .git/info/exclude; echo c > docs/c.md", "docs/c.md went into the release"),
        ("git config core.trustctime false; git config core.checkStat minimal; touch -d 2001-01-01 README.md; git update-index -q --refresh
          printf 'ONE\\nTWO\\n' > README.md; touch -d 2001-01-01 README.md", "README.md has other bytes"),
        ("ln -s a.md docs/link; git add docs; git commit -qm link; git tag -f v1.0.0; git config core.symlinks false; rm docs/link; git checkout -q docs", "core.symlinks"),
    ] {
        let project = packed("");
        is_clean(&project);
        project.sh(setup);
        is_dirty(&project, &[words]);
    }
}

#[test]
fn the_commits_own_attributes_links_and_submodules_are_clean() {
    let project = packed("");
    project
        .write(".gitattributes", "README.md text eol=crlf\n")
        .write("../sub/page.md", "page\n")
        .sh(
        "ln -s ../README.md docs/link; (cd ../sub; git init -q; git add -A; git commit -qm first)
         git -c protocol.file.allow=always submodule -q add ../sub docs/sub",
    );
    retag(&project);
    project.sh("rm README.md; git checkout -q README.md");
    is_clean(&project);
    assert_eq!(
        project.sh("tar -xOf dist/*.tar.gz docs/link docs/sub/page.md"),
        "one\r\ntwo\r\npage\n"
    );
    project.sh("git config submodule.docs/sub.ignore all; echo x > docs/sub/page.md");
    is_dirty(&project, &["docs/sub is not committed"]);
    project.sh("git submodule -q deinit -f docs/sub");
    project
        .run(&["release"])
        .fails(2, &["docs/sub is not checked out", "git submodule update --init"]);
}

#[test]
#[ignore = "needs Git LFS"]
fn a_pointer_of_git_lfs_is_refused_and_its_file_is_clean() {
    let project = package("fn main() { print!(\"{}\", include_str!(\"../model.bin\")) }", "");
    project
        .write("model.bin", "weights")
        .write("unused.bin", "other")
        .sh("git lfs install --local; git lfs track '*.bin'");
    project.tag("v1.1.0");
    is_clean(&project);
    project.sh("rm unused.bin; GIT_LFS_SKIP_SMUDGE=1 git checkout -q .");
    is_clean(&project);
    project.sh("rm model.bin; GIT_LFS_SKIP_SMUDGE=1 git checkout -q .");
    project.run(&["release"]).fails(1, &["model.bin is a Git LFS pointer", "git lfs pull"]);
    assert!(!project.path("dist/manifest.json").exists());
}

#[test]
fn an_edit_during_a_build_is_neither_clean_nor_cached() {
    let project = package("fn main() { print!(\"{}\", env!(\"TEXT\")) }", "");
    project.write("text", "committed").write(
        "build.rs",
        format!(
            r#"fn main() {{
        let (flag, text) = (std::path::Path::new({:?}), std::fs::read_to_string("text").unwrap());
        if std::fs::rename(flag.with_extension("armed"), flag).is_ok() {{
            while flag.exists() {{ std::thread::sleep(std::time::Duration::from_millis(10)) }}
        }}
        println!("cargo:rustc-env=TEXT={{text}}");
    }}"#,
            project.dir.with_file_name("waiting")
        ),
    );
    project.tag("v1.1.0").sh(
        "touch ../waiting.armed; $CROSSDOCK release & until test -e ../waiting; do sleep 0.02; done
         printf edited > text; rm ../waiting; wait $!",
    );
    assert_eq!(project.manifest()["dirty"], true);
    assert_eq!(project.sh("$CROSSDOCK release >&2; dist/acme"), "edited");
    assert_eq!(project.sh("git checkout -q text; $CROSSDOCK release >&2; dist/acme"), "committed");
    assert_eq!(project.manifest()["dirty"], false);
}

#[test]
fn a_file_that_comes_or_goes_during_the_release_is_dirty() {
    for (meanwhile, words) in
        [("rm notes", "notes was removed"), ("touch docs/new.md", "docs/new.md is not committed")]
    {
        let project = packed(&format!(
            "hooks: {{binary: [[sh, -c, 'test ! -e ../armed || {meanwhile}; rm -f ../armed']]}}"
        ));
        retag(project.write("notes", "").write("../armed", ""));
        is_dirty(&project, &[words]);
    }
}

#[test]
fn another_release_and_what_a_submodule_ignores_are_no_source() {
    let project = packed("hooks: {binary: ['true']}");
    project
        .write("../sub/.gitignore", "*.o\n")
        .sh("(cd ../sub; git init -q; git add -A; git commit -qm first)
         git -c protocol.file.allow=always submodule -q add ../sub sub; touch sub/left.o");
    retag(&project);
    project.release(&["--out", "other"]);
    is_clean(&project);
}

#[test]
fn a_script_may_write_a_committed_file_again() {
    let project = package("fn main() {}", "");
    project
        .write("page.1", "page")
        .write("build.rs", "fn main() { std::fs::write(\"page.1\", \"page\").unwrap() }")
        .tag("v1.1.0");
    is_clean(&project);
    assert_eq!(project.release(&[]), [""; 0]);
}

#[test]
fn source_that_the_commit_lacks_is_dirty() {
    let project = package("mod local; fn main() {}", "");
    project.write(".gitignore", "/dist\nlocal.rs\n").write("src/local.rs", "").tag("v1.1.0");
    is_dirty(&project, &["src/local.rs went into the release"]);
}

#[test]
#[ignore = "needs Go"]
fn an_ignored_workspace_is_dirty() {
    let project = module("", "import \"example.com/lib\"\nfunc main() { println(lib.Text) }");
    project.write(
        "go.mod",
        format!("{GO_MOD}require example.com/lib v0.0.0\nreplace example.com/lib => ./lib\n"),
    );
    for dir in ["lib", "../local"] {
        project.write(&format!("{dir}/go.mod"), "module example.com/lib\n\ngo 1.22\n");
        project.write(&format!("{dir}/lib.go"), format!("package lib\n\nconst Text = {dir:?}\n"));
    }
    project.write(".gitignore", "/dist\n/go.work\n").tag("v1.0.0");
    is_clean(&project);
    project.write("go.work", "go 1.22\n\nuse (\n\t.\n\t../local\n)\n");
    is_dirty(&project, &["outside the repository"]);
    project.write("go.work", "go 1.22\n\nuse .\n");
    is_dirty(&project, &["go.work went into the release", "GOWORK=off"]);
}

#[test]
#[ignore = "needs Go"]
fn go_records_the_tag_though_dist_is_not_ignored() {
    let project = module(
        "flags: -buildvcs=true",
        "import \"runtime/debug\"\nfunc main() { it, _ := debug.ReadBuildInfo(); println(it.Main.Version) }",
    );
    project.write(".gitignore", "");
    for tag in ["v1.0.0", "v1.0.1"] {
        project.sh("rm -rf dist");
        project.tag(tag).release(&[]);
        assert_eq!(project.sh("dist/acme 2>&1").trim(), tag);
        assert_eq!(project.release(&[]), [""; 0]);
    }
}

#[test]
fn what_a_hook_makes_is_clean_for_that_commit() {
    let project =
        packed("hooks: {before: [[sh, -c, 'test -e docs/made.md || echo made > docs/made.md']]}");
    is_dirty(&project, &["the `before` hook `sh -c", "wrote docs/made.md"]);
    project.write(".gitignore", "/dist\n/docs/made.md\n").sh("rm docs/made.md");
    retag(&project);
    is_clean(&project);
    is_clean(&project);
    retag(&project);
    is_dirty(&project, &["docs/made.md was left by a `before` hook"]);
}

#[test]
fn a_hook_that_changes_a_committed_file_is_named() {
    let project = packed("hooks: {before: ['true', [sh, -c, 'echo tidy >> README.md'], 'true']}");
    is_dirty(&project, &["the `before` hook `sh -c 'echo tidy >> README.md'` wrote README.md"]);
}

#[test]
fn a_file_that_release_yaml_names_is_supplied_and_can_be_published() {
    let project = packed("");
    project.write(".gitignore", "/dist\n/vendor\n").sh("git rm -qr --cached vendor");
    retag(&project);
    project.release(&[]);
    let manifest = project.manifest();
    assert_eq!(
        (&manifest["dirty"], &manifest["supplied"]),
        (&true.into(), &serde_json::json!(["vendor/linux-amd64/acme"]))
    );
    project.run(&["merge", "dist", "--out", "../merged"]).ok();
    assert_eq!(project.read("../merged/manifest.json"), project.read("dist/manifest.json"));
    project.run(&["publish"]).ok();
}

#[test]
fn a_tag_that_is_no_version_is_named() {
    let project = packed("");
    for (tag, cause) in
        [("v2026.04.22", "leading zero"), ("v1.2", "minor version"), ("v1.2.3rc1", "'r'")]
    {
        project.tag(tag).run(&["release"]).fails(2, &[tag, cause, "--snapshot"]);
        project.run(&["plan", "--snapshot"]).ok();
    }
    project.sh("git tag v1.2.3");
    assert_eq!(project.run(&["plan", "--json"]).ok().json()["version"], "1.2.3");
    project.tag("deployed").run(&["plan"]).ok();
}

#[test]
fn a_release_whose_tag_has_moved_or_gone_is_not_published() {
    let project = packed("");
    project.release(&[]);
    project.sh("git tag -d v1.0.0");
    project.run(&["publish"]).fails(1, &["the tag v1.0.0 is not in this repository"]);
    retag(&project);
    project.run(&["publish"]).fails(1, &["the tag v1.0.0 has moved"]);
    assert!(!project.path("../site").exists());
    project.sh("git tag -fam annotated v1.0.0 HEAD~");
    project.run(&["publish"]).ok();
}

#[test]
fn names_that_would_not_unpack_as_they_are_are_refused() {
    for (setup, words) in [
        ("mkdir docs/empty", "docs/empty is an empty folder"),
        (r"touch 'docs/a\b'", "has a backslash"),
        (r"touch docs/caf$'\xc3\xa9' docs/cafe$'\xcc\x81'", "both go to"),
    ] {
        let project = packed("");
        project.sh(setup);
        project.run(&["release"]).fails(2, &[words]);
    }
}
