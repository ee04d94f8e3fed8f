//! SeaweedFS, a real S3 server, and rclone as a second client of it.

use std::time::Duration;

use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde_json::json;
use tempfile::TempDir;

use super::daemon::{Daemon, free_ports, isolated, printed};
use super::loopback::call;

/// Has the buckets `public`, which anyone may read, and `private`.
pub struct Seaweed {
    pub url: String,
    _daemon: Daemon,
    dir: TempDir,
}

impl Seaweed {
    pub const KEY: &str = "test-access-key";
    pub const SECRET: &str = "test-secret-key";
    pub const ENV: [(&str, &str); 2] =
        [("AWS_ACCESS_KEY_ID", Self::KEY), ("AWS_SECRET_ACCESS_KEY", Self::SECRET)];

    pub fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let keys = json!([{"accessKey": Self::KEY, "secretKey": Self::SECRET}]);
        let identities = json!({"identities": [
            {"name": "publisher", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]},
            {"name": "anonymous", "actions": ["Read:public"]},
        ]});
        std::fs::write(dir.path().join("s3.json"), identities.to_string()).unwrap();
        let ports: [u16; 8] = free_ports();
        let mut command = isolated("weed", dir.path());
        command.args(["server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.", "-s3"]);
        command.args(["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]);
        command.args(["-master.volumeSizeLimitMB=256", "-volume.max=64", "-master.peers=none"]);
        command.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        for (part, ports) in ["s3", "master", "volume", "filer"].iter().zip(ports.chunks(2)) {
            command.arg(format!("-{part}.port={}", ports[0]));
            command.arg(format!("-{part}.port.grpc={}", ports[1]));
        }
        let mut daemon = Daemon::start(&mut command, dir.path());
        let url = format!("http://127.0.0.1:{}", ports[0]);
        let (keys, valid) = (Credentials::new(Self::KEY, Self::SECRET), Duration::from_secs(600));
        for name in ["public", "private"] {
            let bucket =
                Bucket::new(url.parse().unwrap(), UrlStyle::Path, name, "us-east-1").unwrap();
            let create = bucket.create_bucket(&keys).sign(valid);
            let write = bucket.put_object(Some(&keys), "ready").sign(valid);
            daemon.wait_until(|| matches!(call("PUT", create.as_str(), &[], &[]).0, 200 | 409));
            daemon.wait_until(|| call("PUT", write.as_str(), &[], b"ready").0 == 200);
        }
        Self { url, _daemon: daemon, dir }
    }

    /// Runs rclone, to which this server is `s3:`.
    pub fn rclone(&self, args: &[&str]) -> String {
        let mut command = isolated("rclone", self.dir.path());
        for (name, value) in [
            ("TYPE", "s3"),
            ("PROVIDER", "SeaweedFS"),
            ("ENDPOINT", &self.url),
            ("ACCESS_KEY_ID", Self::KEY),
            ("SECRET_ACCESS_KEY", Self::SECRET),
        ] {
            command.env(format!("RCLONE_CONFIG_S3_{name}"), value);
        }
        printed(command.args(args))
    }
}
