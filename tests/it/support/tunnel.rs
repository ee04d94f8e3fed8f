//! An office's HTTP proxy: it wants a login, tunnels with CONNECT, and forwards plain requests.
//! Whatever host a request names, it reaches only the loopback ports that it was given.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};

use super::loopback::{Request, Response, Server};
use super::proxy::Upstream;

pub struct Tunnel {
    /// With the login, whose password is `p@ss word`.
    pub url: String,
    log: Arc<Mutex<BTreeSet<String>>>,
    _server: Server,
}

impl Tunnel {
    /// Like Squid, it tunnels only to TLS, so not to those of `servers` that are `http://`.
    pub fn to(servers: &[&str]) -> Self {
        let parse = |url: &str| url::Url::parse(url).unwrap();
        let servers: Vec<_> = servers.iter().map(|url| parse(url)).collect();
        let log = Arc::new(Mutex::new(BTreeSet::new()));
        let seen = log.clone();
        let server = Server::accept(move |mut client| {
            let Some(mut request) = Request::read(&client) else { return };
            seen.lock().unwrap().insert(request.method.clone());
            let tunnels = request.method == "CONNECT";
            let url =
                parse(&format!("{}{}", if tunnels { "https://" } else { "" }, request.target));
            let is_it =
                |known: &url::Url| (known.scheme(), known.port()) == (url.scheme(), url.port());
            let address = format!("127.0.0.1:{}", url.port().unwrap_or_default());
            let Response(reply) = match request.header("proxy-authorization") {
                _ if !servers.iter().any(is_it) => Response::new(403, ""),
                Some("Basic ZGV2OnBAc3Mgd29yZA==") if tunnels => return join(client, &address),
                Some("Basic ZGV2OnBAc3Mgd29yZA==") => {
                    request.target = url[url::Position::BeforePath..].to_owned();
                    Upstream::at(&address).pass(&request)
                }
                _ => Response::new(407, ""),
            };
            let _ = client.write_all(&reply);
        });
        Self { url: server.url.replace("//", "//dev:p%40ss%20word@"), log, _server: server }
    }

    /// The methods of the requests since the last call, sorted, with spaces between.
    pub fn take_methods(&self) -> String {
        Vec::from_iter(std::mem::take(&mut *self.log.lock().unwrap())).join(" ")
    }
}

fn join(mut client: TcpStream, address: &str) {
    let server = TcpStream::connect(address).unwrap();
    let _ = client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n");
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = std::io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| pump(&client, &server));
        pump(&server, &client);
    });
}
