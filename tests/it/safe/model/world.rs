//! One shared place from empty to full: its operations, and what each must come to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::machine::{Machine, Mishap};
use super::site::{Server, Site};
use super::suite::{Line, Settings, Suite};
use super::user::{OTHER_BYTES, User};
use crate::support::Run;
use crate::support::registry::Registry;
use crate::support::seaweed::Seaweed;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    /// True for the build with other bytes.
    Publish(bool),
    /// True to undo it.
    Yank(bool),
    Abandon,
    Backfill(&'static str),
    /// Gives the mirror a version that it lacks.
    Copy,
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub verb: Verb,
    pub line: Line,
    pub version: &'static str,
}

pub struct World<'a> {
    suite: &'a Suite,
    /// The shared place, and the mirror.
    sites: [Site<'a>; 2],
    registry: &'a Registry,
    name: String,
    pub settings: Settings,
    user: User,
    /// Where two builds of a version, or a publish and a copy, may be in each other's way.
    contested: BTreeSet<(Line, &'static str)>,
    _dir: tempfile::TempDir,
}

impl<'a> World<'a> {
    pub fn new(suite: &'a Suite, server: Server<'a>, registry: &'a Registry, name: String) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let folder = |name: &str| {
            std::fs::create_dir_all(dir.path().join(name).join("channels/nightly")).unwrap();
            Site { server: Server::None, name: dir.path().join(name).display().to_string() }
        };
        if let Server::Gitea(forge) = server {
            forge.create(&name);
        }
        let main = if server.url().is_some() {
            Site { server, name: name.clone() }
        } else {
            folder("main")
        };
        let (sites, (settings, user, contested)) = ([main, folder("mirror")], Default::default());
        let world = Self { suite, sites, registry, name, settings, user, contested, _dir: dir };
        world.configure();
        world
    }

    pub fn configure(&self) {
        let [main, mirror] = &self.sites;
        self.suite.configure(
            self.settings,
            (&main.entry(), main.is_forge()),
            &mirror.entry(),
            &self.name,
        );
    }

    /// The other tool adds a file, or a line to the checksums of the project that signs none.
    pub fn intrude(&mut self, line: Line, version: &str, number: usize) {
        let (site, sums) = (&self.sites[0], format!("{}-{version}-checksums.txt", line.project));
        let name = format!("{}-{version}-other-{number}.msi", line.project);
        if site.put(line, version, &name, OTHER_BYTES) {
            let is_shown = self.user.versions.contains_key(&(0, line, version.to_owned()));
            if let Some(old) =
                site.get(line, version, &sums).filter(|_| is_shown && !line.is_acme())
            {
                let new = format!("{}  {name}\n", crate::support::loopback::sha256(OTHER_BYTES));
                assert!(site.put(line, version, &sums, &[old, new.into_bytes()].concat()));
            }
            self.user.others.push((line, version.to_owned(), name));
        }
    }

    pub fn note(&mut self, operation: &Operation) {
        if matches!(operation.verb, Verb::Publish(true) | Verb::Copy) {
            self.contested.insert((operation.line, operation.version));
        }
    }

    pub fn run(
        &self,
        machine: &Machine,
        operation: &Operation,
        mishap: Mishap,
        seed: Option<u64>,
    ) -> (Run, bool) {
        let Operation { verb, line, version } = *operation;
        let mut words = match verb {
            Verb::Publish(false) => format!("publish --out out/{version}"),
            Verb::Publish(true) => format!("publish --out out/{version}-rival"),
            Verb::Yank(undo) => format!("yank {version}{}", if undo { " --undo" } else { "" }),
            Verb::Abandon => format!("publish --abandon --out out/{version}"),
            Verb::Backfill(target) => {
                let images =
                    if line.is_acme() && target == "linux/arm64" { " --images" } else { "" };
                format!("backfill --publish --version {version} --target {target}{images}")
            }
            Verb::Copy => {
                let from = self.sites[0].source(machine.place_url(), line);
                format!(
                    "backfill --publish --version {version} --target linux/amd64 --from {from} --to mirror"
                )
            }
        };
        words += if line.in_channel { " --channel nightly" } else { "" };
        let mut command = self.suite.of(line).command(&Vec::from_iter(words.split(' ')));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(Seaweed::ENV);
        if let Server::Gitea(forge) = self.sites[0].server {
            command.env("GITEA_TOKEN", &forge.token);
        }
        let folders = self.sites.iter().filter(|site| site.server.url().is_none());
        let folders =
            folders.flat_map(|site| ["", "/channels/nightly"].map(|it| site.name.clone() + it));
        machine.run(command, mishap, seed, folders.map(PathBuf::from).collect())
    }

    /// The promises that hold at every moment.
    pub fn look(&mut self) {
        self.user.read_sites(&self.sites);
        self.user.read_registry(self.registry, &format!("{}/acme", self.name));
    }

    fn used_sites(&self) -> std::ops::Range<usize> {
        0..1 + usize::from(self.settings.has_mirror)
    }

    fn image_tag(Operation { line, version, .. }: &Operation) -> String {
        format!("{}{}", line.tag_prefix(), version.replace('+', "_"))
    }

    /// An operation that ran alone and undisturbed has done its job, or had a reason not to.
    pub fn judge(&self, operation: &Operation, run: &Run) {
        let Operation { verb, line, version } = *operation;
        let at = |site: usize| self.user.versions.get(&(site, line, version.to_owned()));
        let is_tagged = line.is_acme() && self.user.tags.contains_key(&Self::image_tag(operation));
        let (is_shown, said) = (self.used_sites().any(|site| at(site).is_some()), &run.stderr);
        if run.code != Some(0) {
            let is_contested = self.contested.contains(&(line, version))
                && ["other bytes", "another image", "does not list the one"]
                    .iter()
                    .any(|it| said.contains(it));
            let manifest = format!("{}-{version}-manifest.json", line.project);
            let has_reason = match verb {
                Verb::Publish(_) => is_contested,
                Verb::Yank(_) => !is_shown && said.contains("is not published"),
                Verb::Abandon => {
                    let is_full = self.sites[0].names(line, version).contains(&manifest);
                    (is_shown || is_tagged || is_full) && said.contains("have seen")
                }
                Verb::Backfill(_) => !is_shown || is_contested,
                Verb::Copy => at(0).is_none() || is_contested,
            };
            assert!(has_reason && run.code == Some(1), "{operation:?} failed:\n{said}");
            return;
        }
        for site in self.used_sites() {
            let shown = &self.user.shown[&(site, line)];
            let (state, names) =
                (shown.versions.get(version), self.sites[site].names(line, version));
            let bare = version.split('+').next().unwrap();
            let is_own = |name: &&String| name.starts_with(line.project) && name.contains(bare);
            let mut own = names.iter().filter(is_own).filter(|name| !name.contains("-other-"));
            match verb {
                Verb::Publish(_) => {
                    assert!(state.is_some_and(Option::is_some), "it is not listed");
                    assert!(!line.is_acme() || is_tagged, "it has no tag");
                    let is_left = |name: &&String| {
                        ["pending", "rewrite.json", ".crossdock-turn"]
                            .iter()
                            .any(|it| name.contains(it))
                    };
                    assert_eq!(own.find(is_left), None);
                    self.check_signatures(site, operation, usize::from(self.settings.second_key));
                }
                Verb::Yank(undo) => assert!(state.is_none_or(|it| *it == Some(!undo)), "{state:?}"),
                Verb::Abandon => {
                    assert!(state.is_none() && !is_tagged);
                    assert!(own.all(|name| name.contains(".crossdock-new")), "{names:?}");
                }
                Verb::Backfill(target) => {
                    assert!(at(site).is_none_or(|it| it.targets.contains(target)), "no {target}");
                    let has_image = || self.user.tags[&Self::image_tag(operation)].len() == 2;
                    let wants_image =
                        is_tagged && target == "linux/arm64" && !self.settings.renames;
                    assert!(!wants_image || has_image(), "no image for {target}");
                }
                Verb::Copy => {
                    let is_yanked =
                        self.user.shown[&(0, line)].versions.get(version) == Some(&Some(true));
                    assert!(is_yanked || at(1).is_some(), "it was not copied");
                }
            }
            let moves = !self.sites[site].is_forge() || (line.is_acme() && !line.in_channel);
            if matches!(verb, Verb::Publish(_) | Verb::Yank(_)) && state.is_some() && moves {
                let standing = shown.versions.iter().filter(|(_, yanked)| **yanked == Some(false));
                let highest =
                    standing.map(|(it, _)| it).rfind(|it| line.in_channel || !it.contains('-'));
                assert_eq!(shown.latest.as_ref(), highest, "`latest` at site {site}");
            }
        }
    }

    fn check_signatures(
        &self,
        site: usize,
        Operation { line, version, .. }: &Operation,
        key: usize,
    ) {
        let public = self.suite.of(*line).path(&format!("{key}.pub"));
        let public = minisign::PublicKey::from_file(public).unwrap();
        for ending in ["checksums.txt", "manifest.json"].iter().filter(|_| line.is_acme()) {
            let read = |more| {
                self.sites[site].get(*line, version, &format!("acme-{version}-{ending}{more}"))
            };
            let signature = String::from_utf8(read(".minisig").unwrap()).unwrap();
            let signature = minisign::SignatureBox::from_string(&signature).unwrap();
            let file = std::io::Cursor::new(read("").unwrap());
            minisign::verify(&public, &signature, file, true, false, false).unwrap();
        }
    }
}
