//! Pulumi's own Go SDK as the client of a release, through the program in tests/pulumi-client.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::{Run, run};

/// Built once. Go's own cache makes that quick after the first time.
fn client() -> &'static Path {
    static CLIENT: OnceLock<PathBuf> = OnceLock::new();
    CLIENT.get_or_init(|| {
        let client = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pulumi-client");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pulumi-client");
        run(Command::new("go").current_dir(source).args(["build", "-o"]).arg(&client)).ok();
        client
    })
}

/// Downloads `plugin`, such as `resource-aws`, from a loopback server and extracts it to `folder`.
pub fn install(server: &str, plugin: &str, version: &str, target: &str, folder: &Path) -> Run {
    let ((kind, name), (os, arch)) =
        (plugin.split_once('-').unwrap(), target.split_once('/').unwrap());
    let mut command = Command::new(client());
    command.env_remove("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES");
    run(command.args([server, kind, name, version, os, arch]).arg(folder))
}

/// The target that the tests run on.
pub fn host() -> String {
    let os = std::env::consts::OS.replace("macos", "darwin");
    format!("{os}/{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" })
}
