//! The aggregating steps, and the combiner that goes before their shuffle.

use arashi_model::{
    Grouping, Kind,
    step::{Aggregate, Aggregation, Function, NamedState, Ranking, Step, WindowContent},
};

use super::{
    Prepared,
    cursor::{Cursor, Route},
};
use crate::{
    Described,
    check::Planner,
    document::{Aggregator, Reach},
    report::{At, Checked, all},
};

const BUILT_IN: [&str; 8] = ["count", "sum", "min", "max", "average", "min-by", "max-by", "top"];
const RANKING: [&str; 3] = ["min-by", "max-by", "top"];

impl Planner<'_> {
    /// Gives none for a built-in.
    pub(super) fn find_aggregator(&mut self, Aggregator { call, keep, n }: &Aggregator) -> Checked<Option<Described>> {
        let name = &call.uses.name;
        let is_built_in = BUILT_IN.contains(&name.as_str());
        if !is_built_in && !name.contains('/') && self.exports.qualified(name).is_none() {
            let message = format!("there is no built-in aggregator `{name}`");
            return Err(self.problems.unknown(
                name.as_deref(),
                message,
                "write `PLUGIN/EXPORT`, or one of these",
                BUILT_IN,
            ));
        }
        let config = call.uses.config.as_ref().ok().filter(|config| config.yaml.is_some());
        let misplaced = [
            ("keep", keep.as_ref().map(|keep| keep.span).filter(|_| !RANKING.contains(&name.as_str()))),
            ("n", n.map(|n| n.span).filter(|_| name.value != "top")),
            ("config", config.map(|config| config.span).filter(|_| is_built_in)),
            ("limits", call.uses.limits.map(|limits| limits.span).filter(|_| is_built_in)),
        ];
        for (key, span) in misplaced.into_iter().filter_map(|(key, span)| Some((key, span?))) {
            self.problems.add(span, format!("`{name}` takes no `{key}`"), format!("remove `{key}`"));
        }
        if is_built_in { Ok(None) } else { self.describe(&call.uses, &[Kind::Aggregator]).map(Some) }
    }

    pub(super) fn aggregate(
        &mut self,
        at: &mut Cursor,
        step: &Prepared,
        reach: &Reach,
        aggregators: &[Aggregator],
    ) -> Checked<()> {
        let name = &step.name;
        let key = at.key.take().filter(|key| key.makes_groups).map_or(Vec::new(), |key| key.columns);
        let aggregations = aggregators.iter().zip(&step.plugins);
        let aggregations = all(aggregations.map(|(it, plugin)| self.aggregation(at, &key, it, plugin.as_ref()?)))?;
        let aggregate = Aggregate { input: at.flow.fields.clone(), key: key.clone(), aggregations };

        if let Some(window) = at.window {
            let step = Step::Window { window: window.value, content: WindowContent::Aggregate(aggregate) };
            self.add_step(at, name, step, Route::ByKey(key));
            return Ok(());
        }
        let is_batch_global = at.flow.parts.iter().all(|part| part.grouping == Some(Grouping::BatchGlobal));
        match reach {
            Reach::Batch if !is_batch_global => {
                let (combined, route) = self.combine(at, name, &aggregate);
                self.add_step(at, name, Step::Aggregate { aggregate, combined }, route);
            }
            Reach::Batch | Reach::Partition => {
                self.add_step(at, name, Step::Aggregate { aggregate, combined: false }, Route::Onward);
            }
            Reach::Persistent(spec) => {
                let (combined, route) = self.combine(at, name, &aggregate);
                let values = if aggregate.has_many_rows() { Vec::new() } else { aggregate.results() };
                let state = NamedState { name: spec.name.value.clone(), expiry: spec.expiry };
                // Pruning turns `emits` off if nothing reads the new values.
                let step = Step::PersistentAggregate { aggregate, combined, state, emits: true };
                let node = self.add_step(at, name, step, route);
                self.define_state(node, &values, None);
            }
        }
        Ok(())
    }

    /// Adds a combiner where it saves sending tuples between tasks. Says whether it did, and how to go on.
    fn combine(&mut self, at: &mut Cursor, name: &At<String>, aggregate: &Aggregate<Described>) -> (bool, Route) {
        let key = &aggregate.key;
        let crosses_tasks = self.most_senders(&at.flow) > 1 || (at.parallelism > 1 && !key.is_empty());
        let is_gathered = at.flow.parts.iter().all(|part| part.grouping == Some(Grouping::Global));
        if !crosses_tasks || !aggregate.combines() || is_gathered {
            return (false, Route::ByKey(key.clone()));
        }
        // The shuffle that `group-by` asked for comes after the combiner.
        if at.flow.any_grouping(|grouping| matches!(grouping, Grouping::Fields(_))) && !at.flow.must_be_delivered() {
            at.flow.regroup(None);
        }
        self.add_step(at, &name.span.of(format!("{name}:combine")), Step::Combine(aggregate.clone()), Route::Onward);
        (true, Route::ByKey((0..key.len()).collect()))
    }

    fn aggregation(
        &mut self,
        at: &Cursor,
        key: &[usize],
        aggregator: &Aggregator,
        plugin: &Option<Described>,
    ) -> Checked<Aggregation<Described>> {
        let call = &aggregator.call;
        let function = match plugin {
            Some(plugin) => {
                Function::Plugin(self.bind(plugin, at.offered(), call.fields.as_ref(), call.uses.name.span)?)
            }
            None => self.built_in(at, key, aggregator)?,
        };
        let span = call.fields.as_ref().map_or(call.uses.name.span, |fields| fields.span);
        function.check(&at.flow.fields).map_err(|message| self.problems.add_plain(span, message))?;
        let mut results = function.results(&at.flow.fields);
        self.rename(&mut results, call.names.as_ref())?;
        Ok(Aggregation { function, names: results.into_iter().map(|field| field.name).collect() })
    }

    fn built_in(&mut self, at: &Cursor, key: &[usize], aggregator: &Aggregator) -> Checked<Function<Described>> {
        let (name, fields) = (&aggregator.call.uses.name, aggregator.call.fields.as_ref());
        let keep = aggregator.keep.as_ref().map(|names| self.columns(at.offered(), names)).transpose();
        let column = match self.columns(at.offered(), fields.map_or(&[], |fields| fields))?[..] {
            [] if name.value == "count" => return Ok(Function::Count(None)),
            [column] => column,
            _ => {
                let span = fields.map_or(name.span, |fields| fields.span);
                return Err(self.problems.add(span, format!("`{name}` reads one field"), "write `fields: [FIELD]`"));
            }
        };
        let ranking = Ranking { by: column, fields: keep?.unwrap_or_else(|| beside_key(at, key)) };
        Ok(match (name.as_str(), aggregator.n) {
            ("count", _) => Function::Count(Some(column)),
            ("sum", _) => Function::Sum(column),
            ("min", _) => Function::Min(column),
            ("max", _) => Function::Max(column),
            ("average", _) => Function::Average(column),
            _ if ranking.fields.is_empty() => {
                let message = format!("`{name}` has nothing to give, as every field is in the key");
                return Err(self.problems.add(name.span, message, "group by fewer fields"));
            }
            ("min-by", _) => Function::MinBy(ranking),
            ("max-by", _) => Function::MaxBy(ranking),
            (_, Some(n)) => Function::Top(n.value, ranking),
            (_, None) => {
                return Err(self.problems.add(name.span, "`top` needs `n`", "say how many rows, as in `n: 10`"));
            }
        })
    }
}

/// The columns that the step does not emit anyway, as its key or as its window's bounds.
fn beside_key(at: &Cursor, key: &[usize]) -> Vec<usize> {
    let bounds = at.window.map(|window| window.bounds());
    let is_bound = |column: usize| bounds.iter().flatten().any(|bound| bound.name == at.flow.fields[column].name);
    at.flow.all_columns().into_iter().filter(|&column| !key.contains(&column) && !is_bound(column)).collect()
}
