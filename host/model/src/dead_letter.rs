//! A tuple that was given up on.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Stored, and written to files, as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeadLetter {
    /// Where it failed.
    pub component: String,
    pub task: usize,
    pub reason: String,
    pub attempts: u32,
    /// An object of the fields that the component was given; for a timer, of its key; for a record
    /// that could not be read, `{"record": ...}`.
    pub values: Box<RawValue>,
    /// The component and stream that it came from.
    pub from: Option<Sender>,
    /// The input record that it descends from.
    pub origin: Option<Origin>,
    /// When it was given up on, in RFC 3339.
    pub at: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    pub component: String,
    pub stream: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub component: String,
    pub partition: String,
    /// Such as `line 7`.
    pub place: Option<String>,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.partition.is_empty() { &self.component } else { &self.partition })?;
        self.place.iter().try_for_each(|place| write!(f, ", {place}"))
    }
}
