//! A few places for costly work, which tenants take in turn.
//!
//! Only the head of each tenant's line waits for a place, so a tenant with much to do delays another
//! by one job at most.

use std::sync::Arc;

use arashi_engine::CpuAccount;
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

    /// A tenant that is over its CPU quota waits for that first, holding no place.
    pub async fn take(&self, line: &Line, account: &CpuAccount) -> Turn {
        let head = line.0.clone().lock_owned().await;
        account.catch_up().await;
        // Nothing closes the semaphore.
        Turn { _place: self.0.clone().acquire_owned().await.ok(), _head: head }
    }
}

#[cfg(test)]
mod tests {
    use std::{pin::pin, time::Duration};

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_newcomer_goes_before_another_tenants_backlog() {
        let (turns, busy, newcomer) = (Turns::new(1), Line::default(), Line::default());
        let account = CpuAccount::default();
        let running = turns.take(&busy, &account).await;
        let (mut backlog, mut first_job) = (pin!(turns.take(&busy, &account)), pin!(turns.take(&newcomer, &account)));
        assert!(backlog.as_mut().now_or_never().is_none() && first_job.as_mut().now_or_never().is_none());
        drop(running);
        assert!(backlog.as_mut().now_or_never().is_none());
        drop(first_job.await);
        backlog.await;
    }

    #[tokio::test]
    async fn a_tenant_in_debt_waits_and_holds_no_place() {
        let (turns, line, indebted) = (Turns::new(1), Line::default(), CpuAccount::default());
        indebted.set_limit(Some(1.0));
        indebted.charge(Duration::from_secs(3600));
        let mut waiting = pin!(turns.take(&line, &indebted));
        assert!(waiting.as_mut().now_or_never().is_none());
        turns.take(&Line::default(), &CpuAccount::default()).await;
        indebted.set_limit(None);
        waiting.await;
    }
}
