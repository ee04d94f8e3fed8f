//! S3, on a real SeaweedFS.

use std::sync::atomic::{AtomicBool, Ordering};

use super::place::Place;
use super::promises;
use super::publisher::Publisher;
use crate::support::loopback::Response;
use crate::support::seaweed::Seaweed;

#[test]
#[ignore = "needs weed and rclone"]
fn seaweedfs() {
    let server = Seaweed::start();
    promises::all(&Place::s3(&server, "promises"));
    a_large_file_goes_in_parts(&server);
    a_private_bucket_shows_nothing(&server);
    keys_come_from_the_aws_files(&server);
    headers_are_stored(&server);
    ceph_gets_its_tags_without_quotes(&server);
    a_server_without_conditional_writes_works(&server);
}

fn a_large_file_goes_in_parts(server: &Seaweed) {
    let Place { publisher, proxy, reader, .. } = Place::s3(server, "large");
    let mut noise = vec![0; 17 << 20];
    fastrand::Rng::with_seed(5).fill(&mut noise);
    publisher.write("data/noise", noise);
    // The second part and the clean-up are refused, which leaves what a kill would.
    proxy.set(|request, upstream| {
        let refused =
            request.query("partNumber").as_deref() == Some("2") || request.method == "DELETE";
        if refused { Response::new(400, "") } else { upstream.pass(request) }
    });
    publisher.fails("1.0.0", "publish", 1, "cannot upload");
    let unfinished =
        || server.rclone(&["backend", "list-multipart-uploads", "s3:public"]).contains("large/");
    assert!(unfinished());

    let failed = AtomicBool::new(false);
    proxy.set(move |request, upstream| {
        let second = request.query("partNumber").as_deref() == Some("2");
        if second && !failed.swap(true, Ordering::SeqCst) {
            Response::new(500, "")
        } else {
            upstream.pass(request)
        }
    });
    proxy.take_requests();
    publisher.ok("1.0.0", "publish");
    let writes = proxy.take_writes();
    let sent =
        |part| writes.iter().filter(|line| line.contains(&format!("partNumber={part}"))).count();
    assert_eq!((sent(1), sent(2)), (1, 2), "only the failed part is sent again");
    assert!(!unfinished());
    reader.whole("1.0.0").unwrap();
    let sums = publisher.path("out/1.0.0/acme-1.0.0-checksums.txt");
    let check = [
        "checksum",
        "sha256",
        sums.to_str().unwrap(),
        "s3:public/large",
        "--download",
        "--one-way",
    ];
    server.rclone(&check);
}

fn a_private_bucket_shows_nothing(server: &Seaweed) {
    let url = &server.url;
    let mut publisher = Publisher::to(&[
        "{dir: site}",
        &format!("{{s3: private, endpoint: '{url}', url: '{url}/private'}}"),
    ]);
    publisher.fails("1.0.0", "publish", 1, "AWS_ACCESS_KEY_ID");
    publisher.set_env(&[
        ("AWS_ACCESS_KEY_ID", Seaweed::KEY),
        ("AWS_SECRET_ACCESS_KEY", "not-the-secret"),
    ]);
    let said = publisher.fails("1.0.0", "publish", 1, "SignatureDoesNotMatch");
    assert!(!said.contains("X-Amz") && !publisher.path("site").exists(), "{said}");

    publisher.set_env(&Seaweed::ENV);
    publisher.fails("1.0.0", "publish", 1, "users without a login could not download");
    assert!(!publisher.path("site/acme-1.0.0-manifest.json").exists());
    publisher.ok("1.0.0", "publish --abandon");
    assert_eq!(server.rclone(&["lsf", "s3:private"]), "ready\n");
    assert_eq!(publisher.names("site"), [""; 0]);

    publisher.send_to(&[&format!("{{s3: absent, endpoint: '{url}'}}")]);
    publisher.fails("1.0.0", "publish", 1, "NoSuchBucket");
}

fn keys_come_from_the_aws_files(server: &Seaweed) {
    let (key, secret) = (Seaweed::KEY, Seaweed::SECRET);
    let entry = |profile| {
        format!("{{s3: public/{profile}, profile: {profile}, endpoint: '{}'}}", server.url)
    };
    let mut publisher = Publisher::to(&[&entry("stored"), &entry("printed")]);
    let stored = format!(
        "\u{feff}[stored]\r\naws_access_key_id = {key}\r\naws_secret_access_key={secret}\r\n"
    );
    publisher.write("out/credentials", stored);
    publisher.write(
        "out/keys.json",
        format!(r#"{{"AccessKeyId": "{key}", "SecretAccessKey": "{secret}"}}"#),
    );
    publisher.write("out/config", "[profile printed]\ncredential_process = cat out/keys.json\n");
    publisher.set_env(&[
        ("AWS_SHARED_CREDENTIALS_FILE", "out/credentials"),
        ("AWS_CONFIG_FILE", "out/config"),
    ]);
    publisher.ok("1.0.0", "publish");
    for profile in ["stored", "printed"] {
        assert_eq!(
            server.rclone(&["cat", &format!("s3:public/{profile}/acme-latest-version")]),
            "1.0.0"
        );
    }
}

fn headers_are_stored(server: &Seaweed) {
    let settings = "headers: {X-Amz-Meta-Team: tools}, cache_control: {archives: 'max-age=600'}";
    let mut publisher = Publisher::to(&[&format!(
        "{{s3: 's3://public/h/', endpoint: '{}', {settings}}}",
        server.url
    )]);
    publisher.set_env(&Seaweed::ENV);
    publisher.ok("1.0.0", "publish");
    for (name, cache) in
        [("acme-v1.0.0-linux-arm64.tar.gz", "max-age=600"), ("acme-index.json", "no-cache")]
    {
        let stat =
            server.rclone(&["lsjson", "--stat", "--metadata", &format!("s3:public/h/{name}")]);
        let stat: serde_json::Value = serde_json::from_str(&stat).unwrap();
        assert_eq!(stat["Metadata"]["cache-control"], cache);
        assert_eq!(stat["Metadata"]["team"], "tools");
    }
}

fn a_server_without_conditional_writes_works(server: &Seaweed) {
    for status in [400, 501] {
        let Place { publisher, proxy, reader, .. } = Place::s3(server, &format!("plain{status}"));
        proxy.set(move |request, upstream| {
            match request.header("if-match").or(request.header("if-none-match")) {
                Some(_) => Response::new(status, "<Error><Code>NotImplemented</Code></Error>"),
                None => upstream.pass(request),
            }
        });
        publisher.ok("1.0.0", "publish");
        assert_eq!(reader.latest().unwrap(), "1.0.0");
    }
}

fn ceph_gets_its_tags_without_quotes(server: &Seaweed) {
    let Place { publisher, proxy, reader, .. } = Place::s3(server, "ceph");
    proxy.set(|request, upstream| match request.header("if-match") {
        Some(tag) if tag.starts_with('"') => Response::new(412, ""),
        _ => upstream.pass(request),
    });
    publisher.ok("1.0.0", "publish");
    publisher.ok("1.1.0", "publish");
    assert_eq!((reader.latest().unwrap(), reader.versions().len()), ("1.1.0".into(), 2));
}
