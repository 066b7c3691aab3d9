//! What a process left behind. Its checks return it, so that they chain.

use std::{fmt, process::ExitStatus};

use crate::{Rows, Status};

const SHOWN_LINES: usize = 30;
const SHOWN_LINE_CHARS: usize = 1500;

/// Displays as the exit status and the end of both outputs, for the messages of assertions.
pub struct Ended {
    pub exit: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.exit.code() == Some(code), "expected exit code {code}{self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Checks that standard error has each of these texts.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.stderr.contains(text), "expected {text:?} on stderr{self}");
        }
        self
    }

    /// What follows `marker` on each line of standard error that has it.
    pub fn logged(&self, marker: &str) -> Vec<String> {
        self.stderr.lines().filter_map(|line| Some(line.split_once(marker)?.1.to_owned())).collect()
    }

    /// Standard output, as JSON Lines.
    #[track_caller]
    pub fn rows(&self) -> Rows {
        Rows::parse(&self.stdout)
    }

    /// Standard output, as one JSON value.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("stdout is not JSON: {error}{self}"))
    }

    /// The summary of `run --json`.
    #[track_caller]
    pub fn summary(&self) -> Status {
        match serde_json::from_str(self.stderr.lines().last().unwrap_or_default()) {
            Ok(summary) => Status(summary),
            Err(error) => panic!("stderr does not end with a summary: {error}{self}"),
        }
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&transcript(Some(self.exit), &self.stdout, &self.stderr))
    }
}

pub(crate) fn transcript(exit: Option<ExitStatus>, stdout: &str, stderr: &str) -> String {
    let exit = exit.map_or("still running".to_owned(), |exit| exit.to_string());
    format!("\n--- {exit}\n--- stdout, {}--- stderr, {}", tail(stdout), tail(stderr))
}

fn tail(text: &str) -> String {
    let count = text.lines().count();
    let shown = text.lines().skip(count.saturating_sub(SHOWN_LINES));
    let shown: String = shown.flat_map(|line| line.chars().take(SHOWN_LINE_CHARS).chain(['\n'])).collect();
    format!("{count} lines\n{shown}")
}
