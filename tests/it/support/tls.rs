//! HTTPS on loopback, under a certificate authority of its own. It needs openssl.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

use super::daemon::{isolated, printed};
use super::loopback::{Server, answer};
use super::proxy::Upstream;
use super::web;

/// Stops when it is dropped.
pub struct Tls {
    /// `https://127.0.0.1:PORT`. The certificate also names `localhost`.
    pub url: String,
    /// The authority's certificate, for `SSL_CERT_FILE`. It is alone in its folder.
    pub ca_file: PathBuf,
    servers: Vec<Server>,
    _dir: TempDir,
}

impl Tls {
    /// Serves a folder, as [`web::serve`] does.
    pub fn folder(root: &Path) -> Self {
        let files = web::serve(root, 404);
        let mut tls = Self::before(&files.url);
        tls.servers.push(files);
        tls
    }

    /// Stands in front of the plain server at `url`, as a reverse proxy would.
    pub fn before(url: &str) -> Self {
        Self::presenting("server", url)
    }

    /// The same, but the server shows the authority's own certificate.
    pub fn self_signed(url: &str) -> Self {
        Self::presenting("trusted/ca", url)
    }

    fn presenting(name: &str, url: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("trusted")).unwrap();
        let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
                    -addext subjectAltName=IP:127.0.0.1,DNS:localhost";
        for rest in [
            "-subj /CN=authority -keyout ca.key -out trusted/ca.pem",
            "-subj /CN=server -keyout server.key -out server.pem -CA trusted/ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE",
        ] {
            printed(isolated("openssl", dir.path()).args(make.split(' ')).args(rest.split(' ')));
        }
        let certificate = dir.path().join(name).with_extension("pem");
        let key = dir.path().join(certificate.file_name().unwrap()).with_extension("key");
        #[expect(deprecated, reason = "it is the provider that crossdock is built with")]
        let crypto = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(Arc::new(crypto))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_file(certificate).unwrap()],
                PrivateKeyDer::from_pem_file(key).unwrap(),
            );
        let (config, upstream) = (Arc::new(config.unwrap()), Upstream::at(url));
        let server = Server::accept(move |socket| {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            answer(&mut stream, |request| {
                let mut request = request.clone();
                request.headers.push(("x-forwarded-proto".into(), "https".into()));
                upstream.pass(&request)
            });
            stream.conn.send_close_notify();
            let _ = stream.conn.write_tls(&mut stream.sock);
        });
        Self {
            url: server.url.replace("http:", "https:"),
            ca_file: dir.path().join("trusted/ca.pem"),
            servers: vec![server],
            _dir: dir,
        }
    }
}
