//! How bytes become tuples and tuples bytes, whichever connector moves them.
//!
//! Reading has two layers: `framing` cuts bytes into records, and `rows` makes a row of each. A [`Decoder`] drives
//! them over a stream, and [`Rows::push_message`] over a message that is whole.

mod buffer;
mod csv;
mod decode;
mod document;
mod encode;
mod fields;
mod framing;
mod json;
mod message;
mod number;
mod output;
mod row_encoder;
mod rows;
mod time;

use std::sync::Arc;

use arashi_model::{Field, Type};

use self::{csv::Table, framing::Syntax, json::Shape};
pub use self::{
    decode::Decoder,
    document::Rejected,
    encode::{Encoder, Envelope},
    fields::Declared,
    framing::Progress,
    output::OutputFormat,
    row_encoder::RowEncoder,
    rows::Rows,
};
use crate::config::Config;

/// About the most that a spout reads for one poll.
pub const BLOCK_BYTES: usize = 256 << 10;

const DEFAULT_MAX_RECORD_BYTES: usize = 4 << 20;
const LARGEST_MAX_RECORD_BYTES: usize = 256 << 20;

const FIELD_KEYS: [&str; 4] = ["fields", "time-unit", "time-pattern", "time-zone"];
const CSV_KEYS: [&str; 5] = ["delimiter", "decimal", "nulls", "skip-lines", "columns"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    Lines,
    Bytes,
    Jsonl,
    Json,
    Csv,
}

impl Name {
    const ALL: [(&'static str, Self); 5] = [
        ("lines", Self::Lines),
        ("bytes", Self::Bytes),
        ("jsonl", Self::Jsonl),
        ("json", Self::Json),
        ("csv", Self::Csv),
    ];

    fn configure(config: &mut Config<'_>, default: &str) -> Option<Self> {
        match config.get("format") {
            None => Self::ALL.iter().find(|(spelling, _)| *spelling == default).map(|(_, name)| *name),
            Some(_) => config.choice("format", &Self::ALL),
        }
    }

    fn spelling(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    /// Notes each of `keys` that is set, as it belongs to another format.
    fn refuse(self, config: &mut Config<'_>, keys: &[&'static str], formats: &str) {
        for &key in keys {
            if config.get(key).is_some() {
                let message = format!("`{key}` does not apply to `{}`; set `format` to {formats}", self.spelling());
                config.problem(&[key], message);
            }
        }
    }
}

#[derive(Clone)]
pub struct InputFormat {
    name: Name,
    layout: Arc<Layout>,
    fields: Arc<[Field]>,
    max_record_bytes: usize,
}

enum Layout {
    /// A record is the value of the one field.
    Plain,
    Objects(Shape),
    Table(Table),
}

impl InputFormat {
    pub fn configure(config: &mut Config<'_>) -> Option<Self> {
        Self::configure_or(config, "lines")
    }

    pub fn configure_or(config: &mut Config<'_>, default: &str) -> Option<Self> {
        let name = Name::configure(config, default);
        // Asked for here, so that a misspelt format does not make them unknown keys.
        FIELD_KEYS.into_iter().chain(CSV_KEYS).for_each(|key| _ = config.get(key));
        let max_record_bytes =
            config.size("max-record-size", LARGEST_MAX_RECORD_BYTES).unwrap_or(DEFAULT_MAX_RECORD_BYTES);
        let name = name?;
        if name != Name::Csv {
            name.refuse(config, &CSV_KEYS, "`csv`");
        }
        let (fields, layout) = if let Name::Lines | Name::Bytes = name {
            name.refuse(config, &FIELD_KEYS, "`jsonl`, `json` or `csv`");
            let field =
                if name == Name::Lines { Field::new("line", Type::Text) } else { Field::new("value", Type::Bytes) };
            (vec![field], Layout::Plain)
        } else {
            let declared = Declared::configure(config)?;
            let fields = declared.iter().map(|it| it.field.clone()).collect();
            match name {
                Name::Csv => (fields, Layout::Table(Table::configure(config, declared)?)),
                _ => (fields, Layout::Objects(Shape::new(declared))),
            }
        };
        Some(Self { name, layout: Arc::new(layout), fields: fields.into(), max_record_bytes })
    }

    /// Lets the one field of `lines` or `bytes` be null, for messages that have no value.
    pub fn or_null(self) -> Self {
        match *self.layout {
            Layout::Plain => Self { fields: [Field { nullable: true, ..self.fields[0].clone() }].into(), ..self },
            _ => self,
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        self.fields.to_vec()
    }

    pub fn rows(&self, capacity: usize) -> Rows {
        Rows::new(self.clone(), capacity, 0)
    }

    /// Whether a file is one record.
    pub fn is_whole(&self) -> bool {
        self.name == Name::Bytes
    }

    fn syntax(&self) -> Syntax {
        match self.name {
            Name::Lines | Name::Jsonl => Syntax::Lines,
            Name::Bytes => Syntax::Whole,
            Name::Json => Syntax::Json,
            Name::Csv => Syntax::Csv { delimiter: None },
        }
    }
}
