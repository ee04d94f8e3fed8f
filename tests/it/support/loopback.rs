//! A small HTTP server on loopback, and a client. The server can also hang up without an answer.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

/// The most items on a page of a mock's list.
pub const PAGE: usize = 3;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    /// With lowercase names.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    /// The path's parts, decoded.
    pub fn parts(&self) -> Vec<String> {
        let decode = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into();
        self.path().split('/').skip(1).map(decode).collect()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.target.split_once('?')?.1.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn read(stream: impl Read) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|l| !l.is_empty());
        let first = lines.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let header = |line: String| {
            line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        };
        let headers = lines.filter_map(header).collect();
        let mut request =
            Self { method: words.next()?, target: words.next()?, headers, body: vec![] };
        request.body = vec![0; request.header("content-length").map_or(0, |n| n.parse().unwrap())];
        reader.read_exact(&mut request.body).ok()?;
        Some(request)
    }
}

/// The bytes to send back; none at all hangs up.
pub struct Response(pub Vec<u8>);

impl Response {
    pub fn new(status: u16, body: impl AsRef<[u8]>) -> Self {
        let size = body.as_ref().len();
        let head =
            format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {size}\r\n\r\n");
        Self([head.as_bytes(), body.as_ref()].concat())
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    /// One page of a list, as GitHub and GitLab send it, but of few items so that paging is tested.
    pub fn page(request: &Request, items: Vec<Value>) -> Self {
        let number = |name, default| request.query(name).map_or(default, |n| n.parse().unwrap());
        let (page, size): (usize, usize) = (number("page", 1), number("per_page", 30).min(PAGE));
        let more = items.len() > page * size;
        let response =
            Self::json(200, &items.into_iter().skip((page - 1) * size).take(size).collect());
        let next = format!("<{}?page={}>; rel=\"next\"", request.path(), page + 1);
        if more { response.header("link", &next) } else { response }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        let end = self.0.iter().position(|byte| *byte == b'\n').unwrap() + 1;
        self.0.splice(end..end, format!("{name}: {value}\r\n").into_bytes());
        self
    }
}

/// Stops when it is dropped.
pub struct Server {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(handle: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::accept(move |mut stream| answer(&mut stream, &handle))
    }

    /// Gives each connection to `serve`, in a thread of its own.
    pub fn accept(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (serve, stopped) = (Arc::new(serve), Arc::new(AtomicBool::new(false)));
        let stop = stopped.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !stop.load(Ordering::SeqCst))
            {
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        Self { url, stopped }
    }
}

/// Reads one request, and answers it.
pub fn answer(stream: &mut (impl Read + Write), handle: impl Fn(&Request) -> Response) {
    let Some(request) = Request::read(&mut *stream) else { return };
    let Response(mut bytes) = handle(&request);
    let head = bytes.windows(4).position(|four| four == b"\r\n\r\n");
    if let Some(head) = head.filter(|_| request.method == "HEAD") {
        bytes.truncate(head + 4);
    }
    let _ = stream.write_all(&bytes);
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

/// One request. A server that doesn't answer gives the status 0.
pub fn call(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, Vec<u8>) {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let agent: ureq::Agent =
        config.timeout_global(Some(std::time::Duration::from_secs(60))).build().into();
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = match body {
        [] => agent.run(request.body(()).unwrap()),
        _ => agent.run(request.body(body).unwrap()),
    };
    let Ok(response) = response else { return (0, Vec::new()) };
    let (status, mut bytes) = (response.status().as_u16(), Vec::new());
    response.into_body().into_reader().read_to_end(&mut bytes).unwrap();
    (status, bytes)
}

/// A download without a login; none unless the answer is 200.
pub fn get(url: &str) -> Option<Vec<u8>> {
    let (status, body) = call("GET", &url.replace('+', "%2B"), &[], &[]);
    (status == 200).then_some(body)
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}
