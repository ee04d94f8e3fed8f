//! One HTTP exchange, with its failures sorted into [`Fault`]s. Wrap it in [`super::retry`].

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::SendBody;
use url::Url;

use super::{Content, Fault, Reply, agent, shown};

const MOST_REDIRECTS: usize = 8;
/// A server may refuse an upload and hang up while it is being sent, which loses its reason. So,
/// as with curl, it is asked before it gets more than this.
const LARGEST_UNASKED: u64 = 1 << 20;

/// Text as one part of a URL's path or query. `+` becomes `%2B`, since S3 reads it as a space.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Like [`encode`], but keeps `/`.
pub fn encode_path(path: &str) -> String {
    crate::support::text::join(path.split('/').map(encode), "/")
}

pub struct HttpRequest {
    method: &'static str,
    url: String,
    headers: Vec<(String, String)>,
}

impl HttpRequest {
    pub fn new(method: &'static str, url: impl Into<String>) -> Self {
        Self { method, url: url.into(), headers: Vec::new() }
    }

    /// Sets a header, in place of an earlier one of that name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self.headers.push((name.to_lowercase(), value.into()));
        self
    }

    pub fn headers<'a>(self, headers: impl IntoIterator<Item = &'a (String, String)>) -> Self {
        headers.into_iter().fold(self, |request, (name, value)| request.header(name, value))
    }

    /// Sends it without a body.
    pub fn send(self) -> Result<Reply> {
        match self.method {
            "GET" | "HEAD" | "DELETE" => self.follow(|request| request.exchange(SendBody::none())),
            _ => self.send_bytes(&[]),
        }
    }

    pub fn send_bytes(self, bytes: &[u8]) -> Result<Reply> {
        self.send_stream(bytes.len() as u64, || Ok(bytes))
    }

    pub fn send_json(self, value: &serde_json::Value) -> Result<Reply> {
        self.header("content-type", "application/json").send_bytes(value.to_string().as_bytes())
    }

    pub fn send_content(self, content: &Content) -> Result<Reply> {
        self.send_stream(content.size, || content.send())
    }

    /// `open` gives the body, and gives it again after a redirect.
    pub fn send_stream<R: Read>(self, size: u64, open: impl Fn() -> Result<R>) -> Result<Reply> {
        let mut request = self.header("content-length", size.to_string());
        if size > LARGEST_UNASKED {
            request = request.header("expect", "100-continue");
        }
        request.follow(|request| request.exchange(SendBody::from_reader(&mut open()?)))
    }

    /// Follows redirects. Another server gets only the headers that describe the file.
    fn follow(mut self, send: impl Fn(&Self) -> Result<Reply>) -> Result<Reply> {
        let first = shown(&self.url);
        for _ in 0..=MOST_REDIRECTS {
            let reply = send(&self)?;
            // The older three would turn a write into a read, which then seems to succeed.
            let moved = match reply.status() {
                301..=303 => matches!(self.method, "GET" | "HEAD"),
                status => matches!(status, 307 | 308),
            };
            let Some(location) = reply.header("location").filter(|_| moved) else {
                return Ok(reply);
            };
            let from = &reply.url;
            let to = from.join(location).with_context(|| format!("{first}: bad redirect"))?;
            ensure!(
                to.scheme() == "https" || from.scheme() != "https",
                "{first} redirects to an address without TLS"
            );
            if to.origin() != from.origin() {
                let harmless = ["accept", "cache-control", "content-", "expect", "if-"];
                self.headers.retain(|(name, _)| harmless.iter().any(|h| name.starts_with(h)));
            }
            self.url = to.into();
        }
        bail!("{first} redirects more than {MOST_REDIRECTS} times")
    }

    fn exchange(&self, body: SendBody) -> Result<Reply> {
        let what = format!("{} {}", self.method, shown(&self.url));
        let url = Url::parse(&self.url).with_context(|| format!("cannot send {what}"))?;
        let mut request = ureq::http::Request::builder().method(self.method).uri(url.as_str());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let request = request.body(body).with_context(|| format!("cannot send {what}"))?;
        let request = agent().configure_request(request).max_redirects(0);
        let request = request.allow_non_standard_methods(true).build();
        let response = agent().run(request).map_err(|error| unanswered(&what, error))?;
        Reply::new(url, what, response)
    }
}

fn unanswered(what: &str, error: ureq::Error) -> anyhow::Error {
    match super::lasting(&error) {
        Some(reason) => anyhow!("{what}: {reason}"),
        None => Fault::down(format_args!("{what}: {error}")).into(),
    }
}
