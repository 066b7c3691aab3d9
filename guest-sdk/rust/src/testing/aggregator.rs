//! Driving an aggregator.

use super::{
    Tuples,
    table::{Datum, batch, records},
    task::Opened,
};
use crate::{Feature, Result, Tuple, Type, kinds::Driver};

/// An open aggregator, from [`TestTask::aggregator`](super::TestTask::aggregator).
pub struct TestAggregator(Opened);

impl TestAggregator {
    pub(super) fn new(opened: Opened) -> Self {
        Self(opened)
    }

    /// The result of one group. Its halves are added in two calls, with the accumulator stored in between; an
    /// aggregator that combines gets them apart, and merges them.
    #[track_caller]
    pub fn aggregate<'a>(&mut self, tuples: impl IntoIterator<Item: Tuple<'a>>) -> Result<Tuples> {
        let tuples = self.0.read(0, tuples);
        let halves = <[_; 2]>::from(tuples.split_at(tuples.len() / 2)).map(|half| batch(self.0.fields(0), half));
        let combines = self.0.description.features.iter().any(|name| name == Feature::Combines.name());
        let results = self.0.call(|driver, runtime| {
            let Driver::Aggregator(aggregator) = driver else { unreachable!("it was opened as an aggregator") };
            let unused = Datum::column(Type::Bytes, [None]);
            let mut total = unused.clone();
            for half in halves.iter().filter(|half| half.rows > 0) {
                let groups = vec![0; half.rows as usize];
                total = match combines {
                    true => {
                        aggregator.merge(runtime, &total, &[0], &aggregator.add(runtime, &unused, &groups, half)?)?
                    }
                    false => aggregator.add(runtime, &total, &groups, half)?,
                };
            }
            aggregator.results(runtime, &total)
        })?;
        let fields = self.0.stream_fields(0);
        let rows = records(&fields, &results.rows);
        Ok(Tuples::new(fields, &rows, Vec::new()))
    }
}
