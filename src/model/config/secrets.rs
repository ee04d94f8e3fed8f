//! The secrets of templates that a command does not render itself.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::Config;
use crate::model::target::Target;
use crate::model::template::is_template;
use crate::model::version::Version;

impl Config {
    /// Has all that a release takes from the environment masked. Its programs may hold and print that.
    pub fn note_secrets(&self, version: &Version, targets: &[Target]) -> Result<()> {
        let settings = serde_json::to_value(self)?;
        let mut templates = texts(&settings);
        templates.retain(|text| is_template(text) && text.contains("env"));
        let vars = self.vars(version).with_version(version).with_env();
        for target in targets {
            let vars = vars.with_target(target, &BTreeMap::new());
            templates.iter().for_each(|template| vars.note_secrets_of(template));
        }
        Ok(())
    }
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}
