//! The modules that Go's linker recorded in a program.

use super::linked::Linked;
use crate::build::inspect::go::build_info;

/// None unless Go built it.
pub fn read(program: &[u8]) -> Option<Linked> {
    let (go, lines) = build_info(program)?;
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
    use crate::build::inspect::go::{INLINE, MAGIC, MARK};

    #[test]
    fn fuzz_build_information_is_read_or_passed_over() {
        let list = "path\ta\nmod\ta\t(devel)\t\ndep\tb\tv1.0.0\th1:x\n=>\t../b\t(devel)\t\n";
        let list = [&[b'm'; MARK], list.as_bytes(), &[b'm'; MARK]].concat();
        let flags = [&[8, INLINE][..], &[0; 16]].concat();
        let seed = [MAGIC, &flags, b"\x08go1.25.0", &[list.len() as u8], &list].concat();
        assert_eq!(read(&seed).unwrap().packages.len(), 3);
        crate::support::fuzz::binary(&[seed], |bytes| {
            assert!(read(bytes).is_none_or(|linked| linked.roots.iter().all(|url| url.is_ascii())));
        });
    }
}
