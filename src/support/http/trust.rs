//! Which certificate authorities are trusted, and what to say when a server's isn't.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::CertificateError;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};

use crate::support::ui;

pub static CONFIG: LazyLock<TlsConfig> = LazyLock::new(|| {
    #[expect(deprecated, reason = "the alternative, aws-lc, takes minutes to build per target")]
    let crypto = rustls::crypto::ring::default_provider();
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(crypto))
        .root_certs(RootCerts::Specific(Arc::new(roots())))
        .build()
});

/// As with OpenSSL and Go, each variable replaces only its own default. So naming a private
/// authority with one of them doesn't lose the public ones.
fn roots() -> Vec<Certificate<'static>> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let (file, dirs) = (set("SSL_CERT_FILE").map(PathBuf::from), set("SSL_CERT_DIR"));
    let mut roots = match (&file, &dirs) {
        (None, None) => return system(),
        (Some(file), _) => in_file(file),
        (None, _) => bundle(),
    };
    if let Some(file) = file.filter(|_| roots.is_empty()) {
        let file = file.display();
        ui::warn(format_args!("SSL_CERT_FILE is {file}, which is not a file of PEM certificates"));
    }
    let Some(dirs) = dirs else { return [roots, bundle()].concat() };
    let entries = std::env::split_paths(&dirs).filter_map(|dir| dir.read_dir().ok()).flatten();
    roots.extend(entries.flatten().flat_map(|entry| in_file(&entry.path())));
    roots
}

fn in_file(path: &Path) -> Vec<Certificate<'static>> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let certificate = |item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    };
    let pem = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    ureq::tls::parse_pem(pem).filter_map(certificate).collect()
}

/// Where macOS, Debian, Alpine, Fedora and openSUSE keep the system's authorities as one file.
fn bundle() -> Vec<Certificate<'static>> {
    let places = [
        "/etc/ssl/cert.pem",
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
    ];
    places.into_iter().map(Path::new).find(|file| file.exists()).map(in_file).unwrap_or_default()
}

#[cfg(not(target_os = "macos"))]
fn system() -> Vec<Certificate<'static>> {
    let system = rustls_native_certs::load_native_certs().certs;
    let found = system.iter().map(|der| Certificate::from_der(der).to_owned());
    // The library takes an empty variable for the name of a file.
    if system.is_empty() { bundle() } else { found.collect() }
}

/// Reading the keychain takes a framework, and crossdock must build without Apple's SDK.
#[cfg(target_os = "macos")]
use bundle as system;

pub fn explain(error: &rustls::Error) -> String {
    let advice = match error {
        rustls::Error::InvalidCertificate(CertificateError::Other(other))
            if other.to_string().contains("CaUsedAsEndEntity") =>
        {
            "the server shows an authority's certificate as its own; \
             make it one with `basicConstraints=CA:FALSE`"
        }
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "for a private certificate authority, set SSL_CERT_FILE to its PEM file",
        rustls::Error::InvalidMessage(_) => "if the server has no TLS, write http:// before it",
        _ => return error.to_string(),
    };
    format!("{error}; {advice}")
}
