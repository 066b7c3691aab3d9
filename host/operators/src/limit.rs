//! Bounds on what cannot be paged: the rows that come of one tuple, one group or one window.

use arashi_model::{Batch, Fault};

/// The most that a step emits for something that it cannot split.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// Charged for each row on top of its values, because a row may have none.
pub const ROW_BYTES: usize = 4;

pub fn size(batch: &Batch) -> usize {
    batch.bytes() + batch.rows * ROW_BYTES
}

/// `what` gives too much, and `remedy` says how to make it give less.
pub fn too_large(what: &str, remedy: &str) -> Fault {
    Fault::invalid(format!("{what} would be more than {} MiB; {remedy}", MAX_OUTPUT_BYTES >> 20))
}
