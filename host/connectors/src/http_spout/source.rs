//! Turns the requests in the queue into rows.

use std::{collections::VecDeque, sync::Arc};

use arashi_model::{
    Batch, Charge, Chunk, Fault, Places, Polled, Positions, Resume, Source, SourceFactory, SourceOutput, Task, shorten,
};
use async_trait::async_trait;
use tokio::time::Instant;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{
    BadRecord, HttpSpout, Receipt, Refusal,
    inlet::{Queue, Request},
    keys::{Entry, Keys},
};
use crate::{
    format::{InputFormat, Rejected},
    position,
};

/// Its position is the number of the last request.
const PARTITION: &str = "requests";
const POLL_BYTES: usize = 1 << 20;
const MAX_NAMED_RECORDS: usize = 100;
const MAX_REASON_BYTES: usize = 500;
/// Each is a dead letter, which is in memory until its commit.
const MAX_BAD_RECORDS: usize = 1000;

#[async_trait]
impl SourceFactory for HttpSpout {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        let (last, keys) = (last_request(positions)?, Keys::load(positions)?);
        let queue = Arc::new(Queue::new(self.max_body_bytes, last, task.memory.clone()));
        *self.queue.lock() = Arc::downgrade(&queue);
        let mut charge = Charge::new(task.memory.clone());
        charge.set(keys.bytes());
        Ok(Box::new(Reader { format: self.format.clone(), queue, last, keys, charge, uncommitted: VecDeque::new() }))
    }
}

fn last_request(positions: &Positions) -> Result<u64, Fault> {
    positions.get(PARTITION).map_or(Ok(0), |stored| position::decode(stored))
}

struct Reader {
    format: InputFormat,
    queue: Arc<Queue>,
    last: u64,
    keys: Keys,
    charge: Charge,
    /// The last request of each poll since the last commit, and when it was read.
    uncommitted: VecDeque<(u64, Instant)>,
}

#[async_trait]
impl Source for Reader {
    fn partitions(&self) -> Vec<String> {
        vec![PARTITION.to_owned()]
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        let mut chunk = Chunk { partition: PARTITION.to_owned(), ..Chunk::default() };
        let (before, mut rows, mut bytes) = (self.last, 0, 0);
        while rows < max_rows.max(1) && bytes < POLL_BYTES && chunk.rejects.is_empty() {
            let Some(request) = self.queue.requests.lock().pop_front() else { break };
            bytes += request.body.len();
            rows += self.read(request, &mut chunk);
        }
        let mut chunks = Vec::new();
        if self.last > before {
            chunks.push(Chunk { position: Some(position::encode(&self.last)), ..chunk });
            chunks.extend(self.keys.take_changes());
            self.charge.set(self.keys.bytes());
            self.uncommitted.push_back((self.last, Instant::now()));
            self.queue.uncommitted_since.lock().get_or_insert_with(Instant::now);
        }
        Ok(Polled {
            chunks,
            resume: if self.queue.requests.lock().is_empty() { Resume::WhenReady } else { Resume::Now },
        })
    }

    async fn ready(&mut self) {
        while self.queue.requests.lock().is_empty() {
            self.queue.arrival.notified().await;
        }
    }

    fn on_committed(&mut self, positions: &Positions) {
        let Ok(committed) = last_request(positions) else { return };
        self.uncommitted.retain(|&(request, _)| request > committed);
        *self.queue.uncommitted_since.lock() = self.uncommitted.front().map(|&(_, since)| since);
        self.queue.committed.send_replace(committed);
    }
}

impl Reader {
    /// Adds a request to the chunk, unless it is refused, is a duplicate, or has been given up on. Counts its rows.
    fn read(&mut self, Request { body, key, reply, .. }: Request, chunk: &mut Chunk) -> usize {
        let hashes = key.map(|key| (xxh3_128(&key).to_le_bytes(), xxh3_64(&body).to_le_bytes()));
        if let Some((key, body)) = hashes
            && let Some(Entry { body: earlier, request, accepted, rejected, .. }) = self.keys.find(&key)
        {
            let receipt = Receipt { request, accepted, rejected, errors: Vec::new(), duplicate: true };
            reply.send(if body == earlier { Ok(receipt) } else { Err(Refusal::KeyReused) }).ok();
            return 0;
        }
        let request = self.last + 1;
        let (mut rows, mut errors, mut rejects, mut rejected) = (self.format.rows(0), Vec::new(), Vec::new(), 0);
        let reject = |bad: Rejected| {
            rejected += 1;
            if errors.len() < MAX_NAMED_RECORDS {
                errors.push(BadRecord { line: bad.line, reason: shorten(bad.reason.clone(), MAX_REASON_BYTES) });
            }
            rejects.extend((rejected <= MAX_BAD_RECORDS).then(|| bad.at(&format!("request {request}"))));
        };
        let accepted = if body.is_empty() { 0 } else { rows.push_message(Some(&body), reject) };
        // A sender that has it all wrong keeps its records, and cannot halt the topology with a streak of them.
        let outcome = if rows.is_full() {
            Err(Refusal::TooLarge("the body has over a million values".to_owned()))
        } else if (accepted == 0 && rejected > 0) || rejected > MAX_BAD_RECORDS {
            Err(Refusal::Unreadable(errors))
        } else {
            Ok(Receipt { request, accepted: accepted as u32, rejected: rejected as u32, errors, duplicate: false })
        };
        let is_good = outcome.is_ok();
        if reply.send(outcome).is_err() || !is_good {
            return 0;
        }
        self.last = request;
        if let Some((key, body)) = hashes {
            self.keys.add(Entry { key, body, request, accepted: accepted as u32, rejected: rejected as u32 });
        }
        chunk.rejects.append(&mut rejects);
        chunk.outputs.push(SourceOutput {
            batch: Batch::new(accepted, rows.into_columns()),
            places: Places::Each { unit: "request".to_owned(), numbers: vec![request; accepted] },
            ..SourceOutput::default()
        });
        accepted
    }
}
