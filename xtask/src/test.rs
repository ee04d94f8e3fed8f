//! `cargo xtask test`: all that CI checks.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::toolchains::{self, OtherCompiler};
use crate::{debian_mirror, peers, runner_image};

#[derive(clap::Args)]
pub struct Args {
    /// Also run the tests that take many minutes, or whose peer takes that long to build
    #[arg(long)]
    slow: bool,
    /// Run only the tests whose names hold this, with no linters and no other compilers
    filter: Option<String>,
}

pub fn run(sh: &Shell, args: &Args) -> Result<()> {
    peers::install(sh, peers::FOR_TESTS)?;
    runner_image::prepare(sh)?;
    debian_mirror::prepare(sh)?;
    cmd!(sh, "cargo fetch --quiet --locked --manifest-path tests/crates/Cargo.toml").run()?;
    if args.slow {
        peers::install(sh, peers::FOR_SLOW_TESTS)?;
    }
    if args.filter.is_none() {
        lint(sh)?;
    }
    let filter = &args.filter;
    let skip: &[&str] = if args.slow { &[] } else { &["--skip", "slow_"] };
    let own =
        cmd!(sh, "cargo test --locked --no-fail-fast -- --include-ignored {skip...} {filter...}");
    own.run()?;
    if args.filter.is_none() {
        toolchains::others(sh)?.iter().try_for_each(|other| run_with(sh, other, skip))?;
    }
    Ok(())
}

/// The tests stay as they were built, and only the projects in them get the other compiler.
fn run_with(sh: &Shell, other: &OtherCompiler, skip: &[&str]) -> Result<()> {
    eprintln!("Testing with {}", other.name);
    let settings = other.variables.iter().map(|(name, value)| format!("{name}={value}"));
    let runner = serde_json::json!(Vec::from_iter(["env".to_owned()].into_iter().chain(settings)));
    let config = format!("target.'cfg(all())'.runner={runner}");
    let tests = other.tests.split_whitespace();
    let test = cmd!(
        sh,
        "cargo test --locked --config {config} --test it -- --include-ignored {skip...} {tests...}"
    );
    test.quiet().run().with_context(|| format!("tests failed with {}", other.name))
}

fn lint(sh: &Shell) -> Result<()> {
    cmd!(sh, "rustup component add rustfmt clippy")
        .quiet()
        .ignore_status()
        .ignore_stderr()
        .run()
        .ok();
    for workspace in [".", "examples/suite"] {
        let _here = sh.push_dir(workspace);
        cmd!(sh, "cargo fmt --all --check").run()?;
        cmd!(sh, "cargo clippy --locked --workspace --all-targets -- -D warnings").run()?;
    }
    // In a folder of its own, so that neither compiler's work replaces the other's.
    cmd!(
        sh,
        "cargo clippy --locked --workspace --all-targets --target-dir target/newest -- -D warnings"
    )
    .envs(toolchains::rust(sh, "stable")?)
    .run()?;
    cmd!(sh, "shellcheck .ci/run templates/ci/get-crossdock.sh").run()?;
    let _here = sh.push_dir("tests/pulumi-client");
    let unformatted = cmd!(sh, "gofmt -l .").read()?;
    ensure!(unformatted.is_empty(), "run gofmt on {unformatted}");
    Ok(cmd!(sh, "go vet .").run()?)
}
