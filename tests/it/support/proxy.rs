//! A proxy in front of a real server, which records each request and injects faults.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use super::loopback::{Request, Response, Server};

/// Decides what becomes of one request. It may pass it on through the [`Upstream`], or not.
type Rule = dyn Fn(&Request, &Upstream) -> Response + Send + Sync;

pub struct Upstream(String);

impl Upstream {
    pub fn at(url: &str) -> Self {
        Self(url.trim_start_matches("http://").to_owned())
    }

    pub fn pass(&self, request: &Request) -> Response {
        self.pass_with(request, &request.body)
    }

    /// Hangs up on the server in the middle of the body.
    pub fn cut(&self, request: &Request) {
        let mut stream = TcpStream::connect(&self.0).unwrap();
        let half = &request.body[..request.body.len() / 2];
        let _ = stream.write_all(&[head(request, request.body.len()).as_bytes(), half].concat());
        let _ = stream.shutdown(std::net::Shutdown::Write);
        let _ = stream.read(&mut [0]);
    }

    /// Passes the request on with another body. `Host` stays, since S3's signature covers it.
    pub fn pass_with(&self, request: &Request, body: &[u8]) -> Response {
        let (mut stream, mut reply) = (TcpStream::connect(&self.0).unwrap(), Vec::new());
        // A server that refuses early closes its end while this is still writing.
        let _ = stream.write_all(&[head(request, body.len()).as_bytes(), body].concat());
        let mut buffer = vec![0; 1 << 16];
        while !is_whole(&reply, &request.method) {
            match stream.read(&mut buffer) {
                Ok(size) if size > 0 => reply.extend(&buffer[..size]),
                _ => break,
            }
        }
        Response(reply)
    }
}

fn head(request: &Request, size: usize) -> String {
    let mut head = format!("{} {} HTTP/1.1\r\n", request.method, request.target);
    for (name, value) in &request.headers {
        if !matches!(name.as_str(), "connection" | "content-length" | "expect") {
            head += &format!("{name}: {value}\r\n");
        }
    }
    head + &format!("connection: close\r\ncontent-length: {size}\r\n\r\n")
}

/// Whether an answer has ended. SeaweedFS now and then leaves the connection open after one.
fn is_whole(reply: &[u8], method: &str) -> bool {
    let Some(end) = memchr::memmem::find(reply, b"\r\n\r\n") else { return false };
    let head = String::from_utf8_lossy(&reply[..end]).to_lowercase();
    let size = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    match size {
        _ if method == "HEAD" || head.starts_with("http/1.1 204") => true,
        Some(size) => reply.len() - end - 4 >= size,
        None => reply.ends_with(b"\r\n0\r\n\r\n"),
    }
}

/// The ways in which a request goes wrong, and then works if it is tried again.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The connection closes before the server hears of it.
    Drop,
    /// The server does the work, and its answer breaks off.
    CutAnswer,
    Unavailable,
    TooManyRequests,
    /// The server does the work, and a gateway answers 502.
    BadGatewayAfter,
}

impl Fault {
    pub const ALL: [Self; 5] = [
        Self::Drop,
        Self::CutAnswer,
        Self::Unavailable,
        Self::TooManyRequests,
        Self::BadGatewayAfter,
    ];

    pub fn inject(self, request: &Request, upstream: &Upstream) -> Response {
        match self {
            Self::Drop => Response(Vec::new()),
            Self::Unavailable => Response::new(503, "try later"),
            Self::TooManyRequests => Response::new(429, "slow down").header("retry-after", "0"),
            Self::CutAnswer => {
                let Response(mut bytes) = upstream.pass(request);
                bytes.truncate(bytes.len().saturating_sub(3));
                Response(bytes)
            }
            Self::BadGatewayAfter => {
                upstream.pass(request);
                Response::new(502, "bad gateway")
            }
        }
    }
}

pub struct Proxy {
    pub url: String,
    rule: Arc<Mutex<Arc<Rule>>>,
    log: Arc<Mutex<Vec<String>>>,
    _server: Server,
}

impl Proxy {
    /// Passes everything on to the server at `url`, until it is given a rule.
    pub fn before(url: &str) -> Self {
        let upstream = Upstream::at(url);
        let rule: Arc<Mutex<Arc<Rule>>> = Arc::new(Mutex::new(Arc::new(|r, up| up.pass(r))));
        let log = Arc::new(Mutex::new(Vec::new()));
        let (current, seen) = (rule.clone(), log.clone());
        let server = Server::start(move |request| {
            seen.lock().unwrap().push(format!("{} {}", request.method, request.target));
            let rule = current.lock().unwrap().clone();
            rule(request, &upstream)
        });
        Self { url: server.url.clone(), rule, log, _server: server }
    }

    pub fn set(&self, rule: impl Fn(&Request, &Upstream) -> Response + Send + Sync + 'static) {
        *self.rule.lock().unwrap() = Arc::new(rule);
    }

    pub fn heal(&self) {
        self.set(|request, upstream| upstream.pass(request));
    }

    /// `METHOD TARGET` of each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    /// Those of [`Self::take_requests`] that could change something.
    pub fn take_writes(&self) -> Vec<String> {
        let reads = |line: &String| line.starts_with("GET ") || line.starts_with("HEAD ");
        self.take_requests().into_iter().filter(|line| !reads(line)).collect()
    }
}
