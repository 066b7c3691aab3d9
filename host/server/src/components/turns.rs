//! A few places for costly work, which tenants take in turn.
//!
//! Only the head of each tenant's line waits for a place, so a tenant with much to do delays another
//! by one job at most.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

pub struct Turns(Arc<Semaphore>);

/// One tenant's jobs.
#[derive(Default)]
pub struct Line(Arc<Mutex<()>>);

pub struct Turn {
    _place: Option<OwnedSemaphorePermit>,
    _head: OwnedMutexGuard<()>,
}

impl Turns {
    pub fn new(places: usize) -> Self {
        Self(Arc::new(Semaphore::new(places)))
    }

    pub async fn take(&self, line: &Line) -> Turn {
        let head = line.0.clone().lock_owned().await;
        // Nothing closes the semaphore.
        Turn { _place: self.0.clone().acquire_owned().await.ok(), _head: head }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_newcomer_goes_before_another_tenants_backlog() {
        let (turns, busy, newcomer) = (Turns::new(1), Line::default(), Line::default());
        let running = turns.take(&busy).await;
        let (mut backlog, mut first_job) = (pin!(turns.take(&busy)), pin!(turns.take(&newcomer)));
        assert!(backlog.as_mut().now_or_never().is_none() && first_job.as_mut().now_or_never().is_none());
        drop(running);
        assert!(backlog.as_mut().now_or_never().is_none());
        drop(first_job.await);
        backlog.await;
    }
}
