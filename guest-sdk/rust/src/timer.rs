//! Calling a bolt back at a time, for a key.

use std::{cell::RefCell, rc::Rc};

use crate::{
    Timestamp,
    transaction::{Changes, Cursor, Journal},
    wit::bolt,
};

/// What a [`Timer`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The time of day.
    Processing,
    /// The watermark.
    Event,
}

/// A call to [`Bolt::timer`](crate::Bolt::timer) that is due at some time. A key has at most one
/// timer with the same clock, time and tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timer {
    /// The clock that `at` is on.
    pub clock: Clock,
    /// When it is due.
    pub at: Timestamp,
    /// Tells apart timers with different purposes. 0 unless set.
    pub tag: u32,
}

impl Timer {
    /// Due when the time of day reaches `at`.
    pub fn processing(at: Timestamp) -> Self {
        Self { clock: Clock::Processing, at, tag: 0 }
    }

    /// Due when the watermark reaches `at`.
    pub fn event(at: Timestamp) -> Self {
        Self { clock: Clock::Event, at, tag: 0 }
    }

    /// The same time, with a tag.
    pub fn with_tag(self, tag: u32) -> Self {
        Self { tag, ..self }
    }

    pub(crate) fn from_wit(timer: bolt::Timer) -> Self {
        let clock = match timer.clock {
            bolt::Clock::Processing => Clock::Processing,
            bolt::Clock::Event => Clock::Event,
        };
        Self { clock, at: Timestamp::from_micros(timer.at), tag: timer.tag }
    }

    pub(crate) fn into_wit(self) -> bolt::Timer {
        let clock = match self.clock {
            Clock::Processing => bolt::Clock::Processing,
            Clock::Event => bolt::Clock::Event,
        };
        bolt::Timer { clock, at: self.at.as_micros(), tag: self.tag }
    }
}

/// The current key's timers, from [`Setup::timers`](crate::Setup::timers). They are stored with its state.
pub struct Timers(pub(crate) Rc<TimerWrites>);

impl Timers {
    /// Sets a timer, unless it is already set.
    #[track_caller]
    pub fn set(&self, timer: Timer) {
        self.write(timer, true);
    }

    /// Cancels a timer, if it is set.
    #[track_caller]
    pub fn cancel(&self, timer: Timer) {
        self.write(timer, false);
    }

    #[track_caller]
    fn write(&self, timer: Timer, set: bool) {
        let TimerWrites { cursor, changes } = &*self.0;
        let write = bolt::TimerWrite { key: cursor.key(), timer: timer.into_wit(), set };
        changes.borrow_mut().push(cursor.item.get(), write);
    }
}

pub(crate) struct TimerWrites {
    pub cursor: Rc<Cursor>,
    pub changes: RefCell<Changes<bolt::TimerWrite>>,
}

impl Journal for TimerWrites {
    fn undo(&self, item: u32) {
        self.changes.borrow_mut().undo(item);
    }

    fn end(&self, effects: &mut bolt::Effects) {
        effects.timers.extend(self.changes.borrow_mut().drain());
    }
}
