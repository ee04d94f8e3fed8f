//! A package's page in a "simple" index (PEP 503), and the versions in its wheels' names.

use crate::model::target::Target;
use crate::support::digest::Digest;

pub struct ListedWheel {
    pub name: String,
    pub href: String,
    pub sha256: Option<Digest>,
    pub is_yanked: bool,
}

/// The place of a version among those that crossdock writes, in pip's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PythonVersion {
    pub release: [u64; 3],
    /// 0 for `dev`, then `a`, `b` and `rc`; [`Self::FINAL`] for none.
    stage: u8,
    number: u128,
    post: Option<u128>,
}

impl PythonVersion {
    const FINAL: u8 = 4;

    /// None for a spelling that crossdock never writes.
    pub fn parse(text: &str) -> Option<Self> {
        let (text, post) = match text.split_once(".post") {
            Some((text, post)) => (text, Some(post.parse().ok()?)),
            None => (text, None),
        };
        let mut words = [".dev", "a", "b", "rc"].into_iter().zip(0..);
        let found = words.find_map(|(word, stage)| Some((text.split_once(word)?, stage)));
        let ((release, number), stage) = found.unwrap_or(((text, "0"), Self::FINAL));
        let release: Vec<u64> =
            release.split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
        Some(Self { release: release.try_into().ok()?, stage, number: number.parse().ok()?, post })
    }

    pub fn is_final(&self) -> bool {
        self.stage == Self::FINAL
    }
}

impl ListedWheel {
    pub fn version(&self) -> &str {
        self.name.split('-').nth(1).unwrap_or_default()
    }
}

/// The systems and processors that a wheel is for, by its file's name.
pub fn targets(wheel: &str) -> Vec<Target> {
    let target = |tag: &str| {
        let os = match tag.split('_').next()? {
            "win" | "win32" => "windows",
            "macosx" => "darwin",
            _ => "linux",
        };
        let arch = match tag.rsplit('_').next()? {
            "64" => "amd64",
            "win32" | "i686" => "386",
            "aarch64" => "arm64",
            other => other
                .trim_end_matches('2')
                .trim_end_matches(|c| c == 'l' && other.starts_with("armv")),
        };
        let flavour = if tag.starts_with("musllinux") { "-musl" } else { "" };
        format!("{os}/{arch}{flavour}").parse().ok().filter(|_: &Target| tag != "any")
    };
    let tags = wheel.trim_end_matches(".whl").rsplit('-').next().unwrap_or_default();
    tags.split('.').filter_map(target).collect()
}

pub fn wheels(page: &str) -> Vec<ListedWheel> {
    let wheel = |anchor: &str| {
        let (attributes, name) = anchor.rsplit_once("<a")?.1.rsplit_once('>')?;
        let quoted = attributes.split_once("href=")?.1;
        let quote = quoted.chars().next()?;
        let href = quoted.split(quote).nth(1)?.replace("&amp;", "&");
        Some(ListedWheel {
            name: Some(name.trim()).filter(|name| name.ends_with(".whl"))?.to_owned(),
            sha256: href.split_once("#sha256=").and_then(|(_, digest)| digest.parse().ok()),
            is_yanked: attributes.contains("data-yanked"),
            href,
        })
    };
    page.split("</a>").filter_map(wheel).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::version::pep440;

    #[test]
    fn the_usual_prereleases_keep_their_order() {
        for order in [
            "1.0.0-nightly.2027.1.31 1.0.0-nightly.2027.2.1 1.0.0-nightly.2027.12.1 1.0.0-nightly.2028.1.1 1.0.0",
            "1.0.0-alpha.2 1.0.0-alpha.10 1.0.0-beta.1 1.0.0-rc.1 1.0.0-rc.1.2 1.0.0-rc.1.10 1.0.0-rc.2",
            "1.0.1-dev.9.1700000000.g0123456 1.0.1-dev.10.1700000001.g0123456 1.0.1 1.10.0",
        ] {
            let read = |text: &str| PythonVersion::parse(&pep440(&text.parse().unwrap())).unwrap();
            assert!(order.split(' ').map(read).is_sorted_by(|a, b| a < b), "{order}");
        }
    }

    #[test]
    fn fuzz_a_page_gives_only_wheels() {
        let digest = "a".repeat(64);
        let page = format!(
            "<a href=\"/a-1.0.0.tar.gz\">a-1.0.0.tar.gz</a><br><a data-requires-python=\"&gt;=3\" href='/w#sha256={digest}' \
             data-yanked=\"\">\n a-1.0.0-py3-none-manylinux_2_17_x86_64.musllinux_1_1_armv7l.whl\n</a>"
        );
        let [wheel] = &wheels(&page)[..] else { panic!() };
        assert_eq!(
            (wheel.version(), wheel.sha256, wheel.is_yanked),
            ("1.0.0", digest.parse().ok(), true)
        );
        assert_eq!(
            crate::support::text::join(targets(&wheel.name), " "),
            "linux/amd64 linux/armv7-musl"
        );
        crate::support::fuzz::text(&[&page], |page| {
            for wheel in wheels(page) {
                assert!(wheel.name.ends_with(".whl"));
                let _ = (targets(&wheel.name), PythonVersion::parse(wheel.version()));
            }
        });
    }
}
