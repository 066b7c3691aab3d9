//! Why a request got no answer.

use std::time::Duration;

use arashi_model::{Fault, shorten};

use super::{MAX_ARGUMENT_BYTES, answer::MAX_ANSWER_BYTES, flow::MAX_WORKING_BYTES};

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("there is no query `{name}`; {}", offer(.known))]
    Unknown { name: String, known: Vec<String> },
    #[error("the argument is over the limit of {} MiB", MAX_ARGUMENT_BYTES >> 20)]
    ArgumentsTooLarge,
    #[error("too many requests are waiting for this query; try again later")]
    Busy,
    #[error("{step}: {fault}")]
    Failed { step: String, fault: Fault },
    #[error("{step}: the query's rows are over the limit of {} MiB; ask for less", MAX_WORKING_BYTES >> 20)]
    TooManyRows { step: String },
    #[error("the answer is over the limit of {} MiB; ask for less, or aggregate", MAX_ANSWER_BYTES >> 20)]
    AnswerTooLarge,
    #[error("the query ran for longer than its `timeout` of {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Internal(String),
}

impl QueryError {
    pub fn unknown<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Unknown { name: shorten(name.to_owned(), 200), known: known.into_iter().map(str::to_owned).collect() }
    }
}

fn offer(known: &[String]) -> String {
    match known {
        [] => "a topology declares its queries under `queries:`".to_owned(),
        known => format!("the topology has `{}`", known.join("`, `")),
    }
}
