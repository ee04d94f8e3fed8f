//! Seeded publishes, yanks, undos, backfills and nights at every kind of destination, some at once and
//! some killed or failed at a request, with changes of key, lost files and a wrong clock in between.
//! After each, real clients must get what a model expects.
//!
//! `SAFE_SEED` picks other seeds, and `SAFE_BINARY` another crossdock.

mod clients;
mod expected;
mod market;
mod releases;

use fastrand::Rng;

use super::machine::{Machine, Mishap};
use crate::support::proxy::Fault;
use clients::Clients;
use expected::{Deed, Expected};
use market::{Kinds, Market, Servers};
use releases::{NIGHTS, Releases, VERSIONS};

/// Of one market. After more, every version would be out and complete.
const OPERATIONS: usize = 32;

#[derive(Default, Debug)]
struct Tally {
    operations: usize,
    at_once: usize,
    struck: usize,
    lost_files: usize,
    wrong_clocks: usize,
    changes_of_key: usize,
}

struct Life<'a> {
    random: Rng,
    seed: u64,
    market: Market<'a>,
    clients: &'a mut Clients,
    machines: [Machine; 2],
    expected: Expected,
    /// What broke off, and has not been run again yet.
    unfinished: Vec<Deed>,
    tally: &'a mut Tally,
}

impl Life<'_> {
    /// The files' own model has several runs at one version, so here each version has one at a time.
    fn draw(&mut self, busy: &[Deed]) -> Option<Deed> {
        let version = VERSIONS[self.random.usize(..VERSIONS.len())];
        if busy.iter().chain(&self.unfinished).any(|deed| deed.version() == Some(version)) {
            return None;
        }
        Some(match self.random.u8(..20) {
            _ if !self.expected.published.contains(version) => Deed::Publish(version),
            0..2 => Deed::Publish(version),
            2..5 => Deed::Backfill(version),
            5..7 => Deed::Undo(version),
            7..16 if self.expected.yanked.contains(version) => Deed::Undo(version),
            _ => Deed::Yank(version),
        })
    }

    fn mishap(&mut self) -> Mishap {
        // Anywhere in a run that is as long as one of the last few.
        let length = self.market.usual_length(&mut self.random);
        let at = self.random.usize(..=length);
        match self.random.u8(..14) {
            0..4 if self.market.is_folder() && at < 20 => Mishap::KillInFolder(1 + at * 2),
            0 => Mishap::KillBefore(at),
            1..4 => Mishap::KillAfter(at),
            4 => Mishap::KillAmid(at),
            5..8 => Mishap::Fail(
                at,
                Fault::ALL[self.random.usize(..Fault::ALL.len())],
                self.random.bool(),
            ),
            _ => Mishap::None,
        }
    }

    fn run(&mut self, deed: Deed, mishap: Mishap) {
        let machine = &self.machines[usize::from(self.random.u8(..12) == 0)];
        self.expected.begin(deed);
        let (run, is_struck) = self.market.run(machine, deed, mishap, None);
        println!("{}: {deed:?} {mishap:?} {:?}", self.seed, run.code);
        self.tally.operations += 1;
        self.tally.struck += usize::from(is_struck);
        assert!(is_struck || run.code == Some(0), "{deed:?} failed:\n{}", run.stderr);
        // One that says it is done must be, whatever went wrong on its way.
        if run.code == Some(0) {
            self.expected.finish(deed);
        } else {
            self.unfinished.push(deed);
        }
    }

    fn run_two(&mut self, deeds: [Deed; 2]) {
        let delays = self.random.u64(..1 << 40);
        let market = &self.market;
        std::thread::scope(|scope| {
            for (machine, deed) in self.machines.iter().zip(deeds) {
                println!("{}: at once: {deed:?}", self.seed);
                scope.spawn(move || market.run(machine, deed, Mishap::None, Some(delays)).0.ok());
            }
        });
        deeds.into_iter().for_each(|deed| self.expected.finish(deed));
        self.tally.operations += 2;
        self.tally.at_once += 2;
    }

    fn look(&mut self) {
        self.clients.look(&self.market, &self.expected, self.unfinished.is_empty());
    }

    fn finish_all(&mut self) {
        while let Some(deed) = self.unfinished.pop() {
            self.run(deed, Mishap::None);
            self.look();
        }
    }

    /// A night that breaks off may be left, for the next one to clear away.
    fn night(&mut self) {
        let next = self.expected.nights_begun.min(NIGHTS - 1);
        let mishap = self.mishap();
        self.run(Deed::Night(next), mishap);
        let is_broken = self.unfinished.pop_if(|deed| *deed == Deed::Night(next)).is_some();
        if is_broken && (next == NIGHTS - 1 || self.random.bool()) {
            self.run(Deed::Night(next), Mishap::None);
        }
    }

    /// Does some harm, which `audit` must see and the next publish must mend.
    fn harm(&mut self) {
        self.finish_all();
        let Some(version) = self.expected.highest(|_| true) else { return };
        if self.random.u8(..3) == 0 {
            println!("{}: a wrong clock", self.seed);
            self.market.with_wrong_clock(|market| {
                for deed in [Deed::Yank(version), Deed::Undo(version)] {
                    market.run(&self.machines[0], deed, Mishap::None, None).0.ok();
                }
            });
            self.tally.operations += 2;
            self.tally.wrong_clocks += 1;
        } else {
            println!("{}: lost {:?}", self.seed, self.market.lose(&mut self.random));
            self.tally.lost_files += 1;
        }
        assert_eq!(self.market.audit(&self.machines[0]).code, Some(1), "the audit passes");
        self.run(Deed::Publish(version), Mishap::None);
    }

    fn step(&mut self) {
        let kinds = self.market.kinds;
        match self.random.u8(..20) {
            0 | 1 if kinds.repositories => self.harm(),
            2 if kinds.repositories => {
                println!("{}: another key", self.seed);
                self.market.change_key();
                self.tally.changes_of_key += 1;
                return;
            }
            0..3 if kinds.taps => return self.market.merge_pull_requests(self.random.bool()),
            3..6 if kinds.repositories || kinds.images => self.night(),
            6 | 7 => {
                let Some(first) = self.draw(&[]) else { return };
                let Some(second) = self.draw(&[first]) else { return };
                self.run_two([first, second]);
            }
            _ => {
                let Some(deed) = self.draw(&[]) else { return };
                let mishap = self.mishap();
                self.run(deed, mishap);
            }
        }
        self.look();
        if self.random.u8(..4) > 0 {
            self.finish_all();
        }
    }

    fn live(mut self, operations: usize) {
        let end = self.tally.operations + operations;
        while self.tally.operations < end {
            self.step();
        }
        self.finish_all();
        // An audit rightly says that a Python index still has these.
        while let Some(&version) =
            self.expected.yanked.first().filter(|_| self.market.kinds.indexes)
        {
            self.run(Deed::Undo(version), Mishap::None);
            self.look();
        }
        if let Some(version) = self.expected.highest(|_| true) {
            // It brings the lists in line with the last change of key.
            self.run(Deed::Publish(version), Mishap::None);
            self.look();
            let audit = self.market.audit(&self.machines[0]).ok();
            assert!(!audit.stderr.contains("not checked"), "{}", audit.stderr);
        }
    }
}

/// Each lane has these markets, one after another.
fn explore(first_seed: u64, lanes: u64, markets: &[Kinds], operations: usize) {
    let first_seed = std::env::var("SAFE_SEED").map_or(first_seed, |seed| seed.parse().unwrap());
    let servers = &Servers::start(markets);
    std::thread::scope(|scope| {
        for lane in 0..lanes {
            scope.spawn(move || {
                let releases = Releases::make();
                let mut clients = Clients::new(&releases, markets);
                let mut tally = Tally::default();
                for (seed, kinds) in (first_seed + lane..).step_by(lanes as usize).zip(markets) {
                    let market = Market::new(&releases, servers, *kinds, seed);
                    clients.begin(&market);
                    let life = Life {
                        random: Rng::with_seed(seed),
                        seed,
                        machines: [market.machine(), market.machine()],
                        market,
                        clients: &mut clients,
                        expected: Expected::default(),
                        unfinished: Vec::new(),
                        tally: &mut tally,
                    };
                    life.live(operations);
                }
                println!("{tally:?}");
                assert!(tally.struck > 0);
            });
        }
    });
}

const REPOSITORIES: Kinds = Kinds { repositories: true, ..Kinds::NONE };
const INDEXES: Kinds = Kinds { indexes: true, ..Kinds::NONE };
const IMAGES: Kinds = Kinds { images: true, ..Kinds::NONE };
const TAPS: Kinds = Kinds { taps: true, ..Kinds::NONE };
const ALL: Kinds = Kinds { repositories: true, indexes: true, images: true, taps: true };

#[test]
#[ignore = "needs every server and client"]
fn everywhere() {
    explore(500, 1, &[ALL], 20);
}

// 3,008 operations or a few more, in all.

#[test]
#[ignore = "needs rclone, gpg, rpmbuild and the runner's files"]
fn slow_in_repositories() {
    explore(5000, 2, &[REPOSITORIES; 12], OPERATIONS);
}

#[test]
#[ignore = "needs rclone, Verdaccio, npm, pypiserver and uv"]
fn slow_in_indexes() {
    explore(6000, 2, &[INDEXES; 10], OPERATIONS);
}

#[test]
#[ignore = "needs rclone, docker-registry and skopeo"]
fn slow_in_registries() {
    explore(7000, 2, &[IMAGES; 13], OPERATIONS);
}

#[test]
#[ignore = "needs rclone and gitea"]
fn slow_in_taps() {
    explore(8000, 2, &[TAPS; 10], OPERATIONS);
}

#[test]
#[ignore = "needs every server and client"]
fn slow_everywhere() {
    explore(9000, 2, &[ALL; 2], OPERATIONS);
}
