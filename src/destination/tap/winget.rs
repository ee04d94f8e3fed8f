//! winget's three manifests of one version, by its schema 1.10.

use anyhow::{Result, bail, ensure};

use super::manager::TapArchive;
use super::texts::TapTexts;
use crate::model::manifest::{Format, Manifest};
use crate::support::yaml::quote;

const SCHEMA: &str = "1.10.0";

pub fn identifier(texts: &TapTexts) -> Result<String> {
    ensure!(
        texts.publisher.chars().count() > 1,
        "winget needs a `publisher` of two letters or more"
    );
    let usual = || format!("{}.{}", texts.publisher, texts.written_name).replace(' ', "");
    let identifier =
        Some(texts.identifier.clone()).filter(|it| !it.is_empty()).unwrap_or_else(usual);
    let is_part = |part: &str| {
        (1..=32).contains(&part.chars().count())
            && !part.contains(|c: char| c <= ' ' || "\\/:*?\"<>|".contains(c))
    };
    ensure!(
        (2..=8).contains(&identifier.split('.').count())
            && identifier.split('.').all(is_part)
            && identifier.len() <= 128,
        "`{identifier}` is no winget identifier; set `identifier` to one like Acme.Cli"
    );
    Ok(identifier)
}

/// The folder that holds a folder for each version.
pub fn folder(identifier: &str) -> String {
    format!("manifests/{:.1}/{}", identifier.to_lowercase(), identifier.replace('.', "/"))
}

/// Those of its version, its installers and its language.
pub fn file_names(identifier: &str) -> [String; 3] {
    ["", ".installer", ".locale.en-US"].map(|ending| format!("{identifier}{ending}.yaml"))
}

/// Nothing for an empty value. What could pass for a number, a date or a switch is quoted.
fn line(key: &str, value: &str) -> String {
    let plain =
        value.starts_with(char::is_alphabetic) && crate::support::yaml::boolean(value).is_none();
    match value {
        "" => String::new(),
        _ if plain => format!("{key} {}\n", quote(value)),
        _ => format!("{key} {}\n", serde_json::Value::from(value)),
    }
}

/// Each file's name and text.
pub fn files(
    identifier: &str,
    texts: &TapTexts,
    manifest: &Manifest,
    downloads: &[TapArchive],
) -> Result<Vec<(String, String)>> {
    let name = &texts.written_name;
    ensure!(
        texts.description.len() > 2 && name.len() > 1,
        "winget needs a `description`, and a `name` of two letters or more"
    );
    ensure!(texts.license.len() > 2, "winget needs a `license`");
    let tags = std::collections::BTreeSet::from_iter(
        texts.tags.iter().map(|tag| tag.to_lowercase().replace(' ', "-")),
    );
    ensure!(
        tags.len() <= 16 && tags.iter().all(|it| it.len() <= 40),
        "winget takes 16 `tags` of up to 40 letters"
    );
    let list =
        |key: &str, items: String| if items.is_empty() { items } else { format!("{key}\n{items}") };
    let mut installers = String::new();
    for TapArchive { arch, url, sha256, format, programs, file, .. } in downloads {
        installers += &line("- Architecture:", &arch.replace("amd64", "x64").replace("386", "x86"));
        installers +=
            &(line("  InstallerUrl:", url) + &line("  InstallerSha256:", &sha256.to_uppercase()));
        let command = |path: &String| {
            path.rsplit('/').next().unwrap_or_default().trim_end_matches(".exe").to_owned()
        };
        let nested = |path: &String| {
            line("  - RelativeFilePath:", &path.replace('/', "\\"))
                + &line("    PortableCommandAlias:", &command(path))
        };
        installers += &match format {
            Format::Binary => format!(
                "  InstallerType: portable\n  Commands:\n{}",
                line("  -", &command(&programs[0]))
            ),
            Format::Zip => format!(
                "  InstallerType: zip\n  NestedInstallerType: portable\n  NestedInstallerFiles:\n{}",
                String::from_iter(programs.iter().map(nested))
            ),
            _ => bail!("winget takes a zip or a bare program, and not {file}; change its `format`"),
        };
    }
    let needs =
        String::from_iter(texts.depends.iter().map(|it| line("  - PackageIdentifier:", &it.name)));
    let date = jiff::Timestamp::from_second(manifest.timestamp)?.strftime("%Y-%m-%d").to_string();
    let installer = line("ReleaseDate:", &date)
        + &list("Dependencies:\n  PackageDependencies:", needs)
        + &list("Installers:", installers);
    let locale = [
        line("PackageLocale:", "en-US"),
        line("Publisher:", &format!("{:.256}", texts.publisher)),
        line("PackageName:", name),
        line(
            "PackageUrl:",
            Some(&*texts.homepage)
                .filter(|it| crate::support::http::is_url(it))
                .unwrap_or_default(),
        ),
        line("License:", &texts.license),
        line("ShortDescription:", &format!("{:.256}", texts.description)),
        list("Tags:", tags.iter().map(|tag| line("-", tag)).collect()),
        line("InstallationNotes:", &format!("{:.10000}", texts.caveats)),
    ];
    let text = |(kind, body): (&str, String)| {
        let head = format!(
            "# Written by crossdock at each release of {}.\n\
             # yaml-language-server: $schema=https://aka.ms/winget-manifest.{kind}.{SCHEMA}.schema.json\n\n",
            manifest.project
        );
        let about = line("PackageIdentifier:", identifier)
            + &line("PackageVersion:", &manifest.version.to_string());
        format!("{head}{about}{body}ManifestType: {kind}\nManifestVersion: {SCHEMA}\n")
    };
    let all = [
        ("version", line("DefaultLocale:", "en-US")),
        ("installer", installer),
        ("defaultLocale", locale.concat()),
    ];
    Ok(file_names(identifier).into_iter().zip(all.map(text)).collect())
}
