//! Aggregators in their general form, and the encoding of accumulators.

use std::mem;

use serde::{Serialize, de::DeserializeOwned};

use super::{DriveAggregator, Driver, Export, Runtime, unimplemented};
use crate::{
    Error, Input, Result, Setup, Type,
    data::{Buffers, ColumnBuilder},
    wit::{aggregator::Results, types},
};

/// Folds each group of tuples into an accumulator, and then into any number of result tuples.
/// Where the accumulator is the result, a [`Combiner`](crate::Combiner) or [`Reducer`](crate::Reducer) is shorter.
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Aggregator: Sized + 'static {
    /// The fields that it reads.
    type Input<'a>: Input<'a>;
    /// It is stored in the `postcard` format, which has no field names, so changing the type makes
    /// stored state unreadable. Wrap it in [`Json`](crate::Json) to let it evolve, or to hold untyped values.
    type Accumulator: Serialize + DeserializeOwned;

    /// Reads the config, and declares the one stream that results are emitted on.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// The accumulator of a group with no tuples.
    fn init(&self) -> Self::Accumulator;

    /// Adds a tuple.
    fn add(&self, accumulator: &mut Self::Accumulator, input: Self::Input<'_>) -> Result;

    /// With [`Feature::Combines`](crate::Feature::Combines), adds all that another accumulator has seen.
    fn merge(&self, accumulator: &mut Self::Accumulator, other: Self::Accumulator) -> Result {
        unimplemented("merge")
    }

    /// Emits the group's result. More than one tuple needs [`Feature::ManyRows`](crate::Feature::ManyRows).
    fn complete(&self, accumulator: Self::Accumulator) -> Result;
}

pub struct AsAggregator<A>(A);

impl<A: Aggregator> Export<AsAggregator<A>> for A {
    const KIND: &'static str = "aggregator";

    fn start(setup: &mut Setup) -> Result<Driver> {
        start::<A>(setup)
    }
}

pub fn start<A: Aggregator>(setup: &mut Setup) -> Result<Driver> {
    setup.reads::<A::Input<'static>>();
    // The same tuple type may be a bolt's input too, where its key does matter.
    setup.description.key = None;
    Ok(Driver::Aggregator(Box::new(AsAggregator(A::new(setup)?))))
}

impl<A: Aggregator> AsAggregator<A> {
    /// Decodes only the accumulators that are touched. `fold` gets each row with its group's.
    fn fold(
        &self,
        before: &Buffers,
        groups: &[u32],
        mut fold: impl FnMut(&mut A::Accumulator, usize) -> Result,
    ) -> Result<Buffers> {
        let mut touched: Vec<_> = (0..rows(before)).map(|_| None).collect();
        for (row, &group) in groups.iter().enumerate() {
            let accumulator = match &mut touched[group as usize] {
                Some(accumulator) => accumulator,
                untouched => untouched.insert(decode(before, group as usize)?.unwrap_or_else(|| self.0.init())),
            };
            fold(accumulator, row)?;
        }
        let (mut after, mut bytes) = (ColumnBuilder::new(Type::Bytes), Vec::new());
        for (group, accumulator) in touched.iter().enumerate() {
            match accumulator {
                Some(accumulator) => {
                    bytes.clear();
                    bytes = postcard::to_extend(accumulator, mem::take(&mut bytes))
                        .map_err(|error| Error::fatal(format_args!("an accumulator cannot be stored: {error}")))?;
                    after.push_bytes(&bytes)
                }
                None if before.is_null(group) => after.push_null(),
                None => after.push_bytes(before.bytes(group)),
            };
        }
        Ok(after.take())
    }
}

impl<A: Aggregator> DriveAggregator for AsAggregator<A> {
    fn add(&self, runtime: &Runtime, accumulators: &Buffers, groups: &[u32], tuples: &types::Batch) -> Result<Buffers> {
        let fields = runtime.task.fields_of(0);
        let add = |accumulator: &mut _, row| self.0.add(accumulator, Input::read_row(fields, &tuples.columns, row)?);
        let added = self.fold(accumulators, groups, add);
        runtime.wiring.check_quiet("`add`").and(added)
    }

    fn merge(&self, runtime: &Runtime, accumulators: &Buffers, groups: &[u32], others: &Buffers) -> Result<Buffers> {
        let merge = |accumulator: &mut _, row| decode(others, row)?.map_or(Ok(()), |it| self.0.merge(accumulator, it));
        let merged = self.fold(accumulators, groups, merge);
        runtime.wiring.check_quiet("`merge`").and(merged)
    }

    fn results(&self, Runtime { wiring, .. }: &Runtime, accumulators: &Buffers) -> Result<Results> {
        let completed = (0..rows(accumulators)).try_for_each(|group| {
            wiring.cursor.item.set(group as u32);
            self.0.complete(decode(accumulators, group)?.unwrap_or_else(|| self.0.init()))
        });
        let output = wiring.outlets[0].take();
        completed.map(|()| Results { rows: output.tuples, groups: output.parents })
    }
}

fn rows(accumulators: &Buffers) -> usize {
    accumulators.offsets.len().saturating_sub(1)
}

fn decode<T: DeserializeOwned>(accumulators: &Buffers, row: usize) -> Result<Option<T>> {
    if accumulators.is_null(row) {
        return Ok(None);
    }
    match postcard::take_from_bytes(accumulators.bytes(row)) {
        Ok((accumulator, [])) => Ok(Some(accumulator)),
        _ => Err(Error::fatal(format_args!(
            "a stored accumulator is not a `{}`; if that type has changed, give the state a new name, \
             and if it holds untyped values, wrap it in `Json`",
            std::any::type_name::<T>()
        ))),
    }
}
