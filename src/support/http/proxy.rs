//! Which proxy a URL goes through, by the variables that curl, Cargo and Go read.
//!
//! ureq's own reading takes any of them for any scheme, and no subdomain, port or network in
//! `no_proxy`.

use std::net::IpAddr;

use anyhow::{Result, bail};
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

/// The proxy, and the variable that named it.
pub fn for_url(url: &Uri) -> Result<Option<(Proxy, String)>> {
    let (scheme, usual_port) =
        if url.scheme_str() == Some("https") { ("https", 443) } else { ("http", 80) };
    let (host, port) = (url.host().unwrap_or_default(), url.port_u16().unwrap_or(usual_port));
    let Some((name, value)) = variable(scheme).or_else(|| variable("all")) else { return Ok(None) };
    if variable("no").is_some_and(|(_, list)| is_exempt(&list, host, port)) {
        return Ok(None);
    }
    // The value may hold a password, so it is never shown.
    match Proxy::new(value.trim()) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some((proxy, name)))
        }
        _ => bail!(
            "{name} is not an HTTP proxy's address; set {scheme}_proxy to \
             http://[USER:PASSWORD@]HOST:PORT, or add {host} to no_proxy"
        ),
    }
}

fn variable(prefix: &str) -> Option<(String, String)> {
    let lower = format!("{prefix}_proxy");
    let upper = lower.to_uppercase();
    [lower, upper].into_iter().find_map(|name| {
        let value = std::env::var(&name).ok().filter(|value| !value.trim().is_empty())?;
        Some((name, value))
    })
}

fn is_exempt(list: &str, host: &str, port: u16) -> bool {
    let bare = |name: &str| name.trim_matches(['[', ']', '*', '.']).to_lowercase();
    let (host, port) = (bare(host), format!(":{port}"));
    let covers = |entry: &str| {
        let name = bare(entry.strip_suffix(&port).unwrap_or(entry));
        match host.parse() {
            _ if entry == "*" => true,
            Ok(address) => is_in_network(address, &name).unwrap_or(false),
            Err(_) => host == name || host.ends_with(&format!(".{name}")),
        }
    };
    list.split([',', ' ']).any(covers)
}

/// `network` is an address, or one with `/BITS`.
fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (first, bits) = network.split_once('/').unwrap_or((network, "128"));
    let shared = match (address, first.parse().ok()?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => {
            (u128::from(a.to_bits() ^ b.to_bits()) << 96).leading_zeros()
        }
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared >= bits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_proxy_is_read_as_people_write_it() {
        for (list, host, exempt) in [
            ("*", "example.com", true),
            ("a.test, Example.com", "files.EXAMPLE.com", true),
            (".example.com", "example.com", true),
            ("*.example.com", "a.b.example.com", true),
            ("example.com", "notexample.com", false),
            ("example.com:443", "example.com", true),
            ("example.com:80", "example.com", false),
            (",,", "example.com", false),
            ("10.0.0.0/8", "10.2.3.4", true),
            ("10.0.0.0/16", "10.2.3.4", false),
            ("3.4", "10.2.3.4", false),
            ("10.2.3.5", "10.2.3.4", false),
            ("localhost,10.2.3.4", "10.2.3.4", true),
            ("::1", "[::1]", true),
            ("[::1]:443", "[::1]", true),
            ("fd00::/8", "[fd12::1]", true),
        ] {
            assert_eq!(super::is_exempt(list, host, 443), exempt, "{host} in {list}");
        }
    }
}
