//! `concurrency` runs a bolt as several instances in a task, which is sound only if none remembers anything.

use arashi_model::Kind;

use super::Planner;
use crate::{Described, report::Span};

impl Planner<'_> {
    pub(super) fn check_concurrency(&mut self, Described { export, description }: &Described, span: Span) {
        let features = description.features;
        let obstacles = [
            (description.kind != Kind::Bolt, "is not a bolt"),
            (!description.states.is_empty(), "keeps state"),
            (features.timers, "sets timers"),
            (features.holds, "holds tuples"),
            (features.windows, "takes windows"),
        ];
        if let Some((_, obstacle)) = obstacles.iter().find(|(is_there, _)| *is_there) {
            let message = format!("`concurrency` is for a stateless bolt, and `{export}` {obstacle}");
            self.problems.add(
                span,
                message,
                "raise `parallelism` in its place, or move the waiting to a bolt of its own",
            );
        }
    }
}
