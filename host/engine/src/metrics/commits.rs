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
    pub fn on_work(&mut self) {
        self.next.get_or_insert_with(Instant::now);
    }

    pub fn on_begun(&mut self) {
        self.committing = self.next.take();
    }

    /// With no time, it had nothing to write.
    pub fn on_done(&mut self, took: Option<Duration>) {
        self.committing = None;
        took.inspect(|took| self.seconds.observe(took.as_secs_f64(), 1));
    }

    pub fn age(&self) -> Duration {
        self.committing.or(self.next).map_or(Duration::ZERO, |since| since.elapsed())
    }
}
