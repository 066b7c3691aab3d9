//! How a command ends.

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
    Topology(arashi_plan::Report),
    Other(anyhow::Error),
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub fn report(self) -> Exit {
        let (text, exit) = match self {
            Self::Usage(message) => (format!("error: {}", terminal::printable(&message)), Exit::BadUsage),
            Self::Topology(report) => (report.to_string(), Exit::BadUsage),
            Self::Other(error) => (format!("error: {error:#}"), Exit::Failed),
        };
        terminal::say_lines(&text);
        exit
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}
