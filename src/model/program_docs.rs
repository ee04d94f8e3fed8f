//! Shell completions and manual pages: telling them by name, and where each belongs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The text of each, by its path in an archive.
pub type DocTexts = BTreeMap<String, String>;

/// A shell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DocKind {
    /// `NAME.bash`.
    Bash,
    /// `_NAME`.
    Zsh,
    /// `NAME.fish`.
    Fish,
    /// `_NAME.ps1`.
    Powershell,
    /// `NAME.elv`.
    Elvish,
    /// `NAME.nu`.
    Nushell,
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Man,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum DocLayout {
    Archive,
    /// Below a prefix such as /usr.
    Prefix,
    /// The same, with Debian's own folder for zsh.
    Debian,
}

#[derive(Serialize)]
pub struct ProgramDoc {
    pub kind: DocKind,
    /// The program that it completes, or the page's file.
    pub name: String,
}

impl ProgramDoc {
    /// A script counts if it is named after one of `programs`, or lies among completions.
    pub fn recognise(path: &str, programs: &[&str]) -> Option<Self> {
        let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
        // Those are the program's own.
        if folder.split('/').any(|part| part == "lib" || part == "libexec") {
            return None;
        }
        let (stem, ending) = file.trim_end_matches(".gz").rsplit_once('.').unwrap_or((file, ""));
        let is_version =
            stem.ends_with(".so") || stem.rsplit(['.', '-', 'v']).next()?.parse::<u32>().is_ok();
        if matches!(ending.as_bytes(), [b'1'..=b'8']) && !is_version {
            return Some(Self { kind: DocKind::Man, name: file.to_owned() });
        }
        let in_folder = |shell: &str| ending.is_empty() && folder.rsplit('/').next() == Some(shell);
        let kind = match ending {
            _ if file.ends_with(".gz") || programs.contains(&path) => return None,
            "bash" | "bash-completion" => DocKind::Bash,
            "zsh" => DocKind::Zsh,
            "fish" => DocKind::Fish,
            "ps1" => DocKind::Powershell,
            "elv" => DocKind::Elvish,
            "nu" => DocKind::Nushell,
            "" if stem.starts_with('_') => DocKind::Zsh,
            _ if in_folder("bash") => DocKind::Bash,
            _ => return None,
        };
        let name = stem.strip_prefix('_').unwrap_or(stem);
        let is_among = folder.to_lowercase().contains("complet");
        let is_named = programs.contains(&name);
        let name = if is_named {
            name
        } else {
            *programs.first().filter(|_| is_among && programs.len() == 1)?
        };
        Some(Self { kind, name: name.to_owned() })
    }

    /// None where the layout has no place for it.
    pub fn path(&self, layout: DocLayout) -> Option<String> {
        let name = &self.name;
        let (folder, file) = match self.kind {
            DocKind::Man if layout == DocLayout::Archive => return Some(format!("man/{name}")),
            DocKind::Man => return Some(format!("share/man/man{}/{name}", self.section())),
            DocKind::Bash if layout == DocLayout::Archive => ("", format!("{name}.bash")),
            DocKind::Bash => ("bash-completion/completions", name.clone()),
            DocKind::Zsh if layout == DocLayout::Debian => {
                ("zsh/vendor-completions", format!("_{name}"))
            }
            DocKind::Zsh => ("zsh/site-functions", format!("_{name}")),
            DocKind::Fish => ("fish/vendor_completions.d", format!("{name}.fish")),
            DocKind::Powershell => ("", format!("_{name}.ps1")),
            DocKind::Elvish => ("elvish/lib", format!("{name}.elv")),
            DocKind::Nushell => ("nushell/vendor/autoload", format!("{name}.nu")),
        };
        match layout {
            DocLayout::Archive => Some(format!("completions/{file}")),
            _ => (!folder.is_empty()).then(|| format!("share/{folder}/{file}")),
        }
    }

    /// A manual page's.
    pub fn section(&self) -> &str {
        self.name.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_what_a_file_is() {
        let place =
            |path| ProgramDoc::recognise(path, &["rg"]).and_then(|it| it.path(DocLayout::Prefix));
        for (path, meant) in [
            ("doc/rg.1", "share/man/man1/rg.1"),
            ("rg-s3.5.gz", "share/man/man5/rg-s3.5.gz"),
            ("_rg", "share/zsh/site-functions/_rg"),
            ("completions/bash/ripgrep", "share/bash-completion/completions/rg"),
            ("complete/completion.fish", "share/fish/vendor_completions.d/rg.fish"),
        ] {
            assert_eq!(place(path).as_deref(), Some(meant));
        }
        assert_eq!(
            ["libz.so.1", "rg-v1.2.3", "setup.bash", "_config", "rg"].map(place),
            [const { None }; 5]
        );
    }
}
