//! Makes messages of a sink's rows.

use std::ops::Range;

use arashi_model::{Batch, Charge, Effects, Fault, Task, Tuples, Value, json};

use super::{Envelope, envelope::Layout};

/// A call ends after about this much.
const MAX_PARCEL_BYTES: usize = 8 << 20;
/// About what a client library keeps for each message and each header.
const MESSAGE_BYTES: usize = 320;
const HEADER_BYTES: usize = 96;
const MAX_HEADERS: usize = 1024;

/// Its ranges are in the bytes of its [`Parcel`].
pub struct Message {
    pub row: usize,
    pub key: Option<Range<usize>>,
    pub value: Option<Range<usize>>,
    pub micros: Option<i64>,
    pub headers: Vec<(String, Option<Range<usize>>)>,
}

/// The messages of one call.
pub struct Parcel {
    pub bytes: Vec<u8>,
    pub messages: Vec<Message>,
    /// What the call returns once they are delivered.
    pub effects: Effects,
    pub charge: Charge,
}

pub struct Packer {
    layouts: Vec<Layout>,
    task: Task,
}

impl Packer {
    pub fn new(envelope: &Envelope, task: &Task) -> Result<Self, Fault> {
        let layouts = task.inputs.iter().map(|input| envelope.lay_out(&input.fields).map_err(Fault::fatal));
        Ok(Self { layouts: layouts.collect::<Result<_, _>>()?, task: task.clone() })
    }

    /// A row whose message `check` turns down is a dead letter.
    pub fn pack(
        &self,
        tuples: &Tuples<'_>,
        max_rows: usize,
        check: impl Fn(&Message, &[u8]) -> Result<(), String>,
    ) -> Parcel {
        let (mut bytes, mut messages, mut effects) = (Vec::new(), Vec::new(), Effects::default());
        let mut overhead = 0;
        while effects.consumed < tuples.batch.rows.min(max_rows) && bytes.len() + overhead < MAX_PARCEL_BYTES {
            let (row, before) = (effects.consumed, bytes.len());
            let message = message(&self.layouts[tuples.input], tuples.batch, row, &mut bytes);
            match message.and_then(|message| check(&message, &bytes).map(|()| message).map_err(Fault::invalid)) {
                Ok(message) => {
                    overhead +=
                        MESSAGE_BYTES + message.headers.iter().map(|it| HEADER_BYTES + it.0.len()).sum::<usize>();
                    messages.push(message);
                }
                Err(fault) => {
                    bytes.truncate(before);
                    effects.failures.push((row as u32, fault));
                }
            }
            effects.consumed += 1;
        }
        // Never refused: delivering is what makes room. The library has a copy of the bytes.
        let mut charge = Charge::new(self.task.memory.clone());
        charge.set(2 * bytes.len() + overhead);
        Parcel { bytes, messages, effects, charge }
    }
}

impl Message {
    /// Of its key, value and headers.
    pub fn bytes(&self) -> usize {
        let length = |range: &Option<Range<usize>>| range.as_ref().map_or(0, Range::len);
        let headers = self.headers.iter().map(|(name, value)| name.len() + length(value));
        length(&self.key) + length(&self.value) + headers.sum::<usize>()
    }
}

fn message(layout: &Layout, batch: &Batch, row: usize, out: &mut Vec<u8>) -> Result<Message, Fault> {
    let (start, cell) = (out.len(), |column: usize| batch.columns[column].value(row));
    let mut value = None;
    if !layout.value.is_null(batch, row) {
        layout.value.message(batch, row, out)?;
        value = Some(start..out.len());
    }
    let mut headers = Vec::new();
    for (name, column) in &layout.headers {
        match (name, cell(*column)) {
            (_, Value::Null) => {}
            (None, Value::Json(object)) => push_headers(object, &mut headers, out)?,
            (name, value) => headers.push((name.clone().unwrap_or_default(), push_plain(value, out))),
        }
    }
    let key = layout.key.and_then(|column| push_plain(cell(column), out));
    let micros = layout.timestamp.and_then(|column| batch.columns[column].int(row));
    Ok(Message { row, key, value, micros, headers })
}

/// Text and bytes as they are, and the rest as in JSON but with no quotes round it.
fn push_plain(value: Value<'_>, out: &mut Vec<u8>) -> Option<Range<usize>> {
    let start = out.len();
    match value {
        Value::Null => return None,
        Value::Text(text) | Value::Json(text) => out.extend(text.as_bytes()),
        Value::Bytes(bytes) => out.extend(bytes),
        _ => json::write_value(out, value),
    }
    let quote = usize::from(matches!(value, Value::Float(_) | Value::Timestamp(_)) && out[start] == b'"');
    Some(start + quote..out.len() - quote)
}

/// The reverse of a spout's `headers`: a list repeats its name.
fn push_headers(
    object: &str,
    headers: &mut Vec<(String, Option<Range<usize>>)>,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let object: serde_json::Map<_, _> =
        serde_json::from_str(object).map_err(|_| Fault::invalid("its `headers` field must hold a JSON object"))?;
    let mut name_bytes = 0;
    for (name, value) in &object {
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            name_bytes += name.len();
            if headers.len() == MAX_HEADERS || name_bytes > MAX_PARCEL_BYTES {
                return Err(Fault::invalid(format!("it has more than {MAX_HEADERS} headers, or they are too long")));
            }
            let value = match value {
                serde_json::Value::Null => None,
                serde_json::Value::String(text) => push_plain(Value::Text(text), out),
                other => push_plain(Value::Json(&other.to_string()), out),
            };
            headers.push((name.clone(), value));
        }
    }
    Ok(())
}
