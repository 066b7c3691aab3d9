//! Makes one aggregator of all that a step asks for.

use std::cmp::Ordering::{Greater, Less};

use arashi_model::{
    Aggregator, Batch, Column, Fault, Field, Task, Type,
    step::{Aggregate, Function},
};
use async_trait::async_trait;

use super::{
    extreme::{Extreme, Ranked},
    numeric::{Average, Count, FloatSum, IntSum},
};
use crate::{
    cells, grouping, limit,
    plugin::{Embedded, Export},
};

pub async fn open(aggregate: &Aggregate<Export>, task: &Task) -> Result<Box<dyn Aggregator>, Fault> {
    let input = &aggregate.input;
    if let [only] = &aggregate.aggregations[..] {
        return open_function(&only.function, input, task).await;
    }
    let mut chain = Chain { parts: Vec::new(), types: Vec::new() };
    for aggregation in &aggregate.aggregations {
        chain.parts.push(open_function(&aggregation.function, input, task).await?);
        chain.types.push(mergeable_type(&aggregation.function, input));
    }
    Ok(Box::new(chain))
}

/// The type of an accumulator that is merged with others, but is not itself a result.
pub fn mergeable_type(function: &Function<Export>, input: &[Field]) -> Type {
    if function.sums_ints(input) { Type::Bytes } else { function.accumulator(input) }
}

async fn open_function(
    function: &Function<Export>,
    input: &[Field],
    task: &Task,
) -> Result<Box<dyn Aggregator>, Fault> {
    Ok(match function {
        Function::Count(column) => Box::new(Count(*column)),
        Function::Sum(column) if function.sums_ints(input) => Box::new(IntSum::new(*column, input)),
        Function::Sum(column) => Box::new(FloatSum(*column)),
        Function::Average(column) => Box::new(Average(*column)),
        Function::Min(column) => Box::new(Extreme { column: *column, better: Less }),
        Function::Max(column) => Box::new(Extreme { column: *column, better: Greater }),
        Function::MinBy(ranking) => Box::new(Ranked::new(ranking, input, Less, None)),
        Function::MaxBy(ranking) => Box::new(Ranked::new(ranking, input, Greater, None)),
        Function::Top(n, ranking) => Box::new(Ranked::new(ranking, input, Greater, Some(*n))),
        Function::Plugin(plugin) => {
            let plugin = Embedded::new(plugin, input, task);
            Box::new(Picking { aggregator: plugin.open_aggregator().await?, plugin })
        }
    })
}

struct Picking {
    plugin: Embedded,
    aggregator: Box<dyn Aggregator>,
}

#[async_trait]
impl Aggregator for Picking {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        self.aggregator.add(accumulators, groups, &self.plugin.pick(tuples)).await
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        self.aggregator.merge(accumulators, groups, others).await
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        self.aggregator.result(accumulators).await
    }
}

/// Its accumulator is a packed row of its parts' accumulators.
struct Chain {
    parts: Vec<Box<dyn Aggregator>>,
    types: Vec<Type>,
}

impl Chain {
    fn unpack(&self, accumulators: &Column) -> Vec<Column> {
        let mut columns: Vec<_> =
            self.types.iter().map(|&ty| Column::with_capacity(ty, accumulators.len(), 0)).collect();
        for group in 0..accumulators.len() {
            cells::unpack_row(&mut accumulators.cell(group).unwrap_or_default(), &mut columns);
        }
        columns
    }

    fn pack(columns: &[Column]) -> Column {
        let (groups, mut packed) = (columns[0].len(), Vec::with_capacity(cells::USUAL_BYTES));
        let mut accumulators = Column::with_capacity(Type::Bytes, groups, groups * cells::USUAL_BYTES);
        for group in 0..groups {
            packed.clear();
            columns.iter().for_each(|column| cells::pack(&mut packed, column.cell(group)));
            accumulators.push_cell(Some(&packed));
        }
        accumulators
    }
}

#[async_trait]
impl Aggregator for Chain {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        let mut columns = self.unpack(accumulators);
        for (part, column) in self.parts.iter_mut().zip(&mut columns) {
            *column = part.add(column, groups, tuples).await?;
        }
        Ok(Self::pack(&columns))
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        let (mut columns, others) = (self.unpack(accumulators), self.unpack(others));
        for ((part, column), others) in self.parts.iter_mut().zip(&mut columns).zip(&others) {
            *column = part.merge(column, groups, others).await?;
        }
        Ok(Self::pack(&columns))
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        let columns = self.unpack(accumulators);
        let mut product = (Batch::new(accumulators.len(), []), grouping::all_rows(accumulators.len()));
        for (part, column) in self.parts.iter_mut().zip(&columns) {
            product = cross(product, part.result(column).await?)?;
        }
        Ok(product)
    }
}

/// Pairs each row of `left` with each row of `right` that is of the same group.
fn cross(left: (Batch, Vec<u32>), right: (Batch, Vec<u32>)) -> Result<(Batch, Vec<u32>), Fault> {
    let (mut left_rows, mut right_rows, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    for (row, &group) in (0..).zip(&left.1) {
        let from = right.1.partition_point(|&other| other < group);
        for other in (from..right.1.len()).take_while(|&other| right.1[other] == group) {
            left_rows.push(row);
            right_rows.push(other as u32);
            groups.push(group);
        }
        if groups.len() * limit::ROW_BYTES > limit::MAX_OUTPUT_BYTES {
            return Err(too_many_results());
        }
    }
    if left.0.bytes_of(&left_rows) + right.0.bytes_of(&right_rows) > limit::MAX_OUTPUT_BYTES {
        return Err(too_many_results());
    }
    Ok((grouping::beside(left.0.take(&left_rows), right.0.take(&right_rows)), groups))
}

pub fn too_many_results() -> Fault {
    limit::too_large(
        "the rows of its results",
        "ask for fewer, and put aggregators that give many in steps of their own",
    )
}
