//! A key's canonical bytes, and the key group that they belong to.
//!
//! Both are part of the stored format. A key is its fields' encodings in order, each but the last
//! after its length as four big-endian bytes. Values of one type sort as their encodings do.
//!
//! | Value | Encoding |
//! | --- | --- |
//! | null | `FF`, which no other value gives |
//! | `text`, `json` | its UTF-8 |
//! | `bytes` | `00`, then the bytes |
//! | `bool` | `00` or `01` |
//! | `int`, `timestamp` | big-endian, with the sign bit flipped |
//! | `float` | big-endian, with the sign bit flipped if positive and all bits if negative; one NaN, one zero |

use std::{ops::Range, sync::Arc};

use crate::{Batch, Column, Type, Value};

pub const KEY_GROUPS: usize = 1024;

/// The longest key, and the longest sub-key, that state can be kept under.
pub const MAX_KEY_BYTES: usize = 16 << 10;

const NULL: &[u8] = &[0xFF];
const SIGN: u64 = 1 << 63;

#[inline]
pub fn hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

#[inline]
pub fn group(key: &[u8]) -> u16 {
    (hash(key) % KEY_GROUPS as u64) as u16
}

/// The group of each key in a column made by [`encode`].
pub fn groups(keys: &Column) -> Vec<u16> {
    keys.offsets().windows(2).map(|span| group(&keys.data()[span[0] as usize..span[1] as usize])).collect()
}

/// The task, of `tasks`, that owns a key group.
#[inline]
pub fn owner(group: u16, tasks: usize) -> usize {
    usize::from(group) * tasks / KEY_GROUPS
}

/// The key groups that a task owns.
pub fn groups_of(task: usize, tasks: usize) -> Range<u16> {
    let first = |task: usize| (task * KEY_GROUPS).div_ceil(tasks) as u16;
    first(task)..first(task + 1)
}

/// Each row's key. Read it with [`Column::raw`]: for a lone text field it is that very column.
pub fn encode(batch: &Batch, fields: &[usize]) -> Arc<Column> {
    if let [only] = fields
        && let column = &batch.columns[*only]
        && !column.may_have_nulls()
    {
        match column.ty() {
            Type::Text => return column.clone(),
            Type::Int | Type::Timestamp => return Arc::new(encode_ints(column)),
            _ => {}
        }
    }
    let mut keys = Column::with_capacity(Type::Bytes, batch.rows, batch.rows * 8 * fields.len());
    let mut key = Vec::new();
    for row in 0..batch.rows {
        key.clear();
        encode_values(fields.iter().map(|&field| batch.columns[field].value(row)), &mut key);
        keys.push_cell(Some(&key));
    }
    Arc::new(keys)
}

fn encode_ints(ints: &Column) -> Column {
    let keys = ints.data().as_chunks().0.iter().map(|&int| (u64::from_le_bytes(int) ^ SIGN).to_be_bytes());
    Column::from_words(keys.collect())
}

/// Appends the key made of these values.
#[inline]
pub fn encode_values<'a>(values: impl IntoIterator<Item = Value<'a>>, key: &mut Vec<u8>) {
    let mut values = values.into_iter().peekable();
    while let Some(value) = values.next() {
        if values.peek().is_none() {
            return encode_value(value, key);
        }
        let start = key.len();
        key.extend([0; 4]);
        encode_value(value, key);
        let length = (key.len() - start - 4) as u32;
        key[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
}

#[inline]
fn encode_value(value: Value<'_>, key: &mut Vec<u8>) {
    match value {
        Value::Null => key.extend(NULL),
        Value::Bool(value) => key.push(value.into()),
        Value::Int(value) | Value::Timestamp(value) => key.extend((value as u64 ^ SIGN).to_be_bytes()),
        Value::Float(value) => {
            // Adding zero turns -0.0 into 0.0.
            let bits = if value.is_nan() { 0x7FF8 << 48 } else { (value + 0.0).to_bits() };
            key.extend(if bits & SIGN == 0 { bits ^ SIGN } else { !bits }.to_be_bytes());
        }
        Value::Text(text) | Value::Json(text) => key.extend(text.as_bytes()),
        Value::Bytes(bytes) => {
            key.push(0);
            key.extend(bytes);
        }
    }
}

/// Turns keys back into their fields. Bytes that are no key of these types give nulls.
pub fn decode(keys: &Column, types: &[Type]) -> Batch {
    let mut columns: Vec<_> =
        types.iter().map(|&ty| Column::with_capacity(ty, keys.len(), keys.data().len())).collect();
    for row in 0..keys.len() {
        let mut rest = keys.raw(row);
        for (field, column) in columns.iter_mut().enumerate() {
            let encoded = if field + 1 == types.len() { Some(rest) } else { split_field(&mut rest) };
            push_decoded(column, encoded.filter(|&encoded| encoded != NULL));
        }
    }
    Batch::new(keys.len(), columns)
}

fn split_field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, tail) = rest.split_first_chunk()?;
    let (field, tail) = tail.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    *rest = tail;
    Some(field)
}

#[inline]
fn push_decoded(column: &mut Column, encoded: Option<&[u8]>) {
    let bits = || Some(u64::from_be_bytes(encoded?.try_into().ok()?));
    let number = match column.ty() {
        Type::Text | Type::Json => return column.push_cell(encoded),
        Type::Bool => return column.push_cell(encoded.filter(|encoded| encoded.len() == 1)),
        Type::Bytes => return column.push_cell(encoded.and_then(|encoded| encoded.get(1..))),
        Type::Int | Type::Timestamp => bits().map(|bits| bits ^ SIGN),
        Type::Float => bits().map(|bits| if bits & SIGN == 0 { !bits } else { bits ^ SIGN }),
    };
    column.push_cell(number.map(u64::to_le_bytes).as_ref().map(|cell| &cell[..]));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(values: &[Value<'_>]) -> Vec<u8> {
        let mut key = Vec::new();
        encode_values(values.iter().copied(), &mut key);
        key
    }

    /// Stored state is found by these. The hashes are those of the reference implementation of xxh3.
    #[test]
    fn keys_and_their_groups_never_change() {
        let vectors: [(&[Value<'_>], &[u8], u64); 5] = [
            (&[], b"", 0x2D06_8005_38D3_94C2),
            (&[Value::Text("nathan")], b"nathan", 0x9B3F_1239_C099_EF21),
            (&[Value::Null], b"\xFF", 0xD6BC_EC3C_6B29_D72E),
            (&[Value::Int(-2)], b"\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFE", 0xB2B4_E6A4_CC41_DC83),
            (&[Value::Text("to"), Value::Bool(true)], b"\0\0\0\x02to\x01", 0xDE60_84BD_1CCB_A7F0),
        ];
        for (values, bytes, expected) in vectors {
            assert_eq!((&key(values)[..], hash(bytes), group(bytes)), (bytes, expected, (expected % 1024) as u16));
        }
    }

    #[test]
    fn values_sort_as_their_keys_do_and_come_back_whole() {
        let ints = [i64::MIN, -1, 0, 1, i64::MAX].map(Value::Int);
        let floats = [f64::NEG_INFINITY, -1.5, 0.0, f64::MIN_POSITIVE, f64::INFINITY].map(Value::Float);
        let bytes = [&b""[..], b"\0", b"a", b"\xFF", b"\xFF\xFF"].map(Value::Bytes);
        for (ty, values) in [(Type::Int, ints), (Type::Float, floats), (Type::Bytes, bytes)] {
            assert!(values.map(|value| key(&[value])).is_sorted_by(|a, b| a < b));
            let batch = Batch::new(6, [Column::from_values(ty, values.into_iter().chain([Value::Null]))]);
            let decoded = decode(&encode(&batch, &[0, 0]), &[ty, ty]);
            for (column, row) in decoded.columns.iter().flat_map(|column| (0..6).map(move |row| (column, row))) {
                assert_eq!(column.value(row), batch.columns[0].value(row));
            }
        }
        let lone = encode(&Batch::new(5, [Column::from_values(Type::Int, ints)]), &[0]);
        assert!((0..5).all(|row| lone.raw(row) == key(&[ints[row]])));
        assert_eq!(key(&[Value::Float(-0.0)]), key(&[Value::Float(0.0)]));
        assert_eq!(key(&[Value::Float(-f64::NAN)]), key(&[Value::Float(f64::NAN)]));
    }

    #[test]
    fn each_group_has_one_owner_at_any_parallelism() {
        for tasks in 1..=KEY_GROUPS {
            let owners = (0..tasks).flat_map(|task| groups_of(task, tasks).map(move |group| (group, task)));
            assert!(owners.eq((0..KEY_GROUPS as u16).map(|group| (group, owner(group, tasks)))));
        }
    }
}
