//! Whether `-X` can set a variable for good, which only its source shows.
//!
//! The linker passes over a name that it doesn't find. And it sets only the value that a variable
//! starts with, so code that runs before `main` can replace that.

use anyhow::{Result, bail};

use super::inputs::ListedPackage;
use super::syntax::{self, GoDeclaration};
use crate::support::error::suggest;
use crate::support::files::shown;

/// `packages` are all of a program's, and `main` is among them.
pub fn check(stamp: &str, main: &ListedPackage, packages: &[&ListedPackage]) -> Result<()> {
    let (path, name) = stamp.rsplit_once('.').unwrap_or_default();
    let others = packages.iter().copied().filter(|it| it.import_path != main.import_path);
    // With a profile, Go lists a package as `path [program]`.
    let is_named = |package: &&ListedPackage| package.import_path.split(' ').next() == Some(path);
    let refusal =
        format!("its stamp did not take, so {} would report the wrong version", main.import_path);
    let Some(package) = (path == "main").then_some(main).or(others.clone().find(is_named)) else {
        bail!(
            "{refusal}: it has no package {path}, for {stamp}; write a package's full import path, or `main`"
        )
    };
    let files = sources(package)?;
    let all = Vec::from_iter(files.iter().flat_map(|(file, text)| {
        syntax::declarations(text).into_iter().map(move |declaration| (file, declaration))
    }));
    let variables = all.iter().filter(|(_, it)| it.keyword == "var");
    let Some((file, variable)) = variables.clone().find(|(_, it)| it.name == name) else {
        let hint = suggest(name, variables.map(|(_, it)| it.name));
        bail!("{refusal}: {path} has no variable `{name}`; {hint}")
    };
    let is_constant = |word: &str| -> bool {
        let declares = |it: &GoDeclaration| it.keyword == "const" && it.name == word;
        let imported = others
            .clone()
            .filter(|other| package.list("Imports").any(|it| *it == other.import_path));
        let mut texts = imported.flat_map(|other| sources(other).unwrap_or_default());
        all.iter().any(|(_, it)| declares(it))
            || (word.starts_with(char::is_uppercase)
                && !all.iter().any(|(_, it)| it.name == word)
                && texts.any(|(_, text)| syntax::declarations(&text).iter().any(declares)))
    };
    let is_fixed = |(at, word): (usize, &&str)| {
        let is_package = variable.value.get(at + 1) == Some(&".");
        !syntax::is_name(word) || *word == "string" || is_package || is_constant(word)
    };
    if !variable.value.iter().enumerate().all(is_fixed) {
        bail!(
            "{refusal}: {} sets `{name}` to `{}` when the program starts; give it a constant, like \"dev\"",
            shown(file),
            variable.value.concat()
        );
    }
    let is_start = |it: &GoDeclaration| it.keyword == "func" && ["init", "main"].contains(&it.name);
    for (file, function) in all.iter().filter(|(_, it)| is_start(it)) {
        if let Some(value) = overwrites(&function.value, name) {
            bail!(
                "{refusal}: `{}` in {} sets `{name}` to `{}`; do that only where it is empty",
                function.name,
                shown(file),
                value.concat()
            );
        }
    }
    Ok(())
}

/// What a function's body gives the variable, if it does so whatever the variable holds.
fn overwrites<'a>(body: &'a [&'a str], name: &str) -> Option<&'a [&'a str]> {
    let (before, rest) = body.split_at(body.iter().position(|token| *token == name)?);
    let [_, "=", rest @ ..] = rest else { return None };
    let value = rest.split(|token| [";", "}"].contains(token)).next()?;
    let count = |token: &str| before.iter().filter(|it| **it == token).count();
    // An `if` may keep the stamp, but one that asks only for Go's build information always passes.
    let is_sure = match count("ReadBuildInfo") {
        0 => count("{") == count("}") && count("return") == 0,
        _ => count("==") == 0 && !before.windows(2).any(|pair| pair == ["!", "="]),
    };
    let starts_a_statement = before.last().is_none_or(|last| [";", "{"].contains(last));
    (is_sure && starts_a_statement && !value.contains(&name)).then_some(value)
}

fn sources(package: &ListedPackage) -> Result<Vec<(std::path::PathBuf, String)>> {
    let files = package.files(|field| ["GoFiles", "CgoFiles"].contains(&field));
    files
        .map(|path| Ok((path.clone(), String::from_utf8_lossy(&fs_err::read(path)?).into())))
        .collect()
}
