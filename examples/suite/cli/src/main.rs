//! The CLI, which finds and runs language hosts and providers.

mod download;

use std::collections::BTreeMap;
use std::env::{self, consts::EXE_SUFFIX};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

const USAGE: &str = "usage: acme run LANGUAGE … | call PROVIDER … | install PROVIDER --from URL | plugins | --version";

fn main() -> ExitCode {
    acme_plugin::main("acme", |args| match args {
        ["run", language, rest @ ..] => run(&format!("acme-language-{language}"), rest),
        ["call", provider, rest @ ..] => run(&format!("acme-resource-{provider}"), rest),
        ["install", provider, "--from", url] => install(&format!("acme-resource-{provider}"), url),
        ["plugins"] => Ok(plugins().into_keys().collect::<Vec<_>>().join("\n")),
        _ => Err(USAGE.into()),
    })
}

fn plugin_folder() -> Option<PathBuf> {
    let home = env::var_os("ACME_HOME").map(PathBuf::from);
    Some(home.or_else(|| Some(env::home_dir()?.join(".acme")))?.join("plugins"))
}

fn install(plugin: &str, url: &str) -> Result<String, String> {
    let folder = plugin_folder().ok_or("there is no home folder; set ACME_HOME")?;
    download::plugin(url, plugin, acme_plugin::VERSION, &folder).map_err(|e| e.to_string())?;
    Ok(format!("installed {plugin} in {}", folder.display()))
}

/// Every plugin by name. The first folder that has one wins.
fn plugins() -> BTreeMap<String, PathBuf> {
    let beside = env::current_exe().ok().and_then(|exe| Some(exe.parent()?.to_owned()));
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = beside.into_iter().chain(plugin_folder()).chain(env::split_paths(&path));
    let mut found = BTreeMap::new();
    for file in folders.filter_map(|folder| folder.read_dir().ok()).flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        let is_plugin = name.starts_with("acme-language-") || name.starts_with("acme-resource-");
        if let Some(name) = name.strip_suffix(EXE_SUFFIX).filter(|_| is_plugin) {
            found.entry(name.to_owned()).or_insert(file.path());
        }
    }
    found
}

fn run(plugin: &str, args: &[&str]) -> Result<String, String> {
    let path = plugins().remove(plugin).ok_or(format!("{plugin} is not installed"))?;
    let output = Command::new(path).args(args).stderr(Stdio::inherit()).output();
    match output.map_err(|error| format!("cannot run {plugin}: {error}"))? {
        output if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
        }
        output => Err(format!("{plugin} failed ({})", output.status)),
    }
}
