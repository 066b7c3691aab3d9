//! Turns a delivery into whole records, for a sink that writes all of its inputs to one stream.

use arashi_model::{Call, Effects, Event, Fault, Task};

use super::{OutputFormat, RowEncoder};

/// A call stops at the row that takes it past this, and the engine brings the rest again.
const MAX_WRITE_BYTES: usize = 1 << 20;

/// What a file has around its records.
pub struct Envelope {
    pub opening: Vec<u8>,
    pub closing: Vec<u8>,
    pub has_lines: bool,
}

impl Envelope {
    /// Makes what an [`Encoder`] gave fit to follow the first `offset` bytes of a file.
    pub fn fit(&self, records: &mut Vec<u8>, offset: u64) {
        let has_comma = !self.closing.is_empty() && !records.is_empty() && offset <= self.opening.len() as u64;
        let opening = if offset == 0 { &self.opening[..] } else { &[] };
        records.splice(..usize::from(has_comma), opening.iter().copied());
    }
}

pub struct Encoder {
    format: OutputFormat,
    inputs: Vec<RowEncoder>,
    for_terminal: bool,
}

impl Encoder {
    pub fn new(format: OutputFormat, task: &Task) -> Result<Self, Fault> {
        let names = |input: usize| task.inputs[input].fields.iter().map(|field| &field.name);
        if let Some(other) = (1..task.inputs.len()).find(|&input| format.is_table() && !names(input).eq(names(0))) {
            return Err(Fault::fatal(format!(
                "`format: csv` has one set of columns, but `{}` and `{}` have different fields; \
                 pick the same ones with `fields:` on the inputs, or use a sink for each",
                task.inputs[0].component, task.inputs[other].component
            )));
        }
        let inputs = task.inputs.iter().map(|input| RowEncoder::new(format, &input.fields, &[]));
        Ok(Self { format, inputs: inputs.collect::<Result<_, _>>().map_err(Fault::fatal)?, for_terminal: false })
    }

    /// A terminal would obey control characters, so it is shown them as escapes.
    pub fn for_terminal(self, for_terminal: bool) -> Self {
        Self { for_terminal, ..self }
    }

    pub fn envelope(&self) -> Envelope {
        let (mut opening, mut closing) = (Vec::new(), Vec::new());
        if let Some(input) = self.inputs.first() {
            input.begin(&mut opening);
            input.end(&mut closing);
        }
        Envelope { opening: self.shown(opening), closing, has_lines: self.format.has_lines() }
    }

    /// The bytes to write, and the call's effects once they are written. In an array, each record follows a comma.
    pub fn encode(&self, call: &Call<'_>) -> (Vec<u8>, Effects) {
        self.encode_each(call, |_| {})
    }

    /// Also tells `on_row` the length so far after each row.
    pub fn encode_each(&self, call: &Call<'_>, mut on_row: impl FnMut(usize)) -> (Vec<u8>, Effects) {
        let mut out = Vec::new();
        let Event::Deliver { tuples, .. } = call.event else { return (out, Effects::consumed(call.items())) };
        let mut effects = Effects::default();
        while effects.consumed < tuples.batch.rows && out.len() < MAX_WRITE_BYTES {
            let row = effects.consumed;
            effects.consumed += 1;
            if let Err(fault) = self.inputs[tuples.input].record(tuples.batch, row, false, &mut out) {
                effects.failures.push((row as u32, fault));
            }
            on_row(out.len());
        }
        (self.shown(out), effects)
    }

    fn shown(&self, records: Vec<u8>) -> Vec<u8> {
        if self.for_terminal { escape_controls(&records) } else { records }
    }
}

fn escape_controls(lines: &[u8]) -> Vec<u8> {
    let mut shown = String::with_capacity(lines.len());
    for letter in String::from_utf8_lossy(lines).chars() {
        match letter.is_control() && !matches!(letter, '\n' | '\t') {
            true => shown.push_str(&format!("\\u{:04x}", u32::from(letter))),
            false => shown.push(letter),
        }
    }
    shown.into_bytes()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_terminal_is_sent_no_control_characters() {
        assert_eq!(
            super::escape_controls("é\t\x1b[2J\r\u{9b}\n".as_bytes()),
            "é\t\\u001b[2J\\u000d\\u009b\n".as_bytes()
        );
    }
}
