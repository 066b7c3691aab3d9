//! `count`, `sum` and `average`.

use arashi_model::{Aggregator, Batch, Column, Fault, Field, Type, Value};
use async_trait::async_trait;

use crate::grouping;

fn one_row_each(column: Column) -> (Batch, Vec<u32>) {
    let rows = column.len();
    (Batch::new(rows, [column]), grouping::all_rows(rows))
}

fn overflow(what: &str) -> Fault {
    Fault::invalid(format!("integer overflow: {what} does not fit in 64 bits"))
}

/// Counts rows, or those where a column is not null.
pub struct Count(pub Option<usize>);

impl Count {
    fn sum(accumulators: &Column, added: impl Iterator<Item = (usize, i64)>) -> Result<Column, Fault> {
        let mut counts: Vec<_> = (0..accumulators.len()).map(|group| accumulators.int(group).unwrap_or(0)).collect();
        for (group, added) in added {
            counts[group] = counts[group].checked_add(added).ok_or_else(|| overflow("the count"))?;
        }
        Ok(Column::from_ints(Type::Int, counts))
    }
}

#[async_trait]
impl Aggregator for Count {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        let mut added = vec![0_u32; accumulators.len()];
        match self.0.map(|column| &tuples.columns[column]).filter(|column| column.may_have_nulls()) {
            None => groups.iter().for_each(|&group| added[group as usize] += 1),
            Some(column) => {
                (0..).zip(groups).for_each(|(row, &group)| added[group as usize] += u32::from(!column.is_null(row)));
            }
        }
        Self::sum(accumulators, added.into_iter().map(i64::from).enumerate())
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        Self::sum(accumulators, (0..).zip(groups).map(|(row, &group)| (group as usize, others.int(row).unwrap_or(0))))
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        Self::sum(accumulators, std::iter::empty()).map(one_row_each)
    }
}

/// Its accumulators are ints, or 16 bytes where they get merged: a sum of some panes may overflow
/// although that of the whole window does not.
pub struct IntSum {
    column: usize,
    what: String,
}

impl IntSum {
    pub fn new(column: usize, input: &[Field]) -> Self {
        Self { column, what: format!("the sum of `{}`", input[column].name) }
    }

    fn read(accumulators: &Column) -> Vec<i128> {
        let read = |group| match accumulators.ty() {
            Type::Int => accumulators.int(group).map(i128::from),
            _ => accumulators.cell(group)?.try_into().ok().map(i128::from_le_bytes),
        };
        (0..accumulators.len()).map(|group| read(group).unwrap_or(0)).collect()
    }

    fn narrow(&self, sum: i128) -> Result<i64, Fault> {
        sum.try_into().map_err(|_| overflow(&self.what))
    }

    fn write(&self, ty: Type, sums: Vec<i128>) -> Result<Column, Fault> {
        let mut column = Column::new(ty);
        for sum in sums {
            match ty {
                Type::Int => column.push(Value::Int(self.narrow(sum)?)),
                _ => column.push_cell(Some(&sum.to_le_bytes())),
            }
        }
        Ok(column)
    }
}

#[async_trait]
impl Aggregator for IntSum {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        let (mut sums, values) = (Self::read(accumulators), &tuples.columns[self.column]);
        for (row, &group) in groups.iter().enumerate() {
            let sum = &mut sums[group as usize];
            *sum = self.narrow(*sum + i128::from(values.int(row).unwrap_or(0)))?.into();
        }
        self.write(accumulators.ty(), sums)
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        let mut sums = Self::read(accumulators);
        groups.iter().zip(Self::read(others)).for_each(|(&group, other)| sums[group as usize] += other);
        self.write(accumulators.ty(), sums)
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        self.write(Type::Int, Self::read(accumulators)).map(one_row_each)
    }
}

pub struct FloatSum(pub usize);

impl FloatSum {
    fn sum(accumulators: &Column, groups: &[u32], values: &Column) -> Column {
        let mut sums: Vec<_> = (0..accumulators.len()).map(|group| accumulators.float(group).unwrap_or(0.0)).collect();
        (0..).zip(groups).for_each(|(row, &group)| sums[group as usize] += values.float(row).unwrap_or(0.0));
        Column::from_values(Type::Float, sums.into_iter().map(Value::Float))
    }
}

#[async_trait]
impl Aggregator for FloatSum {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        Ok(Self::sum(accumulators, groups, &tuples.columns[self.0]))
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        Ok(Self::sum(accumulators, groups, others))
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        Ok(one_row_each(Self::sum(accumulators, &[], accumulators)))
    }
}

pub struct Average(pub usize);

/// Ints are summed exactly, and cannot overflow. Only one of the sums is in use.
#[derive(Clone, Copy, Default)]
struct Mean {
    count: u64,
    ints: i128,
    floats: f64,
}

impl Mean {
    fn read(cell: Option<&[u8]>) -> Option<Self> {
        let (count, sums) = cell?.split_first_chunk()?;
        let (ints, floats) = sums.split_first_chunk()?;
        let floats = f64::from_le_bytes(*floats.first_chunk()?);
        Some(Self { count: u64::from_le_bytes(*count), ints: i128::from_le_bytes(*ints), floats })
    }

    fn fold(accumulators: &Column, groups: &[u32], of_row: impl Fn(usize) -> Option<Self>) -> Column {
        let read = |group| Self::read(accumulators.cell(group)).unwrap_or_default();
        let mut means: Vec<_> = (0..accumulators.len()).map(read).collect();
        for (row, &group) in groups.iter().enumerate() {
            let (mean, other) = (&mut means[group as usize], of_row(row).unwrap_or_default());
            mean.count += other.count;
            mean.ints += other.ints;
            mean.floats += other.floats;
        }
        let mut column = Column::new(Type::Bytes);
        for Self { count, ints, floats } in means {
            column.push_cell(Some(&[&count.to_le_bytes()[..], &ints.to_le_bytes(), &floats.to_le_bytes()].concat()));
        }
        column
    }
}

#[async_trait]
impl Aggregator for Average {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        Ok(Mean::fold(accumulators, groups, |row| match tuples.columns[self.0].value(row) {
            Value::Int(value) => Some(Mean { count: 1, ints: value.into(), floats: 0.0 }),
            Value::Float(value) => Some(Mean { count: 1, ints: 0, floats: value }),
            _ => None,
        }))
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        Ok(Mean::fold(accumulators, groups, |row| Mean::read(others.cell(row))))
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        let average = |group| match Mean::read(accumulators.cell(group)) {
            Some(Mean { count, ints, floats }) if count > 0 => Value::Float((ints as f64 + floats) / count as f64),
            _ => Value::Null,
        };
        Ok(one_row_each(Column::from_values(Type::Float, (0..accumulators.len()).map(average))))
    }
}
