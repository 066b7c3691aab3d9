//! Which member runs each task. Every member works it out alike.

use arashi_model::{Body, Graph, Guarantee};

use super::{LEADER, Spread};
use crate::flow::Wiring;

/// For each node, the member of each of its tasks.
pub fn task_homes(graph: &Graph<Body>, members: usize, pinned: &[String]) -> Vec<Vec<usize>> {
    place(graph, &Wiring::new(graph), members, pinned)
}

impl Spread {
    pub(crate) fn homes(&self, graph: &Graph<Body>, wiring: &Wiring) -> Vec<usize> {
        place(graph, wiring, self.members.len(), &self.pinned).concat()
    }
}

/// A component with a task for every member deals them out alike, which keeps one-to-one edges local. The
/// narrower ones fill one member after another in the graph's order, so that a chain of them seldom crosses.
fn place(graph: &Graph<Body>, wiring: &Wiring, members: usize, pinned: &[String]) -> Vec<Vec<usize>> {
    let stays = stays_with_leader(graph, wiring, pinned);
    let tasks = |node: usize| graph.nodes[node].parallelism;
    let is_narrow = |&node: &usize| !stays[node] && tasks(node) < members;
    let narrow_tasks: usize = (0..graph.nodes.len()).filter(is_narrow).map(tasks).sum();
    let (mut homes, mut placed) = (vec![Vec::new(); graph.nodes.len()], 0);
    for &node in &wiring.order {
        let first = if is_narrow(&node) { placed * members / narrow_tasks } else { LEADER };
        placed += if is_narrow(&node) { tasks(node) } else { 0 };
        homes[node] =
            (0..tasks(node)).map(|task| if stays[node] { LEADER } else { (first + task) % members }).collect();
    }
    homes
}

/// Some tasks work closely enough with each other, or with the coordinator, to need shared memory.
fn stays_with_leader(graph: &Graph<Body>, wiring: &Wiring, pinned: &[String]) -> Vec<bool> {
    let mut stays: Vec<_> = graph.nodes.iter().map(|node| pinned.contains(&node.name)).collect();
    for (index, (node, wired)) in graph.nodes.iter().zip(&wiring.nodes).enumerate() {
        if matches!(node.body, Body::Source(_)) {
            // Its epochs are paced with other spouts', and cut by the coordinator.
            stays[index] |= wired.reads_epochs;
        } else if node.event_time.is_some() && graph.settings.guarantee == Guarantee::AtLeastOnce {
            // Its watermark waits for the open roots of all that comes before it.
            wired.ancestors.iter().chain([&index]).for_each(|&node| stays[node] = true);
        }
    }
    stays
}
