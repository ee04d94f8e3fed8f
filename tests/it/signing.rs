//! Signatures and provenance, checked by the real minisign, cosign and gpg.

use serde_json::{Value, json};

use crate::support::{Project, Run, run, tree};

const SIGNED: [&str; 3] =
    ["acme-1.4.0-checksums.txt", "acme-1.4.0-manifest.json", "acme-1.4.0-provenance.json"];

fn released() -> Project {
    let more = "repository: https://me:hunter2@git.example/acme\nprovenance: true\nimages: [{}]\npublish: [{dir: site}]\n";
    let project = Project::prebuilt(&["linux/amd64", "linux/arm64"], &["acme"], "1.4.0", more);
    project.release(&[]);
    project
}

fn sign_with(project: &Project, entry: &str) {
    project.write(
        "release.yaml",
        project.sh("git show HEAD:release.yaml") + &format!("sign: [{entry}]\n"),
    );
}

/// Runs crossdock with nothing of the user's, and the project as its home.
fn crossdock(project: &Project, args: &[&str], env: &[(&str, &str)]) -> Run {
    let mut command = project.command(args);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &project.dir);
    run(command.envs(env.iter().copied()))
}

/// Publishes, and has `verifier` check each `$file`. A good signature stays; a bad one is replaced.
fn publish_and_verify(project: &Project, ending: &str, env: &[(&str, &str)], verifier: &str) {
    let verify = || {
        SIGNED.map(|name| project.sh(&format!("export HOME=$PWD; file=site/{name}; {verifier}")))
    };
    let first = crossdock(project, &["publish"], env).ok();
    assert!(!first.stderr.contains("Waiting"), "its own uploads took it for another run");
    verify();
    let site = tree(&project.path("site"));
    crossdock(project, &["publish"], env).ok();
    assert_eq!(tree(&project.path("site")), site);
    crossdock(project, &["verify", "--from", "site"], &[]).ok();

    let signature = format!("{}.{ending}", SIGNED[0]);
    project.sh(&format!("cp site/{}.{ending} site/{signature}", SIGNED[1]));
    crossdock(project, &["verify", "--from", "site"], &[]).fails(1, &[&signature]);
    let signature = format!("{}.{ending}", SIGNED[2]);
    project.sh(&format!("rm site/{signature}"));
    crossdock(project, &["verify", "--from", "site"], &[]).fails(1, &[&signature]);
    crossdock(project, &["publish"], env).ok();
    verify();
}

#[test]
#[ignore = "needs minisign"]
fn minisign_verifies_what_is_signed_in_process() {
    let project = released();
    project.sh("for name in ours other; do minisign -G -W -p $name.pub -s $name.key; done");
    sign_with(&project, "{with: minisign, key: ours.key, public_key: ours.pub}");
    let other = project.read("other.key").replace('\n', "\r\n");
    crossdock(&project, &["publish"], &[("MINISIGN_SECRET_KEY", &other)])
        .fails(2, &["not `public_key`'s"]);
    assert!(!project.path("site").exists());
    publish_and_verify(&project, "minisig", &[], "minisign -V -p ours.pub -m $file");

    sign_with(&project, "minisign");
    crossdock(&project, &["publish"], &[]).fails(2, &["release.yaml:", "MINISIGN_SECRET_KEY"]);
    crossdock(&project, &["publish"], &[("MINISIGN_SECRET_KEY", &other)]).ok();
    project.sh(&format!("minisign -V -p other.pub -m site/{}", SIGNED[0]));
}

#[test]
#[ignore = "needs minisign"]
fn a_minisign_key_is_unlocked_with_its_password() {
    let project = released();
    project.sh("printf 'sesame\\nsesame\\n' | minisign -G -p ours.pub -s ours.key");
    sign_with(&project, "{with: minisign, key: ours.key}");
    crossdock(&project, &["publish"], &[("MINISIGN_PASSWORD", "sesame")]).ok();
    project.sh(&format!("minisign -V -p ours.pub -m site/{}", SIGNED[0]));
}

#[test]
#[ignore = "needs cosign"]
fn cosign_signs_with_a_key_and_no_server() {
    let project = released();
    project.sh("COSIGN_PASSWORD=sesame cosign generate-key-pair");
    // Without a root of its own, cosign would fetch Sigstore's.
    project.write(
        "root.json",
        r#"{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#,
    );
    sign_with(&project, "cosign");
    crossdock(&project, &["publish"], &[]).fails(2, &["either a `key`, or an `identity`"]);
    sign_with(&project, "{with: cosign, key: cosign.key, public_key: cosign.pub}");
    let verifier = "cosign verify-blob --key cosign.pub --insecure-ignore-tlog --trusted-root root.json --bundle $file.sigstore.json $file";
    publish_and_verify(&project, "sigstore.json", &[("COSIGN_PASSWORD", "sesame")], verifier);
}

#[test]
#[ignore = "needs gpg"]
fn gpg_signs_with_the_named_key() {
    struct Agent<'a>(&'a Project);
    impl Drop for Agent<'_> {
        fn drop(&mut self) {
            self.0.sh("gpgconf --homedir $PWD/.gnupg --kill gpg-agent");
        }
    }
    let project = released();
    let _agent = Agent(&project);
    project.sh("export HOME=$PWD; mkdir -m 700 .gnupg; echo s2k-count 65536 > .gnupg/gpg-agent.conf
        for name in other release; do
            gpg --batch --pinentry-mode loopback --passphrase sesame --quick-gen-key $name@example.com ed25519
        done
        gpg --export release@example.com > ours.gpg");
    sign_with(&project, "{with: gpg, key: nobody@example.com}");
    crossdock(&project, &["publish"], &[]).fails(2, &["no such secret key"]);
    let env = [("GPG_PASSPHRASE", "sesame")];
    sign_with(&project, "{with: gpg, key: '{{ env.SIGNER }}'}");
    crossdock(&project, &["publish"], &[("SIGNER", "")]).fails(2, &["`key` is empty"]);
    crossdock(&project, &["publish"], &[env[0], ("SIGNER", "other@example.com")]).ok();
    sign_with(&project, "{with: gpg, key: release@example.com, public_key: ours.gpg}");
    publish_and_verify(&project, "asc", &env, "gpgv --keyring $PWD/ours.gpg $file.asc $file");
}

#[test]
fn provenance_names_every_file_the_source_and_the_first_run() {
    let project = released();
    let publish = |run| {
        let job = [
            ("GITHUB_SERVER_URL", "https://git.example"),
            ("GITHUB_REPOSITORY", "acme"),
            ("GITHUB_RUN_ID", run),
        ];
        crossdock(&project, &["publish"], &job).ok();
        project.read(&format!("site/{}", SIGNED[2]))
    };
    let text = publish("7");
    assert_eq!(publish("8"), text);
    let (statement, site): (Value, _) =
        (serde_json::from_str(&text).unwrap(), tree(&project.path("site")));
    let subjects = statement["subject"].as_array().unwrap();
    for name in ["acme-v1.4.0-linux-amd64.tar.gz", "acme-v1.4.0-linux-arm64.tar.gz", SIGNED[0]] {
        assert!(
            subjects.contains(&json!({"name": name, "digest": {"sha256": site[name]}})),
            "{name}"
        );
    }
    assert_eq!(subjects.last().unwrap()["name"], "acme:1.4.0");
    let source = &statement["predicate"]["buildDefinition"]["resolvedDependencies"][0];
    assert_eq!(source["uri"], "git+https://git.example/acme@refs/tags/v1.4.0");
    assert_eq!(source["digest"]["gitCommit"], project.sh("git rev-parse HEAD").trim());
    assert_eq!(
        statement["predicate"]["runDetails"]["metadata"]["invocationId"],
        "https://git.example/acme/actions/runs/7"
    );
    assert!(!text.contains("hunter2"));
}
