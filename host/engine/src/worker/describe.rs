//! What an instance is told about its place in the graph.

use arashi_model::{Body, Graph, Task, TaskInput};

use crate::{Environment, counters::Counters, flow::Wiring, metrics::Meter};

pub fn describe_task(
    graph: &Graph<Body>,
    wiring: &Wiring,
    environment: &Environment,
    node: usize,
    index: usize,
    counters: &Counters,
    meter: &Meter,
) -> Task {
    let (node, wired) = (&graph.nodes[node], &wiring.nodes[node]);
    let inputs = node.inputs.iter().map(|input| {
        let from = &graph.nodes[input.from];
        TaskInput {
            component: from.name.clone(),
            stream: from.streams[input.stream].name.clone(),
            fields: input.fields.clone(),
        }
    });
    Task {
        topology: graph.name.clone(),
        component: node.name.clone(),
        index,
        count: node.parallelism,
        inputs: inputs.collect(),
        subscribers: wired.subscribers.clone(),
        key: node.keyed.as_ref().map(|keyed| keyed.key.clone()).unwrap_or_default(),
        clock: environment.clock.clone(),
        log: counters.log.clone(),
        metrics: counters.plugin_metrics.clone(),
        memory: environment.memory.clone(),
        plugin_memory: meter.plugin_memory.clone(),
        store: environment.store.clone(),
    }
}
