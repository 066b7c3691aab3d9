//! Requests and responses. What cannot be sent is refused as it is put together, and is never quoted.

use std::{
    borrow::Cow,
    fmt,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

const MAX_URL_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// These say where a request goes or where it ends.
const OWN_HEADERS: [&str; 8] =
    ["connection", "content-length", "expect", "host", "keep-alive", "te", "transfer-encoding", "upgrade"];

pub struct Request {
    pub method: Method,
    pub target: Target,
    pub headers: Headers,
    pub body: Bytes,
    pub timeout: Duration,
}

pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

#[derive(Clone)]
pub struct Method(pub(super) reqwest::Method);

/// An HTTP or HTTPS URL, which is shown as its host and port.
#[derive(Clone)]
pub struct Target(pub(super) Url);

#[derive(Clone, Default)]
pub struct Headers(pub(super) HeaderMap);

impl Method {
    pub fn parse(name: &str) -> Result<Self, String> {
        let method = (name.len() <= 32).then(|| name.to_ascii_uppercase().parse::<reqwest::Method>().ok()).flatten();
        let method = method.filter(|method| method != reqwest::Method::CONNECT);
        method.map(Self).ok_or_else(|| "the method must be a word such as GET or POST, and not CONNECT".to_owned())
    }
}

impl Target {
    pub fn parse(url: &str) -> Result<Self, String> {
        Self::relative_to(None, url)
    }

    pub(super) fn relative_to(base: Option<&Self>, url: &str) -> Result<Self, String> {
        if url.len() > MAX_URL_BYTES {
            return Err(format!("the URL is longer than {} KiB", MAX_URL_BYTES >> 10));
        }
        match Url::options().base_url(base.map(|base| &base.0)).parse(url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                Err("the URL must start with http:// or https://".to_owned())
            }
            Err(error) => Err(format!("the URL is malformed: {error}")),
        }
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn port(&self) -> u16 {
        self.0.port_or_known_default().unwrap_or_default()
    }

    pub fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host(), self.port())
    }
}

impl Headers {
    /// Space around a value is dropped, as is the line break that ends a token read from a file.
    pub fn add(&mut self, name: &str, value: &str) -> Result<(), String> {
        let bytes: usize = self.0.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        if self.0.len() == MAX_HEADERS || bytes + name.len() + value.len() > MAX_HEADER_BYTES {
            return Err(format!("a request may have {MAX_HEADERS} headers, of {} KiB in all", MAX_HEADER_BYTES >> 10));
        }
        let name: HeaderName =
            name.parse().map_err(|_| "a header's name must be a word such as `Accept`, with no space or colon")?;
        if OWN_HEADERS.contains(&name.as_str()) {
            return Err(format!("the header `{name}` is set by Arashi; leave it out"));
        }
        let value = HeaderValue::from_bytes(value.trim_ascii().as_bytes())
            .map_err(|_| format!("the header `{name}` has a line break or another control character in its value"))?;
        self.0.append(name, value);
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        self.0.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// Names are in lower case.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.0.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
    }
}

impl Response {
    /// Such as `503 Service Unavailable`.
    pub fn status_line(&self) -> String {
        let reason = reqwest::StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        reason.map_or_else(|| self.status.to_string(), |reason| format!("{} {reason}", self.status))
    }

    /// A date is counted from the server's own `Date`, as its clock may differ from ours.
    pub fn retry_after(&self) -> Option<Duration> {
        let date = |name| httpdate::parse_http_date(&self.headers.get(name)?).ok();
        let seconds = self.headers.get("retry-after")?.parse().ok().map(Duration::from_secs);
        seconds.or_else(|| date("retry-after")?.duration_since(date("date").unwrap_or_else(SystemTime::now)).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let after = |value| {
            let mut headers = Headers::default();
            headers.add("Date", "Sun, 06 Nov 1994 08:49:37 GMT").and(headers.add("Retry-After", value)).unwrap();
            Response { status: 429, headers, body: Vec::new() }.retry_after().map(|wait| wait.as_secs())
        };
        let values = ["120", "Sun, 06 Nov 1994 08:50:00 GMT", "Sun, 06 Nov 1994 08:00:00 GMT", "-1", "soon"];
        assert_eq!(values.map(after), [Some(120), Some(23), None, None, None]);
    }

    #[test]
    fn an_address_is_checked_as_it_will_be_read() {
        for url in ["http://0x7f.1/", "http://2130706433/?key=1", "http://a.example@127.0.0.1", "HTTP://127.1\\@a.b"] {
            assert_eq!(Target::parse(url).unwrap().to_string(), "127.0.0.1:80");
        }
        for url in ["file:///hunter2", "hunter2", "http://a:hunter2", "a.example:80/hunter2"] {
            assert!(!Target::parse(url).err().unwrap().contains("hunter2"));
        }
    }

    #[test]
    fn headers_are_bounded_and_cannot_reframe_a_request() {
        let mut headers = Headers::default();
        for (name, value) in [("Host", "a"), ("a b", "c"), ("a", "b\r\nc: d"), ("a", &"b".repeat(MAX_HEADER_BYTES))] {
            assert!(headers.add(name, value).is_err(), "{name}");
        }
        assert_eq!((0..200).take_while(|_| headers.add("a", "嵐\n").is_ok()).count(), MAX_HEADERS);
        assert_eq!(headers.get("a").unwrap(), "嵐");
    }
}
