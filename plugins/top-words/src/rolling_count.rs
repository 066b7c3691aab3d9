use std::{num::NonZeroU32, time::Duration};

use arashi_sdk::prelude::*;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Config {
    slot_seconds: NonZeroU32,
    /// How many of the newest slots a count covers.
    slots: NonZeroU32,
}

#[derive(Tuple)]
pub struct Word<'a> {
    #[tuple(key)]
    word: &'a str,
}

#[derive(Tuple)]
struct Report<'a> {
    until: Timestamp,
    word: &'a str,
    count: i64,
}

/// Reports each word's count at the end of every slot of event time, until it has reported a zero.
pub struct RollingCount {
    slot: Duration,
    span: Duration,
    /// The word's count in each slot, under the slot's end.
    slots: MapState<Timestamp, i64>,
    timers: Timers,
    reports: Stream<Report<'static>>,
}

impl Bolt for RollingCount {
    type Input<'a> = Word<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let config: Config = setup.config()?;
        let slot = Duration::from_secs(config.slot_seconds.get().into());
        let span = slot.saturating_mul(config.slots.get());
        Ok(Self { slot, span, slots: setup.map("slots"), timers: setup.timers(), reports: setup.stream("default") })
    }

    fn execute(&mut self, _: Word, cx: &Context) -> Result {
        let time = cx.event_time().ok_or_else(|| Error::fatal("its input needs an `event-time`"))?;
        // A late word's slot may have been reported, so it counts in the oldest slot that is still open.
        let end = self.end_of_slot(time.max(cx.watermark().unwrap_or(time)));
        self.slots.insert(end, self.slots.get(end).unwrap_or(0) + 1);
        self.timers.set(Timer::event(end));
        Ok(())
    }

    fn timer(&mut self, timer: Timer, cx: &Context) -> Result {
        for (end, _) in self.slots.range(..=timer.at - self.span) {
            self.slots.remove(end);
        }
        let count = self.slots.range(..=timer.at).map(|(_, count)| count).sum();
        self.reports.emit(Report { until: timer.at, word: cx.key()?, count });
        if count > 0 {
            self.timers.set(Timer::event(timer.at + self.slot));
        }
        Ok(())
    }
}

impl RollingCount {
    fn end_of_slot(&self, time: Timestamp) -> Timestamp {
        let seconds = time.as_secs();
        Timestamp::from_secs(seconds - seconds.rem_euclid(self.slot.as_secs() as i64)) + self.slot
    }
}
