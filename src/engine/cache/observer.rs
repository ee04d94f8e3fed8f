//! The content of inputs at one moment.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::{Checkout, Input, Inputs, Readings, Source};
use crate::facts::search;
use crate::support::digest::Digest;
use crate::support::files::shown;
use crate::support::process::locked;
use crate::support::secrets;

#[derive(Default)]
struct Observed {
    digest: Option<Digest>,
    files: Vec<Source>,
    /// What git ignores, and the step may have seen. Writing these disturbs no step.
    ignored: Vec<Source>,
    /// The folders in which a file's coming or going would change it.
    folders: BTreeSet<PathBuf>,
}

/// Looks at each input once.
pub struct Observer<'a> {
    pub checkout: &'a Checkout<'a>,
    variables: &'a BTreeMap<String, String>,
    found: HashMap<Input, Observed>,
}

impl<'a> Observer<'a> {
    pub fn new(checkout: &'a Checkout<'a>, variables: &'a BTreeMap<String, String>) -> Self {
        Self { checkout, variables, found: HashMap::new() }
    }

    /// Says which of the inputs is no longer as it was read.
    pub fn change(&mut self, readings: &Readings) -> Result<Option<String>> {
        for (input, digest) in readings {
            if let Input::Consumed(_) | Input::UsedUp(_) = input {
                return Ok(Some(format!("it changed {}, which it read", self.describe(input))));
            }
            let now = self.find(input)?.digest;
            if now != *digest {
                let how = if now.is_some() { "changed" } else { "is gone" };
                return Ok(Some(format!("{} {how}", self.describe(input))));
            }
        }
        Ok(None)
    }

    pub fn read(&mut self, inputs: &Inputs) -> Result<Readings> {
        let (mut all, mut unset) = (Inputs::new(), BTreeSet::new());
        for input in inputs {
            if let Some(folder) = self.instead_of_secret(input) {
                all.insert(folder);
                continue;
            }
            match input {
                Input::Variable(name) if !self.variables.contains_key(name) => {
                    _ = unset.insert(&**name)
                }
                Input::Path(name) if Path::new(name).is_absolute() => {
                    // Another clone would reach another file by the same relative path.
                    all.extend([input.clone(), Input::Place]);
                }
                _ => _ = all.insert(input.clone()),
            }
        }
        all.extend(
            (!unset.is_empty()).then(|| Input::Unset(crate::support::text::join(unset, " "))),
        );
        all.into_iter().map(|input| Ok((input.clone(), self.find(&input)?.digest))).collect()
    }

    /// Scripts try whether a key is the name of a file. Such a name must not reach a record, so the
    /// list of the folder in which the file would appear stands for it.
    fn instead_of_secret(&self, input: &Input) -> Option<Input> {
        let (Input::Path(name) | Input::Presence(name) | Input::Machine(name)) = input else {
            return None;
        };
        let places = &self.checkout.cache.places;
        let path = places.path(name);
        if secrets::redact(name) == *name || path.symlink_metadata().is_ok() {
            return None;
        }
        let folder = path.ancestors().find(|dir| dir.is_dir()).unwrap_or(&places.top);
        Some(Input::Choices(places.name(folder)))
    }

    /// The files and folders whose writing may have changed what was read, with the files' digests.
    pub fn paths(&self, readings: &Readings) -> impl Iterator<Item = (&Path, Option<Digest>)> {
        let watched = readings.iter().filter(|(input, _)| !matches!(input, Input::Written(_)));
        watched.filter_map(|(input, _)| self.found.get(input)).flat_map(|found| {
            let files = found.files.iter().map(|file| (&*file.path, file.digest));
            files.chain(found.folders.iter().map(|folder| (&**folder, None)))
        })
    }

    /// Notes that the release holds something that was made from these.
    pub fn vouch_for(&self, readings: &Readings) {
        for (input, found) in readings.iter().filter_map(|(it, _)| self.found.get_key_value(it)) {
            self.checkout.note(found.ignored.iter().cloned());
            match input {
                Input::Everything | Input::Listed => {
                    self.checkout.note(found.files.iter().cloned())
                }
                Input::Path(_) | Input::Names(..) | Input::Entries(_) => {
                    self.checkout.note(found.files.iter().cloned());
                    locked(&self.checkout.searched).extend(found.folders.iter().cloned());
                }
                Input::Written(_) => self.checkout.note_written(&found.files),
                Input::Unwatched(why) => _ = locked(&self.checkout.unwatched).insert(why.clone()),
                _ => {}
            }
        }
    }

    fn describe(&self, input: &Input) -> String {
        let path = |name: &str| shown(&self.checkout.cache.places.path(name));
        match input {
            Input::Path(name)
            | Input::Presence(name)
            | Input::Consumed(name)
            | Input::UsedUp(name)
            | Input::Written(name)
            | Input::Machine(name) => path(name),
            Input::Everything => "a file of the checkout, any of which it may have read,".into(),
            Input::Listed => "a file of the checkout, which it asks git about,".into(),
            Input::Unwatched(why) => why.clone(),
            Input::ListedNames => "the list of the checkout's files".into(),
            Input::Names(name, _) | Input::Entries(name) | Input::Choices(name) => {
                format!("the list of files in {}", path(name))
            }
            Input::Tool(name) => format!("`{name}`"),
            Input::Variable(name) => format!("the variable {name}"),
            Input::Unset(names) => {
                let set = names.split(' ').find(|name| self.variables.contains_key(*name));
                format!("the variable {}", set.unwrap_or_default())
            }
            Input::Commit => "the commit, which it asks git about,".into(),
            Input::Branch(name) => format!("{name}, which it asks git about,"),
            Input::Packed => "the list of `files`".into(),
            Input::Place => "the checkout's path, which it depends on,".into(),
        }
    }

    fn find(&mut self, input: &Input) -> Result<&Observed> {
        if !self.found.contains_key(input) {
            self.found.insert(input.clone(), self.look(input)?);
        }
        Ok(&self.found[input])
    }

    fn look(&self, input: &Input) -> Result<Observed> {
        let checkout = self.checkout;
        let places = &self.checkout.cache.places;
        let only = |digest| Ok(Observed { digest, ..Observed::default() });
        match input {
            Input::Path(name) | Input::Written(name) => self.below(&places.path(name)),
            Input::Machine(name) => only(self.below(&places.path(name))?.digest),
            Input::Presence(name) => self.presence(&places.path(name)),
            Input::Entries(name) => self.entries(&places.path(name)),
            Input::Choices(name) => {
                Ok(Observed { ignored: Vec::new(), ..self.entries(&places.path(name))? })
            }
            Input::Consumed(name) => {
                let ignored = vec![Source::unknown(&places.path(name))];
                Ok(Observed { ignored, ..Observed::default() })
            }
            Input::Everything => self.everything(),
            Input::Unwatched(_) | Input::UsedUp(_) => only(None),
            Input::Listed => self.listed(),
            Input::ListedNames => {
                let all = checkout.listed().unwrap_or_default();
                let names = all.iter().filter(|it| it.exists()).map(|it| places.name(it));
                only(Some(Digest::of_value(&Vec::from_iter(names))?))
            }
            Input::Names(name, pattern) => {
                let skip = |path: &Path| places.is_no_source(path);
                let (start, paths, empty) = search::walk_all(&places.path(name), pattern, &skip)?;
                let names = Vec::from_iter(paths.iter().map(|path| places.name(path)));
                let parents = paths.iter().filter_map(|path| path.parent()).map(Path::to_owned);
                let folders = parents.chain([start]).chain(empty).collect();
                Ok(Observed {
                    digest: Some(Digest::of_value(&names)?),
                    folders,
                    ..Observed::default()
                })
            }
            Input::Tool(name) => {
                let path =
                    self.variables.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
                let program = which::which_in(name, path.map(|(_, value)| value), &places.top);
                only(program.ok().and_then(|it| checkout.cache.blob(&it).ok()).map(|it| it.digest))
            }
            Input::Variable(name) => {
                let json = self.variables.get(name).map(serde_json::to_string).transpose()?;
                only(json.map(|json| places.digest(json, secrets::is_secret(name))))
            }
            Input::Unset(names) => only(
                names.split(' ').find(|name| self.variables.contains_key(*name)).map(Digest::of),
            ),
            Input::Commit => only(checkout.commit()?),
            Input::Branch(name) => only(checkout.branch(name).map(Digest::of)),
            Input::Packed => {
                only(Some(places.digest(serde_json::to_string(checkout.packed)?, false)))
            }
            Input::Place => only(Some(Digest::of_value(&(&places.top, &places.work))?)),
        }
    }

    fn below(&self, start: &Path) -> Result<Observed> {
        let mut found = Observed::default();
        if start.exists() {
            self.add(start, &mut found)?;
            return self.summed(start, found);
        }
        found.folders.extend(start.ancestors().find(|dir| dir.exists()).map(Path::to_owned));
        Ok(found)
    }

    fn presence(&self, path: &Path) -> Result<Observed> {
        let mut found = Observed::default();
        if path.symlink_metadata().is_err() {
            return Ok(found);
        }
        let size = path.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
        let is_executable = size.is_some() && search::has_executable_bit(path)?;
        let about = (path.read_link().ok(), path.is_dir(), size, is_executable);
        found.digest = Some(Digest::of_value(&about)?);
        if self.checkout.is_ignored(path) {
            found.ignored.push(Source::noticed(path, self.checkout.cache));
        }
        Ok(found)
    }

    fn entries(&self, dir: &Path) -> Result<Observed> {
        let checkout = self.checkout;
        let places = &self.checkout.cache.places;
        let mut found = Observed { folders: [dir.to_owned()].into(), ..Observed::default() };
        let Ok(entries) = std::fs::read_dir(dir) else { return Ok(found) };
        let mut names = BTreeMap::new();
        for path in entries.flatten().map(|entry| entry.path()) {
            let is_ignored = checkout.is_ignored(&path);
            if places.is_no_source(&path) && (is_ignored || checkout.facts.git.is_none()) {
                continue;
            }
            names.insert(places.name(&path), path.is_dir());
            if is_ignored {
                found.ignored.push(Source::noticed(&path, checkout.cache));
            }
        }
        Ok(Observed { digest: Some(Digest::of_value(&names)?), ..found })
    }

    fn listed(&self) -> Result<Observed> {
        let mut found = Observed::default();
        for path in self.checkout.listed().unwrap_or_default().iter().filter(|it| it.exists()) {
            found.folders.extend(path.parent().map(Path::to_owned));
            self.add(path, &mut found)?;
        }
        found.files.iter_mut().for_each(|file| file.is_sure = false);
        self.summed(&self.checkout.facts.top, found)
    }

    fn everything(&self) -> Result<Observed> {
        let checkout = self.checkout;
        let top = &self.checkout.facts.top;
        let mut all = Observed::default();
        self.add(top, &mut all)?;
        let mut found = self.listed()?;
        for file in all.files.into_iter().filter(|file| !checkout.is_listed(&file.path)) {
            found.ignored.push(Source { is_sure: false, ..file });
        }
        self.summed(top, found)
    }

    /// Adds a file, or those below a folder. What can't be read can't be read by a compiler either.
    fn add(&self, start: &Path, found: &mut Observed) -> Result<()> {
        let cache = self.checkout.cache;
        let is_source =
            |it: &walkdir::DirEntry| it.depth() == 0 || !cache.places.is_no_source(it.path());
        let entries = WalkDir::new(start).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(is_source).flatten() {
            if entry.file_type().is_dir() {
                found.folders.insert(entry.into_path());
            } else if entry.file_type().is_file() {
                found
                    .files
                    .extend(cache.blob(entry.path()).and_then(|blob| Source::of(&blob)).ok());
            }
        }
        crate::support::process::check_interrupted()
    }

    fn summed(&self, start: &Path, found: Observed) -> Result<Observed> {
        let describe = |file: &Source| {
            let name =
                crate::support::files::slashed(file.path.strip_prefix(start).unwrap_or(&file.path));
            (name, file.digest, file.is_executable)
        };
        let digest = Digest::of_value(&Vec::from_iter(
            found.files.iter().chain(&found.ignored).map(describe),
        ))?;
        Ok(Observed { digest: Some(digest), ..found })
    }
}
