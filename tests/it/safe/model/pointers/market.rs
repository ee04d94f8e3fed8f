//! All the places that one project publishes to, from empty to full.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use serde_json::Value;

use super::super::machine::{Machine, Mishap};
use super::expected::Deed;
use super::releases::{ALL_TARGETS, OLD_SETTINGS, Releases, settings};
use crate::support::daemon::{Daemon, printed};
use crate::support::gitea::Gitea;
use crate::support::indexes::{pypiserver, verdaccio};
use crate::support::loopback::{Server, call};
use crate::support::proxy::Proxy;
use crate::support::registry::{Kind, Registry};
use crate::support::webdav::WebDav;
use crate::support::{Run, sh, tree, web};

/// What a market has beside the folder of files.
#[derive(Clone, Copy)]
pub struct Kinds {
    /// apt and dnf.
    pub repositories: bool,
    /// npm and a Python index.
    pub indexes: bool,
    pub images: bool,
    /// A formula and a Scoop manifest that are pushed, and a cask and winget by pull request.
    pub taps: bool,
}

impl Kinds {
    pub const NONE: Self = Self { repositories: false, indexes: false, images: false, taps: false };
}

/// Those that all markets share.
pub struct Servers {
    webdav: WebDav,
    pub registry: Registry,
    gitea: Option<Gitea>,
}

impl Servers {
    pub fn start(markets: &[Kinds]) -> Self {
        let gitea = markets.iter().any(|kinds| kinds.taps).then(Gitea::start);
        Self { webdav: WebDav::start(&[]), registry: Registry::start(Kind::Open), gitea }
    }
}

pub struct Indexes {
    pub pypi: Proxy,
    pub npm: Proxy,
    token: String,
    _running: [(Daemon, tempfile::TempDir); 2],
}

pub struct Market<'a> {
    pub releases: &'a Releases,
    pub servers: &'a Servers,
    pub kinds: Kinds,
    pub name: String,
    /// Where the files are, and where users reach them.
    pub folder: PathBuf,
    pub url: String,
    /// Set where crossdock writes to the folder itself, and not through WebDAV.
    own_server: Option<Server>,
    pub indexes: Option<Indexes>,
    /// By the settings of the 1.0 branch, the folder takes only the archives. So the manifests of that
    /// series tell of no wheels and npm packages.
    has_old_branch: bool,
    /// How many yanks and undos have run. They come from the two branches in turn.
    yanks: AtomicUsize,
    has_second_key: bool,
    has_wrong_clock: bool,
    /// How many requests the undisturbed runs have sent.
    lengths: Mutex<Vec<usize>>,
    pub dir: tempfile::TempDir,
}

fn binary() -> String {
    std::env::var("SAFE_BINARY").unwrap_or(env!("CARGO_BIN_EXE_crossdock").into())
}

impl<'a> Market<'a> {
    pub fn new(releases: &'a Releases, servers: &'a Servers, kinds: Kinds, seed: u64) -> Self {
        let name = format!("market{seed}");
        let dir = tempfile::tempdir().unwrap();
        let mut folder = servers.webdav.root.join(&name);
        let mut url = format!("{}/{name}", servers.webdav.url);
        let mut own_server = None;
        if seed.is_multiple_of(3) {
            folder = dir.path().join("site");
            std::fs::create_dir_all(folder.join("channels/nightly")).unwrap();
            url.clone_from(&own_server.insert(web::serve(&folder, 404)).url);
        }
        let indexes = kinds.indexes.then(|| {
            let (pypi_daemon, pypi, pypi_dir) = pypiserver();
            let (npm_daemon, npm, token, npm_dir) = verdaccio();
            Indexes { pypi, npm, token, _running: [(pypi_daemon, pypi_dir), (npm_daemon, npm_dir)] }
        });
        let market = Self {
            releases,
            servers,
            kinds,
            name,
            folder,
            url,
            own_server,
            indexes,
            yanks: AtomicUsize::new(0),
            has_old_branch: !kinds.repositories && !kinds.taps && seed % 4 >= 2,
            has_second_key: false,
            has_wrong_clock: false,
            lengths: Mutex::new(vec![60]),
            dir,
        };
        if kinds.taps {
            market.gitea().create(&market.name);
            sh(
                market.dir.path(),
                &format!(
                    "git init -q --bare tap; git clone -q {} proposals",
                    market.forge_repository()
                ),
            );
        }
        market.configure();
        market
    }

    pub fn gitea(&self) -> &Gitea {
        self.servers.gitea.as_ref().unwrap()
    }

    fn forge_repository(&self) -> String {
        let Gitea { url, token, .. } = self.gitea();
        format!("{}/acme/{}.git", url.replace("//", &format!("//acme:{token}@")), self.name)
    }

    pub fn is_folder(&self) -> bool {
        self.own_server.is_some()
    }

    fn configure(&self) {
        let Self { name, url, kinds, .. } = self;
        let mut place = match self.is_folder() {
            true => format!("dir: '{}'", self.folder.display()),
            false => format!("http: '{{{{ env.PLACE }}}}/{name}'"),
        };
        let mut text = settings(&ALL_TARGETS, "");
        text = text.replace("linux/arm64", "{target: linux/arm64, since: 9.0.0}");
        text = text.replace("windows/amd64", "{target: windows/amd64, since: 1.1.0}");
        // `SAFE_BINARY` may be from before these two keys.
        let is_current = printed(Command::new(binary()).arg("schema")).contains("retired");
        if is_current {
            text += "retired: [linux/arm64]\n";
        }
        if kinds.repositories {
            place += ", apt: true, dnf: true";
        }
        if kinds.repositories && is_current {
            let [new, old] =
                if self.has_second_key { ["second", "first"] } else { ["first", "second"] };
            place += &format!(", key: ../{new}.key, former_keys: [../{old}.key]");
        }
        text += &format!("publish:\n- {{{place}, url: '{url}'}}\n");
        if kinds.images {
            text += &format!("- registry: '{{{{ env.REGISTRY }}}}/{name}'\n");
        }
        if kinds.indexes {
            text += "- pypi: '{{ env.PYPI }}'\n- npm: '{{ env.NPM }}'\n";
        }
        if kinds.taps {
            let pushed = format!("repository: '{}'", self.dir.path().join("tap").display());
            let proposed = "repository: '{{ env.PROPOSALS }}', pull_request: {forge: gitea}";
            text += &format!(
                "homebrew: {{{pushed}}}\nscoop: {{{pushed}}}\ncasks: {{{proposed}}}\nwinget: {{{proposed}, publisher: Acme}}\n"
            );
        }
        let narrow = text.replace(", url: '", ", only: [acme], url: '");
        self.releases.project.write("release.yaml", text).write(OLD_SETTINGS, narrow);
    }

    pub fn change_key(&mut self) {
        self.has_second_key ^= true;
        self.configure();
    }

    pub fn with_wrong_clock(&mut self, work: impl FnOnce(&Self)) {
        self.has_wrong_clock = true;
        work(self);
        self.has_wrong_clock = false;
    }

    pub fn machine(&self) -> Machine {
        let mut machine =
            Machine::new(Some(&self.servers.webdav.url), &self.servers.registry.url());
        if let Some(Indexes { pypi, npm, .. }) = &self.indexes {
            machine
                .others
                .extend([("PYPI", Proxy::before(&pypi.url)), ("NPM", Proxy::before(&npm.url))]);
        }
        if self.kinds.taps {
            machine.others.push(("FORGE", Proxy::before(&self.gitea().url)));
        }
        machine
    }

    fn command(&self, machine: &Machine, words: &str) -> Command {
        let project = &self.releases.project;
        let mut command = Command::new(binary());
        command.args(words.split(' ')).current_dir(&project.dir).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("PACKAGE_KEY", project.path("../first.key")).env("PYPI_TOKEN", "pypi-secret");
        command.envs(self.indexes.iter().map(|indexes| ("NPM_TOKEN", &indexes.token)));
        if let Some((_, forge)) = machine.others.iter().find(|(name, _)| *name == "FORGE") {
            let host = |url: &str| url.trim_start_matches("http://").to_owned();
            command.env(
                "PROPOSALS",
                self.forge_repository().replace(&host(&self.gitea().url), &host(&forge.url)),
            );
        }
        if self.has_wrong_clock {
            command.env("LD_PRELOAD", project.path("../clock.so"));
        }
        command
    }

    pub fn run(
        &self,
        machine: &Machine,
        deed: Deed,
        mishap: Mishap,
        delays: Option<u64>,
    ) -> (Run, bool) {
        let images = if self.kinds.images { " --images" } else { "" };
        let mut words = match deed {
            Deed::Publish(version) => format!("publish --out ../out/{version}"),
            Deed::Yank(version) => format!("yank {version}"),
            Deed::Undo(version) => format!("yank {version} --undo"),
            Deed::Backfill(version) => {
                format!("backfill --publish --version {version} --target linux/arm64{images}")
            }
            Deed::Night(number) => {
                format!("publish --channel nightly --keep 2 --out ../out/night-{number}")
            }
        };
        let is_from_old_branch = match deed {
            Deed::Publish(version) | Deed::Backfill(version) => version.starts_with("1.0."),
            Deed::Yank(_) | Deed::Undo(_) => self.yanks.fetch_add(1, Relaxed).is_multiple_of(2),
            Deed::Night(_) => false,
        };
        if self.has_old_branch && is_from_old_branch {
            words += &format!(" --config {OLD_SETTINGS}");
        }
        let mut folders = Vec::new();
        if self.is_folder() {
            let below =
                ["", "channels/nightly", "dists/stable", "repodata"].map(|it| self.folder.join(it));
            folders.extend(below.into_iter().filter(|folder| folder.is_dir()));
        }
        let (run, is_struck) = machine.run(self.command(machine, &words), mishap, delays, folders);
        assert!(!run.stderr.contains("panicked"), "{}", run.stderr);
        if !is_struck {
            let others = machine.others.iter().map(|(_, proxy)| proxy);
            let proxies = machine.place.iter().chain([&machine.registry]).chain(others);
            self.lengths.lock().unwrap().push(proxies.map(|it| it.take_requests().len()).sum());
        }
        (run, is_struck)
    }

    pub fn usual_length(&self, random: &mut Rng) -> usize {
        let lengths = self.lengths.lock().unwrap();
        lengths[random.usize(..lengths.len())]
    }

    pub fn audit(&self, machine: &Machine) -> Run {
        let mut command = self.command(machine, "audit --quick");
        let log = self.dir.path().join("audit.log");
        command.stdout(std::fs::File::create(&log).unwrap());
        let (mut run, _) = machine.run(command, Mishap::None, None, Vec::new());
        run.stderr += &std::fs::read_to_string(log).unwrap();
        run
    }

    /// Deletes files that clients read, and at times a ledger with them. Returns their names.
    pub fn lose(&self, random: &mut Rng) -> Vec<String> {
        let read = |name: &str| std::fs::read_to_string(self.folder.join(name)).unwrap();
        let state =
            read("repodata/mirrorlist").trim().rsplit_once("/repodata/").unwrap().1.to_owned();
        let repomd = read("repodata/repomd.xml");
        let primary = repomd.split("href=\"").nth(1).unwrap().split('"').next().unwrap();
        let packages = "dists/stable/main/binary-amd64/Packages.gz";
        let by_hash = format!(
            "dists/stable/main/binary-amd64/by-hash/SHA256/{}",
            tree(&self.folder)[packages]
        );
        let own_repomd = format!("repodata/{state}repodata/repomd.xml");
        let choices: [&[&str]; 11] = [
            &["dists/stable/InRelease"],
            &[
                "dists/stable/InRelease",
                "dists/stable/Release",
                "dists/stable/crossdock-ledger.asc",
            ],
            &[packages, &by_hash],
            &["repodata/repomd.xml"],
            &["repodata/repomd.xml", "repodata/repomd.xml.asc", "repodata/crossdock-ledger.asc"],
            &["repodata/mirrorlist"],
            &[primary],
            &[&own_repomd],
            &["acme-key.asc"],
            &["acme.repo"],
            &["acme-latest-version"],
        ];
        let names = choices[random.usize(..choices.len())];
        for name in names {
            match self.is_folder() {
                true => std::fs::remove_file(self.folder.join(name)).unwrap(),
                false => {
                    assert_eq!(call("DELETE", &format!("{}/{name}", self.url), &[], &[]).0, 204)
                }
            }
        }
        names.iter().map(|name| name.to_string()).collect()
    }

    /// The branches that have an open pull request, once the forge has caught up with the last push.
    pub fn open_requests(&self) -> Vec<String> {
        let branches = sh(self.dir.path(), "cd proposals; git fetch -qp; git branch -r");
        for _ in 0..100 {
            let mut heads = Vec::new();
            for page in 1.. {
                let route = format!("/repos/acme/{}/pulls?state=open&page={page}", self.name);
                let requests = self.gitea().api("GET", &route, &Value::Null);
                let Some(requests) = requests.as_array().filter(|it| !it.is_empty()) else { break };
                heads.extend(
                    requests.iter().map(|it| it["head"]["ref"].as_str().unwrap().to_owned()),
                );
            }
            if heads.iter().all(|head| branches.contains(&format!("origin/{head}\n"))) {
                return heads;
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        panic!("a pull request stays open without its branch");
    }

    /// Leaves the clone `proposals` as it would be with all open pull requests merged, and gives those.
    pub fn try_merging(&self) -> Vec<String> {
        let heads = self.open_requests();
        let picks = String::from_iter(
            heads
                .iter()
                .map(|it| format!("; git merge --squash origin/{it} >&2; git commit -qm Merged")),
        );
        sh(self.dir.path(), &format!("cd proposals; git reset -q --hard origin/main{picks}"));
        heads
    }

    /// As the repository's owner, who may leave the branches. Of two for one cask, which a run that broke
    /// off leaves, none is merged.
    pub fn merge_pull_requests(&self, leaves_branches: bool) {
        if self.open_requests().iter().filter(|head| head.contains("/cask/")).count() > 1 {
            return;
        }
        let heads = self.try_merging();
        println!("{}: merging {heads:?}", self.name);
        let mut deletions = String::from_iter(heads.iter().map(|head| format!(" :{head}")));
        if leaves_branches {
            deletions.clear();
            let route = format!("/repos/acme/{}/pulls", self.name);
            for request in self
                .gitea()
                .api("GET", &format!("{route}?state=open"), &Value::Null)
                .as_array()
                .unwrap()
            {
                self.gitea().api(
                    "PATCH",
                    &format!("{route}/{}", request["number"]),
                    &serde_json::json!({"state": "closed"}),
                );
            }
        }
        sh(self.dir.path(), &format!("cd proposals; git push -q origin HEAD:main{deletions}"));
        self.open_requests();
    }
}
