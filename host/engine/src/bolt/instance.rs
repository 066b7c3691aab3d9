//! Opens a bolt's instance, and takes the task's snapshot.

use arashi_model::{FaultKind, Guarantee, Operator};
use tokio::time::sleep_until;

use super::Bolt;
use crate::{Outcome, stored::Kind};

impl Bolt {
    /// The instance, or a new one if the last was lost.
    pub(super) async fn take_instance(&mut self) -> Result<Box<dyn Operator>, Outcome> {
        let mut attempts = 0;
        loop {
            if let Some(instance) = self.instance.take() {
                self.input_appetite.least = instance.least_items();
                return Ok(instance);
            }
            match self.factory.open(&self.worker.task, self.sink_position.as_deref()).await {
                Ok(instance) => (self.instance, self.is_fresh) = (Some(instance), true),
                Err(fault) => sleep_until(self.worker.retry_at(fault, "starting", &mut attempts)?).await,
            }
        }
    }

    pub(super) async fn snapshot(&mut self) -> Result<(), Outcome> {
        // A job that waits goes on waiting through a commit, and the status must go on saying so.
        let has_waiting_job = self.worker.is_waiting();
        if self.is_sink {
            self.flush_sink().await?;
            self.outbox.snapshot(&mut self.worker);
        }
        while let Some(state) = &self.state {
            match state.take_changes() {
                Ok(changes) => {
                    self.worker.snapshot.state = changes;
                    break;
                }
                Err(fault) => sleep_until(self.worker.retry_at(fault, "committing", &mut 0)?).await,
            }
        }
        if !has_waiting_job {
            self.worker.stop_waiting();
        }
        self.worker.snapshot.times = self.times;
        self.worker.hand_in_snapshot();
        if self.worker.run.guarantee() == Guarantee::ExactlyOnce {
            self.worker.mailbox().pass_barrier();
            self.worker.outlet.send_barrier(&self.worker.run);
        }
        Ok(())
    }

    async fn flush_sink(&mut self) -> Result<(), Outcome> {
        let mut attempts = 0;
        while let Some(instance) = &mut self.instance {
            match instance.flush().await {
                Ok(Some(position)) if self.sink_position.as_ref() != Some(&position) => {
                    let key = self.worker.key(Kind::SinkPosition).number(self.worker.task.index as u64);
                    self.worker.snapshot.records.put_bytes(key, position.clone());
                    self.sink_position = Some(position);
                    break;
                }
                Ok(_) => break,
                // What it had accepted is gone with it, and only the last commit can bring that back.
                Err(fault) if fault.kind == FaultKind::Crashed => return Err(self.worker.halt(fault)),
                Err(fault) => sleep_until(self.worker.retry_at(fault, "flushing", &mut attempts)?).await,
            }
        }
        Ok(())
    }
}
