//! How bytes become tuples and tuples bytes, whichever connector moves them.
//!
//! Reading has two layers: `framing` cuts a stream of bytes into lines, and a format makes a row of each.

mod decode;
mod encode;
mod framing;
mod jsonl;
mod number;
pub mod value;

use std::sync::Arc;

use arashi_model::{Field, Type};

pub use self::{
    decode::Decoder,
    encode::{Encoder, OutputFormat},
    framing::Progress,
};
use self::{jsonl::ObjectSchema, value::TimeUnit};
use crate::config::Config;

/// About the most that a spout reads for one poll.
pub const BLOCK_BYTES: usize = 256 << 10;

const DEFAULT_MAX_LINE_BYTES: usize = 4 << 20;
const LARGEST_MAX_LINE_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub struct InputFormat {
    layout: Layout,
    max_line_bytes: usize,
}

#[derive(Clone)]
enum Layout {
    Lines,
    Jsonl(Arc<ObjectSchema>),
}

impl InputFormat {
    pub fn configure(config: &mut Config<'_>) -> Option<Self> {
        type Configure = fn(&mut Config<'_>) -> Option<Layout>;
        let configure: Option<Configure> = match config.get("format") {
            None => Some(Layout::lines),
            Some(_) => config.choice("format", &[("lines", Layout::lines as Configure), ("jsonl", Layout::jsonl)]),
        };
        // Asked for here, so that a misspelt format does not make them unknown keys.
        config.get("fields");
        config.get("time-unit");
        let max_line_bytes = config.size("max-line-size", LARGEST_MAX_LINE_BYTES).unwrap_or(DEFAULT_MAX_LINE_BYTES);
        Some(Self { layout: configure?(config)?, max_line_bytes })
    }

    pub fn fields(&self) -> Vec<Field> {
        match &self.layout {
            Layout::Lines => vec![Field::new("line", Type::Text)],
            Layout::Jsonl(schema) => schema.fields().to_vec(),
        }
    }
}

impl Layout {
    fn lines(config: &mut Config<'_>) -> Option<Self> {
        for key in ["fields", "time-unit"] {
            if config.get(key).is_some() {
                let message =
                    format!("`{key}` does not apply to `lines`, whose one field is `line`; add `format: jsonl`");
                config.problem(&[key], message);
            }
        }
        Some(Self::Lines)
    }

    fn jsonl(config: &mut Config<'_>) -> Option<Self> {
        let (fields, time_unit) = (config.fields(), TimeUnit::configure(config));
        Some(Self::Jsonl(Arc::new(ObjectSchema::new(fields?, time_unit))))
    }
}
