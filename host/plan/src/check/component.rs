//! Makes the node of a spout or bolt. Its streams do not depend on its inputs, so others can read it
//! before it is wired, which is what allows a cycle.

use arashi_model::{Kind, Node};

use super::{Planner, bolt::Bolt, schedule::Job, scope::Outlet};
use crate::{
    Described, Recipe,
    document::Component,
    report::{Checked, Reported},
};

impl Planner<'_> {
    /// Gives the job of wiring its inputs, if it has any.
    pub(super) fn begin_component<'d>(&mut self, component: &'d Component) -> Option<Job<'d>> {
        self.declare(&component.name).ok()?;
        let kinds: &[Kind] = if component.is_spout { &[Kind::Spout] } else { &[Kind::Bolt, Kind::Sink] };
        let described = component.uses.as_ref().map_err(Reported::from).and_then(|uses| self.describe(uses, kinds));
        let node = described.map(|described| (self.component_node(component, &described), described));
        let span = component.name.span;
        let outlet = node.as_ref().map(|&(index, _)| Outlet::of(index, &self.scope.nodes[index], span));
        self.publish(&component.name, outlet.map_err(Reported::from));
        (!component.is_spout).then(|| Job::Bolt(Box::new(Bolt { component, node })))
    }

    fn component_node(&mut self, component: &Component, described: &Described) -> usize {
        let Described { export, description } = described;
        let parallelism = component.parallelism;
        if description.features.single_task && parallelism.value > 1 {
            self.problems.add(parallelism.span, format!("`{export}` runs as one task"), "remove `parallelism`");
        }
        if let (Kind::Sink, Some(tick)) = (description.kind, component.tick) {
            self.problems.add(tick.span, format!("`{export}` is a sink, and gets no ticks"), "remove `tick`");
        }
        let event_time = component.event_time.iter().flatten().next();
        let event_time: Option<Checked<_>> = event_time.map(|spec| self.event_time(spec, described));
        let node = Node {
            parallelism: parallelism.value,
            streams: description.streams.clone(),
            features: description.features,
            tick: component.tick.map(|tick| tick.value),
            event_time: event_time.and_then(Result::ok),
            ..Node::new(component.name.as_str(), Recipe::Export(described.clone()))
        };
        self.add_node(node, component.name.span)
    }
}
