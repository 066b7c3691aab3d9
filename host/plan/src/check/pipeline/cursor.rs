//! The place between two steps, and how the next node is attached there.

use arashi_model::{
    DEFAULT_STREAM, Field, Grouping, Input, KeyedSchema, Node,
    step::{Shape, Step, WindowSpec, pick_fields},
};
use indexmap::IndexMap;

use crate::{
    Described, Recipe,
    check::{Planner, binding::Offered, flow::Flow, scope::Outlet},
    report::{At, Span},
};

pub struct Cursor {
    pub flow: Flow,
    pub key: Option<Key>,
    /// For the next step that can use one.
    pub window: Option<At<WindowSpec>>,
    /// The tasks of a step that follows a repartitioning.
    pub parallelism: usize,
    /// The tasks of a step that does not.
    pub tasks: usize,
    /// The streams of the node that the last step added, if it added one.
    pub emitted: IndexMap<String, Flow>,
}

pub struct Key {
    pub columns: Vec<usize>,
    /// From `group-by`, not `partition-by`.
    pub makes_groups: bool,
}

/// How tuples must reach a step's tasks.
pub enum Route {
    /// As the steps before it have asked.
    Onward,
    /// To the task that owns the key. With no columns there is one task.
    ByKey(Vec<usize>),
}

impl Cursor {
    pub fn new(flow: Flow, parallelism: usize) -> Self {
        Self { flow, key: None, window: None, parallelism, tasks: parallelism, emitted: IndexMap::new() }
    }

    pub fn offered(&self) -> Offered<'_> {
        Offered { by: "this step's input", fields: &self.flow.fields }
    }

    pub fn key_columns(&self) -> Vec<usize> {
        self.key.as_ref().map_or(Vec::new(), |key| key.columns.clone())
    }

    pub fn next_tasks(&self) -> usize {
        match &self.flow.parts[..] {
            parts if parts.iter().all(|part| part.grouping.is_none()) => self.tasks,
            parts if parts.iter().all(|part| part.grouping == Some(Grouping::Global)) => 1,
            _ => self.parallelism,
        }
    }

    pub fn set_parallelism(&mut self, tasks: usize) {
        self.parallelism = tasks;
        if self.flow.any_grouping(|_| true) || tasks == self.tasks {
            return;
        }
        match &self.key {
            Some(key) => self.flow.regroup(Some(&Grouping::Fields(key.columns.clone()))),
            None => self.tasks = tasks,
        }
    }

    pub fn project(&mut self, columns: &[usize]) {
        self.flow.project(columns);
        self.key = self.key.take().and_then(|key| {
            let moved = key.columns.iter().map(|old| columns.iter().position(|column| column == old));
            Some(Key { columns: moved.collect::<Option<_>>()?, ..key })
        });
    }

    /// What others get by reading the last step.
    pub fn outlet(&mut self, span: Span) -> Outlet {
        let mut streams = std::mem::take(&mut self.emitted);
        streams.entry(DEFAULT_STREAM.to_owned()).or_insert_with(|| self.flow.clone());
        Outlet { streams, tasks: self.next_tasks(), span }
    }
}

impl Planner<'_> {
    pub(super) fn repartition(&mut self, at: &mut Cursor, name: &At<String>, grouping: &Grouping) {
        // A query has one task.
        if self.scope.is_query {
            return;
        }
        if at.flow.must_be_delivered() {
            self.settle(at, name);
        }
        at.flow.regroup(Some(grouping));
    }

    /// Carries out the merge or repartitioning that is due, in a node of its own.
    pub(super) fn settle(&mut self, at: &mut Cursor, name: &At<String>) {
        at.tasks = at.next_tasks();
        at.flow = self.gather(&at.flow, name.span.of(format!("{name}:input")), at.tasks);
    }

    pub(super) fn most_senders(&self, flow: &Flow) -> usize {
        flow.parts.iter().map(|part| self.scope.nodes[part.node].parallelism).max().unwrap_or(1)
    }

    /// Adds a node that reads the cursor's flow, and moves the cursor to its first stream.
    pub(super) fn add_step(
        &mut self,
        at: &mut Cursor,
        name: &At<String>,
        step: Step<Described>,
        route: Route,
    ) -> usize {
        let shape = step.shape(name, &[&at.flow.fields]);
        let is_merged = shape.features.whole_epochs && at.flow.parts.len() > 1;
        if is_merged || (matches!(route, Route::ByKey(_)) && at.flow.must_be_delivered()) {
            self.settle(at, name);
        }
        let key = match route {
            Route::Onward => Vec::new(),
            Route::ByKey(key) => {
                at.flow.regroup(Some(&if key.is_empty() { Grouping::Global } else { Grouping::Fields(key.clone()) }));
                key
            }
        };
        at.tasks = at.next_tasks();
        let inputs = self.scope.inputs(&at.flow, at.tasks, if is_keyed(&shape) { &key } else { &[] });
        let key = pick_fields(&at.flow.fields, &key);
        self.add_wired_step(at, name, (step, shape), inputs, key)
    }

    /// As [`Self::add_step`], for edges that are made already.
    pub(super) fn add_wired_step(
        &mut self,
        at: &mut Cursor,
        name: &At<String>,
        (step, shape): (Step<Described>, Shape),
        inputs: Vec<Input>,
        key: Vec<Field>,
    ) -> usize {
        let window = at.window.take();
        let node = Node {
            parallelism: at.tasks,
            inputs,
            keyed: is_keyed(&shape).then_some(KeyedSchema { key, states: shape.states }),
            streams: shape.streams,
            features: shape.features,
            ..Node::new(name.as_str(), Recipe::Step(step))
        };
        let index = self.add_node(node, window.map_or(name.span, |window| window.span));
        at.emitted = Outlet::of(index, &self.scope.nodes[index], name.span).streams;
        if let Some((_, first)) = at.emitted.first() {
            at.flow = first.clone();
        }
        index
    }
}

fn is_keyed(shape: &Shape) -> bool {
    shape.features.timers || !shape.states.is_empty()
}
