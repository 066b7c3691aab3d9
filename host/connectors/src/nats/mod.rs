//! The `nats` spout and sink, for JetStream.

mod pump;
mod servers;
pub mod sink;
pub mod spout;

const MAX_SUBJECT_BYTES: usize = 1024;

/// Whether it can stand between two dots of a subject, and means only itself there.
fn is_token(token: &str) -> bool {
    !token.is_empty() && !token.contains(|c: char| c.is_whitespace() || c.is_control() || ".*>".contains(c))
}

fn is_subject(subject: &str) -> bool {
    subject.len() <= MAX_SUBJECT_BYTES && subject.split('.').all(is_token)
}

fn is_filter(filter: &str) -> bool {
    let is_part = |token| token == "*" || is_token(token);
    let fixed = filter.strip_suffix(".>").unwrap_or(filter);
    filter == ">" || (filter.len() <= MAX_SUBJECT_BYTES && fixed.split('.').all(is_part))
}
