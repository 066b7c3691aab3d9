//! Polls a spout, and emits what it gave.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use arashi_model::{Chunk, Fault, FaultKind, Guarantee, Origin, Polled, Reject, Resume, Source};
use tokio::time::Instant;

use super::{Readiness, Spout, gather::Gathered};
use crate::{Outcome, acking::Root, patience::with_slack, run::Condition, worker::Casualty};

/// Polls that come one after another are gathered for no longer than this.
const GATHER_TIME: Duration = Duration::from_millis(1);
const MAX_POLLS: usize = 4096;
const MAX_ROWS: usize = 1 << 16;
const MAX_PARTITIONS: usize = 10_000;

/// The pause after a poll that gave nothing, yet said that more was ready.
const EMPTY_POLL_PAUSE: Duration = Duration::from_millis(1);

pub enum Reading {
    Polled,
    /// The task is roused when it may poll again.
    NotAllowed,
    /// The source is spent.
    Failed(Fault),
}

impl Spout {
    pub(super) async fn read(&mut self, source: &mut dyn Source) -> Result<Reading, Outcome> {
        let (run, id) = (self.worker.run.clone(), self.worker.id);
        let room = run.with_ledger(|ledger| ledger.room(id)).unwrap_or(usize::MAX);
        if room == 0 {
            run.epochs.lock().starve(id);
        }
        let max_rows = self.worker.outlet.appetite(&run).min(room).min(MAX_ROWS);
        let is_paused = run.environment.memory.is_tight()
            || [Condition::Starting, Condition::Pressed, Condition::Swamped].into_iter().any(|it| run.any(it));
        let (mut gathered, mut rejects, started) = (Gathered::default(), Vec::new(), Instant::now());
        let (mut polls, mut fault) = (0, None);
        while gathered.rows < max_rows && polls < MAX_POLLS && (polls == 0 || started.elapsed() < GATHER_TIME) {
            let Some(epoch) = run.epochs.lock().claim(id, is_paused) else { break };
            let before = gathered.rows;
            match source.poll(max_rows - before).await {
                Ok(polled) => self.take_in(polled, epoch, &mut gathered, &mut rejects),
                Err(failed) => fault = Some(failed),
            }
            polls += 1;
            let is_down = fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::Unavailable);
            let has_more = self.readiness == Readiness::Now && !is_down;
            run.epochs.lock().release(id, gathered.rows > before, has_more);
            if fault.is_some() || !has_more || gathered.is_full() || !rejects.is_empty() {
                break;
            }
        }
        if polls > 0 {
            self.send(source, gathered, rejects)?;
            source.take_forgotten().iter().for_each(|partition| self.forget(partition));
        }
        Ok(fault.map_or(if polls > 0 { Reading::Polled } else { Reading::NotAllowed }, Reading::Failed))
    }

    fn take_in(&mut self, polled: Polled, epoch: u64, gathered: &mut Gathered, rejects: &mut Vec<(String, Reject)>) {
        self.on_success();
        self.readiness = match polled.resume {
            Resume::Now if polled.chunks.is_empty() => Readiness::At(Instant::now() + EMPTY_POLL_PAUSE),
            Resume::Now => Readiness::Now,
            Resume::After(pause) if polled.chunks.iter().all(|chunk| chunk.outputs.is_empty()) => {
                Readiness::At(Instant::now() + with_slack(pause, self.worker.run.now()))
            }
            Resume::After(pause) => Readiness::At(Instant::now() + pause),
            Resume::WhenReady => Readiness::WhenReady,
            Resume::Never => Readiness::Never,
        };
        self.has_ended = self.readiness == Readiness::Never;
        for Chunk { partition, position, outputs, rejects: rejected } in polled.chunks {
            for output in outputs.into_iter().filter(|output| !output.batch.is_empty()) {
                gathered.add(&partition, output, epoch, self.worker.wiring().reads_epochs);
            }
            rejects.extend(rejected.into_iter().map(|reject| (partition.clone(), reject)));
            match (position, self.moved.get_mut(&partition)) {
                (Some(position), Some(moved)) => *moved = position,
                (Some(position), None) if self.positions.get(&partition) != Some(&position) => {
                    self.moved.insert(partition, position);
                }
                _ => {}
            }
        }
    }

    fn send(&mut self, source: &dyn Source, gathered: Gathered, rejects: Vec<(String, Reject)>) -> Result<(), Outcome> {
        let worker = &mut self.worker;
        if let Some(stamper) = &mut worker.stamper {
            let last_polled = std::mem::replace(&mut self.last_polled, Instant::now());
            stamper.listen(last_polled.elapsed(), self.readiness == Readiness::Now);
        }
        let has_rows = gathered.rows > 0;
        if has_rows {
            worker.run.counters.iter().for_each(|counters| counters.is_touched.store(true, SeqCst));
        }
        if has_rows && worker.run.guarantee() == Guarantee::ExactlyOnce {
            self.uncommitted.add(gathered.rows);
        }
        if has_rows || !self.moved.is_empty() {
            worker.run.mark_dirty();
        }
        for (stream, parcel, provenance) in gathered.into_parcels(&worker.task.component) {
            if provenance.ids.is_some() && !worker.run.has_ledger() {
                self.unheard.add(provenance.clone());
            }
            worker.emit(stream, parcel, Some(provenance))?;
        }
        for (partition, Reject { place, content, reason }) in rejects {
            let origin = Origin { component: worker.task.component.clone(), partition, place: Some(place) };
            let values = serde_json::json!({ "record": content }).to_string();
            worker.dead_letter(Casualty { origin: Some(origin), ..Casualty::new(values, Root::NONE) }, &reason, 1)?;
            // Where it lay among the good rows is not known.
            worker.count_successes(has_rows);
        }
        match &mut worker.stamper {
            Some(stamper) if self.readiness == Readiness::Never => stamper.end(),
            Some(stamper) => stamper.list(&source.partitions()),
            None => {}
        }
        let partitions = self.moved.len().max(self.positions.len());
        if partitions.max(worker.stamper.as_ref().map_or(0, |stamper| stamper.partitions())) > MAX_PARTITIONS {
            return Err(worker.halt(Fault::fatal(format!("it has more than {MAX_PARTITIONS} partitions; use fewer"))));
        }
        self.peers.iter().for_each(|&peer| worker.run.rouse(peer));
        Ok(())
    }
}
