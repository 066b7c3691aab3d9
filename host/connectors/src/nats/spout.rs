//! The `nats` spout. A stream is one partition, whose position is the sequence to read next.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use arashi_model::{Charge, Fault, Features, Lag, Polled, Positions, Resume, Source, SourceFactory, Task};
use async_nats::jetstream::{
    consumer::DeliverPolicy,
    stream::{RetentionPolicy, State},
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::{
    is_filter, is_token,
    pump::{Pulled, Pump, Stretch, UNIT},
    servers::Servers,
};
use crate::{
    Config, Connector,
    broker::{Collector, Header, Incoming, Part, Reading, Shape, Start},
    format::{BLOCK_BYTES, InputFormat},
    position,
};

const MAX_FILTERS: usize = 64;
/// One pull may be arriving, one waiting, one queued and one being decoded.
const PULLS_HELD: usize = 4;
/// A pull counts subjects too, and must have room for the largest message.
const SUBJECTS_BYTES: usize = 8 << 10;

const PARTS: [(&str, Part); 4] =
    [("subject", Part::Channel), ("sequence", Part::Place), ("timestamp", Part::Timestamp), ("headers", Part::Headers)];

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let servers = Servers::configure(config);
    let stream = config.require("stream", "ORDERS").and_then(|_| {
        config.scalar("stream", "a stream's name, with no dots or spaces", |it| is_token(it).then(|| it.to_owned()))
    });
    let subjects = config.texts("subject").unwrap_or_default();
    if subjects.len() > MAX_FILTERS || !subjects.iter().all(|subject| is_filter(subject)) {
        let message = format!("`subject` must be a subject such as `orders.*.paid`, or a list of up to {MAX_FILTERS}");
        config.problem(&["subject"], message);
    }
    let (reading, format) = (Reading::configure(config), InputFormat::configure(config));
    let shape = Shape::configure(config, format, UNIT, &PARTS)?;
    let (fields, features) = (shape.fields(), Features { single_task: true, ..Features::default() });
    Some(Connector::spout(fields, features, Spout { servers: servers?, stream: stream?, subjects, reading, shape }))
}

/// Stored, so its fields are fixed.
#[derive(Serialize, Deserialize)]
struct Position {
    next: u64,
}

struct Spout {
    servers: Servers,
    stream: String,
    subjects: Vec<String>,
    reading: Reading,
    shape: Arc<Shape>,
}

#[async_trait]
impl SourceFactory for Spout {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        let (name, connection) = (self.stream.clone(), self.servers.connect(task).await?);
        let stream = connection.jetstream.get_stream(&name).await;
        let stream = stream.map_err(|error| connection.explain(&format!("find the stream `{name}`"), error))?;
        let (state, retention) = (stream.cached_info().state.clone(), stream.cached_info().config.retention);
        if retention != RetentionPolicy::Limits {
            return Err(Fault::fatal(format!(
                "the stream `{name}` drops messages once they are consumed, so it could not be read again after a crash; \
                 read a stream whose retention is `limits`"
            )));
        }
        let pull_bytes =
            (self.reading.prefetch_bytes / PULLS_HELD).max(connection.client.max_payload() + SUBJECTS_BYTES);
        let mut prefetch = Charge::new(task.memory.clone());
        prefetch.try_set(pull_bytes.saturating_mul(PULLS_HELD))?;
        let (subjects, reading) = (self.subjects.clone(), self.reading);
        let end = if reading.follows { u64::MAX } else { state.last_sequence + 1 };
        let known = Arc::<AtomicU64>::default();
        let mut pump = Pump {
            sent: 0,
            known: known.clone(),
            connection,
            stream,
            name: name.clone(),
            subjects,
            reading,
            pull_bytes,
            next: 0,
            end,
        };
        pump.next = match positions.get(&name) {
            Some(stored) => position::decode::<Position>(stored)?.next,
            None => first_sequence(&pump, &state).await?,
        };
        let next = pump.next;
        let current = Stretch { loss: pump.skip_lost(&state, u64::MAX)?, next: pump.next, ..Stretch::default() };
        let (outlet, stretches) = mpsc::channel(1);
        tokio::spawn(pump.run(outlet));
        let (shape, current) = (self.shape.clone(), Some(Ok(current)));
        Ok(Box::new(Reader { name, shape, stretches, current, next, end, taken: 0, known, _prefetch: prefetch }))
    }
}

async fn first_sequence(pump: &Pump, state: &State) -> Result<u64, Fault> {
    let (oldest, end) = (state.first_sequence.max(1), state.last_sequence + 1);
    let time = match pump.reading.start {
        Start::Earliest => return Ok(oldest),
        Start::Latest => return Ok(end),
        Start::At(time) => time,
    };
    let start_time = async_nats::datetime::from_nanos(time.as_nanosecond());
    let start_time = start_time.map_err(|error| Fault::fatal(format!("`start` is out of range: {error}")))?;
    let probe = pump.consumer(DeliverPolicy::ByStartTime { start_time }).await?;
    pump.discard(&probe).await;
    Ok((probe.cached_info().delivered.stream_sequence + 1).min(end).max(oldest))
}

struct Reader {
    name: String,
    shape: Arc<Shape>,
    stretches: mpsc::Receiver<Result<Stretch, Fault>>,
    current: Option<Result<Stretch, Fault>>,
    next: u64,
    end: u64,
    /// Messages since it opened: those that it has read, and all that the pump knows of.
    taken: u64,
    known: Arc<AtomicU64>,
    _prefetch: Charge,
}

impl Reader {
    fn position(&self) -> Vec<u8> {
        position::encode(&Position { next: self.next })
    }

    fn collect(&self, pulled: &Pulled, collector: &mut Collector) -> (usize, usize) {
        let Pulled { message, sequence, micros } = pulled;
        let mut headers: Vec<Header<'_>> = Vec::new();
        for (name, values) in message.headers.iter().filter(|_| self.shape.reads_headers).flat_map(|all| all.iter()) {
            let name: &str = name.as_ref();
            headers.extend(values.iter().map(|value| (name.as_bytes(), Some(value.as_str().as_bytes()))));
        }
        // The crate keeps them in no order.
        headers.sort_by_key(|(name, _)| *name);
        let (payload, channel, headers) = (Some(&message.payload[..]), message.subject.as_str(), &headers[..]);
        collector.push(&Incoming {
            payload,
            channel,
            place: *sequence,
            micros: Some(*micros),
            headers,
            ..Incoming::default()
        })
    }
}

#[async_trait]
impl Source for Reader {
    fn partitions(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    fn starts_at(&self) -> Positions {
        Positions::from([(self.name.clone(), self.position())])
    }

    fn lag(&self) -> Option<Lag> {
        Some(Lag::Records(if self.next < self.end { self.known.load(Relaxed).saturating_sub(self.taken) } else { 0 }))
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        let Some(mut stretch) = self.current.take().or_else(|| self.stretches.try_recv().ok()).transpose()? else {
            return Ok(Polled { chunks: Vec::new(), resume: Resume::WhenReady });
        };
        let (mut collector, mut rows, mut bytes) = (Collector::new(&self.shape), 0, 0);
        while rows < max_rows && bytes < BLOCK_BYTES && !collector.is_full() {
            let Some(pulled) = stretch.messages.pop_front() else { break };
            let grown = self.collect(&pulled, &mut collector);
            (rows, bytes, self.taken) = (rows + grown.0, bytes + grown.1, self.taken + 1);
        }
        self.next = stretch.messages.front().map_or(stretch.next, |pulled| pulled.sequence);
        let mut chunk = collector.into_chunk(self.name.clone(), self.position());
        chunk.rejects.extend(stretch.loss.take());
        self.current = Some(stretch).filter(|stretch| !stretch.messages.is_empty()).map(Ok);
        Ok(Polled { chunks: vec![chunk], resume: if self.next >= self.end { Resume::Never } else { Resume::Now } })
    }

    async fn ready(&mut self) {
        if self.current.is_none() {
            let stopped = || Err(Fault::retry("the NATS client stopped on an answer that it did not expect"));
            self.current = Some(self.stretches.recv().await.unwrap_or_else(stopped));
        }
    }
}
