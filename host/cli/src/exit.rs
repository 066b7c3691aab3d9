//! How a command ends.

use serde_json::{Value, json};

use crate::terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    /// Or a bad topology.
    BadUsage = 2,
    /// Done, but with dead letters or drops.
    Incomplete = 3,
}

pub enum Failure {
    Usage(String),
    /// The same problems, for people and for scripts.
    Topology {
        report: String,
        problems: Value,
    },
    /// By a server, in one line.
    Refused(String),
    Other(anyhow::Error),
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub fn report(self) -> Exit {
        let (text, exit) = match self {
            Self::Usage(message) => (format!("error: {}", terminal::printable(&message)), Exit::BadUsage),
            Self::Topology { report, .. } => (report, Exit::BadUsage),
            Self::Refused(message) => (format!("error: {}", terminal::printable(&message)), Exit::Failed),
            Self::Other(error) => (format!("error: {error:#}"), Exit::Failed),
        };
        terminal::say_lines(&text);
        exit
    }

    /// With `--json`, a topology's problems are the command's result.
    pub fn into_result(self, json: bool) -> Result<Exit, Self> {
        match self {
            Self::Topology { problems, .. } if json => {
                terminal::print_json(&json!({ "valid": false, "problems": problems }).to_string())?;
                Ok(Exit::BadUsage)
            }
            failure => Err(failure),
        }
    }
}

impl From<arashi_plan::Report> for Failure {
    fn from(report: arashi_plan::Report) -> Self {
        Self::Topology { report: report.to_string(), problems: json!(report.problems) }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}
