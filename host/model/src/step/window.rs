//! How a key's tuples are cut into windows, and what is done with each.

use super::{Aggregate, Join, Plugin};
use crate::{Field, Type};

/// The stream of a window by event time that carries the tuples that came too late.
pub const LATE_STREAM: &str = "late";

/// The longest window or gap: 100 years in microseconds, or as many tuples.
pub const MAX_WINDOW_LENGTH: i64 = 36_525 * 86_400 * 1_000_000;

/// The most windows that one tuple can be in.
pub const MAX_WINDOW_OVERLAP: i64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowSpec {
    pub measure: Measure,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Count,
    ProcessingTime,
    EventTime,
}

/// In tuples or in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Windows end at the multiples of `slide`. They tumble when it equals `length`.
    Sliding {
        length: i64,
        slide: i64,
    },
    Session {
        gap: i64,
    },
}

#[derive(Clone, Debug)]
pub enum WindowContent<E> {
    /// The bolt gets each window's tuples.
    Bolt(Plugin<E>),
    /// Emits the key, the window's bounds and the results.
    Aggregate(Aggregate<E>),
    /// Emits the key, the window's bounds and each side's other fields.
    Join(Join),
}

impl WindowSpec {
    /// Says what is wrong, if it is no window.
    pub fn check(self) -> Result<(), String> {
        let (length, slide) = match self.extent {
            Extent::Sliding { length, slide } => (length, slide),
            Extent::Session { .. } if self.measure == Measure::Count => {
                return Err("a session ends after a gap in time, so it cannot be a number of tuples".into());
            }
            Extent::Session { gap } => (gap, gap),
        };
        if length <= 0 || slide <= 0 {
            Err("a window's length, slide and gap must be more than zero".into())
        } else if length > MAX_WINDOW_LENGTH {
            Err("a window can be at most 100 years long".into())
        } else if slide > length {
            Err("the slide is longer than the window, so the tuples between windows would be lost".into())
        } else if length / slide > MAX_WINDOW_OVERLAP {
            Err(format!("each tuple would be in more than {MAX_WINDOW_OVERLAP} windows; use a longer slide"))
        } else {
            Ok(())
        }
    }

    pub fn tumbles(self) -> bool {
        matches!(self.extent, Extent::Sliding { length, slide } if length == slide)
    }

    /// Whether it can keep accumulators in place of tuples.
    pub fn is_incremental<E>(self, aggregate: &Aggregate<E>) -> bool {
        self.tumbles() || aggregate.merges()
    }

    pub fn bounds(self) -> [Field; 2] {
        let ty = if self.measure == Measure::Count { Type::Int } else { Type::Timestamp };
        [Field::new("window_start", ty), Field::new("window_end", ty)]
    }

    pub(super) fn layout(self) -> String {
        let measure = match self.measure {
            Measure::Count => "count",
            Measure::ProcessingTime => "processing",
            Measure::EventTime => "event",
        };
        match self.extent {
            Extent::Sliding { length, slide } => format!("{measure} {length} {slide};"),
            Extent::Session { gap } => format!("{measure} {gap};"),
        }
    }
}
