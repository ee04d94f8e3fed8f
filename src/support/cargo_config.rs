//! Cargo's configuration, from every place that Cargo takes it from.
//!
//! cargo-config2 resolves the settings, but reads neither `include` nor `--config`. Where those have a
//! say, it is given one file with all the layers merged.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_config2::{Config, ResolveOptions, Walk};
use toml::{Table, Value};

use super::files::{normalize, shown};

/// Of the files that a configuration may consist of. Those that include each other reach it too.
const MOST_FILES: usize = 256;
/// The tables that crossdock asks cargo-config2 about.
const RESOLVED: [&str; 3] = ["build", "env", "target"];

/// One file, or one `--config KEY=VALUE`.
pub struct ConfigLayer {
    pub file: Option<PathBuf>,
    pub table: Table,
}

/// The layers that Cargo merges when it is run in `dir` with `args`, the one that wins last.
pub fn layers(dir: &Path, args: &[String]) -> Result<Vec<ConfigLayer>> {
    layers_from(Walk::new(dir), dir, args)
}

/// The settings for such a call, which has these variables.
pub fn resolve(dir: &Path, args: &[String], variables: BTreeMap<String, String>) -> Result<Config> {
    let home = variables.get("CARGO_HOME").map(|home| dir.join(home));
    let walk = || home.clone().map_or(Walk::new(dir), |it| Walk::with_cargo_home(dir, Some(it)));
    let is_among =
        |mut files: Walk, layer: &ConfigLayer| files.any(|file| layer.file.as_ref() == Some(&file));
    let mut all = layers_from(walk(), dir, args)?;
    all.iter_mut().for_each(|layer| layer.table.retain(|name, _| RESOLVED.contains(&name)));
    let options = ResolveOptions::default().env(variables);
    if all.iter().all(|layer| layer.table.is_empty() || is_among(walk(), layer)) {
        return Ok(Config::load_with_options(dir, options)?);
    }

    let scratch = tempfile::tempdir()?;
    // It still finds the files above the temporary folder.
    all.retain(|layer| !is_among(Walk::with_cargo_home(scratch.path(), None), layer));
    let mut merged = Table::new();
    for ConfigLayer { file, mut table } in all {
        let base = file.as_ref().and_then(|file| file.parent()?.parent()).unwrap_or(dir);
        anchor_paths(&mut table, base);
        merge(&mut merged, table);
    }
    super::files::write(&scratch.path().join(".cargo/config.toml"), merged.to_string())?;
    let mut config = Config::load_with_options(scratch.path(), options.cargo_home(None))?;
    // A variable's path starts in the folder that Cargo is run in.
    let build = &mut config.build;
    let programs = [&mut build.rustc, &mut build.rustc_wrapper, &mut build.rustc_workspace_wrapper];
    for path in programs.into_iter().chain([&mut build.target_dir, &mut build.build_dir]).flatten()
    {
        if let Ok(rest) = path.strip_prefix(scratch.path()) {
            *path = dir.join(rest);
        }
    }
    Ok(config)
}

fn layers_from(walk: Walk, dir: &Path, args: &[String]) -> Result<Vec<ConfigLayer>> {
    let mut reader = LayerReader::default();
    for file in Vec::from_iter(walk).into_iter().rev() {
        reader.add_file(file)?;
    }
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let value = match arg.as_str() {
            "--config" => args.next().map(String::as_str),
            _ => arg.strip_prefix("--config="),
        };
        let Some(value) = value else { continue };
        if dir.join(value).is_file() {
            reader.add_file(normalize(&dir.join(value)))?;
        } else if let Ok(table) = value.parse() {
            reader.add(ConfigLayer { file: None, table }, dir)?;
        }
    }
    Ok(reader.layers)
}

#[derive(Default)]
struct LayerReader {
    layers: Vec<ConfigLayer>,
    files_read: usize,
}

impl LayerReader {
    fn add_file(&mut self, file: PathBuf) -> Result<()> {
        self.files_read += 1;
        ensure!(
            self.files_read <= MOST_FILES,
            "Cargo's configuration has over {MOST_FILES} files; see whether {} includes itself",
            shown(&file)
        );
        let table = fs_err::read_to_string(&file)?.parse();
        let table = table.with_context(|| format!("cannot read {}", shown(&file)))?;
        let folder = file.with_file_name("");
        self.add(ConfigLayer { file: Some(file), table }, &folder)
    }

    /// Adds what the layer includes from `folder`, and then the layer. Cargo reports a missing file.
    fn add(&mut self, layer: ConfigLayer, folder: &Path) -> Result<()> {
        let included = layer.table.get("include").and_then(Value::as_array).into_iter().flatten();
        let names = included.filter_map(|it| it.get("path").unwrap_or(it).as_str());
        for file in names.map(|name| normalize(&folder.join(name))).filter(|it| it.is_file()) {
            self.add_file(file)?;
        }
        self.layers.push(layer);
        Ok(())
    }
}

/// Tables are merged, lists are joined, and any other value is replaced.
fn merge(lower: &mut Table, higher: Table) {
    for (key, value) in higher {
        match (lower.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) => merge(old, new),
            (Some(Value::Array(old)), Value::Array(new)) => old.extend(new),
            (_, new) => _ = lower.insert(key, new),
        }
    }
}

/// Makes the paths that start at `base` absolute, so that they mean the same in another file.
fn anchor_paths(layer: &mut Table, base: &Path) {
    let anchor = |value: &mut Value| {
        if let Value::String(path) = value {
            *path = base.join(&path).display().to_string();
        }
    };
    // A program without a slash is looked for on PATH.
    let has_slash = |value: &&mut Value| value.as_str().is_some_and(|it| it.contains(['/', '\\']));
    for (key, value) in entries(layer, "build") {
        match key.as_str() {
            "target-dir" => anchor(value),
            "build-dir" if value.as_str().is_some_and(|it| !it.starts_with('{')) => anchor(value),
            "rustc" | "rustc-wrapper" | "rustc-workspace-wrapper" if has_slash(&value) => {
                anchor(value)
            }
            _ => {}
        }
    }
    let linkers = entries(layer, "target").filter_map(|(_, target)| target.get_mut("linker"));
    linkers.filter(has_slash).for_each(anchor);
    for (_, variable) in entries(layer, "env") {
        if variable.get("relative").and_then(Value::as_bool) == Some(true) {
            variable.get_mut("value").into_iter().for_each(anchor);
        }
    }
}

fn entries<'a>(
    layer: &'a mut Table,
    name: &str,
) -> impl Iterator<Item = (&'a String, &'a mut Value)> {
    layer.get_mut(name).and_then(Value::as_table_mut).into_iter().flatten()
}
