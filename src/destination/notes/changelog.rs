//! Cuts one version's section out of a Markdown changelog.

use std::collections::HashSet;

use crate::model::version::{self, Version};

struct Heading<'a> {
    level: usize,
    title: &'a str,
    /// Its first line, and the first after it.
    lines: (usize, usize),
}

fn headings<'a>(lines: &[&'a str]) -> Vec<Heading<'a>> {
    let (mut found, mut fence) = (Vec::new(), None);
    for (index, line) in lines.iter().enumerate() {
        let mark = ["```", "~~~"].into_iter().find(|mark| line.trim_start().starts_with(mark));
        if fence.is_some() || mark.is_some() {
            fence = if fence == mark { None } else { fence.or(mark) };
            continue;
        }
        let title = line.trim_start_matches('#');
        let next = lines.get(index + 1).map_or("", |next| next.trim_end());
        let underlined = |c: char| next.len() >= 3 && next.chars().all(|letter| letter == c);
        if title.len() < line.len() && title.starts_with([' ', '\t']) {
            found.push(Heading {
                level: line.len() - title.len(),
                title,
                lines: (index, index + 1),
            });
        } else if (underlined('=') || underlined('-'))
            && line.starts_with(|c: char| c.is_alphanumeric() || c == '[')
        {
            let level = if underlined('=') { 1 } else { 2 };
            found.push(Heading { level, title: line, lines: (index, index + 2) });
        }
    }
    found
}

/// The first version in a title; a later one may be part of a link that compares two.
fn version_in(title: &str) -> Option<Version> {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric() && !".+-".contains(c));
    words.map(|word| word.trim_end_matches('.')).find_map(|word| version::parse(word).ok())
}

/// The label that a line such as `[docs]: URL "title"` defines.
fn label(line: &str) -> Option<String> {
    let (label, rest) = line.strip_prefix('[')?.split_once("]: ")?;
    let title = rest.trim().split_once(' ').map(|(_, title)| title.trim_start());
    let is_link = title.is_none_or(|title| title.starts_with(['"', '\'', '(']));
    ((is_link || label.starts_with('^')) && !label.contains(']')).then(|| label.to_lowercase())
}

/// The text under the version's heading. A prerelease without one takes the section of the
/// release that it leads to, or else `Unreleased`.
pub fn section(changelog: &str, version: &Version) -> Option<String> {
    let lines: Vec<&str> = changelog.trim_start_matches('\u{feff}').lines().collect();
    let headings = headings(&lines);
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
    let body = lines.get(own.lines.1..next.map_or(lines.len(), |next| next.lines.0))?;

    // Link definitions stand at the end of the file, whichever section uses them.
    let last = body.iter().rposition(|line| !line.trim().is_empty() && label(line).is_none());
    let body = &body[..last.map_or(0, |last| last + 1)];
    let others = lines[..own.lines.1].iter().chain(&lines[own.lines.1 + body.len()..]);
    let body = crate::support::text::join(body, "\n");
    let lower = body.to_lowercase();
    let labels: HashSet<&str> =
        lower.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0)).collect();
    let used = |line: &&&str| label(line).is_some_and(|label| labels.contains(&*label));
    let definitions = crate::support::text::join(others.filter(used), "\n");
    Some(format!("{}\n\n{definitions}", body.trim()).trim().to_owned())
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
