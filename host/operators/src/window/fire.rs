//! Closes the windows of the keys whose timers are due, and emits them.
//!
//! The steps of a call are worked out first and change nothing. The content then takes as many of
//! their windows as it will, and only the steps up to there are written.

use std::ops::Range;

use arashi_model::{
    Anchors, Call, Effects, Fault, FaultKind, Keyed, Timer, Value, json,
    step::{Extent, Measure},
};

use super::{
    Windowing,
    close::{Closed, Closer},
    content::Ready,
    progress::{END_OF_INPUT, Progress, Recorder},
    shelf::{self, ENTRY_BYTES, Shelf, Write},
    sliding::PANES_PER_SLIDE,
};
use crate::blame::Blame;

const MAX_WINDOWS_PER_KEY: usize = 4096;
const MAX_READ_AHEAD: usize = 256;

struct Step {
    item: u32,
    /// Where it leaves its key.
    progress: Progress,
    writes: Vec<Write>,
    closed: Option<Closed>,
}

impl Windowing {
    /// How far time has got, for windows that go by it.
    pub(super) fn clock(&self, call: &Call<'_>) -> Option<i64> {
        if self.spec.measure == Measure::EventTime { call.watermark } else { Some(call.now) }
    }

    pub(super) async fn fire(&mut self, timers: &[Timer], keyed: Keyed<'_>, call: Call<'_>) -> Result<Effects, Fault> {
        loop {
            let steps = self.steps(timers, keyed, &call).await?;
            let items: Vec<_> = steps.iter().filter(|step| step.closed.is_some()).map(|step| step.item).collect();
            let fired = self.emit(steps, keyed, call).await;
            let trouble = match &fired {
                Ok(effects) => effects.failures.first().map(|(_, fault)| fault),
                Err(fault) => Some(fault),
            };
            let Some(trouble) = trouble else {
                self.windows_per_key = MAX_WINDOWS_PER_KEY.min(self.windows_per_key * 2);
                return fired;
            };
            // A failure is reported against a timer, which must then stand for one window alone.
            self.windows_per_key = 1;
            if !Blame::LastAttempt.settles(trouble) || items.is_sorted_by(|a, b| a < b) {
                return fired;
            }
            if trouble.kind == FaultKind::Crashed {
                self.content.reopen().await?;
            }
        }
    }

    /// About how many panes it takes to close the windows that follow a key's next one.
    fn read_ahead(&self, progress: &Progress, clock: i64) -> usize {
        let (Extent::Sliding { slide: spacing, .. } | Extent::Session { gap: spacing }) = self.spec.extent;
        let overdue = progress.due.map_or(0, |due| clock.saturating_sub(due).max(0) / spacing);
        PANES_PER_SLIDE * (overdue as usize).min(self.windows_per_key - 1).min(MAX_READ_AHEAD)
    }

    async fn steps(&mut self, timers: &[Timer], keyed: Keyed<'_>, call: &Call<'_>) -> Result<Vec<Step>, Fault> {
        let (mut steps, mut work, now) = (Vec::new(), 0, self.clock(call));
        for (item, (timer, &key)) in (0..).zip(timers.iter().zip(&keyed.keys.indices)) {
            let mut progress = Progress::read(&keyed.keys.values[self.first_state], key)?;
            let clock = match self.spec.measure {
                Measure::Count if timer.at == END_OF_INPUT => {
                    progress.count = progress.due.unwrap_or(progress.count);
                    progress.count
                }
                Measure::Count => progress.count,
                Measure::ProcessingTime | Measure::EventTime => timer.at.max(now.unwrap_or(timer.at)),
            };
            let mut shelf = Shelf::new(keyed, self.first_state, key);
            (shelf.newest, shelf.read_ahead) = (progress.newest, self.read_ahead(&progress, clock));
            let (folder, blame) = (self.content.incremental(), Blame::of_timers(call));
            let mut closer = Closer { shelf, progress, folder, blame };
            let mut windows = 0;
            loop {
                let due = |closer: &Closer| closer.progress.due.filter(|&due| due <= clock);
                let closed = match due(&closer) {
                    Some(due) => closer.step(self.spec.extent, due, clock).await?,
                    None => None,
                };
                windows += usize::from(closed.is_some());
                let progress = closer.progress.clone();
                work += std::mem::take(&mut closer.shelf.work) + ENTRY_BYTES + 2 * progress.size();
                steps.push(Step { item, progress, writes: std::mem::take(&mut closer.shelf.writes), closed });
                if work > call.output_budget {
                    return Ok(steps);
                }
                if due(&closer).is_none() || windows == self.windows_per_key {
                    break;
                }
            }
        }
        Ok(steps)
    }

    async fn emit(&mut self, mut steps: Vec<Step>, keyed: Keyed<'_>, call: Call<'_>) -> Result<Effects, Fault> {
        let key_of = |step: &Step| keyed.keys.indices[step.item as usize];
        let (mut ready, mut step_of) = (Vec::new(), Vec::new());
        for (index, step) in steps.iter().enumerate() {
            if let Some(Closed { bounds, contents: Ok(contents) }) = &step.closed {
                ready.push(Ready { key: key_of(step), bounds: self.shown(bounds), contents: contents.as_deref() });
                step_of.push(index);
            }
        }
        let mut effects = self.content.emit(&ready, keyed, call).await?;
        for output in &mut effects.outputs {
            if self.spec.measure == Measure::EventTime {
                output.times = output.parents.iter().map(|&window| ready[window as usize].bounds.end - 1).collect();
            }
            output.parents.iter_mut().for_each(|parent| *parent = steps[step_of[*parent as usize]].item);
            output.anchors = Anchors::Own;
        }

        let mut done = step_of.get(effects.consumed).copied().unwrap_or(steps.len());
        let mut to_retry = None;
        for (window, fault) in std::mem::take(&mut effects.failures) {
            let index = step_of[window as usize];
            if Blame::of_timers(&call).settles(&fault) {
                steps[index].closed.iter_mut().for_each(|closed| closed.contents = Err(fault.clone()));
            } else {
                done = steps.partition_point(|step| step.item < steps[index].item);
                to_retry = Some((steps[index].item, fault));
            }
        }
        steps.truncate(done);
        for step in &steps {
            if let Some(Closed { bounds, contents: Err(fault) }) = &step.closed {
                effects.failures.push((step.item, self.lost(bounds, fault)));
            }
        }
        let last_item = to_retry.as_ref().map(|(item, _)| *item).or(steps.last().map(|step| step.item));
        effects.consumed = last_item.map_or(0, |item| item as usize + 1);
        effects.failures.extend(to_retry);

        shelf::gather(self.first_state, steps.iter_mut().flat_map(|step| step.writes.drain(..)), &mut effects.writes);
        let mut recorder = Recorder::new(self.spec, self.first_state, &call);
        let mut steps = steps.into_iter().peekable();
        while let Some(step) = steps.next() {
            if steps.peek().is_none_or(|next| next.item != step.item) {
                recorder.record(key_of(&step), step.progress, &keyed.keys.values[self.first_state], true)?;
            }
        }
        recorder.finish(&mut effects.writes);
        Ok(effects)
    }

    /// A key's first windows by count would start before its first tuple.
    fn shown(&self, bounds: &Range<i64>) -> Range<i64> {
        if self.spec.measure == Measure::Count { bounds.start.max(0)..bounds.end } else { bounds.clone() }
    }

    fn lost(&self, bounds: &Range<i64>, fault: &Fault) -> Fault {
        let bounds = self.shown(bounds);
        let [start, end] = [bounds.start, bounds.end].map(|bound| {
            let value = if self.spec.measure == Measure::Count { Value::Int(bound) } else { Value::Timestamp(bound) };
            let mut text = Vec::new();
            json::write_value(&mut text, value);
            String::from_utf8_lossy(&text).replace('"', "")
        });
        Fault::invalid(format!("the window from {start} to {end} has no result: {fault}"))
    }
}
