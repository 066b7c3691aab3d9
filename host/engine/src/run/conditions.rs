//! States that any task can be in, and that others act on while at least one is.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// It has not opened yet. Nothing is read or committed, so a topology that cannot start leaves no trace.
    Starting,
    /// It has filled memory that only a commit frees: commit now, and start no new work meanwhile.
    Pressed,
    /// It cannot slow its senders, or has old output to deliver first: the spouts must wait.
    Swamped,
    /// It holds tuples.
    Holding,
    /// It has rows of an epoch that is not complete.
    Stashing,
    /// It is a spout that may read more.
    Reading,
}

impl Condition {
    pub const ALL: [Self; CONDITIONS] =
        [Self::Starting, Self::Pressed, Self::Swamped, Self::Holding, Self::Stashing, Self::Reading];
}

pub const CONDITIONS: usize = Condition::Reading as usize + 1;

/// How many tasks are in each. Another member counts as one task.
#[derive(Default)]
pub struct Conditions([AtomicUsize; CONDITIONS]);

/// Which of them one task is in.
#[derive(Default)]
pub struct OwnConditions([bool; CONDITIONS]);

impl Conditions {
    pub fn count(&self, condition: Condition) -> usize {
        self.0[condition as usize].load(SeqCst)
    }

    /// Returns the new count, if it changed.
    pub fn set(&self, own: &mut OwnConditions, condition: Condition, holds: bool) -> Option<usize> {
        let count = &self.0[condition as usize];
        let is_change = std::mem::replace(&mut own.0[condition as usize], holds) != holds;
        is_change.then(|| if holds { count.fetch_add(1, SeqCst) + 1 } else { count.fetch_sub(1, SeqCst) - 1 })
    }
}
