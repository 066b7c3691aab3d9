//! The clock that plugins and timers see in a test. It moves only as far as the test says.

use std::time::Duration;

use arashi_model::{Clock, micros};
use parking_lot::Mutex;
use tokio::{runtime::Handle, time::Instant};

pub struct VirtualClock {
    /// The one whose time is paused. The clock is read on other threads too.
    runtime: Handle,
    stretch: Mutex<Stretch>,
}

/// The clock runs from `from`, as of `since`, and stops at `to`.
struct Stretch {
    since: Instant,
    from: i64,
    to: i64,
}

impl VirtualClock {
    pub fn new(start: i64) -> Self {
        let stretch = Stretch { since: Instant::now(), from: start, to: start };
        Self { runtime: Handle::current(), stretch: Mutex::new(stretch) }
    }

    pub fn let_pass(&self, time: Duration) {
        let mut stretch = self.stretch.lock();
        *stretch = Stretch { since: Instant::now(), from: stretch.to, to: stretch.to.saturating_add(micros(time)) };
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> i64 {
        let (_on_paused_time, stretch) = (self.runtime.enter(), self.stretch.lock());
        stretch.from.saturating_add(micros(stretch.since.elapsed())).min(stretch.to)
    }
}
