//! Folds some rows and takes the results, leaving out all that failed.

use arashi_model::{Anchors, Batch, Column, Fault, Output};

use super::Folder;
use crate::{blame::Blame, grouping, limit};

pub struct Summary {
    pub accumulators: Column,
    /// For each group, its first row that counts. A group with none has no results, and must not be stored.
    pub parents: Vec<Option<u32>>,
    pub results: Batch,
    /// The group of each row of `results`, never decreasing.
    pub groups: Vec<u32>,
    /// In order of row.
    pub failures: Vec<(u32, Fault)>,
    /// Why some group's results could not be made. Not knowing which row is to blame, it blames them all.
    pub lost_group: Option<Fault>,
}

impl Summary {
    pub async fn of(
        folder: &mut Folder,
        accumulators: &Column,
        indices: &[u32],
        batch: &Batch,
        blame: Blame,
    ) -> Result<Self, Fault> {
        let folded = folder.fold(accumulators, indices, batch, blame).await?;
        let results = folder.results(&folded.accumulators, blame).await?;
        let mut failures = folded.failures;
        if !results.failures.is_empty() {
            failures.extend((0..).zip(indices).filter_map(|(row, group)| {
                let found = results.failures.binary_search_by_key(group, |(group, _)| *group).ok()?;
                Some((row, results.failures[found].1.clone()))
            }));
            failures.sort_by_key(|(row, _)| *row);
            failures.dedup_by_key(|(row, _)| *row);
        }
        let parents = first_rows(indices, accumulators.len(), &failures);
        let counts = |&row: &u32| parents[results.groups[row as usize] as usize].is_some();
        let rows: Vec<_> = (0..results.batch.rows as u32).filter(counts).collect();
        Ok(Self {
            accumulators: folded.accumulators,
            results: grouping::subset(&results.batch, &rows),
            groups: rows.iter().map(|&row| results.groups[row as usize]).collect(),
            lost_group: results.failures.into_iter().next().map(|(_, fault)| fault),
            parents,
            failures,
        })
    }

    /// Each result after its key. `keys` has the key of each row that was folded.
    pub fn output(&self, keys: &Batch) -> Result<Output, Fault> {
        let parents: Vec<_> = self.groups.iter().filter_map(|&group| self.parents[group as usize]).collect();
        if parents.len() > keys.rows && keys.bytes_of(&parents) > limit::MAX_OUTPUT_BYTES {
            return Err(super::chain::too_many_results());
        }
        let batch = grouping::beside(keys.take(&parents), self.results.clone());
        Ok(Output { anchors: Anchors::Everything, ..Output::new(0, batch, parents) })
    }
}

/// For each group, its first row that did not fail.
pub fn first_rows(indices: &[u32], groups: usize, failures: &[(u32, Fault)]) -> Vec<Option<u32>> {
    let mut first_rows = vec![None; groups];
    let mut failed = failures.iter().map(|(row, _)| *row).peekable();
    for (row, &group) in (0..).zip(indices) {
        if failed.next_if_eq(&row).is_none() {
            first_rows[group as usize].get_or_insert(row);
        }
    }
    first_rows
}
