//! Admits only entries that a store could have written, since reads of a store take its layout for granted.
//!
//! The engine's records are opaque here. The engine checks them as it reads them.

use std::collections::HashMap;

use arashi_model::{
    MAX_VALUE_BYTES, Type,
    key::{self, MAX_KEY_BYTES},
};
use serde::de::IgnoredAny;

use crate::{
    catalog::entries::{Entry, Shape, StateEntry, TimersEntry},
    layout::{self, MAX_STORED_KEY_BYTES, Owner, RECORDS, STATE_CATALOG, TIMER_CATALOG},
};

/// Every run reads the whole catalog into memory.
const MAX_CATALOG_BYTES: usize = 4 << 20;
const MAX_DESCRIPTION_BYTES: usize = 64 << 10;
const MAX_RECORD_BYTES: usize = 256 << 20;
/// With its form and its time of expiry.
const MAX_STORED_VALUE_BYTES: usize = MAX_VALUE_BYTES + 9;

/// The rest of a sentence that starts with the entry.
type Verdict = Result<(), &'static str>;

/// The catalog sorts first, so it is known by the time that its keys come.
#[derive(Default)]
pub struct Checker {
    states: HashMap<Owner, Shape>,
    timers: HashMap<Owner, Vec<Type>>,
    catalog_bytes: usize,
}

impl Checker {
    /// Before the value is read.
    pub fn check_length(&mut self, key: &[u8], value_bytes: usize) -> Verdict {
        let mut limit = if key.starts_with(RECORDS) { MAX_RECORD_BYTES } else { MAX_STORED_VALUE_BYTES };
        if key.starts_with(STATE_CATALOG) || key.starts_with(TIMER_CATALOG) {
            self.catalog_bytes += key.len() + value_bytes;
            limit = MAX_DESCRIPTION_BYTES;
        }
        let fits = key.len() <= RECORDS.len() + MAX_STORED_KEY_BYTES && value_bytes <= limit;
        require(fits && self.catalog_bytes <= MAX_CATALOG_BYTES, "is too long")
    }

    pub fn check(&mut self, key: &[u8], value: &[u8]) -> Verdict {
        const TAKEN: &str = "has the number of another";
        if key.starts_with(STATE_CATALOG) {
            let entry: StateEntry = parse(key, value)?;
            return require(self.states.insert(entry.owner(), entry.shape).is_none(), TAKEN);
        }
        if key.starts_with(TIMER_CATALOG) {
            let entry: TimersEntry = parse(key, value)?;
            return require(self.timers.insert(entry.owner(), entry.key).is_none(), TAKEN);
        }
        if key.starts_with(RECORDS) {
            return Ok(());
        }
        let (owner, rest) = key.split_first_chunk().ok_or("has a malformed key")?;
        if let Some(shape) = self.states.get(&Owner(*owner)) {
            require(is_state_key(shape, rest) == Some(true), "has a malformed key")?;
            let is_valid = |cell: &[u8]| cell.len() <= MAX_VALUE_BYTES && is_cell(shape.ty, cell);
            return require(
                layout::cell_in(value).is_some_and(is_valid),
                "has a value that is not of its state's type",
            );
        }
        let types = self.timers.get(&Owner(*owner)).ok_or("belongs to no state and no timers")?;
        require(is_timer_key(types, rest) == Some(true) && value.is_empty(), "is a malformed timer")
    }
}

fn require(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn parse<T: Entry>(key: &[u8], json: &[u8]) -> Result<T, &'static str> {
    let name = str::from_utf8(&key[T::PREFIX.len()..]).ok().filter(|name| name.len() < MAX_STORED_KEY_BYTES);
    name.and_then(|name| T::parse(name, json).ok()).ok_or("is a malformed description")
}

fn is_state_key(shape: &Shape, mut rest: &[u8]) -> Option<bool> {
    let (group, length) = (take_u16(&mut rest)?, take_u16(&mut rest)?);
    let (key, sub_key) = rest.split_at_checked(length.into())?;
    Some(is_key(shape.sub_key.as_slice(), sub_key)? && is_key(&shape.key, key)? && key::group(key) == group)
}

fn is_timer_key(types: &[Type], mut rest: &[u8]) -> Option<bool> {
    let (&clock, group) = (rest.split_off_first()?, take_u16(&mut rest)?);
    let key = rest.get(2 * size_of::<u64>()..)?;
    Some(clock <= 1 && is_key(types, key)? && key::group(key) == group)
}

fn take_u16(rest: &mut &[u8]) -> Option<u16> {
    Some(u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?))
}

/// Whether it is what [`key::encode`] could give.
fn is_key(types: &[Type], mut rest: &[u8]) -> Option<bool> {
    let Some((&last, others)) = types.split_last() else { return Some(rest.is_empty()) };
    let mut is_valid = rest.len() <= MAX_KEY_BYTES;
    for &ty in others {
        let length = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
        is_valid &= is_field(ty, rest.split_off(..length as usize)?);
    }
    Some(is_valid && is_field(last, rest))
}

fn is_field(ty: Type, field: &[u8]) -> bool {
    field == [0xFF] || if ty == Type::Bytes { field.starts_with(&[0]) } else { is_cell(ty, field) }
}

fn is_cell(ty: Type, cell: &[u8]) -> bool {
    match ty {
        Type::Bool => matches!(cell, [0 | 1]),
        Type::Int | Type::Float | Type::Timestamp => cell.len() == size_of::<u64>(),
        Type::Bytes => true,
        Type::Text => str::from_utf8(cell).is_ok(),
        Type::Json => str::from_utf8(cell).is_ok_and(|json| serde_json::from_str::<IgnoredAny>(json).is_ok()),
    }
}
