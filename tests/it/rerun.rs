//! After any sequence of edits, a rerun gives the bytes of a fresh release.

use crate::support::{Project, tree};

/// Shell lines that each change one thing to `$N`.
const COMMON_EDITS: &[&str] = &[
    "echo $N > included.txt",
    // As `cp -p` and `tar x` leave it: new content with an old time.
    "echo $N > included.txt; touch -d 2001-01-01 included.txt",
    "echo $N > README.md",
    "sed -i \"s/flag_[0-9]*/flag_$N/\" release.yaml",
    "sed -i \"s/wrap: w[0-9]*/wrap: w$N/\" release.yaml",
    "git add -A; GIT_COMMITTER_DATE=\"@$((1800000000 + N)) +0000\" git commit -q --allow-empty -m $N",
    "git add -A; git commit -q --allow-empty -m $N; git tag v1.$N.0",
];

/// Makes every edit once, in a seeded order, a few between releases.
fn check(project: &Project, own_edits: &[&str], seed: u64) {
    project.write("included.txt", "0").write("README.md", "0").write("../env", "").commit("first");
    let mut random = fastrand::Rng::with_seed(seed);
    let mut edits = [COMMON_EDITS, own_edits].concat();
    random.shuffle(&mut edits);
    let release = "source ../env; $CROSSDOCK release";
    project.sh(release);
    for (n, edit) in edits.iter().enumerate() {
        project.sh(&format!("N={}; {edit}", n + 1));
        if random.u8(..4) == 0 && n + 1 < edits.len() {
            continue;
        }
        project.sh(&format!("{release}; rm -rf ../fresh ../work; export CROSSDOCK_WORK_DIR=../work; {release} --out ../fresh"));
        assert_eq!(
            tree(&project.path("dist")),
            tree(&project.path("../fresh")),
            "after {:#?}",
            &edits[..=n]
        );
    }
}

const HEAD: &str = "project: acme\ntargets: linux/amd64\narchives: {files: README.md, wrap: w0}\n";

#[test]
fn in_rust() {
    let project = Project::new(&format!(
        "{HEAD}binaries: {{cargo: acme, own_version: true, rustflags: '--cfg flag_0 -Cmetadata=flag_0', env: {{SET: set_0}}}}\n"
    ));
    project
        .write("Cargo.toml", "[package]\nname = 'acme'\nversion = '1.0.0'\nedition = '2024'\n")
        .write("data/0", "");
    project.write(
        "src/main.rs",
        r#"fn main() { println!("source_0 {:?}", (include_str!("../included.txt"), option_env!("OUTER"), env!("SET"), env!("MADE"), cfg!(configured))) }"#,
    );
    // It reads the version without declaring it, as many do.
    project.write(
        "build.rs",
        r#"fn main() {
            let (files, version) = (std::fs::read_dir("data").unwrap().count(), std::env::var("CROSSDOCK_VERSION").unwrap());
            println!("cargo::rerun-if-changed=data\ncargo::rustc-env=MADE={files} {version}");
        }"#,
    );
    project.sh("cargo generate-lockfile -q");
    let edits = [
        "sed -i s/source_0/source_$N/ src/main.rs",
        "sed -i s/set_0/set_$N/ release.yaml",
        "echo export OUTER=$N > ../env",
        "touch data/$N",
        "mkdir .cargo; echo \"build.rustflags = ['--cfg', 'configured']\" > .cargo/config.toml",
        "printf '[profile.release]\\npanic = \"abort\"\\n' >> Cargo.toml",
        "for f in .crossdock/cargo/*/*/release/acme; do printf x >> $f; done",
    ];
    check(&project, &edits, 1);
}

#[test]
#[ignore = "needs Go"]
fn in_go() {
    let project = Project::new(&format!(
        "{HEAD}binaries: {{go: ., stamp: main.version, ldflags: -X main.flag=flag_0}}\n"
    ));
    project
        .write("go.mod", "module example.com/acme\n\ngo 1.22\n")
        .write("data/deep/0", "")
        .write("lib/lib.go", "package lib\n\nvar Text = \"lib_0\"\n");
    project.write("tagged.go", "//go:build extra\n\npackage main\n\nfunc init() { println(\"extra\") }\n").write(
        "main.go",
        "package main\n\nimport (\"embed\"; \"example.com/acme/lib\")\n\n//go:embed included.txt data\nvar files embed.FS\nvar version, flag string\n\n\
         func main() { text, _ := files.ReadFile(\"included.txt\"); println(version, flag, text, lib.Text) }\n",
    );
    let edits = [
        "sed -i s/lib_0/lib_$N/ lib/lib.go",
        "echo 'package lib; func init() { println() }' > lib/new.go",
        "touch data/deep/$N",
        "echo export GOFLAGS=-tags=extra > ../env",
        "sed -i 's/go 1.22/go 1.21/' go.mod",
        "for f in .crossdock/go/*/acme; do printf x >> $f; done",
    ];
    check(&project, &edits, 2);
}
