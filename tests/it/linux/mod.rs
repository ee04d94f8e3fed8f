//! Debian's libraries in; deb, rpm, apk, their repositories and images out.

mod images;
mod libraries;
mod lock;
mod packages;
mod repositories;
mod story;

use crate::support::loopback::Server;
use crate::support::replay::machine::{Machine, Variables, peers};
use crate::support::{Project, web};

const BOTH: [&str; 2] = ["linux/amd64", "linux/arm64"];
const MAINTAINER: &str = "maintainer: Acme <release@acme.dev>";

/// The part of Debian 12 that `cargo xtask test` has fetched, and the `debian:` line for it.
fn bookworm(more: &str) -> (Server, String) {
    assert!(peers().join("debian.txt").exists(), "`cargo xtask test` fetches Debian's files");
    let server = web::serve(&peers().join("debian"), 404);
    let line = format!(
        "debian: {{suite: bookworm, url: '{}', security_url: none, snapshot_url: none, {more}}}\n",
        server.url
    );
    (server, line)
}

/// Makes ../NAME.key and ../NAME.pub with gpg, whose home is ../NAME.
pub fn key(project: &Project, name: &str, algorithm: &str) {
    project.sh(&format!(
        "cd ..; mkdir -m 700 {name}; export GNUPGHOME=$PWD/{name}
         gpg -q --batch --passphrase '' --faked-system-time 20250101T000000! --quick-gen-key '{name} <release@acme.dev>' {algorithm} sign never
         # As Debian's do, such a key signs with a subkey.
         [ {algorithm} != ed25519 ] || gpg -q --batch --passphrase '' --faked-system-time 20250101T000001! --quick-add-key $(gpg -k | grep -Eo '[0-9A-F]{{40}}') ed25519 sign never
         gpg -a --export-secret-keys >{name}.key; gpg -a --export >{name}.pub; gpgconf --kill all"
    ));
}

/// A user's Debian 13, with apt and no other source of packages than those added.
pub struct UserMachine(Machine);

impl UserMachine {
    pub fn with(packages: &str) -> Self {
        let machine = Self(Machine::new("/home/runner"));
        machine.0.install(packages);
        machine.sh("rm /etc/apt/sources.list; mkdir /etc/apt/sources.list.d; printf '#!/bin/sh\nexec \"$@\"\n' >/usr/bin/sudo; chmod +x /usr/bin/sudo");
        machine
    }

    /// With a record that tells rpm of the files which Debian has put there.
    pub fn with_dnf(project: &Project) -> Self {
        let machine = Self::with("dnf rpm");
        let spec = "Name: system\nVersion: 1\nRelease: 1\nSummary: -\nLicense: -\nBuildArch: noarch\n\
            Provides: /bin/sh, glibc = 2.41, libc.so.6()(64bit), libm.so.6()(64bit), libdl.so.2()(64bit), libpthread.so.0()(64bit)\n\
            Provides: ld-linux-x86-64.so.2()(64bit), libssl.so.3()(64bit), libcrypto.so.3()(64bit)\n%description\n%files\n";
        project.write("../system.spec", spec).sh(&format!(
            "cd ..; rpmbuild --quiet -bb -D \"_topdir $PWD/rpm\" system.spec; cp rpm/RPMS/noarch/system-* {}",
            machine.0.path("system.rpm").display()
        ));
        machine.sh("mkdir -p /etc/yum.repos.d /etc/dnf/vars; printf '[main]\nassumeyes=1\nskip_if_unavailable=0\n' >/etc/dnf/dnf.conf; rpm -i system.rpm");
        machine
    }

    pub fn tries(&self, script: &str) -> (bool, String) {
        let (passed, said) = self.0.run(script, &Variables::new());
        (passed, said[script.len() + 3..].to_owned())
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let (passed, said) = self.tries(script);
        assert!(passed, "{script}\n{said}");
        said
    }

    /// Runs the lines that `publish --json` gave for `manager`.
    pub fn follow(&self, report: &serde_json::Value, manager: &str) {
        let all = report["destinations"].as_array().unwrap().iter();
        let mut own =
            all.filter(|it| it["destination"].as_str().unwrap().ends_with(&format!("({manager})")));
        own.next().unwrap()["instructions"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|line| _ = self.sh(line.as_str().unwrap()));
    }

    /// The versions of acme that apt offers after an update, which must raise no complaint.
    #[track_caller]
    pub fn apt_offers(&self) -> Vec<String> {
        let said = self
            .sh("apt-get -qq --error-on=any update; apt-cache madison acme | cut -d'|' -f2 | sort");
        said.split_whitespace().map(String::from).collect()
    }

    #[track_caller]
    pub fn dnf_offers(&self) -> Vec<String> {
        let said = self
            .sh("dnf -q --refresh repoquery --arch x86_64 --qf '%{version}' acme 2>log || cat log");
        said.split_whitespace().map(String::from).collect()
    }
}
