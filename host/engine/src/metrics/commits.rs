//! How long commits take, and how long work waits for one.

use std::time::Duration;

use arashi_model::Histogram;
use tokio::time::Instant;

#[derive(Default)]
pub struct CommitMeter {
    pub seconds: Histogram,
    /// When the oldest work was done: of the commit under way, and of the next.
    committing: Option<Instant>,
    next: Option<Instant>,
}

impl CommitMeter {
    pub fn on_first_work(&mut self) {
        self.next = Some(Instant::now());
    }

    pub fn on_begun(&mut self) {
        self.committing = self.next.take();
    }

    /// With no time, it had nothing to write.
    pub fn on_done(&mut self, took: Option<Duration>) {
        self.committing = None;
        took.inspect(|took| self.seconds.observe(took.as_secs_f64(), 1));
    }

    /// Work may be noted just after a commit that covers it has begun, so `is_dirty` has the last word.
    pub fn age(&self, is_dirty: bool) -> Duration {
        self.committing.or(self.next.filter(|_| is_dirty)).map_or(Duration::ZERO, |since| since.elapsed())
    }
}
