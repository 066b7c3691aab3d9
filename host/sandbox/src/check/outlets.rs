//! Tuples that a spout or a bolt emits.

use arashi_model::{Batch, Stream, Subscriber};

use super::{Checked, Within, columns, declared, one_each, require, violation};
use crate::wit::types;

/// A task's streams, and who reads them.
#[derive(Clone, Copy)]
pub struct Outlets<'a> {
    pub streams: &'a [Stream],
    pub subscribers: &'a [Subscriber],
}

impl Outlets<'_> {
    /// Checks an output's tuples and targets, and hands them to `rest` for whatever else it has.
    pub(super) fn output<T>(
        &self,
        index: u32,
        tuples: types::Batch,
        targets: Vec<u32>,
        rest: impl FnOnce(Batch, Vec<u32>) -> Checked<T>,
    ) -> Checked<T> {
        let stream = declared("stream", self.streams, index)?;
        let check = || {
            let batch = columns::batch(&stream.fields, tuples)?;
            require!(stream.direct || targets.is_empty(), "it has targets, but is not direct");
            if stream.direct {
                one_each("targets", targets.len(), batch.rows)?;
                self.targets(index as usize, &targets)?;
            }
            rest(batch, targets)
        };
        check().within(|| format!("stream `{}`", stream.name))
    }

    fn targets(&self, stream: usize, targets: &[u32]) -> Checked {
        let subscribers = self.subscribers.iter().filter(|subscriber| subscriber.stream == stream);
        let ranges: Vec<_> = subscribers.map(|it| it.first_target..it.first_target + it.tasks).collect();
        match targets.iter().find(|&&target| !ranges.iter().any(|range| range.contains(&(target as usize)))) {
            Some(target) => Err(violation!("target {target} is not a task of any subscriber")),
            None => Ok(()),
        }
    }
}
