//! Wheels and npm packages, with pip, uv, twine and npm, at a real pypiserver and a real Verdaccio.

use std::process::Command;

use serde_json::json;

use super::names;
use crate::support::indexes::{pypiserver, user, verdaccio};
use crate::support::loopback::{Response, Server, get};
use crate::support::{Project, Run, SIX, run};

fn released(targets: &[&str], more: &str) -> Project {
    let about = "description: Says its version\nlicense: MIT\n";
    let project =
        Project::prebuilt(targets, &["acme", "tool"], "1.0.0", &format!("{about}{more}\n"));
    project.write("README.md", "# Acme\r\n").write("LICENSE", "MIT").write("../home/.keep", "");
    project.sh("git tag -d v1.0.0");
    project.tag("v1.0.0").release(&[]);
    project
}

fn next(project: &Project, targets: &[&str], version: &str) {
    project.vendor(targets, &["acme", "tool"], version).tag(&format!("v{version}")).release(&[]);
}

fn publish(project: &Project, variables: &[(&str, &str)]) -> Run {
    let mut command: Command = project.command(&["publish"]);
    for name in "PYPI_TOKEN TWINE_PASSWORD UV_PUBLISH_TOKEN NPM_TOKEN NODE_AUTH_TOKEN ACTIONS_ID_TOKEN_REQUEST_URL".split(' ') {
        command.env_remove(name);
    }
    run(command.envs(variables.iter().copied()))
}

#[test]
#[ignore = "needs pypiserver, pip, uv and twine"]
fn pip_and_uv_install_the_wheels_that_an_index_got() {
    let (_daemon, index, _dir) = pypiserver();
    let project = released(
        &SIX,
        &format!(
            "packages: {{formats: wheel, name: Acme.Cli}}\npublish: {{pypi: '{}'}}",
            index.url
        ),
    );
    assert_eq!(
        names(&project, "wheel").join(" ").replace("acme_cli-1.0.0-py3-none-", ""),
        "macosx_13_0_arm64.whl macosx_13_0_x86_64.whl \
         manylinux2014_aarch64.manylinux_2_17_aarch64.whl \
         manylinux2014_x86_64.manylinux_2_17_x86_64.whl win_amd64.whl win_arm64.whl"
    );
    user(&project, "twine check --strict ../project/dist/*.whl");
    // PyPI refuses a wheel whose sizes come after the data.
    let layout = project.sh(
        "for it in dist/*.whl; do zipinfo -v $it; done | grep 'extended local header' | sort -u",
    );
    assert_eq!(layout.split_whitespace().last(), Some("no"), "{layout}");
    project.run(&["verify"]).ok();

    publish(&project, &[]).fails(1, &["set PYPI_TOKEN"]);
    let refused = publish(&project, &[("PYPI_TOKEN", "pypi-wrong")]).fails(1, &["403"]);
    assert!(!refused.stderr.contains("pypi-wrong"));
    let login = [("PYPI_TOKEN", "pypi-secret")];
    index.set(|request, upstream| match memchr::memmem::find(&request.body, b"win_amd64.whl") {
        Some(_) => Response::new(400, "not today"),
        None => upstream.pass(request),
    });
    publish(&project, &login).fails(1, &["not today"]);
    index.heal();
    index.take_writes();
    publish(&project, &login).ok();
    // The first tries the login.
    assert_eq!(index.take_writes().len(), 3);
    publish(&project, &login).ok();
    assert_eq!(index.take_writes().len(), 0);

    next(&project, &SIX, "1.1.0-rc.1");
    publish(&project, &login).ok();
    let from = format!("--index-url {}/simple acme-cli", index.url);
    let said = user(&project, &format!(
        "pip install -q --prefix p {from}; $(find p -name acme); uv tool run -q --prerelease allow --index-url {0}/simple --from acme-cli tool
         pip download -q --only-binary :all: --platform win_arm64 -d w {from}; ls w", index.url));
    assert_eq!(said, "acme 1.0.0\ntool 1.1.0-rc.1\nacme_cli-1.0.0-py3-none-win_arm64.whl\n");
}

#[test]
#[ignore = "needs Verdaccio and npm"]
fn npm_installs_one_platforms_package_and_never_sees_half_a_version() {
    let (_daemon, registry, token, _dir) = verdaccio();
    let project = released(
        &SIX,
        &format!(
            "packages: {{formats: npm, name: '@acme/cli'}}\npublish: [{{dir: ../site}}, {{npm: '{}'}}]",
            registry.url
        ),
    );
    let login = [("NPM_TOKEN", &*token)];
    registry.set(|request, upstream| {
        match request.method == "PUT" && request.path().ends_with("win32-arm64") {
            true => Response::new(400, "not today"),
            false => upstream.pass(request),
        }
    });
    publish(&project, &login).fails(1, &["not today"]);
    assert!(get(&format!("{}/@acme%2fcli", registry.url)).is_none());
    registry.heal();
    registry.take_writes();
    publish(&project, &login).ok();
    assert_eq!(
        registry.take_writes(),
        ["PUT /@acme%2fcli-win32-arm64", "PUT /@acme%2fcli-win32-x64", "PUT /@acme%2fcli"]
    );
    publish(&project, &login).ok();
    assert_eq!(registry.take_writes().len(), 0);

    let installed = || {
        user(
            &project,
            &format!(
                "rm -rf g .npm; npm install --silent --ignore-scripts --global --prefix g --registry {} @acme/cli; g/bin/acme; find g -type f -name tool | wc -l",
                registry.url
            ),
        )
    };
    assert_eq!(installed(), "acme 1.0.0\n1\n");
    for version in ["1.2.0", "1.1.0", "2.0.0-rc.1"] {
        next(&project, &SIX, version);
        publish(&project, &login).ok();
    }
    assert_eq!(installed(), "acme 1.2.0\n1\n");
    run(project.command(&["yank", "1.2.0"]).envs(login)).ok();
    assert_eq!(installed(), "acme 1.1.0\n1\n");
    let said =
        user(&project, "find g -type f -name acme -delete; g/bin/acme 2>&1 || echo status $?");
    assert!(said.contains("optional") && said.ends_with("status 1\n"), "{said}");
}

#[test]
#[ignore = "needs Go"]
fn a_static_program_serves_both_c_libraries_and_a_musl_build_its_own() {
    let project = crate::support::programs::compiled(
        "{go: ./gopher, stamp: main.version}\npackages: {formats: [wheel, npm]}",
    );
    project.release(&[]);
    assert_eq!(
        names(&project, "wheel"),
        ["acme-1.0.0-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.musllinux_1_1_x86_64.whl"]
    );
    let project =
        released(&["linux/amd64", "linux/amd64-musl"], "packages: {formats: [wheel, npm]}");
    assert_eq!(names(&project, "wheel")[1], "acme-1.0.0-py3-none-musllinux_1_1_x86_64.whl");
    let libc = project.sh("for it in dist/acme-linux-*.tgz; do tar -xOf $it package/package.json | grep -A1 '\"libc' | tail -n1; done | xargs");
    assert_eq!(libc, "glibc musl\n");
}

/// GitHub's identity service and both exchanges are mocks, from their docs; the uploads are real.
#[test]
#[ignore = "needs pypiserver and Verdaccio"]
fn a_trusted_job_publishes_with_no_stored_token() {
    let ((_a, index, _b), (_c, registry, token, _d)) = (pypiserver(), verdaccio());
    let github = Server::start(|request| match request.header("authorization") {
        Some("Bearer job") => Response::json(
            200,
            &json!({"value": format!("id-for-{}", request.query("audience").unwrap())}),
        ),
        _ => Response::new(401, ""),
    });
    index.set(|request, upstream| match request.path() {
        "/_/oidc/audience" => Response::json(200, &json!({"audience": "own"})),
        "/_/oidc/mint-token" if request.json()["token"] == "id-for-own" => {
            Response::json(200, &json!({"token": "pypi-secret"}))
        }
        _ => upstream.pass(request),
    });
    let settings = format!(
        "packages: {{formats: [wheel, npm]}}\npublish: [{{pypi: '{}'}}, {{npm: '{}'}}]",
        index.url, registry.url
    );
    let project = released(&["linux/amd64"], &settings);
    let url = format!("{}/token?api-version=2.0", github.url);
    let job = [("ACTIONS_ID_TOKEN_REQUEST_URL", &*url), ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job")];
    publish(&project, &job).fails(1, &["does not trust this job with acme-linux-x64"]);
    assert!(!index.take_writes().contains(&"POST /".into()));

    let secret = token.clone();
    registry.set(move |request, upstream| match request.header("authorization") {
        Some("Bearer id-for-npm:127.0.0.1")
            if request.path().starts_with("/-/npm/v1/oidc/token/exchange/package/") =>
        {
            Response::json(201, &json!({"token": token}))
        }
        _ => upstream.pass(request),
    });
    let said = publish(&project, &job).ok().stderr;
    assert!(!said.contains(&secret) && !said.contains("pypi-secret"));
    assert!(get(&format!("{}/acme/1.0.0", registry.url)).is_some());
    assert!(
        String::from_utf8(get(&format!("{}/simple/acme/", index.url)).unwrap())
            .unwrap()
            .contains(".whl")
    );
}
