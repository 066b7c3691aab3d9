//! The strongest guarantee that a graph can keep.

use std::collections::VecDeque;

use arashi_model::{Guarantee, Node, step::Step};

use super::Planner;
use crate::{Recipe, report::At};

impl Planner<'_> {
    /// Gives the guarantee and the reason for it.
    pub(super) fn guarantee(&mut self, asked: Option<At<Guarantee>>) -> (Guarantee, String) {
        let nodes = &self.scope.nodes;
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.features.whole_epochs) {
            if let Some(cycle) = cycle_through(index, nodes) {
                let message = format!("`{}` waits for whole batches, so it cannot be in the cycle {cycle}", node.name);
                self.problems.add(self.scope.spans[index], message, "move it out of the cycle");
            }
        }
        let cycle = (0..nodes.len()).find_map(|index| cycle_through(index, nodes));
        let holders =
            nodes.iter().filter(|node| node.features.holds).map(|node| format!("`{}` holds tuples", node.name));
        let obstacles: Vec<_> = cycle.map(|cycle| format!("{cycle} is a cycle")).into_iter().chain(holders).collect();
        let (guarantee, why) = match (asked, obstacles.first()) {
            (None, None) => (Guarantee::ExactlyOnce, "it is the default, and nothing in the graph prevents it".into()),
            (None, Some(obstacle)) => (Guarantee::AtLeastOnce, format!("{obstacle}, which rules out exactly-once")),
            (Some(asked), _) => {
                for obstacle in obstacles.iter().filter(|_| asked.value == Guarantee::ExactlyOnce) {
                    let message = format!("exactly-once cannot be kept, because {obstacle}");
                    self.problems.add(asked.span, message, "write `guarantee: at-least-once`, which allows that");
                }
                (asked.value, "the topology asks for it".into())
            }
        };
        if guarantee == Guarantee::AtLeastOnce {
            self.refuse_batch_joins(&why);
        }
        (guarantee, why)
    }

    fn refuse_batch_joins(&mut self, why: &str) {
        for (node, span) in self.scope.nodes.iter().zip(&self.scope.spans) {
            if matches!(node.body, Recipe::Step(Step::Join(_))) {
                let message = format!(
                    "a join within a batch cannot keep at-least-once, as a tuple that is sent again would miss its \
                     match. That is the guarantee because {why}"
                );
                self.problems.add(*span, message, "put a `window` before the join, or run under exactly-once");
            }
        }
    }
}

/// The shortest way from a node back to itself, as "`a` -> `b` -> `a`".
fn cycle_through(start: usize, nodes: &[Node<Recipe>]) -> Option<String> {
    // For each node upstream, its reader on the way to `start`.
    let mut next = vec![None; nodes.len()];
    let mut queue = VecDeque::from([start]);
    while let Some(reader) = queue.pop_front().filter(|_| next[start].is_none()) {
        for input in &nodes[reader].inputs {
            if next[input.from].is_none() {
                next[input.from] = Some(reader);
                queue.push_back(input.from);
            }
        }
    }
    let between = std::iter::successors(Some(next[start]?), |&node| next[node]).take_while(|&node| node != start);
    let cycle = [start].into_iter().chain(between).chain([start]);
    Some(cycle.map(|node| format!("`{}`", nodes[node].name)).collect::<Vec<_>>().join(" -> "))
}
