//! How a crate comes into a build, for telling a maintainer how to leave it out.

use crate::plan::CargoBuild;
use crate::process::Invocation;
use crate::text::join;

pub fn of(package: &str, build: &CargoBuild) -> Option<String> {
    let chooses =
        ["--package=", "--features=", "--all-features", "--no-default-features", "--locked"];
    let mut argv =
        ["cargo", "tree", "--prefix=depth", "--edges=features,no-dev"].map(String::from).to_vec();
    argv.extend([format!("--invert={package}"), format!("--target={}", build.triple)]);
    let own =
        build.call.argv.iter().filter(|arg| chooses.iter().any(|start| arg.starts_with(start)));
    argv.extend(own.cloned());
    let tree = Invocation { argv, ..build.call.clone() }.read().ok()?;

    // The first way from the crate to the top: `0crate v1.0.0`, then lines such as `1user v2.0.0`
    // and `2user feature "name"`.
    let (mut users, mut features) = (Vec::new(), Vec::new());
    for (depth, line) in tree.lines().enumerate().skip(1) {
        let Some(line) = line.strip_prefix(&depth.to_string()) else { break };
        let name = line.split(' ').next()?;
        if name != package && !users.contains(&name) {
            users.push(name);
        }
    }
    let top = *users.last()?;
    for line in tree.lines().map(|line| line.trim_start_matches(|c: char| c.is_ascii_digit())) {
        let feature = line.strip_prefix(top).and_then(|rest| rest.strip_prefix(" feature \""));
        features.extend(feature.and_then(|rest| rest.split('"').next()));
    }
    let mut text = format!("it is a dependency of {}", join(&users, ", which is one of "));
    // Every package that is built with its default features has that one in the tree.
    features.retain(|feature| *feature != "default");
    features.sort();
    features.dedup();
    if !features.is_empty() {
        text += &format!("; see its features {}", join(features, ", "));
    }
    Some(text)
}
