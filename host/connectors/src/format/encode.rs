//! Turns a delivery into whole lines.

use arashi_model::{Call, Effects, Event, Fault, Field, Task, Type, Value, json};

use crate::config::Config;

/// A call stops at the row that takes it past this, and the engine brings the rest again.
const MAX_WRITE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    Lines,
    Jsonl,
}

impl OutputFormat {
    pub fn configure(config: &mut Config<'_>) -> Self {
        config.choice("format", &[("jsonl", Self::Jsonl), ("lines", Self::Lines)]).unwrap_or(Self::Jsonl)
    }

    pub fn check(self, fields: &[Field]) -> Result<(), String> {
        if self == Self::Jsonl || matches!(fields, [Field { ty: Type::Text, .. }]) {
            return Ok(());
        }
        let fields: Vec<_> = fields.iter().map(Field::to_string).collect();
        Err(format!(
            "`format: lines` writes one text field, but this input has {{{}}}; \
             pick one with `fields:` on the input, or use `format: jsonl`",
            fields.join(", ")
        ))
    }
}

pub struct Encoder {
    format: OutputFormat,
    /// The fields of each input.
    inputs: Vec<Vec<Field>>,
    for_terminal: bool,
}

impl Encoder {
    pub fn new(format: OutputFormat, task: &Task) -> Result<Self, Fault> {
        task.inputs.iter().try_for_each(|input| format.check(&input.fields)).map_err(Fault::fatal)?;
        Ok(Self { format, inputs: task.inputs.iter().map(|input| input.fields.clone()).collect(), for_terminal: false })
    }

    /// A terminal would obey control characters, so it is shown them as escapes.
    pub fn for_terminal(self, for_terminal: bool) -> Self {
        Self { for_terminal, ..self }
    }

    /// The bytes to write, and the call's effects once they are written.
    pub fn encode(&self, call: &Call<'_>) -> (Vec<u8>, Effects) {
        let mut out = Vec::new();
        let Event::Deliver { tuples, .. } = call.event else { return (out, Effects::consumed(call.items())) };
        let fields = &self.inputs[tuples.input];
        let mut effects = Effects::default();
        while effects.consumed < tuples.batch.rows && out.len() < MAX_WRITE_BYTES {
            let row = effects.consumed;
            effects.consumed += 1;
            match self.format {
                OutputFormat::Jsonl => json::write_object(&mut out, fields, tuples.batch, row),
                OutputFormat::Lines => match one_line(&fields[0], tuples.batch.columns[0].value(row)) {
                    Ok(line) => out.extend_from_slice(line.as_bytes()),
                    Err(fault) => {
                        effects.failures.push((row as u32, fault));
                        continue;
                    }
                },
            }
            out.push(b'\n');
        }
        (if self.for_terminal { escape_controls(&out) } else { out }, effects)
    }
}

fn one_line<'a>(field: &Field, value: Value<'a>) -> Result<&'a str, Fault> {
    let flaw = match value {
        Value::Text(text) if !text.contains('\n') => return Ok(text),
        Value::Text(_) => "has a line break",
        _ => "is null",
    };
    Err(Fault::invalid(format!(
        "field `{}` {flaw}, which `format: lines` cannot write; use `format: jsonl`",
        field.name
    )))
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
