//! Runs a step's aggregator, and finds out which rows or groups are to blame when it fails.
//!
//! The engine narrows a failed call down too, but it cannot split an epoch or a window.

use std::ops::Range;

use arashi_model::{Aggregator, Batch, Column, Fault, FaultKind, MAX_VALUE_BYTES, Task, Type, step::Aggregate};

use super::chain;
use crate::{
    blame::Blame,
    cells::{self, Cell},
    grouping, limit,
    plugin::Export,
};

/// Leaves room for what a window stores beside an accumulator.
const MAX_ACCUMULATOR_BYTES: usize = MAX_VALUE_BYTES - 1024;

pub struct Folder {
    pub aggregate: Aggregate<Export>,
    /// The type of its accumulators.
    pub ty: Type,
    /// Whether its rows come from a combiner: a key, then an accumulator.
    combined: bool,
    task: Task,
    aggregator: Box<dyn Aggregator>,
}

pub struct Folded {
    pub accumulators: Column,
    /// The rows that were left out, in order.
    pub failures: Vec<(u32, Fault)>,
}

pub struct Results {
    pub batch: Batch,
    /// Each row's group, never decreasing.
    pub groups: Vec<u32>,
    /// The groups that have no results because they failed, in order.
    pub failures: Vec<(u32, Fault)>,
}

impl Folder {
    pub async fn open(aggregate: Aggregate<Export>, combined: bool, task: &Task) -> Result<Self, Fault> {
        let aggregator = chain::open(&aggregate, task).await?;
        Ok(Self { ty: aggregate.accumulator(), aggregate, combined, task: task.clone(), aggregator })
    }

    pub async fn for_panes(aggregate: Aggregate<Export>, task: &Task) -> Result<Self, Fault> {
        let mut folder = Self::open(aggregate, false, task).await?;
        if let [only] = &folder.aggregate.aggregations[..] {
            folder.ty = chain::mergeable_type(&only.function, &folder.aggregate.input);
        }
        Ok(folder)
    }

    /// The columns of its rows that hold the key.
    pub fn key(&self) -> Vec<usize> {
        if self.combined { (0..self.aggregate.key.len()).collect() } else { self.aggregate.key.clone() }
    }

    /// Adds row `n` of `batch` to the accumulator `groups[n]`.
    pub async fn fold(
        &mut self,
        accumulators: &Column,
        groups: &[u32],
        batch: &Batch,
        blame: Blame,
    ) -> Result<Folded, Fault> {
        let mut search = Search::default();
        match self.fold_all(accumulators, groups, batch).await {
            Ok(accumulators) => return Ok(Folded { accumulators, failures: Vec::new() }),
            Err(fault) => search.failed(0..batch.rows, fault.kind, self.give_up(fault, blame).await?),
        }
        let mut cells = cells::split(accumulators);
        while let Some(rows) = search.pending.pop() {
            let (groups, touched) = grouping::number(groups[rows.clone()].iter().map(|&group| group as usize));
            let accumulators = cells::column(self.ty, touched.iter().map(|&group| cells[group].as_deref()));
            match self.fold_all(&accumulators, &groups, &batch.slice(rows.clone())).await {
                Ok(folded) => touched.iter().zip(cells::split(&folded)).for_each(|(&group, cell)| cells[group] = cell),
                Err(fault) => search.failed(rows, fault.kind, self.give_up(fault, blame).await?),
            }
        }
        let accumulators = cells::column(self.ty, cells.iter().map(Option::as_deref));
        Ok(Folded { accumulators, failures: search.failures })
    }

    async fn fold_all(&mut self, accumulators: &Column, groups: &[u32], batch: &Batch) -> Result<Column, Fault> {
        storable(match self.combined {
            true => self.aggregator.merge(accumulators, groups, &batch.columns[self.aggregate.key.len()]).await?,
            false => self.aggregator.add(accumulators, groups, batch).await?,
        })
    }

    /// A fault goes to [`Folder::give_up`], or back to the engine.
    pub async fn merge_two(&mut self, earlier: &[u8], later: &[u8]) -> Result<Option<Cell>, Fault> {
        let [earlier, later] = [earlier, later].map(|cell| cells::column(self.ty, [Some(cell)]));
        Ok(storable(self.aggregator.merge(&earlier, &[0], &later).await?)?.cell(0).map(Cell::from_slice))
    }

    /// Merges each run of `parts` in order, into one accumulator. The failures are of runs.
    pub async fn merge_runs(&mut self, parts: &Column, runs: &[Range<usize>], blame: Blame) -> Result<Folded, Fault> {
        let (mut search, mut accumulators) = (Search::default(), Column::new(self.ty));
        search.pending.push(0..runs.len());
        while let Some(some) = search.pending.pop() {
            match self.merge_all(parts, &runs[some.clone()]).await {
                Ok(merged) => {
                    (accumulators.len()..some.start).for_each(|_| accumulators.push_cell(None));
                    accumulators.extend_from(&merged, 0..merged.len());
                }
                Err(fault) => search.failed(some, fault.kind, self.give_up(fault, blame).await?),
            }
        }
        (accumulators.len()..runs.len()).for_each(|_| accumulators.push_cell(None));
        Ok(Folded { accumulators, failures: search.failures })
    }

    async fn merge_all(&mut self, parts: &Column, runs: &[Range<usize>]) -> Result<Column, Fault> {
        let firsts = cells::column(self.ty, runs.iter().map(|run| parts.cell(run.clone().next()?)));
        let others = (0..).zip(runs).flat_map(|(group, run)| run.clone().skip(1).map(move |part| (group, part as u32)));
        let (groups, others): (Vec<u32>, Vec<u32>) = others.unzip();
        if others.is_empty() {
            Ok(firsts)
        } else {
            storable(self.aggregator.merge(&firsts, &groups, &parts.take(&others)).await?)
        }
    }

    pub async fn results(&mut self, accumulators: &Column, blame: Blame) -> Result<Results, Fault> {
        let mut search = Search::default();
        match self.aggregator.result(accumulators).await {
            Ok((batch, groups)) => return Ok(Results { batch, groups, failures: Vec::new() }),
            Err(fault) => search.failed(0..accumulators.len(), fault.kind, self.give_up(fault, blame).await?),
        }
        let none = Batch::new(0, self.aggregate.results().iter().map(|field| Column::new(field.ty)));
        let (mut batches, mut groups, mut bytes) = (vec![none], Vec::new(), 0);
        while let Some(part) = search.pending.pop() {
            if bytes > limit::MAX_OUTPUT_BYTES {
                search.failures.extend(part.map(|group| (group as u32, chain::too_many_results())));
                continue;
            }
            match self.aggregator.result(&accumulators.slice(part.clone())).await {
                Ok((batch, within)) => {
                    groups.extend(within.iter().map(|group| group + part.start as u32));
                    bytes += limit::size(&batch);
                    batches.push(batch);
                }
                Err(fault) => search.failed(part, fault.kind, self.give_up(fault, blame).await?),
            }
        }
        Ok(Results { batch: Batch::concat(&batches.iter().collect::<Vec<_>>()), groups, failures: search.failures })
    }

    /// Gives the reason to set aside what caused a fault, or the fault back if the engine should try again.
    pub async fn give_up(&mut self, fault: Fault, blame: Blame) -> Result<Fault, Fault> {
        if !blame.settles(&fault) {
            return Err(fault);
        }
        if fault.kind == FaultKind::Crashed {
            self.reopen().await?;
        }
        Ok(Fault::invalid(fault.message))
    }

    pub async fn reopen(&mut self) -> Result<(), Fault> {
        self.aggregator = chain::open(&self.aggregate, &self.task).await?;
        Ok(())
    }
}

fn storable(accumulators: Column) -> Result<Column, Fault> {
    if accumulators.offsets().windows(2).any(|span| (span[1] - span[0]) as usize > MAX_ACCUMULATOR_BYTES) {
        let limit = MAX_VALUE_BYTES >> 20;
        return Err(Fault::invalid(format!(
            "its group's accumulator would reach {limit} MiB; keep less for each group"
        )));
    }
    Ok(accumulators)
}

/// Halves what failed, first half first, until single items are left.
#[derive(Default)]
struct Search {
    retried: Option<usize>,
    pending: Vec<Range<usize>>,
    failures: Vec<(u32, Fault)>,
}

impl Search {
    fn failed(&mut self, items: Range<usize>, kind: FaultKind, fault: Fault) {
        let middle = items.start.midpoint(items.end);
        match items.len() {
            0 => {}
            // An instance that had done other work may have died of that, so a new one gets a turn.
            1 if kind == FaultKind::Crashed && self.retried.replace(items.start) != Some(items.start) => {
                self.pending.push(items);
            }
            1 => self.failures.push((items.start as u32, fault)),
            _ => self.pending.extend([middle..items.end, items.start..middle]),
        }
    }
}
