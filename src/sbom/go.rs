//! The modules that Go's linker recorded in a program, as `go version -m` reads them.

use super::linked::Linked;

const MAGIC: &[u8] = b"\xff Go buildinf:";
const HEADER: usize = 32;
/// Set since Go 1.18: the strings follow the header, instead of being pointed to.
const INLINE: u8 = 2;
/// The length of the marks around the module list.
const MARK: usize = 16;

/// A string after its length as a varint, and the rest.
fn counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let width = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
    let length =
        bytes[..width].iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
    bytes[width..].split_at_checked(length)
}

fn build_info(header: &[u8]) -> Option<(&str, &str)> {
    header.get(MAGIC.len() + 1).filter(|flags| **flags & INLINE != 0)?;
    let (version, rest) = counted(header.get(HEADER..)?)?;
    let (modules, _) = counted(rest)?;
    let modules = modules.get(MARK..modules.len().saturating_sub(MARK)).unwrap_or_default();
    let version = str::from_utf8(version).ok().filter(|version| version.contains("go1"))?;
    Some((version, str::from_utf8(modules).ok()?))
}

/// None unless Go built it.
pub fn read(program: &[u8]) -> Option<Linked> {
    // A program that reads build information holds the magic bytes as data too.
    let mut starts = memchr::memmem::find_iter(program, MAGIC).filter(|start| start % 16 == 0);
    let (go, lines) = starts.find_map(|start| build_info(&program[start..]))?;
    let mut modules: Vec<(&str, Option<&str>)> = Vec::new();
    for line in lines.lines() {
        let fields: Vec<&str> = line.split('\t').collect();
        let &[kind @ ("mod" | "dep" | "=>"), path, version, ..] = &*fields else { continue };
        let version = Some(version).filter(|version| version.starts_with('v'));
        let replaced = if kind == "=>" { modules.pop() } else { None };
        // A folder stands in under the module's own name; its path means nothing elsewhere.
        modules
            .push((replaced.filter(|_| version.is_none()).map_or(path, |(name, _)| name), version));
    }
    let mut linked = Linked::default();
    let go = go.split_whitespace().find_map(|word| word.strip_prefix("go"));
    linked.add_root("golang", "stdlib", go);
    for (path, version) in modules {
        linked.add_root("golang", path, version);
    }
    Some(linked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_build_information_is_read_or_passed_over() {
        let list = "path\ta\nmod\ta\t(devel)\t\ndep\tb\tv1.0.0\th1:x\n=>\t../b\t(devel)\t\n";
        let list = [&[b'm'; MARK], list.as_bytes(), &[b'm'; MARK]].concat();
        let flags = [&[8, INLINE][..], &[0; 16]].concat();
        let seed = [MAGIC, &flags, b"\x08go1.25.0", &[list.len() as u8], &list].concat();
        assert_eq!(read(&seed).unwrap().packages.len(), 3);
        crate::fuzz::binary(&[seed], |bytes| {
            assert!(read(bytes).is_none_or(|linked| linked.roots.iter().all(|url| url.is_ascii())));
        });
    }
}
