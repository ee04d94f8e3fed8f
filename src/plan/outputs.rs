//! The files that a release will hold, and how a format adds its own.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::{Entry, EntryContent, Identity, Pack, PlannedArchive, Planner, StepId, Work};
use crate::engine::archive::{Member, Packer};
use crate::model::config::{Config, FileEntry};
use crate::model::manifest::{Artifact, Binary, Kind, Package, Role};
use crate::model::target::Target;
use crate::support::digest::Digest;
use crate::support::yaml::{At, Short};

/// A file in dist/. The manifest keeps all that is said here, so no later command has to guess it.
#[derive(Clone, Serialize)]
pub struct Output {
    pub name: String,
    pub kind: Kind,
    pub target: Option<Target>,
    pub role: Role,
    pub summed: bool,
    /// The archive that it belongs to or describes.
    pub of: Option<String>,
    /// For an installer of one archive among several, that archive's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installs: Option<String>,
    /// The paths inside it; an image's platforms.
    pub contents: Vec<String>,
    /// All but its programs and signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<Package>,
}

impl Output {
    /// A file that never changes, and that no checksum file lists.
    pub fn new(name: String, kind: Kind, target: Option<&Target>) -> Self {
        let target = target.cloned();
        Self {
            name,
            kind,
            target,
            role: Role::Fixed,
            summed: false,
            of: None,
            installs: None,
            contents: Vec::new(),
            package: None,
        }
    }

    /// Its entry in the manifest, once it is written.
    pub fn artifact(&self, digest: Digest, size: u64) -> Artifact {
        let Self { name, kind, target, role, summed, of, installs, package, .. } = self.clone();
        Artifact {
            target,
            role,
            summed,
            of,
            installs,
            package,
            ..Artifact::new(name, kind, (digest, size))
        }
    }
}

/// What a format makes its output from.
#[derive(Clone, Copy)]
pub struct Packing<'a> {
    pub packer: &'a Packer<'a>,
    pub members: &'a [Member],
    /// What inspection found in the members that are programs.
    pub binaries: &'a [Binary],
}

/// Turns members into the bytes of one output. Its fields are in the step's key.
pub trait PackageFormat: Send + Sync + 'static {
    fn write(&self, packing: Packing, out: &mut dyn Write) -> Result<()>;
    /// The fingerprint of the key that signs it. This is asked before anything compiles.
    fn signer(&self) -> Result<Option<String>> {
        Ok(None)
    }
}

/// Adds the outputs of one format that release.yaml asks for, after the archives and images.
pub type AddOutputs = fn(&mut Planner) -> Result<()>;

impl<'a> Planner<'a> {
    pub fn config(&self) -> &'a Config {
        self.scope.config
    }

    pub fn identity(&self) -> &'a Identity {
        self.scope.identity
    }

    /// The commit's files, in a git checkout.
    pub fn tree(&self) -> Option<&'a crate::facts::tree::Tree> {
        self.scope.facts.git.as_ref().map(|git| &git.tree)
    }

    /// The files that entries name, for an output of no target.
    pub fn files_for_all(
        &mut self,
        files: &[At<Short<FileEntry>>],
        folder: &str,
    ) -> Result<Vec<Entry>> {
        let target = &self.scope.platforms[0].target;
        super::entries::settle(self.files(files, folder, target, &self.vars.clone())?, target)
    }

    /// Takes a name in dist/.
    pub fn reserve(&mut self, what: &str, name: &str) -> Result<()> {
        self.state.names.claim(name, what.into())
    }

    /// False if the command line leaves something out.
    pub fn is_complete(&self) -> bool {
        !self.state.left_out
    }

    pub fn planned_archives(&self) -> Vec<PlannedArchive> {
        self.state.steps.iter().filter_map(|step| step.work.archive()).cloned().collect()
    }

    /// The text of a template file of the user's, and the entry that makes it a step's source. None
    /// while a `before` hook may yet write it.
    pub fn template(&self, file: &At<String>) -> Result<Option<(&'a str, Entry)>> {
        let path = crate::support::files::normalize(&file.place.dir().join(&file.value));
        let text = match &self.scope.facts.templates[&path] {
            Err(_) if self.scope.hooks_pending => return Ok(None),
            text => text.as_ref().map_err(|error| file.error(error))?,
        };
        Ok(Some((
            text,
            Entry { path: file.value.clone(), mode: 0, content: EntryContent::File(path) },
        )))
    }

    /// Adds the step that writes `output` from `entries`. Errors name it as `what`.
    pub fn pack(
        &mut self,
        what: &str,
        output: Output,
        entries: Vec<Entry>,
        format: impl PackageFormat + Serialize,
    ) -> Result<()> {
        let reserved = self.reserve(what, &output.name);
        self.scope.config.project.blame(reserved)?;
        self.add_pack(format!("pack {what}"), output, entries, format)
    }

    /// The same, for an output whose name is taken already.
    pub fn add_pack(
        &mut self,
        label: String,
        output: Output,
        entries: Vec<Entry>,
        format: impl PackageFormat + Serialize,
    ) -> Result<()> {
        let needs = entries.iter().filter_map(|entry| entry.content.step()).collect();
        let work = Work::Pack(Pack {
            entries,
            settings: Digest::of_value(&format)?,
            format: Box::new(format),
        });
        self.add_output(label, output, needs, work);
        Ok(())
    }

    pub(super) fn add_output(
        &mut self,
        label: String,
        output: Output,
        needs: Vec<StepId>,
        work: Work,
    ) -> StepId {
        let step = self.add(label, output.target.as_ref(), needs, work);
        self.state.steps[step].output = Some(output);
        step
    }
}
