//! Names of repositories and images, read as Docker reads them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use url::Url;

use crate::support::digest::Digest;

pub const DOCKER_HUB: &str = "docker.io";

/// `[http://]HOST[:PORT]/PATH[:TAG][@sha256:…]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// With its port.
    pub host: String,
    pub path: String,
    pub tag: Option<String>,
    pub digest: Option<Digest>,
    /// Where the API is.
    pub origin: Url,
}

impl Reference {
    /// `HOST/PATH`.
    pub fn repository(&self) -> String {
        format!("{}/{}", self.host, self.path)
    }
}

/// The one spelling of a registry's host; Docker Hub has several.
pub fn usual_host(host: &str) -> String {
    match host.to_lowercase().as_str() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        host => host.to_owned(),
    }
}

fn is_tag(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

fn is_path(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let joins =
        |gap: &str| matches!(gap, "." | "_" | "__") || gap.chars().all(|letter| letter == '-');
    let is_part = |part: &str| {
        part.starts_with(plain) && part.ends_with(plain) && part.split(plain).all(joins)
    };
    text.len() <= 255 && text.split('/').all(is_part)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl FromStr for Reference {
    type Err = anyhow::Error;

    fn from_str(written: &str) -> Result<Self> {
        let (scheme, rest) = match written.trim().split_once("://") {
            Some((scheme @ ("http" | "https"), rest)) => (Some(scheme), rest),
            Some(("docker", rest)) => (None, rest),
            Some((scheme, _)) => bail!("a registry can't be reached by `{scheme}://`"),
            None => (None, written.trim()),
        };
        let (rest, digest) = match rest.rsplit_once('@') {
            Some((_, after)) if after.contains('/') => {
                bail!("an image's name can't hold a login; use `docker login`")
            }
            Some((rest, digest)) => (rest, Some(digest.parse()?)),
            None => (rest, None),
        };
        let (rest, tag) = match rest.rsplit_once(':') {
            Some((rest, tag)) if !tag.contains('/') => (rest, Some(tag.to_owned())),
            _ => (rest, None),
        };
        let (host, path) = match rest.split_once('/') {
            Some((host, path))
                if scheme.is_some() || host.contains(['.', ':']) || host == "localhost" =>
            {
                (usual_host(host), path)
            }
            _ if scheme.is_some() => bail!("`{written}` names no repository after its host"),
            _ => (DOCKER_HUB.to_owned(), rest),
        };
        ensure!(
            is_path(path),
            "`{path}` is not a repository's name; use lowercase letters and digits, joined by \
             `/`, `.`, `_` or `-`"
        );
        if let Some(tag) = tag.as_deref().filter(|tag| !is_tag(tag)) {
            bail!("`{tag}` is not an image tag; use up to 128 letters, digits, `_`, `.` and `-`");
        }
        let hub = host == DOCKER_HUB;
        let path = if hub && !path.contains('/') { format!("library/{path}") } else { path.into() };
        let server = if hub { "registry-1.docker.io" } else { &host };
        let url = |scheme: &str| match Url::parse(&format!("{scheme}://{server}/")) {
            Ok(url) if !server.contains(['?', '#', '@', '\\']) => Ok(url),
            _ => bail!("`{host}` is not a host's name"),
        };
        // As with Docker, a registry on this machine speaks plain HTTP.
        let usual = if is_loopback(&url("https")?) { "http" } else { "https" };
        let origin = url(scheme.unwrap_or(usual))?;
        Ok(Self { host, path, tag, digest, origin })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.repository())?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@sha256:{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_docker_reads_them() {
        for (written, name, origin) in [
            ("alpine:3.20", "docker.io/library/alpine:3.20", "https://registry-1.docker.io/"),
            ("acme/cli", "docker.io/acme/cli", "https://registry-1.docker.io/"),
            ("GHCR.io/acme/a__b--c", "ghcr.io/acme/a__b--c", "https://ghcr.io/"),
            ("localhost:5000/a:1", "localhost:5000/a:1", "http://localhost:5000/"),
            ("[::1]:5000/a", "[::1]:5000/a", "http://[::1]:5000/"),
            ("http://hub/a/b", "hub/a/b", "http://hub/"),
        ] {
            let reference: Reference = written.parse().unwrap();
            assert_eq!((&*reference.to_string(), reference.origin.as_str()), (name, origin));
        }
        for bad in ["", "Acme", "a.io/../b", "a.io/b:+", "a.io/b@sha256:1", "me:pw@a.io/b", "a..b"]
        {
            assert!(bad.parse::<Reference>().is_err(), "{bad}");
        }
    }
}
