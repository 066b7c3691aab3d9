//! One entry in a list of hosts: a name, the names under one, an address or a range, and perhaps a port.

use std::{fmt, net::IpAddr, str::FromStr};

use ipnet::IpNet;

const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostGrant {
    hosts: Pattern,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Pattern {
    Name(String),
    /// With its leading dot.
    Suffix(String),
    Range(IpNet),
}

/// What a connection is made to, spelt the one way that grants are compared in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        if let Ok(address) = bare.parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        // Resolvers take `127.1` and `0x7f000001` for addresses.
        let is_name = matches!(url::Host::parse(&name), Ok(url::Host::Domain(_)));
        (name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label) && is_name).then_some(Self::Name(name))
    }
}

impl HostGrant {
    pub(crate) fn of(host: &Host, port: u16) -> Self {
        let hosts = match host {
            Host::Name(name) => Pattern::Name(name.clone()),
            Host::Address(address) => Pattern::Range(address.to_canonical().into()),
        };
        Self { hosts, port: Some(port) }
    }

    /// Whether it grants all that `other` does.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let covers_hosts = match (&self.hosts, &other.hosts) {
            (Pattern::Name(granted), Pattern::Name(name)) => granted == name,
            (Pattern::Suffix(suffix), Pattern::Name(name) | Pattern::Suffix(name)) => name.ends_with(suffix),
            (Pattern::Range(granted), Pattern::Range(range)) => granted.contains(range),
            _ => false,
        };
        covers_hosts && self.port.is_none_or(|port| other.port == Some(port))
    }

    fn parse(text: &str) -> Option<Self> {
        let (hosts, port) = match text.rsplit_once(':') {
            Some((hosts, port)) if !hosts.contains(':') || hosts.contains(']') => (hosts, Some(number(port)?)),
            _ => (text, None),
        };
        let hosts = if let Some((address, length)) = hosts.split_once('/') {
            let Host::Address(address) = Host::parse(address)? else { return None };
            Pattern::Range(IpNet::new(address, number(length)?).ok()?.trunc())
        } else {
            let parent = hosts.strip_prefix("*.");
            match (Host::parse(parent.unwrap_or(hosts))?, parent) {
                (Host::Name(name), None) => Pattern::Name(name),
                (Host::Name(name), Some(_)) => Pattern::Suffix(format!(".{name}")),
                (Host::Address(address), None) => Pattern::Range(address.into()),
                (Host::Address(_), Some(_)) => return None,
            }
        };
        (port != Some(0)).then_some(Self { hosts, port })
    }
}

fn number<T: FromStr>(digits: &str) -> Option<T> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

impl FromStr for HostGrant {
    /// Says how to write one. It leaves out the text, which may be a URL with a password in it.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or(
            "write HOST or HOST:PORT, with no scheme or path; HOST is a name, `*.` and a name, an address, \
             or a range such as 10.0.0.0/8",
        )
    }
}

impl fmt::Display for HostGrant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Pattern::Name(name) => write!(out, "{name}")?,
            Pattern::Suffix(suffix) => write!(out, "*{suffix}")?,
            Pattern::Range(range) => {
                match range.addr() {
                    IpAddr::V4(address) => write!(out, "{address}")?,
                    IpAddr::V6(address) => write!(out, "[{address}]")?,
                }
                if range.prefix_len() < range.max_prefix_len() {
                    write!(out, "/{}", range.prefix_len())?;
                }
            }
        }
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_grant_has_one_spelling() {
        for (written, kept) in [
            ("API.example.", "api.example"),
            ("api.example:443", "api.example:443"),
            ("*.Example:9092", "*.example:9092"),
            ("192.0.2.1/32", "192.0.2.1"),
            ("10.1.2.3/8:5432", "10.0.0.0/8:5432"),
            ("::1", "[::1]"),
            ("[::1]:80", "[::1]:80"),
            ("[::ffff:192.0.2.1]:80", "192.0.2.1:80"),
            ("fd00::/8", "[fd00::]/8"),
            ("[fd00::]/8:80", "[fd00::]/8:80"),
        ] {
            assert_eq!(written.parse::<HostGrant>().unwrap().to_string(), kept);
            assert_eq!(kept.parse::<HostGrant>(), written.parse());
        }
        let malformed = "|*|*.|a.*|a b|https://a.example|a.example/x|u@a.example|a:|a:x|a:0|a:+1|a:70000|:80|a..b|\
                         127.1|0x7f000001|2130706433|10.0.0.0/33|*.10.0.0.1|[a.example]|é.example";
        for text in malformed.split('|') {
            assert!(text.parse::<HostGrant>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_grant_covers_only_what_lies_within_it() {
        let covers = |a: &str, b: &str| a.parse::<HostGrant>().unwrap().covers(&b.parse().unwrap());
        for (wide, narrow) in [
            ("a.example", "a.example:80"),
            ("*.example", "a.b.example"),
            ("*.example", "*.a.example:1"),
            ("10.0.0.0/8", "10.1.0.0/16:5"),
        ] {
            assert!(covers(wide, wide) && covers(wide, narrow) && !covers(narrow, wide), "{wide} {narrow}");
        }
        for (a, b) in [("*.example", "example"), ("*.example", "anexample"), ("a:80", "a:81"), ("::/0", "10.0.0.1")] {
            assert!(!covers(a, b), "{a} {b}");
        }
    }
}
