//! Running an image without a daemon: its layers are unpacked, and its programs started from there.
//!
//! Nothing is isolated. The programs get the image's loader, libraries and variables, but see this
//! machine's files.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::engine::archive::read::{Tally, each_in_layer};
use crate::model::manifest::Binary;
use crate::model::target::Target;
use crate::remote::registry::blob_path;
use crate::support::digest::Digest;
use crate::support::files::{self, normalize};
use crate::support::limit::DOCUMENT;

pub struct Unpacked {
    root: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Unpacked {
    /// Unpacks the image whose manifest has `digest`, from an OCI layout into `root`.
    pub fn new(layout: &Path, digest: Digest, root: PathBuf) -> Result<Self> {
        let blob = |digest: Digest| {
            let path = blob_path(layout, digest);
            ensure!(Digest::of_file(&path)?.0 == digest, "{} is corrupt", files::shown(&path));
            Ok(path)
        };
        let part =
            |descriptor: &Value| blob(descriptor["digest"].as_str().unwrap_or_default().parse()?);
        let manifest: Value = serde_json::from_slice(&DOCUMENT.read_file(&blob(digest)?)?)?;
        let config: Value =
            serde_json::from_slice(&DOCUMENT.read_file(&part(&manifest["config"])?)?)?;
        fs_err::create_dir_all(&root)?;
        let texts = |key: &str| {
            config["config"][key].as_array().into_iter().flatten().filter_map(Value::as_str)
        };
        let env = texts("Env")
            .filter_map(|line| line.split_once('='))
            .map(|(name, value)| (name.into(), value.into()));
        let image = Self { root: dunce::canonicalize(root)?, env: env.collect() };
        let mut tally = Tally::default();
        for layer in manifest["layers"].as_array().into_iter().flatten() {
            image.apply(&part(layer)?, &mut tally)?;
        }
        if let Some(program) = texts("Entrypoint").next() {
            let search =
                image.env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
            let workdir = config["config"]["WorkingDir"].as_str().unwrap_or("/");
            let mut places = if program.contains('/') { workdir } else { search }
                .split(':')
                .map(|dir| Path::new(dir).join(program));
            ensure!(
                places.any(|place| image.path(place).is_file()),
                "the entry point {program} is not in the image"
            );
        }
        Ok(image)
    }

    /// Where a path of the image lies on this machine.
    pub fn path(&self, inside: impl AsRef<Path>) -> PathBuf {
        let whole = normalize(&Path::new("/").join(inside));
        let names = whole.components().filter(|part| matches!(part, Component::Normal(_)));
        // On Windows, a name with a drive in it would take the place of all before it.
        let names = names.filter(|name| Path::new(name).components().eq([*name]));
        self.root.join(names.collect::<PathBuf>())
    }

    /// Every link is made to point inside the root, so nothing is written through one to the outside.
    fn apply(&self, layer: &Path, tally: &mut Tally) -> Result<()> {
        let mut written = std::collections::HashSet::new();
        each_in_layer(layer, tally, |entry| {
            let path = self.path(entry.path()?);
            let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
                return Ok(());
            };
            let kind = entry.header().entry_type();
            if kind.is_dir() || path == self.root {
                fs_err::create_dir_all(&path)?;
                written.insert(path);
                return Ok(());
            }
            fs_err::create_dir_all(parent)?;
            let name = name.to_string_lossy();
            if name == ".wh..wh..opq" {
                let older = fs_err::read_dir(parent)?.flatten().map(|entry| entry.path());
                older.filter(|path| !written.contains(path)).try_for_each(|path| remove(&path))?;
                return Ok(());
            }
            if let Some(hidden) = name.strip_prefix(".wh.") {
                ensure!(files::is_inside(hidden), "a layer holds the entry {name:?}");
                remove(&parent.join(hidden))?;
                return Ok(());
            }
            remove(&path)?;
            match entry.link_name()?.map(|link| link.into_owned()) {
                Some(link) if kind.is_hard_link() => fs_err::hard_link(self.path(link), &path)?,
                #[cfg(unix)]
                Some(link) => {
                    let from = dunce::canonicalize(parent)?;
                    fs_err::os::unix::fs::symlink(
                        self.path(from.strip_prefix(&self.root)?.join(link)),
                        &path,
                    )?;
                }
                _ if kind.is_file() => drop(entry.unpack(&path)?),
                _ => {}
            }
            written.insert(path);
            Ok(())
        })
    }

    /// The words that start `binary` with the image's own loader and libraries.
    pub fn command(&self, binary: &Binary, target: &Target) -> Result<Vec<String>> {
        let shown = |path: PathBuf| path.display().to_string();
        let mut words = Vec::new();
        if let Some(loader) = &binary.found.interpreter {
            ensure!(
                self.path(loader).is_file(),
                "{} needs {loader}, which is not in the image",
                binary.name
            );
            let multiarch = target.row().map_or("", |row| row.sysroot);
            let usual = ["/lib", "/usr/lib", "/lib64", "/usr/lib64", "/usr/local/lib"].into_iter();
            let own = self.env.get("LD_LIBRARY_PATH").into_iter().flat_map(|dirs| dirs.split(':'));
            let dirs: Vec<PathBuf> = own
                .chain(usual)
                .flat_map(|dir| [self.path(dir).join(multiarch), self.path(dir)])
                .collect();
            for library in &binary.found.libraries {
                // The loader would take this machine's copy, and musl's is its own libc.
                let is_there = dirs.iter().any(|dir| dir.join(library).is_file())
                    || (loader.contains("musl") && library.starts_with("libc."));
                ensure!(is_there, "{} needs {library}, which is not in the image", binary.name);
            }
            let search = std::env::join_paths(dirs).context("cannot list the image's libraries")?;
            words.extend([
                shown(self.path(loader)),
                "--library-path".into(),
                search.to_string_lossy().into(),
            ]);
        }
        words.push(shown(self.path(&binary.path)));
        Ok(words)
    }
}

fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => Ok(fs_err::remove_dir_all(path)?),
        Ok(_) => Ok(fs_err::remove_file(path)?),
        Err(_) => Ok(()),
    }
}
