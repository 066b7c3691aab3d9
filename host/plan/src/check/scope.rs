//! One graph while it is wired: its nodes so far, and the names under which they can be read.

use std::collections::HashMap;

use arashi_model::{
    DEFAULT_STREAM, Grouping, Input, Node,
    step::{LATE_STREAM, Step},
};
use indexmap::{IndexMap, IndexSet};

use super::{Planner, flow::Flow};
use crate::{
    Recipe,
    document::Source,
    report::{At, Checked, Reported, Span},
    wording::listed,
};

/// What can be read under one name.
#[derive(Clone)]
pub struct Outlet {
    pub streams: IndexMap<String, Flow>,
    /// The tasks of the node that a merge or repartitioning at its end needs, if it is ever read.
    pub tasks: usize,
    pub span: Span,
}

impl Outlet {
    pub fn of(index: usize, node: &Node<Recipe>, span: Span) -> Self {
        let streams = node.streams.iter().enumerate();
        let streams = streams.map(|(number, stream)| (stream.name.clone(), Flow::of(index, number, stream)));
        Self { streams: streams.collect(), tasks: node.parallelism, span }
    }
}

#[derive(Default)]
pub struct Scope {
    pub is_query: bool,
    /// False if part of the file could not be read, so that any name might have been in it.
    is_whole: bool,
    pub nodes: Vec<Node<Recipe>>,
    /// Where each node was written.
    pub spans: Vec<Span>,
    /// The nodes, each after those whose fields its own depend on.
    pub wired: Vec<usize>,
    /// Every component, pipeline and step, published or not.
    pub names: IndexMap<String, Span>,
    /// The bolts and pipelines that are still being wired.
    pub unfinished: IndexSet<String>,
    outlets: HashMap<String, Checked<Outlet>>,
}

/// The component or pipeline in `NAME` or `PIPELINE.STEP`.
pub fn owner(name: &str) -> &str {
    name.split_once('.').map_or(name, |(pipeline, _)| pipeline)
}

fn stream_name(source: &Source) -> At<&str> {
    source.stream.as_ref().map_or(source.from.span.of(DEFAULT_STREAM), At::as_deref)
}

impl Scope {
    pub fn new(is_query: bool, is_whole: bool) -> Self {
        Self { is_query, is_whole, ..Self::default() }
    }

    /// What has to get further before `source` can be read.
    pub fn awaited<'s>(&self, source: &'s Source) -> Option<&'s str> {
        let is_ready = self.outlets.get(&source.from.value).is_some_and(|outlet| match outlet {
            Ok(outlet) => outlet.streams.contains_key(stream_name(source).value),
            Err(_) => true,
        });
        Some(owner(&source.from)).filter(|owner| !is_ready && self.unfinished.contains(*owner))
    }

    /// With no repartitioning asked for, a task feeds its own counterpart, so that no queue is needed.
    pub fn inputs(&self, flow: &Flow, tasks: usize, state_key: &[usize]) -> Vec<Input> {
        let inputs = flow.parts.iter().map(|part| {
            let is_paired = tasks == 1 || self.nodes[part.node].parallelism == tasks;
            let default = if is_paired { Grouping::Forward } else { Grouping::Shuffle };
            part.input(&flow.fields, part.grouping.clone().unwrap_or(default), state_key)
        });
        inputs.collect()
    }
}

impl Planner<'_> {
    /// Fails if the name is taken.
    pub(super) fn declare(&mut self, name: &At<String>) -> Checked<()> {
        if let Some(other) = self.scope.names.get(&name.value) {
            let help = format!("the first is on line {}; rename one", other.line.min(name.span.line));
            return Err(self.problems.add(name.span.max(*other), format!("the name `{name}` is used twice"), help));
        }
        self.scope.names.insert(name.value.clone(), name.span);
        Ok(())
    }

    pub(super) fn publish(&mut self, name: &str, outlet: Checked<Outlet>) {
        for flow in outlet.iter().flat_map(|outlet| outlet.streams.values()) {
            self.budget.spend(&flow.fields, flow.parts.len());
        }
        self.scope.outlets.insert(name.to_owned(), outlet);
    }

    pub(super) fn add_node(&mut self, node: Node<Recipe>, span: Span) -> usize {
        node.inputs.iter().for_each(|input| self.budget.spend(&input.fields, 1));
        node.streams.iter().for_each(|stream| self.budget.spend(&stream.fields, 1));
        let index = self.scope.nodes.len();
        self.scope.nodes.push(node);
        self.scope.spans.push(span);
        self.scope.wired.push(index);
        index
    }

    /// Adds a node that only passes tuples on, so that they are in one stream with no grouping due.
    pub(super) fn gather(&mut self, flow: &Flow, name: At<String>, tasks: usize) -> Flow {
        let node = Node {
            parallelism: tasks,
            inputs: self.scope.inputs(flow, tasks, &[]),
            streams: Step::<()>::Pass.shape(&name, &[&flow.fields]).streams,
            ..Node::new(name.value, Recipe::Step(Step::Pass))
        };
        let index = self.add_node(node, name.span);
        Flow::of(index, 0, &self.scope.nodes[index].streams[0])
    }

    /// Gives a flow of one part, with no grouping due unless its stream is direct.
    pub(super) fn read(&mut self, source: &Source) -> Checked<Flow> {
        self.may_go_on()?;
        let (from, stream) = (&source.from, stream_name(source));
        let Some(outlet) = self.scope.outlets.get(&from.value) else { return Err(self.no_outlet(from)) };
        let outlet = outlet.as_ref()?;
        let (tasks, span) = (outlet.tasks, outlet.span);
        let Some(flow) = outlet.streams.get(stream.value).cloned() else {
            let known: Vec<String> = outlet.streams.keys().cloned().collect();
            return Err(self.no_stream(from, stream, &known));
        };
        self.budget.spend(&flow.fields, 1);
        if flow.parts.len() <= 1 && !flow.any_grouping(|grouping| *grouping != Grouping::Direct) {
            return Ok(flow);
        }
        let flow = self.gather(&flow, span.of(format!("{from}:output")), tasks);
        if let Some(Ok(outlet)) = self.scope.outlets.get_mut(&from.value) {
            outlet.streams.insert(stream.value.to_owned(), flow.clone());
        }
        Ok(flow)
    }

    fn no_outlet(&mut self, name: &At<String>) -> Reported {
        if self.scope.names.contains_key(&name.value) {
            let message = format!("`{name}` cannot be read here, because its fields depend on this");
            return self.problems.add(name.span, message, "a cycle must pass through a bolt");
        }
        let is_of_unread_step = name.contains('.') && matches!(self.scope.outlets.get(owner(name)), Some(Err(_)));
        if !self.scope.is_whole || is_of_unread_step {
            return Reported;
        }
        let message = match self.scope.is_query {
            true => format!("this query has no pipeline `{name}`, and a query reads only its own"),
            false if name.contains('.') => format!("there is no step `{name}`"),
            false => format!("there is no spout, bolt or pipeline `{name}`"),
        };
        let alike = self.scope.names.keys().filter(|known| known.contains('.') == name.contains('.'));
        self.problems.unknown(name.as_deref(), message, "the choices", alike.map(String::as_str))
    }

    pub(super) fn no_stream(&mut self, from: &str, stream: At<&str>, known: &[String]) -> Reported {
        let message = format!("`{from}` has no stream `{stream}`");
        let help = match stream.value {
            _ if known.is_empty() => "it emits nothing".to_owned(),
            DEFAULT_STREAM => format!("name one with `stream:`; it has {}", listed(known)),
            LATE_STREAM => "only a window by event time has one; of several in a pipeline, \
                            choose one with `from: PIPELINE.STEP`"
                .to_owned(),
            _ => return self.problems.unknown(stream, message, "its streams", known.iter().map(String::as_str)),
        };
        self.problems.add(stream.span, message, help)
    }
}
