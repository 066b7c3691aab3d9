//! How many items to put in one call.
//!
//! It starts at one and doubles while calls are quick, so a slow bolt never meets its deadline and a
//! fast one gets batches large enough to make the call itself free.

use std::time::Duration;

const MAX_ITEMS: usize = 1 << 18;
const QUICK_CALL: Duration = Duration::from_millis(3);
const SLOW_CALL: Duration = Duration::from_millis(20);

/// If the output of one call keeps a subscriber busy for longer, it would hold up commits too.
const LONG_BLOCK: Duration = Duration::from_millis(250);

pub struct Appetite {
    items: usize,
    /// What the operator asks for, whatever else happens.
    pub least: usize,
    quick_call: Duration,
    slow_call: Duration,
}

impl Default for Appetite {
    fn default() -> Self {
        Self { items: 1, least: 1, quick_call: QUICK_CALL, slow_call: SLOW_CALL }
    }
}

impl Appetite {
    /// A round trip and the other side's `fsync` cost as much for one row as for thousands.
    pub fn remote() -> Self {
        Self { items: 1024, least: 1, quick_call: Duration::from_secs(1), slow_call: Duration::from_secs(3) }
    }

    pub fn items(&self) -> usize {
        self.items.max(self.least)
    }

    pub fn after_call(&mut self, offered: usize, consumed: usize, took: Duration) {
        if took > self.slow_call {
            self.items = consumed.div_ceil(2);
        } else if consumed < offered {
            self.items = consumed;
        } else if took < self.quick_call {
            self.items = self.items.max(2 * consumed).min(MAX_ITEMS);
        }
    }

    pub fn after_block(&mut self, lasted: Duration) {
        if lasted > LONG_BLOCK {
            self.items = self.items.div_ceil(4);
        }
    }

    pub fn halve(&mut self, offered: usize) {
        self.items = offered.div_ceil(2);
    }
}
