//! A provider of random names.

use std::hash::{BuildHasher, RandomState};

fn main() -> std::process::ExitCode {
    acme_plugin::main("acme-resource-random", |args| match args {
        ["name", prefix] => {
            Ok(format!("{prefix}-{:08x}", RandomState::new().hash_one(prefix) as u32))
        }
        _ => Err("usage: name PREFIX".into()),
    })
}
