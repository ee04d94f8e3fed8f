//! Mutated file names and ranges of versions.

use super::names;
use super::range::Versions;
use crate::model::version;
use crate::support::fuzz;

#[test]
fn a_name_is_guessed_within_its_own_text() {
    let seeds = [
        "pulumi-resource-aws-v0.22.1-alpha.16+1a2b-windows-x64.tar.gz",
        "acme_1.10.0_Linux_64bit.TGZ",
        "rg-14.1.0-x86_64-unknown-linux-musl.tar.xz",
        "acme_macOS_all.zip",
        "acme-v1.0.0-windows-arm64.exe",
    ];
    let other = "linux/arm64-musl".parse().unwrap();
    fuzz::text(&seeds, |name| {
        assert!(names::numbers(name).count() <= name.len() / 5);
        let Some(parts) = names::parse(name) else { return };
        assert!(name.starts_with(&parts.archive) && parts.target.row().is_some());
        assert!(names::respell(name, &other, &seeds).unwrap().starts_with(&parts.archive));
    });
}

#[test]
fn a_range_holds_the_version_that_it_is() {
    let probe = version::parse("1.2.0-rc.1+b").unwrap();
    fuzz::text(&["v1.2.0-rc.1+b", "1.2.x", "v1.2..=v1.10", ">=1.2, <2", "1.10.0.."], |text| {
        let Ok(range) = text.parse::<Versions>() else { return };
        assert_eq!(range.one(), version::parse(text).ok().as_ref());
        assert!(range.holds(range.one().unwrap_or(&probe)) || range.one().is_none());
    });
}
