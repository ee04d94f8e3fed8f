//! What a server answered, and what a refusal means.

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use ureq::Body;
use ureq::http::Response;
use url::Url;

use super::{Cause, Fault, shown};
use crate::support::limit::{DOCUMENT, Pages};

pub struct Download {
    pub size: Option<u64>,
    /// Names this state of the file, for a conditional write.
    pub revision: Option<String>,
    pub body: Box<dyn Read>,
}

pub struct Reply {
    /// Who answered, which a redirect may have changed. It can hold a signature.
    pub url: Url,
    what: String,
    response: Response<Body>,
}

impl Reply {
    /// A server that is down or busy is an error; every other status is a reply.
    pub(super) fn new(url: Url, what: String, response: Response<Body>) -> Result<Self> {
        let reply = Self { url, what, response };
        if reply.cause() == Cause::Down { Err(reply.error()) } else { Ok(reply) }
    }

    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// Each value of a header that may be sent several times.
    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.response.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok())
    }

    /// The address of a list's next page, from `Link`.
    pub fn next_page(&self) -> Option<&str> {
        let is_next = |parameter: &str| {
            let kinds = parameter.trim().strip_prefix("rel=").unwrap_or_default();
            kinds.split(['"', ' ', ',']).any(|kind| kind.eq_ignore_ascii_case("next"))
        };
        let links = self.headers("link").flat_map(|links| links.split('<'));
        let mut links = links.filter_map(|link| link.split_once('>'));
        Some(links.find(|(_, parameters)| parameters.split(';').any(is_next))?.0)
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
        let what = self.what.clone();
        DOCUMENT.read(self.download().body).with_context(|| format!("cannot read {what}"))
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        self.page(&mut Pages::default())
    }

    /// Like [`Self::json`], for one of the pages of a list.
    pub fn page<T: DeserializeOwned>(self, pages: &mut Pages) -> Result<T> {
        let (what, bytes) = (self.what.clone(), self.bytes()?);
        pages.add(&bytes).with_context(|| format!("cannot read {what}"))?;
        match serde_json::from_slice(&bytes) {
            // Where no length was sent, only this tells of an answer that was cut short.
            Err(error) if error.is_eof() => {
                Err(Fault::down(format_args!("{what} sent an empty or unfinished answer")).into())
            }
            json => {
                json.with_context(|| format!("{what} did not answer as this kind of server should"))
            }
        }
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
        let (mut cause, mut wait, status) = (self.cause(), self.wait(), Some(self.status()));
        let mut message = format!("{} answered {}", self.what, self.response.status());
        if let Some(to) = self.header("location").and_then(|to| self.url.join(to).ok()) {
            message += &format!(", pointing to {}", shown(to.as_str()));
        }
        if self.status() == 413 {
            message += " (raise the limit on uploads in the server, or in a proxy before it)";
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
        Fault { cause, status, message, wait }.into()
    }
}

/// The gist of an error page. The rest of S3's XML repeats the request, with its session token.
fn complaint(body: &str) -> String {
    let words = if body.trim_start().starts_with('<') {
        // PyPI gives its reason as a page's title, and pypiserver below that.
        let parts = ["Code", "Message", "title", "pre"].iter().filter_map(|tag| element(body, tag));
        let escaped = crate::support::text::join(parts.map(str::trim), ": ");
        quick_xml::escape::unescape(&escaped).map_or(escaped.clone(), Into::into)
    } else if let Ok(json) = serde_json::from_str::<serde_json::Value>(body) {
        let parts = ["message", "error", "errors"].iter().filter_map(|key| json.get(key));
        let parts = parts.filter(|part| !part.is_null());
        crate::support::text::join(
            parts.map(|part| part.as_str().map_or(part.to_string(), Into::into)),
            " ",
        )
    } else {
        body.to_owned()
    };
    let words = crate::support::secrets::redact(words.trim());
    words.chars().map(|c| if c.is_control() { ' ' } else { c }).take(300).collect()
}

/// The text of the first XML element of that name.
pub fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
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
