//! `crossdock notes`.

use anyhow::Result;

use super::Common;
use crate::destination::notes;
use crate::model::manifest::Manifest;
use crate::support::http::encode_path;
use crate::support::ui;

#[derive(clap::Args)]
pub struct Args {
    /// Link each download to its file below this URL
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let (config, manifest) = (common.load_config()?, Manifest::load(&common.out_dir()?)?);
    let base = args.base_url.as_deref().map(|url| url.trim_end_matches('/'));
    let notes = notes::render(&config, &manifest, &|name| {
        Some(format!("{}/{}", base?, encode_path(name)))
    })?;
    match common.json {
        true => ui::print_json(&serde_json::json!({ "version": manifest.version, "notes": notes })),
        false => ui::print(notes),
    }
}
