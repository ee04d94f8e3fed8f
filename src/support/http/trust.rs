//! Which certificate authorities are trusted, and what to say when a server's isn't.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustls::CertificateError;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::support::limit::DOCUMENT;
use crate::support::ui;
use crate::support::variables::variable;

pub static CONFIG: LazyLock<TlsConfig> = LazyLock::new(|| {
    #[expect(deprecated, reason = "the alternative, aws-lc, takes minutes to build per target")]
    let crypto = rustls::crypto::ring::default_provider();
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(crypto))
        .root_certs(RootCerts::Specific(Arc::new(roots())))
        .build()
});

fn roots() -> Vec<Certificate<'static>> {
    let mut found = load_native_certs().certs;
    let (file, dirs) = (variable(&["SSL_CERT_FILE"]), variable(&["SSL_CERT_DIR"]));
    if file.is_none() || dirs.is_none() {
        // As with OpenSSL and Go, naming a private authority doesn't lose the public ones.
        let (bundle, folder) = (Path::new("/etc/ssl/cert.pem"), Path::new("/etc/ssl/certs"));
        found.extend(load_certs_from_paths(Some(bundle), Some(folder)).certs);
    }
    if let Some(file) = file {
        // The library takes no file that starts with a BOM.
        let text = DOCUMENT.read_text(Path::new(&file)).unwrap_or_default();
        let own = Vec::from_iter(CertificateDer::pem_slice_iter(text.as_bytes()).flatten());
        if own.is_empty() {
            ui::warn(format_args!(
                "SSL_CERT_FILE is {file}, which is not a file of PEM certificates"
            ));
        }
        found.extend(own);
    }
    found.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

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
