//! Time, as microseconds since 1970.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The processing-time clock. Waiting is always done on tokio's clock, which tests can pause.
pub trait Clock: Send + Sync {
    fn now(&self) -> i64;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, micros)
    }
}

pub fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TimeDomain {
    Processing,
    Event,
}

/// Fires once the clock, or the watermark, reaches `at`. A key has each timer at most once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer {
    pub domain: TimeDomain,
    pub at: i64,
    /// Plugins' tags have 32 bits, which leaves the rest to the operators that wrap them.
    pub tag: u64,
}
