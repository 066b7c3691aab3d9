//! How many requests a tenant may make, and have open at once.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::ApiError;

/// Well under the server's connections, so that no tenant can take them all.
const MAX_OPEN_REQUESTS: usize = 128;
const MAX_OPEN_CHANGES: usize = 32;
/// In a cluster, the requests that wait for a topology to have a node again.
const MAX_OPEN_WAITS: usize = 64;
const MAX_OPEN_STREAMS: usize = 16;
/// Enough for a pair of Prometheus servers.
const MAX_OPEN_SCRAPES: usize = 2;

pub struct Traffic {
    allowance: Mutex<Allowance>,
    pub(super) requests: AtomicU64,
    pub(super) refused: AtomicU64,
    pub open_requests: Places,
    pub open_changes: Places,
    pub open_waits: Places,
    pub open_streams: Places,
    pub open_scrapes: Places,
}

/// A token bucket that holds one second's requests.
struct Allowance {
    left: f64,
    at: Instant,
    /// This node's part of the quota.
    share: f64,
}

pub struct Places {
    free: Arc<Semaphore>,
    most: usize,
    what: &'static str,
}

impl Traffic {
    pub(super) fn new() -> Self {
        Self {
            allowance: Mutex::new(Allowance { left: f64::INFINITY, at: Instant::now(), share: 1.0 }),
            requests: AtomicU64::default(),
            refused: AtomicU64::default(),
            open_requests: Places::new(MAX_OPEN_REQUESTS, "requests"),
            open_changes: Places::new(MAX_OPEN_CHANGES, "changes"),
            open_waits: Places::new(MAX_OPEN_WAITS, "waits"),
            open_streams: Places::new(MAX_OPEN_STREAMS, "streams"),
            open_scrapes: Places::new(MAX_OPEN_SCRAPES, "scrapes"),
        }
    }

    pub(super) fn set_share(&self, share: f64) {
        self.allowance.lock().share = share;
    }

    /// Counts a request, and refuses it if it is over the quota.
    pub fn count(&self, per_second: Option<u64>) -> Result<(), ApiError> {
        self.requests.fetch_add(1, Relaxed);
        match per_second {
            Some(quota) if !self.allowance.lock().spend(quota as f64, Instant::now()) => {
                self.refused.fetch_add(1, Relaxed);
                let message = format!("the tenant is over its request quota of {quota} a second; try again later");
                Err(ApiError::too_many(message).with("quota", "requests_per_second"))
            }
            _ => Ok(()),
        }
    }
}

impl Allowance {
    fn spend(&mut self, quota: f64, now: Instant) -> bool {
        let per_second = quota * self.share;
        // Under a share of less than one a second, a request must still be saved up for.
        let most = per_second.max(quota.min(1.0));
        self.left = most.min(self.left + now.duration_since(self.at).as_secs_f64() * per_second);
        self.at = now;
        let is_enough = self.left >= 1.0;
        if is_enough {
            self.left -= 1.0;
        }
        is_enough
    }
}

impl Places {
    fn new(most: usize, what: &'static str) -> Self {
        Self { free: Arc::new(Semaphore::new(most)), most, what }
    }

    pub fn take(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        self.free.clone().try_acquire_owned().map_err(|_| {
            ApiError::too_many(format!("the tenant has {} {} open; try again when one ends", self.most, self.what))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_burst_is_one_second_of_the_quota_however_long_the_rest() {
        let start = Instant::now();
        let mut allowance = Allowance { left: f64::INFINITY, at: start, share: 1.0 };
        let mut admitted = |ms| (0..100).filter(|_| allowance.spend(8.0, start + Duration::from_millis(ms))).count();
        assert_eq!([0, 250, 250, 60_000].map(&mut admitted), [8, 2, 0, 8]);
    }
}
