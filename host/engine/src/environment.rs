//! What a topology is given by whoever runs it.

use std::sync::Arc;

use arashi_model::{Clock, Fault, Log, LogOutlet, MemoryBudget, Store};
use tokio::time::{Instant, sleep_until};

use crate::{CpuShare, counters::Counter};

/// Takes dead letters after their commit, each a line of JSON with no line break.
/// After a crash, the last of them may come again.
pub trait DeadLetterOutlet: Send + Sync {
    fn write(&self, letters: &[Vec<u8>]) -> Result<(), Fault>;
}

#[derive(Clone)]
pub struct Environment {
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    pub dead_letters: Option<Arc<dyn DeadLetterOutlet>>,
    pub logs: Option<Arc<dyn LogOutlet>>,
    pub memory: Arc<MemoryBudget>,
    /// With none, its tasks run on the tokio runtime that starts it.
    pub cpu: Option<CpuShare>,
}

impl Environment {
    /// With no limits and no outlets.
    pub fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>) -> Self {
        Self { store, clock, dead_letters: None, logs: None, memory: Arc::default(), cpu: None }
    }

    pub(crate) fn log(&self, component: &str) -> Log {
        Log::new(component).to(self.logs.clone())
    }

    pub(crate) async fn sleep_until(&self, until: Instant) {
        match &self.cpu {
            Some(cpu) => cpu.sleep_until(until).await,
            None => sleep_until(until).await,
        }
    }

    pub(crate) fn on_own_cpu<F>(
        &self,
        work: F,
        nanoseconds: Option<Arc<Counter>>,
    ) -> impl Future<Output = F::Output> + use<F>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let cpu = self.cpu.clone();
        async move {
            match cpu {
                Some(cpu) => cpu.run_counted(work, nanoseconds).await,
                None => work.await,
            }
        }
    }
}
