//! One commit: gather every task's snapshot, write them as one, then let what waited for it go.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use arashi_model::{Changes, Commit, Fault, FaultKind, Guarantee, Level};
use tokio::time::{Instant, sleep, timeout};

use super::{Coordinator, MIN_GAP};
use crate::{
    patience::back_off,
    run::{Condition, Run},
    spread::{Duty, Notice},
    stored::{Key, Kind, Records},
    worker::Snapshot,
};

/// The pause after a commit grows with its size, so that commits take a small share of the time.
const GAP_PER_ENTRY: Duration = Duration::from_micros(20);
const GAP_PER_KIB: Duration = Duration::from_micros(50);

pub(super) const STREAK_CHECK: Duration = Duration::from_millis(20);

impl Coordinator {
    pub(super) async fn commit(&mut self) -> Result<(), Fault> {
        let (run, began) = (self.run.clone(), Instant::now());
        let (mut records, verdicts) = run.begin_commit();
        let mut snapshots = self.gather().await?;
        let memory: Vec<_> = snapshots.iter_mut().map(|snapshot| snapshot.memory.take()).collect();
        if run.has_ledger() {
            run.tell_others(|| Notice::Duty(Duty::Thaw));
            run.thaw();
        }
        self.note_new_input();
        self.wait_out_streaks().await;

        let (mut state, mut dead_letters) = (Vec::new(), Vec::new());
        for mut snapshot in snapshots {
            records.0.append(&mut snapshot.records.0);
            state.extend((!snapshot.state.is_empty()).then_some(snapshot.state));
            snapshot.revived.into_iter().for_each(|number| self.letters.forget(number, &mut records));
            dead_letters.append(&mut snapshot.dead_letters);
            self.nodes[snapshot.node].now.times.merge(snapshot.times);
            self.meta.now.epoch = self.meta.now.epoch.max(snapshot.epoch);
        }
        self.store_dead_letters(&dead_letters, &mut records)?;
        self.add_own_records(&mut records);
        let has_written = self.write(state, records).await?;
        run.commits.lock().on_done(has_written.then(|| began.elapsed()));

        run.committed_epoch.store(self.meta.now.epoch, SeqCst);
        self.report_dead_letters(dead_letters.into_iter().map(|letter| letter.json).collect()).await?;
        drop(memory);
        if let Some(version) = run.peers.as_ref().map(|peers| peers.replica.version()) {
            run.tell_others(|| Notice::Duty(Duty::CatchUp { version }));
        }
        run.end_commit(verdicts);
        self.last_commit = Instant::now();
        Ok(())
    }

    async fn gather(&mut self) -> Result<Vec<Snapshot>, Fault> {
        let run = &self.run;
        if run.guarantee() == Guarantee::ExactlyOnce {
            run.epochs.lock().cut();
        } else if run.any(Condition::Stashing) {
            run.epochs.lock().skip_one();
        }
        run.tell_others(|| Notice::Duty(Duty::Gather));
        run.request_snapshots();
        let mut snapshots = Vec::with_capacity(run.mailboxes.len());
        while snapshots.len() < run.mailboxes.len() {
            snapshots.push(self.snapshots.recv().await.ok_or_else(|| Fault::fatal("the tasks have stopped"))?);
        }
        Ok(snapshots)
    }

    async fn wait_out_streaks(&self) {
        let run = &self.run;
        while !run.is_quiet() && run.has_growing_streak() {
            timeout(STREAK_CHECK, run.bell.notified()).await.ok();
        }
    }

    fn add_own_records(&mut self, records: &mut Records) {
        for (node, kept) in self.run.graph.nodes.iter().zip(&mut self.nodes) {
            kept.take_change().inspect(|record| records.put(Key::new(Kind::Node).name(&node.name), record));
        }
        self.meta.take_change().inspect(|meta| records.put(Key::new(Kind::Meta), meta));
    }

    /// Says whether there was anything to write.
    async fn write(&mut self, state: Vec<Changes>, records: Records) -> Result<bool, Fault> {
        let commit = Commit { state, records: records.into_changes() };
        let entries = commit.state.iter().chain([&commit.records]).map(Changes::len).sum::<usize>();
        let bytes = commit.state.iter().chain([&commit.records]).map(Changes::bytes).sum::<usize>();
        self.gap = MIN_GAP.max(GAP_PER_ENTRY * entries as u32 + GAP_PER_KIB * (bytes >> 10) as u32);
        if entries == 0 {
            return Ok(false);
        }
        let commit = Arc::new(commit);
        insist(&self.run, "commit", || self.run.environment.store.commit(commit.clone())).await?;
        Ok(true)
    }
}

/// Tries for as long as something is unavailable, and says meanwhile what it waits for.
pub(super) async fn insist<F>(run: &Run, what: &str, mut attempt: impl FnMut() -> F) -> Result<(), Fault>
where
    F: Future<Output = Result<(), Fault>>,
{
    let mut failures = 0u32;
    while let Err(fault) = attempt().await {
        if fault.kind != FaultKind::Unavailable {
            return Err(fault);
        }
        if failures == 0 {
            run.log.write(Level::Warn, 0, &format!("{what}: waiting: {fault}"));
        }
        run.set_waiting(usize::MAX, Some(format!("{what}: {fault}")));
        failures = failures.saturating_add(1);
        sleep(back_off(failures)).await;
    }
    run.set_waiting(usize::MAX, None);
    Ok(())
}
