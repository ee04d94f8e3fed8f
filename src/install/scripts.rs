//! Rendering whole files from templates/, or from the user's own copies of them.

use anyhow::Result;

use crate::config::Config;
use crate::limit::Limit;
use crate::template::Vars;
use crate::version::Version;
use crate::yaml::At;

const LONGEST: Limit = Limit(1 << 20);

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
        let text = vars.render(&template.replace("\r\n", "\n"))?;
        Ok(format!("{}\n", text.trim_end()))
    };
    let Some(own) = own else { return render(built_in) };
    let template = LONGEST.read_text(&own.place.dir().join(&own.value));
    own.blame(template.and_then(|template| render(&template)))
}
