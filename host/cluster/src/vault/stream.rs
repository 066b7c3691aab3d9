//! All that a vault needs of a JetStream stream.

use std::{sync::Arc, time::Duration};

use arashi_model::{Fault, FaultKind};
use async_trait::async_trait;
use bytes::Bytes;
use tokio::time::{Instant, sleep};

/// Longer than an election, and than a leader takes to notice that it has been deposed.
const PATIENCE: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Message {
    pub subject: String,
    /// It counts across the stream.
    pub sequence: u64,
    pub payload: Bytes,
}

#[derive(Clone)]
pub struct Append {
    pub subject: String,
    pub payload: Bytes,
    /// The sequence that the subject's last message must have, with 0 for none.
    pub after: Option<u64>,
    pub lifetime: Option<Duration>,
}

/// A filter is a subject, which may end with `>`. A deposed leader may answer a read, or refuse an append, from
/// what it knew some seconds ago. Only an append that is taken proves anything.
#[async_trait]
pub trait Stream: Send + Sync {
    /// None if it is refused for its `after`. After an error it may have been taken, or may yet be.
    async fn append(&self, append: Append) -> Result<Option<u64>, Fault>;

    async fn last(&self, subject: &str) -> Result<Option<Message>, Fault>;

    /// The first few messages after a sequence. It is empty only if there are none.
    async fn read(&self, filter: &str, after: u64) -> Result<Vec<Message>, Fault>;

    /// Removes those before a sequence, or all.
    async fn purge(&self, filter: &str, before: Option<u64>) -> Result<(), Fault>;
}

pub enum Appended {
    At(u64),
    /// If it was sent more than once, an earlier copy may be what stands in its way.
    Refused {
        was_repeated: bool,
    },
}

/// A stream whose calls wait out an election.
#[derive(Clone)]
pub struct Patient(pub Arc<dyn Stream>);

impl Patient {
    pub async fn append(&self, append: Append) -> Result<Appended, Fault> {
        let mut attempts = 0;
        let sequence = persist(|| {
            attempts += 1;
            self.0.append(append.clone())
        });
        Ok(sequence.await?.map_or(Appended::Refused { was_repeated: attempts > 1 }, Appended::At))
    }

    /// Whatever the subject holds.
    pub async fn put(&self, subject: String, payload: Bytes) -> Result<u64, Fault> {
        match self.append(Append { subject, payload, after: None, lifetime: None }).await? {
            Appended::At(sequence) => Ok(sequence),
            Appended::Refused { .. } => Err(Fault::unavailable("NATS refused a write that had no condition")),
        }
    }

    pub async fn last(&self, subject: &str) -> Result<Option<Message>, Fault> {
        persist(|| self.0.last(subject)).await
    }

    pub async fn read(&self, filter: &str, after: u64) -> Result<Vec<Message>, Fault> {
        persist(|| self.0.read(filter, after)).await
    }

    pub async fn purge(&self, filter: &str, before: Option<u64>) -> Result<(), Fault> {
        persist(|| self.0.purge(filter, before)).await
    }
}

/// Tries again for a while if something is unavailable.
pub async fn persist<T, F: Future<Output = Result<T, Fault>>>(mut attempt: impl FnMut() -> F) -> Result<T, Fault> {
    let (start, mut patience) = (Instant::now(), Patience::default());
    loop {
        match attempt().await {
            Err(fault) if fault.kind == FaultKind::Unavailable && start.elapsed() < PATIENCE => patience.wait().await,
            result => return result,
        };
    }
}

/// With answers that may be stale. It counts only its own pauses, so that a process that was stopped still has some.
#[derive(Default)]
pub struct Patience {
    waited: Duration,
}

impl Patience {
    /// False once it has run out.
    pub async fn wait(&mut self) -> bool {
        let pause = self.waited.clamp(FIRST_PAUSE, LONGEST_PAUSE);
        sleep(pause).await;
        self.waited += pause;
        self.waited < PATIENCE
    }
}
