//! All that these tests know of how a cluster uses NATS.

use std::collections::BTreeSet;

use arashi_tests::{
    services::{Message, NatsCluster},
    *,
};

pub const LOGS: &str = "arashi_logs";
pub const BLOBS: &str = "arashi_blobs";

/// How the engine's `Notice` begins in postcard: the index of its variant, and then that of a `Duty`.
pub mod notice {
    pub const BARRIER: &[u8] = &[2];
    pub const GATHER: &[u8] = &[9, 0];
    pub const CATCH_UP: &[u8] = &[9, 2];
    pub const SNAPSHOTS: &[u8] = &[15];
}

/// The commit log of one topology.
#[derive(Clone)]
pub struct Log {
    /// Of its entries.
    pub subject: String,
    /// What the subjects of its pages begin with.
    pub pages: String,
}

impl Log {
    /// The one that `deploy` begins.
    pub fn begun_by(nats: &NatsCluster, deploy: impl FnOnce()) -> Self {
        let before = subjects(nats, LOGS, ">");
        deploy();
        let subject = wait_for("a new log", || subjects(nats, LOGS, ">").difference(&before).next().cloned());
        Self { pages: subject.replace(".logs.", ".pages."), subject }
    }

    pub fn is_entry(&self, message: &Message) -> bool {
        message.is_sent && message.subject == self.subject
    }

    /// `kind` is `commits` or `snapshots`.
    pub fn is_second_page(&self, kind: &str, message: &Message) -> bool {
        let Message { is_sent, subject, .. } = message;
        *is_sent && subject.starts_with(&format!("{}.{kind}.", self.pages)) && subject.ends_with(".1")
    }

    pub fn is_read(&self, message: &Message) -> bool {
        message.subject == format!("$JS.API.DIRECT.GET.{LOGS}") && self.is_named_in(message)
    }

    pub fn is_purge(&self, message: &Message) -> bool {
        message.subject == format!("$JS.API.STREAM.PURGE.{LOGS}") && self.is_named_in(message)
    }

    fn is_named_in(&self, message: &Message) -> bool {
        String::from_utf8_lossy(&message.payload).contains(&self.subject)
    }
}

pub fn subjects(nats: &NatsCluster, stream: &str, filter: &str) -> BTreeSet<String> {
    let request = json!({ "subjects_filter": filter });
    let info = wait_for("a stream's subjects", || nats.ask(&format!("STREAM.INFO.{stream}"), &request));
    info["state"]["subjects"].as_object().into_iter().flatten().map(|(subject, _)| subject.clone()).collect()
}

/// It is between two nodes of a spread topology.
pub fn is_frame(message: &Message) -> bool {
    message.subject.starts_with("arashi.run.")
}

pub fn has_notice(message: &Message, beginning: &[u8]) -> bool {
    // The frame's sender, kind, number, credit and length come first, as variable-length integers.
    let mut ends = message.payload.iter().enumerate().filter(|(_, byte)| **byte < 0x80);
    let Some((end, _)) = ends.nth(4).filter(|_| is_frame(message)) else { return false };
    let mut rest = &message.payload[end + 1..];
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((notice, after)) = after.split_at_checked(u64::from_le_bytes(*length) as usize)
    {
        if notice.starts_with(beginning) {
            return true;
        }
        rest = after;
    }
    false
}
