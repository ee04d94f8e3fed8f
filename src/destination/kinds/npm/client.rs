//! Requests to an npm registry, and the logins that they take.

use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::packument::Packument;
use crate::destination::kinds::index::{at_origin, request_with_login};
use crate::remote::{identity, parse_url};
use crate::support::http::{Cause, Content, Fault, HttpRequest, encode, retry};

const ID_TOKEN: &str = "NPM_ID_TOKEN";

pub struct NpmClient {
    pub url: String,
    /// A stored login, as a header's value.
    login: Option<String>,
    /// release.yaml names that login, so it goes before the job's identity.
    is_named: bool,
    /// Whether the registry knows that login, once it was asked.
    is_known: OnceLock<bool>,
}

fn escaped(name: &str) -> String {
    name.replace('/', "%2f")
}

impl NpmClient {
    pub fn new(url: String, login: Option<String>, is_named: bool) -> Self {
        Self { url, login, is_named, is_known: OnceLock::new() }
    }

    fn request(&self, method: &'static str, path: &str, login: Option<&str>) -> HttpRequest {
        let request = HttpRequest::new(method, format!("{}/{path}", self.url));
        login.into_iter().fold(request, |request, login| request.header("authorization", login))
    }

    pub fn has_identity(&self) -> bool {
        !self.is_named && identity::is_at_hand(ID_TOKEN)
    }

    /// The stored login, unless the registry says that it is nobody's.
    pub fn stored_login(&self) -> Result<Option<&str>> {
        let Some(login) = self.login.as_deref() else { return Ok(None) };
        if self.is_known.get().is_none() {
            let is_known = retry(|| {
                let reply = self.request("GET", "-/whoami", Some(login)).send()?;
                Ok(match reply.status() {
                    401 => false,
                    // Verdaccio takes a wrong token for none.
                    200 => serde_json::from_slice::<Value>(&reply.bytes()?)
                        .map_or(true, |answer| answer["username"].is_string()),
                    // Not every registry can be asked.
                    _ => true,
                })
            })?;
            self.is_known.get_or_init(|| is_known);
        }
        Ok((self.is_known.get() == Some(&true)).then_some(login))
    }

    /// Fails if there is no login to try.
    pub fn check_login(&self) -> Result<()> {
        if self.has_identity() || self.stored_login()?.is_some() {
            return Ok(());
        }
        match self.login {
            Some(_) => bail!("the registry does not know this token; it may have expired"),
            None => bail!(
                "there is no login; set NPM_TOKEN, or publish from a CI job that the registry trusts"
            ),
        }
    }

    /// The login that may publish a package and move its tags. As with npm itself, the job's identity
    /// goes first.
    pub fn login_for(&self, name: &str) -> Result<String> {
        self.check_login()?;
        let refusal = match self.has_identity().then(|| self.exchange(name)) {
            Some(Ok(login)) => return Ok(login),
            Some(Err(error)) if Fault::is(&error, Cause::Down) => return Err(error),
            Some(Err(error)) => error,
            None => anyhow::anyhow!("there is no login"),
        };
        match self.stored_login()? {
            Some(login) => Ok(login.to_owned()),
            None => {
                Err(refusal.context(format!("the registry does not trust this job with {name}")))
            }
        }
    }

    /// A trusted publisher gets a token for one package.
    fn exchange(&self, name: &str) -> Result<String> {
        let audience =
            || Ok(format!("npm:{}", parse_url(&self.url)?.host_str().unwrap_or_default()));
        let claim = format!("Bearer {}", identity::token(ID_TOKEN, audience)?);
        let path = format!("/-/npm/v1/oidc/token/exchange/package/{}", escaped(name));
        let url = at_origin(&self.url, &path)?;
        let ask = || HttpRequest::new("POST", &url).header("authorization", &claim).send();
        Ok(format!("Bearer {}", identity::secret_in("token", ask)?))
    }

    /// All versions of a package, past any cache.
    pub fn packument(&self, name: &str) -> Result<Packument> {
        self.read(name, self.stored_login()?)
    }

    /// Whether a user without a login can install the package.
    pub fn is_public(&self, name: &str) -> Result<bool> {
        match self.read(name, None) {
            Err(error) if Fault::is(&error, Cause::Refused) => Ok(false),
            found => Ok(found?.exists()),
        }
    }

    fn read(&self, name: &str, login: Option<&str>) -> Result<Packument> {
        let ask = || self.request("GET", &format!("{}?write=true", escaped(name)), login).send();
        let found = retry(|| ask()?.found()?.map(|reply| reply.json()).transpose())?;
        Ok(Packument(found.unwrap_or_default()))
    }

    /// The login goes only to the registry's own server.
    pub fn tarball_probe(&self, url: &str) -> Result<HttpRequest> {
        request_with_login("HEAD", url, &self.url, self.stored_login()?)
    }

    pub fn publish(&self, name: &str, body: &Content) -> Result<()> {
        let login = self.login_for(name)?;
        retry(|| {
            let request = self.request("PUT", &escaped(name), Some(&login));
            request.header("content-type", "application/json").send_content(body)?.ok().map(drop)
        })
    }

    /// An empty message takes a deprecation back.
    pub fn deprecate(&self, name: &str, version: &str, message: &str) -> Result<()> {
        let login = self.stored_login()?;
        let login = login.context("a trusted publisher may not deprecate; set NPM_TOKEN")?;
        retry(|| {
            let Packument(mut document) = self.packument(name)?;
            let fields = document.get_mut("versions").and_then(|all| all.get_mut(version));
            let fields = fields.and_then(Value::as_object_mut);
            let fields = fields.with_context(|| format!("{name} {version} is gone"))?;
            fields.insert("deprecated".into(), message.into());
            self.request("PUT", &escaped(name), Some(login)).send_json(&document)?.ok().map(drop)
        })
    }

    /// Without a version, the tag is removed.
    pub fn set_tag(&self, name: &str, tag: &str, version: Option<&str>) -> Result<()> {
        let path = format!("-/package/{}/dist-tags/{}", escaped(name), encode(tag));
        let send = |login: &str| {
            retry(|| match version {
                Some(version) => self
                    .request("PUT", &path, Some(login))
                    .send_json(&version.into())?
                    .ok()
                    .map(drop),
                None => self.request("DELETE", &path, Some(login)).send()?.found().map(drop),
            })
        };
        let first = self.login_for(name)?;
        match (send(&first), self.stored_login()?) {
            // A trusted publisher may have been given only the right to publish.
            (Err(error), Some(stored)) if stored != first && Fault::is(&error, Cause::Refused) => {
                send(stored)
            }
            (sent, _) => sent,
        }
    }
}
