//! What is kept of each tuple, and what is made of a closed window.

use std::{ops::Range, sync::Arc};

use arashi_model::{
    Batch, Call, Column, Effects, Fault, Field, Keyed, Output, Task, Tuples, Type, key,
    step::{Measure, WindowContent, WindowSpec},
};

use super::bolt::WindowBolt;
use crate::{
    aggregate::{Folded, Folder},
    blame::Blame,
    cells, grouping,
    join::{Joiner, Pairs},
    plugin::Export,
    rows,
};

pub enum Content {
    Bolt(WindowBolt),
    Aggregate { folder: Folder, is_incremental: bool, frame: Frame },
    Join { joiner: Joiner, frame: Frame },
}

/// Windows that have closed.
pub struct Ready {
    pub windows: Vec<ReadyWindow>,
    /// Accumulators, or chunks of packed tuples.
    pub parts: Column,
}

pub struct ReadyWindow {
    pub key: u32,
    pub bounds: Range<i64>,
    pub parts: Range<usize>,
}

/// The tuples of some windows, end to end.
pub struct Unpacked {
    pub batch: Batch,
    /// The side of a join, or a bolt's label for the input.
    pub inputs: Vec<i64>,
    /// Empty unless every tuple has an event time.
    pub times: Vec<i64>,
    /// The rows of each window.
    pub spans: Vec<Range<usize>>,
}

/// Puts a window's bounds into the rows that it gives.
pub struct Frame(WindowSpec);

impl Content {
    pub async fn open(spec: WindowSpec, content: WindowContent<Export>, task: &Task) -> Result<Self, Fault> {
        Ok(match content {
            WindowContent::Bolt(bolt) => Self::Bolt(WindowBolt::open(&bolt, spec.measure, task).await?),
            WindowContent::Aggregate(aggregate) => Self::Aggregate {
                is_incremental: spec.is_incremental(&aggregate),
                folder: Folder::for_panes(aggregate, task).await?,
                frame: Frame(spec),
            },
            WindowContent::Join(join) => Self::Join { joiner: Joiner::new(join, task), frame: Frame(spec) },
        })
    }

    /// Replaces a plugin's instance that has crashed.
    pub async fn reopen(&mut self) -> Result<(), Fault> {
        match self {
            Self::Bolt(bolt) => bolt.reopen().await,
            Self::Aggregate { folder, .. } => folder.reopen().await,
            Self::Join { .. } => Ok(()),
        }
    }

    /// Its aggregator, if panes hold accumulators in place of tuples.
    pub fn incremental(&mut self) -> Option<&mut Folder> {
        match self {
            Self::Aggregate { folder, is_incremental: true, .. } => Some(folder),
            _ => None,
        }
    }

    /// Tuples with the columns of the late stream.
    pub fn whole(&self, tuples: Tuples<'_>) -> Batch {
        match self {
            Self::Join { joiner, .. } => joiner.widen(tuples.input, tuples.batch),
            _ => tuples.batch.clone(),
        }
    }

    /// The rows to store: the fields that are needed, then the input and the event time.
    pub fn to_keep(&self, tuples: Tuples<'_>) -> Batch {
        let (mut kept, input) = match self {
            Self::Bolt(bolt) => (bolt.plugin.pick(tuples.batch), bolt.labels[tuples.input]),
            _ => (self.whole(tuples), tuples.input as i64),
        };
        let times = match tuples.times {
            [] => Column::nulls(Type::Int, kept.rows),
            times => Column::from_ints(Type::Int, times.iter().copied()),
        };
        let inputs = Column::from_ints(Type::Int, std::iter::repeat_n(input, kept.rows));
        kept.columns.extend([inputs, times].map(Arc::new));
        kept
    }

    /// The effects of a call whose items are the windows.
    pub async fn emit(&mut self, ready: &Ready, keyed: Keyed<'_>, call: Call<'_>) -> Result<Effects, Fault> {
        let windows = &ready.windows[..];
        match self {
            _ if windows.is_empty() => Ok(Effects::default()),
            Self::Bolt(bolt) => bolt.emit(ready, keyed, call).await,
            Self::Aggregate { folder, is_incremental, frame } => {
                let blame = Blame::of_timers(&call);
                let runs = || windows.iter().map(|window| window.parts.clone()).collect::<Vec<_>>();
                let Folded { accumulators, mut failures } = match is_incremental {
                    true => folder.merge_runs(&ready.parts, &runs(), blame).await?,
                    false => fold(folder, ready, frame.0.measure, blame).await?,
                };
                let results = folder.results(&accumulators, blame).await?;
                failures.extend(results.failures);
                failures.sort_by_key(|(window, _)| *window);
                failures.dedup_by_key(|(window, _)| *window);
                let is_good = |window| failures.binary_search_by_key(window, |(window, _)| *window).is_err();
                let (rows, parents): (Vec<u32>, Vec<u32>) = (0..)
                    .zip(&results.groups)
                    .filter(|(_, window)| is_good(*window))
                    .map(|(row, of)| (row, *of))
                    .unzip();

                let types: Vec<_> = folder.aggregate.key_fields().iter().map(|field| field.ty).collect();
                let keys: Vec<_> = parents.iter().map(|&window| windows[window as usize].key).collect();
                let keys = key::decode(&keyed.keys.distinct, &types).take(&keys);
                let batch = grouping::beside(keys, grouping::subset(&results.batch, &rows));
                let outputs = frame.around(batch, types.len(), windows, parents);
                Ok(Effects { outputs, failures, ..Effects::consumed(windows.len()) })
            }
            Self::Join { joiner, frame } => Ok(join(joiner, frame, ready, call.output_budget)),
        }
    }
}

/// The accumulators of windows that kept their tuples. A tuple that fails now takes its window with it.
async fn fold(folder: &mut Folder, ready: &Ready, measure: Measure, blame: Blame) -> Result<Folded, Fault> {
    let tuples = Unpacked::new(ready, &folder.aggregate.input, measure);
    let groups: Vec<_> =
        (0..).zip(&tuples.spans).flat_map(|(window, span)| span.clone().map(move |_| window)).collect();
    let mut folded = folder.fold(&Column::nulls(folder.ty, ready.windows.len()), &groups, &tuples.batch, blame).await?;
    folded.failures.iter_mut().for_each(|(row, _)| *row = groups[*row as usize]);
    Ok(folded)
}

fn join(joiner: &Joiner, frame: &Frame, ready: &Ready, budget: usize) -> Effects {
    let tuples = Unpacked::new(ready, joiner.fields(), frame.0.measure);
    let (mut effects, mut pairs, mut parents, mut bytes) = (Effects::default(), Pairs::default(), Vec::new(), 0);
    for (window, span) in (0..).zip(&tuples.spans) {
        let (left, right): (Vec<_>, Vec<_>) =
            (span.start as u32..span.end as u32).partition(|&row| tuples.inputs[row as usize] == 0);
        if let Err(fault) = joiner.pair(&tuples.batch, [&left, &right], &mut pairs) {
            effects.failures.push((window, fault));
        }
        // Each window has the whole limit to itself.
        bytes += std::mem::take(&mut pairs.bytes);
        parents.resize(pairs.left.len(), window);
        effects.consumed += 1;
        if bytes > budget {
            break;
        }
    }
    effects.outputs = frame.around(joiner.joined(&tuples.batch, &pairs), joiner.key_fields(), &ready.windows, parents);
    effects
}

impl Frame {
    fn around(&self, mut batch: Batch, key_fields: usize, windows: &[ReadyWindow], parents: Vec<u32>) -> Vec<Output> {
        let ty = self.0.bounds()[0].ty;
        let bounds = || parents.iter().map(|&window| &windows[window as usize].bounds);
        let starts = Column::from_ints(ty, bounds().map(|bounds| bounds.start));
        let ends = Column::from_ints(ty, bounds().map(|bounds| bounds.end));
        batch.columns.splice(key_fields..key_fields, [starts, ends].map(Arc::new));
        rows::emitting(Output::new(0, batch, parents))
    }
}

impl Unpacked {
    /// Each window's tuples are in order of event time if it goes by that, and otherwise as they came.
    pub fn new(ready: &Ready, fields: &[Field], measure: Measure) -> Self {
        let types = fields.iter().map(|field| field.ty).chain([Type::Int; 2]);
        let mut columns: Vec<_> = types.map(Column::new).collect();
        let mut spans = Vec::new();
        for window in &ready.windows {
            let first = columns[0].len();
            window.parts.clone().for_each(|chunk| cells::unpack_rows(ready.parts.raw(chunk), &mut columns));
            spans.push(first..columns[0].len());
        }
        let mut batch = Batch::new(columns[0].len(), columns);
        let (inputs, times) = (fields.len(), fields.len() + 1);
        if measure == Measure::EventTime {
            let mut order = grouping::all_rows(batch.rows);
            for span in &spans {
                order[span.clone()].sort_by_key(|&row| batch.columns[times].int(row as usize));
            }
            batch = batch.take(&order);
        }
        let inputs = (0..batch.rows).map(|row| batch.columns[inputs].int(row).unwrap_or(0)).collect();
        let times = (0..batch.rows).map(|row| batch.columns[times].int(row)).collect::<Option<_>>().unwrap_or_default();
        batch.columns.truncate(fields.len());
        Self { batch, inputs, times, spans }
    }
}
