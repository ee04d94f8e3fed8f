//! The sample suite, published to real servers at once and read back by other people's clients.

use std::path::Path;

use serde_json::Value;

use crate::support::gitea::Gitea;
use crate::support::seaweed::Seaweed;
use crate::support::{crossdock, run, sample_suite, sh};

#[test]
#[ignore = "needs weed, rclone, gitea and curl"]
fn reaches_a_folder_a_bucket_and_a_forge() {
    let dist = sample_suite().to_str().unwrap();
    let (bucket, forge) = (Seaweed::start(), Gitea::start());
    forge.create("suite");
    // Inside the repository, whose commits make the release's notes.
    let temp = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (dir, own) = (temp.path(), Path::new(env!("CARGO_MANIFEST_DIR")).join("release.yaml"));
    let (s3, gitea) = (&bucket.url, &forge.url);
    let config = format!(
        "extends: {own:?}\npublish:\n  - dir: site\n  - {{s3: public, endpoint: '{s3}', url: '{s3}/public'}}\n  \
         - {{gitea: acme/suite, endpoint: '{gitea}', tag_prefix: ''}}\n"
    );
    std::fs::write(dir.join("release.yaml"), config).unwrap();
    let ok = |args: &[&str]| {
        let mut command = crossdock(dir, args);
        command.env_remove("AWS_SESSION_TOKEN").envs(Seaweed::ENV).env("AWS_ENDPOINT_URL_S3", s3);
        run(command.env("GITEA_TOKEN", &forge.token)).ok();
    };
    ok(&["publish", "--channel", "nightly", "--out", dist]);

    bucket.rclone(&["copy", "s3:public/channels/nightly", dir.join("s3").to_str().unwrap()]);
    let releases = forge.api("GET", "/repos/acme/suite/releases", &Value::Null);
    let assets = releases[0]["assets"].as_array().unwrap().iter();
    let urls: Vec<String> = assets.map(|asset| asset["browser_download_url"].to_string()).collect();
    sh(dir, &format!("mkdir gitea; cd gitea; curl -fsSL --remote-name-all {}", urls.join(" ")));
    for copy in ["site/channels/nightly", "s3", "gitea"] {
        // A forge's channel has installers of its own, which the manifest there describes.
        let is_own = match copy {
            "gitea" => "grep -q '^BASE_URL=.*/nightly-v{version}' *-install.sh".to_owned(),
            _ => format!("cmp *-manifest.json '{dist}/manifest.json'"),
        };
        let script = format!("cd {copy}; {is_own}; sha256sum -c *-checksums.txt");
        assert_eq!(sh(dir, &script).matches(".tar.gz: OK").count(), 16, "{copy}");
    }
    ok(&["verify", "--from", "s3://public/channels/nightly"]);
    ok(&["verify", "--from", &format!("gitea+{gitea}/acme/suite?tag_prefix=nightly-")]);
}
