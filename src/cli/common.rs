//! Flags that several commands take.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::model::config::{self, Config};
use crate::support::error::usage;
use crate::support::files::normalize;
use crate::support::ui;

/// Transfers wait on the network, not on processors.
const TRANSFERS: usize = 8;

/// Flags of every command.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    dir: Option<PathBuf>,
    /// The project's file [default: the nearest release.yaml]
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// The release's folder [default: dist, beside the project's file]
    #[arg(long, value_name = "DIR", global = true)]
    pub out: Option<PathBuf>,
    /// How much to do at once [default: the number of processors, or 8 transfers]
    #[arg(short, long, value_name = "N", global = true)]
    pub jobs: Option<NonZeroUsize>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    pub(super) fn enter(&self) -> Result<()> {
        let Some(dir) = &self.dir else { return Ok(()) };
        std::env::set_current_dir(dir)
            .map_err(|error| usage(format!("cannot enter {} (-C): {error}", dir.display())))
    }

    /// The absolute path of release.yaml.
    pub fn config_path(&self) -> Result<PathBuf> {
        let path = match &self.config {
            Some(path) if path.is_dir() => config::find(&std::path::absolute(path)?)?,
            Some(path) => path.clone(),
            None => {
                config::find(&std::env::current_dir().context("cannot find the working folder")?)?
            }
        };
        dunce::canonicalize(&path)
            .map_err(|error| usage(format!("cannot read {} (--config): {error}", path.display())))
    }

    pub fn load_config(&self) -> Result<Config> {
        Config::load(&self.config_path()?)
    }

    /// The absolute path of dist/. It needs no release.yaml.
    pub fn out_dir(&self) -> Result<PathBuf> {
        let out = match (&self.out, self.config_path()) {
            (Some(out), _) => out.clone(),
            (None, Ok(config)) => config.with_file_name("dist"),
            (None, Err(error)) if self.config.is_some() => return Err(error),
            (None, Err(_)) => "dist".into(),
        };
        Ok(dunce::canonicalize(&out)
            .or_else(|_| std::path::absolute(&out).map(|out| normalize(&out)))?)
    }

    /// Prints a command's result, as text or as JSON.
    pub fn print(&self, report: &(impl serde::Serialize + std::fmt::Display)) -> Result<()> {
        if self.json { ui::print_json(report) } else { ui::print(report) }
    }

    /// The threads that bound how many requests are under way.
    pub fn transfers(&self) -> Result<rayon::ThreadPool> {
        let threads = self.jobs.map_or(TRANSFERS, |jobs| jobs.get().min(64));
        Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build()?)
    }

    pub fn jobs(&self) -> usize {
        let processors = std::thread::available_parallelism().ok();
        self.jobs.or(processors).map_or(1, NonZeroUsize::get).min(1024)
    }
}
