//! The thread beside a consumer. It watches the topic, and mirrors committed positions to the consumer group.

use std::{
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use arashi_model::{Fault, Level, Task};
use parking_lot::Mutex;
use rdkafka::{
    Offset,
    consumer::{CommitMode, Consumer as _},
};
use tokio::{sync::oneshot, time::timeout};

use super::{
    client::Consumer,
    spawn,
    survey::{self, Offsets},
};

const ROUND: Duration = Duration::from_secs(1);
const LAST_MIRROR_WAIT: Duration = Duration::from_secs(3);
/// The broker forgets offsets that have not been committed for some days.
const MIRROR_AGAIN: Duration = Duration::from_hours(1);

pub struct Survey {
    pub partition_count: i32,
    pub ends: Offsets,
    /// How far the consumer has been polled. That passes transactions' markers, which no poll shows.
    pub polled: Offsets,
}

/// The thread ends once this is dropped.
pub struct Minder {
    shared: Arc<Mutex<Shared>>,
    /// Asks for a mirror at once.
    hurry: mpsc::SyncSender<oneshot::Sender<()>>,
    is_flushed: bool,
}

#[derive(Default)]
struct Shared {
    committed: Offsets,
    survey: Option<Result<Survey, Fault>>,
}

struct Rounds {
    consumer: Arc<Consumer>,
    topic: String,
    partitions: Vec<i32>,
    task: Task,
    shared: Arc<Mutex<Shared>>,
    mirrored: (Offsets, Instant),
    is_failing: bool,
}

impl Minder {
    pub fn spawn(consumer: Arc<Consumer>, topic: &str, partitions: Vec<i32>, task: &Task) -> Result<Self, Fault> {
        let (shared, (hurry, hurried)) = (Arc::<Mutex<Shared>>::default(), mpsc::sync_channel(1));
        let (topic, task, mirrored) = (topic.to_owned(), task.clone(), (Offsets::new(), Instant::now()));
        let rounds = Rounds { consumer, topic, partitions, task, shared: shared.clone(), mirrored, is_failing: false };
        spawn(move || rounds.run(&hurried))?;
        Ok(Self { shared, hurry, is_flushed: true })
    }

    /// They are fresh even while the spout is held up, and is not polled.
    pub fn ends(&self) -> Offsets {
        self.shared.lock().survey.iter().flatten().next().map(|survey| survey.ends.clone()).unwrap_or_default()
    }

    pub fn take_survey(&self) -> Option<Result<Survey, Fault>> {
        self.shared.lock().survey.take()
    }

    pub fn committed(&self) -> Offsets {
        self.shared.lock().committed.clone()
    }

    pub fn mirror(&mut self, committed: Offsets) {
        let mut shared = self.shared.lock();
        self.is_flushed &= shared.committed == committed;
        shared.committed = committed;
    }

    pub async fn flush(&mut self) {
        let (done, mirrored) = oneshot::channel();
        if !std::mem::replace(&mut self.is_flushed, true) && self.hurry.try_send(done).is_ok() {
            timeout(LAST_MIRROR_WAIT, mirrored).await.ok();
        }
    }
}

impl Rounds {
    fn run(mut self, hurried: &mpsc::Receiver<oneshot::Sender<()>>) {
        loop {
            match hurried.recv_timeout(ROUND) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                Ok(done) => {
                    self.mirror();
                    done.send(()).ok();
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    let survey = self.survey();
                    let is_up = survey.is_ok();
                    self.shared.lock().survey = Some(survey);
                    self.consumer.context().has_events.notify_one();
                    if is_up {
                        self.mirror();
                    }
                }
            }
        }
    }

    fn survey(&self) -> Result<Survey, Fault> {
        Ok(Survey {
            partition_count: survey::count_partitions(&self.consumer, &self.topic)?,
            ends: survey::offsets(&self.consumer, &self.topic, &self.partitions, Offset::End)?,
            polled: self.consumer.position().map(|list| survey::from_list(&list)).unwrap_or_default(),
        })
    }

    /// Nothing depends on the group's offsets, so a failure stops nothing.
    fn mirror(&mut self) {
        let committed = self.shared.lock().committed.clone();
        if committed.is_empty() || (committed == self.mirrored.0 && self.mirrored.1.elapsed() < MIRROR_AGAIN) {
            return;
        }
        let result =
            survey::to_list(&self.topic, &committed).and_then(|it| self.consumer.commit(&it, CommitMode::Sync));
        let was_failing = std::mem::replace(&mut self.is_failing, result.is_err());
        match result {
            Ok(()) => self.mirrored = (committed, Instant::now()),
            Err(_) if was_failing => {}
            Err(error) => {
                let warning = format!(
                    "the consumer group will show old offsets of `{}`: {}; no other consumer may use its `group`",
                    self.topic,
                    survey::cause(&error)
                );
                self.task.log.write(Level::Warn, self.task.index, &warning);
            }
        }
    }
}
