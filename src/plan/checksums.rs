//! The checksum files and their names.

use anyhow::Result;

use super::{Output, Planner, StepId, Work, render};
use crate::model::config::ChecksumsEntry;
use crate::model::manifest::{Algorithm, Checksums, Kind, Role};
use crate::support::yaml::{At, Short};

impl Planner<'_> {
    pub(super) fn checksums(&mut self) {
        let config = self.scope.config;
        // Installers and signatures rely on one SHA-256 file over everything.
        let has_main = config
            .checksums
            .iter()
            .any(|entry| entry.algorithm == Algorithm::Sha256 && !entry.per_file);
        let main = (!has_main)
            .then(|| At { value: Short::default(), place: config.project.place.clone() });
        let steps = self.state.steps.iter().enumerate();
        let outputs = steps.filter_map(|(id, step)| Some((id, step.output.clone()?)));
        let summed = Vec::from_iter(outputs.filter(|(_, output)| output.summed));
        for entry in main.iter().chain(&config.checksums) {
            for covered in summed.chunks(if entry.per_file { 1 } else { usize::MAX }) {
                let planned = self.checksum_file(entry, covered);
                self.state.problems.keep(planned);
            }
        }
    }

    fn checksum_file(
        &mut self,
        entry: &At<Short<ChecksumsEntry>>,
        covered: &[(StepId, Output)],
    ) -> Result<()> {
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
        let one = covered.first().filter(|_| entry.per_file).map(|(_, output)| output);
        let mut vars = self.vars.with("algorithm", algorithm.name());
        if let Some(one) = one {
            vars = vars.with("archive", &one.name);
        }
        let name = render(&template, &vars)?;
        let whose = one.map_or("all archives", |one| &one.name);
        template
            .blame(self.state.names.claim(&name, format!("the {} of {whose}", algorithm.name())))?;
        let output = match one {
            Some(one) => Output {
                of: Some(one.of.as_ref().unwrap_or(&one.name).clone()),
                ..Output::new(name, Kind::CHECKSUMS, one.target.as_ref())
            },
            None => Output { role: Role::Aggregate, ..Output::new(name, Kind::CHECKSUMS, None) },
        };
        let label = match one {
            Some(_) => format!(
                "add the {} to `{}`",
                algorithm.name(),
                self.state.steps[covered[0].0].label
            ),
            None => format!("write the {} checksums", algorithm.name()),
        };
        let work = Work::Checksums(Checksums::new(algorithm, one.map(|one| one.name.clone())));
        self.add_output(label, output, covered.iter().map(|(step, _)| *step).collect(), work);
        Ok(())
    }
}
