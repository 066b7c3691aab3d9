//! The steps of a commit that the leader has asked of this member.

use std::collections::VecDeque;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Duty {
    /// Send the snapshots of all its tasks.
    Gather,
    /// Every member has done so.
    Thaw,
    /// The commit is durable.
    CatchUp { version: u64 },
}

/// There are never more than three, since the leader waits for each `Gather`.
#[derive(Default)]
pub struct Duties {
    unfinished: Mutex<VecDeque<Duty>>,
    bell: Notify,
}

impl Duties {
    pub fn add(&self, duty: Duty) {
        self.unfinished.lock().push_back(duty);
        self.bell.notify_one();
    }

    /// It stays the next until it is finished.
    pub async fn next(&self) -> Duty {
        loop {
            if let Some(duty) = self.unfinished.lock().front().copied() {
                return duty;
            }
            self.bell.notified().await;
        }
    }

    pub fn finish(&self) {
        self.unfinished.lock().pop_front();
    }

    pub fn are_done(&self) -> bool {
        self.unfinished.lock().is_empty()
    }
}
