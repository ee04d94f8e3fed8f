//! The variables that release.yaml's templates need, which a job must be given.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

/// Each variable in the templates of `settings`, unless its template can do without it.
pub fn needed_by(settings: &impl Serialize) -> BTreeSet<String> {
    let (mut names, mut values) =
        (BTreeSet::new(), Vec::from_iter(serde_json::to_value(settings).ok()));
    while let Some(value) = values.pop() {
        match value {
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.into_iter().map(|(_, it)| it)),
            Value::String(template) => names.extend(in_template(&template).map(String::from)),
            _ => {}
        }
    }
    names
}

fn in_template(template: &str) -> impl Iterator<Item = &str> {
    let starts = template.match_indices("{{").chain(template.match_indices("{%"));
    let tags = starts.filter_map(|(at, _)| template[at..].split('}').next());
    let uses = Vec::from_iter(tags.flat_map(|tag| tag.split("env").skip(1)).filter_map(|rest| {
        let rest = rest.strip_prefix(['.', '['])?.trim_start_matches([' ', '\'', '"']);
        let (name, rest) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len()),
        );
        let rest = rest.replace([' ', '\'', '"', ']'], "");
        let guards = ["|default", "|d(", "isdefined", "isnotdefined", "isundefined"];
        Some((name, guards.iter().any(|guard| rest.starts_with(guard))))
    }));
    let all = uses.clone().into_iter().map(|(name, _)| name);
    all.filter(move |name| is_users(name) && !uses.contains(&(name, true)))
}

/// Whether the user sets it, and not GitHub's runner.
pub fn is_users(name: &str) -> bool {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let own = ["GITHUB_", "ACTIONS_ID_TOKEN_"].iter().any(|start| name.starts_with(start))
        || ["RUNNER_ARCH", "RUNNER_NAME", "RUNNER_OS", "RUNNER_TEMP", "RUNNER_TOOL_CACHE"]
            .contains(&name)
        || ["CI", "HOME", "PATH", "PWD", "TMPDIR", "USER"].contains(&name);
    plain && (!own || name == "GITHUB_TOKEN") && !name.is_empty()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_variable_is_needed_unless_its_own_use_has_a_way_out() {
        let template = "env.TEXT {{ env['A'] }}{% if env.B == 'x' %}{{ env.default_c | lower }}{% endif %}\
                        {% if env.D is defined %}{{ env.D }}{% endif %}{{ env.E | default(env.CI_F) }}{{ env.HOME }}";
        assert_eq!(Vec::from_iter(super::needed_by(&[template])), ["A", "B", "CI_F", "default_c"]);
    }
}
