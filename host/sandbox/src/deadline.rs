//! The call deadline, which counts time on a core and time asleep, but not time waiting for a core.
//!
//! Waiting on other hosts is counted apart, against a longer limit.
//!
//! A call runs in slices, and yields its thread between them. The first slice is not measured, so
//! a short call reads no clock.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::Poll,
    time::{Duration, Instant},
};

use arashi_model::Limits;
use rustix::time::{ClockId, clock_gettime};

use crate::ticker::TICK;

/// Two, because the first tick may come at once.
pub const TICKS_PER_SLICE: u64 = 2;

/// Sleep is counted in naps. Whatever passes beyond `LONGEST_NAP` was spent waiting for a core.
const NAP: Duration = TICK.saturating_mul(TICKS_PER_SLICE as u32);
const LONGEST_NAP: Duration = NAP.saturating_add(Duration::from_millis(2));

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Overdue {
    #[error("ran past its call time of {0:?}; look for an endless loop or a long wait, or raise `limits.call-time`")]
    CallTime(Duration),
    #[error(
        "ran past its call time of {0:?}, the most for starting or describing; look for an endless loop or a long wait"
    )]
    Ceiling(Duration),
    #[error("waited on other hosts for over {0:?} in one call; send fewer requests, or raise `limits.wait-time`")]
    WaitTime(Duration),
}

/// One instance's deadline. Clones are handles for the code that pauses its calls.
#[derive(Clone)]
pub struct Deadline {
    call_time: Duration,
    wait_time: Duration,
    /// Holds whatever the topology asks for.
    ceiling: Duration,
    /// The call is pending because it was paused, not because it sleeps.
    paused: Arc<AtomicBool>,
    /// The call is pending because it waits on another host.
    waiting: Arc<AtomicBool>,
}

impl Deadline {
    pub fn new(Limits { call_time, wait_time, .. }: Limits, ceiling: Duration) -> Self {
        Self { call_time, wait_time, ceiling, paused: Arc::default(), waiting: Arc::default() }
    }

    pub fn lift_ceiling(&mut self) {
        self.ceiling = Duration::MAX;
    }

    /// Ends the slice, and lets other tasks run at no cost to the call.
    pub async fn pause(self) {
        self.paused.store(true, Relaxed);
        tokio::task::yield_now().await;
    }

    /// The time that this takes counts as waiting. It is dropped only together with the instance.
    pub async fn wait_for<T>(&self, answer: impl Future<Output = T>) -> T {
        self.waiting.store(true, Relaxed);
        let answer = answer.await;
        self.waiting.store(false, Relaxed);
        answer
    }

    pub async fn enforce<T>(&self, mut call: Pin<&mut impl Future<Output = T>>) -> Result<T, Overdue> {
        if let Poll::Ready(done) = poll_fn(|cx| Poll::Ready(call.as_mut().poll(cx))).await {
            return Ok(done);
        }
        let (mut spent, mut waited, wait_time) = (Duration::ZERO, Duration::ZERO, self.wait_time.min(self.ceiling));
        while spent < self.call_time.min(self.ceiling) {
            match self.paused.swap(false, Relaxed) {
                true => woken().await,
                false if self.waiting.load(Relaxed) => {
                    let (start, left) = (Instant::now(), wait_time.checked_sub(waited));
                    tokio::time::timeout(left.ok_or(Overdue::WaitTime(wait_time))?, woken()).await.ok();
                    waited += start.elapsed();
                }
                false => {
                    let napped = nap().await;
                    NAPPED.set(NAPPED.get() + napped);
                    spent += napped;
                }
            }
            let start = thread_cpu_time();
            if let Poll::Ready(done) = poll_fn(|cx| Poll::Ready(call.as_mut().poll(cx))).await {
                return Ok(done);
            }
            spent += thread_cpu_time().saturating_sub(start);
        }
        Err(if self.call_time < self.ceiling {
            Overdue::CallTime(self.call_time)
        } else {
            Overdue::Ceiling(self.ceiling)
        })
    }
}

/// Waits for this task's next wake-up, which the pending call has arranged.
async fn woken() {
    let mut is_woken = false;
    poll_fn(|_| if std::mem::replace(&mut is_woken, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

/// Waits until the call wakes or a nap is over, and returns the time to count.
async fn nap() -> Duration {
    let start = Instant::now();
    tokio::time::timeout(NAP, woken()).await.ok();
    start.elapsed().min(LONGEST_NAP)
}

thread_local! {
    /// How long the calls on this thread have slept.
    static NAPPED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// All the time that this thread has spent, counted as for a deadline.
pub fn thread_time() -> Duration {
    thread_cpu_time() + NAPPED.get()
}

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use super::*;

    fn deadline(call_millis: u64, wait_millis: u64) -> Deadline {
        let [call_time, wait_time] = [call_millis, wait_millis].map(Duration::from_millis);
        Deadline::new(Limits { call_time, wait_time, ..Limits::default() }, Duration::MAX)
    }

    #[tokio::test]
    async fn waiting_on_a_host_has_a_limit_of_its_own() {
        let (patient, hasty) = (deadline(20, 600_000), deadline(600_000, 20));
        let answer = || tokio::time::sleep(Duration::from_millis(100));
        assert!(patient.enforce(pin!(patient.wait_for(answer()))).await.is_ok());
        let endless = async {
            loop {
                hasty.wait_for(tokio::time::sleep(Duration::from_millis(5))).await;
            }
        };
        assert!(matches!(hasty.enforce::<()>(pin!(endless)).await, Err(Overdue::WaitTime(_))));
    }

    #[tokio::test]
    async fn a_spinner_and_a_sleeper_are_both_stopped() {
        let deadline = deadline(20, 0);
        let spinner = async {
            loop {
                deadline.clone().pause().await;
            }
        };
        assert!(deadline.enforce::<()>(pin!(spinner)).await.is_err());
        let overdue = deadline.enforce(pin!(tokio::time::sleep(Duration::from_secs(3600)))).await.unwrap_err();
        assert!(overdue.to_string().contains("call time of 20ms"));
    }

    #[tokio::test]
    async fn waiting_for_a_core_is_free() {
        let deadline = deadline(50, 0);
        let hog = || tokio::spawn(async { std::thread::sleep(Duration::from_millis(60)) });
        let call = async {
            for _ in 0..2 {
                hog();
                deadline.clone().pause().await;
                hog();
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            deadline.clone().pause().await;
        };
        assert!(deadline.enforce(pin!(call)).await.is_ok());
    }
}
