//! Cuts one version's section out of a Markdown changelog.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

use crate::model::version::{self, Version};

struct Heading<'a> {
    level: HeadingLevel,
    title: &'a str,
    span: Range<usize>,
}

/// The first version in a title; a later one may be part of a link that compares two.
fn version_in(title: &str) -> Option<Version> {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric() && !".+-".contains(c));
    words.map(|word| word.trim_end_matches('.')).find_map(|word| version::parse(word).ok())
}

/// The text under the version's heading. A prerelease without one takes the section of the
/// release that it leads to, or else `Unreleased`.
pub fn section(changelog: &str, version: &Version) -> Option<String> {
    let log = changelog.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    // As a block of HTML, `</details>` would hide a heading on the next line.
    let plain = log.replace("\n<", "\n.");
    let mut parser = Parser::new_ext(&plain, Options::ENABLE_FOOTNOTES).into_offset_iter();
    let events = Vec::from_iter(parser.by_ref());
    let heading = |(event, span): &(Event, Range<usize>)| match event {
        // One in a list or a quotation starts no section.
        Event::Start(Tag::Heading { level, .. })
            if span.start == 0 || log[..span.start].ends_with('\n') =>
        {
            Some(Heading {
                level: *level,
                title: log[span.clone()].trim_start_matches('#'),
                span: span.clone(),
            })
        }
        _ => None,
    };
    let headings = Vec::from_iter(events.iter().filter_map(heading));
    let titled = |wanted: &Version| {
        headings.iter().position(|heading| {
            version_in(heading.title).is_some_and(|found| found.cmp_precedence(wanted).is_eq())
        })
    };
    let upcoming = || {
        titled(&version::base(version)).or_else(|| {
            headings.iter().position(|heading| heading.title.to_lowercase().contains("unreleased"))
        })
    };
    let index = titled(version).or_else(|| upcoming().filter(|_| !version.pre.is_empty()))?;
    let own = &headings[index];
    // Some generators give a patch release a smaller heading than the minor one above it.
    let is_another_release = |title: &str| {
        let Some(other) = title.split_whitespace().next().and_then(version_in) else {
            return false;
        };
        let is_patch_of = |own: &Version| {
            (other.major, other.minor) == (own.major, own.minor) && other.patch > own.patch
        };
        version_in(own.title).is_none_or(|own| other < own || is_patch_of(&own))
    };
    let next = headings[index + 1..]
        .iter()
        .find(|next| next.level <= own.level || is_another_release(next.title));
    let whole = own.span.end..next.map_or(log.len(), |next| next.span.start);

    // Definitions of links and footnotes stand at the end of the file, whichever section uses them.
    let links = parser.reference_definitions().iter();
    let mut defined =
        BTreeMap::from_iter(links.map(|(label, it)| (label.to_lowercase(), it.span.clone())));
    let (mut used, mut end, mut footnote_end) = (BTreeSet::new(), whole.start, 0);
    for (event, span) in &events {
        match event {
            Event::Start(Tag::FootnoteDefinition(label)) => {
                defined.insert(format!("^{}", label.to_lowercase()), span.clone());
                footnote_end = span.end;
            }
            _ if !whole.contains(&span.start) || span.start < footnote_end => {}
            Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) => {
                _ = used.insert(id.to_lowercase())
            }
            Event::FootnoteReference(label) => {
                _ = used.insert(format!("^{}", label.to_lowercase()))
            }
            _ => end = end.max(span.end.min(whole.end)),
        }
    }
    let body = whole.start..end;
    let outside =
        used.iter().filter_map(|label| defined.get(label)).filter(|it| !body.contains(&it.start));
    let definitions =
        crate::support::text::join(outside.map(|span| log[span.clone()].trim()), "\n");
    Some(format!("{}\n\n{definitions}", log[body].trim()).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_section_holds_only_the_files_lines() {
        let log = "# Log\n## [Unreleased]\nsoon\n## [1.1.0] - x\n- see [d]\n~~~\n# 1.0.0\n~~~\nv1.0.0\n---\nold\n[d]: u\n";
        crate::support::fuzz::text(&[log], |log| {
            for version in ["1.1.0", "1.0.0", "2.0.0-rc.1"] {
                let found = section(log, &version.parse().unwrap()).unwrap_or_default();
                assert!(found.lines().all(|line| log.contains(line)));
            }
        });
    }

    #[test]
    fn only_the_end_of_a_section_loses_link_definitions() {
        let own = "```\n[a]: b\n```\n### 2.0.0 migration\n[security]: tokens are masked";
        let log = format!("## 1.0.0\n{own}\n\n[1.0.0]: https://c\n");
        assert_eq!(section(&log, &Version::new(1, 0, 0)).unwrap(), own);
        let rising = "## 1.0.0\nfirst\n### 1.0.1\nlater";
        assert_eq!(section(rising, &Version::new(1, 0, 0)).unwrap(), "first");
        let early = section("## 1.0.0-rc.1\n### 1.0.0 migration", &"1.0.0-rc.1".parse().unwrap());
        assert_eq!(early.unwrap(), "### 1.0.0 migration");
    }

    #[test]
    fn only_a_heading_at_the_margin_ends_a_section() {
        let own = "- a[^1]\n  ## In a list\n\n> ## Warning\n> text\n\n<details>b\n</details>";
        let log = format!("## 1.4.0\n{own}\n## 1.3.0\nold\n\n[^1]: a note\n");
        assert_eq!(
            section(&log, &Version::new(1, 4, 0)).unwrap(),
            format!("{own}\n\n[^1]: a note")
        );
    }

    #[test]
    fn sections_are_found_in_the_usual_styles() {
        let log = "\u{feff}# Log\r\n## [Unreleased]\r\nsoon\r\n## [1.10.0] - 2026-01-02\r\n### Added\r\n\
                   - see [docs]\r\n```sh\r\n# 1.1.0\r\n```\r\n### [1.9.1](x/v1.9.0...v1.9.1)\r\npatch\r\n\r\n\
                   v1.1.0\r\n------\r\nold\r\n\r\n[docs]: https://d\r\n[1.10.0]: https://c\r\n";
        let ten = "### Added\n- see [docs]\n```sh\n# 1.1.0\n```\n\n[docs]: https://d";
        for (version, expected) in [
            ("1.10.0", Some(ten)),
            ("1.10.0-rc.1", Some(ten)),
            ("1.9.1+b", Some("patch")),
            ("1.1.0", Some("old")),
            ("2.0.0-rc.1", Some("soon")),
            ("1.9.0", None),
        ] {
            assert_eq!(section(log, &version.parse().unwrap()).as_deref(), expected, "{version}");
        }
    }
}
