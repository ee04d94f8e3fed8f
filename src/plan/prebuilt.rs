//! A finished program at a path or a URL, or in an archive at either.

use anyhow::{Context, Result};

use super::builds::Order;
use super::{BuildProgram, Planner, Prebuilt, PrebuiltSource, Work, query, render};
use crate::model::manifest::Format;
use crate::support::digest::Digest;
use crate::support::http;
use crate::support::yaml::At;

impl Planner<'_> {
    pub(super) fn prebuilt(&mut self, order: &Order) -> Result<BuildProgram> {
        let Order { name, platform, entry, vars, .. } = order;
        let written = entry.prebuilt.as_ref().context("no prebuilt")?;
        let (location, target) = (render(written, vars)?, &platform.target);
        let pin = |pins: &At<crate::model::target::PerTarget<String>>| {
            pins.blame(pins.check(&self.matrix))?;
            pins.get(target)
                .map(|text| pins.blame(text.trim().to_lowercase().parse::<Digest>()))
                .transpose()
        };
        let sha256 = entry.sha256.as_ref().map(pin).transpose()?.flatten();
        let absent = format!("fix the path, or add `absent: [{target}]` if that is meant");
        let (source, file_name) = if http::is_url(&location) {
            if sha256.is_none() {
                return Err(written.error(format_args!(
                    "a URL needs its file's checksum; add `sha256: {{{target}: …}}`"
                )));
            }
            (PrebuiltSource::Url(location.clone()), http::shown(&location))
        } else {
            let query = query(written, vars)?;
            let path = match self.require(written, &query, &absent)? {
                [] => query.dir.join(&query.pattern),
                [one] => one.path.clone(),
                many => {
                    return Err(written.error(format_args!(
                        "`{location}` matches {} files; name one",
                        many.len()
                    )));
                }
            };
            (PrebuiltSource::Path(path.clone()), path.display().to_string())
        };
        let file = format!("{name}{}", target.exe());
        let extract = match (Format::of_name(&file_name), &entry.extract) {
            (Some(format), Some(inner)) => Some((format, query(inner, vars)?.pattern)),
            (Some(format), None) => Some((format, format!("**/{file}"))),
            (None, Some(inner)) => {
                return Err(
                    inner.error("`extract` needs a .tar.gz, .tar.xz, .tar.zst or .zip file")
                );
            }
            (None, None) => None,
        };
        let output = self.scratch("prebuilt", platform, name, &file);
        let work =
            Work::Prebuilt(Prebuilt { name: (*name).to_owned(), source, sha256, extract, output });
        let step = self.add_for(&format!("take {name}"), platform, Vec::new(), work);
        Ok(BuildProgram { step, name: (*name).to_owned() })
    }
}
