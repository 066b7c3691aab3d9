//! `window:`, on a bolt or as a step.

use arashi_model::{
    micros,
    step::{Extent, Measure, WindowSpec},
};

use super::{
    keys,
    reader::{Item, Reader},
};
use crate::report::{At, Checked};

pub const CLOCKS: [(&str, Measure); 2] = [("event", Measure::EventTime), ("processing", Measure::ProcessingTime)];

#[derive(Clone, Copy)]
pub struct Window {
    extent: Extent,
    /// None for a window of time that names no clock.
    measure: Option<Measure>,
}

impl Window {
    pub fn with_default(self, clock: Measure) -> WindowSpec {
        WindowSpec { measure: self.measure.unwrap_or(clock), extent: self.extent }
    }
}

/// In tuples or in microseconds.
#[derive(Clone, Copy)]
struct Amount {
    size: i64,
    is_count: bool,
}

impl Reader<'_> {
    pub(super) fn window(&mut self, item: Item) -> Checked<At<Window>> {
        let mapping = self.mapping(item, &keys::WINDOW)?;
        let [length, slide, gap] = ["length", "slide", "gap"].map(|key| mapping.optional(key, |it| self.amount(it)));
        let clock = mapping.optional("time", |item| self.choice(item, &CLOCKS));
        let (extent, is_count) = match (length?, slide?, gap?) {
            (Some(length), Some(slide), None) if length.is_count != slide.is_count => {
                let help = "give both as durations, such as `30s`, or both as numbers of tuples";
                return Err(self.problems.add(slide.span, "`length` and `slide` are in different units", help));
            }
            (Some(length), slide, None) => {
                (Extent::Sliding { length: length.size, slide: slide.unwrap_or(length).size }, length.is_count)
            }
            (None, None, Some(gap)) => (Extent::Session { gap: gap.size }, gap.is_count),
            _ => {
                let help = "write `length`, with a `slide` if windows overlap; or `gap` alone, for sessions";
                return Err(self.problems.add(item.key.span, "a window needs either a `length` or a `gap`", help));
            }
        };
        let measure = match clock? {
            Some(clock) if is_count => {
                let help = "remove `time`, or give the window's size a unit, as in `30s`";
                return Err(self.problems.add(clock.span, "this window counts tuples, so it has no clock", help));
            }
            None if is_count => Some(Measure::Count),
            clock => clock.map(|clock| clock.value),
        };
        let window = Window { extent, measure };
        let checked = window.with_default(Measure::ProcessingTime).check();
        checked.map_err(|message| self.problems.add_plain(item.key.span, message))?;
        Ok(item.key.span.of(window))
    }

    fn amount(&mut self, item: Item) -> Checked<At<Amount>> {
        let is_count = self.scalar(item, "a duration or a number of tuples")?.text.parse::<f64>().is_ok();
        let size = if is_count { self.count(item, keys::WINDOW_TUPLES)? as i64 } else { micros(self.duration(item)?) };
        Ok(item.yaml.span.of(Amount { size, is_count }))
    }
}
