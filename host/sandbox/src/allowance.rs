//! What the plugins of one topology may use to say what they are, before any of its tasks exists.

use std::{panic::resume_unwind, sync::Arc, thread, time::Duration};

use arashi_model::{Fault, MemoryBudget};
use parking_lot::Mutex;

use crate::deadline::thread_time;

/// For each call, whatever `limits.call-time` says.
pub const MAX_ANSWER_TIME: Duration = Duration::from_secs(5);
/// For all of them together. It is looked at before each question.
const MAX_TOTAL_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Allowance {
    pub(crate) memory: Arc<MemoryBudget>,
    spent: Mutex<Duration>,
}

impl Allowance {
    pub fn new(memory: Arc<MemoryBudget>) -> Self {
        Self { memory, spent: Mutex::default() }
    }

    /// Time on a core, and time asleep.
    pub fn spent(&self) -> Duration {
        *self.spent.lock()
    }

    /// Runs on a thread of its own, so that the caller may be inside a runtime or have none.
    pub(crate) fn ask<T: Send, E: Send + From<Fault>>(
        &self,
        question: impl Future<Output = Result<T, E>> + Send,
    ) -> Result<T, E> {
        if self.spent() >= MAX_TOTAL_TIME {
            let reason =
                format!("the topology's plugins have used up their {MAX_TOTAL_TIME:?} for describing themselves");
            return Err(Fault::fatal(format!("it was not asked, as {reason}")).into());
        }
        let cannot_start = |error| Fault::unavailable(format!("cannot start a thread for the plugin: {error}"));
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(cannot_start)?;
            let answer = runtime.block_on(question);
            *self.spent.lock() += thread_time();
            answer
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().spawn_scoped(scope, run).map_err(cannot_start)?;
            thread.join().unwrap_or_else(|panic| resume_unwind(panic))
        })
    }
}
