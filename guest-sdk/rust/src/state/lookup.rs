//! Reading another component's state.

use std::marker::PhantomData;

use super::Stored;
use crate::{Error, Field, FieldValue, Result, Tuple, data::BatchBuilder, wit::state};

/// A value state of any component as of its last commit, from [`Setup::lookup`](crate::Setup::lookup).
///
/// `K` is the state's key: a tuple, or the type of its one field. A `Lookup<String, _>` takes a `&str` too.
pub struct Lookup<K, V> {
    index: u32,
    name: String,
    key: &'static [Field],
    types: PhantomData<fn(K) -> V>,
}

impl<K, V: Stored> Lookup<K, V> {
    pub(crate) fn new(index: u32, name: String, key: &'static [Field]) -> Self {
        Self { index, name, key, types: PhantomData }
    }

    /// The value under one key. The error is for JSON that does not fit `V`.
    pub fn get<'a>(&self, key: impl Tuple<'a, Shape = K>) -> Result<Option<V>> {
        Ok(self.get_many([key])?.pop().flatten())
    }

    /// The value under each key, in one call to the host.
    pub fn get_many<'a>(&self, keys: impl IntoIterator<Item: Tuple<'a, Shape = K>>) -> Result<Vec<Option<V>>> {
        let mut batch = BatchBuilder::new(self.key);
        let mut rows = 0;
        for key in keys {
            batch.push(&key);
            rows += 1;
        }
        let values = state::lookup(self.index, &batch.take(rows));
        let read = (0..rows).map(|row| FieldValue::read(&values, row)).collect::<Result<_>>();
        read.map_err(|error| Error::invalid(format_args!("the value in state `{}`: {error}", self.name)))
    }
}
