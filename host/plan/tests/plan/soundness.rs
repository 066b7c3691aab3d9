//! What the engine and the operators take on trust from any plan. Every plan of every test is held to it.

use std::collections::HashSet;

use arashi_model::{
    Field, Grouping, Input, Node,
    step::{Aggregate, Function, Plugin, Step, WindowContent, pick_fields},
};
use arashi_plan::{Described, Plan, Recipe};

pub fn check(plan: &Plan) {
    check_nodes(&plan.graph.nodes);
    let states = plan.graph.nodes.iter().flat_map(|node| &node.keyed).flat_map(|keyed| &keyed.states);
    assert_unique(states.map(|state| &state.name));
    for query in &plan.queries {
        check_nodes(&query.nodes);
        check_edge(&query.answer, &query.nodes);
        assert!(matches!(query.nodes[0].body, Recipe::Arguments));
        for (index, node) in query.nodes.iter().enumerate() {
            assert!(node.parallelism == 1 && node.keyed.is_none() && node.inputs.iter().all(|it| it.from < index));
        }
    }
}

fn assert_unique<'a>(mut names: impl Iterator<Item = &'a String>) {
    let mut seen = HashSet::new();
    assert_eq!(names.find(|name| !seen.insert(*name)), None);
}

#[track_caller]
fn assert_fits(given: &Field, wanted: &Field) {
    assert!(given.ty == wanted.ty && (wanted.nullable || !given.nullable), "{given} is given for {wanted}");
}

fn check_nodes(nodes: &[Node<Recipe>]) {
    assert_unique(nodes.iter().map(|node| &node.name));
    for node in nodes {
        for input in &node.inputs {
            check_edge(input, nodes);
            check_key(node, input, &nodes[input.from].streams[input.stream].fields);
        }
        if let Some(time) = &node.event_time {
            assert_eq!(time.fields.len(), node.streams.len());
            for (column, stream) in time.fields.iter().zip(&node.streams) {
                assert!(column.is_none_or(|column| stream.fields[column].ty == arashi_model::Type::Timestamp));
            }
        }
        match &node.body {
            Recipe::Step(step) => check_step(node, step),
            Recipe::Export(Described { description, .. }) => {
                assert_eq!(node.streams, description.streams);
                assert!(
                    node.inputs.iter().all(|it| description.reads.as_ref().is_none_or(|reads| *reads == it.fields))
                );
            }
            Recipe::Arguments => assert!(node.inputs.is_empty()),
        }
    }
}

fn check_edge(input: &Input, nodes: &[Node<Recipe>]) {
    let stream = &nodes[input.from].streams[input.stream];
    assert_eq!(input.fields.len(), input.picks.len());
    for (field, pick) in input.fields.iter().zip(&input.picks) {
        match pick {
            Some(column) => assert_fits(&stream.fields[*column], field),
            None => assert!(field.nullable),
        }
    }
    if let Grouping::Fields(key) | Grouping::PartialKey(key) = &input.grouping {
        assert!(!key.is_empty() && key.iter().all(|&column| column < stream.fields.len()));
    }
    assert_eq!(stream.direct, input.grouping == Grouping::Direct);
}

fn check_key(node: &Node<Recipe>, input: &Input, stream: &[Field]) {
    let key = node.keyed.as_ref().map_or(&[][..], |keyed| &keyed.key);
    assert_eq!(input.state_key.len(), key.len());
    pick_fields(stream, &input.state_key).iter().zip(key).for_each(|(given, wanted)| assert_fits(given, wanted));
    let is_alone = node.parallelism == 1 || node.inputs.iter().all(|input| input.grouping == Grouping::Global);
    assert!(node.keyed.is_none() || is_alone || input.grouping == Grouping::Fields(input.state_key.clone()));
}

fn check_step(node: &Node<Recipe>, step: &Step<Described>) {
    let inputs: Vec<_> = node.inputs.iter().map(|input| input.fields.as_slice()).collect();
    let (shape, input) = (step.shape(&node.name, &inputs), inputs[0]);
    assert_eq!((&node.streams, node.features), (&shape.streams, shape.features));
    assert_eq!(node.keyed.as_ref().map_or(&[][..], |keyed| &keyed.states), shape.states);
    match step {
        Step::Join(_) | Step::Window { content: WindowContent::Join(_), .. } => assert_eq!(inputs.len(), 2),
        _ => assert!(inputs.len() == 1 || !node.features.whole_epochs),
    }
    match step {
        Step::Each { bolt, .. } | Step::Filter { bolt } | Step::Window { content: WindowContent::Bolt(bolt), .. } => {
            check_plugin(bolt, input);
        }
        Step::Aggregate { aggregate, combined: true } | Step::PersistentAggregate { aggregate, combined: true, .. } => {
            assert_eq!(input, Step::Combine(aggregate.clone()).shape("", &[&aggregate.input]).streams[0].fields);
        }
        Step::Combine(aggregate)
        | Step::Aggregate { aggregate, .. }
        | Step::PersistentAggregate { aggregate, .. }
        | Step::Window { content: WindowContent::Aggregate(aggregate), .. } => check_aggregate(node, aggregate),
        _ => {}
    }
}

fn check_plugin(plugin: &Plugin<Described>, input: &[Field]) {
    let reads = plugin.reads(input);
    assert_eq!(reads.len(), plugin.picks.len());
    plugin.picks.iter().zip(&reads).filter_map(|(pick, read)| Some((&input[(*pick)?], read))).for_each(
        |(given, read)| {
            assert_fits(given, read);
        },
    );
}

fn check_aggregate(node: &Node<Recipe>, aggregate: &Aggregate<Described>) {
    for input in &node.inputs {
        assert_eq!(input.fields, aggregate.input);
        let key: Vec<_> = aggregate.key.iter().filter_map(|&column| input.picks[column]).collect();
        assert!(node.keyed.is_none() || key == input.state_key);
    }
    for aggregation in &aggregate.aggregations {
        assert_eq!(aggregation.function.check(&aggregate.input), Ok(()));
        if let Function::Plugin(plugin) = &aggregation.function {
            check_plugin(plugin, &aggregate.input);
        }
    }
}
