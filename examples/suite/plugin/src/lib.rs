//! What every program of the suite shares: its version and its `main`.

use std::process::ExitCode;

/// crossdock sets the variable, so a snapshot knows its own version too.
pub const VERSION: &str = match option_env!("CROSSDOCK_VERSION") {
    Some(version) => version,
    None => env!("CARGO_PKG_VERSION"),
};

/// Answers `--version`, or prints what `run` makes of the arguments.
pub fn main(name: &str, run: fn(&[&str]) -> Result<String, String>) -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let result = if args == ["--version"] { Ok(format!("{name} {VERSION}")) } else { run(&args) };
    match &result {
        Ok(text) => println!("{text}"),
        Err(error) => eprintln!("{name}: {error}"),
    }
    ExitCode::from(u8::from(result.is_err()))
}
