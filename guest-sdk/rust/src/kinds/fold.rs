//! Trident's two short ways to write an aggregator, each turned into the general one.

use serde::{Serialize, de::DeserializeOwned};

use super::{Driver, Export, aggregator::start};
use crate::{Aggregator, Feature, Input, Result, Setup, Stream, Tuple};

/// Turns each tuple into a value, and combines the values in any grouping. It runs before the shuffle.
pub trait Combiner: Sized + 'static {
    /// The fields that it reads.
    type Input<'a>: Input<'a>;
    /// The result: a tuple or a lone value. It is stored as an [`Aggregator::Accumulator`] is.
    type Value: Tuple<'static, Shape = Self::Value> + Serialize + DeserializeOwned;

    /// Reads the config.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// The value of one tuple.
    fn init(&self, input: Self::Input<'_>) -> Result<Self::Value>;

    /// The value of two groups together. It must be associative and commutative.
    fn combine(&self, left: Self::Value, right: Self::Value) -> Result<Self::Value>;

    /// The value of a group with no tuples.
    fn zero(&self) -> Self::Value;
}

/// Folds a group's tuples into a value, one at a time and in order.
pub trait Reducer: Sized + 'static {
    /// The fields that it reads.
    type Input<'a>: Input<'a>;
    /// The result: a tuple or a lone value. It is stored as an [`Aggregator::Accumulator`] is.
    type Value: Tuple<'static, Shape = Self::Value> + Serialize + DeserializeOwned;

    /// Reads the config.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// The value before any tuple.
    fn init(&self) -> Self::Value;

    /// The value after one more tuple.
    fn reduce(&self, value: Self::Value, input: Self::Input<'_>) -> Result<Self::Value>;
}

pub struct AsCombiner<C: Combiner>(C, Stream<C::Value>);

impl<C: Combiner> Export<AsCombiner<C>> for C {
    const KIND: &'static str = "aggregator";

    fn start(setup: &mut Setup) -> Result<Driver> {
        start::<AsCombiner<C>>(setup)
    }
}

impl<C: Combiner> Aggregator for AsCombiner<C> {
    type Input<'a> = C::Input<'a>;
    /// `zero` stands for no tuples, and is never combined: it need not be an identity.
    type Accumulator = Option<C::Value>;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::Combines);
        Ok(Self(C::new(setup)?, setup.stream("default")))
    }

    fn init(&self) -> Self::Accumulator {
        None
    }

    fn add(&self, accumulator: &mut Self::Accumulator, input: Self::Input<'_>) -> Result {
        self.merge(accumulator, Some(self.0.init(input)?))
    }

    fn merge(&self, accumulator: &mut Self::Accumulator, other: Self::Accumulator) -> Result {
        *accumulator = match (accumulator.take(), other) {
            (Some(left), Some(right)) => Some(self.0.combine(left, right)?),
            (left, right) => left.or(right),
        };
        Ok(())
    }

    fn complete(&self, accumulator: Self::Accumulator) -> Result {
        self.1.emit(accumulator.unwrap_or_else(|| self.0.zero()));
        Ok(())
    }
}

pub struct AsReducer<R: Reducer>(R, Stream<R::Value>);

impl<R: Reducer> Export<AsReducer<R>> for R {
    const KIND: &'static str = "aggregator";

    fn start(setup: &mut Setup) -> Result<Driver> {
        start::<AsReducer<R>>(setup)
    }
}

impl<R: Reducer> Aggregator for AsReducer<R> {
    type Input<'a> = R::Input<'a>;
    type Accumulator = Option<R::Value>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(R::new(setup)?, setup.stream("default")))
    }

    fn init(&self) -> Self::Accumulator {
        None
    }

    fn add(&self, accumulator: &mut Self::Accumulator, input: Self::Input<'_>) -> Result {
        *accumulator = Some(self.0.reduce(accumulator.take().unwrap_or_else(|| self.0.init()), input)?);
        Ok(())
    }

    fn complete(&self, accumulator: Self::Accumulator) -> Result {
        self.1.emit(accumulator.unwrap_or_else(|| self.0.init()));
        Ok(())
    }
}
