//! Mutated release.yaml files, through the YAML tree and the deserializer.

use std::path::Path;

use super::Config;
use crate::support::fuzz;
use crate::support::yaml::{Node, quote};

#[test]
fn any_file_is_read_or_refused() {
    let dense = "\u{feff}x-a: &a {format: {windows: zip, default: tgz}, wrap: yes}\r\nProject: acme\r\n\
        targets: [Linux/x64, {target: darwin/arm64, since: 1.10, macos: 11.0}]\r\nglibc: 2.28\r\n\
        archives:\r\n- <<: *a\r\n  files: [{src: a, dst: b, mode: 0o644, targets: '*/arm64'}]\r\n\
        hooks: {before: [go \"a b\", {run: [x], timeout: 1h30m}]}\r\ndescription: >-\r\n  a\r\n  b\r\n";
    let publishing = include_str!("../../../tests/it/goreleaser_files/publishing.expected.yaml");
    fuzz::text(&[include_str!("../../../release.yaml"), publishing, dense], |text| {
        let read = Node::parse(text, Path::new("f.yaml")).and_then(|tree| tree.read::<Config>());
        if let Err(error) = read {
            assert!(error.to_string().starts_with("f.yaml"), "{error}");
        }
    });
}

#[test]
fn quoted_text_reads_back_the_same() {
    fuzz::text(&["a b", "1.10", "it's \"so\": #1", "-x", "null", ".5", "$A=(b)"], |text| {
        let yaml = format!("- {0}\n- [{0}]\n", quote(text));
        let tree = Node::parse(&yaml, Path::new("f.yaml")).unwrap();
        assert_eq!(tree.read::<Vec<Vec<String>>>().unwrap(), [[text], [text]]);
    });
}
