//! Watching a topology. Both answers are JSON Lines.
//!
//! | Route | Role | Parameters | Each line |
//! | --- | --- | --- | --- |
//! | `GET /v1/topologies/{topology}/logs` | read | [`LogFilter`] | [`LogLine`] |
//! | `GET /v1/topologies/{topology}/tap` | read | [`TapFilter`] | [`TapRow`] |

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct LogFilter {
    /// Only this component's lines, or this pipeline's. The server's own are those of `arashi`.
    pub component: Option<String>,
    /// Only lines of this level or a graver one.
    #[param(inline)]
    pub level: Option<LogLevel>,
    /// How many of the latest lines to begin with. The default is all that are kept.
    pub limit: Option<usize>,
    /// Goes on with new lines as they are written.
    pub follow: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

impl fmt::Display for LogLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    #[schema(format = DateTime)]
    pub time: String,
    pub level: LogLevel,
    pub component: String,
    pub task: usize,
    pub message: String,
    /// Only on a line that stands for this many which were gone before a slow reader got to them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct TapFilter {
    pub component: String,
    /// The default is all of its streams.
    pub stream: Option<String>,
    /// The most rows a second: 10 by default, and at most 1,000.
    pub rate: Option<u32>,
    /// Ends after this many rows.
    pub limit: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TapRow {
    pub component: String,
    pub task: usize,
    pub stream: String,
    /// An object of the tuple's fields or, if that is over 16 KiB, the start of it as a string.
    #[schema(value_type = Value)]
    pub values: Box<RawValue>,
}
