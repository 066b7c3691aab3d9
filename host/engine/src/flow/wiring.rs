//! What follows from the shape of a graph: its order, its cycles, and what each edge must carry.

use std::{ops::Range, sync::Arc};

use arashi_model::{Body, Charge, Graph, Grouping, Input, MemoryBudget, Subscriber};

use super::{
    Mailbox,
    mailbox::Lane,
    outlet::{Outlet, Route},
    router::Router,
};

pub struct Wiring {
    pub nodes: Vec<NodeWiring>,
    /// Each node comes after those that it reads, back edges aside.
    pub order: Vec<usize>,
    /// The member that runs each task.
    pub homes: Vec<usize>,
}

#[derive(Default)]
pub struct NodeWiring {
    /// The ids of its tasks, which count through the whole topology.
    pub tasks: Range<usize>,
    pub inputs: Vec<InputWiring>,
    pub subscribers: Vec<Subscriber>,
    /// Every node whose rows can reach it.
    pub ancestors: Vec<usize>,
    pub is_in_cycle: bool,
    /// Some input has event times.
    pub reads_times: bool,
    /// For each stream, whether it has event times.
    pub timed_streams: Vec<bool>,
    /// It, or a node after it, works by epochs.
    pub reads_epochs: bool,
    /// Its rows meet those of other spouts at a window or timer, so its own input may end while that goes on.
    pub may_end_early: bool,
}

#[derive(Default)]
pub struct InputWiring {
    /// The fields of the stream that are sent. `picks` and `key` count among these.
    columns: Vec<usize>,
    pub picks: Vec<Option<usize>>,
    pub key: Vec<usize>,
    pub is_timed: bool,
    is_back_edge: bool,
}

impl InputWiring {
    fn new(input: &Input) -> Self {
        let mut columns = Vec::new();
        let mut send = |field: usize| {
            columns.iter().position(|&sent| sent == field).unwrap_or_else(|| {
                columns.push(field);
                columns.len() - 1
            })
        };
        let picks = input.picks.iter().map(|pick| pick.map(&mut send)).collect();
        let key = input.state_key.iter().copied().map(&mut send).collect();
        Self { columns, picks, key, ..Self::default() }
    }
}

impl Wiring {
    pub fn new(graph: &Graph<Body>) -> Self {
        let mut wiring = Self { nodes: Vec::new(), order: order(graph), homes: Vec::new() };
        for (index, node) in graph.nodes.iter().enumerate() {
            let first = wiring.task_count();
            let ancestors = ancestors(graph, index);
            wiring.nodes.push(NodeWiring {
                tasks: first..first + node.parallelism,
                inputs: node.inputs.iter().map(InputWiring::new).collect(),
                is_in_cycle: ancestors.contains(&index),
                ancestors,
                timed_streams: (0..node.streams.len())
                    .map(|stream| node.event_time.as_ref().is_some_and(|rule| rule.fields[stream].is_some()))
                    .collect(),
                ..NodeWiring::default()
            });
        }
        wiring.homes = vec![0; wiring.task_count()];
        wiring.mark_edges(graph);
        wiring.spread_times(graph);
        wiring.spread_epochs(graph);
        wiring.mark_early_ends(graph);
        wiring
    }

    pub fn task_count(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.tasks.end)
    }

    fn mark_edges(&mut self, graph: &Graph<Body>) {
        let mut places = vec![0; graph.nodes.len()];
        self.order.iter().enumerate().for_each(|(place, &node)| places[node] = place);
        for (index, node) in graph.nodes.iter().enumerate() {
            for (number, input) in node.inputs.iter().enumerate() {
                self.nodes[index].inputs[number].is_back_edge = places[input.from] >= places[index];
                let subscribers = &mut self.nodes[input.from].subscribers;
                let first_target = subscribers.iter().filter(|it| it.stream == input.stream).map(|it| it.tasks).sum();
                let component = node.name.clone();
                subscribers.push(Subscriber { stream: input.stream, component, first_target, tasks: node.parallelism });
            }
        }
    }

    fn spread_times(&mut self, graph: &Graph<Body>) {
        let mut has_spread = true;
        while std::mem::take(&mut has_spread) {
            for &index in &self.order {
                for (number, input) in graph.nodes[index].inputs.iter().enumerate() {
                    if self.nodes[input.from].timed_streams[input.stream] && !self.nodes[index].inputs[number].is_timed
                    {
                        let node = &mut self.nodes[index];
                        (node.inputs[number].is_timed, node.reads_times, has_spread) = (true, true, true);
                        node.timed_streams.fill(true);
                    }
                }
            }
        }
    }

    fn spread_epochs(&mut self, graph: &Graph<Body>) {
        for (index, node) in graph.nodes.iter().enumerate() {
            if node.features.whole_epochs || node.inputs.iter().any(|input| input.grouping == Grouping::BatchGlobal) {
                for reader in [vec![index], self.nodes[index].ancestors.clone()].concat() {
                    self.nodes[reader].reads_epochs = true;
                }
            }
        }
    }

    fn mark_early_ends(&mut self, graph: &Graph<Body>) {
        let spouts = |node: &NodeWiring| node.ancestors.iter().filter(|&&it| graph.nodes[it].inputs.is_empty()).count();
        let spouts = Vec::from_iter(self.nodes.iter().map(spouts));
        for (index, node) in graph.nodes.iter().enumerate() {
            if node.features.timers && self.nodes[index].reads_times {
                for sender in self.nodes[index].ancestors.clone() {
                    self.nodes[sender].may_end_early |= spouts[sender] < spouts[index];
                }
            }
        }
    }

    /// Every task's mailbox and outlet.
    pub fn connect(&self, graph: &Graph<Body>, memory: &Arc<MemoryBudget>) -> (Vec<Mailbox>, Vec<Outlet>) {
        let mut lanes: Vec<Vec<Lane>> = (0..self.task_count()).map(|_| Vec::new()).collect();
        let mut outlets: Vec<Outlet> = (0..self.task_count()).map(|_| Outlet::default()).collect();
        let mut subscribed = vec![0; graph.nodes.len()];
        for (node, wired) in graph.nodes.iter().zip(&self.nodes) {
            for (number, (input, edge)) in node.inputs.iter().zip(&wired.inputs).enumerate() {
                let from = &self.nodes[input.from];
                let first_target = from.subscribers[subscribed[input.from]].first_target;
                subscribed[input.from] += 1;
                for (sender, id) in from.tasks.clone().enumerate() {
                    // A task that gets no rows still needs one lane, to hear of barriers and progress.
                    let is_linked = |receiver: usize| {
                        input.grouping != Grouping::Forward
                            || sender % node.parallelism == receiver
                            || receiver % from.tasks.len() == sender
                    };
                    let link = |(receiver, task): (usize, usize)| {
                        is_linked(receiver).then(|| {
                            lanes[task].push(Lane { input: number, sender: id, is_back_edge: edge.is_back_edge });
                            (task, lanes[task].len() - 1)
                        })
                    };
                    let mut links: Vec<_> = wired.tasks.clone().enumerate().map(link).collect();
                    let receivers = match input.grouping {
                        Grouping::LocalOrShuffle => self.put_local_first(id, &mut links),
                        _ => links.len(),
                    };
                    outlets[id].add(Route {
                        stream: input.stream,
                        router: Router::new(input.grouping.clone(), sender, receivers, first_target),
                        columns: edge.columns.clone(),
                        links,
                        has_times: edge.is_timed,
                        has_epochs: wired.reads_epochs,
                        heeds_end: wired.may_end_early,
                    });
                }
            }
        }
        // What is in flight has to get through on the last eighth of a quota.
        let fitting = memory.limit().map_or(usize::MAX, |limit| limit / 32 / graph.nodes.len().max(1));
        let queue_bytes = graph.settings.queue_bytes.min(fitting);
        let shares = graph.nodes.iter().flat_map(|node| vec![queue_bytes / node.parallelism; node.parallelism]);
        (
            lanes
                .into_iter()
                .zip(shares)
                .map(|(lanes, bytes)| Mailbox::new(lanes, bytes, Charge::new(memory.clone())))
                .collect(),
            outlets,
        )
    }

    /// Says among how many a sender should deal its rows: those on its own member, if there are any.
    fn put_local_first(&self, sender: usize, links: &mut [Option<(usize, usize)>]) -> usize {
        let is_far =
            |link: &Option<(usize, usize)>| link.is_none_or(|(task, _)| self.homes[task] != self.homes[sender]);
        links.sort_by_key(is_far);
        Some(links.partition_point(|link| !is_far(link))).filter(|&local| local > 0).unwrap_or(links.len())
    }
}

/// The reverse of the order in which a depth-first walk from the spouts leaves the nodes.
fn order(graph: &Graph<Body>) -> Vec<usize> {
    let mut readers = vec![Vec::new(); graph.nodes.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        node.inputs.iter().for_each(|input| readers[input.from].push(index));
    }
    let mut starts: Vec<usize> = (0..graph.nodes.len()).collect();
    starts.sort_by_key(|&node| !graph.nodes[node].inputs.is_empty());
    let (mut is_seen, mut left) = (vec![false; graph.nodes.len()], Vec::new());
    for start in starts {
        let mut path = if std::mem::replace(&mut is_seen[start], true) { Vec::new() } else { vec![start] };
        while let Some(&node) = path.last() {
            match readers[node].pop() {
                Some(reader) if !std::mem::replace(&mut is_seen[reader], true) => path.push(reader),
                Some(_) => {}
                None => left.extend(path.pop()),
            }
        }
    }
    left.reverse();
    left
}

fn ancestors(graph: &Graph<Body>, node: usize) -> Vec<usize> {
    let (mut is_found, mut unvisited) = (vec![false; graph.nodes.len()], vec![node]);
    while let Some(next) = unvisited.pop() {
        let senders = graph.nodes[next].inputs.iter().map(|input| input.from);
        unvisited.extend(senders.filter(|&sender| !std::mem::replace(&mut is_found[sender], true)));
    }
    (0..graph.nodes.len()).filter(|&node| is_found[node]).collect()
}
