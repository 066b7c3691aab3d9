//! An answer as JSON: an array of rows.

use arashi_model::{Batch, Field, json};
use serde::{Deserialize, de::IntoDeserializer};

use super::QueryError;

pub(super) const MAX_ANSWER_BYTES: usize = 8 << 20;

/// How each row of an answer is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rows {
    /// `[[24]]`, as Trident answers.
    #[default]
    Arrays,
    /// `[{"sum":24}]`.
    Objects,
}

impl std::str::FromStr for Rows {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

pub(super) fn encode(fields: &[Field], batch: &Batch, rows: Rows) -> Result<String, QueryError> {
    let mut out = vec![b'['];
    for row in 0..batch.rows {
        if row > 0 {
            out.push(b',');
        }
        match rows {
            Rows::Arrays => json::write_array(&mut out, batch, row),
            Rows::Objects => json::write_object(&mut out, fields, batch, row),
        }
        if out.len() >= MAX_ANSWER_BYTES {
            return Err(QueryError::AnswerTooLarge);
        }
    }
    out.push(b']');
    String::from_utf8(out).map_err(|error| QueryError::Internal(error.to_string()))
}
