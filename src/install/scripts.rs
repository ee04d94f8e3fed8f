//! Rendering whole files from templates/, or from the user's own copies of them.

use anyhow::Result;

use crate::config::Config;
use crate::template::Vars;
use crate::version::Version;
use crate::yaml::At;

/// What every such template knows of the project. A setting that is left out is empty.
pub fn vars(config: &Config, version: &Version) -> Vars {
    let text = |setting: &Option<String>| setting.as_deref().unwrap_or_default().trim().to_owned();
    Vars::default()
        .with("project", &config.project)
        .with("version", version)
        .with("description", text(&config.description))
        .with("homepage", text(&config.homepage))
        .with("license", text(&config.license))
}

/// Renders the file that `own` names, else `built_in`. The result has LF endings, however the
/// template was saved or checked out.
pub fn render(own: Option<&At<String>>, built_in: &str, vars: &Vars) -> Result<String> {
    let render = |template: &str| {
        let text = vars.render(&template.trim_start_matches('\u{feff}').replace("\r\n", "\n"))?;
        Ok(format!("{}\n", text.trim_end()))
    };
    let Some(own) = own else { return render(built_in) };
    let template = fs_err::read_to_string(own.place.dir().join(&own.value));
    own.blame(template.map_err(Into::into).and_then(|template| render(&template)))
}
