//! Mutated image names and login challenges.

use super::challenge::Challenge;
use super::reference::Reference;
use crate::support::fuzz;

#[test]
fn a_reference_names_one_repository_on_one_host() {
    let pinned = format!("docker://GHCR.io/a__b/c--d:1.0@sha256:{}", "0a".repeat(32));
    fuzz::text(&["alpine:3.20", "http://[::1]:5000/a/b", "localhost/a", &pinned], |text| {
        let Ok(Reference { origin, path, .. }) = text.parse() else { return };
        let url = origin.join(&format!("v2/{path}/tags/list")).unwrap();
        assert_eq!(url.path(), format!("/v2/{path}/tags/list"));
        assert!(url.username().is_empty() && url.query().is_none());
    });
}

#[test]
fn a_challenge_is_read_or_passed_over() {
    let bearer = r#"Bearer scope="repository:a:pull,\"x", realm="https://t/?a=1",service=r"#;
    fuzz::text(&[bearer, r#"Basic realm="r", Bearer realm="t""#], |header| {
        if let Some(Challenge::Bearer { realm, .. }) = Challenge::parse(header) {
            assert!(realm.len() < header.len());
        }
    });
}
