//! The Go toolchain of a module, which its go.mod may choose.

use std::collections::BTreeMap;

use anyhow::Result;

use super::ToolchainChoice;
use crate::plan::GoBuild;
use crate::support::error::suggest;
use crate::support::variables::variable;

pub struct Go {
    /// Like `go1.26.8`.
    pub version: String,
    /// `go env`, which takes in the environment and the user's `go env -w` file. `CC` is empty unless
    /// one of those sets it.
    pub settings: BTreeMap<String, String>,
}

impl Go {
    pub(super) fn probe(choice: &ToolchainChoice) -> Result<Self> {
        let mut go = choice.call(["go", "env", "-json"]);
        // With cgo on, Go would run the C compiler several times to answer.
        go.env.insert("CC".into(), "crossdock-no-cc".into());
        let mut settings: BTreeMap<String, String> = serde_json::from_str(&go.read()?)?;
        // It names a fresh temporary folder each time.
        settings.remove("GOGCCFLAGS");
        let written = std::fs::read_to_string(settings.get("GOENV").map_or("", String::as_str))
            .unwrap_or_default();
        let written = written.lines().find_map(|line| line.strip_prefix("CC="));
        let compiler = variable(&["CC"]).or(written.map(String::from));
        settings.insert("CC".into(), compiler.unwrap_or_default());
        Ok(Self { version: settings.get("GOVERSION").cloned().unwrap_or_default(), settings })
    }

    pub fn setting(&self, name: &str) -> &str {
        self.settings.get(name).map_or("", String::as_str)
    }
}

/// Asks Go about a target that the table doesn't have.
pub(super) fn check_target(build: &GoBuild) -> Result<()> {
    let platform = &build.platform;
    if platform.target.row().is_some() {
        return Ok(());
    }
    let pair = format!("{}/{}", platform.target.os(), platform.goarch.as_deref().unwrap_or(""));
    let known = ToolchainChoice::of(&build.call).call(["go", "tool", "dist", "list"]).read()?;
    if known.lines().any(|line| line == pair) {
        return Ok(());
    }
    Err(platform
        .place
        .error(format_args!("Go can't build for {pair}; {}", suggest(&pair, known.lines()))))
}
