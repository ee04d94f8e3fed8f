//! Warns, before anything compiles, of a Cargo program that seems to have no way to the release's
//! version. Only inspection refuses one, since a program may come by its version in many ways.

use crate::plan::{CargoBuild, OtherVersion};
use crate::support::git::git;
use crate::support::ui;
use crate::support::variables::environment;

pub fn warn(build: &CargoBuild, other: &OtherVersion) {
    let OtherVersion { package, own, release, top } = other;
    let variables = environment().chain(build.call.env.clone());
    let holders = variables.filter(|(_, value)| value.contains(&release.to_string()));
    let patterns = Vec::from_iter(holders.map(|(name, _)| format!("-e\"{name}\"")));
    let mut search = vec!["grep", "--quiet", "--untracked", "--fixed-strings"];
    search.extend(patterns.iter().map(String::as_str).chain(["--", "*.rs"]));
    if git(top, &search).is_err() {
        ui::warn(format_args!(
            "the Cargo version of {package} is {own}, the release is {release}, and the program will be \
             refused unless it holds that; update Cargo.toml, read option_env!(\"CROSSDOCK_VERSION\"), \
             or set `own_version: true` if this is meant"
        ));
    }
}
