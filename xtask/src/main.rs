//! `cargo xtask` is crossdock itself, plus this repository's chores.

mod bench;
mod debian_mirror;
mod peers;
mod runner_image;
mod test;
mod toolchains;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Install the tests' peers, then run the linters and every test
    Test(test::Args),
    /// Compare crossdock with GoReleaser and the bare compilers
    Bench(bench::Args),
}

fn main() -> ExitCode {
    if !std::env::args_os().nth(1).is_some_and(|word| word == "test" || word == "bench") {
        return crossdock::main();
    }
    let run = || {
        let sh = Shell::new()?;
        sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(""));
        match Chore::parse() {
            Chore::Test(args) => test::run(&sh, &args),
            Chore::Bench(args) => bench::run(&sh, &args),
        }
    };
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
