//! Seeded mutation of good input, for the tests of our parsers.
//!
//! `FUZZ_ROUNDS=1000000 cargo test --lib fuzz` runs them for longer, and `FUZZ_SEED` on other input.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

const ROUNDS: u64 = 300;

/// What has a meaning in one of our formats, or is an edge of a number or of UTF-8.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\0", "\n", "\r\n", "\t", " ", "\"", "'", "`", "\\", "/", "..", "../", ".", "-", "_", ":", ": ",
    ",", "*", "**", "?", "&a ", "*a", "<<: ", "!", "|", "#", "$", "@", "=", "+", "%", "~", "(", ")",
    "[", "]", "{", "}", "{{", "}}", "{%", "%}", "{#", "0", "-1", "255", "4294967296",
    "18446744073709551615", "99999999999999999999", "1e999", "é", "İ", "ß", "K", "😀", "\u{7f}",
    "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "\u{ffff}",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// Gives `check` each seed, then changed ones. A panic fails the test and shows its input.
fn run(seeds: &[&[u8]], change: fn(&mut Vec<u8>, &[u8], &mut Rng), mut check: impl FnMut(&[u8])) {
    seeds.iter().for_each(|seed| check(seed));
    let (mut random, mut slowest) = (Rng::with_seed(setting("FUZZ_SEED", 1)), Duration::ZERO);
    for round in 0..setting("FUZZ_ROUNDS", ROUNDS) {
        let mut input = seeds[random.usize(..seeds.len())].to_vec();
        for _ in 0..1 << random.u8(..3) {
            change(&mut input, seeds[random.usize(..seeds.len())], &mut random);
        }
        let began = Instant::now();
        let passed = catch_unwind(AssertUnwindSafe(|| check(&input))).is_ok();
        assert!(passed, "round {round} failed on \"{:.4000}\"", input.escape_ascii().to_string());
        slowest = slowest.max(began.elapsed());
    }
    println!("the slowest round took {slowest:?}");
}

/// For formats that are read from start to end.
pub fn text(seeds: &[&str], mut check: impl FnMut(&str)) {
    let seeds: Vec<&[u8]> = seeds.iter().map(|seed| seed.as_bytes()).collect();
    run(&seeds, splice, |bytes| check(&String::from_utf8_lossy(bytes)));
}

/// For formats with offsets and lengths, which moving bytes would break at the first of them.
pub fn binary(seeds: &[Vec<u8>], check: impl FnMut(&[u8])) {
    run(&Vec::from_iter(seeds.iter().map(Vec::as_slice)), overwrite, check);
}

fn splice(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let mut span = |length: usize| {
        let start = random.usize(..=length);
        start..length.min(start + (random.usize(..64) >> random.u8(..7)))
    };
    let (here, there) = (span(input.len()), span(other.len()));
    let new = match random.u8(..16) {
        0 => return input.truncate(here.start),
        1..4 => Vec::new(),
        4 => input[here.clone()].repeat(1 << random.u8(1..7)),
        5 => vec![random.u8(..)],
        6..10 => other[there].to_vec(),
        _ => PIECES[random.usize(..PIECES.len())].into(),
    };
    input.splice(here, new);
}

fn overwrite(input: &mut Vec<u8>, _: &[u8], random: &mut Rng) {
    let Some(last) = input.len().checked_sub(1) else { return };
    // Tables lie near the two ends.
    let reach = last.min(1 << random.u8(6..21));
    let distance = random.usize(..=reach);
    let at = if random.u8(..3) == 0 { last - distance } else { distance };
    let edges = [0, 1, 0x7f, 0x8000, 0x7fff_ffff, 1 << 63, u64::MAX, last as u64, random.u64(..)];
    let new = match (random.u8(..16), edges[random.usize(..edges.len())]) {
        (0, _) => return input.truncate(at),
        (1..5, _) => vec![input[at] ^ 1 << random.u8(..8)],
        (5..7, number) => (number as u32).to_be_bytes().into(),
        (_, number) => number.to_le_bytes()[..1 << random.u8(..4)].into(),
    };
    let start = at - at % new.len();
    input[start..].iter_mut().zip(new).for_each(|(old, new)| *old = new);
}
