//! Event time: where watermarks start, how they meet, and what holds them back.

mod delay;
mod inputs;
mod stamper;

use serde::{Deserialize, Serialize};

pub use self::{
    delay::Delay,
    inputs::InputProgress,
    stamper::{Newest, Stamper},
};

/// How far event time has got in a partition, a lane or a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// Rows older than this are late.
    pub watermark: Option<i64>,
    /// It has nothing to say for now, so it holds nobody back.
    pub is_idle: bool,
    /// Its input is over, and it has sent all that was waiting on it.
    pub has_ended: bool,
}

impl Mark {
    pub fn at(watermark: Option<i64>) -> Self {
        Self { watermark, ..Self::default() }
    }

    /// The slowest of those that are not idle. When all are, nothing is left to wait for: the fastest.
    pub fn meet(marks: impl Iterator<Item = Self> + Clone) -> Self {
        match marks.clone().filter(|mark| !mark.is_idle).map(|mark| mark.watermark).min() {
            Some(watermark) => Self::at(watermark),
            None => Self { watermark: marks.filter_map(|mark| mark.watermark).max(), is_idle: true, has_ended: false },
        }
    }

    /// The same, but no later than `limit`.
    pub fn held_to(self, limit: Option<i64>) -> Self {
        if limit < self.watermark { Self::at(limit) } else { self }
    }
}
