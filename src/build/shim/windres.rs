//! MinGW's resource compiler, as crates such as winresource and embed-resource call it. zig's does
//! the work.

use anyhow::{Context, Result};
use clap::Parser;

use super::exit_as;

#[derive(Parser)]
#[command(name = "windres", args_override_self = true, disable_version_flag = true)]
struct Windres {
    #[arg(short, long)]
    input: Option<String>,
    #[arg(short, long)]
    output: Option<String>,
    /// The input and the output, where no flag names them.
    files: Vec<String>,
    #[arg(short = 'O', long)]
    output_format: Option<String>,
    #[arg(short = 'I', long)]
    include_dir: Vec<String>,
    #[arg(short = 'D', long)]
    define: Vec<String>,
    #[arg(short = 'U', long)]
    undefine: Vec<String>,
    #[arg(short, long)]
    codepage: Option<String>,
    #[arg(short, long)]
    language: Option<String>,
    /// The build's own processor is used.
    #[arg(short = 'F', long)]
    target: Option<String>,
    /// zig goes by the file's name.
    #[arg(short = 'J', long)]
    input_format: Option<String>,
    #[arg(short, long, alias = "use-temp-file", alias = "no-use-temp-file")]
    verbose: bool,
}

pub fn run() -> Result<()> {
    if std::env::args().any(|arg| arg == "-V" || arg == "--version") {
        // Callers go by these words to choose their flags.
        return crate::support::ui::print("GNU windres, as crossdock imitates it with zig\n");
    }
    let call = Windres::parse();
    let mut files = call.files.into_iter();
    let input = call.input.or_else(|| files.next()).context("windres needs an input file")?;
    let output = call.output.or_else(|| files.next()).context("windres needs an output file")?;
    let usual = if output.to_lowercase().ends_with(".res") { "res" } else { "coff" };
    let processor = std::env::var("CARGO_CFG_TARGET_ARCH")
        .context("this windres runs only in a build script")?;

    let mut zig = cargo_zigbuild::Zig::command()?;
    // zig compiles this tool at its first use, which takes minutes with optimisation.
    zig.env("ZIG_DEBUG_CMD", "1");
    zig.args(["rc", "/x", "/:auto-includes", "gnu", "/:target", &processor, "/fo", &output]);
    zig.args(["/:output-format", call.output_format.as_deref().unwrap_or(usual)]);
    for (flag, values) in [
        ("/i", call.include_dir),
        ("/d", call.define),
        ("/u", call.undefine),
        ("/c", Vec::from_iter(call.codepage)),
        ("/l", Vec::from_iter(call.language)),
    ] {
        zig.args(values.iter().flat_map(|value| [flag, value]));
    }
    exit_as(zig.args(["--", &input]).status()?)
}
