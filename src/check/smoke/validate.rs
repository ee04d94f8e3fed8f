//! Finds the mistakes in `smoke:` and in the targets' `runner` keys, without running anything.

use anyhow::Result;

use crate::model::config::Config;
use crate::model::manifest::Manifest;
use crate::model::smoke_check::vars;
use crate::model::target::Target;
use crate::model::template::{Vars, is_template};
use crate::support::error::Problems;
use crate::support::pattern::glob;

pub fn validate(config: &Config, manifest: &Manifest) -> Result<()> {
    let (smoke, matrix, mut problems) = (&config.smoke, config.matrix(), Problems::default());
    let (mut selectors, mut globs, mut templates) =
        (Vec::from_iter(&smoke.gate_targets), Vec::new(), Vec::new());
    let outside = vars(manifest, "", Some(config), &Target::host());
    let inside = outside.with("home", "").with("bin", "").with("name", "");
    let runners = config.targets.iter().filter_map(|entry| entry.runner.as_ref());
    let mut commands = Vec::from_iter(runners.map(|runner| (runner, &outside)));
    for check in &smoke.binaries {
        selectors.extend(&check.targets);
        globs.extend(&check.only);
        templates.extend(check.args.iter().flatten().chain(&check.expect));
    }
    for script in &smoke.scripts {
        selectors.extend(&script.targets);
        globs.extend(&script.install);
        templates.extend(
            script.env.values().chain(script.run.iter().filter_map(|step| step.expect.as_ref())),
        );
        commands.extend(script.run.iter().map(|step| (&step.command, &inside)));
        if script.run.is_empty() {
            problems.add(script.run.error("a script needs at least one command"));
        }
    }
    // Another target's check, or another machine's smoke test, may have variables that are not set here.
    let try_out = |template: &str, vars: &Vars| {
        if template.contains("env.") { Ok(()) } else { vars.render(template).map(drop) }
    };
    let selectors = selectors.into_iter().map(|selector| selector.blame(selector.check(&matrix)));
    let globs = globs.into_iter().map(|pattern| match is_template(pattern) {
        true => Err(pattern.error("this is a glob and no template; write `*` for what varies")),
        false => pattern.blame(glob(pattern)).map(drop),
    });
    let templates =
        templates.into_iter().map(|template| template.blame(try_out(template, &inside)));
    let commands = commands.into_iter().map(|(command, vars)| {
        command.0.iter().try_for_each(|word| command.blame(try_out(word, vars)))
    });
    selectors
        .chain(globs)
        .chain(templates)
        .chain(commands)
        .filter_map(Result::err)
        .for_each(|error| problems.add(error));
    problems.check()
}
