//! The one HTTP client: timeouts, proxies, certificates, and URLs that are safe to print.
//!
//! A [`HttpRequest`] is one exchange, and [`retry`] the one place that decides when to repeat it.

mod connect;
mod content;
mod fault;
mod proxy;
mod reply;
mod request;
mod trust;

use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::config::Config;
use ureq::{Agent, Error, Proxy};

pub use content::{Content, media_type};
pub use fault::{Cause, Fault, jitter, retry, stop_retrying};
pub use reply::{Download, Reply, element};
pub use request::{HttpRequest, encode, encode_path};

/// Follows the proxy and certificate variables. A 4xx or 5xx is a reply, not an error.
fn agent() -> &'static Agent {
    static AGENT: LazyLock<Agent> = LazyLock::new(|| {
        Agent::with_parts(config(None), connect::Router::new(config), connect::ResolveLater)
    });
    &AGENT
}

fn config(proxy: Option<Proxy>) -> Config {
    Agent::config_builder()
        .proxy(proxy)
        .tls_config(trust::CONFIG.clone())
        .http_status_as_error(false)
        .user_agent(concat!("crossdock/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(120)))
        .timeout_per_read(Some(Duration::from_secs(120)))
        .timeout_per_write(Some(Duration::from_secs(120)))
        .build()
}

/// For a failure that another attempt won't cure: what is wrong, and the next step.
fn lasting(error: &Error) -> Option<String> {
    match error {
        // Its text would repeat the URL, signature and all.
        Error::BadUri(_) => Some("not a valid URL".to_owned()),
        Error::Other(reason) => Some(reason.to_string()),
        Error::Rustls(error) => Some(trust::explain(error)),
        Error::Io(error) => error.get_ref()?.downcast_ref().map(trust::explain),
        _ => None,
    }
}

/// The value of an `Authorization` header for `user:password`.
pub fn basic(pair: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(pair))
}

pub fn is_url(text: &str) -> bool {
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https"))
}

/// A URL without its login and query, which may hold secrets.
pub fn shown(url: &str) -> String {
    match url::Url::parse(url) {
        Ok(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Err(_) => "(a malformed URL)".to_owned(),
    }
}
