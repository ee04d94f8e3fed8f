//! One HTTP exchange, with its failures sorted into [`Fault`]s. Wrap it in [`super::retry`].

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use ureq::http::Response;
use ureq::{Body, SendBody};
use url::Url;

use super::{Cause, Download, Fault, read_small};
use crate::http;

const MOST_REDIRECTS: usize = 8;

/// Text as one part of a URL's path or query. `+` becomes `%2B`, since S3 reads it as a space.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Like [`encode`], but keeps `/`.
pub fn encode_path(path: &str) -> String {
    crate::text::join(path.split('/').map(encode), "/")
}

pub struct Request {
    method: &'static str,
    url: String,
    headers: Vec<(String, String)>,
}

impl Request {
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

    /// Sends it without a body. A GET or HEAD follows redirects, leaving its login behind.
    pub fn send(mut self) -> Result<Reply> {
        if !matches!(self.method, "GET" | "HEAD" | "DELETE") {
            return self.send_bytes(&[]);
        }
        for _ in 0..MOST_REDIRECTS {
            let reply = self.exchange(SendBody::none())?;
            let moved = matches!(reply.status(), 301..=303 | 307 | 308) && self.method != "DELETE";
            let Some(location) = reply.header("location").filter(|_| moved) else {
                return Ok(reply);
            };
            let from = Url::parse(&self.url)?;
            let to =
                from.join(location).with_context(|| format!("{}: bad redirect", reply.what))?;
            if from.scheme() == "https" && to.scheme() != "https" {
                bail!("{} redirects to an address without TLS", reply.what);
            }
            if to.origin() != from.origin() {
                self.headers.retain(|(name, _)| matches!(name.as_str(), "accept" | "range"));
            }
            self.url = to.into();
        }
        bail!("{} redirects more than {MOST_REDIRECTS} times", http::shown(&self.url))
    }

    pub fn send_bytes(self, mut bytes: &[u8]) -> Result<Reply> {
        let size = bytes.len() as u64;
        self.send_stream(&mut bytes, size)
    }

    pub fn send_json(self, value: &serde_json::Value) -> Result<Reply> {
        self.header("content-type", "application/json").send_bytes(value.to_string().as_bytes())
    }

    pub fn send_stream(self, body: &mut dyn Read, size: u64) -> Result<Reply> {
        self.header("content-length", size.to_string()).exchange(SendBody::from_reader(body))
    }

    /// A server that is down or busy is an error; every other status is a reply.
    fn exchange(&self, body: SendBody) -> Result<Reply> {
        let what = format!("{} {}", self.method, http::shown(&self.url));
        let mut request = ureq::http::Request::builder().method(self.method).uri(&self.url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let request = request.body(body).with_context(|| format!("cannot send {what}"))?;
        let request = http::agent().configure_request(request).max_redirects(0);
        let request = request.allow_non_standard_methods(true).build();
        let response = http::agent().run(request).map_err(|error| unanswered(&what, error))?;
        let reply = Reply { what, response };
        if reply.cause() == Cause::Down { Err(reply.error()) } else { Ok(reply) }
    }
}

fn unanswered(what: &str, error: ureq::Error) -> anyhow::Error {
    match http::lasting(&error) {
        Some(reason) => anyhow!("{what}: {reason}"),
        None => Fault::down(format_args!("{what}: {error}")).into(),
    }
}

pub struct Reply {
    what: String,
    response: Response<Body>,
}

impl Reply {
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    pub fn size(&self) -> Option<u64> {
        self.header("content-length")?.parse().ok()
    }

    /// Fails unless the status is 2xx.
    pub fn ok(self) -> Result<Self> {
        if self.response.status().is_success() { Ok(self) } else { Err(self.error()) }
    }

    /// Like [`Self::ok`], but a missing file is `None`.
    pub fn found(self) -> Result<Option<Self>> {
        if self.cause() == Cause::Missing { Ok(None) } else { self.ok().map(Some) }
    }

    pub fn download(self) -> Download {
        // `If-Match` never accepts a weak tag.
        let revision = self.header("etag").filter(|tag| !tag.starts_with("W/")).map(str::to_owned);
        let size = self.size();
        let body = self.response.into_body().into_reader();
        Download { size, revision, body: Box::new(Incoming { what: self.what, body }) }
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        read_small(&mut self.download().body)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let what = self.what.clone();
        serde_json::from_slice(&self.bytes()?)
            .with_context(|| format!("{what} did not answer as this kind of server should"))
    }

    fn cause(&self) -> Cause {
        match self.status() {
            404 | 410 => Cause::Missing,
            403 if self.wait().is_some() => Cause::Down,
            401 | 403 => Cause::Refused,
            501 | 505 | 507 => Cause::Rejected,
            408 | 429 | 500.. => Cause::Down,
            _ => Cause::Rejected,
        }
    }

    /// The pause that `Retry-After` or a spent rate limit asks for.
    fn wait(&self) -> Option<Duration> {
        let until = |time: i64| time.saturating_sub(jiff::Timestamp::now().as_second()).max(0);
        let asked = self.header("retry-after").and_then(|text| {
            let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
            text.trim().parse().ok().or_else(|| date().map(|date| until(date.as_second())))
        });
        let reset = ["x-ratelimit", "ratelimit"].iter().find_map(|family| {
            self.header(&format!("{family}-remaining")).filter(|left| *left == "0")?;
            self.header(&format!("{family}-reset"))?.parse().ok().map(until)
        });
        asked.or(reset).map(|seconds| Duration::from_secs(seconds.unsigned_abs()))
    }

    /// This reply as a failure, in the server's own words.
    pub fn error(self) -> anyhow::Error {
        let (mut cause, mut wait) = (self.cause(), self.wait());
        let mut message = format!("{} answered {}", self.what, self.response.status());
        if let Some(location) = self.header("location") {
            message += &format!(", pointing to {}", http::shown(location));
        }
        let mut body = Vec::new();
        let _ = self.download().body.take(8 << 10).read_to_end(&mut body);
        let words = complaint(&String::from_utf8_lossy(&body));
        // GitHub and S3 report these two passing troubles as the client's fault.
        if words.contains("secondary rate limit") {
            (cause, wait) = (Cause::Down, wait.or(Some(Duration::from_secs(60))));
        } else if words.starts_with("RequestTimeout") {
            cause = Cause::Down;
        }
        if !words.is_empty() {
            message += &format!(": {words}");
        }
        if let Some(wait) = wait.filter(|wait| cause == Cause::Down && !wait.is_zero()) {
            message += &format!(" (it asks for a pause of {}s)", wait.as_secs());
        }
        Fault { cause, message, wait }.into()
    }
}

/// The gist of an error page. The rest of S3's XML repeats the request, with its session token.
fn complaint(body: &str) -> String {
    let words = if body.trim_start().starts_with('<') {
        crate::text::join(["Code", "Message"].iter().filter_map(|tag| element(body, tag)), ": ")
    } else if let Ok(json) = serde_json::from_str::<serde_json::Value>(body) {
        let parts = ["message", "error", "errors"].iter().filter_map(|key| json.get(key));
        let parts = parts.filter(|part| !part.is_null());
        crate::text::join(parts.map(|part| part.as_str().map_or(part.to_string(), Into::into)), " ")
    } else {
        body.to_owned()
    };
    let words = crate::ui::redact(words.trim());
    words.chars().map(|c| if c.is_control() { ' ' } else { c }).take(300).collect()
}

/// The text of the first XML element of that name.
pub(super) fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

/// A body whose read errors count as the server being down.
struct Incoming<R> {
    what: String,
    body: R,
}

impl<R: Read> Read for Incoming<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let broken = |error| Fault::down(format_args!("{} broke off: {error}", self.what));
        self.body.read(buffer).map_err(|error| io::Error::other(broken(error)))
    }
}
