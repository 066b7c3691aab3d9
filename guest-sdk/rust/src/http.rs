//! Requests to the hosts that the topology lists for the plugin.
//!
//! A request is not part of the tuple's transaction: if the tuple is executed again, it is sent again.
//!
//! ```
//! use arashi_sdk::prelude::*;
//!
//! fn country_of(address: &str) -> Result<String> {
//!     http::get("https://geo.example.com/country").query("ip", address).send()?.error_for_status()?.json()
//! }
//! ```

use std::{fmt::Write, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result, wit::http};

/// How much of a refusal's body goes into its error.
const QUOTED_CHARS: usize = 200;

/// Starts a `GET` request.
pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

/// Starts a `POST` request.
pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

/// Percent-encodes text, so that it stays one segment of a path or one value of a query.
///
/// URLs give the segments `.` and `..` their meaning even when encoded, so refuse those yourself.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            escaped.push(byte.into());
        } else {
            write!(escaped, "%{byte:02X}").expect("a string takes any text");
        }
    }
    escaped
}

/// A request, being put together.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "nothing happens until `send`"]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// With its query.
    pub url: String,
    /// Names and values, in order.
    pub headers: Vec<(String, String)>,
    /// Empty unless set.
    pub body: Vec<u8>,
    /// With none, the host's default.
    pub timeout: Option<Duration>,
}

impl Request {
    /// Starts a request with any method.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new(), timeout: None }
    }

    /// Adds a parameter to the URL's query, [escaped](escape).
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        let end = self.url.find('#').unwrap_or(self.url.len());
        let separator = if self.url[..end].contains('?') { '&' } else { '?' };
        self.url.insert_str(end, &format!("{separator}{}={}", escape(name), escape(&value.to_string())));
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets the body to a value as JSON, and the content type unless it has one.
    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        let request = self.body(serde_json::to_vec(value)?);
        Ok(match find(&request.headers, "content-type") {
            Some(_) => request,
            None => request.header("content-type", "application/json"),
        })
    }

    /// Limits the whole exchange, redirects included.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Waits for the whole response, following redirects. Any status is a response.
    ///
    /// The error is [unavailable](Error::unavailable) if the server cannot be reached, [retry](Error::retry) if it
    /// does not answer in time, and [invalid](Error::invalid) if the request is malformed, too large or not granted.
    pub fn send(self) -> Result<Response> {
        let Self { method, url, headers, body, timeout } = self;
        let headers = headers.into_iter().map(|(name, value)| http::Header { name, value }).collect();
        let timeout_ms = timeout.map(|timeout| timeout.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u32::MAX));
        let http::Response { status, headers, body } =
            http::send(&http::Request { method, url, headers, body, timeout_ms }).map_err(Error::from_wit)?;
        Ok(Response { status, headers: headers.into_iter().map(|it| (it.name, it.value)).collect(), body })
    }
}

/// What a server answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// All of it.
    pub body: Vec<u8>,
}

impl Response {
    /// An answer with no headers, for a test to give.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    /// The body, which is an [invalid](Error::invalid) error unless it is UTF-8.
    pub fn text(&self) -> Result<&str> {
        str::from_utf8(&self.body).map_err(|error| Error::invalid(format_args!("the response is not text: {error}")))
    }

    /// The body, which is an [invalid](Error::invalid) error unless it is JSON that fits `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let body = self.body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&self.body);
        serde_json::from_slice(body)
            .map_err(|error| Error::invalid(format_args!("the response is not the JSON that was expected: {error}")))
    }

    /// Makes an error of any status outside 200 to 299: [unavailable](Error::unavailable) for 429, 502, 503 and 504,
    /// [retry](Error::retry) for 408 and the rest from 500, and otherwise [invalid](Error::invalid).
    pub fn error_for_status(self) -> Result<Self> {
        let error: fn(String) -> Error = match self.status {
            200..300 => return Ok(self),
            429 | 502..=504 => Error::unavailable,
            408 | 500.. => Error::retry,
            _ => Error::invalid,
        };
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(4 * QUOTED_CHARS)]);
        let quoted: String = start.trim().chars().take(QUOTED_CHARS).collect();
        let colon = if quoted.is_empty() { "" } else { ": " };
        Err(error(format!("the server answered {}{colon}{quoted}", self.status)))
    }
}

fn find<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}
