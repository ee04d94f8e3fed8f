//! Turns what a watched job did with files into the inputs of its step.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::git_walks::GitWalks;
use super::{Checkout, Input, Inputs, Places, repositories};
use crate::support::files::normalize;
use crate::support::process::locked;
use crate::support::watch::{FileAccess, FileUse, FileWatch, FoundFile, WatchedJob};

/// These list a folder only to choose the files that they then open, so the name of an ignored
/// file does not reach their result. Any other program's list may.
const CHOOSERS: [&str; 7] = ["cargo", "cmake", "gmake", "go", "make", "ninja", "rust-lld"];
/// These look at a file before they replace it, and do the same whether or not it is there.
/// A name such as `x86_64-linux-gnu-ld.bfd` has one of them among its words.
const REPLACERS: &str =
    "ar as busybox cc clang coreutils cp g++ gcc install ld lld ln mv rm strip tar zig";
/// Of the ignored files, git opens these for itself.
const GITS_OWN: [&str; 2] = [".gitignore", ".gitattributes"];
/// A folder with one of these is a project's.
const PROJECT_FILES: [&str; 4] = ["go.mod", "Cargo.toml", "package.json", "pyproject.toml"];
/// Other parts of a key stand for what these do.
const KNOWN_TOOLS: [&str; 2] = ["git", "rustup"];

/// What the files outside the checkout are to a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Outside {
    /// Each one that it opens is an input. One that it reaches from the checkout, as by `../`, is
    /// source that the commit lacks.
    Source,
    /// They are a user's tools, keys and caches, which change all the time. Only the programs that
    /// it runs and the files that it reaches from the checkout are inputs.
    Tools,
    /// The same, but the files of other projects that lie near the checkout are source.
    Projects,
}

#[derive(Default)]
pub struct JobReads {
    pub inputs: Inputs,
    /// The paths in the checkout that are of its own making, but for those in caches.
    pub written: BTreeSet<PathBuf>,
    /// It opened one of those files again after it had written it.
    pub has_read_back: bool,
    /// It ran a program that its `FileWatch` does not skip.
    pub ran_tools: bool,
}

/// All that a job did with one path of the checkout.
#[derive(Default)]
struct PathUses {
    /// What was there when the job first came to it.
    found: Option<FoundFile>,
    /// It read bytes that it had not written.
    is_read: bool,
    is_written: bool,
    /// It opened the file again after it had written it.
    is_read_back: bool,
    /// It was opened in another way than Python opens a module: by another program, or after Python
    /// had listed its folder, as an archiver does.
    is_no_import: bool,
    is_probed: bool,
    /// A program that is no replacer asked about it before it was written.
    is_asked_about: bool,
    is_listed: bool,
    /// A program that is no chooser listed it.
    shows_names: bool,
    /// The programs that listed it, and those that asked about it.
    listers: BTreeSet<String>,
    probers: BTreeSet<String>,
}

impl Places {
    /// A watch of the checkout, without the work folder, tools' homes and the `skipped` folders.
    pub fn watch(&self, log: PathBuf, mut skipped: Vec<PathBuf>) -> FileWatch {
        skipped.extend(self.tool_homes.iter().chain([&self.work]).cloned());
        skipped.extend(std::env::current_exe());
        let top = self.top.clone();
        let scratch = self.work.clone();
        FileWatch { top, skipped, scratch, job_variables: Vec::new(), log }
    }
}

impl JobReads {
    /// `search_path` is the PATH that the job got.
    pub fn of(
        job: &WatchedJob,
        checkout: &Checkout,
        outside: Outside,
        search_path: Option<&OsStr>,
    ) -> Self {
        let mut reads = Self::default();
        let paths = reads.sort_out(job, checkout, outside, search_path);
        let places = &checkout.cache.places;
        let written = paths.iter().filter(|(_, uses)| uses.is_written);
        let tended = BTreeSet::from_iter(written.filter_map(|(path, _)| places.cache_around(path)));
        let mut used_old_caches = BTreeSet::new();
        for (path, uses) in &paths {
            let cache = if checkout.is_listed(path) { None } else { places.cache_around(path) };
            if let Some(dir) = cache {
                // Projects keep files of their own in dist/ and target/. A job asks for those by name,
                // and neither walks into the folder nor works in it.
                let is_walked = paths.get(dir).is_some_and(|top| top.is_listed);
                let is_workplace = *dir != places.out && tended.contains(dir);
                let is_asked_for = path != dir && !is_walked && !is_workplace && !uses.is_written;
                let is_telling = uses.is_listed || uses.found.is_none() || *dir == places.out;
                let counts = if dir.ends_with("__pycache__") {
                    uses.is_read && uses.is_no_import
                } else {
                    uses.is_read || (is_asked_for && is_telling)
                };
                if !counts {
                    continue;
                }
            }
            // A command that runs Cargo may use what this release has put in Cargo's folder. What was
            // there before may come from anything, and one such file stands for them all.
            if let Some(dir) = cache.filter(|dir| *dir != places.out && tended.contains(dir)) {
                let is_old = uses.found.is_some_and(|found| found.written_at < checkout.began);
                if is_old && used_old_caches.insert(dir) {
                    reads.inputs.insert(Input::Consumed(places.name(dir)));
                }
                continue;
            }
            // Source that it read and then changed was an input, and is no longer what it read.
            if uses.is_written && (!uses.is_read || checkout.is_ignored(path)) {
                reads.written.insert(path.clone());
                reads.has_read_back |= uses.is_read_back;
            }
            let parent = path.parent().and_then(|dir| paths.get(dir));
            let is_walked = parent.is_some_and(|it| it.is_listed) && checkout.is_ignored(path);
            // A walk asks about all that it finds. make asks only about what its rules name.
            let is_no_walker = |program: &String| {
                ["make", "gmake"].contains(&&**program)
                    || parent.is_some_and(|it| !it.listers.contains(program))
            };
            let is_named = uses.probers.iter().any(is_no_walker);
            let mut after = paths.range(path.clone()..).skip(1);
            let is_on_the_way =
                after.next().is_some_and(|(next, it)| next.starts_with(path) && it.found.is_some());
            let was_marker = uses.is_written && uses.is_asked_about && checkout.is_ignored(path);
            if uses.is_read || (was_marker && !is_walked) {
                reads.add_read(path, uses, checkout);
            } else if uses.is_written {
                // It must leave a committed file as it was.
                if path.is_file() && checkout.is_listed(path) {
                    reads.inputs.extend(checkout.source(path));
                }
            } else if uses.found.is_none() && path.is_file() {
                // It appeared while the job ran.
                reads.inputs.extend(checkout.source(path));
            } else if uses.is_probed
                && (!is_walked || is_named)
                && !is_on_the_way
                && *path != places.top
            {
                reads.inputs.insert(Input::Presence(places.name(path)));
            }
            if uses.is_listed && path.is_dir() {
                let list = if uses.shows_names { Input::Entries } else { Input::Choices };
                reads.inputs.insert(list(places.name(path)));
            }
        }
        reads
    }

    /// Adds the inputs that git and the files outside the checkout give, and returns the rest.
    fn sort_out(
        &mut self,
        job: &WatchedJob,
        checkout: &Checkout,
        outside: Outside,
        search_path: Option<&OsStr>,
    ) -> BTreeMap<PathBuf, PathUses> {
        let places = &checkout.cache.places;
        let is_inside = |path: &Path| {
            path.starts_with(&places.top)
                && !places.tool_homes.iter().chain([&places.work]).any(|it| path.starts_with(it))
        };
        let mut paths = BTreeMap::<PathBuf, PathUses>::new();
        let runs = job.uses.iter().filter(|it| it.access == FileAccess::Run);
        let programs = BTreeSet::from_iter(runs.map(|it| &it.real));
        let walks = GitWalks::of(job, checkout);
        for file in &job.uses {
            let plain = normalize(&file.path);
            let names = BTreeSet::from([plain.as_path(), file.real.as_path()]);
            let is_git = file.program == "git" || walks.is_by(&file.program);
            let repository = names.iter().find_map(|it| repositories::folder_around(it, checkout));
            // The files of an ignored clone's repository are ignored files like any other.
            if let Some(folder) = repository
                && !repositories::is_ignored_clones(folder, checkout)
            {
                self.inputs.insert(Input::Commit);
                self.inputs.extend(repositories::branch_at(&file.real, checkout));
                if outside != Outside::Tools
                    && is_in_other_project(folder, false, &programs, places)
                {
                    let state = repositories::state_of_other(file, folder, checkout);
                    self.inputs
                        .extend(state.iter().map(|it| Input::Path(it.display().to_string())));
                }
                continue;
            }
            if !names.iter().any(|path| is_inside(path)) {
                if programs.contains(&file.real) {
                    self.add_program(file, checkout, search_path);
                } else if outside == Outside::Projects && is_other_projects(file, &programs, places)
                {
                    self.inputs.insert(Input::Path(plain.display().to_string()));
                } else if file.program != "git" && !(is_git && is_gits_setting(&plain)) {
                    self.add_outside(file, checkout, outside);
                }
                continue;
            }
            let is_gits_own = GITS_OWN.iter().any(|name| plain.ends_with(name));
            let is_walking = match file.program.as_str() {
                _ if repository.is_some() => false,
                "git" => matches!(file.access, FileAccess::Probe | FileAccess::List),
                _ => walks.explain(file, &plain),
            };
            if is_walking || (is_git && is_gits_own) {
                // The program may use the names as well, which only a rerun can tell.
                if file.program != "git" && file.access == FileAccess::List {
                    self.inputs.insert(Input::Choices(places.name(&plain)));
                }
                if plain != places.top || file.access == FileAccess::List {
                    self.inputs.insert(Input::Listed);
                }
                continue;
            }
            for name in names.into_iter().filter(|path| is_inside(path)) {
                let first = || PathUses { found: file.found, ..PathUses::default() };
                let folder = name.parent().and_then(|folder| paths.get(folder));
                let is_import = file.program.starts_with("python")
                    && folder.is_none_or(|it| !it.listers.contains(&file.program));
                let uses = paths.entry(name.to_owned()).or_insert_with(first);
                uses.add(file, checkout);
                uses.is_no_import |= file.access == FileAccess::Open && !is_import;
                // Python then only looks at the module's time, and takes its text from the compiled form.
                if is_import
                    && uses.is_read
                    && let Some(module) = python_module(name).and_then(|it| paths.get_mut(&it))
                {
                    module.is_read |= module.found.is_some() && !module.is_written;
                }
            }
            // Without its `..`, the path no longer leads through such a link.
            let ways = file.path.ancestors().filter(|way| !plain.starts_with(way));
            let links = ways.filter(|way| way.is_symlink()).map(normalize);
            self.inputs.extend(
                links.filter(|it| is_inside(it)).map(|it| Input::Presence(places.name(&it))),
            );
        }
        paths
    }

    fn add_read(&mut self, path: &Path, uses: &PathUses, checkout: &Checkout) {
        let name = checkout.cache.places.name(path);
        let is_old = uses.found.is_some_and(|found| found.written_at < checkout.began);
        if (uses.is_written || !path.exists()) && checkout.is_ignored(path) {
            self.inputs.insert(if is_old { Input::Consumed(name) } else { Input::UsedUp(name) });
            return;
        }
        if !is_old && checkout.is_ignored(path) {
            let digest = checkout.cache.blob(path).map(|blob| blob.digest);
            locked(&checkout.new_sources).extend(digest.map(|digest| (path.to_owned(), digest)));
        }
        self.inputs.insert(Input::Path(name));
    }

    fn add_program(&mut self, file: &FileUse, checkout: &Checkout, search_path: Option<&OsStr>) {
        if file.access != FileAccess::Run || file.found.is_none() {
            return;
        }
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        if KNOWN_TOOLS.iter().any(|tool| file.real.ends_with(tool)) {
            return;
        }
        self.ran_tools = true;
        let on_path = which::which_in(&*name, search_path, &checkout.cache.places.top);
        if on_path.is_ok_and(|found| found == file.path) {
            self.inputs.insert(Input::Tool(name.into_owned()));
        } else {
            self.inputs.insert(Input::Machine(file.real.display().to_string()));
        }
    }

    fn add_outside(&mut self, file: &FileUse, checkout: &Checkout, outside: Outside) {
        if file.found.is_some_and(|found| found.is_folder) {
            return;
        }
        let name = normalize(&file.path).display().to_string();
        let is_reached = file.path.starts_with(&checkout.cache.places.top);
        let is_read = file.access == FileAccess::Open && file.found.is_some();
        if is_reached && is_read && outside == Outside::Source {
            self.inputs.insert(Input::Path(name));
        } else if is_reached {
            // Another clone would reach another file by the same relative path.
            self.inputs.extend([Input::Machine(name), Input::Place]);
        } else if outside == Outside::Source {
            self.inputs.insert(Input::Machine(name));
        }
    }
}

impl PathUses {
    fn add(&mut self, file: &FileUse, checkout: &Checkout) {
        let old_or_others =
            |found: &FoundFile| !self.is_written || found.written_at < checkout.began;
        let has_bytes = file.found.filter(old_or_others).is_some_and(|found| !found.is_folder);
        self.is_read_back |= self.is_written
            && matches!(file.access, FileAccess::Open | FileAccess::Run)
            && file.found.is_some_and(|found| !found.is_folder);
        match file.access {
            FileAccess::Open | FileAccess::Run if has_bytes => self.is_read = true,
            FileAccess::Open | FileAccess::Run | FileAccess::Probe => {
                self.is_probed = true;
                self.probers.insert(file.program.clone());
                self.is_asked_about |= has_bytes && !self.is_written && !is_replacer(&file.program);
            }
            FileAccess::Write | FileAccess::Amend => self.is_written = true,
            FileAccess::List => {
                self.is_listed = true;
                self.listers.insert(file.program.clone());
                self.shows_names |= !only_chooses(file, checkout);
            }
        }
    }
}

/// The source of a compiled module: `a.py` for `__pycache__/a.cpython-312.pyc`.
fn python_module(compiled: &Path) -> Option<PathBuf> {
    let folder = compiled.parent().filter(|folder| folder.ends_with("__pycache__"))?;
    let (module, _) = compiled.file_name()?.to_str()?.split_once('.')?;
    Some(folder.with_file_name(format!("{module}.py")))
}

fn is_gits_setting(path: &Path) -> bool {
    path.ends_with(".gitconfig") || path.parent().is_some_and(|dir| dir.ends_with("git"))
}

/// Whether a job has read a file of another project, such as `../lib`, and not one of a tool's.
/// `programs` are those that it ran.
fn is_other_projects(file: &FileUse, programs: &BTreeSet<&PathBuf>, places: &Places) -> bool {
    let is_reached = file.path.starts_with(&places.top);
    file.access == FileAccess::Open
        && file.found.is_some()
        && is_in_other_project(&normalize(&file.path), is_reached, programs, places)
}

/// `is_reached` tells that the job came to `path` from the checkout, as by `..`.
fn is_in_other_project(
    path: &Path,
    is_reached: bool,
    programs: &BTreeSet<&PathBuf>,
    places: &Places,
) -> bool {
    // The outermost folder that holds the file and not the checkout.
    let neighbour = path.ancestors().skip(1).take_while(|dir| !places.top.starts_with(dir)).last();
    let Some(neighbour) = neighbour else { return false };
    let below = path.ancestors().skip(1).take_while(|dir| dir.starts_with(neighbour));
    let is_hidden = |dir: &Path| dir.file_name().is_some_and(|it| it.as_encoded_bytes()[0] == b'.');
    if below.clone().any(is_hidden) {
        return false;
    }
    let has_manifest = PROJECT_FILES.iter().any(|name| neighbour.join(name).exists());
    let repository = below.clone().find(|dir| dir.join(".git").exists());
    let project = if is_reached || has_manifest { Some(neighbour) } else { repository };
    project.is_some_and(|dir| !programs.iter().any(|program| program.starts_with(dir)))
}

fn is_replacer(program: &str) -> bool {
    program.split(['-', '.']).any(|word| REPLACERS.split(' ').any(|known| known == word))
}

/// Whether a program lists a folder only to choose what to open.
fn only_chooses(list: &FileUse, checkout: &Checkout) -> bool {
    let has_modules = || {
        let mut entries = std::fs::read_dir(&list.real).into_iter().flatten().flatten();
        list.real == checkout.cache.places.top
            || entries.any(|entry| entry.path().extension().is_some_and(|ending| ending == "py"))
    };
    // Python lists each folder that it may import from.
    CHOOSERS.contains(&list.program.as_str())
        || (list.program.starts_with("python") && has_modules())
}
