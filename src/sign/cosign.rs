//! Sigstore bundles, made and checked by cosign 3.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Purpose, Scratch, key_file, put};
use crate::model::config::SignEntry;
use crate::model::version;
use crate::support::process::Invocation;

/// With no authority to trust, cosign asks no server.
const EMPTY_ROOT: &str =
    r#"{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#;

pub struct CosignKeys {
    dir: PathBuf,
    secret: Option<String>,
    expected: Expected,
    logged: bool,
}

enum Expected {
    Key { pem: String },
    Certificate { identity: String, issuer: String },
}

impl CosignKeys {
    pub(super) fn open(entry: &SignEntry, dir: &Path, purpose: Purpose) -> Result<Self> {
        let secret = match &entry.key {
            _ if purpose == Purpose::Checking => None,
            Some(uri) if uri.contains("://") => Some(uri.to_string()),
            Some(file) => Some(key_file(dir, file, "key")?.to_string_lossy().into()),
            None => None,
        };
        let has_key = entry.key.is_some() || entry.public_key.is_some();
        let expected = match (&entry.identity, &entry.issuer, &entry.public_key, &secret) {
            (Some(identity), Some(issuer), ..) if !has_key => Expected::Certificate {
                identity: format!("^(?:{identity})$"),
                issuer: issuer.to_string(),
            },
            (None, None, Some(file), _) if entry.key.is_some() => {
                Expected::Key { pem: fs_err::read_to_string(key_file(dir, file, "public_key")?)? }
            }
            (None, None, None, Some(key)) => Expected::Key {
                pem: Invocation::new(dir, ["cosign", "public-key", "--key", key]).read()?,
            },
            _ => bail!(
                "cosign takes either a `key`, or an `identity` and its `issuer`; those two follow \
                 from a `repository` on GitHub or GitLab"
            ),
        };
        let logged = entry.transparency_log.as_ref().map_or(!has_key, |logged| logged.value);
        ensure!(logged || has_key, "without a `key`, cosign needs the `transparency_log`");
        check_version(dir)?;
        Ok(Self { dir: dir.to_owned(), secret, expected, logged })
    }

    pub(super) fn sign(&self, files: &Scratch) -> Result<()> {
        let mut argv = vec!["cosign", "sign-blob", "--yes", "--bundle", &files.signature];
        argv.extend(self.secret.iter().flat_map(|key| ["--key", key]));
        if !self.logged {
            argv.extend(["--use-signing-config=false", "--tlog-upload=false"]);
        }
        argv.push(&files.file);
        Invocation::new(&self.dir, argv).run().map(drop)
    }

    pub(super) fn check(&self, files: &Scratch) -> Result<()> {
        let mut call =
            Invocation::new(&self.dir, ["cosign", "verify-blob", "--bundle", &files.signature]);
        call.argv.extend(match &self.expected {
            Expected::Key { pem } => vec![format!("--key={}", put(&files.dir, "key.pub", pem)?)],
            Expected::Certificate { identity, issuer } => vec![
                format!("--certificate-identity-regexp={identity}"),
                format!("--certificate-oidc-issuer={issuer}"),
            ],
        });
        if !self.logged {
            let root = put(&files.dir, "root.json", EMPTY_ROOT)?;
            call.argv.extend(["--insecure-ignore-tlog".into(), format!("--trusted-root={root}")]);
        }
        call.argv.push(files.file.clone());
        call.run().map(drop)
    }
}

/// Earlier ones write another kind of bundle under the same name.
fn check_version(dir: &Path) -> Result<()> {
    let said = Invocation::new(dir, ["cosign", "version"]).run()?;
    let version =
        said.lines().find_map(|line| line.strip_prefix("GitVersion:")).unwrap_or("").trim();
    let is_new = match version::parse(version) {
        Ok(version) => version.major >= 3,
        // A distribution's build may say `devel`.
        Err(_) => Invocation::new(dir, ["cosign", "sign-blob", "--help"])
            .run()?
            .contains("--use-signing-config"),
    };
    ensure!(is_new, "this cosign is {version}; install cosign 3");
    Ok(())
}
