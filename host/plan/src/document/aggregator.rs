//! The aggregators of a step.

use super::{
    keys,
    reader::{Item, Mapping, Reader},
    step::{Action, Aggregator, Reach},
};
use crate::report::{Checked, Reported, all};

const MAX_AGGREGATORS: usize = 64;

impl Reader<'_> {
    pub(super) fn aggregators(&mut self, item: Item) -> Checked<Vec<Aggregator>> {
        all(self.nonempty_list(item, MAX_AGGREGATORS)?.into_iter().map(|item| {
            let mapping = self.mapping(item, &keys::AGGREGATOR)?;
            self.aggregator(&mapping)
        }))
    }

    /// One aggregator's keys stand beside `state`; several go under `aggregates`.
    pub(super) fn persistent_aggregate(&mut self, item: Item) -> Checked<Action> {
        let mapping = self.mapping(item, &keys::PERSISTENT_AGGREGATE)?;
        let state = self.state(&mapping);
        let stray = keys::AGGREGATOR.all().find_map(|key| mapping.get(key));
        let aggregators = match (mapping.get("aggregates"), stray) {
            (Some(list), None) => self.aggregators(list),
            (Some(_), Some(stray)) => {
                let message = format!("`{}` cannot stand beside `aggregates`", stray.key);
                Err(self.problems.add(stray.key.span, message, "move it into an entry of `aggregates`"))
            }
            (None, _) if mapping.get("use").is_some() => self.aggregator(&mapping).map(|only| vec![only]),
            (None, _) if mapping.had_unknown_key => Err(Reported),
            (None, _) => {
                Err(self.problems.add_plain(item.key.span, "`persistent-aggregate` needs `use` or `aggregates`"))
            }
        };
        Ok(Action::Aggregate(Reach::Persistent(state?), aggregators?))
    }

    fn aggregator(&mut self, mapping: &Mapping) -> Checked<Aggregator> {
        self.parts += 1;
        let keep = mapping.optional("keep", |item| self.distinct_fields(item));
        let n = mapping.optional("n", |item| Ok(item.key.span.of(self.count(item, keys::TOP_ROWS)?)));
        Ok(Aggregator { call: self.call(mapping)?, keep: keep?, n: n? })
    }
}
