//! `crossdock completions`.

use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "crossdock", &mut script);
    crate::support::ui::print(String::from_utf8(script)?)
}
