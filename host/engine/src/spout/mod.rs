//! The task of a spout.

mod gather;
mod read;
mod uncommitted;
mod unheard;

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use arashi_model::{Fault, FaultKind, Guarantee, Positions, Source, SourceFactory, Verdict};
use tokio::time::Instant;

use self::{read::Reading, uncommitted::Uncommitted, unheard::Unheard};
use crate::{
    Outcome,
    acking::MAX_VERDICT_IDS,
    run::Condition,
    stored::Kind,
    time::{Mark, Stamper},
    worker::{News, Next, Worker, earliest},
};

/// The most tuples whose verdicts may wait for a commit.
const MAX_WAITING_VERDICTS: usize = 200_000;
const VERDICT_BYTES: usize = 128;

/// A spout that is held up is woken this often, since its lag goes on growing.
const LAG_REFRESH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Readiness {
    Now,
    At(Instant),
    WhenReady,
    Never,
}

pub struct Spout {
    worker: Worker,
    factory: Arc<dyn SourceFactory>,
    /// As of its last snapshot, and what has moved since.
    positions: Positions,
    moved: Positions,
    position_bytes: usize,
    readiness: Readiness,
    /// Its source has no more to give. A drain stops the reading, but ends nothing.
    has_ended: bool,
    last_polled: Instant,
    /// The faults since its last good call, and when it may try again.
    attempts: u32,
    not_before: Option<Instant>,
    unheard: Unheard,
    uncommitted: Uncommitted,
    verdicts: VecDeque<Verdict>,
    /// The spout tasks that keep in step with it.
    peers: Vec<usize>,
}

impl Spout {
    pub fn new(mut worker: Worker, factory: Arc<dyn SourceFactory>, positions: Positions) -> Self {
        worker.set(Condition::Reading, true);
        let peers = worker.run.epochs.lock().peers(worker.id);
        Self {
            worker,
            factory,
            positions,
            moved: Positions::new(),
            position_bytes: 0,
            readiness: Readiness::Now,
            has_ended: false,
            last_polled: Instant::now(),
            attempts: 0,
            not_before: None,
            unheard: Unheard::default(),
            uncommitted: Uncommitted::default(),
            verdicts: VecDeque::new(),
            peers,
        }
    }

    pub async fn run(mut self) -> Result<Infallible, Outcome> {
        let mut source: Option<Box<dyn Source>> = None;
        loop {
            let mut next = self.step(&mut source).await?;
            if let Next::Wait(until) | Next::Block(until) = &mut next
                && let Some(source) = source.as_mut().filter(|source| source.lag().is_some())
            {
                source.refresh_lag().await;
                *until = earliest([*until, Some(Instant::now() + LAG_REFRESH)]);
            }
            match &mut source {
                Some(source) if self.readiness == Readiness::WhenReady && !matches!(next, Next::Step) => {
                    tokio::select! {
                        biased;
                        () = source.ready() => self.readiness = Readiness::Now,
                        () = self.worker.pause(next) => {}
                    }
                }
                _ => self.worker.pause(next).await,
            }
        }
    }

    async fn step(&mut self, slot: &mut Option<Box<dyn Source>>) -> Result<Next, Outcome> {
        let is_committed = self.keep_up(slot);
        if let Some(source) = slot.as_mut().filter(|_| is_committed && self.readiness == Readiness::Never) {
            source.flush().await;
        }
        let is_blocked = self.worker.outlet.is_blocked(&self.worker.run);
        if !is_blocked && self.worker.replay() {
            return Ok(Next::Step);
        }
        let replay_at = self.worker.next_replay().filter(|_| !is_blocked);
        let read_at = self.read_at();
        let wants_to_read = read_at.is_some_and(|at| at <= Instant::now());
        if !wants_to_read && self.verdicts.is_empty() {
            return Ok(match replay_at {
                Some(_) => Next::Linger(earliest([read_at, replay_at])),
                None if is_blocked => Next::Block(read_at),
                None => Next::Rest(read_at),
            });
        }
        if let Some(until) = self.not_before.filter(|&until| until > Instant::now()) {
            return Ok(Next::Wait(earliest([Some(until), replay_at])));
        }
        let (doing, fault) = match slot {
            None => ("starting", self.open().await.map(|source| *slot = Some(source)).err()),
            Some(source) if !self.verdicts.is_empty() => ("hearing acks", self.settle(source.as_mut()).await.err()),
            Some(_) if is_blocked => return Ok(Next::Block(None)),
            Some(source) => match self.read(source.as_mut()).await? {
                Reading::Polled => return Ok(Next::Step),
                Reading::NotAllowed => return Ok(Next::Block(earliest([replay_at, self.wait_for_memory()]))),
                Reading::Failed(fault) => ("reading", Some(fault)),
            },
        };
        if let Some(fault) = fault {
            self.count_fault(&fault, slot.take().is_some());
            self.not_before = Some(self.worker.retry_at(fault, doing, &mut self.attempts)?);
        }
        Ok(Next::Step)
    }

    /// Does all that needs no waiting for the source. Says whether there has been a commit.
    fn keep_up(&mut self, source: &mut Option<Box<dyn Source>>) -> bool {
        let (run, id) = (self.worker.run.clone(), self.worker.id);
        let News { wants_snapshot, is_committed } = self.worker.begin();
        if is_committed {
            self.uncommitted.on_committed(self.worker.meter());
            source.iter_mut().for_each(|source| source.on_committed(&self.positions));
            self.verdicts.extend(self.unheard.on_committed());
        }
        self.verdicts.extend(run.verdicts.lock().take(id));
        if run.is_draining() && self.readiness != Readiness::Never && run.epochs.lock().is_drained(id) {
            self.readiness = Readiness::Never;
            run.epochs.lock().release(id, false, false);
            self.worker.set(Condition::Starting, false);
            self.worker.stop_waiting();
        }
        self.worker.set(Condition::Reading, self.readiness != Readiness::Never);
        let frontier = run.epochs.lock().frontier(id);
        let mark = self.worker.stamper.as_ref().map(Stamper::mark).unwrap_or_default();
        self.worker.announce(frontier, Mark { has_ended: self.has_ended, ..mark });
        if wants_snapshot && !self.worker.has_inherited_roots() && run.epochs.lock().pass_cut(id) {
            self.snapshot(frontier);
        }
        let (watermark, lag) = (self.worker.outlet.announced().mark.watermark, source.as_ref().and_then(|it| it.lag()));
        self.worker.meter().set_levels(0, watermark, lag);
        let waiting = run.with_ledger(|ledger| ledger.verdicts_waiting()).unwrap_or(self.unheard.rows);
        self.worker.set(Condition::Pressed, waiting > MAX_WAITING_VERDICTS || self.worker.has_many_dead_letters());
        let committed: usize = self.verdicts.iter().map(|verdict| verdict.ids.len()).sum();
        self.worker.charge(self.position_bytes + (waiting + committed) * VERDICT_BYTES);
        is_committed
    }

    /// Nobody says when other topologies give memory back, so it looks again.
    fn wait_for_memory(&mut self) -> Option<Instant> {
        let memory = self.worker.task.memory.clone();
        memory.is_tight().then(|| self.worker.wait_for(&memory.full()))
    }

    fn forget(&mut self, partition: &str) {
        self.positions.remove(partition);
        self.moved.remove(partition);
        self.worker.stamper.iter_mut().for_each(|stamper| stamper.forget(partition));
        for kind in [Kind::Position, Kind::Newest] {
            let key = self.worker.key(kind).name(partition);
            self.worker.snapshot.records.remove(key);
        }
        self.worker.run.mark_dirty();
    }

    fn snapshot(&mut self, epoch: u64) {
        for (partition, position) in std::mem::take(&mut self.moved) {
            let key = self.worker.key(Kind::Position).name(&partition);
            self.worker.snapshot.records.put_bytes(key, position.clone());
            self.positions.insert(partition, position);
        }
        self.position_bytes = self.positions.iter().map(|(partition, at)| partition.len() + at.len()).sum();
        self.unheard.on_snapshot();
        self.uncommitted.on_snapshot();
        self.worker.snapshot.epoch = epoch;
        self.worker.hand_in_snapshot();
        if self.worker.run.guarantee() == Guarantee::ExactlyOnce {
            self.worker.outlet.send_barrier(&self.worker.run);
        }
    }

    /// One that waits to be told is polled all the same when a partition may have gone idle.
    fn read_at(&self) -> Option<Instant> {
        match self.readiness {
            Readiness::Now => Some(self.last_polled),
            Readiness::At(at) => Some(at),
            Readiness::WhenReady => Some(self.last_polled + self.worker.stamper.as_ref()?.next_idle()?),
            Readiness::Never => None,
        }
    }

    async fn open(&mut self) -> Result<Box<dyn Source>, Fault> {
        let mut positions = self.positions.clone();
        positions.extend(self.moved.clone());
        let source = self.factory.open(&self.worker.task, &positions).await?;
        for (partition, position) in source.starts_at() {
            self.moved.insert(partition, position);
            self.worker.run.mark_dirty();
        }
        let (worker, partitions) = (&mut self.worker, source.partitions());
        worker.stamper.iter_mut().for_each(|stamper| stamper.list(&partitions));
        worker.run.claim(worker.id, partitions);
        worker.set(Condition::Starting, false);
        if self.readiness == Readiness::WhenReady {
            self.readiness = Readiness::Now;
        }
        Ok(source)
    }

    async fn settle(&mut self, source: &mut dyn Source) -> Result<(), Fault> {
        let mut ids = 0;
        let fits = |verdict: &&Verdict| {
            ids += verdict.ids.len();
            ids <= MAX_VERDICT_IDS
        };
        let verdicts: Vec<_> = self.verdicts.iter().take_while(fits).cloned().collect();
        let count = verdicts.len();
        source.settle(verdicts).await?;
        self.verdicts.drain(..count);
        self.on_success();
        Ok(())
    }

    fn on_success(&mut self) {
        self.attempts = 0;
        self.worker.stop_waiting();
    }

    fn count_fault(&self, fault: &Fault, had_instance: bool) {
        if fault.kind != FaultKind::Unavailable {
            self.worker.meter().failed.add(1);
        }
        if had_instance {
            self.worker.count_restart(&fault.message);
        }
    }
}
