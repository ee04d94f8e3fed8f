//! The operations of the OCI distribution API. Each is retried whole, and is safe to repeat.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::credentials::{self, Secret};
use super::document::Document;
use super::reference::{DOCKER_HUB, Reference};
use super::session::{Access, Session};
use crate::support::digest::Digest;
use crate::support::files;
use crate::support::http::{self, Content, Fault, Reply, retry};
use crate::support::limit::Pages;

/// With whether the login may push, once that was asked.
pub struct Repository(Session, OnceLock<bool>);

/// How a blob came to be in the repository.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    WasThere,
    Mounted,
    Uploaded,
}

fn is_forbidden(error: &anyhow::Error) -> bool {
    Fault::of(error).is_some_and(|fault| fault.status == Some(403))
}

impl Repository {
    pub fn new(reference: Reference, access: Access) -> Self {
        Self(Session::new(reference, access), OnceLock::new())
    }

    pub fn name(&self) -> String {
        self.0.reference.repository()
    }

    /// The arguments and the Docker configuration by which another program reaches it as we do.
    pub fn access(&self) -> Result<(Vec<String>, String)> {
        let reference = &self.0.reference;
        let login = credentials::find(reference)?.map(|login| match login.secret {
            Secret::Password { user, password } => {
                json!({ "auth": BASE64_STANDARD.encode(format!("{user}:{password}")) })
            }
            Secret::Identity(token) => json!({ "identitytoken": token }),
        });
        let host = if reference.host == DOCKER_HUB {
            "https://index.docker.io/v1/"
        } else {
            &reference.host
        };
        let logins = std::collections::BTreeMap::from_iter(login.map(|login| (host, login)));
        let flags = (reference.origin.scheme() == "http").then(|| "--allow-http-registry".into());
        Ok((flags.into_iter().collect(), json!({ "auths": logins }).to_string()))
    }

    /// None if the registry does not have it.
    fn read(&self, method: &'static str, url: &Url) -> Result<Option<Reply>> {
        let reply = self.0.send(method, url, None)?;
        (reply.status() != 404).then(|| self.0.accepted("read", reply)).transpose()
    }

    /// Some registries, as Artifactory, refuse a question about what they don't have. To a login
    /// that may push, that is a no.
    fn find(&self, method: &'static str, url: &Url) -> Result<Option<Reply>> {
        match self.read(method, url) {
            Err(error) if self.0.access == Access::Push && is_forbidden(&error) => {
                let may_push = *self.1.get_or_init(|| self.check_push().is_ok());
                let tag = url.path().rsplit_once("/manifests/").map(|(_, selector)| selector);
                let is_listed = |tag: &str| self.tags().is_ok_and(|tags| tags.contains(tag));
                if may_push && !tag.is_some_and(is_listed) { Ok(None) } else { Err(error) }
            }
            answer => answer,
        }
    }

    /// An address in a reply. Behind a proxy that ends TLS, a registry gives its own as `http`.
    fn locate(&self, reply: &Reply, address: &str) -> Result<Url> {
        let (from, to) = (&reply.url, reply.url.join(address)?);
        if from.scheme() != "https" || to.scheme() == "https" {
            return Ok(to);
        }
        let name = self.name();
        ensure!(
            to.host() == from.host(),
            "{name} points to {}, without TLS",
            http::shown(to.as_str())
        );
        let mut own = from.clone();
        own.set_path(to.path());
        own.set_query(to.query());
        Ok(own)
    }

    fn document_url(&self, selector: &str) -> Result<Url> {
        self.0.url(&format!("manifests/{selector}"))
    }

    /// The manifest or index under a tag or a `sha256:` digest.
    pub fn document(&self, selector: &str) -> Result<Option<Document>> {
        let url = self.document_url(selector)?;
        let bytes = retry(|| self.find("GET", &url)?.map(Reply::bytes).transpose())?;
        let Some(bytes) = bytes else { return Ok(None) };
        ensure!(
            !selector.contains(':') || selector.parse::<Digest>()? == Digest::of(&bytes),
            "{} sent other bytes than those of {selector}",
            self.name()
        );
        let document = Document::parse(bytes);
        document.map(Some).with_context(|| format!("cannot read {selector} of {}", self.name()))
    }

    /// What a tag points to. Docker Hub does not count this question as a pull.
    pub fn resolve(&self, tag: &str) -> Result<Option<Digest>> {
        let url = self.document_url(tag)?;
        let Some(reply) = retry(|| self.find("HEAD", &url))? else { return Ok(None) };
        match reply.header("docker-content-digest").and_then(|digest| digest.parse().ok()) {
            Some(digest) => Ok(Some(digest)),
            None => Ok(self.document(tag)?.map(|document| document.digest)),
        }
    }

    /// Stores it under a tag, or else under its digest alone, where nobody looks.
    pub fn put_document(&self, tag: Option<&str>, document: &Document) -> Result<()> {
        let digest = document.selector();
        let url = self.document_url(tag.unwrap_or(&digest))?;
        let content = Content::bytes(document.bytes.clone());
        retry(|| {
            let reply = self.0.send("PUT", &url, Some((&document.media_type, &content)))?;
            // A registry with immutable tags refuses the repeat of a push whose answer was lost.
            if let (400..500, Some(tag)) = (reply.status(), tag)
                && self.resolve(tag).is_ok_and(|there| there == Some(document.digest))
            {
                return Ok(());
            }
            let reply = self.0.accepted("push a manifest to", reply)?;
            let stored = reply.header("docker-content-digest").unwrap_or(&digest);
            ensure!(stored == digest, "the registry changed the manifest {digest} to {stored}");
            Ok(())
        })
    }

    /// Removes a manifest and its tags. False if the registry does not allow that.
    pub fn delete_document(&self, document: &Document) -> Result<bool> {
        let url = self.document_url(&document.selector())?;
        retry(|| {
            let reply = self.0.send("DELETE", &url, None)?;
            match reply.status() {
                404 => Ok(true),
                400 | 401 | 403 | 405 | 501 => Ok(false),
                _ => self.0.accepted("delete from", reply).map(|_| true),
            }
        })
    }

    pub fn tags(&self) -> Result<BTreeSet<String>> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut tags, mut url) = (BTreeSet::new(), self.0.url("tags/list")?);
        let mut pages = Pages::default();
        loop {
            let next = retry(|| {
                let Some(reply) = self.read("GET", &url)? else { return Ok(None) };
                let next = reply.next_page().map(|next| self.locate(&reply, next)).transpose()?;
                tags.extend(reply.page::<Page>(&mut pages)?.tags.into_iter().flatten());
                Ok(next)
            })?;
            let Some(next) = next else { return Ok(tags) };
            url = next;
        }
    }

    fn blob_url(&self, digest: Digest) -> Result<Url> {
        self.0.url(&format!("blobs/sha256:{digest}"))
    }

    /// Whether the repository has the blob, at this size.
    pub fn has_blob(&self, digest: Digest, size: u64) -> Result<bool> {
        let reply = retry(|| self.find("HEAD", &self.blob_url(digest)?))?;
        Ok(reply.is_some_and(|reply| reply.size().is_none_or(|stored| stored == size)))
    }

    /// Whether it has one platform's image, with its configuration and every layer.
    pub fn has_image(&self, digest: Digest) -> Result<bool> {
        let Some(image) = self.document(&format!("sha256:{digest}"))? else { return Ok(false) };
        for blob in image.config.iter().chain(&image.layers) {
            if !self.has_blob(blob.digest, blob.size)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Downloads a blob to `path`, or only checks it. The file appears only if it is right.
    pub fn fetch_blob(&self, digest: Digest, size: u64, path: Option<&Path>) -> Result<()> {
        let name = self.name();
        let copy = |out: &mut dyn Write| {
            let reply = self.read("GET", &self.blob_url(digest)?)?;
            let reply = reply.with_context(|| format!("{name} lacks the blob sha256:{digest}"))?;
            let found = Digest::of_copy(reply.download().body.take(size.saturating_add(1)), out)?;
            ensure!(found == (digest, size), "{name} sent other bytes than sha256:{digest}");
            Ok(())
        };
        retry(|| match path {
            Some(path) => files::write_with(path, copy),
            None => copy(&mut io::sink()),
        })
    }

    /// Opens an upload and returns where to send it; none if `query` mounted the blob instead.
    fn start_upload(&self, query: &[(&str, &str)]) -> Result<Option<Url>> {
        let mut url = self.0.url("blobs/uploads/")?;
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let reply = self.0.accepted("push to", self.0.send("POST", &url, None)?)?;
        if reply.status() == 201 {
            return Ok(None);
        }
        let location = reply.header("location").context("the registry named no upload address")?;
        self.locate(&reply, location).map(Some)
    }

    /// Proves the right to push, by opening an upload and cancelling it.
    pub fn check_push(&self) -> Result<()> {
        if let Some(upload) = retry(|| self.start_upload(&[]))? {
            // Registries also drop an idle upload by themselves.
            let _ = self.0.send("DELETE", &upload, None);
        }
        Ok(())
    }

    /// Makes sure that the repository has the blob. `source` is another repository of this
    /// registry that may have it.
    pub fn push_blob(&self, blob: &Content, source: Option<&str>) -> Result<Arrival> {
        if self.has_blob(blob.sha256, blob.size)? {
            return Ok(Arrival::WasThere);
        }
        let name = format!("sha256:{}", blob.sha256);
        let mount = |source: &str| {
            self.0.also_read(source);
            self.start_upload(&[("mount", &name), ("from", source)]).ok()
        };
        let arrival = retry(|| {
            let upload = source.and_then(mount).map_or_else(|| self.start_upload(&[]), Ok)?;
            let Some(mut url) = upload else { return Ok(Arrival::Mounted) };
            url.query_pairs_mut().append_pair("digest", &name);
            let reply = blob.watched(&format!("blob {:.12}", blob.sha256.to_string()), |blob| {
                self.0.send("PUT", &url, Some(("application/octet-stream", blob)))
            })?;
            self.0.accepted("upload to", reply).map(|_| Arrival::Uploaded)
        })?;
        let stored = self.has_blob(blob.sha256, blob.size)?;
        ensure!(stored, "{} took the blob {name}, but does not have it", self.name());
        Ok(arrival)
    }
}
