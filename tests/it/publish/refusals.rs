//! Releases and settings that `publish` refuses, before it writes anything.

use super::publisher::Publisher;

#[test]
fn only_a_whole_clean_tagged_release_is_published() {
    let publisher = Publisher::to(&["{dir: site}"]);
    let refused = |release: &str, words| {
        publisher.ok("1.0.0", release);
        publisher.fails("1.0.0", "publish", 1, words);
    };
    refused("release --target linux/arm64", "only part of acme 1.0.0");
    publisher.fails("1.0.0", "publish --channel nightly", 1, "only part of");
    refused("release --version 1.5.0", "without its tag");
    publisher.ok("1.0.0", "release");
    publisher.write("out/1.0.0/acme-v1.0.0-linux-arm64.tar.gz", "other");
    publisher.fails("1.0.0", "publish", 1, "is not what `release` made");
    publisher.write("data/note", "uncommitted");
    refused("release", "--channel nightly");
    publisher.commit("Change the note");
    refused("release", "is a snapshot");
    assert!(!publisher.path("site").exists());

    publisher.ok("1.0.0", "publish --channel nightly");
    assert_eq!(publisher.names("site"), ["channels"]);
    assert!(publisher.read("site/channels/nightly/acme-latest-version").starts_with("1.0.1-dev."));
}

#[test]
fn bad_settings_name_their_place() {
    let publisher = Publisher::to(&["{dir: site}"]);
    for (line, words) in [
        ("publish --channel ../up", "--channel"),
        ("publish --channel latest", "not a channel"),
        ("publish --to dri", "did you mean `dir`"),
        ("publish --version 2.0.0", "holds 1.0.0"),
        ("verify --from nowhere", "not a folder"),
        ("verify --from ftp://127.0.0.1/x", "unknown scheme"),
    ] {
        publisher.fails("1.0.0", line, 2, words);
    }
    for (entry, words) in [
        ("{name: x}", "exactly one of"),
        ("{dir: a, http: b}", "exactly one of"),
        ("{dir: site, region: x}", "`region` is only for s3"),
        ("{dir: 's3://x'}", "takes a path"),
        ("{dir: out/1.0.0/site}", "inside dist/"),
        ("{dir: 'site/{{ version }}'}", "no template variable `version`"),
        ("{dir: site, only: acme-dta}", "did you mean `acme-data`"),
        ("{dir: site, rename: {latest: x}}", "is no pointer"),
        ("{dir: site, rename: {acme-latest-version: ../x}}", "without a folder"),
        ("{dir: site, rename: {acme-latest-version: acme-index.json}}", "is taken"),
        ("{dir: site, url: example}", "https://"),
        ("{dir: site, after: no-such-program}", "cannot run"),
        ("{gitea: acme/app}", "add `endpoint`"),
        ("{gitea: app, endpoint: 'http://127.0.0.1'}", "OWNER/NAME"),
        ("{http: 'http://127.0.0.1', headers: {x: \"a\\nb\"}}", "not a valid header"),
    ] {
        publisher.send_to(&[entry]);
        let said = publisher.fails("1.0.0", "publish", 2, words);
        assert!(said.contains("release.yaml:"), "{entry}: {said}");
    }
    publisher.send_to(&[]);
    publisher.fails("1.0.0", "publish", 2, "has no destination");
    assert!(!publisher.path("site").exists());
}
