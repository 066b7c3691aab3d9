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

pub struct Appetite(usize);

impl Default for Appetite {
    fn default() -> Self {
        Self(1)
    }
}

impl Appetite {
    pub fn items(&self) -> usize {
        self.0
    }

    pub fn after_call(&mut self, offered: usize, consumed: usize, took: Duration) {
        if took > SLOW_CALL {
            self.0 = consumed.div_ceil(2);
        } else if consumed < offered {
            self.0 = consumed;
        } else if took < QUICK_CALL {
            self.0 = self.0.max(2 * consumed).min(MAX_ITEMS);
        }
    }

    pub fn after_block(&mut self, lasted: Duration) {
        if lasted > LONG_BLOCK {
            self.0 = self.0.div_ceil(4);
        }
    }

    pub fn halve(&mut self, offered: usize) {
        self.0 = offered.div_ceil(2);
    }
}
