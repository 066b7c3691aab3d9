//! The steps that run a bolt: `each`, `map`, `flat-map` and `filter`.

use arashi_model::{
    DEFAULT_STREAM,
    step::{Plugin, Step, WindowContent},
};

use super::{
    Prepared,
    cursor::{Cursor, Route},
};
use crate::{
    Described,
    check::{
        Planner,
        binding::same_key,
        keyed::{is_stateful, key_fields},
    },
    document::{Call, CallRole},
    report::{At, Checked, Reported, Span},
    wording::bracketed,
};

impl Planner<'_> {
    pub(super) fn function(&mut self, at: &mut Cursor, step: &Prepared, role: CallRole, call: &Call) -> Checked<()> {
        let span = call.uses.name.span;
        let Ok(Some(described)) = &step.plugins[0] else {
            _ = call.fields.as_ref().map(|names| self.columns(at.offered(), names));
            return Err(Reported);
        };
        let bolt = self.bind(described, at.offered(), call.fields.as_ref(), span);
        self.check_window(described, at.window, span)?;
        let stream = (role != CallRole::Filter).then(|| self.onward_stream(described, call)).transpose()?;
        let description = &described.description;
        let is_keyed = is_stateful(described) || at.window.is_some();
        let bolt = match bolt {
            // What it emits is known all the same, so the steps after it can be checked.
            Err(Reported) if !is_keyed => described.with_picks(Vec::new()),
            bolt => bolt?,
        };
        if self.scope.is_query && (is_keyed || description.features.holds) {
            let message = format!("`{}` keeps state or tuples between calls, which a query cannot", described.export);
            return Err(self.problems.add(
                span,
                message,
                "run it in the topology, and read its state with `state-query`",
            ));
        }
        if self.scope.is_query && description.streams.iter().any(|stream| stream.direct) {
            let message = format!("`{}` chooses the tasks that get its tuples, and a query has one", described.export);
            return Err(self.problems.add(span, message, "use a bolt with no direct stream"));
        }
        let key = is_keyed.then(|| self.bolt_key(at, &bolt, span)).transpose()?;
        let key_fields = key.as_ref().map(|key| key_fields(&bolt, &at.flow.fields, key));

        let keep = if role == CallRole::Append { at.flow.all_columns() } else { Vec::new() };
        let kept = keep.len();
        let compiled = match (role, at.window) {
            (_, Some(window)) => Step::Window { window: window.value, content: WindowContent::Bolt(bolt) },
            (CallRole::Filter, None) => Step::Filter { bolt },
            (_, None) => Step::Each { bolt, keep },
        };
        let index = self.add_step(at, &step.name, compiled, key.map_or(Route::Onward, Route::ByKey));
        let node = &mut self.scope.nodes[index];
        if let (Some(keyed), Some(key)) = (&mut node.keyed, key_fields) {
            keyed.key = key;
        }
        self.states.define_all(node);

        if role == CallRole::Replace {
            at.key = None;
        }
        if let Some(stream) = stream {
            self.rename(&mut at.emitted[stream].fields[kept..], call.names.as_ref())?;
            at.flow = at.emitted[stream].clone();
        }
        Ok(())
    }

    /// The bolt's stream that the pipeline goes on with: the one named, else its only one, else `default`.
    fn onward_stream(&mut self, bolt: &Described, call: &Call) -> Checked<usize> {
        let streams: Vec<String> = bolt.description.streams.iter().map(|stream| stream.name.clone()).collect();
        let name = match &call.stream {
            None if streams.len() == 1 => return Ok(0),
            name => name.as_ref().map_or(call.uses.name.span.of(DEFAULT_STREAM), At::as_deref),
        };
        let position = streams.iter().position(|stream| stream == name.value);
        position.ok_or_else(|| self.no_stream(&call.uses.name, name, &streams))
    }

    fn bolt_key(&mut self, at: &Cursor, bolt: &Plugin<Described>, span: Span) -> Checked<Vec<usize>> {
        let export = &bolt.export.export;
        match (self.declared_key(bolt, span)?, &at.key) {
            (Some(declared), Some(key)) if !same_key(&declared, &key.columns) => {
                let declared = bracketed(declared.iter().map(|&column| &at.flow.fields[column].name));
                let message = format!("`{export}` keeps its state by {declared}, but its input has another key");
                Err(self.problems.add(span, message, "group by the same fields, or end the key with `shuffle`"))
            }
            (Some(declared), _) => Ok(declared),
            (None, None) if at.window.is_none() && at.next_tasks() > 1 => {
                let message = format!("`{export}` keeps state, but its input has no key");
                Err(self.problems.add(span, message, "put `partition-by: [FIELD]` or `global` before it"))
            }
            (None, _) => Ok(at.key_columns()),
        }
    }
}
