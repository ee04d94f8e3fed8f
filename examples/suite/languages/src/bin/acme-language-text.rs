//! A language host for text: `upper hello`.

fn main() -> std::process::ExitCode {
    acme_plugin::main("acme-language-text", |args| match args {
        ["upper", words @ ..] => Ok(words.join(" ").to_uppercase()),
        ["reverse", words @ ..] => Ok(words.join(" ").chars().rev().collect()),
        _ => Err("usage: upper|reverse WORD…".into()),
    })
}
