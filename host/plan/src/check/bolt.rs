//! Wires a bolt or sink: its inputs, the key of its state, and its window.

use arashi_model::{
    Field, Grouping, Input, KeyedSchema, StateSchema,
    step::{LATE_STREAM, Plugin, Step, WindowContent, WindowSpec, pick_fields},
};

use super::{
    Planner,
    binding::{Offered, same_key, same_types},
    flow::{Flow, narrow},
    scope::Outlet,
};
use crate::{
    Described, Recipe,
    document::{Component, GroupingKind, InputSpec},
    report::{At, Checked, Reported, Span, all},
    wording::{bracketed, listed},
};

pub struct Bolt<'d> {
    pub component: &'d Component,
    pub node: Checked<(usize, Described)>,
}

/// One input. Its columns are those of `flow`.
struct Subscription {
    flow: Flow,
    grouping: At<Grouping>,
    bolt: Plugin<Described>,
    key: Vec<usize>,
}

impl Subscription {
    fn reads(&self) -> Vec<Field> {
        self.bolt.reads(&self.flow.fields)
    }
}

impl Planner<'_> {
    pub(super) fn wire_bolt(&mut self, bolt: &Bolt) {
        if self.try_wire_bolt(bolt).is_err() {
            self.states.give_up_on(&bolt.component.name);
            // Its `late` stream is missing only because of that.
            if !matches!(bolt.component.window, Ok(None)) {
                self.publish(&bolt.component.name, Err(Reported));
            }
        }
    }

    fn try_wire_bolt(&mut self, Bolt { component, node }: &Bolt) -> Checked<()> {
        let described = node.as_ref().map(|(_, described)| described).map_err(Reported::from);
        let inputs = all(component.inputs.iter().map(|input| self.subscribe(input.as_ref()?, described)));
        let &(index, ref described) = node.as_ref()?;
        let window = component.window?.map(|window| window.span.of(window.with_default(self.default_clock)));
        self.check_window(described, window, component.name.span)?;
        let (mut inputs, description) = (inputs?, &described.description);

        let is_keyed = window.is_some() || description.features.timers || !description.states.is_empty();
        let key = is_keyed.then(|| self.key_inputs(component, &mut inputs)).transpose()?;
        let mut edges: Vec<Input> = Vec::new();
        let is_whole = window.is_some() && inputs.iter().all(|it| it.is_like(&inputs[0]));
        for input in &inputs {
            for part in &input.flow.parts {
                let mut edge = part.input(&input.flow.fields, part.grouping_behind(&input.grouping), &input.key);
                if !is_whole {
                    narrow(&mut edge, &input.bolt.picks, input.reads());
                }
                edges.push(edge);
            }
        }
        self.scope.nodes[index].inputs = edges;
        self.scope.wired.retain(|wired| *wired != index);
        self.scope.wired.push(index);

        let named =
            |state: &StateSchema| StateSchema { name: format!("{}/{}", component.name, state.name), ..state.clone() };
        let states = match window {
            Some(window) => self.put_in_window(index, window, &inputs, is_whole)?,
            None => description.states.iter().map(named).collect(),
        };
        self.scope.nodes[index].keyed = key.map(|key| KeyedSchema { key, states });
        self.states.define_all(&self.scope.nodes[index]);
        Ok(())
    }

    fn subscribe(&mut self, input: &InputSpec, described: Checked<&Described>) -> Checked<Subscription> {
        let (flow, from) = (self.read(&input.source)?, &input.source.from);
        let by = match &input.source.stream {
            Some(stream) => format!("stream `{stream}` of `{from}`"),
            None => format!("`{from}`"),
        };
        let offered = Offered { by: &by, fields: &flow.fields };
        let grouping = self.grouping(input, offered, &flow);
        let names = input.fields.as_ref()?.as_ref();
        let described = described.inspect_err(|_| _ = names.map(|names| self.columns(offered, names)))?;
        let bolt = self.bind(described, offered, names, from.span)?;
        if described.export.plugin.is_none() {
            let accepted = self.exports.catalog().check_input(&described.export, &bolt.reads(&flow.fields));
            accepted
                .map_err(|reason| self.problems.add_plain(from.span, format!("`{}`: {reason}", described.export)))?;
        }
        Ok(Subscription { grouping: grouping?, flow, bolt, key: Vec::new() })
    }

    fn grouping(&mut self, input: &InputSpec, offered: Offered, flow: &Flow) -> Checked<At<Grouping>> {
        let At { value: (kind, by), span } = input.grouping.as_ref()?;
        let by = by.as_ref().map(|by| self.columns(offered, by)).transpose()?;
        let is_direct = flow.any_grouping(|grouping| *grouping == Grouping::Direct);
        if is_direct != (*kind == GroupingKind::Direct) && !flow.parts.is_empty() {
            let (does, help) = match is_direct {
                true => ("names", "write `grouping: direct`"),
                false => ("does not name", "choose another grouping, or have the plugin declare the stream as direct"),
            };
            return Err(self.problems.add(*span, format!("{} {does} the task that gets each tuple", offered.by), help));
        }
        Ok(span.of(match kind {
            GroupingKind::Shuffle => Grouping::Shuffle,
            GroupingKind::Fields => Grouping::Fields(by.unwrap_or_default()),
            GroupingKind::All => Grouping::All,
            GroupingKind::Global => Grouping::Global,
            GroupingKind::None => Grouping::None,
            GroupingKind::Direct => Grouping::Direct,
            GroupingKind::LocalOrShuffle => Grouping::LocalOrShuffle,
            GroupingKind::PartialKey if offered.fields.is_empty() => {
                return Err(self.problems.add_plain(*span, format!("{} has no field to be the key", offered.by)));
            }
            GroupingKind::PartialKey => Grouping::PartialKey(by.unwrap_or_else(|| vec![0])),
        }))
    }

    /// Checks that a bolt has a window if, and only if, it takes one.
    pub(super) fn check_window(&mut self, bolt: &Described, window: Option<At<WindowSpec>>, span: Span) -> Checked<()> {
        let Described { export, description } = bolt;
        match (window, description.features.windows) {
            (None, true) => {
                let help = "give it one, such as `window: { length: 1m }`";
                Err(self.problems.add(span, format!("`{export}` takes whole windows, but has no `window`"), help))
            }
            (Some(window), false) => {
                let help = "remove `window`, or use a bolt that takes windows";
                Err(self.problems.add(window.span, format!("`{export}` takes tuples, not windows"), help))
            }
            (Some(window), true) if description.streams.iter().any(|stream| stream.name == LATE_STREAM) => {
                let message = format!("`{export}` has a stream `{LATE_STREAM}`, a name that its window needs");
                Err(self.problems.add(window.span, message, "rename the stream in the plugin"))
            }
            _ => Ok(()),
        }
    }

    /// Gives the node's states. Its edges carry whole tuples if `is_whole`, and else what the bolt reads.
    fn put_in_window(
        &mut self,
        index: usize,
        window: At<WindowSpec>,
        inputs: &[Subscription],
        is_whole: bool,
    ) -> Checked<Vec<StateSchema>> {
        let (mut bolt, reads) = (inputs[0].bolt.clone(), inputs[0].reads());
        if let Some(other) = inputs.iter().find(|input| !same_types(&input.reads(), &reads)) {
            let help = format!("the first gives {}; pick the like with `fields`", listed(&reads));
            return Err(self.problems.add(
                other.grouping.span,
                "the inputs of a window must have the same types",
                help,
            ));
        }
        let tuples: Vec<_> =
            inputs.iter().map(|it| if is_whole { it.flow.fields.clone() } else { it.reads() }).collect();
        if !is_whole {
            bolt.picks = (0..reads.len()).map(Some).collect();
        }
        let step = Step::Window { window: window.value, content: WindowContent::Bolt(bolt) };
        let node = &mut self.scope.nodes[index];
        let shape = step.shape(&node.name, &tuples.iter().map(Vec::as_slice).collect::<Vec<_>>());
        (node.body, node.streams, node.features) = (Recipe::Step(step), shape.streams, shape.features);
        if let Some(event_time) = &mut node.event_time {
            event_time.fields.resize(node.streams.len(), None);
        }
        let (name, outlet) = (node.name.clone(), Outlet::of(index, node, window.span));
        self.scope.spans[index] = window.span;
        self.publish(&name, Ok(outlet));
        Ok(shape.states)
    }

    /// Finds each input's key, and checks that every tuple will reach the task that has its key's state.
    fn key_inputs(&mut self, component: &Component, inputs: &mut [Subscription]) -> Checked<Vec<Field>> {
        let is_alone = component.parallelism.value == 1 || inputs.iter().all(|it| *it.grouping == Grouping::Global);
        let keys = all(inputs.iter_mut().map(|input| {
            let by = match &input.grouping.value {
                Grouping::Fields(by) => Some(by.clone()),
                _ => None,
            };
            let declared = self.declared_key(&input.bolt, input.grouping.span)?;
            input.key = declared.or(by.clone()).unwrap_or_default();
            if by.is_some_and(|by| same_key(&by, &input.key)) {
                // In the key's own order, so that the hash that routes a tuple is the one that places its state.
                input.grouping.value = Grouping::Fields(input.key.clone());
            } else if !is_alone {
                return Err(self.wrongly_grouped(component, input));
            }
            Ok(key_fields(&input.bolt, &input.flow.fields, &input.key))
        }))?;
        if let Some(other) = keys.iter().position(|key| !same_types(key, &keys[0])) {
            let message = format!("`{}` has one key, but its inputs are grouped by different types", component.name);
            let help =
                format!("the first has the key {}, and this one {}", bracketed(&keys[0]), bracketed(&keys[other]));
            return Err(self.problems.add(inputs[other].grouping.span, message, help));
        }
        let is_nullable = |column: usize| keys.iter().any(|key| key[column].nullable);
        Ok(keys[0].iter().enumerate().map(|(n, field)| Field { nullable: is_nullable(n), ..field.clone() }).collect())
    }

    fn wrongly_grouped(&mut self, component: &Component, input: &Subscription) -> Reported {
        let (name, tasks) = (&component.name, component.parallelism);
        let what = if input.bolt.description.features.windows { "windows" } else { "state" };
        let message = format!("`{name}` keeps {what} in {tasks} tasks, but this input is not grouped by its key");
        let key = bracketed(input.key.iter().map(|&column| &input.flow.fields[column].name));
        let help = match &input.bolt.description.key {
            Some(declared) if declared.is_empty() => "it has one key: make every input `global`".to_owned(),
            Some(_) => format!("write `grouping: fields, by: {key}`"),
            None => "write `grouping: fields, by: [FIELD]`, or make every input `global`".to_owned(),
        };
        self.problems.add(input.grouping.span, message, help)
    }

    /// The columns of the key that a plugin declares for itself, if it does.
    pub(super) fn declared_key(&mut self, bolt: &Plugin<Described>, span: Span) -> Checked<Option<Vec<usize>>> {
        let Some(key) = &bolt.description.key else { return Ok(None) };
        let columns = key.iter().map(|&read| bolt.picks[read]).collect::<Option<_>>().ok_or_else(|| {
            let message = format!("`{}` is not given every field of its key", bolt.export.export);
            self.problems.add(span, message, format!("its key is {}", bracketed(key_fields(bolt, &[], &[]))))
        })?;
        Ok(Some(columns))
    }
}

impl Subscription {
    /// Whether a window can treat the two as one stream.
    fn is_like(&self, other: &Self) -> bool {
        self.flow.fields == other.flow.fields && self.bolt.picks == other.bolt.picks
    }
}

/// A bolt's key as it declares it, or else the columns `key` of its input.
pub fn key_fields(bolt: &Plugin<Described>, input: &[Field], key: &[usize]) -> Vec<Field> {
    match (&bolt.description.reads, &bolt.description.key) {
        (Some(reads), Some(declared)) => pick_fields(reads, declared),
        _ => pick_fields(input, key),
    }
}
