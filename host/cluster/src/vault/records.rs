//! Small values that change by compare-and-set. Each is the one message of its subject.

use std::time::Duration;

use arashi_model::Fault;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    packing,
    stream::{Append, Appended, Message, Patience, Patient},
};

/// How long it is remembered that something was removed.
pub const MOURNING: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    /// It grows with each change to any key.
    pub revision: u64,
    pub value: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub key: String,
    pub revision: u64,
    /// None if it was removed.
    pub value: Option<Bytes>,
}

impl Change {
    pub(super) fn into_entry(self) -> Option<Entry> {
        Some(Entry { value: self.value?, key: self.key, revision: self.revision })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Swapped {
    Done(u64),
    Conflict,
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// Random, so that a writer who missed the answer knows its own write.
    write: u64,
    replaces: u64,
    is_removed: bool,
}

#[derive(Clone)]
pub struct Records {
    pub stream: Patient,
    pub root: &'static str,
}

impl Records {
    pub async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        Ok(self.last(&packing::subject(self.root, key)?).await?.and_then(|(_, change)| change.into_entry()))
    }

    /// In order of revision. A key that changes meanwhile may come twice.
    pub async fn since(&self, prefix: &str, mut after: u64) -> Result<Vec<Change>, Fault> {
        let (filter, mut changes) = (packing::filter(self.root, prefix)?, Vec::new());
        loop {
            let messages = self.stream.read(&filter, after).await?;
            let Some(last) = messages.last() else { return Ok(changes) };
            after = last.sequence;
            for message in &messages {
                changes.push(self.parse(message)?.1);
            }
        }
    }

    pub async fn swap(
        &self,
        key: &str,
        expected: Option<u64>,
        value: Option<&[u8]>,
        lifetime: Option<Duration>,
    ) -> Result<Swapped, Fault> {
        let subject = packing::subject(self.root, key)?;
        let replaces = match expected {
            Some(revision) => revision,
            None => match self.last(&subject).await? {
                Some((_, Change { value: Some(_), .. })) => return Ok(Swapped::Conflict),
                removed => removed.map_or(0, |(_, change)| change.revision),
            },
        };
        let write = getrandom::u64().expect("the system has random numbers");
        let header = Header { write, replaces, is_removed: value.is_none() };
        let payload = packing::pack(&subject, &header, value.unwrap_or_default());
        let append = Append { subject, payload, after: Some(replaces), lifetime };
        let (mut patience, mut is_in_doubt) = (Patience::default(), false);
        loop {
            match self.stream.append(append.clone()).await? {
                Appended::At(revision) => return Ok(Swapped::Done(revision)),
                Appended::Refused { was_repeated } => is_in_doubt |= was_repeated,
            }
            match self.last(&append.subject).await?.filter(|(_, found)| found.revision > replaces) {
                Some((header, found)) if header.write == write => return Ok(Swapped::Done(found.revision)),
                Some((header, _)) if header.replaces == replaces || !is_in_doubt => return Ok(Swapped::Conflict),
                None if patience.wait().await => {}
                None if !is_in_doubt => return Ok(Swapped::Conflict),
                _ => {
                    return Err(Fault::unavailable(format!(
                        "NATS did not say whether `{key}` was changed; look again"
                    )));
                }
            }
        }
    }

    async fn last(&self, subject: &str) -> Result<Option<(Header, Change)>, Fault> {
        self.stream.last(subject).await?.map(|message| self.parse(&message)).transpose()
    }

    fn parse(&self, message: &Message) -> Result<(Header, Change), Fault> {
        let parsed = packing::path(self.root, &message.subject).zip(packing::unpack::<Header>(message));
        let (key, (header, value)) = parsed.ok_or_else(|| {
            Fault::fatal(format!("the record `{}` in NATS is damaged; restore NATS's data", message.subject))
        })?;
        let value = (!header.is_removed).then(|| value.into());
        Ok((header, Change { key, revision: message.sequence, value }))
    }
}
