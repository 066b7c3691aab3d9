//! One of the vault's streams, in NATS.

use std::time::Duration;

use arashi_model::Fault;
use async_nats::{Client, HeaderMap, Request, StatusCode, header};
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::StreamExt;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::api::{self, NO_MESSAGE, WRONG_LAST_SEQUENCE};
use crate::vault::stream::{Append, Message, Stream};

const BATCH_MESSAGES: usize = 256;
const BATCH_BYTES: usize = 2 << 20;
/// A replica that is silent for this long is passed over.
const REPLICA_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct NatsStream {
    pub client: Client,
    pub name: String,
    /// What its subjects start with.
    pub prefix: String,
}

#[derive(Deserialize)]
struct Ack {
    seq: u64,
}

#[derive(Deserialize)]
struct Found {
    message: FoundMessage,
}

#[derive(Deserialize)]
struct FoundMessage {
    subject: String,
    seq: u64,
    #[serde(default)]
    data: String,
}

impl NatsStream {
    fn whole(&self, subject: &str) -> String {
        format!("{}{subject}", self.prefix)
    }

    /// One message, in base 64.
    async fn ask_leader(&self, query: Value) -> Result<Option<Message>, Fault> {
        let subject = format!("$JS.API.STREAM.MSG.GET.{}", self.name);
        let FoundMessage { subject, seq, data } = match api::ask(&self.client, subject, api::json(&query)).await? {
            Ok(Found { message }) => message,
            Err(refusal) if refusal.code == NO_MESSAGE => return Ok(None),
            Err(refusal) => return Err(refusal.into_fault(&format!("read the stream {}", self.name))),
        };
        let (subject, payload) = (subject.strip_prefix(&self.prefix).zip(BASE64_STANDARD.decode(data).ok()))
            .ok_or_else(|| Fault::unavailable("NATS gave a message that cannot be read"))?;
        Ok(Some(Message { subject: subject.to_owned(), sequence: seq, payload: payload.into() }))
    }

    /// Many messages, as they are. It may be behind, and whatever goes wrong only ends the batch.
    async fn ask_replica(&self, filter: &str, after: u64, found: &mut Vec<Message>) -> Option<()> {
        let inbox = self.client.new_inbox();
        let mut answers = timeout(REPLICA_TIMEOUT, self.client.subscribe(inbox.clone())).await.ok()?.ok()?;
        let query =
            json!({"seq": after + 1, "next_by_subj": filter, "batch": BATCH_MESSAGES, "max_bytes": BATCH_BYTES});
        let subject = format!("$JS.API.DIRECT.GET.{}", self.name);
        let sent = self.client.publish_with_reply(subject, inbox, query.to_string().into());
        timeout(REPLICA_TIMEOUT, sent).await.ok()?.ok()?;
        loop {
            let answer = timeout(REPLICA_TIMEOUT, answers.next()).await.ok()??;
            let headers = answer.headers.filter(|_| answer.status.is_none_or(|status| status == StatusCode::OK))?;
            let number = |name| headers.get_last(name)?.as_str().parse::<u64>().ok();
            // Core NATS may drop one in the middle.
            if number("Nats-Last-Sequence")? != found.last().map_or(0, |previous| previous.sequence) {
                return None;
            }
            let subject = headers.get_last(header::NATS_SUBJECT)?.as_str().strip_prefix(&self.prefix)?.to_owned();
            found.push(Message { subject, sequence: number("Nats-Sequence")?, payload: answer.payload });
        }
    }
}

#[async_trait]
impl Stream for NatsStream {
    async fn append(&self, Append { subject, payload, after, lifetime }: Append) -> Result<Option<u64>, Fault> {
        let mut headers = HeaderMap::new();
        after.inspect(|after| headers.insert(header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, after.to_string()));
        lifetime.inspect(|lifetime| headers.insert("Nats-TTL", lifetime.as_secs().to_string()));
        let request = Request { headers: Some(headers).filter(|it| !it.is_empty()), ..Request::new().payload(payload) };
        match api::ask(&self.client, self.whole(&subject), request).await? {
            Ok(Ack { seq }) => Ok(Some(seq)),
            Err(refusal) if refusal.code == WRONG_LAST_SEQUENCE => Ok(None),
            // Among these is 10164: another write to the subject is in flight, which may be an earlier try of this.
            Err(refusal) => Err(refusal.into_fault(&format!("write to the stream {}", self.name))),
        }
    }

    async fn last(&self, subject: &str) -> Result<Option<Message>, Fault> {
        self.ask_leader(json!({"last_by_subj": self.whole(subject)})).await
    }

    async fn read(&self, filter: &str, after: u64) -> Result<Vec<Message>, Fault> {
        api::expect_connected(&self.client)?;
        let (filter, mut found) = (self.whole(filter), Vec::new());
        self.ask_replica(&filter, after, &mut found).await;
        if found.is_empty() {
            found.extend(self.ask_leader(json!({"seq": after + 1, "next_by_subj": filter})).await?);
        }
        Ok(found)
    }

    async fn purge(&self, filter: &str, before: Option<u64>) -> Result<(), Fault> {
        // Nothing is before these, and the server would take them to mean all.
        if before.is_some_and(|before| before <= 1) {
            return Ok(());
        }
        let request = api::json(&json!({"filter": self.whole(filter), "seq": before.unwrap_or(0)}));
        let purged = api::ask(&self.client, format!("$JS.API.STREAM.PURGE.{}", self.name), request).await?;
        purged.map(|IgnoredAny| ()).map_err(|refusal| refusal.into_fault(&format!("purge the stream {}", self.name)))
    }
}
