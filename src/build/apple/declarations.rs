//! Where the crates of a running Cargo build declare the symbols that its linker misses.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::Message;
use memchr::memmem;

use crate::model::target::apple::Library;

pub struct Declaration {
    pub package: String,
    /// It is from a registry or git, so others build it on Macs, where a wrong name does not link.
    pub is_published: bool,
    /// The framework from whose headers it was generated, as the objc2 crates' are.
    pub generated_from: Option<&'static Library>,
    /// Those of Apple's libraries that its `extern` block links.
    pub linked: Vec<&'static Library>,
}

/// `messages` is the file that Cargo prints to. It has named a program's dependencies by the time
/// that it links that program.
pub fn find(
    messages: &Path,
    symbols: &BTreeSet<&str>,
) -> Result<BTreeMap<String, Vec<Declaration>>> {
    // rustc passes on to the linker which package it is building.
    let own = std::env::var_os("CARGO_MANIFEST_DIR").map(|dir| (PathBuf::from(dir), false));
    let mut packages = BTreeMap::from_iter(own);
    for message in Message::parse_stream(BufReader::new(fs_err::File::open(messages)?)) {
        if let Message::CompilerArtifact(artifact) = message? {
            let is_published = !artifact.package_id.repr.contains("path+file:");
            packages.extend(artifact.manifest_path.parent().map(|dir| (dir.into(), is_published)));
        }
    }
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (dir, is_published) in packages {
        let package = dir.file_name().unwrap_or_default().to_string_lossy();
        let (generated, framework) = (dir.join("src").join("generated"), framework_of(&dir));
        for path in rust_files(&dir) {
            let code = String::from_utf8_lossy(&fs_err::read(&path)?).into_owned();
            for (symbol, at) in declared(&code).filter(|(name, _)| symbols.contains(name)) {
                found.entry(symbol.to_owned()).or_default().push(Declaration {
                    package: package.to_string(),
                    is_published,
                    generated_from: framework.filter(|_| path.starts_with(&generated)),
                    linked: links(attributes_of_block(&code[..at])),
                });
            }
        }
    }
    Ok(found)
}

fn rust_files(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_other_package =
            entry.file_type().is_dir() && entry.path().join("Cargo.toml").exists();
        entry.depth() == 0 || !(name.starts_with('.') || name == "target" || is_other_package)
    };
    let entries = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter();
    let files = entries.filter_entry(is_source).flatten().filter(|it| it.file_type().is_file());
    files.map(walkdir::DirEntry::into_path).filter(|path| path.extension() == Some("rs".as_ref()))
}

/// The one framework that an objc2 crate is the bindings of.
fn framework_of(dir: &Path) -> Option<&'static Library> {
    let root = std::fs::read_to_string(dir.join("src/generated/mod.rs")).ok()?;
    let [library] = *links(&root) else { return None };
    root.contains("header-translator").then_some(library)
}

/// The names that follow `fn`, `static` and `link_name`, and where. Macros hide many `extern`
/// blocks from a parser, so this goes by the text.
fn declared(code: &str) -> impl Iterator<Item = (&str, usize)> {
    let after = move |keyword: &'static str| {
        memmem::find_iter(code.as_bytes(), keyword).filter_map(move |at| {
            let rest = code[at + keyword.len()..].trim_start_matches([' ', '=', '"']);
            let name = rest.strip_prefix("mut ").unwrap_or(rest).split(is_no_name).next()?;
            Some((name, at))
        })
    };
    ["fn ", "static ", "link_name"].into_iter().flat_map(after)
}

fn is_no_name(letter: char) -> bool {
    !letter.is_ascii_alphanumeric() && !"_$".contains(letter)
}

/// What stands above the `extern` block that `code` ends in.
fn attributes_of_block(code: &str) -> &str {
    let mut end = code.len();
    let mut start_of_block = None;
    for line in code.split_inclusive('\n').rev() {
        end -= line.len();
        if line.trim_start().starts_with("//") {
            continue;
        }
        let mut rest = line;
        if start_of_block.is_none() {
            let Some(brace) = line.rfind(['{', '}']) else { continue };
            if !line[brace..].starts_with('{') || !line[..brace].contains("extern") {
                return "";
            }
            (start_of_block, rest) = (Some(end + brace), &line[..brace]);
        }
        if let Some((last, block)) = rest.rfind(['{', '}', ';']).zip(start_of_block) {
            return &code[end + last..block];
        }
    }
    &code[..start_of_block.unwrap_or(0)]
}

/// Apple's libraries among the `link(name = "…")` in `code`.
fn links(code: &str) -> Vec<&'static Library> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code: String = lines.flat_map(str::split_whitespace).collect();
    let library = |attribute: &str| {
        let attribute = attribute.split(')').next()?;
        let name = attribute.split_once("name=\"")?.1.split('"').next()?;
        if attribute.contains("kind=\"framework\"") {
            Library::named(name)
        } else {
            Library::named(&format!("lib{name}"))
        }
    };
    code.split("link(").skip(1).filter_map(library).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = r#"
        #[link(name = "IOKit", kind = "framework")] extern "C" {}
        extern "C" { fn bare(); }
        // #[link(name = "Security", kind = "framework")]
        #[cfg_attr(target_os = "macos", link(
            kind = "framework", name = "AppKit"))]
        #[link(name = "user32")]
        unsafe extern "C" {
            /// Like `{ this }`.
            pub static mut NSApp: Id;
            #[link_name = "NSBeep"]
            fn beep();
        }
        #[link(name = "z")] extern { fn crc32(); } fn rust() {}
    "#;

    #[test]
    fn a_declaration_has_only_its_own_blocks_libraries() {
        let linked = |(name, at)| {
            let libraries = links(attributes_of_block(&CODE[..at]));
            format!(
                "{name}:{}",
                crate::support::text::join(libraries.iter().map(|it| it.name), "+")
            )
        };
        assert_eq!(
            crate::support::text::join(declared(CODE).map(linked), " "),
            "bare: beep:AppKit crc32:libz rust: NSApp:AppKit NSBeep:AppKit"
        );
    }

    #[test]
    fn fuzz_any_source_gives_names_that_it_holds() {
        crate::support::fuzz::text(&[CODE], |code| {
            for (name, at) in declared(code) {
                assert!(code[at..].contains(name));
                links(attributes_of_block(&code[..at]));
            }
        });
    }
}
