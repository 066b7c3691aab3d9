//! JetStream in memory, with its faults. It uses no threads, so on paused time a seed always gives the same run.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use arashi_model::Fault;
use async_trait::async_trait;
use fastrand::Rng;
use parking_lot::Mutex;
use tokio::{sync::watch, time::sleep};

use super::{
    Streams, Vault,
    stream::{Append, Message, Stream},
};

const PAGE_BYTES: usize = 896 << 10;
/// A stale server is up to this many messages behind.
const MAX_LAG: u64 = 8;
const TIMEOUT: Duration = Duration::from_millis(200);
const MAX_DELAY_MILLIS: u64 = 3000;

/// Each is the chance that one call meets it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub lost_requests: f64,
    /// The call takes effect, and its caller does not hear of it.
    pub lost_acks: f64,
    /// A write takes effect up to 3 s after its caller has given up.
    pub late_writes: f64,
    /// A deposed leader answers.
    pub stale_answers: f64,
}

/// Clones share all that is stored, and are cut off together.
#[derive(Clone)]
pub struct MemoryNats {
    servers: Arc<Mutex<Servers>>,
    is_cut_off: Arc<AtomicBool>,
    page_bytes: usize,
}

struct Servers {
    random: Rng,
    faults: Faults,
    streams: [Kept; 3],
    changed: watch::Sender<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Records,
    Logs,
    Blobs,
}

#[derive(Default)]
struct Kept {
    /// Each with the sequence from which it is gone. It stays a little longer, for stale answers.
    messages: BTreeMap<u64, (Message, u64)>,
    last: u64,
}

impl MemoryNats {
    pub fn new(seed: u64) -> Self {
        let (faults, streams, changed) = Default::default();
        let servers = Arc::new(Mutex::new(Servers { random: Rng::with_seed(seed), faults, streams, changed }));
        Self { servers, is_cut_off: Arc::default(), page_bytes: PAGE_BYTES }
    }

    /// With small pages, even a small store has commits of many pages, and is compacted often.
    pub fn with_page_bytes(self, page_bytes: usize) -> Self {
        Self { page_bytes, ..self }
    }

    /// Another way to the same servers, which is cut off on its own.
    pub fn connection(&self) -> Self {
        Self { is_cut_off: Arc::default(), ..self.clone() }
    }

    pub fn vault(&self) -> Vault {
        let stream = |kind| Arc::new(MemoryStream { nats: self.clone(), kind }) as Arc<dyn Stream>;
        let [records, logs, blobs] = [Kind::Records, Kind::Logs, Kind::Blobs].map(stream);
        Vault::new(Streams { records, logs, blobs }, self.page_bytes, self.servers.lock().changed.subscribe())
    }

    pub fn set_faults(&self, faults: Faults) {
        self.servers.lock().faults = faults;
    }

    pub fn set_cut_off(&self, is_cut_off: bool) {
        self.is_cut_off.store(is_cut_off, Relaxed);
    }

    /// What is stored under a subject's first tokens, such as `logs` or `pages`, from the oldest.
    pub fn stored(&self, root: &str) -> Vec<Stored> {
        let (servers, filter) = (self.servers.lock(), format!("{root}.>"));
        let all = servers.streams.iter().enumerate().flat_map(|(stream, kept)| {
            kept.as_of(kept.last, &filter).map(move |Message { subject, sequence, payload }| Stored {
                subject: subject.clone(),
                bytes: payload.len(),
                place: (stream, *sequence),
            })
        });
        all.collect()
    }

    pub fn lose(&self, Stored { place: (stream, sequence), .. }: &Stored) {
        self.servers.lock().streams[*stream].messages.remove(sequence);
    }

    /// Flips one bit.
    pub fn damage(&self, Stored { place: (stream, sequence), .. }: &Stored) {
        let Servers { random, streams, .. } = &mut *self.servers.lock();
        if let Some((message, _)) = streams[*stream].messages.get_mut(sequence).filter(|it| !it.0.payload.is_empty()) {
            let mut payload = message.payload.to_vec();
            payload[random.usize(..message.payload.len())] ^= 1 << random.u8(..8);
            message.payload = payload.into();
        }
    }
}

/// One message.
#[derive(Clone, Debug)]
pub struct Stored {
    pub subject: String,
    pub bytes: usize,
    place: (usize, u64),
}

impl Kept {
    fn as_of<'a>(&'a self, sequence: u64, filter: &'a str) -> impl DoubleEndedIterator<Item = &'a Message> {
        let live = self.messages.range(..=sequence).filter(move |(_, (_, gone))| *gone > sequence);
        live.map(|(_, (message, _))| message).filter(move |message| matches(filter, &message.subject))
    }

    fn remove(&mut self, filter: &str, before: u64) {
        for (_, (_, gone)) in self.messages.range_mut(..before).filter(|(_, it)| matches(filter, &it.0.subject)) {
            *gone = self.last.min(*gone);
        }
        self.messages.retain(|_, (_, gone)| gone.saturating_add(MAX_LAG) > self.last);
    }
}

fn matches(filter: &str, subject: &str) -> bool {
    filter.strip_suffix('>').map_or(subject == filter, |prefix| subject.starts_with(prefix))
}

struct MemoryStream {
    nats: MemoryNats,
    kind: Kind,
}

impl MemoryStream {
    /// `serve` is given the last sequence that the server knows of.
    async fn call<T: Send + 'static>(
        &self,
        serve: impl FnOnce(&mut Kept, u64) -> T + Send + 'static,
    ) -> Result<T, Fault> {
        let (servers, kind) = (self.nats.servers.clone(), self.kind);
        let mut random = servers.lock().random.fork();
        let Faults { lost_requests, lost_acks, late_writes, stale_answers } = servers.lock().faults;
        let [is_lost, is_unanswered, is_late, is_stale] =
            [lost_requests, lost_acks, late_writes, stale_answers].map(|chance| random.f64() < chance);
        if !is_lost && !self.nats.is_cut_off.load(Relaxed) {
            let delay = Duration::from_millis(random.u64(..=if is_late { MAX_DELAY_MILLIS } else { 2 }));
            // As on a network, it arrives even if its caller has gone.
            let served = tokio::spawn(async move {
                sleep(delay).await;
                let Servers { streams, changed, .. } = &mut *servers.lock();
                let kept = &mut streams[kind as usize];
                let last = kept.last;
                let answer = serve(kept, last.saturating_sub(if is_stale { random.u64(..=MAX_LAG) } else { 0 }));
                changed.send_if_modified(|()| kind == Kind::Records && kept.last > last);
                answer
            });
            if !is_late && !is_unanswered {
                return Ok(served.await.expect("it does not panic"));
            }
        }
        sleep(TIMEOUT).await;
        Err(Fault::unavailable("NATS did not answer"))
    }
}

#[async_trait]
impl Stream for MemoryStream {
    async fn append(&self, Append { subject, payload, after, .. }: Append) -> Result<Option<u64>, Fault> {
        let keeps_one = self.kind != Kind::Logs;
        let append = move |kept: &mut Kept, known| {
            let last_as_of = |sequence| kept.as_of(sequence, &subject).next_back().map_or(0, |last| last.sequence);
            if after.is_some_and(|after| last_as_of(known) != after || last_as_of(kept.last) != after) {
                return None;
            }
            kept.last += 1;
            if keeps_one {
                kept.remove(&subject, kept.last);
            }
            kept.messages.insert(kept.last, (Message { subject, sequence: kept.last, payload }, u64::MAX));
            Some(kept.last)
        };
        self.call(append).await
    }

    async fn last(&self, subject: &str) -> Result<Option<Message>, Fault> {
        let subject = subject.to_owned();
        self.call(move |kept, known| kept.as_of(known, &subject).next_back().cloned()).await
    }

    async fn read(&self, filter: &str, after: u64) -> Result<Vec<Message>, Fault> {
        let (filter, limit) = (filter.to_owned(), self.nats.servers.lock().random.usize(1..16));
        let read = move |kept: &mut Kept, known| {
            kept.as_of(known, &filter).filter(|message| message.sequence > after).take(limit).cloned().collect()
        };
        self.call(read).await
    }

    async fn purge(&self, filter: &str, before: Option<u64>) -> Result<(), Fault> {
        let filter = filter.to_owned();
        self.call(move |kept, _| kept.remove(&filter, before.unwrap_or(u64::MAX))).await
    }
}
