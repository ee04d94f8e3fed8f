//! Requests to one repository, logged in the way that its registry asks for.

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use url::Url;

use super::challenge::Challenge;
use super::credentials::{self, Login, Secret};
use super::reference::Reference;
use crate::support::http::{self, Content, HttpRequest, Reply};
use crate::support::process::locked;

/// What a registry that is asked for anything else answers with an old format, or not at all.
const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/json";

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Reading as a stranger would.
    Anonymous,
    Pull,
    Push,
}

/// A media type, and bytes of it.
type Payload<'a> = Option<(&'a str, &'a Content)>;

pub struct Session {
    pub reference: Reference,
    pub access: Access,
    state: Mutex<SessionState>,
}

#[derive(Default)]
struct SessionState {
    /// Looked up at the first challenge: an open registry should run no credential helper.
    login: Option<Option<Login>>,
    challenge: Option<Challenge>,
    authorization: Option<String>,
    /// What the token must allow besides pulling or pushing here.
    scopes: Vec<String>,
}

impl SessionState {
    fn secret(&self) -> Option<&Secret> {
        self.login.as_ref()?.as_ref().map(|login| &login.secret)
    }

    fn basic(&self) -> Option<String> {
        let Secret::Password { user, password } = self.secret()? else { return None };
        Some(crate::support::http::basic(&format!("{user}:{password}")))
    }
}

fn send(method: &'static str, url: &Url, login: Option<&str>, payload: Payload) -> Result<Reply> {
    let request = HttpRequest::new(method, url.as_str()).header("accept", ACCEPT);
    let request = login.into_iter().fold(request, |to, login| to.header("authorization", login));
    match payload {
        Some((media_type, content)) => {
            request.header("content-type", media_type).send_content(content)
        }
        None => request.send(),
    }
}

impl Session {
    pub fn new(reference: Reference, access: Access) -> Self {
        Self { reference, access, state: Mutex::default() }
    }

    /// The address of something in the repository.
    pub fn url(&self, rest: &str) -> Result<Url> {
        Ok(self.reference.origin.join(&format!("v2/{}/{rest}", self.reference.path))?)
    }

    /// Makes the token cover reading another repository, to mount its blobs.
    pub fn also_read(&self, path: &str) {
        // If that is refused, the blob is uploaded instead.
        self.widen(&mut locked(&self.state), &format!("repository:{path}:pull"));
    }

    /// Gets a token that also covers `scope`. False if we had asked for that, or can't have it.
    fn widen(&self, state: &mut SessionState, scope: &str) -> bool {
        if state.scopes.iter().any(|known| known == scope) {
            return false;
        }
        state.scopes.push(scope.to_owned());
        let Ok(authorization) = self.log_in(state) else {
            state.scopes.pop();
            return false;
        };
        state.authorization = authorization;
        true
    }

    /// Sends a request, and once more if the registry first wants a login or a newer token.
    pub fn send(&self, method: &'static str, url: &Url, payload: Payload) -> Result<Reply> {
        // An upload may be sent on to storage elsewhere, which must not see the login.
        if url.origin() != self.reference.origin.origin() {
            return send(method, url, None, payload);
        }
        let used = locked(&self.state).authorization.clone();
        let reply = send(method, url, used.as_deref(), payload)?;
        let challenge = reply.headers("www-authenticate").find_map(Challenge::parse);
        // Storage that we were sent on to has no say in where the login goes.
        if reply.status() != 401 || challenge.is_none() || reply.url.origin() != url.origin() {
            return Ok(reply);
        }
        let fresh = {
            let mut state = locked(&self.state);
            if state.login.is_none() && self.access != Access::Anonymous {
                state.login = Some(credentials::find(&self.reference)?);
            }
            // A token that is refused may lack a right, as that to delete, which is named here.
            let lacking = match &challenge {
                Some(Challenge::Bearer { scope, .. }) if used.is_some() => scope.clone(),
                _ => None,
            };
            state.challenge = challenge;
            let widened = lacking.is_some_and(|scope| self.widen(&mut state, &scope));
            // Another thread may have logged in meanwhile.
            if !widened && state.authorization == used {
                state.authorization = self.log_in(&state)?;
            }
            state.authorization.clone()
        };
        if fresh == used { Ok(reply) } else { send(method, url, fresh.as_deref(), payload) }
    }

    fn log_in(&self, state: &SessionState) -> Result<Option<String>> {
        Ok(match &state.challenge {
            None => None,
            Some(Challenge::Basic) => state.basic(),
            Some(Challenge::Bearer { realm, service, .. }) => {
                Some(format!("Bearer {}", self.token(state, realm, service.as_deref())?))
            }
        })
    }

    fn token(&self, state: &SessionState, realm: &str, service: Option<&str>) -> Result<String> {
        let mut url = Url::parse(realm).context("the registry names a malformed token service")?;
        ensure!(
            url.scheme() == "https" || self.reference.origin.scheme() == "http",
            "{} wants its login sent to {}, which is not encrypted",
            self.reference.host,
            http::shown(realm)
        );
        let actions = if self.access == Access::Push { "pull,push" } else { "pull" };
        let mut scopes = vec![format!("repository:{}:{actions}", self.reference.path)];
        scopes
            .extend(state.scopes.iter().flat_map(|scope| scope.split_whitespace()).map(Into::into));
        let service = service.map(|service| ("service", service));

        let reply = if let Some(Secret::Identity(token)) = state.secret() {
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("grant_type", "refresh_token"), ("refresh_token", token)])
                .extend_pairs([("client_id", "crossdock"), ("scope", &scopes.join(" "))])
                .extend_pairs(service)
                .finish();
            let form = Content::bytes(form);
            send("POST", &url, None, Some(("application/x-www-form-urlencoded", &form)))?
        } else {
            let scopes = scopes.iter().map(|scope| ("scope", scope));
            url.query_pairs_mut().extend_pairs(service).extend_pairs(scopes);
            send("GET", &url, state.basic().as_deref(), None)?
        };
        let answer: Value = self.explained(state, "get a token for", reply)?.json()?;
        let mut tokens =
            ["token", "access_token"].into_iter().filter_map(|key| answer[key].as_str());
        let token = tokens.find(|token| !token.is_empty());
        Ok(token.with_context(|| format!("{} sent no token", http::shown(realm)))?.to_owned())
    }

    /// The reply if it is a success, or else why we cannot `action` the repository.
    pub fn accepted(&self, action: &str, reply: Reply) -> Result<Reply> {
        self.explained(&locked(&self.state), action, reply)
    }

    fn explained(&self, state: &SessionState, action: &str, reply: Reply) -> Result<Reply> {
        let status = reply.status();
        reply.ok().with_context(|| {
            let log_in = format!("run `docker login {}`", self.reference.host);
            let how = match (status, &state.login) {
                (401 | 403, _) if self.access == Access::Anonymous => " without a login".into(),
                (401 | 403, Some(Some(Login { source, .. }))) => {
                    format!(" with the login from {source} (check its rights, or {log_in})")
                }
                (401 | 403, _) => format!(" without a login ({log_in})"),
                _ => String::new(),
            };
            format!("cannot {action} {}{how}", self.reference.repository())
        })
    }
}
