//! A tuple whose fields are not known until the topology runs.

use super::{Buffers, field, read_field};
use crate::{Field, FieldValue, Input, Result, Tuple};

/// Every field of an input tuple, found by name. It suits a bolt whose inputs have different fields.
///
/// `arashi validate` cannot check what is read from it, so a field that is missing or has another
/// type is a fatal error while running.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    fields: &'a [Field],
    columns: &'a [Buffers],
    row: usize,
}

impl<'a> Row<'a> {
    /// The fields that it has.
    pub fn fields(&self) -> &'a [Field] {
        self.fields
    }

    /// The value of one field.
    pub fn get<V: FieldValue<'a>>(&self, name: &str) -> Result<V> {
        read_field(name, &self.columns[Field::find(self.fields, name, &field::<V>(""))?], self.row)
    }

    /// The fields that `T` names.
    pub fn parse<T: Tuple<'a>>(&self) -> Result<T> {
        let find = |wanted: &Field| Field::find(self.fields, wanted.name(), wanted);
        T::FIELDS.iter().try_for_each(|wanted| find(wanted).map(drop))?;
        T::read(|index| &self.columns[find(&T::FIELDS[index]).expect("it was found above")], self.row)
    }
}

impl<'a> Input<'a> for Row<'a> {
    const READS: Option<(&'static [Field], &'static [u32])> = None;

    fn read_row(fields: &'a [Field], columns: &'a [Buffers], row: usize) -> Result<Self> {
        Ok(Self { fields, columns, row })
    }
}
