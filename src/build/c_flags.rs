//! The files and libraries that the flags of a C compiler or a linker name, which neither Cargo nor
//! Go keeps track of.

use std::path::{Path, PathBuf};

use crate::engine::cache::{Checkout, Input, Inputs};

const LIBRARY_ENDINGS: [&str; 8] = ["a", "so", "dylib", "tbd", "lib", "o", "ld", "x"];

/// The paths among a compiler's or linker's flags.
#[derive(Default)]
pub struct Flags {
    pub header_dirs: Vec<PathBuf>,
    library_dirs: Vec<PathBuf>,
    libraries: Vec<String>,
    pub files: Vec<PathBuf>,
}

impl Flags {
    /// Adds flags whose relative paths start at `dir`.
    pub fn add<'a>(&mut self, flags: impl IntoIterator<Item = &'a str>, dir: &Path) {
        const WITH_A_VALUE: [&str; 7] =
            ["-I", "-isystem", "-iquote", "-idirafter", "-L", "-l", "-T"];
        let mut words =
            flags.into_iter().flat_map(|flag| flag.split(',')).filter(|it| !it.is_empty());
        while let Some(word) = words.next() {
            let flag = WITH_A_VALUE.into_iter().find(|flag| word.starts_with(flag)).unwrap_or("");
            let value = Some(&word[flag.len()..]).filter(|value| !value.is_empty());
            // As in rustc's `-L native=DIR`, and in `--version-script=FILE`.
            let value = value.or_else(|| words.next()).and_then(|it| it.rsplit('=').next());
            let value = value.unwrap_or_default().trim_start_matches(['@', ':']);
            match flag {
                "-L" => self.library_dirs.push(dir.join(value)),
                "-l" => self.libraries.push(value.into()),
                "" | "-T" => self.files.extend(Some(dir.join(value)).filter(|it| it.is_file())),
                _ => self.header_dirs.push(dir.join(value)),
            }
        }
    }

    /// The files that they name, and the libraries that they may lead to.
    pub fn inputs(&self, checkout: &Checkout, is_pinned: impl Fn(&Path) -> bool) -> Inputs {
        let (mut inputs, mut files) = (Inputs::new(), self.files.clone());
        for dir in self.library_dirs.iter().filter(|dir| !is_pinned(dir)) {
            if let Some(Input::Path(name)) = checkout.source_or_machines(dir) {
                // Source code can name a library too, so in the project any of them counts.
                inputs.insert(Input::Names(name, format!("*.{{{}}}", LIBRARY_ENDINGS.join(","))));
                let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
                files.extend(
                    entries.map(|entry| entry.path()).filter(|it| has_ending(it, &LIBRARY_ENDINGS)),
                );
            } else {
                let names = self.libraries.iter().flat_map(|name| {
                    [
                        format!("lib{name}.a"),
                        format!("lib{name}.so"),
                        format!("{name}.lib"),
                        name.clone(),
                    ]
                });
                files.extend(names.map(|name| dir.join(name)).filter(|path| !path.is_dir()));
            }
        }
        let files = files.iter().filter(|path| !is_pinned(path));
        inputs.extend(files.filter_map(|path| checkout.source_or_machines(path)));
        inputs
    }
}

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|it| ending.eq_ignore_ascii_case(it)))
}

/// The flags in a variable such as `CC="ccache gcc -DFOO"`.
pub fn flags_after_program(command: &str) -> impl Iterator<Item = &str> {
    command.split_whitespace().skip_while(|word| !word.starts_with('-'))
}
