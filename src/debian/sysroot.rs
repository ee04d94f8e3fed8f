//! One processor's locked libraries, unpacked into a folder for compilers and for `smoke`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};

use crate::engine::archive::read::{Tally, deb_control, each_in_deb};
use crate::engine::cache::Blob;
use crate::model::debian::{LockedSet, Relation, compare};
use crate::support::digest::Digest;
use crate::support::files::{self, is_inside, parts};
use crate::support::text::join;

/// As on Linux.
const MOST_LINKS: usize = 40;

/// Each library's package and path, by its file's name.
type LibraryPlaces = BTreeMap<String, (usize, PathBuf)>;

pub struct Sysroot {
    /// Stands for all that is in it.
    pub digest: Digest,
    pub dir: PathBuf,
    packages: Vec<(String, Blob)>,
    /// Set once it is unpacked.
    libraries: OnceLock<Result<LibraryPlaces, String>>,
}

impl Sysroot {
    /// Nothing is unpacked until a step has to run.
    pub(super) fn new(
        set: &LockedSet,
        files: &BTreeMap<Digest, Blob>,
        work: &Path,
    ) -> Result<Self> {
        let packages =
            set.packages.iter().map(|(name, it)| (name.clone(), files[&it.sha256].clone()));
        let packages = Vec::from_iter(packages);
        let digest = Digest::of_value(&packages)?;
        let dir = work.join("sysroots").join(format!("{:.16}", digest.to_string()));
        Ok(Self { digest, dir, packages, libraries: OnceLock::new() })
    }

    pub fn unpack(&self) -> Result<()> {
        self.libraries().map(drop)
    }

    fn libraries(&self) -> Result<&BTreeMap<String, (usize, PathBuf)>> {
        let made =
            self.libraries.get_or_init(|| self.write().map_err(|error| format!("{error:#}")));
        made.as_ref().map_err(|error| anyhow!("cannot unpack Debian's libraries: {error}"))
    }

    /// Links become second names of their files, so none leads outside and every host can make them.
    fn write(&self) -> Result<BTreeMap<String, (usize, PathBuf)>> {
        let (mut owners, mut links, mut tally) =
            (BTreeMap::new(), BTreeMap::new(), Tally::default());
        for (index, (name, deb)) in self.packages.iter().enumerate() {
            each_in_deb(&deb.path, &mut tally, |entry| {
                let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
                let (path, kind) =
                    (merged("", &text(&entry.path_bytes())), entry.header().entry_type());
                let is_useless = ["doc", "man", "locale", "info"]
                    .iter()
                    .any(|it| path.starts_with(&format!("usr/share/{it}/")));
                if is_useless || !is_inside(&path) || kind.is_dir() {
                    return Ok(());
                }
                if let Some(to) = entry.link_name_bytes().map(|to| text(&to)) {
                    let folder =
                        path.rsplit_once('/').filter(|_| kind.is_symlink()).map_or("", |it| it.0);
                    links.insert(path.clone(), merged(folder, &to));
                } else if kind.is_file() {
                    let (file, mode) = (self.dir.join(&path), entry.header().mode()?);
                    files::write_with(&file, |out| Ok(std::io::copy(entry, out)?))?;
                    files::set_mode(&file, mode & 0o111 | 0o644)?;
                }
                owners.insert(path, index);
                Ok(())
            })
            .with_context(|| format!("in {name}"))?;
        }
        for (path, first) in &links {
            let chain = std::iter::successors(Some(first), |to| links.get(*to));
            let to = self.dir.join(chain.take(MOST_LINKS).last().unwrap_or(first));
            if !self.dir.join(path).starts_with(&to) {
                link_all(&to, &self.dir.join(path))?;
            }
        }
        #[cfg(unix)]
        for name in
            ["lib", "lib64"].into_iter().filter(|name| self.dir.join("usr").join(name).exists())
        {
            fs_err::os::unix::fs::symlink(Path::new("usr").join(name), self.dir.join(name))?;
        }
        // Cargo runs a build script again if a header that it names is newer than its last run.
        let time = filetime::FileTime::from_unix_time(1, 0);
        for entry in walkdir::WalkDir::new(&self.dir) {
            #[allow(deprecated, reason = "its successor in std is newer than our oldest Rust")]
            filetime::set_symlink_file_times(entry?.path(), time, time)?;
        }
        let library = |(path, owner): (String, usize)| {
            let (folder, name) = path.rsplit_once('/')?;
            let is_library = folder.starts_with("usr/lib") && name.contains(".so");
            is_library.then(|| (name.to_owned(), (owner, self.dir.join(&path))))
        };
        // Of two with one name, that in the usual folder counts.
        let mut owners = Vec::from_iter(owners);
        owners.sort_by_key(|(path, _)| std::cmp::Reverse(path.matches('/').count()));
        Ok(owners.into_iter().filter_map(library).filter(|(_, (_, path))| path.is_file()).collect())
    }

    /// The file that a program loads as `name`.
    pub fn library(&self, name: &str) -> Result<Option<&Path>> {
        Ok(self.libraries()?.get(name).map(|(_, path)| &**path))
    }

    /// Each library's name and file.
    pub fn all_libraries(
        &self,
        with_glibc: bool,
    ) -> Result<impl Iterator<Item = (&String, &PathBuf)>> {
        let is_wanted = move |owner: usize| {
            with_glibc || !["libc6", "libgcc-s1"].contains(&&*self.packages[owner].0)
        };
        Ok(self
            .libraries()?
            .iter()
            .filter(move |it| is_wanted(it.1.0))
            .map(|(name, (_, path))| (name, path)))
    }

    /// The package of a library, and its oldest version that has these symbols, as `dpkg-shlibdeps`
    /// works that out.
    pub fn provider(
        &self,
        library: &str,
        imports: &BTreeSet<String>,
    ) -> Result<Option<(&str, String)>> {
        let Some((index, _)) = self.libraries()?.get(library) else { return Ok(None) };
        let (name, deb) = &self.packages[*index];
        let control = deb_control(&deb.path)?;
        let lines = |file: &str| control.get(file).into_iter().flat_map(|text| text.lines());
        let own =
            lines("symbols").skip_while(|line| line.split(' ').next() != Some(library)).skip(1);
        let own = own.take_while(|line| line.starts_with([' ', '|', '*']));
        let since = own.filter_map(|line| {
            let (symbol, rest) = line.strip_prefix(' ')?.split_once('@')?;
            imports.contains(symbol).then(|| rest.split(' ').nth(1))?
        });
        let by_symbols = since.max_by(|a, b| compare(a, b)).map(str::to_owned);
        let by_library = || {
            let needs =
                lines("shlibs").filter_map(|line| Relation::list(line.splitn(3, ' ').nth(2)?).ok());
            needs.flatten().flatten().find(|it| it.name == *name)?.bound.map(|(_, version)| version)
        };
        Ok(Some((name, by_symbols.or_else(by_library).unwrap_or_else(|| "0".into()))))
    }
}

/// Where `path` leads from `folder`, with /lib and its like below /usr, where Debian has them.
fn merged(folder: &str, path: &str) -> String {
    let mut names = Vec::from_iter(parts(folder).filter(|_| !path.starts_with('/')));
    for name in parts(path) {
        if name == ".." { _ = names.pop() } else { names.push(name) }
    }
    let is_moved = names.first().is_some_and(|top| ["bin", "sbin", "lib", "lib64"].contains(top));
    join(is_moved.then_some("usr").into_iter().chain(names), "/")
}

fn link_all(from: &Path, to: &Path) -> Result<()> {
    let found = walkdir::WalkDir::new(from).into_iter().flatten();
    for file in found.filter(|entry| entry.file_type().is_file()) {
        let new = PathBuf::from_iter(to.join(file.path().strip_prefix(from)?).components());
        if !new.exists() {
            new.parent().iter().try_for_each(fs_err::create_dir_all)?;
            fs_err::hard_link(file.path(), new)?;
        }
    }
    Ok(())
}
