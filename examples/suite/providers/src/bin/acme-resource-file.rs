//! A provider of files.

use std::fs;

fn main() -> std::process::ExitCode {
    acme_plugin::main("acme-resource-file", |args| {
        let result = match args {
            ["create", path, text] => fs::write(path, text).map(|()| format!("created {path}")),
            ["size", path] => fs::metadata(path).map(|metadata| metadata.len().to_string()),
            _ => return Err("usage: create PATH TEXT | size PATH".into()),
        };
        result.map_err(|error| error.to_string())
    })
}
