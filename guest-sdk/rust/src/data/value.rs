//! The Rust types that a field can have.

use std::ops::{Deref, DerefMut};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned},
    ser,
};

use super::{Buffers, ColumnBuilder};
use crate::{Error, Result, Timestamp, Type};

/// A type that a tuple's field can have: `bool`, `i64`, `f64`, `&str`, `String`, `&[u8]`, `Vec<u8>`,
/// [`Timestamp`], [`Json`], or an `Option` of one of those. Only the SDK implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a tuple",
    note = "use bool, i64, f64, &str, String, &[u8], Vec<u8>, Timestamp, Json<_>, or an Option of one of those"
)]
pub trait FieldValue<'a>: Sized + sealed::Sealed {
    /// The form that borrows nothing: `String` for `&str`.
    type Owned;
    /// Its type in a topology.
    const TYPE: Type;
    /// Whether it can be null.
    const NULLABLE: bool = false;

    #[doc(hidden)]
    fn read(column: &'a Buffers, row: usize) -> Result<Self>;

    #[doc(hidden)]
    fn write(&self, column: &mut ColumnBuilder) -> usize;
}

mod sealed {
    pub trait Sealed {}
}

/// Reads a value, and names its field if that fails.
#[inline]
pub fn read_field<'a, V: FieldValue<'a>>(name: &str, column: &'a Buffers, row: usize) -> Result<V> {
    V::read(column, row).map_err(|error| Error::invalid(format_args!("field `{name}`: {error}")))
}

macro_rules! field_values {
    ($($rust:ty => $owned:ty, $ty:ident, |$column:ident, $row:ident| $read:expr, |$value:ident| $push:ident($cell:expr);)*) => {$(
        impl<'a> sealed::Sealed for $rust {}

        impl<'a> FieldValue<'a> for $rust {
            type Owned = $owned;
            const TYPE: Type = Type::$ty;

            #[inline]
            fn read($column: &'a Buffers, $row: usize) -> Result<Self> {
                Ok($read)
            }

            #[inline(always)]
            fn write(&self, column: &mut ColumnBuilder) -> usize {
                let $value = self;
                column.$push($cell)
            }
        }
    )*};
}

field_values! {
    bool => bool, Bool, |column, row| column.fixed(row) != [0], |value| push_fixed([u8::from(*value)]);
    i64 => i64, Int, |column, row| i64::from_le_bytes(column.fixed(row)), |value| push_fixed(value.to_le_bytes());
    f64 => f64, Float, |column, row| f64::from_le_bytes(column.fixed(row)), |value| push_fixed(value.to_le_bytes());
    &'a str => String, Text, |column, row| column.text(row), |value| push_bytes(value.as_bytes());
    String => String, Text, |column, row| column.text(row).to_owned(), |value| push_bytes(value.as_bytes());
    &'a [u8] => Vec<u8>, Bytes, |column, row| column.bytes(row), |value| push_bytes(value);
    Vec<u8> => Vec<u8>, Bytes, |column, row| column.bytes(row).to_vec(), |value| push_bytes(value);
    Timestamp => Timestamp, Timestamp,
        |column, row| Timestamp::from_micros(i64::from_le_bytes(column.fixed(row))),
        |value| push_fixed(value.as_micros().to_le_bytes());
}

impl<V: sealed::Sealed> sealed::Sealed for Option<V> {}

impl<'a, V: FieldValue<'a>> FieldValue<'a> for Option<V> {
    type Owned = Option<V::Owned>;
    const TYPE: Type = V::TYPE;
    const NULLABLE: bool = true;

    #[inline]
    fn read(column: &'a Buffers, row: usize) -> Result<Self> {
        if column.is_null(row) { Ok(None) } else { V::read(column, row).map(Some) }
    }

    #[inline(always)]
    fn write(&self, column: &mut ColumnBuilder) -> usize {
        match self {
            Some(value) => value.write(column),
            None => column.push_null(),
        }
    }
}

/// A `json` field, as any type that serde can read and write. A tuple whose JSON does not fit `T` is invalid.
///
/// JSON has no NaN or infinity. They are written as `null`, which only an `Option<f64>` reads back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<T = serde_json::Value>(pub T);

impl<T> sealed::Sealed for Json<T> {}

impl<'a, T: Serialize + DeserializeOwned> FieldValue<'a> for Json<T> {
    type Owned = Self;
    const TYPE: Type = Type::Json;

    fn read(column: &'a Buffers, row: usize) -> Result<Self> {
        Ok(Self(serde_json::from_str(column.text(row))?))
    }

    fn write(&self, column: &mut ColumnBuilder) -> usize {
        column.push_with(|data| {
            if let Err(error) = serde_json::to_writer(data, &self.0) {
                panic!("a `{}` cannot be written as JSON: {error}", std::any::type_name::<T>());
            }
        })
    }
}

impl<T> Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Json<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

// Accumulators are in a format that does not describe itself, and could not hold a `Value` except as text.
impl<T: Serialize> Serialize for Json<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return self.0.serialize(serializer);
        }
        serializer.serialize_str(&serde_json::to_string(&self.0).map_err(ser::Error::custom)?)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Json<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return T::deserialize(deserializer).map(Self);
        }
        serde_json::from_str(&String::deserialize(deserializer)?).map(Self).map_err(de::Error::custom)
    }
}
