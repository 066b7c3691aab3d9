//! The path and query of a request. Whatever a user typed stays within its one segment or parameter.

use std::fmt::{self, Display};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Route(String);

impl Route {
    pub fn new(segments: &[&str]) -> Self {
        Self(segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ENCODED))).collect())
    }

    pub fn v1(segments: &[&str]) -> Self {
        Self::new(&[&["v1"], segments].concat())
    }

    pub fn topology(name: &str, segments: &[&str]) -> Self {
        Self::v1(&[&["topologies", name], segments].concat())
    }

    /// Adds a parameter, if it has a value.
    pub fn with(self, name: &str, value: Option<impl Display>) -> Self {
        let Some(value) = value else { return self };
        let separator = if self.0.contains('?') { '&' } else { '?' };
        Self(format!("{self}{separator}{name}={}", utf8_percent_encode(&value.to_string(), ENCODED)))
    }
}

impl Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
