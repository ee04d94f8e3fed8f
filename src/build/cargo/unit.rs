//! One thing that Cargo makes: a compiled crate, or a run of a build script.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::dep_info::DepInfo;
use super::hints::Hints;
use super::setup::Setup;
use crate::build::shim::Compilation;
use crate::build::versions::{self, VersionNumbers};
use crate::engine::cache::{Blob, Readings, Stamp};
use crate::facts::search::has_executable_bit;
use crate::support::digest::Digest;
use crate::support::files::{self, slashed};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum UnitKind {
    Library,
    Macro,
    Script,
    Run,
    Bin(String),
}

#[derive(Serialize, Deserialize)]
pub struct Unit {
    pub kind: UnitKind,
    /// None for what runs during the build.
    pub triple: Option<String>,
    /// Tells one making of it from another. None once its files are not to be used.
    pub serial: Option<u64>,
    /// The units that it was made from, with their serials then.
    pub needs: BTreeMap<String, Option<u64>>,
    pub inputs: Readings,
    /// `Setup::system`, for one that compiles C or links.
    pub system: Option<Digest>,
    /// Why its inputs are not the whole story.
    pub incomplete: Option<String>,
    pub hints: Hints,
    /// Those that it could print, if it is the project's own. None if anything could give it one.
    pub versions: Option<VersionNumbers>,
    pub files: Vec<UnitFile>,
    /// A program is kept in the store, and not here a second time.
    pub stowed: Option<(String, Blob)>,
}

#[derive(Serialize, Deserialize)]
pub struct UnitFile {
    pub name: String,
    pub digest: Digest,
    is_executable: bool,
    /// None for a link.
    pub stamp: Option<Stamp>,
}

/// The unit that a path below the target folder belongs to. Cargo names a few files, such as a
/// `cdylib` of the project's own, without a hash.
pub fn unit_of(path: &Path) -> Option<String> {
    let is_hash = |word: &&str| word.len() == 16 && word.bytes().all(|it| it.is_ascii_hexdigit());
    let hash =
        |part: &str| part.split('.').next()?.rsplit('-').next().filter(is_hash).map(String::from);
    path.iter().filter_map(|part| part.to_str()).find_map(hash)
}

impl UnitFile {
    pub fn read(dir: &Path, name: String) -> Result<Self> {
        let path = dir.join(&name);
        if path.is_symlink() {
            let digest = Digest::of(fs_err::read_link(path)?.as_os_str().as_encoded_bytes());
            return Ok(Self { name, digest, is_executable: false, stamp: None });
        }
        let (stamp, is_executable) = (Some(Stamp::of(&path)?), has_executable_bit(&path)?);
        Ok(Self { name, digest: Digest::of_file(&path)?.0, is_executable, stamp })
    }

    pub fn is_whole(&self, dir: &Path) -> bool {
        let is_same =
            |now: Self| (now.digest, now.is_executable) == (self.digest, self.is_executable);
        self.stamp.is_some_and(|old| Stamp::of(&dir.join(&self.name)).is_ok_and(|now| now == old))
            || Self::read(dir, self.name.clone()).is_ok_and(is_same)
    }
}

impl Unit {
    pub fn discard(&mut self) {
        (self.serial, self.stowed) = (None, None);
        self.files.clear();
    }

    /// Puts `dir`, the target folder, in place of the one where a script ran, in what that printed.
    /// Cargo does so only for the script's own folder, but scripts pass on those of others.
    pub fn move_to(&mut self, dir: &Path) -> Result<()> {
        let Some(root) = self.files.iter().find(|file| file.name.ends_with("/root-output")) else {
            return Ok(());
        };
        let (run, text) =
            (Path::new(&root.name).with_file_name(""), fs_err::read(dir.join(&root.name))?);
        let old = PathBuf::from(&*String::from_utf8_lossy(&text));
        let Some(old) = old.ancestors().nth(run.iter().count() + 1).filter(|old| *old != dir)
        else {
            return Ok(());
        };
        let is_said = |file: &&mut UnitFile| {
            ["output", "root-output"].iter().any(|it| run.join(it) == Path::new(&file.name))
        };
        for file in self.files.iter_mut().filter(is_said) {
            let said = String::from_utf8_lossy(&fs_err::read(dir.join(&file.name))?).into_owned();
            files::write(
                &dir.join(&file.name),
                said.replace(&*old.to_string_lossy(), &dir.to_string_lossy()),
            )?;
            *file = UnitFile::read(dir, file.name.clone())?;
        }
        Ok(())
    }

    pub fn serves(&self, triple: &str) -> bool {
        self.triple.as_ref().is_none_or(|own| own == triple)
    }
}

pub fn unit(kind: UnitKind, triple: Option<&String>, needs: Vec<String>) -> Unit {
    Unit {
        kind,
        triple: triple.cloned(),
        serial: None,
        needs: needs.into_iter().map(|id| (id, None)).collect(),
        inputs: Vec::new(),
        system: None,
        incomplete: None,
        hints: Hints::default(),
        versions: Some(VersionNumbers::new()),
        files: Vec::new(),
        stowed: None,
    }
}

/// The unit of one of Cargo's files; for one without a hash, its folder and crate.
pub fn id_of(path: &Path, dir: &Path) -> String {
    let below = path.strip_prefix(dir).unwrap_or(path);
    unit_of(below).unwrap_or_else(|| {
        let stem = below.file_stem().unwrap_or_default().to_string_lossy();
        let is_library = below.extension().is_some_and(|ending| ending != "d" && ending != "dll");
        let name = stem.strip_prefix("lib").filter(|_| is_library).unwrap_or(&stem);
        slashed(&below.with_file_name(name))
    })
}

/// None for a call that is another Cargo's, or that ended before it had read its source.
pub fn compiled(
    call: &Compilation,
    setup: &Setup,
    is_own: bool,
) -> Option<(String, Unit, DepInfo)> {
    let (name, out) =
        (call.values("--crate-name").next()?, Path::new(call.values("--out-dir").next()?));
    let hash = call.values("-C").find_map(|it| it.strip_prefix("extra-filename=")).unwrap_or("");
    let path = out.join(format!("{name}{hash}.d"));
    let below = path.strip_prefix(&setup.target_dir).ok()?;
    if unit_of(below).is_some_and(|id| !hash.ends_with(&id)) {
        return None;
    }
    let info = DepInfo::parse(&String::from_utf8_lossy(&std::fs::read(&path).ok()?));
    let externs = call.values("--extern").filter_map(|it| Some(Path::new(it.split_once('=')?.1)));
    let paths =
        externs.chain(call.generated.as_deref()).filter(|it| it.starts_with(&setup.target_dir));
    let is_for_target = call.values("--target").next().is_some();
    let has_type = |types: &[&str]| call.values("--crate-type").any(|it| types.contains(&it));
    let kind = match &call.bin {
        Some(bin) if is_for_target => UnitKind::Bin(bin.clone()),
        _ if has_type(&["bin"]) => UnitKind::Script,
        _ if has_type(&["proc-macro"]) => UnitKind::Macro,
        _ => UnitKind::Library,
    };
    let needs = paths.map(|path| id_of(path, &setup.target_dir)).collect();
    let mut unit = unit(kind, is_for_target.then_some(&setup.build.triple), needs);
    unit.system = (is_for_target && has_type(&["bin", "cdylib", "dylib"])).then_some(setup.system);
    for file in info.files.iter().filter(|file| !is_for_target && file.ends_with(".rs")) {
        unit.hints.read(&call.dir.join(file), is_own);
    }
    if is_own {
        let in_files = info.files.iter().flat_map(|file| versions::in_file(&call.dir.join(file)));
        let in_variables = info.variables.iter().flat_map(|(_, value)| versions::in_text(value));
        unit.versions = Some(in_files.chain(in_variables).collect());
    }
    Some((id_of(&path, &setup.target_dir), unit, info))
}
