//! After any seeded sequence of operations, a rerun gives the bytes of a fresh release.
//!
//! `TRUTH_SEED` picks other sequences, and `TRUTH_BINARY` tries another crossdock.

use std::path::PathBuf;

use super::projects::{self, Subject};
use crate::support::{Project, sh, tree};

/// Each operation is a shell line that runs in the present clone. `$N` is its number, `$R` is
/// random, and `..` holds the other clones, the saved caches, the tools and the variables.
const HISTORY: &[&str] = &[
    "git add -A; GIT_COMMITTER_DATE=\"@$((1800000000 + N)) +0000\" git commit -q --allow-empty -m $N; git branch b$N",
    "git add -A; git commit -q --allow-empty -m $N; git branch b$N; git tag v1.$N.0",
    "git reset -q --hard; git clean -qfd; git checkout -q $(git for-each-ref --format='%(refname:short)' refs/heads | pick)",
    "git reset -q --hard; git clean -qfd",
    "echo $N > README.md",
    "chmod $((R % 2 ? 755 : 644)) README.md",
    "git ls-files -z | xargs -0 touch -c -d @$((R % 2 ? 1 : 4000000000))",
];

const CACHES: &[&str] = &[
    "save",
    "save; clone; restore cp -r",
    "save; clone; restore cp -a",
    "clone; restore cp -a; find .crossdock -exec touch -h -d @$((R % 2 ? 1 : 4000000000)) {} +",
    "restore cp -r",
    "restore cp -a",
    // Over the one that is there.
    "cp -a --remove-destination $(ls -d ../saved/* | pick)/. .crossdock",
    "some | xargs -r rm",
    "some | xargs -r chmod -x",
    "for file in $(some); do printf x | dd of=$file bs=1 seek=$(($(stat -c %s $file) / 2)) conv=notrunc status=none; done",
    "rm -rf $(find .crossdock -maxdepth 1 | sort | pick)",
    "echo export CROSSDOCK_NO_WATCH=$((R % 3 == 0)) >> ../variables",
    "echo export GITHUB_RUN_ID=$N RUNNER_NAME=r$N UNRELATED_$N=1 >> ../variables",
];

const PRELUDE: &str = r#"
pick() { awk -v r=$R '{ line[NR] = $0 } END { print line[r % NR + 1] }'; }
some() { find .crossdock -type f | sort | awk -v r=$R '(NR + r) % 11 == 0'; }
save() { cp -a .crossdock ../saved/$N; ls -d ../saved/* | sort -V | head -n -6 | xargs rm -rf; }
restore() { rm -rf .crossdock; "$@" $(ls -d ../saved/* | pick) .crossdock; }
clone() {
    git add -A; git commit -q --allow-empty -m $N; git checkout -q -B b$N
    git clone -q . ../clone-$N; git -C ../clone-$N fetch -qu origin 'refs/heads/*:refs/heads/*'
    rm -rf ../before-last; [ ! -L ../last ] || mv $(readlink ../last) ../before-last
    ln -sfn $PWD ../last; cd ../clone-$N; ln -sfn $PWD ../here
}
# Rewrites a value with another of the same length, in place and under the old time.
quietly() { touch -r $1 ../time; sed "$2" $1 > ../text; cat ../text > $1; touch -r ../time $1; }
V=$(printf %04d $N)
"#;

/// Stands before a real tool, and runs the next pending action around the call that matters.
pub fn tool(real: &str, matters: &str) -> String {
    format!(
        "#!/bin/bash\nroot=$(dirname $0)/..\n\
         act() {{ mv $root/$1 $root/acting 2>/dev/null && (cd $root/here && . $root/acting); }}\n\
         case \"$*\" in {matters}) act before;; *) exec {real} \"$@\";; esac\n\
         {real} \"$@\"; status=$?\nact after\nexit $status\n"
    )
}

struct World {
    _project: Project,
    root: PathBuf,
    log: Vec<String>,
    compared: usize,
}

impl World {
    fn new(subject: &Subject) -> Self {
        let project = Project::new("");
        let root = project.dir.parent().unwrap().to_owned();
        project.sh("mkdir ../saved ../saved/0 ../tools; touch ../variables; ln -s $PWD ../here; echo 0 > README.md");
        (subject.write)(&project);
        // A damaged work folder may lack its own .gitignore.
        project.sh("printf '/.crossdock\\n*.local\\n' >> .gitignore");
        project.commit("first");
        Self { _project: project, root, log: Vec::new(), compared: 0 }
    }

    fn sh(&self, script: &str) -> String {
        let binary =
            std::env::var("TRUTH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_crossdock").into());
        let start =
            format!("cd -P here; ROOT={}; CROSSDOCK={binary}\n{PRELUDE}", self.root.display());
        sh(&self.root, &format!("N={}; R=0; {start}\n{script}", self.log.len()))
    }

    fn apply(&mut self, operation: &str, random: u32) {
        self.log.push(format!("R={random}; {operation}"));
        self.sh(&format!("mkdir -p .crossdock; {}", self.log.last().unwrap()));
    }

    /// Returns whether it passed.
    fn release(&self) -> bool {
        let script = "export PATH=$ROOT/tools:$PATH GOCACHE=$ROOT/go-cache; . ../variables
            sh -c 'echo $$ > ../pid; exec $0 release --explain' $CROSSDOCK > ../said 2>&1 && echo passed || true";
        self.sh(script).contains("passed")
    }

    /// `checkout` makes ../fresh, which is then released with no cache of the project's.
    fn compare(&mut self, checkout: &str) {
        self.sh(&format!(
            "rm -rf ../fresh ../fresh-go; {checkout}; cd ../fresh; [ ! -d ../go-std ] || cp -al ../go-std ../fresh-go
             export PATH=$ROOT/tools:$PATH GOCACHE=$ROOT/fresh-go; . ../variables; $CROSSDOCK release"
        ));
        let [rerun, fresh] = ["here/dist/", "fresh/dist"].map(|dir| tree(&self.root.join(dir)));
        assert!(rerun == fresh, "{}", self.story("the rerun differs from a fresh release"));
        self.compared += 1;
    }

    fn story(&self, what: &str) -> String {
        let said = self.sh("cat ../said; diff dist/manifest.json ../fresh/dist || true");
        let last = &self.log[self.log.len().saturating_sub(25)..];
        format!(
            "{what} after {} operations, ending in\n{}\n{said}",
            self.log.len(),
            last.join("\n")
        )
    }

    fn check(&mut self) {
        assert!(self.release(), "{}", self.story("the rerun failed"));
        self.compare(
            "mkdir ../fresh; { git ls-files -zco --exclude-standard; printf '.git\\0'; } \
            | tar -c --null -T - --ignore-failed-read | tar -xm -C ../fresh",
        );
    }

    /// Releases after `action`, which leaves an ignored file or something to do meanwhile.
    /// It may fail or be dirty, but what it calls clean must be.
    fn disturb(&mut self, edit: &str, action: &str, random: u32) {
        // Without a change, no tool would run.
        self.apply(
            &format!("{edit}; git add -A; git commit -q --allow-empty -m $N; {action}"),
            random,
        );
        let passed = self.release();
        self.sh("rm -f ../before ../after; find . -name '*.local' -delete");
        if passed && self.sh("cat dist/manifest.json").contains("\"dirty\": false") {
            self.compare("mkdir ../fresh; cp -a .git ../fresh; git -C ../fresh reset -q --hard");
        }
    }
}

fn run(subject: &Subject, operations: usize, seed: u64) {
    let seed = std::env::var("TRUTH_SEED").map_or(seed, |text| text.parse().unwrap());
    let (mut world, mut random) = (World::new(subject), fastrand::Rng::with_seed(seed));
    let Subject { edits, file, .. } = subject;
    let edit = format!("sed -i s/value_[0-9]*/value_$V/ {file}");
    let meanwhile = format!("sed -i s/value_[0-9]*/value_9$V/ {file}");
    let mut disturbances = vec![
        format!("echo \"{meanwhile}\" > ../after"),
        format!("echo \"{meanwhile}\" > ../before"),
        format!("echo \"{meanwhile}\" > ../before; echo \"{edit}\" > ../after"),
        "echo 'kill -9 $(cat ../pid)' > ../before".into(),
        "echo 'kill -9 $(cat ../pid)' > ../after".into(),
    ];
    disturbances.extend(subject.strays.iter().map(|file| format!("echo $N > {file}")));
    world.check();
    world.apply("save", 0);
    // Each kind is drawn as from a deck, so that a short run meets most of them.
    let mut decks: [Vec<String>; 4] = Default::default();
    while world.log.len() < operations {
        let kind = [0, 0, 0, 0, 1, 1, 2, 2, 2, 3][random.usize(..10)];
        if decks[kind].is_empty() {
            let own = |list: &[&str]| list.iter().map(|line| (*line).to_owned()).collect();
            decks[kind] =
                [own(edits), own(HISTORY), own(CACHES), disturbances.clone()][kind].clone();
            random.shuffle(&mut decks[kind]);
        }
        let (operation, number) = (decks[kind].pop().unwrap(), random.u32(..1_000_000));
        match kind {
            3 => world.disturb(&edit, &operation, number),
            _ => world.apply(&operation, number),
        }
        if kind == 3 || random.u8(..3) == 0 {
            world.check();
        }
    }
    world.check();
    eprintln!("{operations} operations, {} releases equal to fresh ones", world.compared);
}

#[test]
fn with_cargo() {
    run(&projects::CARGO, 24, 1);
}

#[test]
#[ignore = "needs Go"]
fn with_go() {
    run(&projects::GO, 14, 2);
}

#[test]
fn with_commands_and_hooks() {
    run(&projects::COMMANDS, 60, 3);
}

#[test]
#[ignore = "needs 15 minutes"]
fn slow_with_cargo() {
    run(&projects::CARGO, 400, 4);
}

#[test]
#[ignore = "needs Go, and 15 minutes"]
fn slow_with_go() {
    run(&projects::GO, 200, 5);
}

#[test]
#[ignore = "needs 3 minutes"]
fn slow_with_commands_and_hooks() {
    run(&projects::COMMANDS, 500, 6);
}
