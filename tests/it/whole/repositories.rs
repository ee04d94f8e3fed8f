//! apt and dnf repositories that projects share, that change their key, and that lose files. The
//! seeded test has the rest.

use super::{BOTH, LINUX, MAINTAINER, beta, configure, crossdock, release_next};
use crate::linux::{UserMachine, key};
use crate::support::loopback::Server;
use crate::support::{Project, run, tree, web};

struct Shop {
    project: Project,
    server: Server,
}

impl Shop {
    /// Its keys are ../old.key and ../new.key.
    fn new() -> Self {
        let project = Project::new("");
        ["old", "new"].iter().for_each(|name| key(&project, name, "ed25519"));
        Self { server: web::serve(&project.path("../site"), 404), project }
    }

    /// `package_key` is the packages' key, if they have one, and `entry` ends the destination's entry.
    fn settings(&self, package_key: Option<&str>, entry: &str) -> String {
        let top = self.project.path("..");
        let key = package_key.map_or(String::new(), |name| format!("key: ../{name}.key"));
        let text = format!(
            "packages: {{formats: [deb, rpm], {MAINTAINER}, {key}}}\npublish: {{dir: ../site, dnf: true, {entry}}}"
        );
        text.replace("../", &format!("{}/", top.display()))
            .replace("URL", &format!("url: '{}'", self.server.url))
    }

    #[track_caller]
    fn publish(&self, version: &str, settings: &str) -> serde_json::Value {
        crossdock(release_next(&self.project, &LINUX, version, settings), "publish --json")
            .ok()
            .json()
    }

    fn user(&self, report: &serde_json::Value) -> UserMachine {
        let machine = UserMachine::with_dnf(&self.project);
        ["apt", "dnf"].iter().for_each(|manager| machine.follow(report, manager));
        machine
    }
}

#[test]
#[ignore = "needs gpg, rpmbuild and the runner's files"]
fn a_new_key_keeps_every_projects_users_and_old_rpms() {
    let shop = Shop::new();
    let user = shop.user(&shop.publish("1.0.0", &shop.settings(Some("old"), "URL, apt: true")));
    crossdock(&beta(&shop.settings(Some("old"), "apt: true")), "publish").ok();
    let mirrors =
        shop.project.read("../site/repodata/mirrorlist") + &shop.project.read("../site/beta.repo");
    assert!(mirrors.starts_with(&shop.server.url) && !mirrors.contains("file:"), "{mirrors}");

    release_next(&shop.project, &LINUX, "1.1.0", &shop.settings(Some("new"), "URL, apt: true"));
    crossdock(&shop.project, "publish").fails(1, &["former_keys"]);
    configure(
        &shop.project,
        &LINUX,
        &shop.settings(Some("new"), "URL, apt: true, former_keys: [../old.key]"),
    );
    crossdock(&shop.project, "publish").ok();
    assert_eq!([user.apt_offers(), user.dnf_offers()], [["1.0.0", "1.1.0"]; 2]);
    assert_eq!(user.sh("dnf -q upgrade acme >log 2>&1; acme"), "acme 1.1.0\n");

    // As from a branch that was made before the change.
    release_next(&shop.project, &LINUX, "1.0.1", &shop.settings(Some("old"), "URL, apt: true"));
    crossdock(&shop.project, "publish").fails(1, &["its key has changed"]);

    // Once the secret half is gone, users need the new key, whichever project they came by.
    let report = shop
        .publish("1.2.0", &shop.settings(Some("new"), "URL, apt: true, former_keys: [../old.pub]"));
    assert!(!user.tries("apt-get -qq --error-on=any update").0);
    user.sh(&format!("curl -fsS -o /etc/apt/keyrings/acme.asc {}/beta-key.asc", shop.server.url));
    assert_eq!(user.apt_offers(), ["1.0.0", "1.1.0", "1.2.0"]);
    assert_eq!(
        shop.user(&report).sh("dnf -q downgrade acme-1.0.0 >log 2>&1; acme"),
        "acme 1.0.0\n"
    );
    crossdock(&shop.project, "audit").ok();
}

#[test]
#[ignore = "needs gpg"]
fn an_audit_finds_a_repo_file_that_leads_elsewhere() {
    let shop = Shop::new();
    shop.publish("1.0.0", &shop.settings(Some("old"), "URL"));
    shop.project.sh("sed -i 's/=6h/=1h/; s/^enabled=/enabled = /' ../site/acme.repo");
    crossdock(&shop.project, "audit").ok();
    shop.project.sh("sed -i 's|/repodata/|/old/|' ../site/acme.repo");
    let said = crossdock(&shop.project, "audit").fails(1, &[]).stdout;
    assert!(said.contains("acme.repo lacks `mirrorlist="), "{said}");
    crossdock(&shop.project, "publish").ok();
    crossdock(&shop.project, "audit").ok();
}

#[test]
#[ignore = "needs gpg"]
fn no_backfill_or_unsigned_package_switches_the_check_of_signatures_off() {
    let shop = Shop::new();
    let checks = || shop.project.read("../site/acme.repo").contains("\ngpgcheck=1\n");
    let unsigned = shop.settings(None, "URL, key: ../old.key");
    shop.project.vendor(&BOTH, &["acme"], "1.0.0");
    shop.publish("1.0.0", &unsigned);
    assert!(!checks());
    let signed = shop.settings(Some("old"), "URL");
    shop.publish("1.1.0", &signed);
    crossdock(configure(&shop.project, &BOTH, &signed), "backfill --publish --version 1.0.0").ok();
    assert!(
        checks() && shop.project.sh("zcat ../site/repodata/*primary.xml.gz").contains("aarch64")
    );
    shop.publish("1.0.1", &unsigned);
    assert!(checks());
    crossdock(release_next(&shop.project, &LINUX, "1.2.0", &unsigned), "publish")
        .fails(1, &["would refuse"]);
    assert!(checks() && !shop.project.path("../site/acme-1.2.0-manifest.json").exists());
}

#[test]
#[ignore = "needs gpg, rpmbuild and the runner's files"]
fn lists_that_are_lost_for_good_are_made_anew_only_when_asked() {
    let shop = Shop::new();
    let settings = shop.settings(Some("old"), "URL, apt: true");
    let user = shop.user(&shop.publish("1.0.0", &settings));
    shop.project.sh("rm -r ../site/dists ../site/repodata");
    // This needs no release.yaml.
    shop.project.sh("cd ..; ! $CROSSDOCK verify --from site 2>log; grep -q '(apt): .*Packages is missing' log; grep -q '(dnf)' log");
    release_next(&shop.project, &LINUX, "1.1.0", &settings);
    crossdock(&shop.project, "publish").fails(1, &["is missing", "--trust-unsigned"]);
    crossdock(&shop.project, "publish --trust-unsigned").ok();
    assert_eq!([user.apt_offers(), user.dnf_offers()], [["1.0.0", "1.1.0"]; 2]);
    crossdock(&shop.project, "verify --from ../site").ok();
}

#[test]
#[ignore = "needs gpg and cc"]
fn one_components_lists_outlive_the_others_changes() {
    let shop = Shop::new();
    let other = beta(&shop.settings(Some("old"), "URL, apt: {component: extra}"));
    crossdock(&other, "publish").ok();
    let lists = || tree(&shop.project.path("../site/dists/stable/extra"));
    let before = lists();
    let settings = shop.settings(Some("old"), "URL, apt: true");
    shop.publish("1.0.0", &settings);
    shop.publish("1.1.0", &settings);
    release_next(&shop.project, &LINUX, "1.2.0", &settings);
    let clock = crate::support::programs::fast_clock(&shop.project);
    crate::support::run(shop.project.command(&["publish"]).env("LD_PRELOAD", clock)).ok();
    assert_eq!(lists(), before);
    assert_eq!(
        shop.project.sh("ls ../site/dists/stable/main/binary-amd64/by-hash/SHA256 | wc -l"),
        "2\n"
    );
}

#[test]
#[ignore = "needs gpg, rpmbuild and the runner's files"]
fn a_new_subkey_keeps_apts_users() {
    let shop = Shop::new();
    let settings = shop.settings(Some("old"), "URL, apt: true");
    let user = shop.user(&shop.publish("1.0.0", &settings));
    shop.project.sh(
        "cd ..; export GNUPGHOME=$PWD/old
         gpg -q --batch --passphrase '' --quick-add-key $(gpg -k | grep -Eo '[0-9A-F]{40}') ed25519 sign never
         gpg -a --export-secret-keys >old.key; gpgconf --kill all",
    );
    shop.publish("1.1.0", &settings);
    assert_eq!(user.apt_offers(), ["1.0.0", "1.1.0"]);
}

#[test]
#[ignore = "needs gpg"]
fn an_old_address_a_dropped_epoch_and_a_total_loss_are_noticed() {
    let shop = Shop::new();
    let moved = web::serve(&shop.project.path("../site"), 404);
    let theirs = "[acme-source]\nbaseurl=https://example.com\n";
    let old = shop.settings(Some("old"), "URL").replace("formats:", "epoch: 1, formats:");
    let new = old.replace(&shop.server.url, &moved.url);
    shop.publish("1.0.0", &old);
    shop.project.write("../site/acme.repo", shop.project.read("../site/acme.repo") + theirs);
    assert!(
        crossdock(configure(&shop.project, &LINUX, &new), "audit")
            .fails(1, &[])
            .stdout
            .contains("it leads users to")
    );
    shop.publish("2.0.0", &new);
    shop.publish("1.0.1", &old);
    crossdock(&shop.project, "yank 1.0.1").ok();
    let settings = shop.project.read("../site/acme.repo");
    assert!(settings.contains(&moved.url) && settings.ends_with(theirs), "{settings}");
    release_next(&shop.project, &LINUX, "2.1.0", &new.replace("epoch: 1, ", ""));
    crossdock(&shop.project, "publish").fails(1, &["`epoch: 1` again"]);

    shop.project.sh("cd ../site; rm -r repodata crossdock-ledger-* acme.repo");
    assert!(
        crossdock(&shop.project, "audit").fails(1, &[]).stdout.contains("and so are its ledgers")
    );
    crossdock(release_next(&shop.project, &LINUX, "2.2.0", &new), "publish")
        .fails(1, &["--trust-unsigned"]);
}

#[test]
#[ignore = "needs gpg"]
fn a_lost_repository_beside_another_does_not_pass_for_a_new_one() {
    let shop = Shop::new();
    shop.publish("1.0.0", &shop.settings(Some("old"), "URL"));
    let both = shop.settings(Some("old"), "apt: true, URL");
    shop.publish("1.1.0", &both);
    shop.project.sh("cd ../site; rm -r dists crossdock-ledger-dists-*");
    crossdock(release_next(&shop.project, &LINUX, "1.2.0", &both), "publish")
        .fails(1, &["--trust-unsigned"]);
    crossdock(&shop.project, "publish --trust-unsigned").ok();
    let list = shop.project.read("../site/dists/stable/main/binary-amd64/Packages");
    assert!(list.contains("Version: 1.1.0") && list.contains("Version: 1.2.0"), "{list}");
}

#[test]
#[ignore = "needs gpg"]
fn a_yank_and_its_undo_reach_the_suite_that_has_the_version() {
    for (theirs, folder) in [("lts", "lts/main"), ("{component: old}", "stable/old")] {
        let shop = Shop::new();
        let main = shop.settings(Some("old"), "apt: true, URL");
        let branch = main.replace("apt: true", &format!("apt: {theirs}"));
        let has_hotfix = |folder: &str| {
            let list = shop.project.read(&format!("../site/dists/{folder}/binary-amd64/Packages"));
            list.contains("Version: 1.0.1")
        };
        shop.publish("1.0.0", &branch);
        shop.publish("2.0.0", &main);
        shop.publish("1.0.1", &branch);
        shop.project.sh("cp -r ../site/dists ../before");
        configure(&shop.project, &LINUX, &main);
        crossdock(&shop.project, "yank 1.0.1").ok();
        assert!(!has_hotfix(folder), "{theirs}");
        crossdock(&shop.project, "yank 1.0.1 --undo").ok();
        assert!(has_hotfix(folder) && !has_hotfix("stable/main"), "{theirs}");

        crossdock(&shop.project, "yank 1.0.1").ok();
        shop.project.sh("rm -r ../site/dists; mv ../before ../site/dists");
        let said = crossdock(&shop.project, "audit").fails(1, &[]).stdout;
        assert!(said.contains(&format!("dists/{folder} still lists the yanked")), "{said}");
    }
}

#[test]
#[ignore = "needs gpg"]
fn a_yank_finds_another_suite_where_the_server_cannot_list() {
    let shop = Shop::new();
    let at_server = |suite: &str| {
        let place = format!("http: '{}', token_env: TOKEN", shop.server.url);
        let folder = format!("dir: {}/site", shop.project.path("..").display());
        shop.settings(Some("old"), &format!("apt: {suite}, URL")).replace(&folder, &place)
    };
    let with_token =
        |words: &[&str]| run(shop.project.command(words).env("TOKEN", web::TOKEN)).ok();
    shop.project.sh("mkdir ../site");
    for (version, suite) in [("1.0.0", "lts"), ("1.0.1", "lts"), ("2.0.0", "current")] {
        release_next(&shop.project, &LINUX, version, &at_server(suite));
        with_token(&["publish"]);
    }
    with_token(&["yank", "1.0.1"]);
    let list = shop.project.read("../site/dists/lts/main/binary-amd64/Packages");
    assert!(list.contains("Version: 1.0.0") && !list.contains("Version: 1.0.1"), "{list}");
}

#[test]
#[ignore = "needs gpg"]
fn an_undo_and_an_audit_leave_a_version_in_its_own_suite() {
    let shop = Shop::new();
    for (version, suite) in [("2.0.0", "v2"), ("1.0.0", "v1"), ("3.0.0", "v3"), ("1.0.1", "v1")] {
        shop.publish(version, &shop.settings(Some("old"), &format!("apt: {suite}, URL")));
    }
    let listed =
        || shop.project.sh("cd ../site/dists; grep ^Version: v*/main/binary-amd64/Packages");
    let before = listed();
    for words in ["audit", "yank 2.0.0", "audit", "yank 2.0.0 --undo", "audit"] {
        crossdock(&shop.project, words).ok();
    }
    assert_eq!(listed(), before);
}

#[test]
#[ignore = "needs gpg"]
fn a_backfill_lists_no_version_in_another_series_suite() {
    let shop = Shop::new();
    let in_suite = |suite: &str| shop.settings(Some("old"), &format!("apt: {suite}, URL"));
    for (version, suite) in [("1.0.0", "v1"), ("2.0.0", "v2")] {
        shop.project.vendor(&BOTH, &["acme"], version);
        shop.publish(version, &in_suite(suite));
    }
    let said =
        crossdock(configure(&shop.project, &BOTH, &in_suite("v2")), "backfill --publish").ok();
    assert!(said.stdout.contains("another apt suite"), "{}", said.stdout);
    let listed = "cd ../site/dists; grep ^Version: v*/main/binary-arm64/Packages /dev/null";
    assert_eq!(shop.project.sh(listed), "v2/main/binary-arm64/Packages:Version: 2.0.0\n");
}

#[test]
#[ignore = "needs gpg"]
fn an_older_branch_can_neither_outrank_the_latest_nor_yank_past_a_repository() {
    let shop = Shop::new();
    let main = shop.settings(Some("old"), "apt: true, URL");
    shop.publish("2.0.0", &main);
    release_next(&shop.project, &LINUX, "1.0.1", &main.replace("formats:", "epoch: 1, formats:"));
    crossdock(&shop.project, "publish").fails(1, &["by its epoch 1"]);

    configure(&shop.project, &LINUX, &shop.settings(Some("old"), "URL"));
    crossdock(&shop.project, "yank 2.0.0").fails(1, &["(apt): it still lists the yanked"]);
    assert!(crossdock(&shop.project, "audit").fails(1, &[]).stdout.contains("still lists"));
    crossdock(configure(&shop.project, &LINUX, &main), "yank 2.0.0").ok();

    configure(&shop.project, &LINUX, &shop.settings(Some("old"), "URL"));
    crossdock(&shop.project, "yank 2.0.0 --undo").fails(1, &["(apt)", "has that repository"]);
}

/// The peak memory of a publish, in kB.
fn peak_of_publish(project: &Project) -> usize {
    let script = "import resource, subprocess, sys\n\
        subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n\
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
    project
        .write("../peak.py", script)
        .sh("python3 ../peak.py $CROSSDOCK publish --trust-unsigned")
        .trim()
        .parse()
        .unwrap()
}

#[test]
#[ignore = "needs gpg and Python"]
fn slow_a_hundred_thousand_packages_take_little_memory() {
    let shop = Shop::new();
    let settings = shop.settings(Some("old"), "URL, apt: true");
    shop.publish("1.0.0", &settings);
    let multiply = r#"
import glob, gzip, hashlib, os, re
os.chdir("../site")
digest = lambda data: hashlib.sha256(data).hexdigest()
def many(text, own):
    return "".join(text.replace("acme", f"other{n}").replace(own, digest(b"%d" % n)) for n in range(100000))
index = "main/binary-amd64/Packages"
one = open("dists/stable/" + index).read()
text = (one + many(one.replace("Description:", "Long: " + "word " * 120 + "\nDescription:"), re.search("SHA256: (.*)", one)[1])).encode()
open("dists/stable/" + index, "wb").write(text)
open("dists/stable/Release", "w").write(f"Suite: stable\nSHA256:\n {digest(text)} {len(text)} {index}\n")
os.remove("dists/stable/InRelease")
entries = ""
for kind in ["primary", "filelists", "other"]:
    xml = gzip.open(glob.glob(f"repodata/*-{kind}.xml.gz")[0], "rt").read()
    one = re.search("<package .*</package>\n", xml, re.S)[0]
    packed = gzip.compress(xml.replace(one, one + many(one, re.search("[0-9a-f]{64}", one)[0])).encode(), 1)
    open(f"repodata/{kind}.gz", "wb").write(packed)
    entries += f'<data type="{kind}"><checksum type="sha256">{digest(packed)}</checksum><location href="repodata/{kind}.gz"/></data>'
open("repodata/repomd.xml", "w").write(f"<repomd>{entries}</repomd>")
"#;
    shop.project.write("../multiply.py", multiply).sh("python3 ../multiply.py");
    let peak = peak_of_publish(release_next(&shop.project, &LINUX, "1.1.0", &settings));
    println!("{peak} kB");
    assert!(peak < 300_000, "{peak} kB");
    let count = "cd ../site; grep -c ^Package: dists/stable/main/binary-amd64/Packages; zcat $(grep -o 'repodata/[^\"]*primary.xml.gz' repodata/repomd.xml) | grep -c '^<package '";
    assert_eq!(shop.project.sh(count), "100002\n100002\n");
}

#[test]
#[ignore = "needs gpg and rpmbuild"]
fn an_audit_passes_after_the_yank_of_a_repositorys_first_version() {
    let shop = Shop::new();
    let settings = shop.settings(Some("old"), "URL, apt: true");
    shop.publish("1.0.0", &settings.replace("dnf: true,", "").replace(", apt: true", ""));
    shop.publish("1.1.0", &settings);
    crossdock(&shop.project, "yank 1.1.0").ok();
    crossdock(&shop.project, "audit").ok();
}
