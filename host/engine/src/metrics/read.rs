//! Gathers a run's measurements.

use arashi_model::{Body, Histogram, Kind};

use super::{ComponentMetrics, EdgeMetrics, Metrics, TaskMetrics};
use crate::run::Run;

impl Run {
    pub fn metrics(&self) -> Metrics {
        let nodes = 0..self.graph.nodes.len();
        let (commit_seconds, commit_age) = {
            let commits = self.commits.lock();
            (commits.seconds.clone(), commits.age(self.is_dirty()))
        };
        let mut metrics = Metrics {
            run: self.id,
            began: Some(self.began),
            components: nodes.clone().map(|node| self.component_metrics(node)).collect(),
            edges: nodes.flat_map(|node| self.edges_into(node)).collect(),
            commit_seconds,
            commit_age,
        };
        self.peers.iter().for_each(|peers| peers.measured.add_to_metrics(&self.wiring, &mut metrics));
        metrics
    }

    fn component_metrics(&self, index: usize) -> ComponentMetrics {
        let (node, tasks) = (&self.graph.nodes[index], self.wiring.nodes[index].tasks.clone());
        let (mut execute_seconds, mut complete_seconds) = <(Histogram, Histogram)>::default();
        let read = |task: usize| {
            self.meters[task].add_to(&mut execute_seconds, &mut complete_seconds);
            TaskMetrics { queue_bytes: self.mailboxes[task].bytes() as u64, ..self.meters[task].read() }
        };
        let tasks = tasks.map(read).collect();
        let kind = match node.body {
            Body::Source(_) => Kind::Spout,
            Body::Operator(_) => Kind::Bolt,
            Body::Sink(_) => Kind::Sink,
        };
        let plugin = self.counters[index].plugin_metrics.read();
        ComponentMetrics { name: node.name.clone(), kind, tasks, execute_seconds, complete_seconds, plugin }
    }

    fn edges_into(&self, to: usize) -> impl Iterator<Item = EdgeMetrics> {
        let mailboxes = &self.mailboxes[self.wiring.nodes[to].tasks.clone()];
        self.graph.nodes[to].inputs.iter().enumerate().map(move |(index, input)| {
            let stream = &self.graph.nodes[input.from].streams[input.stream];
            EdgeMetrics {
                from: input.from,
                to,
                stream: stream.name.clone(),
                grouping: input.grouping.name(),
                by: input.grouping.key().iter().map(|&field| stream.fields[field].name.clone()).collect(),
                tuples: mailboxes.iter().map(|mailbox| mailbox.received(index)).sum(),
            }
        })
    }
}
