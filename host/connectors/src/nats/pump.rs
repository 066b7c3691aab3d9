//! Pulls a stream's messages in order, through a consumer that the server keeps only while it is used.

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use arashi_model::{Fault, Reject};
use async_nats::jetstream::{
    self,
    consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
    stream::{State, Stream},
};
use futures_util::StreamExt;
use tokio::sync::mpsc;

use super::servers::Connection;
use crate::broker::Reading;

pub const UNIT: &str = "sequence";

const PULL_MESSAGES: usize = 4096;
const PULL_WAIT: Duration = Duration::from_secs(1);
/// How long a consumer outlives a crash.
const CONSUMER_LINGER: Duration = Duration::from_secs(60);

pub struct Pulled {
    pub message: async_nats::Message,
    pub sequence: u64,
    pub micros: i64,
}

/// A stretch of the stream. What it has no messages for does not match the filter, or was deleted.
#[derive(Default)]
pub struct Stretch {
    /// The dead letter for messages before it that have had to be skipped.
    pub loss: Option<Reject>,
    pub messages: VecDeque<Pulled>,
    /// The sequence that follows it.
    pub next: u64,
}

pub struct Pump {
    pub connection: Connection,
    pub stream: Stream,
    pub name: String,
    pub subjects: Vec<String>,
    pub reading: Reading,
    pub pull_bytes: usize,
    pub next: u64,
    /// Unless it follows, the first sequence that it leaves.
    pub end: u64,
    /// How many messages it has passed on, and how many it knows of, those included.
    pub sent: u64,
    pub known: Arc<AtomicU64>,
}

type Outlet = mpsc::Sender<Result<Stretch, Fault>>;

impl Pump {
    /// Until its end, a fault, or until nobody listens.
    pub async fn run(mut self, outlet: Outlet) {
        while self.next < self.end && !outlet.is_closed() {
            let consumer = match self.consumer(DeliverPolicy::ByStartSequence { start_sequence: self.next }).await {
                Ok(consumer) => consumer,
                Err(fault) => return drop(outlet.send(Err(fault)).await),
            };
            let counting = count_messages(&consumer, self.sent, self.known.clone());
            let drained = tokio::select! {
                never = counting => match never {},
                drained = self.drain(&consumer, &outlet) => drained,
                () = outlet.closed() => Ok(()),
            };
            if let Err(fault) = drained {
                return drop(outlet.send(Err(fault)).await);
            }
            self.discard(&consumer).await;
        }
    }

    pub async fn consumer(&self, deliver_policy: DeliverPolicy) -> Result<PullConsumer, Fault> {
        let mut config = pull::Config {
            description: Some("Arashi keeps its own position".to_owned()),
            deliver_policy,
            ack_policy: AckPolicy::None,
            inactive_threshold: CONSUMER_LINGER,
            num_replicas: 1,
            memory_storage: true,
            ..pull::Config::default()
        };
        match &self.subjects[..] {
            [only] => config.filter_subject = only.clone(),
            all => config.filter_subjects = all.to_vec(),
        }
        self.stream.create_consumer(config).await.map_err(|error| self.unread(error))
    }

    /// If this fails, the server removes it a little later.
    pub async fn discard(&self, consumer: &PullConsumer) {
        self.stream.delete_consumer(&consumer.cached_info().name).await.ok();
    }

    /// Returns at the end, or when the consumer has gone or has sent messages that never arrived.
    async fn drain(&mut self, consumer: &PullConsumer, outlet: &Outlet) -> Result<(), Fault> {
        let (mut received, mut known_last) = (0, Some(self.state().await?.last_sequence));
        while self.next < self.end {
            let pull = consumer.batch().max_messages(PULL_MESSAGES).max_bytes(self.pull_bytes).expires(PULL_WAIT);
            let mut groups = pull.messages().await.map_err(|error| self.unread(error))?.ready_chunks(PULL_MESSAGES);
            let received_before = received;
            while let Some(group) = groups.next().await {
                let mut stretch = Stretch::default();
                let is_whole = group.into_iter().try_for_each(|item| take(item, &mut received, &mut stretch)).is_some();
                if !stretch.messages.is_empty() {
                    self.pass_on(stretch, outlet).await?;
                }
                if !is_whole && received == received_before {
                    // A fault that lasts must not make consumers without a pause.
                    tokio::time::sleep(PULL_WAIT).await;
                }
                if !is_whole || self.next >= self.end {
                    return Ok(());
                }
            }
            if received > received_before {
                known_last = None;
                continue;
            }
            // A whole pull has found nothing, so nothing that was there before it matches the filter.
            let state = self.state().await?;
            let Ok(info) = consumer.get_info().await else { return Ok(()) };
            if info.delivered.consumer_sequence != received {
                return Ok(());
            }
            let passed =
                known_last.replace(state.last_sequence).filter(|_| info.num_pending == 0).map_or(0, |it| it + 1);
            let loss = self.skip_lost(&state, u64::MAX)?;
            self.next = self.next.max(passed.min(state.last_sequence + 1).min(self.end));
            let has_gone_back = loss.is_some();
            outlet.send(Ok(Stretch { loss, next: self.next, ..Stretch::default() })).await.ok();
            if has_gone_back {
                return Ok(());
            }
        }
        Ok(())
    }

    async fn pass_on(&mut self, mut stretch: Stretch, outlet: &Outlet) -> Result<(), Fault> {
        let mut expected = self.next;
        let after_gap =
            stretch.messages.iter().position(|it| std::mem::replace(&mut expected, it.sequence + 1) < it.sequence);
        let Some(after_gap) = after_gap else {
            self.send(stretch, outlet).await;
            return Ok(());
        };
        let state = self.state().await?;
        let mut rest = stretch.messages.split_off(after_gap);
        if !stretch.messages.is_empty() {
            self.send(stretch, outlet).await;
        }
        // Retention eats from the front, so once a gap is within the stream all later ones are.
        while let Some(first) = rest.front() {
            let loss = if first.sequence > self.next { self.skip_lost(&state, first.sequence)? } else { None };
            let unbroken = rest.iter().zip(first.sequence..).take_while(|(it, next)| it.sequence == *next).count();
            let count = if first.sequence < state.first_sequence { unbroken } else { rest.len() };
            self.send(Stretch { loss, messages: rest.drain(..count).collect(), next: 0 }, outlet).await;
        }
        Ok(())
    }

    async fn send(&mut self, mut stretch: Stretch, outlet: &Outlet) {
        self.next = stretch.messages.back().map_or(self.next, |last| (last.sequence + 1).min(self.end));
        stretch.messages.retain(|it| it.sequence < self.end);
        self.sent += stretch.messages.len() as u64;
        outlet.send(Ok(Stretch { next: self.next, ..stretch })).await.ok();
    }

    /// Moves on to the oldest message if the next one is no longer there, but not beyond `limit`.
    pub fn skip_lost(&mut self, state: &State, limit: u64) -> Result<Option<Reject>, Fault> {
        let (oldest, end) = (state.first_sequence.max(1).min(limit), state.last_sequence + 1);
        let loss = match self.next {
            next if next < oldest => self.reading.on_removed(&self.name, UNIT, next..oldest)?,
            next if next > end => self.reading.on_cut_back(&self.name, UNIT, next, end)?,
            _ => return Ok(None),
        };
        self.next = oldest;
        Ok(Some(loss))
    }

    async fn state(&self) -> Result<State, Fault> {
        if !self.connection.is_up() {
            return Err(self.unread("the connection was lost"));
        }
        Ok(self.stream.get_info().await.map_err(|error| self.unread(error))?.state)
    }

    fn unread(&self, error: impl std::fmt::Display) -> Fault {
        self.connection.explain(&format!("read the stream `{}`", self.name), error)
    }
}

/// It goes on while the spout is held up, which is when its lag matters.
async fn count_messages(consumer: &PullConsumer, earlier: u64, known: Arc<AtomicU64>) -> Infallible {
    loop {
        if let Ok(info) = consumer.get_info().await {
            let of_consumer = info.delivered.consumer_sequence.saturating_add(info.num_pending);
            known.store(earlier.saturating_add(of_consumer), Relaxed);
        }
        tokio::time::sleep(PULL_WAIT).await;
    }
}

/// With `None`, the consumer is of no more use.
fn take(item: Result<jetstream::Message, async_nats::Error>, received: &mut u64, stretch: &mut Stretch) -> Option<()> {
    let message = match item {
        Ok(message) => message,
        // The server ends a pull that has had its bytes with a status, which the crate takes for an error.
        Err(error) => {
            let text = error.to_string();
            return (text.contains("Exceeds MaxBytes") || text.contains("Batch Completed")).then_some(());
        }
    };
    let info = message.info().ok().filter(|info| info.consumer_sequence == *received + 1)?;
    let (sequence, micros) = (info.stream_sequence, (info.published.unix_timestamp_nanos() / 1000) as i64);
    *received += 1;
    stretch.messages.push_back(Pulled { message: message.message, sequence: sequence.min(i64::MAX as u64), micros });
    Some(())
}
