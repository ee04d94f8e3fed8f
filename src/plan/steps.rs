//! The steps that a plan is made of. Each holds all that running it needs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::{Output, PackageFormat, Platform};
use crate::facts::search::Query;
use crate::model::config::MediaTypes;
use crate::model::debian::SetRequest;
use crate::model::manifest::{Checksums, Format, ImageTag};
use crate::model::program_docs::DocLayout;
use crate::model::target::Target;
use crate::model::version::{OsVersion, Version};
use crate::remote::registry::Reference;
use crate::support::digest::Digest;
use crate::support::process::Invocation;

/// An index into `Plan::steps`. A step needs only earlier ones.
pub type StepId = usize;

pub struct Step {
    /// Names the step to users and in the cache, so it is unique, and we put no version in it.
    pub label: String,
    pub target: Option<Target>,
    pub needs: Vec<StepId>,
    /// The users' `lock` names.
    pub locks: Vec<String>,
    pub work: Work,
    pub output: Option<Output>,
}

pub enum Work {
    Cargo(CargoBuild),
    Go(GoBuild),
    Command(CommandBuild),
    Prebuilt(Prebuilt),
    /// Stands for the build of a program whose source a `before` hook must make. The plan that
    /// follows the hooks has none.
    Awaited,
    Universal(Universal),
    Hook(BinaryHook),
    Inspect(Inspect),
    Archive(PlannedArchive),
    Layer(Layer),
    Image(PlannedImage),
    Tarball(Tarball),
    Sbom(Sbom),
    Pack(Pack),
    Generate(Generate),
    File(FileCommand),
    /// That of this entry of `homebrew:`, for the archives of the steps that it needs.
    Formula(usize),
    /// Lists the outputs of the steps that it needs.
    Checksums(Checksums),
}

/// One of the programs that a step makes, by the name that step gives it.
#[derive(Clone)]
pub struct BuildProgram {
    pub step: StepId,
    pub name: String,
}

pub struct CargoBuild {
    pub platform: Platform,
    pub triple: String,
    pub workspace: PathBuf,
    pub workspace_digest: Digest,
    /// The arguments after `cargo build`, without the bins and the target.
    pub call: Invocation,
    pub profile: String,
    pub bins: Vec<String>,
    pub rustflags: Vec<String>,
    pub may_compile_c: bool,
    /// The entry lists `libraries`, so it may link those of this machine.
    pub loads_libraries: bool,
    /// The highest `rust-version` of its packages, and which has it.
    pub rust_version: Option<(Version, String)>,
    pub other_version: Option<OtherVersion>,
    /// The bins whose symbols are split off, each with the file name that it ships under.
    pub split: BTreeMap<String, String>,
    /// Keep the completions and manual pages that its build scripts write.
    pub keeps_docs: bool,
}

/// A package whose version is not the release's, so that its program must get that elsewhere.
pub struct OtherVersion {
    pub package: String,
    pub own: Version,
    pub release: Version,
    /// The top of the repository.
    pub top: PathBuf,
}

/// The name under which crossdock is cgo's C compiler.
pub const CGO_CC: &str = "crossdock-cc";

pub struct GoBuild {
    pub platform: Platform,
    /// The flags after `go build`, without the packages and the output.
    pub call: Invocation,
    pub cgo: bool,
    /// The entry says `cgo: true` or `cgo: false`.
    pub is_cgo_chosen: bool,
    /// What to add to `-ldflags` to link the same programs with their symbols, if those are wanted.
    pub with_symbols: Option<String>,
    /// The text of each variable under `stamp`.
    pub stamps: BTreeMap<String, String>,
    /// The entry's `ldflags`, which may set other variables to like texts.
    pub own_ldflags: String,
    /// The release's.
    pub version: String,
    /// Import paths, by Go's name for the program.
    pub packages: BTreeMap<String, String>,
}

impl GoBuild {
    pub fn asks_git(&self) -> bool {
        asks_git(&self.call.argv)
    }
}

/// Whether these flags have Go record the commit and its version. The last `-buildvcs` counts.
pub(super) fn asks_git(flags: &[String]) -> bool {
    let last = flags.iter().rfind(|flag| flag.trim_start_matches('-').starts_with("buildvcs"));
    last.is_some_and(|flag| !flag.ends_with("=false"))
}

/// A user's command, and what it says that it reads.
#[derive(Clone)]
pub struct UserCommand {
    pub call: Invocation,
    /// None where nothing was declared, and it must always run.
    pub inputs: Option<Vec<Query>>,
}

pub struct CommandBuild {
    pub name: String,
    pub command: UserCommand,
    pub output: PathBuf,
    /// Its entry says `cgo: false`, so a Go package may be a stub.
    pub accepts_stubs: bool,
}

/// Runs a program here, for its completions and manual pages.
pub struct Generate {
    pub inspected: StepId,
    /// The name that it has for users.
    pub program: String,
    /// The step's own folder, and the program's place in it.
    pub dir: PathBuf,
    pub path: PathBuf,
    pub calls: Vec<DocCall>,
}

#[derive(Serialize)]
pub struct DocCall {
    pub call: Invocation,
    /// The path in an archive of what it prints; none if it writes files.
    pub prints: Option<String>,
}

/// A command of `files:`, which finds `entries` or the output of `subject` in `folder`.
pub struct FileCommand {
    pub command: UserCommand,
    pub entries: Vec<Entry>,
    pub subject: Option<StepId>,
    pub folder: PathBuf,
    /// Where it writes.
    pub path: PathBuf,
}

pub struct Prebuilt {
    pub name: String,
    pub source: PrebuiltSource,
    pub sha256: Option<Digest>,
    /// The archive's format, and a glob of the program's path in it.
    pub extract: Option<(Format, String)>,
    pub output: PathBuf,
}

pub enum PrebuiltSource {
    Path(PathBuf),
    Url(String),
}

pub struct Universal {
    pub name: String,
    pub slices: Vec<BuildProgram>,
    pub output: PathBuf,
}

/// Commands that may change the file at `path`.
#[derive(Clone)]
pub struct Hooked {
    pub commands: Vec<UserCommand>,
    pub path: PathBuf,
}

pub struct BinaryHook {
    pub program: BuildProgram,
    pub hooks: Hooked,
}

pub struct Inspect {
    pub program: BuildProgram,
    pub expect: Expect,
}

/// What must be true of a binary.
#[derive(Clone, Serialize)]
pub struct Expect {
    pub name: String,
    pub platform: Platform,
    /// The oldest macOS that it must run on, with Intel and with Apple silicon.
    pub macos: [Option<OsVersion>; 2],
    /// Globs of the libraries that it may load beyond the system's.
    pub libraries: Vec<String>,
    /// What release.yaml sets GOAMD64 and its like to.
    pub go_levels: BTreeMap<String, String>,
    pub version: Version,
    /// The Go variables whose stamps hold the version, each with its text.
    pub stamps: BTreeMap<String, String>,
    /// Go was asked to record the version that git gives the commit.
    pub asks_git: bool,
    /// It is a snapshot or prebuilt, or its entry has `own_version`.
    pub may_hold_another_version: bool,
    pub cargo_version: Option<Version>,
    /// Its Cargo version is another, so it must hold the release's.
    pub must_hold_version: bool,
    /// The arguments with which it must print the release's version. None if it is not to be run.
    pub version_args: Option<Vec<String>>,
}

/// A file inside an archive or image.
#[derive(Clone)]
pub struct Entry {
    pub path: String,
    pub mode: u32,
    pub content: EntryContent,
}

#[derive(Clone)]
pub enum EntryContent {
    /// The binary that an `Inspect` step passed.
    Binary {
        name: String,
        inspected: StepId,
    },
    Symbols(BuildProgram),
    /// Stands for a program's completions and manual pages, whose names only `source` will know.
    Docs {
        source: BuildProgram,
        program: String,
        folder: String,
        layout: DocLayout,
    },
    File(PathBuf),
}

impl EntryContent {
    /// The step that makes it.
    pub fn step(&self) -> Option<StepId> {
        match self {
            Self::Binary { inspected: step, .. }
            | Self::Symbols(BuildProgram { step, .. })
            | Self::Docs { source: BuildProgram { step, .. }, .. } => Some(*step),
            Self::File(_) => None,
        }
    }
}

#[derive(Clone)]
pub struct PlannedArchive {
    /// The name that it shares with the other targets' archives.
    pub name: String,
    pub file: String,
    pub target: Target,
    pub format: Format,
    pub entries: Vec<Entry>,
    pub hooks: Option<Hooked>,
}

/// A file that a `PackageFormat` makes.
pub struct Pack {
    pub entries: Vec<Entry>,
    /// Of the format's fields.
    pub settings: Digest,
    pub format: Box<dyn PackageFormat>,
}

/// What one platform of an image adds to its base.
pub struct Layer {
    pub image: String,
    pub platform: Platform,
    pub entries: Vec<Entry>,
    pub settings: ImageSettings,
    /// None for scratch.
    pub base: Option<BaseImage>,
    /// The set of release.lock that it unpacks, beside the libraries that its programs load.
    pub packages: Option<SetRequest>,
    pub certificates: bool,
    pub time_zones: bool,
}

pub struct BaseImage {
    pub written: String,
    /// What the release calls it: without a digest, or a path of this machine.
    pub name: String,
    pub origin: Origin,
    /// A binary that will be linked against glibc, if any will.
    pub needs_glibc: Option<String>,
}

pub enum Origin {
    Registry(Box<Reference>),
    Layout { dir: PathBuf, tag: Option<String>, digest: Option<Digest> },
}

/// The platform that a `Layer` step made, as one file.
pub struct Tarball {
    pub layer: StepId,
    pub image: String,
    pub tag: String,
}

/// The list of what an archive's or a layer's step packed.
pub struct Sbom {
    pub subject: StepId,
    pub about: About,
    /// By the name of each program that Cargo built: those builds, each with its package.
    pub crates: BTreeMap<String, Vec<(StepId, String)>>,
}

/// What an SBOM says of the release.
#[derive(Serialize)]
pub struct About {
    pub version: Version,
    pub date: String,
    pub license: Option<String>,
}

#[derive(Clone)]
pub struct ImageSettings {
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    pub user: Option<String>,
    pub workdir: Option<String>,
    pub env: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub ports: Vec<String>,
    pub volumes: Vec<String>,
    pub stop_signal: Option<String>,
    pub media_types: MediaTypes,
}

/// The index over the platforms that the needed `Layer` steps made.
pub struct PlannedImage {
    pub name: String,
    pub tag: String,
    pub variant: Option<String>,
    pub tags: Vec<ImageTag>,
}

impl Work {
    pub fn archive(&self) -> Option<&PlannedArchive> {
        if let Self::Archive(archive) = self { Some(archive) } else { None }
    }

    /// The files that it packs.
    pub fn entries(&self) -> &[Entry] {
        match self {
            Self::Archive(PlannedArchive { entries, .. })
            | Self::Layer(Layer { entries, .. })
            | Self::File(FileCommand { entries, .. })
            | Self::Pack(Pack { entries, .. }) => entries,
            _ => &[],
        }
    }

    pub fn debian_set(&self) -> Option<&SetRequest> {
        match self {
            Self::Inspect(inspect) => inspect.expect.platform.libraries.as_ref(),
            Self::Layer(layer) => layer.packages.as_ref(),
            _ => None,
        }
    }

    /// The commands of release.yaml that it runs.
    pub fn user_commands(&self) -> &[UserCommand] {
        match self {
            Self::Command(CommandBuild { command, .. })
            | Self::File(FileCommand { command, .. }) => std::slice::from_ref(command),
            Self::Hook(BinaryHook { hooks, .. })
            | Self::Archive(PlannedArchive { hooks: Some(hooks), .. }) => &hooks.commands,
            _ => &[],
        }
    }
}
