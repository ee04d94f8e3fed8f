//! The variables that release.yaml's templates need, which a job must be given.

use std::collections::BTreeSet;

use serde::Serialize;

/// Each `env.NAME` in the templates of `settings`, unless the template can do without it.
pub fn needed_by(settings: &impl Serialize) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let mut values = Vec::from_iter(serde_json::to_value(settings).ok());
    while let Some(value) = values.pop() {
        match value {
            serde_json::Value::Array(items) => values.extend(items),
            serde_json::Value::Object(fields) => {
                values.extend(fields.into_iter().map(|(_, it)| it))
            }
            serde_json::Value::String(text) if !text.contains("is defined") => {
                let tags = text.split("{{").skip(1).filter_map(|tag| tag.split("}}").next());
                let uses = tags
                    .filter(|tag| !tag.contains("default"))
                    .flat_map(|tag| tag.split("env.").skip(1));
                let found = uses.filter_map(|rest| {
                    rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
                });
                names.extend(found.filter(|name| is_users(name)).map(String::from));
            }
            _ => {}
        }
    }
    names
}

/// Whether the user sets it, and not the runner or crossdock.
pub fn is_users(name: &str) -> bool {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let own = ["GITHUB_", "ACTIONS_ID_TOKEN_", "CI_"].iter().any(|start| name.starts_with(start))
        || ["RUNNER_ARCH", "RUNNER_NAME", "RUNNER_OS", "RUNNER_TEMP", "RUNNER_TOOL_CACHE"]
            .contains(&name)
        || ["CI", "HOME", "PATH", "PWD", "TMPDIR", "USER"].contains(&name);
    plain && (!own || name == "GITHUB_TOKEN") && !name.is_empty()
}
