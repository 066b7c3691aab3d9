//! A producer, and for a series of committed rows its transactions. All of it blocks.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use arashi_model::Fault;
use rdkafka::{
    ClientConfig, TopicPartitionList,
    consumer::{Consumer as _, ConsumerGroupMetadata},
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{Header, OwnedHeaders},
    producer::{BaseRecord, Producer as _},
};

use super::{
    Detached,
    client::{self, PATIENCE, Producer, Reports},
    cluster::Cluster,
    mark::Mark,
    spawn,
    survey::{self, cause},
};
use crate::broker::Message;

/// The crate's own waiting comes in steps of 100 ms.
const POLL_PAUSE: Duration = Duration::from_micros(500);

/// The errors that are a record's own fault.
const REFUSALS: [Code; 4] =
    [Code::MessageSizeTooLarge, Code::MessageBatchTooLarge, Code::InvalidRecord, Code::InvalidTimestamp];

/// A broker holds an offset back while a transaction that changes it is open.
const HANGING_HINT: &str = "; if this lasts, look for an open transaction with `kafka-transactions.sh find-hanging`";

pub struct Session {
    producer: Detached<Producer>,
    topic: String,
    /// Where the mark is kept, if it has transactions.
    group: Option<Arc<ConsumerGroupMetadata>>,
}

pub enum Sent {
    All,
    /// The broker turned some record down. With transactions none was delivered.
    Refused(Code),
}

impl Session {
    pub fn plain(cluster: &Cluster, settings: &ClientConfig, topic: &str) -> Result<Self, Fault> {
        Ok(Self { producer: Detached::new(client::producer(cluster, settings)?), topic: topic.to_owned(), group: None })
    }

    /// Shuts out any earlier producer of this `id` and settles its last transaction, so the mark that it reads is final.
    pub fn transactional(
        cluster: &Cluster,
        (mut consuming, mut producing): (ClientConfig, ClientConfig),
        topic: &str,
        id: &str,
    ) -> Result<(Self, Option<Mark>), Fault> {
        let consumer = Detached::new(client::consumer(cluster, consuming.set("group.id", id))?);
        let mut session = Self::plain(cluster, producing.set("transactional.id", id), topic)?;
        survey::meet(&consumer, topic)?;
        session.producer.init_transactions(PATIENCE).map_err(|error| session.explain("begin transactions", &error))?;
        let mut asked = TopicPartitionList::new();
        asked.add_partition(topic, 0);
        let stored = consumer.committed_offsets(asked, PATIENCE);
        let stored =
            stored.and_then(|list| list.elements().iter().try_for_each(|it| it.error()).map(|()| list.clone()));
        let unread = |error: KafkaError| {
            let hint = if error.rdkafka_error_code() == Some(Code::OperationTimedOut) { HANGING_HINT } else { "" };
            consumer.context().explain(&format!("read the offset of the group `{id}`"), cause(&error) + hint)
        };
        let mark = Mark::from_list(&stored.map_err(unread)?)?;
        session.group = Some(consumer.group_metadata().ok_or_else(|| Fault::fatal("the client has no group"))?.into());
        Ok((session, mark))
    }

    /// Whether it has kept in touch with the cluster while it was idle. This does not block.
    pub fn is_in_touch(&self) -> bool {
        self.hear_all();
        self.producer.context().check().is_ok()
    }

    /// After a fault the outcome is unknown, and only a new session can tell it.
    pub fn send(&self, messages: &[Message], bytes: &[u8], mark: &Mark) -> Result<Sent, Fault> {
        let Some(group) = &self.group else { return self.produce(messages, bytes) };
        let fail = |error| self.explain("complete a transaction", &error);
        self.producer.begin_transaction().map_err(fail)?;
        let sent = self.produce(messages, bytes)?;
        let ended = match sent {
            Sent::Refused(_) => self.producer.abort_transaction(PATIENCE),
            Sent::All => {
                self.add_mark(mark, group.clone())?;
                self.producer.commit_transaction(PATIENCE)
            }
        };
        ended.map(|()| sent).map_err(fail)
    }

    /// The library overstays its time limit for as long as the group's coordinator is down, so another thread waits.
    fn add_mark(&self, mark: &Mark, group: Arc<ConsumerGroupMetadata>) -> Result<(), Fault> {
        let (producer, list, (done, added)) = (self.producer.share(), mark.to_list(&self.topic), mpsc::channel());
        spawn(move || {
            drop(done.send(list.and_then(|it| producer.send_offsets_to_transaction(&it, &group, PATIENCE))))
        })?;
        let added = added.recv_timeout(PATIENCE).unwrap_or(Err(KafkaError::ConsumerCommit(Code::OperationTimedOut)));
        added.map_err(|error| self.explain("add its offset to a transaction", &error))
    }

    fn produce(&self, messages: &[Message], bytes: &[u8]) -> Result<Sent, Fault> {
        let (watch, doing) = (self.producer.context(), format!("write to `{}`", self.topic));
        *watch.reports.lock() = Reports::default();
        let (mut queued, mut unqueued) = (0, None);
        for message in messages {
            match self.producer.send(self.record(message, bytes)) {
                Ok(()) => queued += 1,
                Err((error, _)) => {
                    unqueued = Some(error.rdkafka_error_code().unwrap_or(Code::Unknown));
                    break;
                }
            }
        }
        let mut progress = (0, Instant::now());
        while progress.0 < queued {
            thread::sleep(POLL_PAUSE);
            self.producer.poll(Duration::ZERO);
            watch.check()?;
            let answered = watch.reports.lock().answered;
            if answered > progress.0 {
                progress = (answered, Instant::now());
            } else if progress.1.elapsed() > PATIENCE {
                self.hear_all();
                return Err(watch.explain(&doing, format_args!("no answer in {PATIENCE:?}")));
            }
        }
        let errors: Vec<_> = watch.reports.lock().errors.iter().copied().chain(unqueued).collect();
        match (errors.iter().find(|code| REFUSALS.contains(code)), errors.first()) {
            (Some(&code), _) => Ok(Sent::Refused(code)),
            (None, Some(code)) => Err(watch.explain(&doing, code)),
            (None, None) => Ok(Sent::All),
        }
    }

    fn record<'a>(&'a self, message: &Message, bytes: &'a [u8]) -> BaseRecord<'a, [u8], [u8]> {
        let part = |range: &Option<std::ops::Range<usize>>| range.clone().map(|range| &bytes[range]);
        let headers = (!message.headers.is_empty()).then(|| {
            let add = |all: OwnedHeaders, (key, value): &(String, _)| all.insert(Header { key, value: part(value) });
            message.headers.iter().fold(OwnedHeaders::new_with_capacity(message.headers.len()), add)
        });
        let (key, payload, timestamp) = (part(&message.key), part(&message.value), message.micros.map(|it| it / 1000));
        BaseRecord { key, payload, timestamp, headers, ..BaseRecord::to(&self.topic) }
    }

    /// Takes in the events that wait, of which a poll takes one. Records in flight count too, so it is bounded.
    fn hear_all(&self) {
        (0..self.producer.in_flight_count()).for_each(|_| self.producer.poll(Duration::ZERO));
    }

    fn explain(&self, doing: &str, error: &KafkaError) -> Fault {
        self.hear_all();
        self.producer.context().explain(doing, cause(error))
    }
}
