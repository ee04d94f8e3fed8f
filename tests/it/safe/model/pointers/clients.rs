//! Real clients, which say what they get. One is run again whenever what it reads has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use serde_json::Value;

use super::expected::{Expected, is_stable};
use super::market::{Indexes, Kinds, Market};
use super::releases::{Releases, VERSIONS, has_windows, is_hotfix};
use crate::linux::UserMachine;
use crate::support::daemon::printed;
use crate::support::indexes::user;
use crate::support::loopback::{get, sha256};
use crate::support::{sh, tree};

pub struct Clients {
    debian: Option<UserMachine>,
    /// What each client said, by its name and the digest of what it read.
    answers: BTreeMap<(String, String), String>,
}

/// Compares what clients get with the model.
struct Judge<'a> {
    expected: &'a Expected,
    /// No run has broken off without being run again.
    is_settled: bool,
}

impl Judge<'_> {
    /// `got` has a word for each version, perhaps with `:arm64` after it.
    #[track_caller]
    fn gets<'v>(&self, client: &str, got: &str, due: impl IntoIterator<Item = &'v str>) {
        for word in got.split_whitespace() {
            let version = word.trim_end_matches(":arm64");
            assert!(!self.expected.withdrawn.contains(version), "{client} gets the yanked {word}");
        }
        self.gets_without_yanks(client, got, due);
    }

    #[track_caller]
    fn gets_without_yanks<'v>(
        &self,
        client: &str,
        got: &str,
        due: impl IntoIterator<Item = &'v str>,
    ) {
        let got = BTreeSet::from_iter(got.split_whitespace());
        for word in &got {
            assert!(
                self.expected.begun.contains(word.trim_end_matches(":arm64")),
                "{client} gets {word}"
            );
        }
        if self.is_settled {
            assert_eq!(got, BTreeSet::from_iter(due), "what {client} gets, and what it should");
        }
    }
}

fn text_at(url: &str) -> String {
    String::from_utf8(get(url).unwrap_or_default()).unwrap()
}

impl Clients {
    pub fn new(releases: &Releases, markets: &[Kinds]) -> Self {
        releases.project.write("../home/.keep", "");
        let has_repositories = markets.iter().any(|kinds| kinds.repositories);
        Self {
            debian: has_repositories.then(|| UserMachine::with_dnf(&releases.project)),
            answers: BTreeMap::new(),
        }
    }

    /// apt is given the first key now, and never hears of another.
    pub fn begin(&mut self, market: &Market) {
        self.answers.clear();
        if let Some(debian) = &self.debian {
            debian.sh(&format!(
                "rm -rf /var/lib/apt/lists/* /var/cache/dnf /etc/yum.repos.d/*; dpkg --add-architecture arm64
                 echo 'deb [signed-by=/etc/acme.asc] {} stable main' >/etc/apt/sources.list.d/acme.list
                 echo '{}' >/etc/acme.asc",
                market.url,
                market.releases.project.read("../first.pub")
            ));
        }
    }

    fn ask(
        &mut self,
        client: &str,
        state: impl Debug,
        run: impl FnOnce(Option<&UserMachine>) -> String,
    ) -> String {
        let key = (client.to_owned(), sha256(format!("{state:?}").as_bytes()));
        self.answers.entry(key).or_insert_with(|| run(self.debian.as_ref())).clone()
    }

    pub fn look(&mut self, market: &Market, expected: &Expected, is_settled: bool) {
        let judge = Judge { expected, is_settled };
        self.installer(market, &judge);
        if market.kinds.repositories {
            self.repositories(market, &judge);
        }
        if let Some(indexes) = &market.indexes {
            self.indexes(market, indexes, &judge);
        }
        if market.kinds.images {
            self.images(market, &judge);
        }
        if market.kinds.taps {
            taps(market, &judge);
        }
        if let Some(number) = expected.night {
            channel(market, number);
        }
    }

    fn installer(&mut self, market: &Market, judge: &Judge) {
        let url = &market.url;
        let state =
            ["latest-version", "install.sh"].map(|name| text_at(&format!("{url}/acme-{name}")));
        let got = self.ask("install.sh", &state, |_| match state[0].is_empty() {
            true => String::new(),
            false => user(
                &market.releases.project,
                &format!("curl -fsS {url}/acme-install.sh | sh -s -- -q --no-edit-path --base-url {url}; .acme/bin/acme | cut -d' ' -f2"),
            ),
        });
        judge.gets("install.sh", &got, judge.expected.highest(|_| true));
    }

    fn repositories(&mut self, market: &Market, judge: &Judge) {
        let standing = judge.expected.standing();
        let with_arm = standing.iter().filter(|it| judge.expected.with_arm.contains(*it));
        let due = Vec::from_iter(
            with_arm
                .map(|it| format!("{it}:arm64"))
                .chain(standing.iter().map(|it| it.to_string())),
        );
        let files_in = |folder: &str, entry_point: &str| {
            let mut files = if market.folder.join(entry_point).exists() {
                tree(&market.folder.join(folder))
            } else {
                BTreeMap::new()
            };
            files.retain(|name, _| !name.contains("crossdock"));
            files
        };
        let lists = files_in("dists", "dists/stable/InRelease");
        let got = self.ask("apt", &lists, |debian| match lists.is_empty() {
            true => String::new(),
            false => debian.unwrap().sh(
                "apt-get -o APT::Sandbox::User=root -qq --error-on=any update >log 2>&1 || { cat log; false; }
                 rm -f *.deb; all=$(apt-cache madison acme acme:arm64 2>log | tr -d ' ' | awk -F'|' '{ print $2 substr($1, 5) }')
                 [ -z \"$all\" ] || apt-get -o APT::Sandbox::User=root -qq download $(printf '%s\\n' $all | sed -E 's/([^:]*)(.*)/acme\\2=\\1/'); echo $all",
            ),
        });
        judge.gets("apt", &got, due.iter().map(|it| &**it));

        let lists = files_in("repodata", "repodata/mirrorlist");
        let url = &market.url;
        let state = (lists.get("mirrorlist"), text_at(&format!("{url}/acme.repo")));
        let got = self.ask("dnf", state, |debian| match lists.is_empty() {
            true => String::new(),
            false => debian.unwrap().sh(&format!(
                "curl -fsS -o /etc/yum.repos.d/acme.repo {url}/acme.repo; grep -qx gpgcheck=1 /etc/yum.repos.d/acme.repo || test {} = 0
                 {{ dnf -q --refresh repoquery --qf '%{{version}}:%{{arch}}' acme 2>log || cat log; }} | sed 's/:x86_64//; s/aarch64/arm64/'",
                if judge.is_settled { standing.len() } else { 0 }
            )),
        });
        judge.gets("dnf", &got, due.iter().map(|it| &**it));
    }

    fn indexes(&mut self, market: &Market, Indexes { pypi, npm, .. }: &Indexes, judge: &Judge) {
        let expected = judge.expected;
        let project = &market.releases.project;
        let page = text_at(&format!("{}/simple/acme/", pypi.url));
        for (processor, is_arm) in [("x86_64", false), ("aarch64", true)] {
            let got = self.ask(processor, &page, |_| {
                let script = format!(
                    "echo acme | uv pip compile - -q --no-cache --no-header --no-annotate --only-binary :all: --prerelease disallow \\
                     --python-platform {processor}-manylinux_2_28 --index-url {}/simple 2>log | sed s/acme==//",
                    pypi.url
                );
                user(project, &script)
            });
            let due = expected.highest_ever(|it| !is_arm || expected.with_arm.contains(it));
            judge.gets_without_yanks(&format!("uv on {processor}"), &got, due);
        }

        let packument: Value =
            serde_json::from_str(&text_at(&format!("{}/acme", npm.url))).unwrap_or_default();
        let tag = |name: &str| packument["dist-tags"][name].as_str().unwrap_or_default();
        let is_deprecated = |version: &str| {
            packument["versions"][version]["deprecated"].as_str().is_some_and(|it| !it.is_empty())
        };
        let deprecated = Vec::from_iter(VERSIONS.into_iter().filter(|it| is_deprecated(it)));
        judge.gets_without_yanks(
            "npm's list of the deprecated",
            &deprecated.join(" "),
            expected.yanked.iter().copied(),
        );
        let candidate = VERSIONS.into_iter().find(|it| !is_stable(it)).unwrap();
        let stands = expected.published.contains(candidate) && !expected.yanked.contains(candidate);
        judge.gets("npm's `next`", tag("next"), stands.then_some(candidate));
        // npm always has a `latest`, so where nothing stands, it gives what it has.
        if let Some(due) = expected.highest(|_| true) {
            judge.gets_without_yanks("npm's `latest`", tag("latest"), [due]);
            let got = self.ask("npm", (tag("latest"), is_deprecated(tag("latest"))), |_| {
                let install = format!(
                    "npm install --silent --ignore-scripts --global --prefix g --registry {} acme",
                    npm.url
                );
                user(project, &format!("rm -rf g .npm; {install}; g/bin/acme | cut -d' ' -f2"))
            });
            judge.gets_without_yanks("npm", &got, [due]);
        }
    }

    fn images(&mut self, market: &Market, judge: &Judge) {
        let registry = &market.servers.registry;
        let repository = format!("{}/acme", market.name);
        type Range<'a> = &'a dyn Fn(&str) -> bool;
        let tags: [(&str, Range); 7] = [
            ("latest", &|_| true),
            ("1", &|it| it.starts_with("1.")),
            ("1.0", &|it| it.starts_with("1.0.")),
            ("2", &|it| it.starts_with("2.")),
            ("stable", &|it| !is_hotfix(it)),
            ("v1", &|it| it.starts_with("1.") && !is_hotfix(it)),
            ("lts", &is_hotfix),
        ];
        for (tag, fits) in tags {
            let mut got = String::new();
            if let Some(digest) = registry.digest(&repository, tag) {
                got = self.ask("skopeo", &digest, |_| {
                    assert!(registry.is_whole(&repository, tag), "{tag}");
                    let mut skopeo = registry.client("skopeo");
                    skopeo.args(["inspect", "--no-tags", "--tls-verify=false", "--format"]);
                    skopeo.arg(r#"{{index .Labels "org.opencontainers.image.version"}}"#);
                    let version = printed(
                        skopeo.arg(format!("docker://{}/{repository}:{tag}", registry.host)),
                    );
                    let index = String::from_utf8(
                        registry.get(&repository, &format!("manifests/{tag}")).unwrap(),
                    )
                    .unwrap();
                    format!(
                        "{}{}",
                        version.trim(),
                        if index.contains("arm64") { ":arm64" } else { "" }
                    )
                });
            }
            let due = judge.expected.highest(fits).map(|version| {
                format!(
                    "{version}{}",
                    if judge.expected.with_arm.contains(version) { ":arm64" } else { "" }
                )
            });
            judge.gets(&format!("the tag {tag}"), &got, due.as_deref());
        }
    }
}

/// The version that a formula, a cask or a manifest installs. Each archive that it names must be there.
fn version_in(text: &str) -> String {
    let words = Vec::from_iter(text.split(['"', ' ', '\n']));
    let urls = Vec::from_iter(
        words.iter().filter(|word| word.starts_with("http") && word.contains("/acme-v")),
    );
    for url in &urls {
        assert!(text.to_lowercase().contains(&sha256(&get(url).expect(url))), "{url}: {text}");
    }
    let Some(version) = words.iter().copied().find(|word| VERSIONS.contains(word)) else {
        return String::new();
    };
    assert!(!urls.is_empty() && urls.iter().all(|url| url.contains(version)), "{text}");
    format!("{version}{}", if text.contains("linux-arm64") { ":arm64" } else { "" })
}

/// No package manager runs here, so git fetches their files, and those are read.
fn taps(market: &Market, judge: &Judge) {
    let expected = judge.expected;
    let git = |script: &str| sh(market.dir.path(), &format!("{script} 2>log || true"));
    let unix = expected.highest(|_| true).map(|version| {
        format!("{version}{}", if expected.with_arm.contains(version) { ":arm64" } else { "" })
    });
    judge.gets(
        "Homebrew",
        &version_in(&git("git -C tap show HEAD:Formula/acme.rb")),
        unix.as_deref(),
    );
    judge.gets(
        "Scoop",
        &version_in(&git("git -C tap show HEAD:bucket/acme.json")),
        expected.highest(has_windows),
    );
    if !judge.is_settled {
        market.open_requests();
        return;
    }
    market.try_merging();
    judge.gets(
        "the cask, once merged",
        &version_in(&git("cat proposals/Casks/acme.rb")),
        unix.as_deref(),
    );
    let listed = VERSIONS.map(|it| {
        version_in(&git(&format!("cat proposals/manifests/a/Acme/acme/{it}/*installer.yaml")))
    });
    judge.gets(
        "winget, once merged",
        &listed.join(" "),
        expected.standing().into_iter().filter(|it| has_windows(it)),
    );
}

/// After a night that ended, the channel has that snapshot, at most one other, and nothing of the rest.
fn channel(market: &Market, number: usize) {
    let nights = &market.releases.nights;
    let url = format!("{}/channels/nightly", market.url);
    assert_eq!(text_at(&format!("{url}/acme-latest-version")), nights[number]);
    let among = |text: &str| {
        Vec::from_iter(nights.iter().filter(|night| text.contains(&night[night.len() - 7..])))
    };
    let index = text_at(&format!("{url}/acme-index.json"));
    let kept = among(&index);
    assert!(kept.len() <= 2 && kept.contains(&&nights[number]), "{index}");
    let mut files = Vec::from_iter(tree(&market.folder.join("channels/nightly")).into_keys());
    // A run that dies as it takes its turn has not yet noted its version anywhere.
    files.retain(|name| !name.contains(".crossdock-turn-"));
    assert_eq!(among(&files.join(" ")), kept, "{files:?}");
    if market.kinds.repositories {
        let packages = text_at(&format!("{url}/dists/stable/main/binary-amd64/Packages"));
        let listed = among(&packages);
        assert!(
            listed.contains(&&nights[number]) && listed.iter().all(|it| kept.contains(it)),
            "{packages}"
        );
    }
    if market.kinds.images {
        let registry = &market.servers.registry;
        let repository = format!("{}/acme", market.name);
        let tags = registry.tags(&repository).join(" ");
        assert!(among(&tags).len() <= 2, "{tags}");
        let own = registry.digest(&repository, &format!("nightly-{}", nights[number]));
        assert!(own.is_some() && registry.digest(&repository, "nightly") == own);
    }
}
