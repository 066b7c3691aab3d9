//! Where event time is declared, and whether it reaches the windows that go by it.

use arashi_model::{
    EventTime, Field, Input, Node, Type,
    step::{Measure, Step},
};

use super::Planner;
use crate::{
    Described, Recipe,
    document::EventTimeSpec,
    report::{At, Checked, all},
};

impl Planner<'_> {
    pub(super) fn event_time(&mut self, spec: &EventTimeSpec, of: &Described) -> Checked<EventTime> {
        let (name, streams) = (&spec.field, &of.description.streams);
        let fields = all(streams.iter().map(|stream| {
            let column = stream.fields.iter().position(|field| field.name == name.value);
            column.map(|column| self.check_timestamp(&stream.fields[column], name).map(|()| column)).transpose()
        }))?;
        if fields.iter().all(Option::is_none) {
            let message = format!("`{}` emits no field `{name}`", of.export);
            let known = streams.iter().flat_map(|stream| &stream.fields).map(|field| field.name.as_str());
            return Err(self.problems.unknown(name.as_deref(), message, "its fields", known));
        }
        Ok(EventTime { fields, ..spec.rules.clone() })
    }

    pub(super) fn check_timestamp(&mut self, field: &Field, name: &At<String>) -> Checked<()> {
        if field.ty == Type::Timestamp {
            return Ok(());
        }
        let message = format!("an event time must be a timestamp, but `{name}` is {}", field.ty);
        Err(self.problems.add(name.span, message, "declare the field as `timestamp`, or convert it in a bolt"))
    }

    pub(super) fn check_event_times(&mut self) {
        // A faulty `event-time` would be blamed again at each window.
        if !self.problems.is_empty() {
            return;
        }
        let nodes = &self.scope.nodes;
        let lacking = lacking_times(nodes);
        for (node, span) in nodes.iter().zip(&self.scope.spans) {
            if let Recipe::Step(Step::Window { window, .. }) = &node.body
                && window.measure == Measure::EventTime
                && let Some(input) = node.inputs.iter().find(|input| is_untimed(input, nodes, &lacking))
            {
                let from = &nodes[input.from].name;
                let message = format!("this window goes by event time, but tuples from `{from}` have none");
                let help = "declare `event-time: { field: ... }` upstream, or write `time: processing`";
                self.problems.add(*span, message, help);
            }
        }
    }
}

/// For each node, whether some of its tuples have no time to inherit.
fn lacking_times(nodes: &[Node<Recipe>]) -> Vec<bool> {
    let has_no_times = |node: &Node<Recipe>| match &node.body {
        Recipe::Step(Step::Window { window, .. }) => window.measure != Measure::EventTime,
        _ => node.inputs.is_empty(),
    };
    let mut lacking: Vec<bool> = nodes.iter().map(has_no_times).collect();
    let mut is_settled = false;
    while !is_settled {
        is_settled = true;
        for (index, node) in nodes.iter().enumerate() {
            if !lacking[index] && node.inputs.iter().any(|input| is_untimed(input, nodes, &lacking)) {
                (lacking[index], is_settled) = (true, false);
            }
        }
    }
    lacking
}

fn is_untimed(input: &Input, nodes: &[Node<Recipe>], lacking: &[bool]) -> bool {
    lacking[input.from] && nodes[input.from].event_time.as_ref().is_none_or(|time| time.fields[input.stream].is_none())
}
