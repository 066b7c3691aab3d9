//! A request's way in: room for its body, a place in the queue, and the wait for its commit.

use std::{
    any::Any,
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

use arashi_model::{Charge, MemoryBudget, SourceFactory};
use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot, watch},
    time::{Instant, timeout},
};

use super::HttpSpout;

/// For the bodies that are arriving or waiting. It is never less than two of the largest.
const QUEUE_BYTES: usize = 32 << 20;
/// What a request takes besides its body.
const REQUEST_BYTES: usize = 1 << 10;
/// A topology that has neither read a request nor committed one for this long is full.
const PATIENCE: Duration = Duration::from_secs(5);
const COMMIT_PATIENCE: Duration = Duration::from_secs(30);

/// What became of a request, once it is committed.
#[derive(Debug)]
pub struct Receipt {
    /// Its number, which is the origin of its dead letters.
    pub request: u64,
    pub accepted: u32,
    pub rejected: u32,
    /// The first of the rejected records. A duplicate has none.
    pub errors: Vec<BadRecord>,
    /// An earlier request had its idempotency key. The counts are that one's.
    pub duplicate: bool,
}

#[derive(Debug)]
pub struct BadRecord {
    pub line: Option<u64>,
    pub reason: String,
}

/// Nothing of the request was taken, unless this is `Unconfirmed`.
#[derive(Debug)]
pub enum Refusal {
    Full(String),
    TooLarge(String),
    /// It has no good record.
    Unreadable(Vec<BadRecord>),
    /// Its idempotency key came earlier with another body.
    KeyReused,
    NotRunning,
    /// It was read, and then the topology stopped or stalled. It may yet be committed.
    Unconfirmed,
}

pub(super) type Reply = Result<Receipt, Refusal>;

pub(super) struct Request {
    pub body: Vec<u8>,
    pub key: Option<Vec<u8>>,
    pub reply: oneshot::Sender<Reply>,
    _room: (OwnedSemaphorePermit, Charge),
}

/// The source owns it. Those who wait hold it weakly, so they hear when the source has gone.
pub(super) struct Queue {
    pub requests: Mutex<VecDeque<Request>>,
    pub arrival: Notify,
    /// The number of the last request that is committed.
    pub committed: watch::Sender<u64>,
    /// When the oldest request that awaits its commit was read.
    pub uncommitted_since: Mutex<Option<Instant>>,
    room: Arc<Semaphore>,
    memory: Arc<MemoryBudget>,
}

impl Queue {
    pub fn new(max_body_bytes: usize, committed: u64, memory: Arc<MemoryBudget>) -> Self {
        Self {
            requests: Mutex::default(),
            arrival: Notify::new(),
            committed: watch::Sender::new(committed),
            uncommitted_since: Mutex::default(),
            room: Arc::new(Semaphore::new(QUEUE_BYTES.max(2 * (max_body_bytes + REQUEST_BYTES)))),
            memory,
        }
    }
}

pub struct Inlet {
    queue: Weak<Queue>,
    max_body_bytes: usize,
}

/// A request whose body is arriving.
pub struct Upload {
    inlet: Inlet,
    body: Vec<u8>,
    room: OwnedSemaphorePermit,
    charge: Charge,
}

impl Inlet {
    /// None if it is another kind of spout.
    pub fn of(spout: &dyn SourceFactory) -> Option<Self> {
        let spout: &HttpSpout = (spout as &dyn Any).downcast_ref()?;
        Some(Self { queue: spout.queue.lock().clone(), max_body_bytes: spout.max_body_bytes })
    }

    /// `announced_bytes` is the least that the body will have.
    pub fn begin(self, announced_bytes: u64) -> Result<Upload, Refusal> {
        let queue = self.queue.upgrade().ok_or(Refusal::NotRunning)?;
        if queue.uncommitted_since.lock().is_some_and(|since| since.elapsed() > PATIENCE) {
            return Err(Refusal::Full("earlier requests are still waiting for their commit".to_owned()));
        }
        let (room, charge) = (take(&queue.room, REQUEST_BYTES)?, Charge::new(queue.memory.clone()));
        let mut upload = Upload { inlet: self, body: Vec::new(), room, charge };
        upload.make_room(announced_bytes.try_into().unwrap_or(usize::MAX))?;
        Ok(upload)
    }
}

impl Upload {
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        self.make_room(self.body.len() + bytes.len())?;
        self.body.extend_from_slice(bytes);
        Ok(())
    }

    pub async fn submit(self, key: Option<Vec<u8>>) -> Result<Receipt, Refusal> {
        let Self { inlet: Inlet { queue: weak, .. }, body, room, charge } = self;
        // Declared first, so that it is dropped after the receiver.
        let _withdrawal = Withdrawal(&weak);
        let (reply, mut replied) = oneshot::channel();
        let queue = weak.upgrade().ok_or(Refusal::NotRunning)?;
        let mut committed = queue.committed.subscribe();
        queue.requests.lock().push_back(Request { body, key, reply, _room: (room, charge) });
        queue.arrival.notify_one();
        drop(queue);

        let reply = match timeout(PATIENCE, &mut replied).await {
            Ok(reply) => reply.map_err(|_| Refusal::NotRunning)?,
            Err(_) => {
                // From here the source either has replied already, or cannot, and then takes nothing.
                replied.close();
                replied.try_recv().map_err(|_| Refusal::Full("it is not reading fast enough".to_owned()))?
            }
        };
        let receipt = reply?;
        let is_committed = async { committed.wait_for(|&number| number >= receipt.request).await.is_ok() };
        if timeout(COMMIT_PATIENCE, is_committed).await == Ok(true) { Ok(receipt) } else { Err(Refusal::Unconfirmed) }
    }

    fn make_room(&mut self, bytes: usize) -> Result<(), Refusal> {
        let (most, had) = (self.inlet.max_body_bytes, self.body.capacity());
        if bytes > most {
            let most = ByteSize(most as u64);
            return Err(Refusal::TooLarge(format!("the body is over the spout's `max-body-size` of {most}")));
        } else if bytes <= had {
            return Ok(());
        }
        let (wanted, queue) = (bytes.max(2 * had).min(most), self.inlet.queue.upgrade().ok_or(Refusal::NotRunning)?);
        self.room.merge(take(&queue.room, wanted - had)?);
        // While memory is tight, spouts do not read.
        if self.charge.try_set(REQUEST_BYTES + wanted).is_err() || queue.memory.is_tight() {
            return Err(Refusal::Full(queue.memory.full().message));
        }
        self.body.reserve_exact(wanted - self.body.len());
        Ok(())
    }
}

fn take(room: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
    let taken = room.clone().try_acquire_many_owned(bytes as u32);
    taken.map_err(|_| Refusal::Full("too many bodies are waiting to be read".to_owned()))
}

/// Frees the room of requests that nobody waits for any more.
struct Withdrawal<'a>(&'a Weak<Queue>);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.upgrade().inspect(|queue| queue.requests.lock().retain(|request| !request.reply.is_closed()));
    }
}
