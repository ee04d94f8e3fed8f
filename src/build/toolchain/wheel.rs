//! Fetching zig as its makers publish it for Python, from any package index and with no Python.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::engine::archive::read::each_file;
use crate::model::manifest::Format;
use crate::model::target::Target;
use crate::support::digest::Digest;
use crate::support::files;
use crate::support::http::{self, HttpRequest, retry};
use crate::support::limit::DOWNLOAD;
use crate::support::variables::variable;

pub const VERSION: &str = "0.15.2";

/// By machine: how the wheel's name ends, and its SHA-256.
#[rustfmt::skip]
const WHEELS: [(&str, &str, &str); 12] = [
    ("darwin/amd64",  "macosx_12_0_x86_64",    "47af4f85e3e59bd672126cc026d3a01b516cad24b9a9ea075abfe8532f4c6bc1"),
    ("darwin/arm64",  "macosx_12_0_arm64",     "acae2a9ce67ed249ad68d42c21bc73b5f9d51a33ba5ea42f609f78683e8d9bb7"),
    ("linux/386",     "musllinux_1_1_i686",    "04eb9c4135ef431487b920c73312cd3a5e754019839024eeed3521772d1585a2"),
    ("linux/amd64",   "musllinux_1_1_x86_64",  "806316453d1ede7174ed3fefb8e5348154629089c3bb5fe812dfd0e172fac130"),
    ("linux/arm64",   "musllinux_1_1_aarch64", "edc0aa60ec964a4cf462d40f68d7de242ddf37fd9a80f2afaee6397059463230"),
    ("linux/armv7",   "musllinux_1_1_armv7l",  "ad43a4692311512ab55cc918596c814ff44fb811b1299fa9a57cc4e2bf315c6b"),
    ("linux/ppc64le", "musllinux_1_1_ppc64le", "85faefbd4cfe420de92aaa8f8300bec2b9afe8d1f1d8c5abf71bf92754682536"),
    ("linux/riscv64", "musllinux_1_1_riscv64", "d3fe40825e18238e986b305cbf3a4d93a50461b893339e31c81b0d6c73f33937"),
    ("linux/s390x",   "musllinux_1_1_s390x",   "978ebcc3c6c9624cbc999dd8dcb65427e7474650d9709a889aace8e325705ce2"),
    ("windows/386",   "win32",                 "b174f7ebb9d1f2210d32d1420333120f6117ebee3de8b3e221e6ebb0c3beec4b"),
    ("windows/amd64", "win_amd64",             "ca80dc9c70dbdfdd9ee51d000de3501a95d33d9782ab9ab9b56f700484ebcd83"),
    ("windows/arm64", "win_arm64",             "a81ebfc61e1b7aa43a33add23f93b98954d757434f894eb21bd40b176b6688aa"),
];

fn own() -> Option<(&'static str, &'static str)> {
    let host = Target::host().to_string();
    WHEELS
        .iter()
        .find(|(machine, ..)| *machine == host)
        .map(|(_, ending, sha256)| (*ending, *sha256))
}

pub fn exists() -> bool {
    own().is_some()
}

/// The wheel's address on the index's page of the package (PEP 503).
fn address(ending: &str) -> Result<String> {
    let index = variable(&["PIP_INDEX_URL"]).unwrap_or_else(|| "https://pypi.org/simple".into());
    let page = format!("{}/ziglang/", index.trim_end_matches('/'));
    let (base, html) = retry(|| {
        let reply = HttpRequest::new("GET", &page).header("accept", "text/html").send()?.ok()?;
        Ok((reply.url.clone(), reply.text()?))
    })?;
    let (start, end) = (format!("ziglang-{VERSION}-"), format!("{ending}.whl"));
    let mut links = html.split("href=").skip(1).filter_map(|it| it.split(['"', '\'', '#']).nth(1));
    let link = links.find(|link| link.contains(&start) && link.contains(&end));
    let link = link.with_context(|| format!("{} lists no {start}…{end}", http::shown(&page)))?;
    Ok(base.join(&link.replace("&amp;", "&"))?.into())
}

/// `dir` is an empty folder.
pub fn unpack_into(dir: &Path) -> Result<()> {
    let (ending, expected) = own().context("its makers have no build for this machine")?;
    let (url, wheel) = (address(ending)?, dir.join("download"));
    let (digest, _) = retry(|| {
        let body = HttpRequest::new("GET", &url).send()?.ok()?.download().body;
        files::write_with(&wheel, |out| Ok(Digest::of_copy(DOWNLOAD.guard(body), out)?))
    })?;
    ensure!(
        digest.to_string() == expected,
        "{} has the SHA-256 {digest}, and should have {expected}",
        http::shown(&url)
    );
    each_file(&wheel, Format::Zip, |name, mode, bytes| {
        let path = dir.join(name);
        fs_err::create_dir_all(path.parent().unwrap_or(dir))?;
        std::io::copy(bytes, &mut fs_err::File::create(&path)?)?;
        files::set_mode(&path, if mode & 0o100 == 0 { 0o644 } else { 0o755 })
    })?;
    Ok(fs_err::remove_file(wheel)?)
}
