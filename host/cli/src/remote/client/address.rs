//! Where a server is.

use std::{fmt, net::IpAddr, str::FromStr};

use serde::{Deserialize, Serialize};
use ureq::http::Uri;

/// A server's URL in one spelling, with no slash at its end. It may have a path, as behind a proxy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    url: String,
    is_loopback: bool,
}

impl Address {
    pub fn is_loopback(&self) -> bool {
        self.is_loopback
    }

    pub fn is_encrypted(&self) -> bool {
        self.url.starts_with("https:")
    }
}

/// Where `arashi serve` listens unless it is told otherwise.
impl Default for Address {
    fn default() -> Self {
        Self { url: "http://127.0.0.1:3774".to_owned(), is_loopback: true }
    }
}

/// Its errors do not repeat the text, which may hold a password or be a token in the wrong place.
impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a URL such as http://127.0.0.1:3774 or https://arashi.example.com";
        let uri: Uri = text.trim().parse().map_err(|_| EXPECTED)?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(EXPECTED);
        };
        if authority.as_str().contains('@') || uri.query().is_some() {
            return Err("a server's URL has no user, password or query; give the token to `arashi login`");
        }
        // A port that is no number would be taken for the scheme's own.
        if authority.host().is_empty() || (authority.as_str() != authority.host() && authority.port().is_none()) {
            return Err(EXPECTED);
        }
        let host = authority.host().trim_matches(['[', ']']);
        Ok(Self {
            url: format!("{scheme}://{}{}", authority.as_str().to_lowercase(), uri.path().trim_end_matches('/')),
            is_loopback: host.eq_ignore_ascii_case("localhost")
                || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        })
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.url
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_one_spelling() {
        for (text, url, is_loopback) in [
            (" HTTP://LocalHost:3774/\r\n", "http://localhost:3774", true),
            ("http://[::1]:1", "http://[::1]:1", true),
            ("https://Example.com/Arashi/", "https://example.com/Arashi", false),
            ("http://127.0.0.1.example.com", "http://127.0.0.1.example.com", false),
        ] {
            assert_eq!(text.parse(), Ok(Address { url: url.to_owned(), is_loopback }));
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "localhost:3774", "ftp://a", "http://a:b@c", "http://a?b", "http://a:99999", "http://:1"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
