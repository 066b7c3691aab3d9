//! Sorts the rows of a call into groups.

use std::hash::Hash;

use arashi_model::{Batch, Distinct, Groups, key};
use hashbrown::HashMap;

/// Groups rows by the columns `key`, within each run of equal `epochs`. With no epochs, by the key alone.
pub fn by_key(distinct: &mut Distinct, batch: &Batch, key: &[usize], epochs: &[u64]) -> Groups {
    let groups = match key {
        [] => Groups { indices: vec![0; batch.rows], first_rows: vec![0; batch.rows.min(1)] },
        _ => distinct.group(&key::encode(batch, key)),
    };
    if epochs.iter().all(|&epoch| epoch == epochs[0]) { groups } else { split_by_epoch(groups, epochs) }
}

fn split_by_epoch(Groups { mut indices, first_rows }: Groups, epochs: &[u64]) -> Groups {
    let mut latest: Vec<Option<(u64, u32)>> = vec![None; first_rows.len()];
    let mut first_rows = Vec::new();
    for (row, (index, &epoch)) in (0..).zip(indices.iter_mut().zip(epochs)) {
        let latest = &mut latest[*index as usize];
        *index = match *latest {
            Some((seen, group)) if seen == epoch => group,
            _ => {
                first_rows.push(row);
                latest.insert((epoch, first_rows.len() as u32 - 1)).1
            }
        };
    }
    Groups { indices, first_rows }
}

/// Numbers values from 0 as they first appear. Gives each one's number, and the value of each number.
pub fn number<T: Copy + Eq + Hash>(values: impl IntoIterator<Item = T>) -> (Vec<u32>, Vec<T>) {
    let (mut numbers, mut distinct) = (HashMap::new(), Vec::new());
    let number = |value| {
        *numbers.entry(value).or_insert_with(|| {
            distinct.push(value);
            distinct.len() as u32 - 1
        })
    };
    (values.into_iter().map(number).collect(), distinct)
}

/// The rows of each group, in order.
pub fn members(indices: &[u32], groups: usize) -> Vec<Vec<u32>> {
    let mut members = vec![Vec::new(); groups];
    (0..).zip(indices).for_each(|(row, &group)| members[group as usize].push(row));
    members
}

pub fn all_rows(rows: usize) -> Vec<u32> {
    (0..rows as u32).collect()
}

/// Some rows of a batch, rising and with none twice. When that is all of them, nothing is copied.
pub fn subset(batch: &Batch, rows: &[u32]) -> Batch {
    if rows.len() == batch.rows { batch.clone() } else { batch.take(rows) }
}

/// The columns of `left`, then those of `right`.
pub fn beside(mut left: Batch, right: Batch) -> Batch {
    left.columns.extend(right.columns);
    left
}
