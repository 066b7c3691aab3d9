//! Rust types as tuples.

use super::{Buffers, ColumnBuilder, field};
use crate::{Field, FieldValue, Result};

/// Named, typed fields, whose text and bytes may be borrowed for `'a`.
///
/// [Derive](macro@crate::Tuple) it for a struct. A lone [`FieldValue`] is a tuple of one field,
/// called `value`, and `()` is a tuple of none.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a tuple", note = "add `#[derive(Tuple)]` to the struct")]
pub trait Tuple<'a>: Sized {
    /// The type that declares tuples like this one: `Word<'static>` for any `Word<'_>`, and `String` for `&str`.
    type Shape;
    /// Its fields, in order.
    const FIELDS: &'static [Field];

    #[doc(hidden)]
    const KEY: &'static [u32] = &[];

    #[doc(hidden)]
    fn read(column: impl Fn(usize) -> &'a Buffers, row: usize) -> Result<Self>;

    #[doc(hidden)]
    fn write(&self, columns: &mut [ColumnBuilder]) -> usize;
}

impl<'a, V: FieldValue<'a>> Tuple<'a> for V {
    type Shape = V::Owned;
    const FIELDS: &'static [Field] = &[field::<V>("value")];

    #[inline]
    fn read(column: impl Fn(usize) -> &'a Buffers, row: usize) -> Result<Self> {
        FieldValue::read(column(0), row)
    }

    #[inline(always)]
    fn write(&self, columns: &mut [ColumnBuilder]) -> usize {
        FieldValue::write(self, &mut columns[0])
    }
}

impl<'a> Tuple<'a> for () {
    type Shape = ();
    const FIELDS: &'static [Field] = &[];

    fn read(_: impl Fn(usize) -> &'a Buffers, _: usize) -> Result {
        Ok(())
    }

    fn write(&self, _: &mut [ColumnBuilder]) -> usize {
        0
    }
}

/// What a bolt, sink or aggregator can read: any [`Tuple`], or a [`Row`](crate::Row) of whatever fields arrive.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a tuple", note = "add `#[derive(Tuple)]` to the struct")]
pub trait Input<'a>: Sized {
    /// The fields that it reads, and those among them that are its key.
    #[doc(hidden)]
    const READS: Option<(&'static [Field], &'static [u32])>;

    #[doc(hidden)]
    fn read_row(fields: &'a [Field], columns: &'a [Buffers], row: usize) -> Result<Self>;
}

impl<'a, T: Tuple<'a>> Input<'a> for T {
    const READS: Option<(&'static [Field], &'static [u32])> = Some((T::FIELDS, T::KEY));

    #[inline]
    fn read_row(_: &'a [Field], columns: &'a [Buffers], row: usize) -> Result<Self> {
        T::read(|index| &columns[index], row)
    }
}
