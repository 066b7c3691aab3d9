//! The rows of one request, and the halves that it falls into if it is rejected.
//!
//! The engine hears of a batch only once all of it is settled, and always offers a whole one. So after a
//! crash a batch begins and ends where it did before, splits as it did, and has the same keys.

use std::ops::Range;

use arashi_model::{Batch, Effects, Fault};
use xxhash_rust::xxh3::Xxh3;

use super::Settings;
use crate::format::RowEncoder;

pub struct Sending {
    series: String,
    first: u64,
    /// The rows that could be encoded.
    rows: Vec<usize>,
    /// The parts of `rows` that are still to be sent, the next one last.
    parts: Vec<Range<usize>>,
    effects: Effects,
}

pub struct Part {
    pub body: Vec<u8>,
    pub key: String,
}

impl Sending {
    pub fn new(settings: &Settings, encoder: &RowEncoder, batch: &Batch, series: &str, first: u64) -> Self {
        let (mut rows, mut effects, mut body) = (Vec::new(), Effects::default(), Vec::new());
        encoder.begin(&mut body);
        for row in 0..batch.rows.min(settings.batch_rows) {
            let encoded = encoder.record(batch, row, rows.is_empty(), &mut body);
            let without_end = body.len();
            encoder.end(&mut body);
            match encoded {
                Ok(()) if body.len() > settings.max_body_bytes && !rows.is_empty() => break,
                Ok(()) => rows.push(row),
                Err(fault) => effects.failures.push((row as u32, fault)),
            }
            body.truncate(without_end);
            effects.consumed += 1;
        }
        let parts = Vec::from_iter((!rows.is_empty()).then_some(0..rows.len()));
        Self { series: series.to_owned(), first, rows, parts, effects }
    }

    pub fn is_of(&self, batch: &Batch, series: &str, first: u64) -> bool {
        self.series == series && self.first == first && self.effects.consumed <= batch.rows
    }

    /// What to send next, if anything is left.
    pub fn part(&self, settings: &Settings, encoder: &RowEncoder, batch: &Batch) -> Result<Option<Part>, Fault> {
        let Some(part) = self.parts.last() else { return Ok(None) };
        let (rows, mut body) = (&self.rows[part.clone()], Vec::new());
        if settings.batch_rows == 1 {
            encoder.message(batch, rows[0], &mut body)?;
        } else {
            encoder.begin(&mut body);
            rows.iter().try_for_each(|&row| encoder.record(batch, row, row == rows[0], &mut body))?;
            encoder.end(&mut body);
        }
        Ok(Some(Part { key: key(&self.series, self.first + rows[0] as u64, &body), body }))
    }

    pub fn on_accepted(&mut self) {
        self.parts.pop();
    }

    pub fn on_rejected(&mut self, reason: impl FnOnce() -> String) {
        match self.parts.pop() {
            Some(part) if part.len() == 1 => {
                self.effects.failures.push((self.rows[part.start] as u32, Fault::invalid(reason())));
            }
            Some(Range { start, end }) => self.parts.extend([start.midpoint(end)..end, start..start.midpoint(end)]),
            None => {}
        }
    }

    pub fn into_effects(mut self) -> Effects {
        self.effects.failures.sort_by_key(|(row, _)| *row);
        self.effects
    }
}

/// A UUID of version 8, since some services take nothing else. The body is part of it, so that no change of
/// settings can give a key to other content, and the position, so that equal records are not taken for one.
fn key(series: &str, number: u64, body: &[u8]) -> String {
    let mut hash = Xxh3::new();
    [series.as_bytes(), &[0], &number.to_be_bytes(), body].iter().for_each(|part| hash.update(part));
    let hex = format!("{:032x}", hash.digest128() & !(0xF << 76 | 0x3 << 62) | 0x8 << 76 | 0x2 << 62);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
