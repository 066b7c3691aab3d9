//! Closes the windows of the keys whose timers are due, and emits them.
//!
//! The steps of a call are worked out first. If the content then takes only some of their windows, the steps up to
//! there are worked out again, so that no more is written. Only bolts and joins do that, and their steps call no plugin.

use std::ops::Range;

use arashi_model::{Anchors, Call, Column, Effects, Fault, FaultKind, Keyed, Timer, Type, Value, json, step::Measure};

use super::{
    Windowing,
    close::{Closed, Closer},
    content::{Ready, ReadyWindow},
    page::ENTRY_BYTES,
    recorder::{END_OF_INPUT, Recorder},
};
use crate::blame::Blame;

const MAX_WINDOWS_PER_KEY: usize = 4096;

/// What some steps came to.
struct Steps<'a> {
    ready: Ready,
    /// For each window of `ready`.
    origins: Vec<Origin>,
    lost: Vec<(Origin, Fault)>,
    recorder: Recorder<'a>,
    /// How many timers they were for.
    items: usize,
    has_many_for_a_key: bool,
}

/// The timer and the step that closed a window.
#[derive(Clone, Copy)]
struct Origin {
    item: u32,
    step: u32,
}

impl Windowing {
    /// How far time has got, for windows that go by it.
    pub(super) fn clock(&self, call: &Call<'_>) -> Option<i64> {
        if self.spec.measure == Measure::EventTime { call.watermark } else { Some(call.now) }
    }

    pub(super) async fn fire(&mut self, timers: &[Timer], keyed: Keyed<'_>, call: Call<'_>) -> Result<Effects, Fault> {
        loop {
            let steps = self.steps(timers, keyed, &call, u32::MAX).await?;
            let has_many_for_a_key = steps.has_many_for_a_key;
            let fired = self.emit(steps, timers, keyed, call).await;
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
            if !Blame::LastAttempt.settles(trouble) || !has_many_for_a_key {
                return fired;
            }
            if trouble.kind == FaultKind::Crashed {
                self.content.reopen().await?;
            }
        }
    }

    async fn steps<'a>(
        &mut self,
        timers: &[Timer],
        keyed: Keyed<'a>,
        call: &Call<'_>,
        most: u32,
    ) -> Result<Steps<'a>, Fault> {
        let parts = Column::new(self.content.incremental().map_or(Type::Bytes, |folder| folder.ty));
        let mut steps = Steps {
            ready: Ready { windows: Vec::with_capacity(timers.len()), parts },
            origins: Vec::with_capacity(timers.len()),
            lost: Vec::new(),
            recorder: Recorder::new(self.spec.measure, self.first_state, keyed, call),
            items: 0,
            has_many_for_a_key: false,
        };
        let (mut step, mut work, now, blame) = (0, 0, self.clock(call), Blame::of_timers(call));
        let is_full = |step, work, ready: &Ready| step >= most || work + ready.parts.data().len() > call.output_budget;
        for (item, (timer, &key)) in (0..).zip(timers.iter().zip(&keyed.keys.indices)) {
            if is_full(step, work, &steps.ready) {
                break;
            }
            let (mut progress, mut shelf) = steps.recorder.read(key)?;
            // The engine removes a timer that has fired.
            progress.timer.take_if(|at| *at == timer.at);
            let clock = match self.spec.measure {
                Measure::Count if timer.at == END_OF_INPUT => {
                    progress.count = progress.due.unwrap_or(progress.count);
                    progress.count
                }
                Measure::Count => progress.count,
                Measure::ProcessingTime | Measure::EventTime => timer.at.max(now.unwrap_or(timer.at)),
            };
            let mut windows = 0;
            while let Some(due) = progress.due.filter(|&due| due <= clock) {
                let (folder, parts) = (self.content.incremental(), &mut steps.ready.parts);
                let (first_part, origin) = (parts.len(), Origin { item, step });
                let mut closer = Closer { shelf: &mut shelf, progress: &mut progress, folder, blame, parts };
                if let Some(Closed { bounds, failure }) = closer.step(self.spec.extent, due, clock).await? {
                    let (bounds, parts) = (self.shown(bounds), first_part..steps.ready.parts.len());
                    match failure {
                        Some(fault) => steps.lost.push((origin, self.lost(&bounds, &fault))),
                        None => {
                            steps.ready.windows.push(ReadyWindow { key, bounds, parts });
                            steps.origins.push(origin);
                        }
                    }
                    windows += 1;
                }
                (step, work) = (step + 1, work + ENTRY_BYTES + std::mem::take(&mut shelf.work));
                if windows == self.windows_per_key || is_full(step, work, &steps.ready) {
                    break;
                }
            }
            // Recording is a step too, so that a cut before a later step leaves out no timer.
            (step, work) = (step + 1, work + steps.recorder.record(key, &mut progress, &mut shelf));
            steps.items += 1;
            steps.has_many_for_a_key |= windows > 1;
        }
        Ok(steps)
    }

    async fn emit(
        &mut self,
        mut steps: Steps<'_>,
        timers: &[Timer],
        keyed: Keyed<'_>,
        call: Call<'_>,
    ) -> Result<Effects, Fault> {
        let mut effects = self.content.emit(&steps.ready, keyed, call).await?;
        let (windows, origins) = (&steps.ready.windows, &steps.origins);
        for output in &mut effects.outputs {
            if self.spec.measure == Measure::EventTime {
                output.times = output.parents.iter().map(|&window| windows[window as usize].bounds.end - 1).collect();
            }
            output.parents.iter_mut().for_each(|parent| *parent = origins[*parent as usize].item);
            output.anchors = Anchors::Own;
        }

        let (mut first_left, mut to_retry) = (origins.get(effects.consumed).map(|origin| origin.step), None);
        for (window, fault) in std::mem::take(&mut effects.failures) {
            let origin = origins[window as usize];
            match Blame::of_timers(&call).settles(&fault) {
                true => steps.lost.push((origin, self.lost(&windows[window as usize].bounds, &fault))),
                false => (first_left, to_retry) = (Some(origin.step), Some((origin.item, fault))),
            }
        }
        steps.lost.retain(|(origin, _)| first_left.is_none_or(|left| origin.step < left));
        steps.lost.sort_by_key(|(origin, _)| origin.step);
        effects.failures.extend(steps.lost.into_iter().map(|(origin, fault)| (origin.item, fault)));

        let (recorder, items) = match first_left {
            Some(most) => self.steps(timers, keyed, &call, most).await.map(|done| (done.recorder, done.items))?,
            None => (steps.recorder, steps.items),
        };
        effects.consumed = to_retry.as_ref().map_or(items, |(item, _)| *item as usize + 1);
        effects.failures.extend(to_retry);
        recorder.finish(&mut effects.writes);
        Ok(effects)
    }

    /// A key's first windows by count would start before its first tuple.
    fn shown(&self, bounds: Range<i64>) -> Range<i64> {
        if self.spec.measure == Measure::Count { bounds.start.max(0)..bounds.end } else { bounds }
    }

    fn lost(&self, bounds: &Range<i64>, fault: &Fault) -> Fault {
        let [start, end] = [bounds.start, bounds.end].map(|bound| {
            let value = if self.spec.measure == Measure::Count { Value::Int(bound) } else { Value::Timestamp(bound) };
            let mut text = Vec::new();
            json::write_value(&mut text, value);
            String::from_utf8_lossy(&text).replace('"', "")
        });
        Fault::invalid(format!("the window from {start} to {end} has no result: {fault}"))
    }
}
