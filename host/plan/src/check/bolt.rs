//! Wires a bolt or sink: its inputs, the key of its state, and its window.

use arashi_model::{
    Field, Grouping, Input, KeyedSchema, StateSchema,
    step::{LATE_STREAM, Plugin, Step, WindowContent, WindowSpec},
};

use super::{
    Planner,
    binding::{Offered, same_types},
    flow::{Flow, narrow},
    keyed::is_stateful,
    scope::Outlet,
};
use crate::{
    Described, Recipe,
    document::{Component, GroupingKind, InputSpec},
    report::{At, Checked, Reported, Span, all},
    wording::listed,
};

pub struct Bolt<'d> {
    pub component: &'d Component,
    pub node: Checked<(usize, Described)>,
}

/// One input. Its columns are those of `flow`.
pub struct Subscription {
    pub flow: Flow,
    pub grouping: At<Grouping>,
    pub bolt: Plugin<Described>,
    pub key: Vec<usize>,
}

impl Subscription {
    fn reads(&self) -> Vec<Field> {
        self.bolt.reads(&self.flow.fields)
    }

    /// Whether a window can treat the two as one stream.
    fn is_like(&self, other: &Self) -> bool {
        self.flow.fields == other.flow.fields && self.bolt.picks == other.bolt.picks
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

        let is_keyed = window.is_some() || is_stateful(described);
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
        if is_direct != (*kind == GroupingKind::Direct) {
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
}
