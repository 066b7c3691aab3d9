//! Turns what a plugin returns into the model's types, holding it to its description and to the
//! rules in `wit/`. The engine indexes by the results without looking again.
//!
//! Buffers are moved, never copied, and loops over rows have no early exit, so that they vectorise.

mod columns;
mod description;
mod effects;
mod outlets;
mod polled;
#[cfg(test)]
mod tests;
mod writes;

pub use self::{
    columns::{accumulators, keys, results, sub_keys},
    description::{description, entries},
    effects::{Asked, effects, progress},
    outlets::Outlets,
    polled::{MAX_POLLED_ROWS, Reading, partitions, polled},
};

/// Longer messages from a plugin are cut.
pub const MAX_MESSAGE_BYTES: usize = 4096;

/// A rule that a plugin broke, and where.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Violation(pub String);

pub type Checked<T = ()> = Result<T, Violation>;

macro_rules! violation {
    ($($message:tt)*) => { $crate::check::Violation(format!($($message)*)) };
}
pub(crate) use violation;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => return Err($crate::check::violation!($($message)*)),
        }
    };
}
use require;

pub trait Within {
    /// Says where a violation is, such as ``stream `words` ``.
    fn within(self, place: impl FnOnce() -> String) -> Self;
}

impl<T> Within for Checked<T> {
    fn within(self, place: impl FnOnce() -> String) -> Self {
        self.map_err(|violation| violation!("{}: {violation}", place()))
    }
}

pub fn at_most(things: &str, count: usize, limit: usize) -> Checked {
    require!(count <= limit, "{count} {things} are over the limit of {limit}");
    Ok(())
}

/// What an index into one of the description's lists stands for.
pub fn declared<'a, T>(thing: &str, list: &'a [T], index: u32) -> Checked<&'a T> {
    list.get(index as usize).ok_or_else(|| violation!("it used {thing} {index}, but describes only {}", list.len()))
}

pub fn below(thing: &str, indices: &[u32], count: usize) -> Checked {
    let highest = indices.iter().fold(0, |highest, &index| highest.max(index));
    require!(indices.is_empty() || (highest as usize) < count, "{thing} {highest} is out of range: there are {count}");
    Ok(())
}

fn one_each(things: &str, count: usize, rows: usize) -> Checked {
    require!(count == rows, "it has {rows} rows but {count} {things}");
    Ok(())
}

fn never_decreasing(things: &str, indices: &[u32]) -> Checked {
    let is_sorted = indices.iter().zip(indices.iter().skip(1)).fold(true, |is_sorted, (a, b)| is_sorted & (a <= b));
    require!(is_sorted, "its {things} are out of order");
    Ok(())
}
