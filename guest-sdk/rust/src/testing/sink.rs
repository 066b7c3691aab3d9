//! Driving a sink.

use super::{
    table::batch,
    task::{Opened, outcomes},
};
use crate::{Result, Tuple, kinds::Driver, wit::sink};

/// An open sink, from [`TestTask::sink`](super::TestTask::sink).
pub struct TestSink {
    opened: Opened,
    delivered: u64,
}

impl TestSink {
    pub(super) fn new(opened: Opened) -> Self {
        Self { opened, delivered: 0 }
    }

    /// Writes tuples and flushes, and gives each one's outcome. They are numbered from 0 in the series `test`.
    ///
    /// The outer error is `flush`'s. The next delivery then has the same numbers, as the host's would.
    #[track_caller]
    pub fn deliver<'a>(&mut self, tuples: impl IntoIterator<Item: Tuple<'a>>) -> Result<Vec<Result>> {
        let (records, mut all) = (self.opened.read(0, tuples), Vec::new());
        while let rest @ [_, ..] = &records[all.len()..] {
            let tuples = batch(self.opened.fields(0), rest);
            let id = sink::DeliveryId { series: "test".into(), first: self.delivered + all.len() as u64 };
            let delivered = self.opened.call(|driver, runtime| match driver {
                Driver::Sink(sink) => sink.deliver(runtime, 0, &tuples, &id),
                _ => unreachable!("it was opened as a sink"),
            })?;
            all.extend(outcomes(delivered.consumed, delivered.failures));
        }
        self.delivered += all.len() as u64;
        Ok(all)
    }

    /// Replaces the instance, as the host may between any two calls.
    pub fn restart(&mut self) -> Result {
        self.opened.restart(&[])
    }
}
