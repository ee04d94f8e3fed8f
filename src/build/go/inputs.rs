//! What a `go build` read, from `go list`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::build::Inputs;
use crate::pattern::is_glob;
use crate::process::Invocation;
use crate::toolchain::Go;

pub const FIELDS: &str = "-json=Dir,Standard,Module,EmbedPatterns,EmbedFiles,GoFiles,CgoFiles,IgnoredGoFiles,\
    IgnoredOtherFiles,CFiles,CXXFiles,MFiles,HFiles,FFiles,SFiles,SwigFiles,SwigCXXFiles,SysoFiles";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Package {
    dir: PathBuf,
    #[serde(default)]
    standard: bool,
    module: Option<Module>,
    #[serde(default)]
    embed_patterns: Vec<String>,
    /// All the `…Files` fields.
    #[serde(flatten)]
    files: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Module {
    go_mod: Option<PathBuf>,
}

pub(super) fn read(list: &Invocation, go: &Go) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    let mut flags = list
        .argv
        .iter()
        .map(String::as_str)
        .chain([go.setting("GOFLAGS")])
        .chain(list.env.get("GOFLAGS").map(String::as_str));
    let names_a_file = |flag: &str| {
        ["-overlay", "-modfile", "-toolexec", "-pgo"].iter().any(|name| flag.contains(name))
    };
    if flags.any(names_a_file) {
        inputs.incomplete = Some("its flags name a file".into());
    }
    // The last `-buildvcs` counts, and ours comes after any in GOFLAGS.
    let vcs = list.argv.iter().rfind(|flag| flag.trim_start_matches('-').starts_with("buildvcs"));
    if vcs.is_some_and(|flag| !flag.ends_with("=false")) {
        inputs.incomplete = Some("it records the state of the checkout".into());
    }
    let mut roots = vec![list.dir.clone()];
    let workspace = Path::new(go.setting("GOWORK"));
    if workspace.is_absolute() {
        // Every module of a workspace has a say in which versions are used.
        let argv = ["go", "list", "-m", "-f={{.GoMod}}"].map(String::from).to_vec();
        inputs.paths.extend(Invocation { argv, ..list.clone() }.read()?.lines().map(PathBuf::from));
        inputs.paths.insert(workspace.to_owned());
        roots.extend(workspace.parent().map(Path::to_owned));
    }
    inputs.paths.extend(
        roots.iter().flat_map(|root| {
            ["go.mod", "go.sum", "vendor/modules.txt"].map(|name| root.join(name))
        }),
    );

    for package in serde_json::Deserializer::from_str(&list.read()?).into_iter() {
        let Package { dir, standard, module, embed_patterns, files } = package?;
        // The toolchain's version and go.sum stand for these.
        if standard
            || (!go.setting("GOMODCACHE").is_empty() && dir.starts_with(go.setting("GOMODCACHE")))
        {
            continue;
        }
        inputs.paths.extend(module.and_then(|module| module.go_mod));
        inputs.paths.extend(
            files
                .values()
                .flatten()
                .map(String::as_str)
                .chain(["default.pgo"])
                .map(|file| dir.join(file)),
        );
        for pattern in &embed_patterns {
            let parts = pattern.trim_start_matches("all:").split('/');
            inputs.add_tree(
                &parts
                    .take_while(|part| !is_glob(part))
                    .fold(dir.clone(), |path, part| path.join(part)),
                false,
            );
        }
        // A new file in the folder joins the package.
        inputs.paths.insert(dir);
    }
    Ok(inputs)
}
