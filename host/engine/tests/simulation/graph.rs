//! Makes a scenario into a graph, at a new parallelism each time.
//!
//! Part `n` is node `n`, named by its number. The nodes that finish a part's work come after them all.

use std::{sync::Arc, time::Duration};

use arashi_model::{step::*, *};
use async_trait::async_trait;

use crate::{
    bolt::Bolt,
    scenario::{KEY, POLL, Role, TIME, WINDOW},
    sink::Sink,
    spout::Spout,
    world::World,
};

pub fn state_name(part: usize) -> String {
    format!("{part}/state")
}

/// The sink that gets a part's results.
pub fn results_name(part: usize) -> String {
    format!("{part} results")
}

pub fn build(world: &Arc<World>) -> Graph<Body> {
    let mut nodes: Vec<Node<Body>> = Vec::new();
    for (part, spec) in world.scenario.parts.iter().enumerate() {
        let mut node = head(world, part);
        let inputs = spec.inputs.iter().map(|(from, grouping)| input(&nodes, *from, 0, grouping.clone(), vec![KEY]));
        node.inputs = inputs.collect();
        node.parallelism = if spec.role == Role::FileSink { 1 } else { tasks(world) };
        nodes.push(node);
        if spec.role == Role::Looper {
            let back = input(&nodes, part, 1, Grouping::Shuffle, Vec::new());
            nodes[part].inputs.push(back);
        }
    }
    (0..nodes.len()).for_each(|part| add_tail(world, part, &mut nodes));
    Graph { name: "simulation".to_owned(), settings: world.scenario.settings.clone(), nodes }
}

fn tasks(world: &World) -> usize {
    1 + world.below(4) as usize
}

fn fields() -> Vec<Field> {
    let ints = |name| Field::new(name, if name == "time" { Type::Timestamp } else { Type::Int });
    ["id", "key", "time", "poll"].map(ints).to_vec()
}

fn input(nodes: &[Node<Body>], from: usize, stream: usize, grouping: Grouping, state_key: Vec<usize>) -> Input {
    let fields = nodes[from].streams[stream].fields.clone();
    Input { from, stream, grouping, picks: (0..fields.len()).map(Some).collect(), fields, state_key }
}

fn count_by(field: usize) -> Aggregate<NoPlugin> {
    let aggregations = vec![Aggregation { function: Function::Count(None), names: Vec::new() }];
    Aggregate { input: fields(), key: vec![field], aggregations }
}

fn head(world: &Arc<World>, part: usize) -> Node<Body> {
    let (name, world, role) = (part.to_string(), world.clone(), world.scenario.parts[part].role);
    let has_ticks = world.scenario.has_ticks;
    let keyed = |state| Some(KeyedSchema { key: vec![fields().remove(KEY)], states: vec![state] });
    let mut node = match role {
        Role::Spout { partitions, records } => {
            let mut node = Node::new(name, Body::Source(Arc::new(Spout { world, part, partitions, records })));
            let max_ahead = EventTime::DEFAULT_MAX_AHEAD;
            node.event_time = Some(EventTime {
                fields: vec![Some(TIME); 2],
                lateness: Duration::ZERO,
                idle_timeout: None,
                max_ahead,
            });
            node
        }
        Role::FileSink | Role::KeyedSink => {
            let sink = Sink { world, name: name.clone(), part: Some(part), is_file: role == Role::FileSink };
            return Node::new(name, Body::Sink(Arc::new(sink)));
        }
        Role::PersistentCount => return step(name, Step::Combine(count_by(KEY)), &fields()),
        Role::CountPerPoll => return step(name, Step::Combine(count_by(POLL)), &fields()),
        Role::CountPerWindow => {
            let window =
                WindowSpec { measure: Measure::EventTime, extent: Extent::Sliding { length: WINDOW, slide: WINDOW } };
            return step(name, Step::Window { window, content: WindowContent::Aggregate(count_by(KEY)) }, &fields());
        }
        _ => Node::new(name, Body::Operator(Arc::new(Bolt { world, part }))),
    };
    node.streams =
        vec![Stream { direct: role == Role::Director, ..Stream::new("out", fields()) }, Stream::new("other", fields())];
    node.tick = (has_ticks && matches!(node.body, Body::Operator(_))).then_some(Duration::from_millis(30));
    match role {
        Role::Counter => {
            node.keyed = keyed(StateSchema::value(state_name(part), Type::Int));
            node.streams[1].fields = vec![Field::new("key", Type::Int), Field::new("count", Type::Int)];
            node.features.finish_keys = true;
        }
        Role::Delayer => {
            node.keyed = keyed(StateSchema::map(state_name(part), Type::Int, Type::Bytes));
            (node.features.timers, node.features.flushes_timers) = (true, true);
        }
        Role::Holder => (node.features.holds, node.tick) = (true, Some(Duration::from_millis(40))),
        _ => {}
    }
    node
}

fn add_tail(world: &Arc<World>, part: usize, nodes: &mut Vec<Node<Body>>) {
    let mut after_combiner = |spec: Step<NoPlugin>| {
        let combined = input(nodes, part, 0, Grouping::Fields(vec![0]), vec![0]);
        let node = step(format!("{part} aggregate"), spec, &combined.fields);
        nodes.push(Node { inputs: vec![combined], parallelism: tasks(world), ..node });
        nodes.len() - 1
    };
    let (from, stream) = match world.scenario.parts[part].role {
        Role::PersistentCount => {
            let (state, emits) =
                (NamedState { name: state_name(part), expiry: None }, world.scenario.seed.is_multiple_of(2));
            after_combiner(Step::PersistentAggregate { aggregate: count_by(KEY), combined: true, state, emits });
            return;
        }
        Role::CountPerPoll => (after_combiner(Step::Aggregate { aggregate: count_by(POLL), combined: true }), 0),
        Role::CountPerWindow => (part, 0),
        Role::Counter => (part, 1),
        _ => return,
    };
    let sink = Sink { world: world.clone(), name: results_name(part), part: None, is_file: part.is_multiple_of(2) };
    let inputs = vec![input(nodes, from, stream, Grouping::Global, Vec::new())];
    nodes.push(Node { inputs, ..Node::new(results_name(part), Body::Sink(Arc::new(sink))) });
}

fn step(name: String, step: Step<NoPlugin>, input: &[Field]) -> Node<Body> {
    let Shape { streams, states, features } = step.shape(&name, &[input]);
    let keyed = (!states.is_empty()).then(|| KeyedSchema { key: vec![fields().remove(KEY)], states });
    Node { streams, keyed, features, ..Node::new(name, Body::Operator(arashi_operators::factory(step))) }
}

enum NoPlugin {}

#[async_trait]
impl OperatorFactory for NoPlugin {
    async fn open(&self, _: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        match *self {}
    }
}

#[async_trait]
impl AggregatorFactory for NoPlugin {
    async fn open(&self, _: &Task) -> Result<Box<dyn Aggregator>, Fault> {
        match *self {}
    }
}
