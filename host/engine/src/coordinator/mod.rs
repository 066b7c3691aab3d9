//! Leads a run: decides when to commit, and sees the end of input through.

mod commit;
mod dead_letters;
mod finish;

use std::{sync::Arc, time::Duration};

use arashi_model::Fault;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use crate::{
    Outcome,
    run::{Condition, Run},
    stored::{Meta, NodeRecord},
    worker::Snapshot,
};

/// The shortest pause between commits.
const MIN_GAP: Duration = Duration::from_millis(5);

/// When to commit, unless memory is short.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    /// As often as is cheap, and at once when the topology is quiet.
    Prompt,
    /// Only once in each interval. A commit ends a batch, and what a bolt emits at its finish should be one.
    Sparing,
}

pub struct Coordinator {
    run: Arc<Run>,
    snapshots: mpsc::Receiver<Snapshot>,
    /// The records that it keeps, each with its value in the last commit.
    meta: (Meta, Option<Meta>),
    nodes: Vec<(NodeRecord, NodeRecord)>,
    last_commit: Instant,
    /// The pause that the last commit's size calls for.
    gap: Duration,
}

impl Coordinator {
    pub fn new(
        run: Arc<Run>,
        snapshots: mpsc::Receiver<Snapshot>,
        meta: (Meta, Option<Meta>),
        nodes: Vec<NodeRecord>,
    ) -> Self {
        let nodes = nodes.into_iter().map(|record| (record.clone(), record)).collect();
        Self { run, snapshots, meta, nodes, last_commit: Instant::now(), gap: MIN_GAP }
    }

    pub async fn run(mut self) -> Outcome {
        self.see_through().await.unwrap_or_else(|fault| Outcome::Halted(fault.message))
    }

    async fn see_through(&mut self) -> Result<Outcome, Fault> {
        self.report_stored_dead_letters().await?;
        self.commit_until_quiet(Pace::Prompt, Run::input_is_over).await?;
        let outcome = if self.finish().await? { Outcome::Finished } else { Outcome::Drained };
        self.run.mark_dirty();
        while self.run.is_dirty() {
            self.commit().await?;
            self.commit_until_quiet(Pace::Sparing, |_| true).await?;
        }
        let open = self.run.with_ledger(|ledger| ledger.open_trees()).unwrap_or(0);
        if open > 0 {
            tracing::warn!("{open} tuples were not fully processed; a run on the same data folder sends them again");
        } else if self.run.any(Condition::Holding) {
            tracing::warn!("some tuples were still held, and they are not sent again");
        }
        Ok(outcome)
    }

    /// Commits as needed, until nothing is running and `is_done` holds.
    async fn commit_until_quiet(&mut self, pace: Pace, is_done: impl Fn(&Run) -> bool) -> Result<(), Fault> {
        let run = self.run.clone();
        // Asked twice, since a task may start or end work between one question and the next.
        while !(is_done(&run) && run.is_quiet() && is_done(&run)) {
            match self.commit_due(pace) {
                Some(due) if due <= Instant::now() => self.commit().await?,
                Some(due) => timeout_at(due, run.bell.notified()).await.unwrap_or(()),
                None => run.bell.notified().await,
            }
        }
        Ok(())
    }

    fn commit_due(&self, pace: Pace) -> Option<Instant> {
        let (run, interval) = (&self.run, self.run.graph.settings.commit_interval);
        let gap = match pace {
            _ if run.any(Condition::Pressed) => Duration::from_millis(1),
            _ if !run.is_dirty() => return None,
            Pace::Sparing => interval,
            Pace::Prompt if run.is_quiet() => MIN_GAP,
            Pace::Prompt => self.gap,
        };
        Some(self.last_commit + gap.min(interval))
    }
}
