//! Leads a run: decides when to commit, and sees the end of input through.

mod commit;
mod dead_letters;
mod deputy;
mod finish;

use std::{sync::Arc, time::Duration};

use arashi_model::{Fault, Level};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use self::dead_letters::Letters;
pub use self::deputy::Deputy;
use crate::{
    Outcome,
    run::{Condition, Run},
    stored::{Meta, NodeRecord, Recovered, RecoveredNode},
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

/// A record that the coordinator keeps, and its value in the last commit.
struct Kept<T> {
    now: T,
    stored: Option<T>,
}

impl<T: Clone + PartialEq> Kept<T> {
    fn take_change(&mut self) -> Option<&T> {
        (self.stored.replace(self.now.clone()).as_ref() != Some(&self.now)).then_some(&self.now)
    }
}

pub struct Coordinator {
    run: Arc<Run>,
    snapshots: mpsc::Receiver<Snapshot>,
    meta: Kept<Meta>,
    nodes: Vec<Kept<NodeRecord>>,
    letters: Letters,
    last_commit: Instant,
    /// The pause that the last commit's size calls for.
    gap: Duration,
}

impl Coordinator {
    pub fn new(run: Arc<Run>, snapshots: mpsc::Receiver<Snapshot>, meta: Meta, recovered: Recovered) -> Self {
        let kept = |node: RecoveredNode| Kept { stored: Some(node.record.clone()), now: node.record };
        Self {
            run,
            snapshots,
            meta: Kept { now: meta, stored: recovered.meta },
            nodes: recovered.nodes.into_iter().map(kept).collect(),
            letters: Letters::new(recovered.unfit_revivals),
            last_commit: Instant::now(),
            gap: MIN_GAP,
        }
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
            let warning = format!("{open} tuples were not fully processed; they are stored, to be sent again");
            self.run.log.write(Level::Warn, 0, &warning);
        } else if self.run.any(Condition::Holding) {
            self.run.log.write(Level::Warn, 0, "some tuples were still held, and they are not sent again");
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
            _ if run.any(Condition::Starting) => return None,
            _ if run.any(Condition::Pressed) => Duration::from_millis(1),
            _ if !run.is_dirty() => return None,
            Pace::Sparing => interval,
            Pace::Prompt if run.is_quiet() => MIN_GAP,
            Pace::Prompt => self.gap,
        };
        Some(self.last_commit + gap.min(interval))
    }
}
