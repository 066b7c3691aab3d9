//! How far one key's windows have got.

use super::stored::stored;
use crate::cells::Cell;

/// Its times are positions in a window by count.
pub struct Progress {
    /// The next position in a window by count.
    pub count: i64,
    /// When there is next something to close: none if the key has no panes.
    pub due: Option<i64>,
    /// Nothing may be added before this any more.
    pub sealed: i64,
    /// The timer that is set.
    pub timer: Option<i64>,
    pub stacks: Option<Stacks>,
    pub session: Option<Session>,
}

stored!(Progress { count, due, sealed, timer, stacks, session });

impl Progress {
    pub const FRESH: Self = Self { count: 0, due: None, sealed: i64::MIN, timer: None, stacks: None, session: None };
}

/// See [`super::sliding`].
pub struct Stacks {
    pub split: i64,
    /// Each pane from here to `split` is merged with those that follow it, up to `split`.
    pub front_from: i64,
    /// The panes from `split` to `back_end`, merged.
    pub back: Option<Cell>,
    pub back_end: i64,
}

stored!(Stacks { split, front_from, back, back_end });

impl Stacks {
    pub fn split_at(split: i64) -> Self {
        Self { split, front_from: split, back: None, back_end: split }
    }
}

/// The panes so far of a session that goes on.
pub struct Session {
    pub start: i64,
    /// Where its tuples that are still stored begin, and their size.
    pub stored_from: i64,
    pub bytes: usize,
    pub accumulator: Option<Cell>,
    /// Why it will have no result.
    pub failure: Option<String>,
}

stored!(Session { start, stored_from, bytes, accumulator, failure });
