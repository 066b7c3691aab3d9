//! State that the host keeps for each key.

mod lookup;
mod map;
mod scan;
mod value;

use std::time::Duration;

pub use self::{lookup::Lookup, map::MapState, scan::Entries, value::ValueState};
use crate::{Error, FieldValue, Result, Timestamp, Type, data::Buffers, wit::catalog};

/// A type that state can hold: any [`FieldValue`] that borrows nothing.
pub trait Stored: for<'a> FieldValue<'a> + Clone + 'static {}

impl<V: for<'a> FieldValue<'a> + Clone + 'static> Stored for V {}

/// A type that a [`MapState`] can be ordered by.
pub trait SubKey: Stored + Ord {}

impl SubKey for bool {}
impl SubKey for i64 {}
impl SubKey for String {}
impl SubKey for Vec<u8> {}
impl SubKey for Timestamp {}

/// A state's name and options. Where there are no options, the name alone will do.
#[derive(Clone, Debug)]
pub struct State {
    name: String,
    version: u32,
    expiry: Option<Duration>,
}

impl State {
    /// Others read it as `COMPONENT/NAME`.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), version: 1, expiry: None }
    }

    /// Raise it from 1 when stored values change their meaning. The host refuses state of another version.
    pub fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    /// A value, or an entry of a map, vanishes this long after it was last written.
    pub fn expires_after(self, expiry: Duration) -> Self {
        Self { expiry: Some(expiry), ..self }
    }

    pub(crate) fn schema(self, ty: Type, sub_key: Option<Type>) -> catalog::StateSchema {
        let millis = |expiry: Duration| expiry.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX);
        catalog::StateSchema {
            name: self.name,
            type_: ty.to_string(),
            sub_key: sub_key.map(|ty| ty.to_string()),
            version: self.version,
            expiry_ms: self.expiry.map(millis),
        }
    }
}

impl From<&str> for State {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

pub(crate) fn type_of<V: Stored>() -> Type {
    <V as FieldValue<'static>>::TYPE
}

/// Reads what the bolt itself once wrote, so a failure means that its code has changed.
#[inline]
fn read_stored<V: Stored>(state: &str, column: &Buffers, row: usize) -> Result<Option<V>> {
    Option::<V>::read(column, row).map_err(|error| {
        Error::fatal(format_args!(
            "state `{state}` holds a value that no longer fits the plugin's type for it: {error}"
        ))
    })
}
