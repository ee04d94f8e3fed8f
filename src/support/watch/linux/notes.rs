//! Keeps those of a traced job's uses of files that its `FileWatch` asks for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::support::files::normalize;
use crate::support::watch::{FileAccess, FileUse, FileWatch, FoundFile, WatchedJob};

/// The system's own files are known by the versions of its tools. Programs that are run from these
/// folders are noted all the same.
const SYSTEM: [&str; 15] = [
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/sbin",
    "/usr/share",
];

pub struct JobNotes<'a> {
    watch: &'a FileWatch,
    /// `FileWatch::top`, with its links followed.
    pub real_top: PathBuf,
    pub jobs: Vec<WatchedJob>,
    /// What is noted already: the job, the access, the path and the program, with its place in `uses`.
    known: HashMap<(usize, FileAccess, PathBuf, String), usize>,
    /// What any job wrote outside `top`. Such a file is no input.
    written_elsewhere: HashSet<PathBuf>,
}

impl<'a> JobNotes<'a> {
    pub fn new(watch: &'a FileWatch) -> Self {
        Self {
            watch,
            real_top: followed(&watch.top),
            jobs: Vec::new(),
            known: HashMap::new(),
            written_elsewhere: HashSet::new(),
        }
    }

    /// Returns its index.
    pub fn begin_job(&mut self, pid: libc::pid_t, variables: BTreeMap<String, String>) -> usize {
        self.jobs.push(WatchedJob { pid: pid as u32, variables, ..WatchedJob::default() });
        self.jobs.len() - 1
    }

    pub fn take_jobs(&mut self) -> Vec<WatchedJob> {
        for job in &mut self.jobs {
            job.uses.retain(|it| !self.written_elsewhere.contains(&it.real));
            job.made_in_scratch.retain(|path| path.symlink_metadata().is_ok());
        }
        std::mem::take(&mut self.jobs)
    }

    pub fn add(&mut self, job: usize, program: &str, access: FileAccess, path: PathBuf) {
        let top = &self.watch.top;
        let plain = normalize(&path);
        let is_systems = !plain.starts_with(top)
            && !plain.starts_with("/dev/shm")
            && SYSTEM.iter().any(|it| plain.starts_with(it));
        let is_skipped = |path: &Path| self.watch.skipped.iter().any(|dir| path.starts_with(dir));
        let is_sealed = is_skipped(&plain) && !plain.starts_with(&self.watch.scratch);
        if is_sealed || (is_systems && access != FileAccess::Run) {
            return;
        }
        // A link in any other folder may lead into `top`.
        let mut real = followed(&path);
        if let Ok(below) = real.strip_prefix(&self.real_top) {
            real = top.join(below);
        }
        let is_inside = |path: &Path| path.starts_with(top) && !is_skipped(path);
        let is_near = is_inside(&plain) || is_inside(&real);
        let is_in_scratch = access == FileAccess::Write && plain.starts_with(&self.watch.scratch);
        if !is_near && (is_skipped(&plain) || is_skipped(&real)) {
            if is_in_scratch && !path.exists() && path.to_str().is_some() {
                self.jobs[job].made_in_scratch.insert(plain);
            }
            return;
        }
        if !is_near && access == FileAccess::Write {
            let folder = real.parent().filter(|folder| folder.to_str().is_some());
            let workplaces = self.jobs[job].workplaces.entry(program.to_owned()).or_default();
            workplaces.extend(folder.map(Path::to_owned));
            self.written_elsewhere.insert(real);
            return;
        }
        let found = path.metadata().ok().map(|metadata| FoundFile {
            is_folder: metadata.is_dir(),
            written_at: Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
        });
        let is_read = matches!(access, FileAccess::Open | FileAccess::Run) && path.is_file();
        let is_reached_from_top = path.starts_with(top) && !top.starts_with(&plain);
        if !is_near && !is_read && !is_reached_from_top {
            return;
        }
        if path.to_str().is_none() || real.to_str().is_none() {
            let why = format!("`{program}` uses {}, whose name is not Unicode", path.display());
            self.jobs[job].unseen.get_or_insert(why);
            return;
        }
        let uses = &mut self.jobs[job].uses;
        let key = (job, access, path.clone(), program.to_owned());
        let at = *self.known.entry(key).or_insert(uses.len());
        match uses.get_mut(at) {
            Some(known) => known.times = known.times.saturating_add(1),
            None => uses.push(FileUse {
                access,
                path,
                real,
                found,
                program: program.to_owned(),
                times: 1,
            }),
        }
    }
}

/// A path with its links followed, as far as it exists.
fn followed(path: &Path) -> PathBuf {
    let resolve = |start: &Path| {
        let real = start.canonicalize().ok()?;
        Some(normalize(&real.join(path.strip_prefix(start).ok()?)))
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| normalize(path))
}
