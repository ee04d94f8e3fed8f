//! Reads a Dockerfile that only puts finished files on a base, as GoReleaser's usually do.

use anyhow::{Context, Result, bail, ensure};

use crate::model::config::BIN_DIR;
use crate::setup::init::doc::Map;

#[derive(Default)]
pub struct Dockerfile {
    pub base: String,
    pub binaries: Vec<String>,
    /// Sources and destinations.
    pub files: Vec<(String, String)>,
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    pub user: Option<String>,
    pub workdir: Option<String>,
    pub env: Map,
    pub labels: Map,
    /// How our image differs.
    pub remarks: Vec<String>,
    /// Where the Dockerfile had each program, and where we do.
    pub moved: Vec<(String, String)>,
}

/// Fails for an instruction that needs a container to carry out.
pub fn read(text: &str, programs: &[&str]) -> Result<Dockerfile> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let text = crate::support::text::join(lines.filter(|line| !line.starts_with('#')), "\n")
        .replace("\\\n", " ");
    let mut recipe = Dockerfile::default();
    for line in text.lines().filter(|line| !line.is_empty()) {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        recipe.apply(&word.to_uppercase(), rest.trim(), programs)?;
    }
    ensure!(!recipe.base.is_empty(), "it has no FROM");
    ensure!(!recipe.binaries.is_empty(), "it copies none of the programs");
    let moved = |word: &String| {
        let path = word.contains('/').then(|| recipe.absolute(word));
        let found = recipe.moved.iter().find(|(from, _)| Some(from) == path.as_ref());
        found.map_or(word, |(_, to)| to).clone()
    };
    let [entrypoint, cmd] =
        [&recipe.entrypoint, &recipe.cmd].map(|words| words.iter().map(moved).collect());
    Ok(Dockerfile { entrypoint, cmd, ..recipe })
}

impl Dockerfile {
    fn apply(&mut self, instruction: &str, rest: &str, programs: &[&str]) -> Result<()> {
        let as_list = serde_json::from_str::<Vec<String>>(rest).ok();
        let words =
            as_list.clone().or_else(|| shlex::split(rest)).context("it has an unclosed quote")?;
        let plain = || words.iter().filter(|word| !word.starts_with("--"));
        let uses_variable = rest.replace("$TARGETPLATFORM", "").replace("${TARGETPLATFORM}", "");
        if uses_variable.contains('$')
            && matches!(instruction, "FROM" | "COPY" | "ADD" | "USER" | "WORKDIR")
        {
            bail!("its {instruction} uses a variable");
        }
        match instruction {
            "FROM" => {
                ensure!(self.base.is_empty(), "it has several stages");
                self.base = plain().next().context("its FROM is empty")?.clone();
            }
            "COPY" | "ADD" => {
                ensure!(
                    !rest.contains("--from") && !rest.contains("://"),
                    "it copies from elsewhere"
                );
                if words.iter().any(|word| word.starts_with("--ch")) {
                    self.remarks
                        .push("--chown and --chmod are left out; files belong to root".into());
                }
                let paths: Vec<&String> = plain().collect();
                let (to, sources) = paths.split_last().context("its COPY is empty")?;
                sources.iter().for_each(|source| self.copy(source, to, programs));
            }
            "ENTRYPOINT" | "CMD" => {
                let command =
                    as_list.unwrap_or_else(|| ["/bin/sh", "-c", rest].map(String::from).into());
                *(if instruction == "CMD" { &mut self.cmd } else { &mut self.entrypoint }) =
                    command;
            }
            "USER" => self.user = Some(rest.into()),
            "WORKDIR" => self.workdir = Some(self.absolute(rest)),
            "ENV" | "LABEL" if !rest.contains('$') => {
                let map = if instruction == "ENV" { &mut self.env } else { &mut self.labels };
                match words.split_first().filter(|(first, _)| !first.contains('=')) {
                    Some((name, value)) => map.set(name, value.join(" ")),
                    None => words
                        .iter()
                        .filter_map(|w| w.split_once('='))
                        .for_each(|(k, v)| map.set(k, v)),
                }
            }
            "ARG" => {}
            "RUN" => bail!(
                "it has RUN, and crossdock runs nothing in an image; move that into a base image"
            ),
            _ => self.remarks.push(format!("`{instruction} {rest}` is left out")),
        }
        Ok(())
    }

    fn absolute(&self, path: &str) -> String {
        let from = self.workdir.as_deref().filter(|_| !path.starts_with('/')).unwrap_or_default();
        let parts = crate::support::files::parts(from).chain(crate::support::files::parts(path));
        format!("/{}", crate::support::text::join(parts, "/"))
    }

    fn copy(&mut self, source: &str, to: &str, programs: &[&str]) {
        let name = source.rsplit('/').next().unwrap_or(source);
        let into_folder = to.ends_with(['/', '.']) || to.ends_with("/bin");
        let folder = self.absolute(to).trim_end_matches('/').to_owned();
        if !programs.contains(&name) {
            return self
                .files
                .push((source.into(), if into_folder { folder + "/" } else { folder }));
        }
        let from = if into_folder { format!("{folder}/{name}") } else { folder };
        let to = format!("/{BIN_DIR}/{name}");
        if from != to {
            self.remarks.push(format!("{from} is now {to}"));
        }
        self.binaries.push(name.into());
        self.moved.push((from, to));
    }
}
