//! Drafts, others' releases, and pull requests with formulas, casks and manifests, on a real Gitea.

use serde_json::{Value, json};

use super::add;
use crate::support::gitea::Gitea;
use crate::support::{Project, SIX, run};

fn on(gitea: &mut Gitea, targets: &[&str], entry: &str, more: &str) -> Project {
    gitea.api("POST", "/user/repos", &json!({"name": "app", "default_branch": "main"}));
    let project = Project::prebuilt(targets, &["acme"], "1.0.0", "");
    project.write("doc/acme.1", "page").write("completions/acme.bash", "complete");
    add(
        &project,
        &format!("publish: {{gitea: acme/app, endpoint: '{}', {entry}}}\n{more}", gitea.url),
    );
    project.sh(&format!("git push -q {} main --tags", address(gitea, "app")));
    gitea.wait_for("/repos/acme/app/branches/main");
    project.release(&[]);
    project
}

fn address(gitea: &Gitea, name: &str) -> String {
    format!("{}/acme/{name}.git", gitea.url.replace("//", &format!("//acme:{}@", gitea.token)))
}

#[track_caller]
fn publish(gitea: &Gitea, project: &Project) -> String {
    run(project.command(&["publish"]).env("GITEA_TOKEN", &gitea.token)).ok().stderr
}

fn releases(gitea: &Gitea) -> Value {
    gitea.api("GET", "/repos/acme/app/releases", &Value::Null)
}

#[test]
#[ignore = "needs Gitea"]
fn a_draft_waits_for_a_person_and_holds_the_taps_back() {
    let mut gitea = Gitea::start();
    let more =
        "notes: {header: 'Top of {{ tag }}', footer: Bottom}\nhomebrew: {repository: ../tap}";
    let project =
        on(&mut gitea, &["linux/amd64"], "draft: true, title: 'Acme {{ version }}'", more);
    project.sh("git init -q --bare ../tap");
    publish(&gitea, &project);
    publish(&gitea, &project);
    let [release] = &releases(&gitea).as_array().unwrap().clone()[..] else {
        panic!("not one release")
    };
    assert_eq!((&release["draft"], &release["name"]), (&json!(true), &json!("Acme 1.0.0")));
    let body = release["body"].as_str().unwrap();
    assert!(body.starts_with("Top of v1.0.0") && body.contains("Bottom"), "{body}");
    assert!(release["assets"].to_string().contains("linux-amd64.tar.gz"));
    assert_eq!(project.sh("git -C ../tap rev-list --all"), "");

    gitea.api(
        "PATCH",
        &format!("/repos/acme/app/releases/{}", release["id"]),
        &json!({"draft": false}),
    );
    publish(&gitea, &project);
    assert_eq!(releases(&gitea)[0]["draft"], false);
    let formula = project.sh("git -C ../tap show HEAD:Formula/acme.rb");
    assert!(formula.contains(&format!("homepage \"{}/acme/app\"", gitea.url)), "{formula}");
}

#[test]
#[ignore = "needs Gitea"]
fn files_and_notes_are_added_once_to_another_tools_release() {
    let mut gitea = Gitea::start();
    let project = on(&mut gitea, &["linux/amd64"], "", "notes: {existing: append, header: Ours}");
    gitea.api(
        "POST",
        "/repos/acme/app/releases",
        &json!({"tag_name": "v1.0.0", "name": "Theirs", "body": "Their notes"}),
    );
    publish(&gitea, &project);
    publish(&gitea, &project);
    let release = &releases(&gitea)[0];
    let body = release["body"].as_str().unwrap();
    assert!(body.starts_with("Their notes") && body.matches("Ours").count() == 1, "{body}");
    assert_eq!(release["name"], "Theirs");
    assert!(release["assets"].to_string().contains("linux-amd64.tar.gz"));
}

/// Prints each stanza of the formula or cask in ARGV, as for an Apple silicon Mac.
const STANZAS: &str = r#"
class Formula
  def self.method_missing(name, *args, &block)
    name.to_s.match?(/^on_(macos|arm)$/) ? block.call : block || puts([name, *args].join(" "))
  end
  def self.test = nil
  def self.name(_) = nil
end
def cask(name, &block) = Formula.instance_eval(&block)
load ARGV[0]
puts Acme.new.caveats if defined?(Acme)
"#;

#[test]
#[ignore = "needs Gitea and ruby"]
fn each_package_manager_gets_one_pull_request() {
    let mut gitea = Gitea::start();
    gitea.create("tap");
    let tap = format!(
        "repository: '{}', pull_request: {{forge: gitea}}",
        address(&gitea, "tap").replace(&gitea.token, "{{ env.GITEA_TOKEN }}")
    );
    let more = format!(
        "description: Says its version\nlicense: MIT\narchives: {{files: [doc/acme.1, completions/acme.bash]}}
homebrew: {{{tap}, depends: [git, {{name: xz, os: linux}}], conflicts: old, caveats: 'Run #{{it}}'}}
casks: {{{tap}, depends: git}}\nscoop: {{{tap}}}\nwinget: {{{tap}, publisher: Acme Inc, tags: [cli, '1.10']}}"
    );
    let project = on(&mut gitea, &SIX, "", &more);
    assert!(!publish(&gitea, &project).contains(&gitea.token));
    publish(&gitea, &project);
    let pulls = gitea.api("GET", "/repos/acme/tap/pulls", &Value::Null);
    assert_eq!(pulls.as_array().unwrap().len(), 4, "{pulls}");
    let merge = "cd ../tap; ls; git branch -r | grep -v 'main$' | xargs git merge -q --no-edit >/dev/null; git ls-files | xargs";
    let files = project.sh(&format!("git clone -q {} ../tap; {merge}", address(&gitea, "tap")));
    let winget = "manifests/a/AcmeInc/acme/1.0.0/AcmeInc.acme";
    assert_eq!(
        files,
        format!(
            "README.md\nCasks/acme.rb Formula/acme.rb README.md bucket/acme.json {winget}.installer.yaml {winget}.locale.en-US.yaml {winget}.yaml\n"
        )
    );

    project.write("../stanzas.rb", STANZAS);
    let formula =
        project.sh("ruby ../stanzas.rb ../tap/Formula/acme.rb; cat ../tap/Formula/acme.rb");
    for said in [
        "\ndepends_on git\n",
        "\nconflicts_with old\n",
        "\nRun #{it}\n",
        "man1.install_symlink",
        "bash_completion.install_symlink",
    ] {
        assert!(
            formula.contains(said) && !formula.contains("\ndepends_on xz"),
            "{said}: {formula}"
        );
    }
    let cask = project.sh("ruby ../stanzas.rb ../tap/Casks/acme.rb");
    for said in [
        "darwin-arm64.tar.gz\n",
        "\nbinary acme\n",
        "\nmanpage doc/acme.1\n",
        "\nbash_completion completions/acme.bash",
    ] {
        assert!(cask.contains(said), "{said}: {cask}");
    }
    let installer = project.read(&format!("../tap/{winget}.installer.yaml"));
    let digest = project.sh("sha256sum dist/*windows-arm64.zip").to_uppercase();
    assert!(
        installer.contains(&digest[..64]) && installer.contains("PortableCommandAlias: acme\n"),
        "{installer}"
    );
}

#[test]
#[ignore = "needs Gitea"]
fn a_site_waits_for_the_draft_and_its_installers_need_no_forge() {
    let mut gitea = Gitea::start();
    let project = on(&mut gitea, &["linux/amd64"], "draft: true", "");
    let site = crate::support::web::serve(&project.path("../site"), 404);
    let folder =
        format!("{{dir: ../site, url: '{}', rename: {{acme-latest-version: top}}}}", site.url);
    let config = project.read("release.yaml").replace("publish: {", "publish: [{");
    project.write(
        "release.yaml",
        config.replace("draft: true}", &format!("draft: true}}, {folder}]")),
    );
    project.tag("v1.0.0+2").sh(&format!("git push -q {} main --tags", address(&gitea, "app")));
    project.release(&[]);
    publish(&gitea, &project);
    assert!(!project.path("../site/top").exists());

    let draft = format!("/repos/acme/app/releases/{}", releases(&gitea)[0]["id"]);
    gitea.api("PATCH", &draft, &json!({"draft": false}));
    publish(&gitea, &project);
    gitea.api("PATCH", "/repos/acme/app", &json!({"private": true}));
    project.sh(&format!(
        "! grep {} ../site/acme-install.*; curl -fsS {}/acme-install.sh | sh -s -- --install-root ../root --no-edit-path
         cmp ../root/bin/acme vendor/linux-amd64/acme; $CROSSDOCK verify --from ../site",
        gitea.url, site.url
    ));
}

#[test]
#[ignore = "needs Gitea"]
fn giteas_draft_needs_its_tag_and_a_hotfixs_does_not_become_the_latest() {
    let mut gitea = Gitea::start();
    let project = on(&mut gitea, &["linux/amd64"], "draft: true", "");
    let approve = |gitea: &Gitea, tag: &str| {
        let all = releases(gitea);
        let draft = all.as_array().unwrap().iter().find(|it| it["tag_name"] == tag).unwrap();
        gitea.api(
            "PATCH",
            &format!("/repos/acme/app/releases/{}", draft["id"]),
            &json!({"draft": false}),
        )
    };
    publish(&gitea, &project);
    assert_eq!(approve(&gitea, "v1.0.0")["prerelease"], false);

    project.vendor(&["linux/amd64"], &["acme"], "0.9.1").tag("v0.9.1").release(&[]);
    project.sh(&format!("git push -q {} main", address(&gitea, "app")));
    let said = project.sh(&format!("GITEA_TOKEN={} $CROSSDOCK publish 2>&1 || true", gitea.token));
    assert!(said.contains("push the tag first"), "{said}");
    project.sh(&format!("git push -q {} --tags", address(&gitea, "app")));
    // Pushes are taken in by one queue, so this one shows that the tag's is done.
    project.sh(&format!("git push -q {} main:after", address(&gitea, "app")));
    gitea.wait_for("/repos/acme/app/branches/after");
    publish(&gitea, &project);
    assert_eq!(approve(&gitea, "v0.9.1")["prerelease"], true);
}
