//! The CPU time that one tenant has used, and may use.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A tenant that has been idle may run unhindered for about this much of the clock.
const BURST: Duration = Duration::from_millis(100);

/// So that work under the smallest quota can still be stopped promptly.
const LEAST_LIMIT: f64 = 0.01;

#[derive(Default)]
pub struct CpuAccount(Mutex<Balance>);

#[derive(Default)]
struct Balance {
    used: Duration,
    cores: Option<f64>,
    /// When its quota will have earned all that it has used.
    paid_up_at: Option<Instant>,
}

impl CpuAccount {
    pub fn set_limit(&self, cores: Option<f64>) {
        let balance = &mut *self.0.lock();
        (balance.cores, balance.paid_up_at) = (cores.map(|cores| cores.max(LEAST_LIMIT)), None);
    }

    /// Changes the limit and forgives no debt, for a quota that is divided anew all the time.
    pub fn set_share(&self, cores: f64) {
        let (balance, cores, now) = (&mut *self.0.lock(), cores.max(LEAST_LIMIT), Instant::now());
        if let Some((at, old)) = balance.paid_up_at.filter(|&at| at > now).zip(balance.cores) {
            balance.paid_up_at = Some(now + (at - now).mul_f64(old / cores));
        }
        balance.cores = Some(cores);
    }

    pub fn used(&self) -> Duration {
        self.0.lock().used
    }

    /// Whether it has lately been using all of its quota.
    pub fn is_throttled(&self) -> bool {
        self.0.lock().paid_up_at.is_some_and(|at| at + BURST / 4 > Instant::now())
    }

    pub fn charge(&self, time: Duration) {
        let balance = &mut *self.0.lock();
        balance.used += time;
        balance.paid_up_at = balance.cores.map(|cores| {
            let earliest = Instant::now() - BURST;
            balance.paid_up_at.map_or(earliest, |at| at.max(earliest)) + time.div_f64(cores)
        });
    }

    /// For work outside the cores, which is charged afterwards: waits until what it owes now is paid.
    /// Later debts are not waited for, or tasks that use all of the quota would hold that work back for ever.
    pub async fn catch_up(&self) {
        let Some(owed_until) = self.held_until() else { return };
        // In naps, as the limit may be changed.
        while let Some(until) = self.held_until().map(|at| at.min(owed_until)).filter(|&at| at > Instant::now()) {
            tokio::time::sleep(BURST.min(until.saturating_duration_since(Instant::now()))).await;
        }
    }

    /// When it may run again, if it may not now.
    pub(super) fn held_until(&self) -> Option<Instant> {
        self.0.lock().paid_up_at.filter(|&at| at > Instant::now())
    }
}
