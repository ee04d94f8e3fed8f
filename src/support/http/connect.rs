//! Opens each connection directly or through its proxy, so that a redirect is routed afresh.
//!
//! https goes through a CONNECT tunnel. Plain http is forwarded, since Squid and most other
//! proxies tunnel only to port 443.

use std::io;
use std::sync::Arc;

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport,
};
use ureq::{Error, Proxy};

/// Leaves names to [`Router`]: behind a proxy, only the proxy may be able to resolve them.
#[derive(Debug)]
pub struct ResolveLater;

impl Resolver for ResolveLater {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        Ok(self.empty())
    }
}

#[derive(Debug)]
pub struct Router {
    ordinary: Arc<DefaultConnector>,
    config: fn(Option<Proxy>) -> Config,
}

impl Router {
    pub fn new(config: fn(Option<Proxy>) -> Config) -> Self {
        Self { ordinary: Arc::default(), config }
    }

    /// Connects to `uri`, through a tunnel if `config` has a proxy.
    fn open(
        &self,
        uri: &Uri,
        config: &Config,
        details: &ConnectionDetails,
    ) -> Result<Box<dyn Transport>, Error> {
        let (resolver, ordinary) = (DefaultResolver::default(), self.ordinary.clone());
        let addrs = match config.proxy() {
            Some(_) => resolver.empty(),
            None => resolver.resolve(uri, config, details.timeout)?,
        };
        let details = ConnectionDetails {
            uri,
            addrs,
            config,
            resolver: &resolver,
            // No request has TLS settings of its own, so the authorities are parsed once.
            request_level: false,
            run_connector: Arc::new(move |details| {
                ordinary.connect(details, None)?.ok_or(Error::ConnectionFailed)
            }),
            current_time: details.current_time.clone(),
            register_shutdown: details.register_shutdown.clone(),
            ..*details
        };
        (details.run_connector)(&details)
    }
}

impl Connector for Router {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Self::Out>, Error> {
        let chosen =
            super::proxy::for_url(details.uri).map_err(|error| Error::Other(error.into()))?;
        let Some((proxy, variable)) = chosen else {
            return self.open(details.uri, details.config, details).map(Some);
        };
        let opened = if details.needs_tls() {
            self.open(details.uri, &(self.config)(Some(proxy.clone())), details)
        } else {
            let forward = |inner| Forwarding::new(inner, details.uri, &proxy).boxed();
            self.open(proxy.uri(), details.config, details).map(forward)
        };
        opened.map(Some).map_err(|error| blame(error, &proxy, &variable))
    }
}

/// Names the proxy in a failure, since the user may not know that one is set.
fn blame(error: Error, proxy: &Proxy, variable: &str) -> Error {
    let proxy = format!("the proxy {}:{} ({variable})", proxy.host(), proxy.port());
    let lasting = |text: String| Error::Other(text.into());
    match &error {
        Error::ConnectProxyFailed(said) if said.ends_with("/407") => {
            lasting(format!("{proxy} wants a login; write it as http://USER:PASSWORD@HOST:PORT"))
        }
        Error::ConnectProxyFailed(said) if said.ends_with("/403") => {
            lasting(format!("{proxy} forbids this address; to go direct, add its host to no_proxy"))
        }
        Error::Io(cause) if cause.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) => {
            error
        }
        Error::Rustls(_) => error,
        _ => Error::Io(io::Error::other(format!("through {proxy}: {error}"))),
    }
}

/// A connection to a proxy for one request, whose first line it gives the whole URL.
#[derive(Debug)]
struct Forwarding {
    inner: Box<dyn Transport>,
    /// The URL's origin, and the header that logs in to the proxy; none once they are sent.
    unsent: Option<(String, String)>,
}

impl Forwarding {
    fn new(inner: Box<dyn Transport>, url: &Uri, proxy: &Proxy) -> Self {
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let origin = format!("http://{}{port}", url.host().unwrap_or_default());
        let login = proxy.username().map(|user| {
            let pair = format!("{user}:{}", proxy.password().unwrap_or_default());
            format!("Proxy-Authorization: {}\r\n", super::basic(&pair))
        });
        Self { inner, unsent: Some((origin, login.unwrap_or_default())) }
    }
}

impl Transport for Forwarding {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let Some((origin, login)) = self.unsent.take() else {
            return self.inner.transmit_output(amount, timeout);
        };
        let output = self.inner.buffers().output();
        let (mut head, room) = (output[..amount].to_vec(), output.len());
        for (mark, text) in [(b'\n', login), (b' ', origin)] {
            let after = memchr::memchr(mark, &head).ok_or(Error::ConnectionFailed)? + 1;
            head.splice(after..after, text.bytes());
        }
        head.chunks(room).try_for_each(|chunk| {
            self.inner.buffers().output()[..chunk.len()].copy_from_slice(chunk);
            self.inner.transmit_output(chunk.len(), timeout)
        })
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.inner.await_input(timeout)
    }

    /// Never, so that no second request is sent over it.
    fn is_open(&mut self) -> bool {
        false
    }
}
