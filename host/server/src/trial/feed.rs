//! What stands in for a spout: the rows that the test lists, or the spout itself until the test ends.

use std::sync::Arc;

use arashi_model::{
    Chunk, Fault, Places, Polled, Positions, Resume, Source, SourceFactory, SourceOutput, Task, Verdict,
};
use arashi_plan::TestInput;
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

const PARTITION: &str = "inputs";

#[derive(Clone)]
pub struct Feed {
    own: Option<Arc<dyn SourceFactory>>,
    queue: Arc<(Mutex<Queue>, Notify)>,
}

#[derive(Default)]
struct Queue {
    outputs: Vec<SourceOutput>,
    rows: u64,
    has_ended: bool,
}

impl Feed {
    pub fn new(own: Option<Arc<dyn SourceFactory>>) -> Self {
        Self { own, queue: Arc::default() }
    }

    pub fn push(&self, input: &TestInput) {
        let mut queue = self.queue.0.lock();
        let places = Places::Run { unit: "row".to_owned(), first: queue.rows + 1 };
        queue.rows += input.batch.rows as u64;
        queue.outputs.push(SourceOutput {
            stream: input.stream,
            batch: input.batch.clone(),
            places,
            ..Default::default()
        });
        self.queue.1.notify_one();
    }

    pub fn end(&self) {
        self.queue.0.lock().has_ended = true;
        self.queue.1.notify_waiters();
        self.queue.1.notify_one();
    }
}

#[async_trait]
impl SourceFactory for Feed {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        Ok(match &self.own {
            Some(own) => {
                Box::new(UntilTheEnd { own: own.open(task, positions).await?, feed: self.clone(), due: Instant::now() })
            }
            None if task.index == 0 => Box::new(self.clone()),
            None => Box::new(Spare),
        })
    }
}

#[async_trait]
impl Source for Feed {
    fn partitions(&self) -> Vec<String> {
        vec![PARTITION.to_owned()]
    }

    /// All the rows of a step are one batch.
    async fn poll(&mut self, _max_rows: usize) -> Result<Polled, Fault> {
        let mut queue = self.queue.0.lock();
        let outputs = std::mem::take(&mut queue.outputs);
        let chunk =
            (!outputs.is_empty()).then(|| Chunk { partition: PARTITION.to_owned(), outputs, ..Chunk::default() });
        let resume = if queue.has_ended { Resume::Never } else { Resume::WhenReady };
        Ok(Polled { chunks: chunk.into_iter().collect(), resume })
    }

    async fn ready(&mut self) {
        self.queue.1.notified().await;
    }
}

/// A task beyond the first of a spout whose rows are listed.
struct Spare;

#[async_trait]
impl Source for Spare {
    fn partitions(&self) -> Vec<String> {
        Vec::new()
    }

    async fn poll(&mut self, _max_rows: usize) -> Result<Polled, Fault> {
        Ok(Polled { chunks: Vec::new(), resume: Resume::Never })
    }
}

struct UntilTheEnd {
    own: Box<dyn Source>,
    feed: Feed,
    /// When its pause is over. The end of the test cuts a pause short, so that no ticks come of it.
    due: Instant,
}

#[async_trait]
impl Source for UntilTheEnd {
    fn partitions(&self) -> Vec<String> {
        self.own.partitions()
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        if self.feed.queue.0.lock().has_ended {
            return Spare.poll(max_rows).await;
        }
        let mut polled = self.own.poll(max_rows).await?;
        if let Resume::After(pause) = polled.resume {
            (self.due, polled.resume) = (Instant::now() + pause, Resume::WhenReady);
        }
        Ok(polled)
    }

    async fn ready(&mut self) {
        let end = self.feed.queue.1.notified();
        if !self.feed.queue.0.lock().has_ended {
            _ = timeout_at(self.due, end).await;
        }
    }

    async fn settle(&mut self, verdicts: Vec<Verdict>) -> Result<(), Fault> {
        self.own.settle(verdicts).await
    }
}
