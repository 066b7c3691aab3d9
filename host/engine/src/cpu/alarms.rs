//! Short sleeps, timed by the cores' own idle threads.
//!
//! Tokio's timers ring up to two milliseconds late, and by way of another thread. A spout that looks
//! for input every 100 µs would add all of that to the latency of its tuples.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    task::{Poll, Waker},
    time::{Duration, Instant},
};

use super::CpuShare;

/// Longer sleeps are left to tokio. An alarm is never cancelled, so this also bounds how many there are.
const SHORT_SLEEP: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Alarms {
    wakers: BTreeMap<(Instant, u64), Waker>,
    /// Tells apart alarms for one instant.
    serial: u64,
    /// When an idle thread will wake by itself. One is enough, however many are idle.
    watched: Option<Instant>,
}

impl Alarms {
    fn set(&mut self, at: Instant, waker: Waker) {
        self.serial += 1;
        self.wakers.insert((at, self.serial), waker);
    }

    pub fn take_due(&mut self) -> Option<Waker> {
        self.wakers.first_entry().filter(|first| first.key().0 <= Instant::now()).map(|first| first.remove())
    }

    /// The next alarm, unless a thread will wake in time for it.
    pub fn unwatched(&self) -> Option<Instant> {
        let &(first, _) = self.wakers.keys().next()?;
        self.watched.is_none_or(|watched| first < watched).then_some(first)
    }

    /// For a thread that is about to sleep: when it has to wake.
    pub fn watch(&mut self) -> Option<Instant> {
        self.unwatched().inspect(|&first| self.watched = Some(first))
    }

    pub fn stop_watching(&mut self, alarm: Option<Instant>) {
        self.watched.take_if(|watched| Some(*watched) == alarm);
    }
}

impl CpuShare {
    /// Only for work that runs on these cores, whose thread looks at the alarms after each turn.
    pub(crate) async fn sleep_until(&self, until: tokio::time::Instant) {
        let at = until.into_std();
        if at > Instant::now() + SHORT_SLEEP {
            return tokio::time::sleep_until(until).await;
        }
        let mut is_set = false;
        poll_fn(|context| {
            if at <= Instant::now() {
                return Poll::Ready(());
            }
            if !std::mem::replace(&mut is_set, true) {
                self.cores.0.0.queues.lock().alarms.set(at, context.waker().clone());
            }
            Poll::Pending
        })
        .await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::{runtime::Builder, task::JoinSet};

    use super::{super::Cores, *};

    #[test]
    fn short_sleeps_all_end_and_never_early_without_tokios_timers() {
        let runtime = Builder::new_current_thread().build().unwrap();
        let share = Cores::new(3, "test", runtime.handle()).unwrap().share(Arc::default());
        let sleep_often = async |share: CpuShare, micros| {
            for _ in 0..50 {
                let until = tokio::time::Instant::now() + Duration::from_micros(micros);
                share.sleep_until(until).await;
                assert!(tokio::time::Instant::now() >= until);
            }
        };
        runtime.block_on(async {
            let sleepers = [0, 30, 30, 200, 1500].map(|micros| (share.clone(), sleep_often(share.clone(), micros)));
            JoinSet::from_iter(sleepers.map(|(share, sleeps)| async move { share.run(sleeps).await })).join_all().await;
        });
    }
}
