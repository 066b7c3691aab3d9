//! What is allowed, but may surprise.

use std::collections::HashSet;

use arashi_model::step::{LATE_STREAM, Step};

use super::Planner;
use crate::{
    Recipe,
    document::Topology,
    wording::{listed, printable},
};

impl Planner<'_> {
    pub(super) fn note(&mut self, note: String) {
        self.notes.push(printable(&note));
    }

    pub(super) fn add_notes(&mut self, topology: &Topology) {
        let nodes = &self.scope.nodes;
        let read: HashSet<_> = nodes.iter().flat_map(|node| &node.inputs).map(|it| (it.from, it.stream)).collect();
        let mut notes = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let name = &node.name;
            if node.features.cannot_rewind {
                notes.push(format!("`{name}` cannot rewind, so it cannot resume where it was after a crash"));
            }
            if node.features.listens {
                notes.push(format!(
                    "`{name}` takes a request that is sent again twice, unless it has an Idempotency-Key"
                ));
            }
            if node.features.tick_keys && node.tick.is_none() && topology.components.iter().any(|it| *it.name == *name)
            {
                notes.push(format!("`{name}` has work to do at each tick, but has no `tick`"));
            }
            let streams = node.streams.iter().enumerate();
            let mut unread: Vec<_> =
                streams.filter(|(stream, _)| !read.contains(&(index, *stream))).map(|(_, it)| &it.name).collect();
            let is_window = matches!(node.body, Recipe::Step(Step::Window { .. }));
            if is_window && unread.pop_if(|stream| *stream == LATE_STREAM).is_some() {
                notes.push(format!("nothing reads the stream `late` of `{name}`, so late tuples are only counted"));
            }
            // A state is an end in itself, as queries can read it.
            if !unread.is_empty() && (node.keyed.is_none() || is_window) {
                notes.push(format!("nothing reads what `{name}` emits on {}", listed(unread)));
            }
        }
        notes.into_iter().for_each(|note| self.note(note));
    }
}
