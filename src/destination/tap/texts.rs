//! What a tap's entry says of its package, rendered.

use anyhow::Result;
use serde::Serialize;

use super::manager::Manager;
use crate::model::config::{Config, TapEntry};
use crate::model::target::Selector;
use crate::model::template::{Vars, render};
use crate::support::secrets::strip_logins;
use crate::support::text::join;
use crate::support::yaml::At;

/// Each is empty where nothing is said.
pub struct TapTexts {
    pub written_name: String,
    pub description: String,
    pub homepage: String,
    pub license: String,
    pub caveats: String,
    pub depends: Vec<Needed>,
    pub publisher: String,
    pub identifier: String,
    pub tags: Vec<String>,
    pub has_test: bool,
    /// All of it, for the file's template.
    pub vars: Vars,
}

#[derive(Serialize)]
pub struct Needed {
    pub name: String,
    os: Option<String>,
    optional: bool,
    cask: bool,
}

impl TapTexts {
    /// `vars` are those of the release, and `base_url` is where its files are.
    pub fn new(
        manager: Manager,
        (config, entry): (&Config, &At<TapEntry>),
        vars: &Vars,
        archive: &str,
        base_url: &str,
    ) -> Result<Self> {
        let set: serde_json::Map<_, _> =
            serde_json::from_value(serde_json::to_value(&entry.value)?)?;
        let is_special = |key: &str, of: Manager| of.keys().split(' ').any(|it| it == key);
        for (key, _) in set.iter().filter(|(_, it)| !it.is_null() && **it != serde_json::json!([]))
        {
            if [Manager::Homebrew, Manager::Scoop, Manager::Winget]
                .iter()
                .any(|it| is_special(key, *it))
                && !is_special(key, manager)
            {
                return Err(
                    entry.error(format_args!("`{key}` does nothing for {manager:?}; remove it"))
                );
            }
        }
        let own = vars.published_in("a package manager's file");
        let text = |it: &Option<At<String>>| {
            Ok::<_, anyhow::Error>(
                it.as_ref()
                    .map(|it| render(it, &own))
                    .transpose()?
                    .map(|it| it.trim().replace("\r\n", "\n")),
            )
        };
        let line = |it, usual: Option<String>| {
            text(it).map(|it| join(it.or(usual).unwrap_or_default().split_whitespace(), " "))
        };
        let list =
            |all: &[At<String>]| all.iter().map(|it| render(it, &own)).collect::<Result<Vec<_>>>();
        let mut depends = Vec::new();
        for it in &entry.depends {
            let os = it.os.as_ref().map(|os| match os.parse() {
                Ok(Selector::Word(word)) if word == "darwin" || word == "linux" => Ok(word),
                _ => Err(os.error("`os` is darwin or linux")),
            });
            depends.push(Needed {
                name: render(&it.name, &own)?,
                os: os.transpose()?,
                optional: it.optional,
                cask: it.cask,
            });
        }
        let homepage = config
            .homepage
            .clone()
            .or(config.repository.clone())
            .or_else(|| repository_page(base_url));
        let mut texts = Self {
            written_name: line(&entry.name, Some(archive.into()))?,
            description: line(&entry.description, config.description.clone())?,
            homepage: strip_logins(&line(&entry.homepage, homepage.or(Some(base_url.into())))?),
            license: line(&entry.license, config.license.clone())?,
            caveats: text(&entry.caveats)?.unwrap_or_default(),
            publisher: line(&entry.publisher, None)?,
            identifier: line(&entry.identifier, None)?,
            tags: list(&entry.tags)?,
            has_test: entry.test.is_some(),
            vars: vars
                .with_value("conflicts", list(&entry.conflicts)?)
                .with_value("persist", list(&entry.persist)?),
            depends,
        };
        for (name, code) in [
            ("install", &entry.install),
            ("after_install", &entry.after_install),
            ("own_test", &entry.test),
            ("ruby", &entry.ruby),
        ] {
            texts.vars = texts.vars.with(name, text(code)?.unwrap_or_default());
        }
        texts.vars =
            (texts.vars.with("description", &texts.description).with("homepage", &texts.homepage))
                .with("license", &texts.license)
                .with("caveats", &texts.caveats)
                .with_value("depends", minijinja::value::Serde(&texts.depends));
        Ok(texts)
    }
}

/// The page of the forge's repository that has the files, if they are on one.
fn repository_page(base_url: &str) -> Option<String> {
    base_url.split_once("/releases/download/").map(|(page, _)| page.to_owned())
}
