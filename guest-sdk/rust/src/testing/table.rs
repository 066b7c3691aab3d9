//! Tuples whose types are known only while running, as the host knows them.

use serde_json::Value;

use crate::{
    Field, FieldValue, Row, Stored, Tuple, Type,
    data::{BatchBuilder, Buffers, ColumnBuilder, Input},
    wit::types,
};

/// A value that is not null. Those that a map can be ordered by sort as they do in the host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Datum {
    /// A `bool`, or the bits of a number.
    Fixed(i64),
    Bytes(Vec<u8>),
}

/// One tuple, or one key.
pub(crate) type Record = Vec<Option<Datum>>;

impl Datum {
    pub fn read(ty: Type, column: &Buffers, row: usize) -> Option<Self> {
        (!column.is_null(row)).then(|| match ty.width() {
            Some(1) => Self::Fixed(column.data[row].into()),
            Some(_) => Self::Fixed(i64::from_le_bytes(column.fixed(row))),
            None => Self::Bytes(column.bytes(row).to_vec()),
        })
    }

    pub fn column<'d>(ty: Type, values: impl IntoIterator<Item = Option<&'d Self>>) -> Buffers {
        let mut column = ColumnBuilder::new(ty);
        for value in values {
            match value {
                None => column.push_null(),
                Some(Self::Fixed(bits)) if ty == Type::Bool => column.push_fixed([*bits as u8]),
                Some(Self::Fixed(bits)) => column.push_fixed(bits.to_le_bytes()),
                Some(Self::Bytes(bytes)) => column.push_bytes(bytes),
            };
        }
        column.take()
    }

    /// The caller has checked that it is of `V`'s type.
    #[track_caller]
    pub fn to<V: Stored>(&self) -> V {
        let column = Self::column(<V as FieldValue>::TYPE, [Some(self)]);
        FieldValue::read(&column, 0).expect("the stored value fits the type that the test asks for")
    }

    fn json(&self, ty: Type) -> Value {
        match (self, ty) {
            (Self::Fixed(bits), Type::Bool) => (*bits != 0).into(),
            (Self::Fixed(bits), Type::Float) => f64::from_bits(*bits as u64).into(),
            (Self::Fixed(number), _) => (*number).into(),
            (Self::Bytes(text), Type::Text) => String::from_utf8_lossy(text).into(),
            (Self::Bytes(json), Type::Json) => serde_json::from_slice(json).expect("the SDK wrote this JSON"),
            (Self::Bytes(bytes), _) => bytes.clone().into(),
        }
    }
}

pub(crate) fn record<'a, T: Tuple<'a>>(tuple: &T) -> Record {
    let mut builder = BatchBuilder::new(T::FIELDS);
    builder.push(tuple);
    records(T::FIELDS, &builder.take(1)).remove(0)
}

pub(crate) fn records(fields: &[Field], batch: &types::Batch) -> Vec<Record> {
    let record =
        |row| fields.iter().zip(&batch.columns).map(|(it, column)| Datum::read(it.ty(), column, row)).collect();
    (0..batch.rows as usize).map(record).collect()
}

pub(crate) fn batch(fields: &[Field], records: &[Record]) -> types::Batch {
    let column = |(at, field): (usize, &Field)| Datum::column(field.ty(), records.iter().map(|it| it[at].as_ref()));
    types::Batch { rows: records.len() as u32, columns: fields.iter().enumerate().map(column).collect() }
}

/// Picks the `wanted` fields of a tuple, as a topology does: by name, or by position for a lone value.
#[track_caller]
pub(crate) fn project(given: &[Field], record: &Record, wanted: &[Field]) -> Record {
    let is_lone = |fields: &[Field]| matches!(fields, [field] if field.name() == "value");
    let by_position = given.len() == 1 && wanted.len() == 1 && (is_lone(given) || is_lone(wanted));
    let mut picked = Vec::new();
    for field in wanted {
        let found = if by_position { Some(0) } else { given.iter().position(|it| it.name() == field.name()) };
        let value = found.and_then(|at| record[at].clone());
        assert!(
            found.is_none_or(|at| given[at].ty() == field.ty()) && (value.is_some() || field.is_nullable()),
            "the test gives {}, which has no `{}` for {}",
            Field::list(given),
            field.name(),
            Field::list(wanted)
        );
        picked.push(value);
    }
    picked
}

/// What was emitted on one stream, in order.
#[derive(Debug)]
pub struct Tuples {
    fields: Vec<Field>,
    batch: types::Batch,
    targets: Vec<(String, usize)>,
}

impl Tuples {
    pub(crate) fn new(fields: Vec<Field>, records: &[Record], targets: Vec<(String, usize)>) -> Self {
        Self { batch: batch(&fields, records), fields, targets }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.batch.rows as usize
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A list of objects, to compare with [`json!`](super::json). Each value is as serde writes its Rust type, so a
    /// timestamp is microseconds, bytes are a list, and NaN is null.
    pub fn json(&self) -> Value {
        let entry = |(field, value): (&Field, Option<Datum>)| {
            (field.name().to_owned(), value.map_or(Value::Null, |value| value.json(field.ty())))
        };
        let object = |record: Record| Value::Object(self.fields.iter().zip(record).map(entry).collect());
        records(&self.fields, &self.batch).into_iter().map(object).collect()
    }

    /// Each as a `T`, whose fields are found by name.
    ///
    /// # Panics
    /// If the stream lacks one of them.
    #[track_caller]
    pub fn read<'a, T: Tuple<'a>>(&'a self) -> Vec<T> {
        self.rows().map(|row| row.parse()).collect::<crate::Result<_>>().expect("the stream has the tuple's fields")
    }

    /// One field of each.
    ///
    /// # Panics
    /// If the stream lacks it.
    #[track_caller]
    pub fn column<'a, V: FieldValue<'a>>(&'a self, name: &str) -> Vec<V> {
        self.rows().map(|row| row.get(name)).collect::<crate::Result<_>>().expect("the stream has the field")
    }

    /// On a direct stream, the component and task that each was sent to.
    pub fn targets(&self) -> Vec<(&str, usize)> {
        self.targets.iter().map(|(component, task)| (component.as_str(), *task)).collect()
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).filter_map(|row| Row::read_row(&self.fields, &self.batch.columns, row).ok())
    }
}
