//! npm's tags and access, and what the two indexes refuse. What only npmjs.com and PyPI do is put
//! before a real Verdaccio and pypiserver by a proxy, from their docs.

use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{BOTH, LINUX, release_next};
use crate::support::daemon::Daemon;
use crate::support::indexes::{pypiserver, user, verdaccio};
use crate::support::loopback::{Response, Server, call, get};
use crate::support::proxy::Proxy;
use crate::support::{Project, Run, run};

struct Npm {
    project: Project,
    registry: Proxy,
    token: String,
    _running: (Daemon, tempfile::TempDir),
}

fn with(project: &Project, words: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = project.command(&Vec::from_iter(words.split(' ')));
    for name in "PYPI_TOKEN TWINE_PASSWORD UV_PUBLISH_TOKEN NPM_TOKEN NODE_AUTH_TOKEN ACTIONS_ID_TOKEN_REQUEST_URL".split(' ') {
        command.env_remove(name);
    }
    run(command.envs(variables.iter().copied()))
}

impl Npm {
    fn start() -> Self {
        let (daemon, registry, token, dir) = verdaccio();
        Self { project: Project::new(""), registry, token, _running: (daemon, dir) }
    }

    /// `more` goes into the registry's entry, and may begin another.
    fn release(&self, name: &str, version: &str, more: &str) -> &Self {
        let settings = format!(
            "packages: {{formats: npm, name: '{name}'}}\npublish: [{{npm: '{}', {more}}}]",
            self.registry.url
        );
        release_next(&self.project, &LINUX, version, &settings);
        self
    }

    fn run(&self, words: &str) -> Run {
        with(&self.project, words, &[("NPM_TOKEN", &self.token)])
    }

    fn packument(&self) -> Value {
        serde_json::from_slice(&get(&format!("{}/acme", self.registry.url)).unwrap()).unwrap()
    }

    fn latest(&self) -> Value {
        self.packument()["dist-tags"]["latest"].clone()
    }
}

#[test]
#[ignore = "needs Verdaccio"]
fn latest_follows_the_rule_and_its_owner() {
    let npm = Npm::start();
    npm.release("acme", "10.0.0", "").run("publish").ok();
    let said = npm.run("yank 10.0.0").ok().stderr;
    assert!(said.contains("cannot remove the tag `latest`"), "{said}");
    assert!(npm.packument()["versions"]["10.0.0"]["deprecated"].is_string());
    npm.release("acme", "1.0.0", "").run("publish").ok();
    assert_eq!(npm.latest(), "1.0.0");

    npm.release("acme", "1.1.0", "prereleases: true").run("publish --channel beta").ok();
    assert_eq!(
        (npm.latest(), &npm.packument()["dist-tags"]["beta"]),
        (json!("1.0.0"), &json!("1.1.0"))
    );
    npm.run("publish").ok();
    assert_eq!(npm.latest(), "1.1.0");

    let login = format!("Bearer {}", npm.token);
    let headers = [("authorization", &*login), ("content-type", "application/json")];
    call(
        "PUT",
        &format!("{}/-/package/acme/dist-tags/latest", npm.registry.url),
        &headers,
        b"\"1.0.0\"",
    );
    npm.release("acme", "2.0.0-rc.1", "").run("publish").ok();
    npm.run("yank 2.0.0-rc.1").ok();
    assert_eq!(npm.latest(), "1.0.0");
    npm.run("yank 7.0.0").fails(1, &[&format!("is not published at {}", npm.registry.url)]);
}

#[test]
#[ignore = "needs Verdaccio"]
fn only_release_yaml_makes_a_package_public() {
    let npm = Npm::start();
    let sent = Arc::new(Mutex::new(Vec::new()));
    let seen = sent.clone();
    npm.registry.set(move |request, upstream| {
        if request.method == "PUT" && request.json()["_attachments"].is_object() {
            seen.lock().unwrap().push(request.json()["access"].to_string());
        }
        upstream.pass(request)
    });
    for (version, more, access) in [
        ("1.0.0", "", "\"restricted\""),
        ("1.1.0", "", "null"),
        ("1.2.0", "access: public", "\"public\""),
    ] {
        npm.release("@acme/cli", version, more).run("publish").ok();
        assert_eq!(std::mem::take(&mut *sent.lock().unwrap()), [access; 2]);
    }
}

#[test]
#[ignore = "needs Verdaccio and npm"]
fn a_wrong_token_is_found_first_and_a_scan_is_waited_for() {
    let npm = Npm::start();
    let settings = format!(
        "packages: {{formats: npm}}\npublish: [{{dir: ../site}}, {{npm: '{}'}}]",
        npm.registry.url
    );
    let project = release_next(&npm.project, &["linux/amd64", "windows/arm64"], "1.0.0", &settings);
    assert!(project.sh("ls dist").contains("acme-windows-arm64-1.0.0.tgz"));
    with(project, "publish", &[("NPM_TOKEN", "expired")]).fails(1, &["does not know this token"]);
    assert!(!project.path("../site/acme-index.json").exists());

    // It hides the platform's package for so many reads, and meanwhile refuses it again.
    let hidden = Arc::new(AtomicIsize::new(isize::MAX));
    let left = hidden.clone();
    npm.registry.set(move |request, upstream| match (&*request.method, request.path()) {
        ("GET", "/acme-linux-x64") if left.fetch_sub(1, SeqCst) > 0 => Response::new(404, ""),
        _ => upstream.pass(request),
    });
    let impatient = [("NPM_TOKEN", &*npm.token), ("CROSSDOCK_NPM_WAIT_SECONDS", "1")];
    with(project, "publish", &impatient).fails(1, &["does not show it yet"]);
    assert_eq!(get(&format!("{}/acme", npm.registry.url)), None);
    hidden.store(5, SeqCst);
    assert!(npm.run("publish").ok().stderr.contains("Waiting"));
    project.write("../home/.keep", "");
    let install = format!(
        "npm install --silent --global --prefix g --registry {} acme; g/bin/acme",
        npm.registry.url
    );
    assert_eq!(user(project, &install), "acme 1.0.0\n");
}

#[test]
#[ignore = "needs Verdaccio"]
fn the_jobs_identity_goes_before_a_leftover_token() {
    let npm = Npm::start();
    let github = Server::start(|_| Response::json(200, &json!({"value": "identity"})));
    let url = format!("{}/token?api-version=2.0", github.url);
    let job = [
        ("ACTIONS_ID_TOKEN_REQUEST_URL", &*url),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job"),
        ("NPM_TOKEN", "expired"),
    ];
    npm.release("acme", "1.0.0", "");
    with(&npm.project, "publish", &job)
        .fails(1, &["npm login", "npm publish ./dist/acme-linux-x64-1.0.0.tgz", "npm trust"]);
    let token = npm.token.clone();
    npm.registry.set(move |request, upstream| match request.header("authorization") {
        Some("Bearer identity") => Response::json(201, &json!({"token": token})),
        _ => upstream.pass(request),
    });
    with(&npm.project, "publish", &job).ok();
    assert_eq!(npm.latest(), "1.0.0");
}

#[test]
#[ignore = "needs pypiserver and pip"]
fn wheels_keep_their_order_and_an_index_says_why_it_refuses() {
    let (_daemon, index, _dir) = pypiserver();
    let project = Project::new("");
    let settings = format!(
        "packages: {{formats: wheel}}\npublish: [{{dir: ../site}}, {{pypi: '{}'}}]",
        index.url
    );
    let login = [("PYPI_TOKEN", "pypi-secret")];
    release_next(&project, &BOTH, "1.0.0-nightly.2027.1.31", &settings);
    with(&project, "publish", &[("PYPI_TOKEN", "pypi-wrong")]).fails(1, &["refuses this token"]);
    assert!(!project.path("../site/acme-index.json").exists());
    let page = "<html><head><title>400 Uploading new files to releases older than 14 days is not allowed.</title></head>\
                <body><h1>400 Bad Request</h1></body></html>";
    index.set(move |request, upstream| match request.body.len() {
        0..1000 => upstream.pass(request),
        _ => Response::new(400, page).header("content-type", "text/html"),
    });
    with(&project, "publish", &login).fails(1, &["older than 14 days"]);
    index.heal();
    with(&project, "publish", &login).ok();
    with(release_next(&project, &BOTH, "1.0.0-nightly.2027.2.1", &settings), "publish", &login)
        .ok();
    project.write("../home/.keep", "");
    let install = format!(
        "pip install -q --pre --prefix p --index-url {}/simple acme; $(find p -name acme)",
        index.url
    );
    assert_eq!(user(&project, &install), "acme 1.0.0-nightly.2027.2.1\n");

    with(release_next(&project, &BOTH, "2.0.0-dev.1", &settings), "publish", &login).ok();
    with(release_next(&project, &BOTH, "2.0.0-pre.1", &settings), "publish", &login)
        .fails(1, &["other bytes"]);

    let said = with(&project, "yank 2.0.0-dev.1 --json", &login).ok();
    assert_eq!(said.json()["destinations"][1]["actions"][0]["action"], "cannot");
    with(&project, "verify --from ../site --version 2.0.0-dev.1", &[])
        .fails(1, &["still offers the yanked"]);
}

#[test]
#[ignore = "needs verdaccio and pypi-server"]
fn an_audit_finds_a_listed_package_that_cannot_be_downloaded() {
    let npm = Npm::start();
    let (_daemon, pypi, _wheels) = pypiserver();
    let settings = format!(
        "packages: {{formats: [npm, wheel]}}\npublish: [{{dir: ../site}}, {{npm: '{}'}}, {{pypi: '{}'}}]",
        npm.registry.url, pypi.url
    );
    let project = release_next(&npm.project, &LINUX, "1.0.0", &settings);
    let run =
        |words| with(project, words, &[("NPM_TOKEN", &npm.token), ("PYPI_TOKEN", "pypi-secret")]);
    run("publish").ok();
    run("audit").ok();
    crate::support::sh(npm._running.1.path(), "rm storage/acme-linux-*/*.tgz");
    pypi.set(|request, upstream| match request.target.contains(".whl") {
        true => Response::new(404, ""),
        false => upstream.pass(request),
    });
    let said = run("audit").fails(1, &[]).stdout;
    // Verdaccio answers for a lost tarball with a 500.
    assert!(said.contains("-1.0.0.tgz") && said.contains(".whl, and does not serve it"), "{said}");
}

#[test]
#[ignore = "needs Verdaccio"]
fn a_yank_reaches_a_package_that_an_earlier_only_kept_from_the_site() {
    let npm = Npm::start();
    for version in ["1.0.0", "1.1.0"] {
        npm.release("acme", version, "name: npm}, {dir: ../site, only: [acme]").run("publish").ok();
    }
    npm.project.sh("sed -i 's/, only: .acme.//' release.yaml");
    npm.run("yank 1.1.0 --to dir").ok();
    let said = npm.run("audit").fails(1, &[]).stdout;
    assert!(said.contains("still offers the yanked acme 1.1.0"), "{said}");
    npm.run("yank 1.1.0").ok();
    assert_eq!(npm.latest(), "1.0.0");
    npm.run("audit").ok();
}

#[test]
#[ignore = "needs Verdaccio"]
fn a_yank_reaches_a_package_that_todays_only_or_name_lacks() {
    for (name, only) in [("acme", ", only: [other.npm]"), ("renamed", "")] {
        let npm = Npm::start();
        let site = "}, {dir: ../site, only: [acme]";
        for version in ["1.0.0", "1.1.0"] {
            npm.release("acme", version, &format!("name: npm{site}")).run("publish").ok();
        }
        npm.release(name, "2.0.0", &format!("name: npm{only}{site}"));
        for (words, latest) in [("yank 1.1.0", "1.0.0"), ("yank 1.1.0 --undo", "1.1.0")] {
            npm.run(words).ok();
            assert_eq!(npm.latest(), latest, "{name}{only}");
        }
        npm.run("yank 1.1.0 --to dir").ok();
        let said = npm.run("audit").fails(1, &["not led to them"]).stdout;
        assert!(said.contains("it still offers the yanked acme 1.1.0"), "{said}");
    }
}

#[test]
#[ignore = "needs Verdaccio"]
fn an_audit_asks_for_no_prerelease_that_was_kept_back() {
    let npm = Npm::start();
    for (version, takes) in [("1.0.0", false), ("1.1.0-rc.1", false), ("1.1.0", true)] {
        npm.release("acme", version, &format!("prereleases: {takes}}}, {{dir: ../site"));
        npm.run("publish").ok();
    }
    npm.run("audit").ok();
}

#[test]
#[ignore = "needs Verdaccio"]
fn a_yank_sends_the_new_registrys_token_to_no_former_one() {
    let [former, new] = [Npm::start(), Npm::start()];
    let places = "name: npm}, {dir: ../site}, {name: mirror, dir: ../mirror";
    former.release("acme", "1.0.0", places).run("publish").ok();
    let moved = format!("publish: [{{npm: '{}'}}, {{dir: ../site}}]", new.registry.url);
    super::configure(&former.project, &LINUX, &format!("packages: {{formats: npm}}\n{moved}"));
    former.registry.take_requests();
    let said = with(&former.project, "yank 1.0.0", &[("NPM_TOKEN", &new.token)]).ok().stderr;
    assert_eq!(former.registry.take_requests(), [""; 0]);
    for kind in ["npm", "dir"] {
        let advice = format!("only the release.yaml of 1.0.0 names (`{kind}` on its line");
        assert!(said.contains(&advice), "{said}");
    }
}

#[test]
#[ignore = "needs Verdaccio"]
fn latest_follows_the_prereleases_while_no_stable_version_stands() {
    let npm = Npm::start();
    for version in ["1.0.0-rc.1", "1.0.0-rc.2"] {
        npm.release("acme", version, "").run("publish").ok();
    }
    assert_eq!(npm.latest(), "1.0.0-rc.2");
    npm.run("yank 1.0.0-rc.2").ok();
    assert_eq!(npm.latest(), "1.0.0-rc.1");
    npm.release("acme", "0.9.0", "").run("publish").ok();
    assert_eq!(npm.latest(), "0.9.0");
    for (words, latest) in [("yank 0.9.0", "1.0.0-rc.1"), ("yank 0.9.0 --undo", "0.9.0")] {
        npm.run(words).ok();
        assert_eq!(npm.latest(), latest);
    }
}

#[test]
#[ignore = "needs Verdaccio"]
fn an_index_is_compared_though_a_new_folder_has_no_manifest_of_its_version() {
    let npm = Npm::start();
    let settings =
        format!("packages: {{formats: npm}}\npublish: [{{npm: '{}'}}]", npm.registry.url);
    release_next(&npm.project, &BOTH, "1.0.0", &settings);
    npm.run("publish").ok();
    npm.release("acme", "1.1.0", "name: npm}, {dir: ../site");
    npm.run("publish").fails(1, &["linux/arm64, which 1.0.0 has"]);
}

#[test]
#[ignore = "needs Verdaccio"]
fn an_owners_deprecation_is_no_yank() {
    let npm = Npm::start();
    let login = format!("Bearer {}", npm.token);
    let deprecate = |version: &str| {
        let mut packument = npm.packument();
        packument["versions"][version]["deprecated"] = json!("Its support has ended.");
        let headers = [("authorization", &*login), ("content-type", "application/json")];
        let url = format!("{}/acme", npm.registry.url);
        call("PUT", &url, &headers, packument.to_string().as_bytes());
        assert!(npm.packument()["versions"][version]["deprecated"].is_string());
    };
    let with_folder = "name: npm}, {dir: ../site";
    for version in ["1.0.0", "2.0.0"] {
        npm.release("acme", version, with_folder).run("publish").ok();
        deprecate(version);
    }
    npm.run("publish").ok();
    assert_eq!(npm.latest(), "2.0.0");
    npm.run("yank 2.0.0").ok();
    assert_eq!(npm.latest(), "1.0.0");
    npm.release("acme", "3.0.0", with_folder).run("publish").ok();
    npm.run("yank 3.0.0").ok();
    assert_eq!(npm.latest(), "1.0.0");
    npm.run("yank 2.0.0 --undo").ok();
    assert_eq!(npm.latest(), "2.0.0");
}

#[test]
#[ignore = "needs verdaccio and pypi-server"]
fn packages_that_only_keeps_from_the_site_are_still_compared_audited_backfilled_and_yanked() {
    let npm = Npm::start();
    let project = &npm.project;
    let (_daemon, pypi, wheels) = pypiserver();
    let settings = |limit: &str| {
        format!(
            "packages: {{formats: [npm, wheel], {limit}}}\n\
             publish: [{{dir: ../site, only: [acme]}}, {{npm: '{}'}}, {{pypi: '{}'}}]",
            npm.registry.url, pypi.url
        )
    };
    let run =
        |words| with(project, words, &[("NPM_TOKEN", &npm.token), ("PYPI_TOKEN", "pypi-secret")]);
    project.vendor(&BOTH, &["acme"], "1.0.0");
    release_next(project, &LINUX, "1.0.0", &settings(""));
    run("publish").ok();
    super::configure(project, &BOTH, &settings(""));
    run("backfill --publish").ok();
    assert!(crate::support::sh(wheels.path(), "find . -name '*.whl'").contains("aarch64"));

    release_next(project, &BOTH, "1.1.0", &settings(""));
    run("publish --to dir").ok();
    assert_eq!(run("audit").fails(1, &[]).stdout.matches("it lacks acme 1.1.0").count(), 2);
    run("publish").ok();
    run("audit").ok();

    release_next(project, &BOTH, "1.2.0", &settings("targets: amd64"));
    run("publish").fails(1, &["linux/arm64, which 1.1.0 has"]);
    run("yank 1.1.0").ok();
    assert_eq!(npm.latest(), "1.0.0");
}
