//! Driving a bolt.

use std::{collections::BTreeSet, mem, ops::Range, time::Duration};

use super::{
    Tuples,
    store::Kept,
    table::{Record, batch, project, record},
    task::{Opened, outcomes},
};
use crate::{
    Clock, Error, Feature, Field, Result, Stored, SubKey, Timer, Timestamp, Tuple, Type,
    kinds::Driver,
    state::type_of,
    wit::bolt::{self, Event, HoldAction},
};

const OUTPUT_BUDGET_BYTES: u32 = 1 << 20;
/// Past this, a timer that keeps setting itself, or an endless `call_again`, fails the test instead of hanging it.
const MAX_CALLS_IN_A_ROW: usize = 1_000_000;

/// An open bolt, from [`TestTask::bolt`](super::TestTask::bolt). Each method returns the bolt's own error.
pub struct TestBolt {
    opened: Opened,
    watermark: Option<Timestamp>,
    next_id: u64,
    held: BTreeSet<u64>,
    settled: Vec<Result>,
}

impl TestBolt {
    pub(super) fn new(opened: Opened) -> Self {
        Self { opened, watermark: None, next_id: 0, held: BTreeSet::new(), settled: Vec::new() }
    }

    /// Executes a tuple. Its fields are matched to the bolt's by name, and a lone value to its only one.
    #[track_caller]
    pub fn send<'a>(&mut self, tuple: impl Tuple<'a>) -> Result {
        self.execute(0, self.opened.read(0, [tuple]), None)?.remove(0)
    }

    /// Executes a tuple that has an event time. The watermark stays where it is.
    #[track_caller]
    pub fn send_at<'a>(&mut self, time: Timestamp, tuple: impl Tuple<'a>) -> Result {
        self.execute(0, self.opened.read(0, [tuple]), Some(time))?.remove(0)
    }

    /// Executes a tuple from one of several [inputs](super::TestTask::input).
    #[track_caller]
    pub fn send_from<'a>(&mut self, component: &str, tuple: impl Tuple<'a>) -> Result {
        let input = self.opened.task().inputs.iter().position(|input| input.component == component);
        let input = input.unwrap_or_else(|| panic!("the task has no input called `{component}`"));
        self.execute(input, self.opened.read(input, [tuple]), None)?.remove(0)
    }

    /// Executes tuples as one batch, and gives each one's outcome. The outer error is for a whole call.
    #[track_caller]
    pub fn send_batch<'a>(&mut self, tuples: impl IntoIterator<Item: Tuple<'a>>) -> Result<Vec<Result>> {
        self.execute(0, self.opened.read(0, tuples), None)
    }

    /// Hands a window bolt one window, of the first tuple's key. Its bounds are microseconds or positions.
    #[track_caller]
    pub fn window<'a>(&mut self, bounds: Range<i64>, tuples: impl IntoIterator<Item: Tuple<'a>>) -> Result {
        let records = self.opened.read(0, tuples);
        let key = self.key_of(0, records.first().expect("a window has at least one tuple"));
        let windows = vec![bolt::Window { start: bounds.start, end: bounds.end, rows: records.len() as u32 }];
        let (batch, inputs) = (batch(self.opened.fields(0), &records), vec![0; records.len()]);
        self.call_for_one(Event::Windows(bolt::Windows { windows, batch, inputs, times: Vec::new() }), &[key]).map(drop)
    }

    /// Moves the clock, stopping at each processing timer to fire it.
    pub fn advance(&mut self, duration: Duration) -> Result {
        let until = self.opened.host.now() + duration;
        self.fire(Clock::Processing, until)?;
        self.opened.host.advance(until.duration_since(self.opened.host.now()));
        Ok(())
    }

    /// Moves the watermark, and fires the event timers that it reaches.
    pub fn advance_watermark(&mut self, to: Timestamp) -> Result {
        self.watermark = self.watermark.max(Some(to));
        self.fire(Clock::Event, to)
    }

    /// Calls `tick_key` for each key if the bolt asked for that, and then `tick`.
    pub fn tick(&mut self) -> Result {
        self.sweep(Feature::TickKeys, Event::TickKeys, Event::Tick)
    }

    /// Ends the input: fires due timers and the event timers that are set, and calls `finish_key` and `finish`.
    pub fn finish(&mut self) -> Result {
        self.advance(Duration::ZERO)?;
        let last = self.timers().iter().filter(|timer| timer.clock == Clock::Event).map(|timer| timer.at).max();
        last.map_or(Ok(()), |last| self.advance_watermark(last))?;
        self.sweep(Feature::FinishKeys, Event::FinishKeys, Event::Finish)
    }

    /// Replaces the instance, as the host may between any two calls. State and timers stay; held tuples fail.
    pub fn restart(&mut self) -> Result {
        self.settled.extend(mem::take(&mut self.held).iter().map(|_| Err(Error::retry("its instance was replaced"))));
        self.opened.restart(&[])
    }

    /// What was emitted on a stream since it was last taken.
    #[track_caller]
    pub fn take(&mut self, stream: &str) -> Tuples {
        self.opened.take(stream)
    }

    /// A key's value. The key is a tuple, a lone value, or `()` where there is only one.
    #[track_caller]
    pub fn value<'a, V: Stored>(&self, state: &str, key: impl Tuple<'a>) -> Option<V> {
        self.read(state, key, (None, type_of::<V>()), |state, key| state.get(key, None).map(|value| value.to()))
    }

    /// A key's map, in order.
    #[track_caller]
    pub fn map<'a, K: SubKey, V: Stored>(&self, state: &str, key: impl Tuple<'a>) -> Vec<(K, V)> {
        let entries = |state: &Kept, key: &Record| state.entries(key).map(|(at, it)| (at.to(), it.to())).collect();
        self.read(state, key, (Some(type_of::<K>()), type_of::<V>()), entries)
    }

    /// The timers of every key that have yet to fire, earliest first.
    pub fn timers(&self) -> Vec<Timer> {
        let mut timers: Vec<_> = self.opened.store.timers.borrow().iter().map(|&(_, timer)| timer).collect();
        timers.sort_by_key(|timer| timer.at);
        timers
    }

    /// How many tuples the bolt holds.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    /// Each ack or failure of a held tuple since this was last called.
    pub fn take_settled(&mut self) -> Vec<Result> {
        mem::take(&mut self.settled)
    }

    #[track_caller]
    fn read<'a, K: Tuple<'a>, T>(
        &self,
        name: &str,
        key: K,
        types: (Option<Type>, Type),
        read: impl FnOnce(&Kept, &Record) -> T,
    ) -> T {
        let Opened { store, host, .. } = &self.opened;
        store.expire(host.now());
        let (states, fields) = (store.states.borrow(), &self.opened.task().key);
        let state = states.iter().find(|state| state.name == name && (state.sub_key, state.ty) == types);
        let state = state.unwrap_or_else(|| panic!("the bolt has no state called `{name}` of that kind and type"));
        assert!(!fields.is_empty() || K::FIELDS.is_empty(), "the bolt has no key, so give `()`, or use `group_by`");
        read(state, &project(K::FIELDS, &record(&key), fields))
    }

    fn key_of(&self, input: usize, record: &Record) -> Record {
        project(self.opened.fields(input), record, &self.opened.task().key)
    }

    fn execute(&mut self, input: usize, records: Vec<Record>, time: Option<Timestamp>) -> Result<Vec<Result>> {
        let mut all = Vec::new();
        while let rest @ [_, ..] = &records[all.len()..] {
            let keys: Vec<_> = rest.iter().map(|record| self.key_of(input, record)).collect();
            let times = time.map_or_else(Vec::new, |time| vec![time.as_micros(); rest.len()]);
            let (batch, first_id) = (batch(self.opened.fields(input), rest), self.next_id);
            self.next_id += rest.len() as u64;
            let effects =
                self.call(Event::Tuples(bolt::Tuples { input: input as u32, batch, times, first_id }), &keys)?;
            all.extend(outcomes(effects.consumed, effects.failures));
        }
        Ok(all)
    }

    fn fire(&mut self, clock: Clock, until: Timestamp) -> Result {
        for _ in 0..MAX_CALLS_IN_A_ROW {
            let Some((key, timer)) = self.opened.store.take_due(clock, until) else { return Ok(()) };
            if clock == Clock::Processing {
                self.opened.host.advance(timer.at.duration_since(self.opened.host.now()));
            }
            self.call_for_one(Event::Timers(vec![timer.into_wit()]), &[key])?;
        }
        panic!("{MAX_CALLS_IN_A_ROW} timers have fired, and more are due");
    }

    fn sweep(&mut self, feature: Feature, for_key: Event, for_task: Event) -> Result {
        if self.opened.description.features.iter().any(|name| name == feature.name()) {
            self.opened.store.expire(self.opened.host.now());
            for key in self.opened.store.keys() {
                self.call_for_one(for_key.clone(), &[key])?;
            }
        }
        for _ in 0..MAX_CALLS_IN_A_ROW {
            if !self.call_for_one(for_task.clone(), &[])? {
                return Ok(());
            }
        }
        panic!("the bolt has asked to be called again {MAX_CALLS_IN_A_ROW} times");
    }

    /// Returns whether the bolt asks to be called again.
    fn call_for_one(&mut self, event: Event, key: &[Record]) -> Result<bool> {
        let mut effects = self.call(event, key)?;
        effects.failures.pop().map_or(Ok(effects.again), |failure| Err(Error::from_wit(failure.error)))
    }

    fn call(&mut self, event: Event, keys: &[Record]) -> Result<bolt::Effects> {
        let Opened { store, host, description, .. } = &self.opened;
        let (now, key_fields): (_, &[Field]) = (host.now(), &self.opened.task().key);
        store.expire(now);
        let needs_keys = |feature: &String| feature == "timers" || feature == "windows";
        let is_keyed = !description.states.is_empty() || description.features.iter().any(needs_keys);
        let call = bolt::Call {
            event,
            keys: (is_keyed && !keys.is_empty()).then(|| store.begin(key_fields, keys)),
            now: now.as_micros(),
            watermark: self.watermark.map(Timestamp::as_micros),
            epoch: 0,
            output_budget: OUTPUT_BUDGET_BYTES,
        };
        let mut effects = self.opened.call(|driver, runtime| match driver {
            Driver::Bolt(bolt) => bolt.execute(runtime, &call),
            _ => unreachable!("it was opened as a bolt"),
        })?;
        self.opened.store.apply(&effects, now);
        for output in &effects.outputs {
            self.opened.keep(output.stream, &output.tuples, &output.targets);
        }
        for bolt::HoldChange { tuple, action } in effects.holds.drain(..) {
            match action {
                HoldAction::Hold => _ = self.held.insert(tuple),
                HoldAction::Ack if self.held.remove(&tuple) => self.settled.push(Ok(())),
                HoldAction::Fail(error) if self.held.remove(&tuple) => self.settled.push(Err(Error::from_wit(error))),
                _ => {}
            }
        }
        Ok(effects)
    }
}
