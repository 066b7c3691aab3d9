//! The `postgres` and `redis` sinks against real servers, and the `http` spout.

mod access_log;
mod http_spout;
mod outages;
mod postgres;
mod redis;

use std::{fs, ops::Range};

use arashi_tests::Running;

/// JSON Lines, with each number as `n`.
fn numbered(numbers: Range<i64>) -> String {
    numbers.map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

/// A `tls` setting that trusts one authority.
fn trusting(authority: &std::path::Path) -> String {
    format!("tls: {{ ca: {} }}", arashi_tests::json!(fs::read_to_string(authority).unwrap()))
}

#[track_caller]
fn wait_until_waiting_for(running: &Running, text: &str) {
    running.wait_for_status(&format!("a wait for {text:?}"), |status| status.waiting().contains(text));
}
