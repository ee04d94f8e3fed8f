//! Keeps a program to its target's plainest processor, unless release.yaml asks for more.
//!
//! A developer's `target-cpu=native`, or a CI image's `CFLAGS`, would otherwise ship as an illegal
//! instruction on users' machines. Each function returns the settings that do raise the level.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{Go, Rust, ToolchainChoice, cargo_config, cargo_variables, rustflags};
use crate::model::target::cpu::raises_c;
use crate::plan::{CargoBuild, GoBuild, Platform};
use crate::support::error::usage;
use crate::support::process::Invocation;
use crate::support::text::join;
use crate::support::variables::environment;

pub fn of_cargo(build: &CargoBuild, rust: &Rust) -> Result<Vec<String>> {
    let (call, triple) = (&build.call, &build.triple);
    let config = cargo_config(call)?;
    let mut variables = cargo_variables(&config, environment().chain(call.env.clone()).collect());
    // The cc crate's variables, such as CFLAGS, TARGET_CXX and CC_x86_64_unknown_linux_gnu.
    let prefix = if triple == rust.field("host") { "HOST_" } else { "TARGET_" };
    variables.retain(|name, _| {
        let name = name.strip_prefix(prefix).unwrap_or(name);
        let (name, suffix) = name.split_once('_').unwrap_or((name, triple));
        build.may_compile_c
            && ["CFLAGS", "CXXFLAGS", "CPPFLAGS", "CC", "CXX"].contains(&name)
            && suffix.replace('-', "_") == triple.replace('-', "_")
    });
    let mut raised = of_c(&variables, call, &build.platform)?;

    let flags = rustflags(&config, triple, build.platform.named_triple.as_deref())?.flags;
    let all = rustc_settings(&[flags, build.rustflags.clone()].concat());
    let variables = call.env.iter().filter(|(name, _)| name.ends_with("RUSTFLAGS"));
    let words = variables.flat_map(|(_, value)| value.split([' ', '\x1f']).map(String::from));
    let written = rustc_settings(&Vec::from_iter(words.chain(build.rustflags.clone())));
    let (asked, others): (Vec<&String>, Vec<&String>) =
        all.iter().partition(|it| written.contains(it));
    if all.is_empty() {
        return Ok(raised);
    }
    let features = |settings: &[&String]| -> Result<BTreeSet<String>> {
        let rustc = config.rustc().path.display().to_string();
        let mut ask = ToolchainChoice::of(call).call([&*rustc, "--print=cfg", "--target", triple]);
        ask.argv.extend(settings.iter().map(|setting| format!("-C{setting}")));
        // Otherwise it leaves out the features that stable Rust can't test for.
        ask.env.insert("RUSTC_BOOTSTRAP".into(), "1".into());
        let said = ask.read()?;
        Ok(said
            .lines()
            .filter(|line| line.starts_with("target_feature="))
            .map(Into::into)
            .collect())
    };
    let needed = features(&Vec::from_iter(&all))?;
    if !needed.is_subset(&features(&asked)?) {
        let flags = join(others.iter().map(|setting| format!("\"-C{setting}\"")), ", ");
        let setting =
            format!("{}, from Cargo's configuration or a RUSTFLAGS variable,", join(others, " "));
        return Err(refusal(&setting, &format!("rustflags: [{flags}]"), &build.platform));
    }
    if !needed.is_subset(&features(&[])?) {
        raised.extend(all);
    }
    Ok(raised)
}

/// The `target-cpu=NAME` and `target-feature=+NAME` among rustc's flags, in their order.
fn rustc_settings(flags: &[String]) -> Vec<String> {
    let mut settings = Vec::new();
    for flag in flags {
        let option = flag.trim_start_matches("--codegen=").trim_start_matches("-C").trim();
        let Some((key, values)) = option.split_once('=') else { continue };
        let key = key.replace('_', "-");
        if key == "target-cpu" || key == "target-feature" {
            let values = values.split(',').filter(|value| !value.ends_with("crt-static"));
            settings.extend(values.map(|value| format!("{key}={value}")));
        }
    }
    settings
}

/// Go's own level is set by the plan, and read back from the program.
pub fn of_go(build: &GoBuild, go: &Go) -> Result<Vec<String>> {
    if !build.cgo {
        return Ok(Vec::new());
    }
    let names = ["CC", "CXX", "CGO_CFLAGS", "CGO_CXXFLAGS", "CGO_CPPFLAGS"];
    let value = |name: &str| build.call.env.get(name).map_or(go.setting(name), String::as_str);
    let variables = names.map(|name| (name.to_owned(), value(name).to_owned()));
    of_c(&BTreeMap::from(variables), &build.call, &build.platform)
}

fn of_c(
    variables: &BTreeMap<String, String>,
    call: &Invocation,
    platform: &Platform,
) -> Result<Vec<String>> {
    let mut raised = Vec::new();
    for (name, value) in variables {
        for flag in value.split_whitespace().filter(|flag| raises_c(flag, &platform.target)) {
            if call.env.get(name) != Some(value) {
                let setting = format!("{flag}, from the variable {name},");
                return Err(refusal(&setting, &format!("env: {{{name}: \"{value}\"}}"), platform));
            }
            raised.push(flag.to_owned());
        }
    }
    Ok(raised)
}

fn refusal(setting: &str, key: &str, platform: &Platform) -> anyhow::Error {
    let target = &platform.serves;
    usage(format!(
        "{setting} makes programs that crash on older {target} machines\n\
         remove it there, or if it is meant, add to the entry of `binaries` in release.yaml\n  \
         overrides: [{{targets: {target}, {key}}}]"
    ))
}
