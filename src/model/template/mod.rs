//! Renders the `{{ … }}` templates of release.yaml.

mod env;
mod length;
pub mod quote;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow, bail, ensure};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value};

use crate::model::target::Target;
use crate::model::version::Version;
use crate::support::error::suggest;
use crate::support::secrets;
use crate::support::variables::environment;
use crate::support::yaml::At;
use env::WatchedEnv;

/// The steps that one template may take: an instruction is one, and so are `BYTES_PER_STEP` of data.
const FUEL: u64 = 50_000;
/// The same for all templates that draw on one set of variables, such as a plan's. Aliases and
/// targets multiply a template.
const TOTAL_FUEL: u64 = 5_000_000;
/// MiniJinja's rate.
const BYTES_PER_STEP: usize = 64;

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_auto_escape_callback(|_| AutoEscape::None);
    jinja.set_fuel(Some(FUEL));
    // One that holds itself overflows the stack when it is printed.
    jinja.remove_global("namespace");
    jinja.add_filter("sh", crate::support::text::shell_quoted);
    jinja.add_filter("powershell", quote::powershell);
    jinja.add_filter("ruby", quote::ruby);
    jinja.add_filter("json", quote::json);
    jinja.add_filter("public", |value: Value| {
        secrets::disclose(&value.to_string());
        value
    });
    jinja
});

/// Takes what is undefined for empty.
static LENIENT_JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = JINJA.clone();
    jinja.set_undefined_behavior(UndefinedBehavior::Chainable);
    jinja
});

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// Renders a value of release.yaml, so that an error shows its line.
pub fn render(template: &At<String>, vars: &Vars) -> Result<String> {
    template.blame(vars.render(template))
}

/// The variables that a template can use.
#[derive(Clone, Default)]
pub struct Vars {
    values: BTreeMap<&'static str, Value>,
    env: Option<Arc<BTreeMap<String, String>>>,
    /// What the result is published in, where no secret may go.
    published_in: Option<&'static str>,
    /// A variable that it lacks is no error.
    is_lenient: bool,
    /// Shared with every set that is made from this one.
    spent: Arc<AtomicU64>,
}

impl Vars {
    pub fn with(&self, name: &'static str, text: impl Display) -> Self {
        self.with_value(name, text.to_string())
    }

    pub fn with_value(&self, name: &'static str, value: impl Into<Value>) -> Self {
        let mut vars = self.clone();
        vars.values.insert(name, value.into());
        vars
    }

    /// Adds `version`, its parts, and its usual `tag`.
    pub fn with_version(&self, version: &Version) -> Self {
        self.with("version", version)
            .with("tag", format_args!("v{version}"))
            .with_value("major", version.major)
            .with_value("minor", version.minor)
            .with_value("patch", version.patch)
            .with("prerelease", &version.pre)
    }

    /// Adds the environment, as `env`.
    pub fn with_env(&self) -> Self {
        self.with_variables(environment().collect())
    }

    pub fn with_variables(&self, env: BTreeMap<String, String>) -> Self {
        Self { env: Some(Arc::new(env)), ..self.clone() }
    }

    /// For templates whose result everyone can read in `what`.
    pub fn published_in(&self, what: &'static str) -> Self {
        Self { published_in: Some(what), ..self.clone() }
    }

    fn context(&self, env: Option<&Arc<WatchedEnv>>) -> BTreeMap<&'static str, Value> {
        let env = env.map(|env| ("env", Value::from_dyn_object(env.clone())));
        self.values.clone().into_iter().chain(env).collect()
    }

    /// Adds `os`, `arch`, `flavour`, `target` and `exe`, with words respelled by `rename`.
    pub fn with_target(&self, target: &Target, rename: &BTreeMap<String, String>) -> Self {
        let spell = |word: &str| rename.get(word).map_or(word, String::as_str).to_owned();
        let (os, arch) = (spell(target.os()), spell(target.arch()));
        let flavour = target.flavour().map(spell);
        let slug = crate::support::text::join([&os, &arch].into_iter().chain(&flavour), "-");
        self.with("target", slug)
            .with("os", os)
            .with("arch", arch)
            .with("flavour", flavour.unwrap_or_default())
            .with("exe", target.exe())
    }

    /// The result has LF endings, however the template was saved or checked out.
    pub fn render_file(&self, template: &str) -> Result<String> {
        Ok(format!("{}\n", self.render(&template.replace("\r\n", "\n"))?.trim_end()))
    }

    pub fn render(&self, template: &str) -> Result<String> {
        let env = self.env.clone().map(WatchedEnv::new);
        let rendered = self.fill(template, env.as_ref());
        let Some(env) = env else { return rendered.inspect(|text| secrets::note_logins(text)) };
        // The error may quote a value.
        let output = rendered.inspect_err(|_| {
            env.read().iter().for_each(|(name, it)| secrets::note(name, it, it))
        })?;
        let again = |other| self.fill(template, Some(&WatchedEnv::new(Arc::new(other)))).ok();
        for (name, part) in env.parts_of((template, &output), again) {
            secrets::note(&name, &part, &output);
            let is_meant = template.contains("public") && secrets::is_public(&part);
            if let Some(what) = self.published_in.filter(|_| !is_meant) {
                bail!(
                    "this would publish the value of {name} in {what}; if it is no secret, write \
                     `{{{{ env.{name} | public }}}}`"
                );
            }
        }
        secrets::note_logins(&output);
        Ok(output)
    }

    /// Makes known the secrets that another command's template would take from the environment.
    pub fn note_secrets_of(&self, template: &str) {
        // That command reports a template that is wrong.
        let _ = Self { is_lenient: true, ..self.clone() }.render(template);
    }

    fn fill(&self, template: &str, env: Option<&Arc<WatchedEnv>>) -> Result<String> {
        let cost = (template.len() / BYTES_PER_STEP) as u64;
        ensure!(
            self.spent.fetch_add(cost, Relaxed) <= TOTAL_FUEL,
            "the templates together are over the limit of {TOTAL_FUEL} steps; simplify them"
        );
        if !is_template(template) {
            return Ok(template.to_owned());
        }
        length::check(template)?;
        let jinja = if self.is_lenient { &LENIENT_JINJA } else { &JINJA };
        let compiled = jinja.template_from_str(template).map_err(|error| {
            let hint = if template.contains("{{ .") || template.contains("{{.") {
                "; this looks like a Go template: write `{{ version }}` for `{{ .Version }}`"
            } else {
                ""
            };
            anyhow!("bad template: {}{hint}", error.detail().unwrap_or("syntax error"))
        })?;
        let error = match compiled.render_captured(self.context(env)) {
            Ok(done) => {
                self.spent.fetch_add(done.state().fuel_levels().map_or(0, |fuel| fuel.0), Relaxed);
                return Ok(done.into_output());
            }
            Err(error) => error,
        };
        if error.kind() == ErrorKind::OutOfFuel {
            self.spent.fetch_add(FUEL, Relaxed);
            bail!("the template is over the limit of {FUEL} steps, or 3 MB of text; simplify it");
        }
        if error.kind() == ErrorKind::UndefinedError {
            let mut used: Vec<String> = compiled.undeclared_variables(true).into_iter().collect();
            used.sort();
            used.iter().try_for_each(|name| self.explain_undefined(name))?;
        }
        bail!(
            "bad template: {}{}",
            error.kind(),
            error.detail().map_or(String::new(), |d| format!(": {d}"))
        )
    }

    fn explain_undefined(&self, name: &str) -> Result<()> {
        let (root, field) = name.split_once('.').unwrap_or((name, ""));
        match self.env.as_ref().filter(|_| root == "env") {
            None if !self.values.contains_key(root) => {
                let names = self.values.keys().copied().chain(self.env.as_ref().map(|_| "env"));
                let names = std::collections::BTreeSet::from_iter(names);
                bail!("no template variable `{root}` here; {}", suggest(root, names))
            }
            Some(env) if !env.contains_key(field) => {
                bail!(
                    "the environment variable {field} is not set; set it, or write \
                     `{{{{ env.{field} | default(\"\") }}}}`"
                )
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_template_renders_or_is_refused() {
        let seeds = [
            "{{ name | replace('a', \"}}\\\"\") }}-{# {{ #}{% raw %}{{ ' {% endraw %}{{ {'a': {'b': 1}}.a.b }}",
            "{%- for i in range(3) if i %}{{ name[i:] ~ '%05d' | format(i ** 2) }}{% endfor -%}",
            "{% if name is defined %}{{ name | sh }}{% elif 1 // 0 %}{{ name | powershell }}{% endif %}",
        ];
        crate::support::fuzz::text(&seeds, |template| {
            match Vars::default().with("name", "é'").render(template) {
                Ok(text) => assert!(text.len() <= FUEL as usize * BYTES_PER_STEP),
                Err(error) => assert!(!seeds.contains(&template), "{error}"),
            }
        });
    }
}
