//! Stops steps from carrying columns that nothing reads.
//!
//! Nodes are visited from the sinks upstream. Each learns which of its columns its readers use,
//! gives up the rest, and so asks less of those before it.

use arashi_model::{
    Grouping, Input, Node,
    step::{Aggregate, Function, LATE_STREAM, Measure, Plugin, Step, WindowContent},
};

use super::flow::narrow;
use crate::{Described, Recipe};

/// `wired` has each node after those whose fields its own depend on.
pub fn prune(nodes: &mut [Node<Recipe>], wired: &[usize]) {
    let mut readers = vec![Vec::new(); nodes.len()];
    for (reader, node) in nodes.iter().enumerate() {
        node.inputs.iter().enumerate().for_each(|(input, edge)| readers[edge.from].push((reader, input)));
    }
    for &index in wired.iter().rev() {
        let mut demand = Demand::of(&nodes[index]);
        for &(reader, input) in &readers[index] {
            demand.add(&mut nodes[reader].inputs[input]);
        }
        let kept = prune_node(&mut nodes[index], &demand);
        for &(reader, input) in &readers[index] {
            renumber(references(&mut nodes[reader].inputs[input]), &kept);
        }
    }
}

/// What the readers of a node want of it.
struct Demand {
    /// By stream.
    is_read: Vec<bool>,
    /// By column, in any stream.
    uses: Vec<bool>,
}

impl Demand {
    fn of(node: &Node<Recipe>) -> Self {
        let width = node.streams.iter().map(|stream| stream.fields.len()).max().unwrap_or(0);
        let mut uses = vec![false; width];
        node.event_time.iter().flat_map(|time| time.fields.iter().flatten()).for_each(|&column| uses[column] = true);
        Self { is_read: vec![false; node.streams.len()], uses }
    }

    fn add(&mut self, edge: &mut Input) {
        self.is_read[edge.stream] = true;
        references(edge).for_each(|column| self.uses[*column] = true);
    }
}

/// Says which of the node's first output columns remain. All after those do.
fn prune_node(node: &mut Node<Recipe>, demand: &Demand) -> Vec<bool> {
    let Recipe::Step(step) = &mut node.body else { return Vec::new() };
    if let Step::PersistentAggregate { emits, .. } = step {
        *emits = demand.is_read[0];
    }
    let width = node.inputs[0].fields.len();
    let has_late_reader = node.streams.iter().zip(&demand.is_read).any(|(it, &read)| read && it.name == LATE_STREAM);
    let kept = match step {
        Step::Join(join) => {
            let (key, others) = demand.uses.split_at(join.key_fields);
            let (left, right) = others.split_at(width - join.key_fields);
            let key = vec![true; key.len()];
            retain_columns(&mut node.inputs[0], &[&key, left].concat());
            retain_columns(&mut node.inputs[1], &[&key, right].concat());
            [&key, others].concat()
        }
        Step::Aggregate { combined: true, .. } | Step::PersistentAggregate { combined: true, .. } => Vec::new(),
        Step::Window { .. } if has_late_reader || stores_what_others_read(step) => Vec::new(),
        Step::Each { keep, .. } => {
            let kept = demand.uses[..keep.len()].to_vec();
            retain(keep, &kept);
            prune_inputs(step, &mut node.inputs, vec![false; width]);
            kept
        }
        Step::Combine(_) | Step::Aggregate { .. } | Step::PersistentAggregate { .. } | Step::Window { .. } => {
            prune_inputs(step, &mut node.inputs, vec![false; width]);
            Vec::new()
        }
        // These begin each row with the one that came in.
        _ => prune_inputs(step, &mut node.inputs, demand.uses[..width].to_vec()),
    };
    let inputs: Vec<_> = node.inputs.iter().map(|input| input.fields.as_slice()).collect();
    let shape = step.shape(&node.name, &inputs);
    (node.streams, node.features) = (shape.streams, shape.features);
    if let Some(keyed) = &mut node.keyed {
        keyed.states = shape.states;
    }
    renumber(node.event_time.iter_mut().flat_map(|time| time.fields.iter_mut().flatten()), &kept);
    unwrap_bolt(node);
    kept
}

/// Pruning these would let a change downstream alter the layout of stored windows.
fn stores_what_others_read(step: &Step<Described>) -> bool {
    match step {
        Step::Window { content: WindowContent::Join(_), .. } => true,
        Step::Window { window, content: WindowContent::Aggregate(aggregate) } => {
            window.measure == Measure::EventTime && !window.is_incremental(aggregate)
        }
        _ => false,
    }
}

/// Keeps the input columns that are `needed` already or that the step reads, and says which those are.
fn prune_inputs(step: &mut Step<Described>, inputs: &mut [Input], mut needed: Vec<bool>) -> Vec<bool> {
    let columns = step_columns(step);
    columns.iter().for_each(|column| needed[**column] = true);
    renumber(columns, &needed);
    if let Some(aggregate) = aggregate_of(step) {
        retain(&mut aggregate.input, &needed);
    }
    inputs.iter_mut().for_each(|input| retain_columns(input, &needed));
    needed
}

/// An `each` that keeps nothing of its input is just its bolt.
fn unwrap_bolt(node: &mut Node<Recipe>) {
    if let Recipe::Step(Step::Each { bolt, keep }) = &node.body
        && keep.is_empty()
    {
        for input in &mut node.inputs {
            narrow(input, &bolt.picks, bolt.reads(&input.fields));
        }
        node.body = Recipe::Export(bolt.export.clone());
    }
}

fn aggregate_of(step: &mut Step<Described>) -> Option<&mut Aggregate<Described>> {
    match step {
        Step::Combine(aggregate)
        | Step::Aggregate { aggregate, .. }
        | Step::PersistentAggregate { aggregate, .. }
        | Step::Window { content: WindowContent::Aggregate(aggregate), .. } => Some(aggregate),
        _ => None,
    }
}

/// Wherever a step names a column of its input.
fn step_columns(step: &mut Step<Described>) -> Vec<&mut usize> {
    match step {
        Step::Pass | Step::StateScan { .. } | Step::Join(_) | Step::Window { content: WindowContent::Join(_), .. } => {
            Vec::new()
        }
        Step::Each { bolt, keep } => picks(bolt).chain(keep).collect(),
        Step::Filter { bolt } | Step::Window { content: WindowContent::Bolt(bolt), .. } => picks(bolt).collect(),
        Step::FilterNull { fields: columns }
        | Step::Distinct { key: columns }
        | Step::StateQuery { key: columns, .. } => columns.iter_mut().collect(),
        Step::Store { sub_key, values, .. } => sub_key.iter_mut().chain(values).collect(),
        Step::Combine(aggregate)
        | Step::Aggregate { aggregate, .. }
        | Step::PersistentAggregate { aggregate, .. }
        | Step::Window { content: WindowContent::Aggregate(aggregate), .. } => {
            let operands = aggregate.aggregations.iter_mut().flat_map(|it| function_columns(&mut it.function));
            aggregate.key.iter_mut().chain(operands).collect()
        }
    }
}

fn function_columns(function: &mut Function<Described>) -> Vec<&mut usize> {
    match function {
        Function::Count(column) => column.iter_mut().collect(),
        Function::Sum(column) | Function::Min(column) | Function::Max(column) | Function::Average(column) => {
            vec![column]
        }
        Function::MinBy(ranking) | Function::MaxBy(ranking) | Function::Top(_, ranking) => {
            ranking.fields.iter_mut().chain([&mut ranking.by]).collect()
        }
        Function::Plugin(plugin) => picks(plugin).collect(),
    }
}

fn picks(plugin: &mut Plugin<Described>) -> impl Iterator<Item = &mut usize> {
    plugin.picks.iter_mut().flatten()
}

/// Wherever an edge names a column of its stream.
fn references(edge: &mut Input) -> impl Iterator<Item = &mut usize> {
    let key: &mut [usize] = match &mut edge.grouping {
        Grouping::Fields(key) | Grouping::PartialKey(key) => key,
        _ => &mut [],
    };
    edge.picks.iter_mut().flatten().chain(key).chain(&mut edge.state_key)
}

/// Closes the gaps that the columns which are not `kept` leave.
fn renumber<'a>(columns: impl IntoIterator<Item = &'a mut usize>, kept: &[bool]) {
    let dropped: Vec<usize> = (0..kept.len()).filter(|&column| !kept[column]).collect();
    for column in columns {
        *column -= dropped.partition_point(|dropped| dropped < column);
    }
}

fn retain_columns(edge: &mut Input, kept: &[bool]) {
    retain(&mut edge.fields, kept);
    retain(&mut edge.picks, kept);
}

fn retain<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}
