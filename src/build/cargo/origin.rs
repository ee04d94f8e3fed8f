//! How a crate comes into a build, for telling a maintainer how to leave it out.

use crate::facts::cargo;
use crate::plan::CargoBuild;
use crate::support::process::Invocation;
use crate::support::text::join;

pub fn of(package: &str, build: &CargoBuild) -> Option<String> {
    let chain = users(package, build)?;
    let workspace = cargo::read(&build.call.dir).ok()?;
    // The first of the project's own packages, and the crate through which it gets this one.
    let at = chain.iter().position(|name| workspace.packages.contains_key(name))?;
    let (own, direct) = (&chain[at], chain.get(at.checked_sub(1)?)?);
    let features = &workspace.packages[own];
    let brings_it = |feature: &&String| {
        let enabled = features.enabled([feature.as_str()]);
        *feature != "default" && enabled.iter().any(|it| it.trim_start_matches("dep:") == direct)
    };
    let mut switches = Vec::from_iter(features.features.keys().filter(brings_it));
    // Cargo makes up a feature for each optional dependency.
    if switches.len() > 1 {
        switches.retain(|feature| *feature != direct);
    }
    let way = if at > 1 { format!(" through {direct}") } else { String::new() };
    Some(if switches.is_empty() {
        format!(
            "{own} always depends on it{way}; to leave it out, make {direct} optional in Cargo.toml"
        )
    } else {
        format!("{own} depends on it{way}, with its feature `{}`", join(switches, "` or `"))
    })
}

/// `package`, a crate that uses it, one that uses that, and so on to the top.
fn users(package: &str, build: &CargoBuild) -> Option<Vec<String>> {
    let chooses =
        ["--package=", "--features=", "--all-features", "--no-default-features", "--locked"];
    let mut argv = ["cargo", "tree", "--prefix=depth", "--edges=no-dev"].map(String::from).to_vec();
    argv.extend([format!("--invert={package}"), format!("--target={}", build.triple)]);
    let own =
        build.call.argv.iter().filter(|arg| chooses.iter().any(|start| arg.starts_with(start)));
    argv.extend(own.cloned());
    let tree = Invocation { argv, ..build.call.clone() }.read().ok()?;
    // The lines are like `0crate v1.0.0` and `1user v2.0.0`.
    let name = |(depth, line): (usize, &str)| {
        Some(line.strip_prefix(&depth.to_string())?.split(' ').next()?.to_owned())
    };
    Some(tree.lines().enumerate().map_while(name).collect())
}
