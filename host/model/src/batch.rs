//! Some tuples of one stream.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::Column;

/// Columns of equal length. They are shared, so picking or appending fields copies nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// Kept apart from the columns, because a batch may have none.
    pub rows: usize,
    pub columns: Vec<Arc<Column>>,
}

impl Batch {
    pub fn new(rows: usize, columns: impl IntoIterator<Item = Column>) -> Self {
        Self { rows, columns: columns.into_iter().map(Arc::new).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| column.bytes()).sum()
    }

    /// About the memory that [`Batch::take`] would need for these rows.
    pub fn bytes_of(&self, rows: &[u32]) -> usize {
        self.columns.iter().map(|column| column.bytes_of(rows)).sum()
    }

    pub fn project(&self, fields: &[usize]) -> Self {
        Self { rows: self.rows, columns: fields.iter().map(|&field| self.columns[field].clone()).collect() }
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        Self::new(rows.len(), self.columns.iter().map(|column| column.take(rows)))
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        if rows.len() == self.rows {
            return self.clone();
        }
        Self::new(rows.len(), self.columns.iter().map(|column| column.slice(rows.clone())))
    }

    /// Joins batches of one schema, end to end.
    pub fn concat(batches: &[&Self]) -> Self {
        let first = match batches {
            [] => return Self::default(),
            [only] => return (*only).clone(),
            [first, ..] => first,
        };
        let rows = batches.iter().map(|batch| batch.rows).sum();
        let join = |field: usize| {
            let parts = batches.iter().map(|batch| &batch.columns[field]);
            let bytes = parts.clone().map(|part| part.data().len()).sum();
            let mut joined = Column::with_capacity(first.columns[field].ty(), rows, bytes);
            parts.for_each(|part| joined.extend_from(part, 0..part.len()));
            joined
        };
        Self::new(rows, (0..first.columns.len()).map(join))
    }
}
