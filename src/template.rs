//! Renders the `{{ … }}` templates of release.yaml.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, bail};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value};

use crate::error::suggest;
use crate::target::Target;

/// How many instructions one template may run.
const FUEL: u64 = 50_000;

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_auto_escape_callback(|_| AutoEscape::None);
    jinja.set_fuel(Some(FUEL));
    jinja.add_filter("sh", |text: &str| format!("'{}'", text.replace('\'', r"'\''")));
    jinja.add_filter("powershell", powershell);
    jinja.add_filter("ruby", ruby);
    jinja.add_filter("json", |text: &str| serde_json::Value::from(text).to_string());
    jinja
});

/// Text as a PowerShell string, in which curly quotes count as quotes too.
fn powershell(text: &str) -> String {
    let doubled = |c: char| std::iter::repeat_n(c, if "'‘’‚‛".contains(c) { 2 } else { 1 });
    format!("'{}'", text.chars().flat_map(doubled).collect::<String>())
}

/// Text as a Ruby string, in which nothing is interpolated.
pub fn ruby(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('#', r"\#")
}

/// The variables that a template can use.
#[derive(Clone, Default)]
pub struct Vars(BTreeMap<&'static str, Value>);

impl Vars {
    pub fn with(&self, name: &'static str, text: impl Display) -> Self {
        self.with_value(name, text.to_string())
    }

    pub fn with_value(&self, name: &'static str, value: impl Into<Value>) -> Self {
        let mut vars = self.clone();
        vars.0.insert(name, value.into());
        vars
    }

    /// Adds `os`, `arch`, `flavour`, `target` and `exe`, with words respelled by `rename`.
    pub fn with_target(&self, target: &Target, rename: &BTreeMap<String, String>) -> Self {
        let spell = |word: &str| rename.get(word).map_or(word, String::as_str).to_owned();
        let (os, arch) = (spell(target.os()), spell(target.arch()));
        let flavour = target.flavour().map(spell);
        let slug = crate::text::join([&os, &arch].into_iter().chain(&flavour), "-");
        self.with("target", slug)
            .with("os", os)
            .with("arch", arch)
            .with("flavour", flavour.unwrap_or_default())
            .with("exe", target.exe())
    }

    pub fn render(&self, template: &str) -> Result<String> {
        if !template.contains("{{") && !template.contains("{%") {
            return Ok(template.to_owned());
        }
        let compiled = JINJA.template_from_str(template).map_err(|error| {
            let hint = if template.contains("{{ .") || template.contains("{{.") {
                "; this looks like a Go template: write `{{ version }}` for `{{ .Version }}`"
            } else {
                ""
            };
            anyhow!("bad template: {}{hint}", error.detail().unwrap_or("syntax error"))
        })?;
        let error = match compiled.render(self.0.clone()) {
            Ok(text) => return Ok(text),
            Err(error) => error,
        };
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
        match self.0.get(root) {
            None => bail!("no template variable `{root}` here; {}", suggest(root, self.0.keys())),
            Some(env) if root == "env" && env.get_attr(field).is_ok_and(|v| v.is_undefined()) => {
                bail!(
                    "the environment variable {field} is not set; set it, or write \
                     `{{{{ env.{field} | default(\"\") }}}}`"
                )
            }
            Some(_) => Ok(()),
        }
    }
}
