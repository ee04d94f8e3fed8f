//! The providers that a `pulumi stack export` pins.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::model::version::{self, Version};
use crate::support::error::usage;
use crate::support::limit::Limit;

const LARGEST: Limit = Limit(1 << 30);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Provider {
    pub name: String,
    pub version: Option<Version>,
    /// Where the stack says to download it from.
    pub url: Option<String>,
}

#[derive(Deserialize)]
struct Export {
    deployment: Option<Deployment>,
    /// A state file of a self-managed backend.
    checkpoint: Option<Checkpoint>,
}

#[derive(Deserialize)]
struct Checkpoint {
    latest: Option<Deployment>,
}

#[derive(Default, Deserialize)]
struct Deployment {
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    urn: String,
    r#type: String,
    /// Most of an export, which as a tree of values would take many times its size.
    inputs: Option<Box<serde_json::value::RawValue>>,
}

/// Each provider once. `-` is standard input.
pub fn read(path: &Path) -> Result<BTreeSet<Provider>> {
    let read = || {
        let bytes = match path.to_str() {
            Some("-") => LARGEST.read(std::io::stdin())?,
            _ => {
                let file = std::fs::File::open(path)?;
                LARGEST.check(file.metadata()?.len())?;
                LARGEST.read(file)?
            }
        };
        // Windows PowerShell's `>` writes UTF-16.
        parse(&encoding_rs::UTF_8.decode(&bytes).0)
    };
    read().map_err(|error| usage(format!("--stack {}: {error:#}", path.display())))
}

fn parse(text: &str) -> Result<BTreeSet<Provider>> {
    const HINT: &str = "write it with `pulumi stack export --file FILE`";
    let export: Export = serde_json::from_str(text)
        .map_err(|error| anyhow!("it is not a stack's export ({error}); {HINT}"))?;
    let latest = export.checkpoint.map(|checkpoint| checkpoint.latest.unwrap_or_default());
    let deployment = export.deployment.or(latest);
    let deployment = deployment.with_context(|| format!("it has no `deployment`; {HINT}"))?;
    let resources = deployment.resources.unwrap_or_default();
    let provider = |each: &Resource| each.provider().with_context(|| format!("in {:?}", each.urn));
    resources.iter().filter_map(|each| provider(each).transpose()).collect()
}

impl Resource {
    fn provider(&self) -> Result<Option<Provider>> {
        // The provider `pulumi` is built into the engine.
        let package =
            self.r#type.strip_prefix("pulumi:providers:").filter(|name| *name != "pulumi");
        let Some(package) = package else { return Ok(None) };
        let json = self.inputs.as_ref().map_or("null", |raw| raw.get());
        crate::support::limit::check_json(json.as_bytes())?;
        let inputs: Value = serde_json::from_str(json)?;
        // PowerShell's `ConvertTo-Json` turns what lies deep into strings.
        ensure!(inputs.is_object() || inputs.is_null(), "`inputs` is not a map");
        let internal = &inputs["__internal"];
        ensure!(internal.is_object() || internal.is_null(), "`__internal` is not a map");
        let text = |map: &Value, key: &str| match &map[key] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            _ => Err(anyhow!("`{key}` is not a plain string")),
        };
        // A parameterized package is served by another plugin, with a version of its own.
        let is_parameterized = !internal["parameterization"].is_null();
        let written = text(if is_parameterized { internal } else { &inputs }, "version")?;
        let name = text(internal, "name")?.unwrap_or_else(|| package.to_owned());
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        ensure!(!name.is_empty() && name.chars().all(is_plain), "{name:?} is no provider's name");
        let url = text(internal, "pluginDownloadURL")?.or(text(&inputs, "pluginDownloadURL")?);
        Ok(Some(Provider { name, version: written.as_deref().map(tolerant).transpose()?, url }))
    }
}

/// As Pulumi reads it: `v3.26` is 3.26.0.
fn tolerant(text: &str) -> Result<Version> {
    let padded = |zeros| version::parse(&format!("{text}{zeros}")).ok();
    ["", ".0", ".0.0"]
        .into_iter()
        .find_map(padded)
        .with_context(|| format!("{text:?} is no version"))
}
