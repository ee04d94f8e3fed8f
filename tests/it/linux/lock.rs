//! `crossdock lock`, against a small archive that dpkg's tools and gpg have made.

use serde_json::Value;

use super::{bookworm, key};
use crate::support::proxy::Proxy;
use crate::support::{Project, Run, loopback::Server, run, web};

struct Mirror {
    project: Project,
    proxy: Proxy,
    _server: Server,
}

impl Mirror {
    fn new() -> Self {
        let project = Project::prebuilt(&["linux/arm64"], &["acme"], "1.0.0", "");
        key(&project, "archive", "ed25519");
        let server = web::serve(&project.path("../web"), 404);
        let mirror = Self { project, proxy: Proxy::before(&server.url), _server: server };
        mirror.add("tool", "1.0", "Depends: gone | libtool1 (>= 1:0.5), mailer");
        mirror.add("libtool1", "1:1.0~rc1", "Section: libs");
        mirror.add("post", "2", "Provides: mailer");
        mirror.add("rival", "1", "Conflicts: libtool1");
        mirror.add("orphan", "1", "Depends: libtool1 (>= 2:0)");
        mirror.sign("archive", "");
        mirror.ask_for("tool");
        mirror
    }

    fn add(&self, name: &str, version: &str, field: &str) {
        let control = format!(
            "Package: {name}\nVersion: {version}\nArchitecture: arm64\nMaintainer: -\nDescription: -\n{field}\n"
        );
        self.project
            .write("../made/DEBIAN/control", control)
            .write(&format!("../made/usr/bin/{name}"), version);
        self.project.sh("cd ..; mkdir -p web/debian/pool; dpkg-deb --root-owner-group -b made web/debian/pool; rm -r made");
    }

    fn sign(&self, key: &str, field: &str) {
        self.project.sh(&format!(
            r#"export GNUPGHOME=$PWD/../{key}; cd ../web/debian; index=main/binary-arm64/Packages.gz; mkdir -p dists/own/${{index%/*}}
            dpkg-scanpackages pool | gzip >dists/own/$index; cd dists/own
            printf 'Codename: own\nDate: Thu, 01 Jan 2026 00:00:00 UTC\n{field}SHA256:\n %.64s %s %s\n' "$(sha256sum $index)" $(stat -c %s $index) $index |
                gpg --clearsign >InRelease; gpgconf --kill all"#
        ));
    }

    fn ask_for(&self, packages: &str) {
        let url = &self.proxy.url;
        let more = format!(
            "images: [{{packages: [{packages}]}}]\n\
             debian: {{suite: own, url: {url}/debian, security_url: none, snapshot_url: {url}/old, keyring: ../archive.pub}}\n"
        );
        self.project.write("release.yaml", self.project.sh("git show v1.0.0:release.yaml") + &more);
    }

    /// With a cache of its own.
    fn run(&self, args: &[&str]) -> Run {
        run(self.project.command(args).env("CROSSDOCK_WORK_DIR", self.project.path("../cache")))
    }

    fn locked(&self) -> Vec<String> {
        let lock: Value = serde_json::from_str(&self.project.read("release.lock")).unwrap();
        let packages = lock["sets"][0]["packages"].as_object().unwrap().iter();
        packages.map(|(name, it)| format!("{name} {}", it["version"].as_str().unwrap())).collect()
    }
}

#[test]
#[ignore = "needs gpg and dpkg"]
fn a_release_uses_only_the_lock_and_then_only_the_cache() {
    let mirror = Mirror::new();
    mirror.run(&["lock", "--check"]).fails(1, &["crossdock lock"]);
    mirror.run(&["lock"]).ok();
    assert_eq!(mirror.locked(), ["libtool1 1:1.0~rc1", "post 2", "tool 1.0"]);

    mirror.project.sh("cd ../web; mkdir -p old/debian; cp -r debian old/debian/20260101T000000Z; rm debian/pool/libtool1*");
    mirror.add("libtool1", "1:1.0", "Section: libs");
    mirror.sign("archive", "");
    mirror.proxy.take_requests();
    mirror.run(&["lock", "--check"]).ok();
    mirror.run(&["release", "--snapshot"]).ok();
    assert!(mirror.proxy.take_requests().iter().all(|it| it.ends_with(".deb")));
    mirror.project.sh("rm -r dist");
    mirror.run(&["release", "--snapshot"]).ok();
    assert_eq!(mirror.proxy.take_requests(), [""; 0]);

    mirror.project.sh("rm -rf ../cache ../web/old");
    mirror
        .run(&["release", "--snapshot"])
        .fails(1, &["libtool1", "no longer has it", "crossdock lock"]);
    mirror.run(&["lock", "--check", "--newest"]).fails(1, &["1:1.0~rc1 -> 1:1.0"]);
    mirror.run(&["lock"]).ok();
    mirror.project.sh("rm -rf ../cache; printf X | dd conv=notrunc status=none seek=99 bs=1 of=$(echo ../web/debian/pool/tool*)");
    mirror.run(&["release", "--snapshot"]).fails(1, &["tool_1.0_arm64.deb", "SHA-256"]);

    mirror.ask_for("tool, post");
    mirror.run(&["release", "--snapshot"]).fails(2, &["crossdock lock"]);
}

#[test]
#[ignore = "needs gpg and dpkg"]
fn what_cannot_be_locked_is_refused_and_the_lock_stays() {
    let mirror = Mirror::new();
    mirror.run(&["lock"]).ok();
    let before = mirror.project.read("release.lock");
    for (packages, words) in [
        ("toool", ["release.yaml:5", "did you mean `tool`"]),
        ("tool, rival", ["release.yaml:5", "rival conflicts with libtool1 (for tool)"]),
        ("orphan", ["orphan needs libtool1 (>= 2:0)", "arm64"]),
    ] {
        mirror.ask_for(packages);
        mirror.run(&["lock"]).fails(2, &words);
    }
    mirror.ask_for("post");
    key(&mirror.project, "stranger", "ed25519");
    mirror.sign("stranger", "");
    mirror.run(&["lock"]).fails(1, &["is refused", "sign"]);
    mirror.sign("archive", r"Valid-Until: Fri, 02 Jan 2026 00:00:00 UTC\n");
    mirror.run(&["lock"]).fails(1, &["expired"]);
    mirror.sign("archive", "");
    mirror.project.sh("cd ../web/debian/dists/own; echo | gzip >>main/binary-arm64/Packages.gz");
    mirror.run(&["lock"]).fails(1, &["not the file that was signed"]);
    mirror.project.sh("sed -i s/2026/2027/ ../web/debian/dists/own/InRelease");
    mirror.run(&["lock"]).fails(1, &["is refused", "sign"]);
    assert_eq!(mirror.project.read("release.lock"), before);
}

#[test]
fn a_lock_of_schema_1_opens_however_git_saved_it() {
    let (_mirror, debian) = bookworm("libraries: [zlib1g-dev]");
    let (project, lock) = (
        Project::prebuilt(&["linux/arm64"], &["acme"], "1.0.0", &debian),
        include_str!("schema-1.lock"),
    );
    for text in [lock.to_owned(), format!("\u{feff}{}", lock.replace('\n', "\r\n"))] {
        project.write("release.lock", text).run(&["lock", "--check"]).ok();
    }
    project.write("release.lock", lock.replace("\"schema\": 1", "\"schema\": 2"));
    project.run(&["lock", "--check"]).fails(1, &["release.lock", "upgrade crossdock"]);
}

#[test]
#[ignore = "needs gpg and dpkg"]
fn a_security_archive_that_refuses_fails_the_lock() {
    let mirror = Mirror::new();
    let security = format!("security_url: {}/security", mirror.proxy.url);
    mirror.project.write(
        "release.yaml",
        mirror.project.read("release.yaml").replace("security_url: none", &security),
    );
    mirror.proxy.set(|request, upstream| match request.path().starts_with("/security") {
        true => crate::support::loopback::Response::new(403, ""),
        false => upstream.pass(request),
    });
    mirror.run(&["lock"]).fails(1, &["cannot read the security updates", "403"]);
    assert!(!mirror.project.path("release.lock").exists());
}
