//! Stored data from earlier and later versions, and the plan's list of outputs.

mod earlier;
mod later;
mod outputs;

use serde_json::Value;

use crate::support::Project;

fn json(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(name)).unwrap()
}

fn artifact<'a>(manifest: &'a Value, name: &str) -> &'a Value {
    let mut all = manifest["artifacts"].as_array().unwrap().iter();
    all.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name} in {manifest:#}"))
}
