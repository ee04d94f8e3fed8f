//! install.sh and install.ps1.
//!
//! An installer holds no list of files: it reads the manifest of the version that it installs. So
//! the newest one installs every version, and each machine of a split build writes the same bytes.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::destination::DownloadAddress;
use crate::model::manifest::{Kind, Role};
use crate::model::template::render;
use crate::plan::{Identity, Output, PackageFormat, Packing, Planner};
use crate::support::error::suggest;
use crate::support::yaml::At;

#[derive(Serialize)]
struct Installer(String);

impl PackageFormat for Installer {
    fn write(&self, _: Packing, out: &mut dyn Write) -> Result<()> {
        Ok(out.write_all(self.0.as_bytes())?)
    }
}

/// A folder as the installers read it: a variable's name and the path below that, or a full path.
fn folder(written: &At<String>) -> Result<String> {
    let text = written.trim().replace('\\', "/");
    let (start, rest) = text.split_once('/').unwrap_or((&text, ""));
    let variable = start
        .strip_prefix('$')
        .map(|name| name.trim_matches(['{', '}']))
        .or((start == "~").then_some("HOME"));
    let is_name = |name: &&str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match variable.filter(is_name).or(start.is_empty().then_some("")) {
        Some(name) if !text.is_empty() && !rest.contains(char::is_control) => {
            Ok(format!("{name}/{}", rest.trim_end_matches('/')))
        }
        _ => Err(written.error("a folder starts with `~/`, `$VARIABLE` or `/`")),
    }
}

/// Their text depends on the configuration, the version and its tag; and for a forge without
/// `endpoint`, on the CI job's own server.
pub fn add(planner: &mut Planner) -> Result<()> {
    let (config, Identity { version, tag, .. }) = (planner.config(), planner.identity());
    let settings = &config.installers;
    let names = BTreeSet::from_iter(planner.planned_archives().into_iter().map(|it| it.name));
    if let Some(name) = &settings.archive
        && planner.is_complete()
        && !names.contains(&name.value)
    {
        return Err(
            name.error(format_args!("no archive is named `{name}`; {}", suggest(name, names)))
        );
    }
    if names.is_empty() {
        return Ok(());
    }
    let address = DownloadAddress::new(config, version, tag.as_deref())?;
    let vars = config
        .vars(version)
        .with("base_url", address.base_url.unwrap_or_default())
        .with("latest_file", address.latest_file)
        .with(
            "folders",
            settings.folders.iter().map(folder).collect::<Result<Vec<_>>>()?.join("\n"),
        );
    let main = settings.archive.as_ref().unwrap_or(&config.project).value.clone();
    for archive in if settings.each { names } else { [main.clone()].into() } {
        let vars =
            vars.with("archive", &archive).with("is_main", if archive == main { "1" } else { "" });
        let usual = || {
            Ok(format!("{}-install", if settings.each { &archive } else { &config.project.value }))
        };
        let stem =
            settings.name_template.as_ref().map_or_else(usual, |name| render(name, &vars))?;
        ensure!(
            !stem.contains(&version.to_string()),
            config
                .project
                .error("an installer's name follows the latest version, so it can't hold one")
        );
        for (ending, own, built_in) in [
            ("sh", &settings.sh, include_str!("../../templates/install.sh")),
            ("ps1", &settings.ps1, include_str!("../../templates/install.ps1")),
        ] {
            let (template, source) =
                own.as_ref().map_or(Ok(None), |file| planner.template(file))?.unzip();
            let text = vars.render_file(template.unwrap_or(built_in));
            let text = own.as_ref().unwrap_or(&config.project).blame(text)?;
            let output = Output {
                role: Role::Pointer,
                installs: settings.each.then(|| archive.clone()),
                ..Output::new(format!("{stem}.{ending}"), Kind::INSTALLER, None)
            };
            let whose = if settings.each { format!(" of {archive}") } else { String::new() };
            planner.pack(
                &format!("the installer install.{ending}{whose}"),
                output,
                Vec::from_iter(source),
                Installer(text),
            )?;
        }
    }
    Ok(())
}
