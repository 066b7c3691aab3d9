//! `min`, `max`, `min-by`, `max-by` and `top`.

use std::cmp::Ordering;

use arashi_model::{Aggregator, Batch, Column, Fault, Field, Type, step::Ranking};
use async_trait::async_trait;

use crate::{cells, grouping};

/// Null is the least value, and NaN the greatest float.
fn compare(ty: Type, a: Option<&[u8]>, b: Option<&[u8]>) -> Ordering {
    let int = |cell: Option<&[u8]>| cell?.first_chunk().copied().map(i64::from_le_bytes);
    match (ty, int(a), int(b)) {
        (Type::Int | Type::Timestamp, a, b) => a.cmp(&b),
        (Type::Float, Some(a), Some(b)) => {
            let [a, b] = [a, b].map(|bits| f64::from_bits(bits as u64));
            if a.is_nan() || b.is_nan() { a.is_nan().cmp(&b.is_nan()) } else { a.total_cmp(&b) }
        }
        _ => a.cmp(&b),
    }
}

pub struct Extreme {
    pub column: usize,
    /// How a better value compares with a worse one.
    pub better: Ordering,
}

#[async_trait]
impl Aggregator for Extreme {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        self.merge(accumulators, groups, &tuples.columns[self.column]).await
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        let mut best: Vec<_> = (0..accumulators.len()).map(|group| accumulators.cell(group)).collect();
        for (row, &group) in groups.iter().enumerate() {
            let (best, other) = (&mut best[group as usize], others.cell(row));
            if other.is_some() && (best.is_none() || compare(others.ty(), other, *best) == self.better) {
                *best = other;
            }
        }
        Ok(cells::column(accumulators.ty(), best))
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        Ok((Batch::new(accumulators.len(), [accumulators.clone()]), grouping::all_rows(accumulators.len())))
    }
}

/// Keeps the best rows. An accumulator is those rows, packed, the best first.
pub struct Ranked {
    /// The column to rank by, then those of the result.
    columns: Vec<usize>,
    types: Vec<Type>,
    better: Ordering,
    /// With none it keeps one row, and gives a row of nulls for a group that has none.
    top: Option<usize>,
}

impl Ranked {
    pub fn new(ranking: &Ranking, input: &[Field], better: Ordering, top: Option<usize>) -> Self {
        let columns = [&[ranking.by], &ranking.fields[..]].concat();
        Self { types: columns.iter().map(|&column| input[column].ty).collect(), columns, better, top }
    }

    /// The rows in some accumulators, and the accumulator of each.
    fn unpack(&self, accumulators: &Column, pad: bool) -> (Batch, Vec<u32>) {
        let mut columns: Vec<_> = self.types.iter().map(|&ty| Column::new(ty)).collect();
        let mut groups = Vec::new();
        for group in 0..accumulators.len() {
            match accumulators.cell(group).unwrap_or_default() {
                [] if pad => columns.iter_mut().for_each(|column| column.push_cell(None)),
                packed => cells::unpack_rows(packed, &mut columns),
            }
            groups.resize(columns[0].len(), group as u32);
        }
        (Batch::new(groups.len(), columns), groups)
    }

    /// Ties go to the row with the lesser fields, so the order of arrival decides nothing.
    fn order(&self, rows: &Batch, a: usize, b: usize) -> Ordering {
        let mut orders = rows.columns.iter().map(|column| compare(column.ty(), column.cell(a), column.cell(b)));
        match orders.next() {
            Some(rank) if rank == self.better => Ordering::Less,
            Some(Ordering::Less | Ordering::Greater) => Ordering::Greater,
            _ => orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal),
        }
    }

    fn fold(&self, accumulators: &Column, groups: &[u32], added: &Batch) -> Column {
        let (kept, kept_groups) = self.unpack(accumulators, false);
        let (rows, keep) = (Batch::concat(&[&kept, added]), self.top.unwrap_or(1));
        let mut candidates = vec![Vec::new(); accumulators.len()];
        for (row, &group) in kept_groups.iter().chain(groups).enumerate() {
            if !rows.columns[0].is_null(row) {
                candidates[group as usize].push(row);
            }
        }
        let (mut folded, mut packed) = (Column::new(Type::Bytes), Vec::new());
        for mut best in candidates {
            if best.len() > keep {
                best.select_nth_unstable_by(keep - 1, |&a, &b| self.order(&rows, a, b));
                best.truncate(keep);
            }
            best.sort_by(|&a, &b| self.order(&rows, a, b));
            packed.clear();
            best.iter().for_each(|&row| cells::pack_row(&mut packed, &rows, row));
            folded.push_cell(Some(&packed));
        }
        folded
    }
}

#[async_trait]
impl Aggregator for Ranked {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        Ok(self.fold(accumulators, groups, &tuples.project(&self.columns)))
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        let (rows, sources) = self.unpack(others, false);
        let groups: Vec<_> = sources.iter().map(|&source| groups[source as usize]).collect();
        Ok(self.fold(accumulators, &groups, &rows))
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        let (mut rows, groups) = self.unpack(accumulators, self.top.is_none());
        rows.columns.remove(0);
        Ok((rows, groups))
    }
}
