//! The checksum files and their names.

use anyhow::Result;

use super::{ChecksumsFile, Planner, Work, render};
use crate::config::ChecksumsEntry;
use crate::manifest::Algorithm;
use crate::yaml::{At, Short};

impl Planner<'_> {
    pub(super) fn checksums(&mut self) -> Vec<ChecksumsFile> {
        let config = self.scope.config;
        // Installers and signatures rely on one SHA-256 file over everything.
        let has_main = config
            .checksums
            .iter()
            .any(|entry| entry.algorithm == Algorithm::Sha256 && !entry.per_file);
        let main = (!has_main)
            .then(|| At { value: Short::default(), place: config.project.place.clone() });
        let mut files = Vec::new();
        for entry in main.iter().chain(&config.checksums) {
            let planned = self.checksums_entry(entry);
            files.extend(self.state.problems.keep(planned).unwrap_or_default());
        }
        files
    }

    fn checksums_entry(&mut self, entry: &At<Short<ChecksumsEntry>>) -> Result<Vec<ChecksumsFile>> {
        let archives = self.state.steps.iter().filter_map(|step| match &step.work {
            Work::Archive(archive) => Some(Some(archive.file.clone())),
            _ => None,
        });
        let covered: Vec<Option<String>> = archives.collect();
        let covered = if entry.per_file || covered.is_empty() { covered } else { vec![None] };
        let algorithm = entry.algorithm;
        let default = match algorithm {
            _ if entry.per_file => "{{ archive }}.{{ algorithm }}",
            Algorithm::Sha256 => "{{ project }}-{{ version }}-checksums.txt",
            _ => "{{ project }}-{{ version }}-checksums-{{ algorithm }}.txt",
        };
        let template = entry
            .name_template
            .clone()
            .unwrap_or_else(|| At { value: default.into(), place: entry.place.clone() });
        let vars = self.vars.with("algorithm", algorithm.name());
        let plan = |of: Option<String>| {
            let file = render(
                &template,
                &of.as_ref().map_or(vars.clone(), |archive| vars.with("archive", archive)),
            )?;
            let owner =
                format!("the {} of {}", algorithm.name(), of.as_deref().unwrap_or("all archives"));
            template.blame(self.state.names.claim(&file, owner))?;
            Ok(ChecksumsFile { file, algorithm, of })
        };
        covered.into_iter().map(plan).collect()
    }
}
