//! The real cargo-binstall against a published release. Slow only in that it takes minutes to build.

use std::fs;
use std::process::Command;

use super::shop::{HOST, Shop};
use crate::support::loopback::{Response, Server};
use crate::support::{program, run};

const TARGETS: [(&str, &str); 6] = [
    ("darwin/amd64", "x86_64-apple-darwin"),
    ("darwin/arm64", "aarch64-apple-darwin"),
    ("linux/amd64", "x86_64-unknown-linux-gnu"),
    ("linux/arm64", "aarch64-unknown-linux-gnu"),
    ("windows/amd64", "x86_64-pc-windows-gnu"),
    ("windows/arm64", "aarch64-pc-windows-gnullvm"),
];

fn published() -> Shop {
    let shop = Shop::new(super::shop::SIX, "archives: [{layout: binstall}]");
    shop.publish("1.2.0");
    shop
}

/// Installs the crate `acme`, whose Cargo.toml ends in `more`, and gives the path of its program.
#[track_caller]
fn binstall(shop: &Shop, more: &str, proxy: &str, triple: &str) -> std::path::PathBuf {
    let (home, root) = (shop.path("../crate"), shop.path("../installed").join(triple));
    fs::create_dir_all(home.join("src")).unwrap();
    fs::write(home.join("src/main.rs"), "fn main() {}").unwrap();
    let manifest = format!("[package]\nname = 'acme'\nversion = '1.2.0'\n{more}\n");
    fs::write(home.join("Cargo.toml"), manifest).unwrap();
    let mut command = Command::new("cargo-binstall");
    command.args(["acme", "--manifest-path=.", "--targets", triple, "--no-confirm", "--root"]);
    command.arg(&root).args(["--strategies=crate-meta-data", "--disable-telemetry"]);
    command.args(["--no-discover-github-token", "--allow-insecure-http"]);
    command.envs(["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"].map(|it| (it, proxy)));
    command.envs(["no_proxy", "NO_PROXY"].map(|it| (it, "127.0.0.1")));
    run(command.env("CARGO_HOME", &root).current_dir(&home)).ok();
    root.join(if triple.contains("windows") { "bin/acme.exe" } else { "bin/acme" })
}

#[test]
#[ignore = "needs cargo-binstall"]
fn slow_cargo_binstall_finds_every_target_with_no_settings() {
    let shop = published();
    let site = shop.site("");
    // cargo-binstall guesses URLs only for hosts named like a forge, so this one is a proxy.
    let forge = Server::start(move |request| {
        let release = "http://github.localhost/acme/acme/releases/download/v1.2.0/";
        let file = request.target.strip_prefix(release).map(|name| fs::read(site.join(name)));
        file.and_then(Result::ok).map_or(Response::new(404, ""), |file| Response::new(200, file))
    });
    for (target, triple) in TARGETS {
        let repository = "repository = 'http://github.localhost/acme/acme'";
        let installed = binstall(&shop, repository, &forge.url, triple);
        assert!(fs::read(installed).unwrap() == program(target, "1.2.0"), "{target}");
    }
}

#[test]
#[ignore = "needs cargo-binstall"]
fn slow_cargo_binstall_installs_from_a_folder_with_the_manuals_setting() {
    let shop = published();
    let manual = include_str!("../../../docs/installers.md");
    let setting = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let setting = setting.replace("https://get.example.com", shop.url());
    for (target, triple) in TARGETS {
        let installed = binstall(&shop, &setting, shop.url(), triple);
        assert!(fs::read(&installed).unwrap() == program(target, "1.2.0"), "{target}");
        if target == HOST {
            assert!(run(Command::new(installed).arg("--version")).ok().stdout.contains("1.2.0"));
        }
    }
}
