//! `checksum`, `signs`, `sboms` and `changelog`.

use anyhow::Context;

use super::item::Item;
use super::template::TemplateScope;
use crate::model::template::Vars;
use crate::setup::init::doc::Map;

/// The entries of `checksums:`.
pub fn checksums(scope: &TemplateScope, item: &Item) -> Vec<Map> {
    if item.get("disable").flag() {
        item.dropped("crossdock always writes SHA-256 checksums");
        return Vec::new();
    }
    let chosen = item.get("algorithm");
    let mut algorithm = chosen.text().unwrap_or("sha256").to_lowercase();
    if !["sha256", "sha512", "blake3"].contains(&&*algorithm) {
        chosen.changed("becomes sha256; the others are sha512 and blake3");
        algorithm = "sha256".into();
    }
    let split = item.get("split").flag();
    let (mut scope, mut default) =
        (scope.clone(), "{{ .ProjectName }}_{{ .Version }}_checksums.txt");
    if split {
        item.get("split").changed("each file holds the archive's name after the digest");
        scope = scope.known("Algorithm", &algorithm).later("ArtifactName", "archive");
        default = "{{ .ArtifactName }}.{{ .Algorithm }}";
    }
    vec![
        Map::default()
            .maybe("algorithm", (algorithm != "sha256").then_some(&*algorithm))
            .maybe("name_template", scope.get_or(&item.get("name_template"), default))
            .maybe("per_file", split.then_some(true)),
    ]
}

/// The entries of `sign:`.
pub fn signs(scope: &TemplateScope, root: &Item) -> Vec<Map> {
    let mut entries = Vec::new();
    for item in root.either("signs", "sign").items() {
        let entry = sign(scope, &item).filter(|entry| !entries.contains(entry));
        entries.extend(entry);
    }
    entries
}

fn sign(scope: &TemplateScope, item: &Item) -> Option<Map> {
    let artifacts = item.get("artifacts").text().unwrap_or("none");
    if artifacts == "none" {
        item.accept();
        return None;
    }
    let command = item.get("cmd").text().unwrap_or("gpg");
    let (tool, key_flags, ending): (&str, &[&str], &str) = match command.rsplit('/').next() {
        Some("gpg" | "gpg2") => ("gpg", &["-u", "--local-user", "--default-key"], ".asc"),
        Some("cosign") => ("cosign", &["--key", "-key"], ".sigstore.json"),
        Some("minisign") => ("minisign", &["-s"], ".minisig"),
        _ => {
            item.dropped("crossdock signs with gpg, cosign or minisign; else see `hooks.archive`");
            return None;
        }
    };
    let args = item.get("args");
    let words = args.texts();
    let key = words.iter().enumerate().find_map(|(index, word)| match word.split_once('=') {
        Some((flag, value)) if key_flags.contains(&flag) => Some(value),
        _ => words.get(index + 1).copied().filter(|_| key_flags.contains(word)),
    });
    let (keyless, key) = (key.is_none(), key.and_then(|key| args.keep(scope.convert(&args, key))));
    let usable = |key: &String| key.split("{{").skip(1).all(|tag| tag.trim().starts_with("env."));
    if key.as_ref().is_some_and(|key| !usable(key)) {
        args.changed("the key is left out: `key` knows only `env`, so write it out");
    }
    let key = key.filter(usable);
    let signed = if artifacts == "checksum" { "" } else { ", and not on each archive" };
    item.changed(format_args!(
        "crossdock runs {tool} with its own arguments; signatures end in {ending}, and are on \
         the checksums and the manifest{signed}"
    ));
    if tool == "cosign" && keyless {
        item.changed("signing without a key needs `identity` and `issuer`; add them under `sign`");
    }
    for key in ["id", "signature", "certificate", "output"] {
        item.get(key).accept();
    }
    item.get("stdin").dropped("set GPG_PASSPHRASE, COSIGN_PASSWORD or MINISIGN_PASSWORD");
    Some(Map::default().with("with", tool).maybe("key", key))
}

/// Whether the file asks for SBOMs.
pub fn sboms(root: &Item) -> bool {
    let wanted: Vec<Item> =
        root.get("sboms").items().into_iter().filter(|item| !item.is_off("disable")).collect();
    for item in &wanted {
        item.changed("now one CycloneDX file per archive, which crossdock writes and names itself");
        item.accept();
    }
    !wanted.is_empty()
}

/// The `notes:` section.
pub fn notes(scope: &TemplateScope, root: &Item) -> Map {
    let (item, release) = (root.get("changelog"), root.get("release"));
    let known =
        ["version", "tag", "commit"].iter().fold(Vars::default(), |v, name| v.with(name, "1"));
    let text = |key: &str| {
        let (item, text) = (release.get(key), scope.get(&release.get(key))?);
        let usable =
            known.render(&text).ok().context("notes can use only the version, tag and commit");
        item.keep(usable).map(|_| text)
    };
    let mut exclude = Vec::new();
    if item.is_off("disable") || item.is_off("skip") {
        exclude.push("*".to_owned());
    } else {
        if item.get("use").text() != Some("git") {
            item.get("use").dropped("notes come from the commits in git");
        }
        for key in ["sort", "groups"] {
            item.get(key).dropped("commits are grouped by their conventional type");
        }
        for pattern in item.get("filters").get("exclude").items() {
            match pattern.text().and_then(globs) {
                Some(globs) => exclude.extend(globs),
                None => pattern.dropped("it has no simple glob; write one under `notes.exclude`"),
            }
        }
    }
    Map::default()
        .with("exclude", exclude)
        .maybe("header", text("header"))
        .maybe("footer", text("footer"))
}

/// The globs that match what a simple regular expression finds.
fn globs(regex: &str) -> Option<Vec<String>> {
    const MOST: usize = 16;
    let (start, rest) = regex.strip_prefix('^').map_or(("*", regex), |rest| ("", rest));
    let (end, mut rest) = rest.strip_suffix('$').map_or(("*", rest), |rest| ("", rest));
    let mut globs = vec![start.to_owned()];
    while let Some(next) = rest.chars().next() {
        let (mut choices, length) = match next {
            '.' if rest.starts_with(".*") => (vec!["*".to_owned()], 2),
            '.' => (vec!["?".to_owned()], 1),
            '\\' => {
                let escaped = rest[1..].chars().next().filter(char::is_ascii_punctuation)?;
                (vec![globset::escape(&escaped.to_string())], 2)
            }
            '(' => {
                let (inside, _) = rest[1..].split_once(')')?;
                let plain = inside.chars().all(|c| c.is_alphanumeric() || "| -_:".contains(c));
                (plain.then(|| inside.split('|').map(str::to_owned).collect())?, inside.len() + 2)
            }
            _ if "*+?[]{}|)^$".contains(next) => return None,
            _ => (vec![next.to_string()], next.len_utf8()),
        };
        rest = &rest[length..];
        if let Some(after) = rest.strip_prefix('?') {
            choices.push(String::new());
            rest = after;
        }
        globs = globs
            .iter()
            .flat_map(|glob| choices.iter().map(move |c| format!("{glob}{c}")))
            .collect();
        if globs.len() > MOST {
            return None;
        }
    }
    Some(globs.into_iter().map(|glob| (glob + end).replace("**", "*")).collect())
}
