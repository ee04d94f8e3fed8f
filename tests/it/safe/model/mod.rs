//! Seeded publishes, yanks, abandons and backfills of two projects at one real server, some at once
//! and some killed or failed at a request. `SAFE_SEED` picks others.

mod machine;
mod pointers;
mod site;
mod suite;
mod user;
mod world;

use fastrand::Rng;

use crate::support::gitea::Gitea;
use crate::support::proxy::Fault;
use crate::support::registry::{Kind, Registry};
use crate::support::seaweed::Seaweed;
use crate::support::webdav::WebDav;
use machine::{Machine, Mishap};
use site::Server;
use suite::{Line, PROJECTS, Suite, TARGETS, VERSIONS};
use world::{Operation, Verb, World};

/// Of one world. After more, every version would be shown and complete.
const OPERATIONS: usize = 32;

#[derive(Default, Debug)]
struct Tally {
    operations: usize,
    at_once: usize,
    struck: usize,
    reruns: usize,
}

fn draw(random: &mut Rng, world: &World, near: Option<Operation>) -> Operation {
    let mut line = Line {
        project: PROJECTS[usize::from(random.u8(..3) == 0)],
        in_channel: random.u8(..6) == 0,
    };
    let mut version = VERSIONS[random.usize(..VERSIONS.len())];
    if let Some(near) = near.filter(|_| random.u8(..4) > 0) {
        (line, version) = (near.line, if random.u8(..4) > 0 { near.version } else { version });
    }
    let verb = match random.u8(..20) {
        0 => Verb::Publish(true),
        1..4 => Verb::Yank(random.u8(..3) == 0),
        4..8 => Verb::Abandon,
        8..12 if !line.in_channel => Verb::Backfill(TARGETS[random.usize(1..3)]),
        12 if !line.in_channel && world.settings.has_mirror => Verb::Copy,
        _ => Verb::Publish(false),
    };
    Operation { verb, line, version }
}

fn mishap(random: &mut Rng, server: Server) -> Mishap {
    // Most commands send few requests, and a first publish sends many.
    let most = [12, 40, 110][random.usize(..3)];
    let at = random.usize(..most);
    match random.u8(..12) {
        0..4 if server.url().is_none() => Mishap::KillInFolder(1 + at / 2),
        0 => Mishap::KillBefore(at),
        1 | 2 => Mishap::KillAfter(at),
        3 => Mishap::KillAmid(at),
        4 | 5 => Mishap::Fail(at, Fault::ALL[random.usize(..Fault::ALL.len())], random.bool()),
        6 => Mishap::KillInFolder(1 + at / 4),
        _ => Mishap::None,
    }
}

/// Changes release.yaml, or lets the other tool write.
fn meddle(random: &mut Rng, world: &mut World, near: Operation, number: usize) {
    let settings = &mut world.settings;
    match random.u8(..7) {
        0 => settings.has_mirror = true,
        1 => settings.second_key ^= true,
        2 => settings.provenance = true,
        3 => settings.renames ^= true,
        _ => world.intrude(near.line, near.version, number),
    }
    world.configure();
}

fn live(world: &mut World, machines: &[Machine], server: Server, seed: u64, tally: &mut Tally) {
    let (random, mut last) = (&mut Rng::with_seed(seed), None);
    let end = tally.operations + OPERATIONS;
    while tally.operations < end {
        if let Some(near) = last.filter(|_| random.u8(..4) == 0) {
            println!("{seed}: meddling");
            meddle(random, world, near, tally.operations);
            world.look();
        }
        let count = [1, 1, 1, 2, 2, 3][random.usize(..6)];
        let first = if random.u8(..4) == 0 { random.usize(..machines.len()) } else { 0 };
        let mut round = Vec::new();
        for at in 0..count {
            let operation = *last.insert(draw(random, world, last));
            let delays = (count > 1).then(|| random.u64(..1 << 40));
            world.note(&operation);
            round.push((
                &machines[(first + at) % machines.len()],
                operation,
                mishap(random, server),
                delays,
            ));
        }
        let runs = std::thread::scope(|scope| {
            let world = &*world;
            let start = |&(machine, operation, mishap, delays)| {
                scope.spawn(move || world.run(machine, &operation, mishap, delays))
            };
            Vec::from_iter(
                Vec::from_iter(round.iter().map(start)).into_iter().map(|it| it.join().unwrap()),
            )
        });
        for ((_, operation, mishap, _), (run, _)) in round.iter().zip(&runs) {
            let error =
                run.stderr.lines().find(|line| line.starts_with("error")).unwrap_or_default();
            println!("{seed}: {count} at once: {operation:?} {mishap:?} {:?} {error}", run.code);
            assert!(!run.stderr.contains("panicked"), "{}", run.stderr);
        }
        world.look();
        tally.operations += count;
        tally.at_once += if count > 1 { count } else { 0 };
        for ((machine, operation, ..), (run, is_struck)) in round.into_iter().zip(runs) {
            tally.struck += usize::from(is_struck);
            // The rest is left for later operations to meet.
            let (reruns, elsewhere) = (random.u8(..3) > 0, random.u8(..6) == 0);
            if count == 1 && !is_struck {
                world.judge(&operation, &run);
            } else if reruns && (run.code != Some(0) || is_struck) {
                let machine = if elsewhere { &machines[machines.len() - 1] } else { machine };
                let (run, _) = world.run(machine, &operation, Mishap::None, None);
                println!("{seed}: again: {operation:?} {:?}", run.code);
                world.look();
                world.judge(&operation, &run);
                tally.reruns += 1;
            }
        }
    }
}

/// `lanes` of worlds run side by side, since much of their time is spent waiting for leases.
fn explore(server: Server, first_seed: u64, lanes: u64, worlds: u64) {
    let first_seed = std::env::var("SAFE_SEED").map_or(first_seed, |seed| seed.parse().unwrap());
    let registry = &Registry::start(Kind::Open);
    std::thread::scope(|scope| {
        for lane in 0..lanes {
            scope.spawn(move || {
                let (suite, mut tally) = (Suite::release(), Tally::default());
                let machines = [(); 3].map(|()| Machine::new(server.url(), &registry.url()));
                for seed in (0..worlds).map(|world| first_seed + world * lanes + lane) {
                    let mut world = World::new(&suite, server, registry, format!("world{seed}"));
                    live(&mut world, &machines, server, seed, &mut tally);
                }
                println!("{tally:?}");
                assert!(tally.at_once > 0 && tally.struck > 0 && tally.reruns > 0);
            });
        }
    });
}

#[test]
#[ignore = "needs docker-registry and minisign"]
fn in_a_folder() {
    explore(Server::None, 100, 1, 1);
}

#[test]
#[ignore = "needs weed, docker-registry and minisign"]
fn at_s3() {
    explore(Server::S3(&Seaweed::start()), 200, 1, 1);
}

#[test]
#[ignore = "needs rclone, docker-registry and minisign"]
fn at_webdav() {
    explore(Server::WebDav(&WebDav::start(&[])), 300, 1, 1);
}

#[test]
#[ignore = "needs gitea, docker-registry and minisign"]
fn at_gitea() {
    explore(Server::Gitea(&Gitea::start()), 400, 1, 1);
}

// 512 operations at each of the four.

#[test]
#[ignore = "needs docker-registry and minisign"]
fn slow_in_a_folder() {
    explore(Server::None, 1000, 2, 8);
}

#[test]
#[ignore = "needs weed, docker-registry and minisign"]
fn slow_at_s3() {
    explore(Server::S3(&Seaweed::start()), 2000, 2, 8);
}

#[test]
#[ignore = "needs rclone, docker-registry and minisign"]
fn slow_at_webdav() {
    explore(Server::WebDav(&WebDav::start(&[])), 3000, 2, 8);
}

#[test]
#[ignore = "needs gitea, docker-registry and minisign"]
fn slow_at_gitea() {
    explore(Server::Gitea(&Gitea::start()), 4000, 2, 8);
}
