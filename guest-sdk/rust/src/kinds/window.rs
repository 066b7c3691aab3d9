//! Bolts that take one window at a time.

use std::ops::Range;

use super::{DriveBolt, Driver, Export, Runtime};
use crate::{
    Context, Error, Input, Result, Setup, Subscription, Task, Timestamp,
    wit::bolt::{self, Call, Effects, Event},
};

/// A bolt that gets whole windows. The topology's `window:` says how each key's tuples are cut into them.
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait WindowBolt: Sized + 'static {
    /// The fields that it reads.
    type Input<'a>: Input<'a>;

    /// Reads the config, and declares streams and state.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// Called once, before any window.
    fn open(&mut self, task: &Task) -> Result {
        Ok(())
    }

    /// Handles one window of one key. If it returns an error, what it emitted or wrote is undone.
    fn execute<'a>(&mut self, window: Window<'a, Self::Input<'a>>, cx: &Context<'a>) -> Result;
}

/// The contents of one window of one key.
pub struct Window<'a, T> {
    tuples: Vec<T>,
    bounds: Range<i64>,
    times: &'a [i64],
    inputs: &'a [u32],
    task: &'a Task,
}

impl<'a, T: Input<'a>> Window<'a, T> {
    fn read(task: &'a Task, windows: &'a bolt::Windows, rows: Range<usize>, bounds: Range<i64>) -> Result<Self> {
        let (inputs, times) = (&windows.inputs[rows.clone()], windows.times.get(rows.clone()).unwrap_or_default());
        let read = |(row, &input)| T::read_row(task.fields_of(input), &windows.batch.columns, row);
        Ok(Self { tuples: rows.zip(inputs).map(read).collect::<Result<_>>()?, bounds, times, inputs, task })
    }
}

impl<'a, T> Window<'a, T> {
    /// Its tuples.
    pub fn tuples(&self) -> &[T] {
        &self.tuples
    }

    /// Its tuples, to sort or keep.
    pub fn into_tuples(self) -> Vec<T> {
        self.tuples
    }

    /// When a window of time starts.
    pub fn start(&self) -> Timestamp {
        Timestamp::from_micros(self.bounds.start)
    }

    /// When a window of time ends. That moment is not in it.
    pub fn end(&self) -> Timestamp {
        Timestamp::from_micros(self.bounds.end)
    }

    /// For a window of count, its positions among the key's tuples. For one of time, its microseconds.
    pub fn bounds(&self) -> Range<i64> {
        self.bounds.clone()
    }

    /// The event time of the tuple at `index`, if its stream has one.
    pub fn time(&self, index: usize) -> Option<Timestamp> {
        self.times.get(index).copied().map(Timestamp::from_micros)
    }

    /// The stream that the tuple at `index` came on.
    #[track_caller]
    pub fn input(&self, index: usize) -> &'a Subscription {
        &self.task.inputs[self.inputs[index] as usize]
    }
}

pub struct AsWindowBolt<B>(B);

impl<B: WindowBolt> Export<AsWindowBolt<B>> for B {
    const KIND: &'static str = "bolt";

    fn start(setup: &mut Setup) -> Result<Driver> {
        setup.reads::<B::Input<'static>>();
        setup.require("windows");
        let bolt = B::new(setup)?;
        if setup.description.features.len() > 1 {
            return Err(Error::fatal("a `WindowBolt` cannot hold tuples, set timers or enable features"));
        }
        Ok(Driver::Bolt(Box::new(AsWindowBolt(bolt))))
    }
}

impl<B: WindowBolt> DriveBolt for AsWindowBolt<B> {
    fn open(&mut self, task: &Task) -> Result {
        self.0.open(task)
    }

    fn execute(&mut self, Runtime { task, wiring }: &Runtime, call: &Call) -> Result<Effects> {
        let cx = &Context::new(task, call, &wiring.cursor);
        let keys = call.keys.as_ref().map_or(&[][..], |keys| &keys.indices);
        wiring.transact(call, || match &call.event {
            Event::Windows(windows) => {
                let mut rows = 0..0;
                Ok(wiring.each_item(windows.windows.len(), keys, |item| {
                    let window = windows.windows[item];
                    rows = rows.end..rows.end + window.rows as usize;
                    self.0.execute(Window::read(task, windows, rows.clone(), window.start..window.end)?, cx)
                }))
            }
            Event::Tick | Event::Finish => Ok(wiring.each_item(1, &[], |_| Ok(()))),
            _ => Err(Error::fatal("it takes only windows, so it needs a `window:`")),
        })
    }
}
