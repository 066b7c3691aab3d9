//! The steps of a pipeline.

use std::time::Duration;

use arashi_model::{Grouping, step::JoinKind};

use super::{
    component::{EventTimeSpec, MAX_INPUTS, Use},
    keys::{self, Described, Key, Keys},
    pipeline::Source,
    reader::{Fields, Item, Mapping, Reader, items},
    window::Window,
};
use crate::{
    report::{At, Checked, Reported, all},
    wording::listed,
};

pub const JOIN_KINDS: [(&str, JoinKind); 4] =
    [("inner", JoinKind::Inner), ("left", JoinKind::Left), ("right", JoinKind::Right), ("full", JoinKind::Full)];

pub struct StepSpec {
    /// Its key, such as `each`.
    pub kind: At<String>,
    pub name: Option<At<String>>,
    pub parallelism: Option<usize>,
    pub action: Action,
}

pub enum Action {
    Call(CallRole, Call),
    FilterNull(Fields),
    Project(Fields),
    Distinct(Fields),
    /// Each old name, and the new one.
    Rename(Vec<(At<String>, At<String>)>),
    GroupBy(Fields),
    PartitionBy(Fields),
    Repartition(Grouping),
    Aggregate(Reach, Vec<Aggregator>),
    Persist {
        state: StateSpec,
        values: Fields,
        sub_key: Option<At<String>>,
    },
    StateQuery(StateRead),
    StateScan(StateRead),
    Merge(Vec<Source>),
    Join(JoinSpec),
    Window(At<Window>),
    EventTime(EventTimeSpec),
}

/// What becomes of the rows that a bolt emits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallRole {
    Append,
    Replace,
    Filter,
}

/// A function or an aggregator, and the fields that go in and come out.
pub struct Call {
    pub uses: Use,
    pub fields: Option<Fields>,
    /// `as`
    pub names: Option<Fields>,
    pub stream: Option<At<String>>,
}

pub struct Aggregator {
    pub call: Call,
    pub keep: Option<Fields>,
    pub n: Option<At<usize>>,
}

/// What an aggregate folds together.
pub enum Reach {
    Batch,
    Partition,
    Persistent(StateSpec),
}

pub struct StateSpec {
    pub name: At<String>,
    pub expiry: Option<Duration>,
}

pub struct StateRead {
    pub state: At<String>,
    pub key: Option<Fields>,
    pub names: Option<Fields>,
}

pub struct JoinSpec {
    pub with: Source,
    pub by: Fields,
    pub with_by: Option<Fields>,
    pub kind: JoinKind,
}

impl Action {
    pub fn writes(&self) -> Option<&StateSpec> {
        match self {
            Self::Aggregate(Reach::Persistent(state), _) | Self::Persist { state, .. } => Some(state),
            _ => None,
        }
    }
}

impl Reader<'_> {
    pub(super) fn step(&mut self, item: Item, beside: &[Key]) -> Checked<StepSpec> {
        self.parts += 1;
        if item.yaml.entries().is_none() {
            return self.bare_step(item);
        }
        let known: Vec<_> = keys::STEPS.iter().chain(beside).copied().collect();
        let mapping = self.mapping(item, &Keys { of: "a step", required: &[], optional: &known })?;
        let name = mapping.optional("name", |item| self.name(item));
        let parallelism = mapping.get("parallelism").map(|_| self.parallelism(&mapping, item.key.span).value);
        let step = match keys::STEPS.iter().filter_map(|kind| mapping.get(kind.name)).collect::<Vec<_>>()[..] {
            [step] => step,
            [] if mapping.had_unknown_key => return Err(Reported),
            [] => {
                let help = format!("the steps: {}", listed(step_names()));
                return Err(self.problems.add(item.yaml.span, "this entry has no step in it", help));
            }
            [one, other, ..] => {
                let message = format!("`{}` and `{}` are in one entry", one.key, other.key);
                let span = one.key.span.max(other.key.span);
                return Err(self.problems.add(span, message, "begin each step with a `-` of its own"));
            }
        };
        let action = self.action(step)?;
        Ok(StepSpec { kind: step.key.span.of(step.key.to_string()), name: name?, parallelism, action })
    }

    /// `- shuffle`
    fn bare_step(&mut self, item: Item) -> Checked<StepSpec> {
        let kind = item.yaml.span.of(self.scalar(item, "a list of steps")?.text.clone());
        match repartitioning(&kind) {
            Some(grouping) => {
                Ok(StepSpec { kind, name: None, parallelism: None, action: Action::Repartition(grouping) })
            }
            None if step_names().contains(&kind.as_str()) => {
                Err(self.problems.add(kind.span, format!("`{kind}` needs a value"), format!("write `{kind}: ...`")))
            }
            None => Err(self.problems.unknown(
                kind.as_deref(),
                format!("there is no step `{kind}`"),
                "the steps",
                step_names(),
            )),
        }
    }

    fn action(&mut self, item: Item) -> Checked<Action> {
        Ok(match item.key.value {
            "each" => Action::Call(CallRole::Append, self.function(item, &keys::FUNCTION)?),
            "map" | "flat-map" => Action::Call(CallRole::Replace, self.function(item, &keys::FUNCTION)?),
            "filter" => Action::Call(CallRole::Filter, self.function(item, &keys::FILTER)?),
            "filter-null" => Action::FilterNull(self.distinct_fields(item)?),
            "project" => Action::Project(self.distinct_fields(item)?),
            "distinct" => Action::Distinct(self.distinct_fields(item)?),
            "group-by" => Action::GroupBy(self.distinct_fields(item)?),
            "partition-by" => Action::PartitionBy(self.distinct_fields(item)?),
            "rename" => Action::Rename(self.renames(item)?),
            "aggregate" => Action::Aggregate(Reach::Batch, self.aggregators(item)?),
            "partition-aggregate" => Action::Aggregate(Reach::Partition, self.aggregators(item)?),
            "persistent-aggregate" => self.persistent_aggregate(item)?,
            "partition-persist" => self.persist(item)?,
            "state-query" => Action::StateQuery(self.state_read(item, &keys::STATE_QUERY)?),
            "state-scan" => Action::StateScan(self.state_read(item, &keys::STATE_SCAN)?),
            "merge" => Action::Merge(all(self.nonempty_list(item, MAX_INPUTS)?.into_iter().map(|it| self.source(it)))?),
            "join" => Action::Join(self.join(item)?),
            "window" => Action::Window(self.window(item)?),
            "event-time" => Action::EventTime(self.event_time(item)?),
            kind => match repartitioning(kind) {
                Some(grouping) if item.yaml.is_null() => Action::Repartition(grouping),
                _ => return Err(self.mismatch(item, "left with no value", &format!("write `- {kind}`"))),
            },
        })
    }

    fn function(&mut self, item: Item, keys: &Described) -> Checked<Call> {
        let mapping = self.mapping(item, keys)?;
        self.call(&mapping)
    }

    pub(super) fn call(&mut self, mapping: &Mapping) -> Checked<Call> {
        let uses = self.uses(mapping);
        let fields = mapping.optional("fields", |item| self.fields(item));
        let names = mapping.optional("as", |item| self.distinct_fields(item));
        let stream = mapping.optional("stream", |item| self.text(item));
        Ok(Call { uses: uses?, fields: fields?, names: names?, stream: stream? })
    }

    fn renames(&mut self, item: Item) -> Checked<Vec<(At<String>, At<String>)>> {
        let entries = item.yaml.entries().ok_or_else(|| self.mismatch(item, "a mapping", "write `{ OLD: NEW }`"))?;
        all(items(entries).map(|entry| Ok((entry.key.span.of(entry.key.to_string()), self.text(entry)?))))
    }

    fn persist(&mut self, item: Item) -> Checked<Action> {
        let mapping = self.mapping(item, &keys::PARTITION_PERSIST)?;
        let state = self.state(&mapping);
        let values = mapping.required("fields").and_then(|item| self.distinct_fields(item));
        let sub_key = mapping.optional("sub-key", |item| self.text(item));
        Ok(Action::Persist { state: state?, values: values?, sub_key: sub_key? })
    }

    pub(super) fn state(&mut self, mapping: &Mapping) -> Checked<StateSpec> {
        let expiry = mapping.or("expiry", None, |item| self.duration(item).map(Some));
        Ok(StateSpec { name: self.name(mapping.required("state")?)?, expiry })
    }

    fn state_read(&mut self, item: Item, keys: &Described) -> Checked<StateRead> {
        let mapping = self.mapping(item, keys)?;
        let key = mapping.optional("fields", |item| self.fields(item));
        let names = mapping.optional("as", |item| self.distinct_fields(item));
        Ok(StateRead { state: self.text(mapping.required("state")?)?, key: key?, names: names? })
    }

    fn join(&mut self, item: Item) -> Checked<JoinSpec> {
        let mapping = self.mapping(item, &keys::JOIN)?;
        let with = mapping.required("with").and_then(|item| self.source(item));
        let by = mapping.required("by").and_then(|item| self.distinct_fields(item));
        let with_by = mapping.optional("with-by", |item| self.distinct_fields(item));
        let kind = mapping.or("kind", JoinKind::Inner, |item| Ok(self.choice(item, &JOIN_KINDS)?.value));
        Ok(JoinSpec { with: with?, by: by?, with_by: with_by?, kind })
    }
}

fn step_names() -> [&'static str; keys::STEPS.len()] {
    keys::STEPS.map(|step| step.name)
}

fn repartitioning(kind: &str) -> Option<Grouping> {
    match kind {
        "shuffle" => Some(Grouping::Shuffle),
        "local-or-shuffle" => Some(Grouping::LocalOrShuffle),
        "broadcast" => Some(Grouping::All),
        "global" => Some(Grouping::Global),
        "batch-global" => Some(Grouping::BatchGlobal),
        _ => None,
    }
}
