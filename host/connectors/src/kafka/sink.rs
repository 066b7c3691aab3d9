//! The `kafka` sink.
//!
//! Committed rows go in transactions that also store how far their series has come. The series is the
//! transactional id, so whichever task or process delivers it next shuts the last one out, reads that
//! mark, and leaves out the rows that it covers.

use std::sync::Arc;

use arashi_model::{Call, Charge, Effects, Event, Fault, Features, Level, Operator, OperatorFactory, Task};
use async_trait::async_trait;
use rdkafka::ClientConfig;

use super::{
    Detached, client,
    cluster::{Cluster, read_name},
    mark::Mark,
    off_thread,
    session::{Sent, Session},
    survey,
};
use crate::{
    Config, Connector,
    broker::{Envelope, Message, Packer, Parcel},
    progress::Progress,
};

const DEFAULT_MAX_MESSAGE_BYTES: usize = 1 << 20;
const MIN_MESSAGE_BYTES: usize = 1 << 10;
const LARGEST_MESSAGE_BYTES: usize = 64 << 20;
/// At most what Kafka's framing adds to a record that is alone in its batch, and to each header.
const RECORD_FRAME_BYTES: usize = 128;
const HEADER_FRAME_BYTES: usize = 10;
/// About what an idle client takes.
const CLIENT_BYTES: usize = 1 << 20;

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let cluster = Cluster::configure(config);
    let topic = config.require("topic", "results").and_then(|_| read_name(config, "topic"));
    let envelope = Envelope::configure(config, "key").with_timestamp(config);
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"].map(|codec| (codec, codec));
    let compression = config.choice("compression", &codecs).unwrap_or("none");
    let max_bytes = config.size("max-message-size", LARGEST_MESSAGE_BYTES).unwrap_or(DEFAULT_MAX_MESSAGE_BYTES);
    if max_bytes < MIN_MESSAGE_BYTES {
        config.problem(&["max-message-size"], "`max-message-size` must be at least `1KiB`");
    }
    let prefix = read_name(config, "id-prefix").unwrap_or_else(|| "arashi".to_owned());
    let sink = Sink { cluster: cluster?, topic: topic?, envelope: envelope.clone(), compression, max_bytes, prefix };
    let features = Features { is_remote: true, ..Features::default() };
    Some(Connector::sink(None, features, Factory(Arc::new(sink))).checking(move |fields| envelope.check(fields)))
}

struct Sink {
    cluster: Cluster,
    topic: String,
    envelope: Envelope,
    compression: &'static str,
    max_bytes: usize,
    prefix: String,
}

impl Sink {
    fn producing(&self, task: &Task) -> ClientConfig {
        let mut settings = self.cluster.settings(task);
        settings
            .set("enable.idempotence", "true")
            // As the Java client does, so that a key is in one partition whoever wrote it.
            .set("partitioner", "murmur2_random")
            .set("compression.type", self.compression)
            .set("message.max.bytes", self.max_bytes.to_string())
            .set("linger.ms", "2")
            .set("retry.backoff.ms", "20")
            // A call bounds what is queued.
            .set("queue.buffering.max.messages", "0");
        settings
    }

    fn check(&self, message: &Message) -> Result<(), String> {
        let bytes = message.bytes() + RECORD_FRAME_BYTES + HEADER_FRAME_BYTES * message.headers.len();
        if bytes > self.max_bytes {
            let remedy = "raise that, and the topic's `max.message.bytes`";
            return Err(format!("it takes {bytes} bytes, and `max-message-size` is {}; {remedy}", self.max_bytes));
        }
        match message.micros {
            Some(..1000) => Err("its `timestamp` is not after the start of 1970, so Kafka cannot store it".to_owned()),
            _ => Ok(()),
        }
    }
}

struct Factory(Arc<Sink>);

#[async_trait]
impl OperatorFactory for Factory {
    async fn open(&self, task: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        let (sink, packer) = (self.0.clone(), Packer::new(&self.0.envelope, task)?);
        let (mut charge, mut settings) = (Charge::new(task.memory.clone()), sink.cluster.settings(task));
        charge.try_set(CLIENT_BYTES)?;
        off_thread(move || survey::meet(&Detached::new(client::consumer(&sink.cluster, &mut settings)?), &sink.topic))
            .await?;
        self.0.cluster.acquaintance.make();
        let (sink, task, series, mark) = (self.0.clone(), task.clone(), String::new(), Mark::default());
        let progress = Progress::default();
        Ok(Box::new(Writer { sink, task, packer, series, mark, progress, session: None, _charge: charge }))
    }
}

struct Writer {
    sink: Arc<Sink>,
    task: Task,
    packer: Packer,
    /// A task delivers one series after another: those that it has taken over, and then its own.
    series: String,
    mark: Mark,
    progress: Progress,
    session: Option<Arc<Session>>,
    _charge: Charge,
}

#[async_trait]
impl Operator for Writer {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Deliver { tuples, series, first } = call.event else { return Ok(Effects::consumed(call.items())) };
        if self.series != series {
            (self.series, self.mark, self.session) = (series.to_owned(), Mark::default(), None);
        }
        let settled = self.progress.on_offer(series, first);
        let session = match self.session.take().filter(|session| session.is_in_touch()) {
            Some(session) => session,
            None => self.connect(call.has_stable_numbers, first).await?,
        };
        // Rows before the mark are packed too, since a crash may have lost the dead letters among them.
        let parcel = self.packer.pack(&tuples, usize::MAX, |message, _| self.sink.check(message));
        let Parcel { bytes, mut messages, effects, charge } = parcel;
        messages.retain(|message| self.mark.is_due(first + message.row as u64));
        let failed = effects.failures.iter().map(|&(row, _)| first + u64::from(row));
        let mark = self.mark.after(first..first + effects.consumed as u64, failed, settled);
        let only = if let [only] = &messages[..] { Some(only.row) } else { None };
        let mut sent = Sent::All;
        if !messages.is_empty() {
            let (session, mark) = (session.clone(), mark.clone());
            sent = off_thread(move || (session.send(&messages, &bytes, &mark), charge).0).await?;
        }
        self.session = Some(session);
        let Sent::Refused(code) = sent else {
            self.mark = mark;
            self.progress.on_delivered(series, effects.consumed);
            return Ok(effects);
        };
        // The broker answers for whole batches, so the engine offers fewer rows until one fails alone.
        if let Some(row) = only.filter(|_| tuples.batch.rows == 1) {
            self.mark.refuse(first + row as u64);
        }
        Err(Fault::invalid(format!("the broker refused it for `{}`: {code}", self.sink.topic)))
    }

    async fn flush(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.progress.on_flush();
        Ok(None)
    }
}

impl Writer {
    async fn connect(&mut self, has_stable_numbers: bool, first: u64) -> Result<Arc<Session>, Fault> {
        let (sink, producing) = (self.sink.clone(), self.sink.producing(&self.task));
        if !has_stable_numbers {
            return off_thread(move || Session::plain(&sink.cluster, &producing, &sink.topic).map(Arc::new)).await;
        }
        let id = format!("{}.{}", sink.prefix, self.series.replace('/', "."));
        let settings = (sink.cluster.settings(&self.task), producing);
        let opened = off_thread(move || {
            let (session, mark) = Session::transactional(&sink.cluster, settings, &sink.topic, &id)?;
            Ok((Arc::new(session), mark))
        });
        let (session, stored) = opened.await?;
        let warn = |warning: &str| self.task.log.write(Level::Warn, self.task.index, warning);
        match stored {
            Some(stored) if first < stored.settled => {
                warn("the data folder is older than the topic, so rows that the topic has may be written again");
            }
            Some(stored) => self.mark.adopt(stored),
            None if first > self.mark.refused.len() as u64 => warn(
                "Kafka has no offset that says how far this task has delivered; \
                 if the last run crashed, the rows that it delivered last may be repeated",
            ),
            None => {}
        }
        Ok(session)
    }
}
