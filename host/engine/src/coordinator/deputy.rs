//! Stands in for the coordinator on a member that does not lead.

use std::sync::Arc;

use arashi_model::{Charge, Fault, Verdict};
use tokio::{sync::mpsc, time::sleep};

use super::commit::{STREAK_CHECK, insist};
use crate::{
    Outcome,
    run::Run,
    spread::{Duty, LEADER, Notice, Peers},
    worker::Snapshot,
};

pub struct Deputy {
    run: Arc<Run>,
    peers: Arc<Peers>,
    snapshots: mpsc::Receiver<Snapshot>,
    /// These two wait for the commit under way.
    verdicts: Vec<(usize, Verdict)>,
    memory: Vec<Charge>,
}

impl Deputy {
    pub fn new(run: Arc<Run>, peers: Arc<Peers>, snapshots: mpsc::Receiver<Snapshot>) -> Self {
        Self { run, peers, snapshots, verdicts: Vec::new(), memory: Vec::new() }
    }

    /// It ends only if it fails.
    pub async fn run(mut self) -> Outcome {
        loop {
            if let Err(fault) = self.carry_out(self.peers.duties.next().await).await {
                return Outcome::Halted(fault.message);
            }
            self.peers.duties.finish();
            self.peers.bell.notify_one();
        }
    }

    async fn carry_out(&mut self, duty: Duty) -> Result<(), Fault> {
        match duty {
            Duty::Gather => self.gather().await?,
            Duty::Thaw => self.run.thaw(),
            Duty::CatchUp { version } => {
                insist(&self.run, "reading a commit", || self.peers.replica.catch_up(version)).await?;
                self.memory.clear();
                self.run.end_commit(std::mem::take(&mut self.verdicts));
            }
        }
        Ok(())
    }

    async fn gather(&mut self) -> Result<(), Fault> {
        let (run, mut snapshots) = (&self.run, Vec::new());
        let (mut removals, verdicts) = run.begin_commit();
        self.verdicts = verdicts;
        run.request_snapshots();
        for _ in (0..run.mailboxes.len()).filter(|&task| run.is_here(task)) {
            let mut snapshot = self.snapshots.recv().await.ok_or_else(|| Fault::fatal("the tasks have stopped"))?;
            snapshot.records.0.append(&mut removals.0);
            self.memory.extend(snapshot.memory.take());
            snapshots.push(snapshot);
        }
        let touched = run.take_touched();
        // Being quiet here is no sign that the streak is over, since its input may be on the way.
        while run.has_growing_streak() {
            sleep(STREAK_CHECK).await;
        }
        run.tell(LEADER, &Notice::Snapshots { snapshots, touched });
        Ok(())
    }
}
