//! Mutated targets and selectors.

use super::{Selector, TargetName};
use crate::support::files::is_inside;

const SEEDS: [&str; 8] = [
    "linux/arm/v7",
    "Windows/x64-msvc",
    "x86_64-unknown-linux-musl",
    "aarch64-pc-windows-gnu",
    "universal2-apple-darwin",
    "riscv64gc-unknown-freebsd",
    "*/arm64",
    "macos/*",
];

/// Manifests store a target by its name.
#[test]
fn a_target_reads_back_from_its_name() {
    crate::support::fuzz::text(&SEEDS, |text| {
        let Ok(TargetName { target, .. }) = text.parse() else { return };
        assert!(is_inside(&target.slug()));
        assert_eq!(target.to_string().parse().ok(), Some(target));
    });
}

#[test]
fn a_target_selects_itself() {
    crate::support::fuzz::text(&SEEDS, |text| {
        let Ok(selector) = text.parse::<Selector>() else { return };
        let matrix = Vec::from_iter(text.parse().ok());
        assert!(matrix.iter().all(|target| selector.matches(target)));
        assert!(selector.check(&matrix).is_ok() || matrix.is_empty());
    });
}
