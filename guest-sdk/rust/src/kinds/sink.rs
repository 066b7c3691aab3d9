//! Sinks, where tuples leave for another system.

use super::{DriveSink, Driver, Export, Runtime};
use crate::{
    Input, Result, Setup, Subscription, Task,
    transaction::Progress,
    wit::{sink, types},
};

/// The end of a stream. Under `exactly-once` it gets tuples only after their commit.
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Sink: Sized + 'static {
    /// The fields that it reads.
    type Input<'a>: Input<'a>;

    /// Reads the config.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// Called once, before any tuple.
    fn open(&mut self, task: &Task) -> Result {
        Ok(())
    }

    /// Sends a tuple, or keeps it for `flush`.
    fn write(&mut self, input: Self::Input<'_>, delivery: &Delivery<'_>) -> Result;

    /// Called after each batch. It returns once all that was written is safe on the other side.
    /// After an error the whole batch is written again, so drop what was kept of it.
    fn flush(&mut self) -> Result {
        Ok(())
    }
}

/// Identifies a tuple. Under `exactly-once`, one that is delivered again has the same series and
/// number, so the other side can tell.
pub struct Delivery<'a> {
    task: &'a Task,
    input: u32,
    series: &'a str,
    number: u64,
}

impl<'a> Delivery<'a> {
    /// The sequence that the tuple belongs to.
    pub fn series(&self) -> &'a str {
        self.series
    }

    /// The tuple's place in its series.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The stream that the tuple came on.
    pub fn input(&self) -> &'a Subscription {
        &self.task.inputs[self.input as usize]
    }

    /// The task that is running.
    pub fn task(&self) -> &'a Task {
        self.task
    }
}

pub struct AsSink<S>(S);

impl<S: Sink> Export<AsSink<S>> for S {
    const KIND: &'static str = "sink";

    fn start(setup: &mut Setup) -> Result<Driver> {
        setup.reads::<S::Input<'static>>();
        // The same tuple type may be a bolt's input too, where its key does matter.
        setup.description.key = None;
        Ok(Driver::Sink(Box::new(AsSink(S::new(setup)?))))
    }
}

impl<S: Sink> DriveSink for AsSink<S> {
    fn open(&mut self, task: &Task) -> Result {
        self.0.open(task)
    }

    fn deliver(
        &mut self,
        Runtime { task, wiring }: &Runtime,
        input: u32,
        tuples: &types::Batch,
        id: &sink::DeliveryId,
    ) -> Result<sink::Delivered> {
        wiring.cursor.budget.set(i64::MAX);
        let Progress { consumed, failures } = wiring.each_item(tuples.rows as usize, &[], |row| {
            let delivery = Delivery { task, input, series: &id.series, number: id.first + row as u64 };
            self.0.write(Input::read_row(task.fields_of(input), &tuples.columns, row)?, &delivery)
        });
        self.0.flush()?;
        Ok(sink::Delivered { consumed, failures })
    }
}
