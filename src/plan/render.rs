//! Renders the lists, maps and paths of release.yaml.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::facts::search::Query;
use crate::model::config::Env;
use crate::model::template::{Vars, render};
use crate::support::pattern::glob;
use crate::support::yaml::At;

pub(super) fn render_all(templates: &[At<String>], vars: &Vars) -> Result<Vec<String>> {
    templates.iter().map(|template| render(template, vars)).collect()
}

/// Like `render_all`, for flags: a template that gives nothing adds none.
pub(super) fn render_flags(templates: &[At<String>], vars: &Vars) -> Result<Vec<String>> {
    Ok(render_all(templates, vars)?.into_iter().filter(|flag| !flag.trim().is_empty()).collect())
}

pub(super) fn render_map(templates: &Env, vars: &Vars) -> Result<BTreeMap<String, String>> {
    let entry = |(name, value): (&String, &At<String>)| {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(value.error(format_args!("`{name}` is not a name; write `NAME: value`")));
        }
        Ok((name.clone(), render(value, vars)?))
    };
    templates.iter().map(entry).collect()
}

pub(super) fn query(pattern: &At<String>, vars: &Vars) -> Result<Query> {
    // People on Windows type backslashes; `[*]` is the way to write a literal wildcard.
    let text = render(pattern, vars)?.replace('\\', "/");
    pattern.blame(glob(&text))?;
    if text.trim().is_empty() {
        return Err(pattern.error("the path is empty"));
    }
    Ok(Query { dir: pattern.place.dir().to_owned(), pattern: text })
}
