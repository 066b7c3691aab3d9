//! Spouts and bolts, and the parts that they share with pipelines.

use std::time::Duration;

use arashi_model::{EventTime, Limits};
use bytesize::ByteSize;

use super::{
    config::Config,
    keys::{self, Described},
    pipeline::Source,
    reader::{Fields, Item, Mapping, Reader},
    window::Window,
};
use crate::report::{At, Checked, Reported, Span};

pub const MAX_INPUTS: usize = 64;

pub struct Component {
    pub name: At<String>,
    pub is_spout: bool,
    pub uses: Checked<Use>,
    pub parallelism: At<usize>,
    pub inputs: Vec<Checked<InputSpec>>,
    pub tick: Option<At<Duration>>,
    pub window: Checked<Option<At<Window>>>,
    pub event_time: Checked<Option<EventTimeSpec>>,
}

/// `use`, with its `config` and `limits`.
pub struct Use {
    pub name: At<String>,
    pub config: Checked<Config>,
    pub limits: Option<At<Limits>>,
    pub concurrency: Option<At<usize>>,
}

pub struct InputSpec {
    pub source: Source,
    /// With its `by`, which only the groupings with a key have.
    pub grouping: Checked<At<(GroupingKind, Option<Fields>)>>,
    pub fields: Checked<Option<Fields>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GroupingKind {
    Shuffle,
    Fields,
    All,
    Global,
    None,
    Direct,
    LocalOrShuffle,
    PartialKey,
}

pub const GROUPINGS: [(&str, GroupingKind); 8] = [
    ("shuffle", GroupingKind::Shuffle),
    ("fields", GroupingKind::Fields),
    ("all", GroupingKind::All),
    ("global", GroupingKind::Global),
    ("none", GroupingKind::None),
    ("direct", GroupingKind::Direct),
    ("local-or-shuffle", GroupingKind::LocalOrShuffle),
    ("partial-key", GroupingKind::PartialKey),
];

pub struct EventTimeSpec {
    pub field: At<String>,
    /// With no `fields` yet.
    pub rules: EventTime,
}

impl Reader<'_> {
    pub(super) fn spout(&mut self, item: Item) -> Component {
        self.component(item, &keys::SPOUT, true)
    }

    pub(super) fn bolt(&mut self, item: Item) -> Component {
        self.component(item, &keys::BOLT, false)
    }

    fn component(&mut self, item: Item, keys: &Described, is_spout: bool) -> Component {
        self.parts += 1;
        let mut component = Component {
            name: item.key.span.of(item.key.to_string()),
            is_spout,
            uses: Err(Reported),
            parallelism: item.key.span.of(1),
            inputs: Vec::new(),
            tick: None,
            window: Ok(None),
            event_time: Ok(None),
        };
        let Ok(mapping) = self.mapping(item, keys) else { return component };
        component.uses = self.uses(&mapping);
        component.parallelism = self.parallelism(&mapping, item.key.span);
        component.tick = mapping.or("tick", None, |item| Ok(Some(item.key.span.of(self.duration(item)?))));
        component.window = mapping.optional("window", |item| self.window(item));
        component.event_time = mapping.optional("event-time", |item| self.event_time(item));
        if !is_spout {
            component.inputs = match mapping.required("inputs").and_then(|item| self.nonempty_list(item, MAX_INPUTS)) {
                Ok(inputs) => inputs.into_iter().map(|item| self.input(item)).collect(),
                Err(reported) => vec![Err(reported)],
            };
        }
        component
    }

    pub(super) fn parallelism(&mut self, mapping: &Mapping, owner: Span) -> At<usize> {
        mapping.or("parallelism", owner.of(1), |item| Ok(item.yaml.span.of(self.count(item, keys::TASKS)?)))
    }

    pub(super) fn uses(&mut self, mapping: &Mapping) -> Checked<Use> {
        let limits = mapping.or("limits", None, |item| Ok(Some(item.key.span.of(self.limits(item)?))));
        let concurrency =
            mapping.or("concurrency", None, |item| Ok(Some(item.key.span.of(self.count(item, keys::INSTANCES)?))));
        let name = self.text(mapping.required("use")?)?;
        let config = match mapping.get("config").filter(|item| !item.yaml.is_null()) {
            None => Ok(Config { yaml: None, span: name.span }),
            Some(item) if item.yaml.entries().is_none() => Err(self.mismatch(item, "a mapping", "")),
            Some(item) => Ok(Config { yaml: Some(item.yaml.clone()), span: item.key.span }),
        };
        Ok(Use { name, config, limits, concurrency })
    }

    fn limits(&mut self, item: Item) -> Checked<Limits> {
        let mapping = self.mapping(item, &keys::LIMITS)?;
        let default = Limits::default();
        Ok(Limits {
            memory_bytes: mapping
                .or("memory", default.memory_bytes, |item| self.size(item, ByteSize::mib(1)..=ByteSize::gib(4))),
            call_time: mapping.or("call-time", default.call_time, |item| self.deadline(item)),
            wait_time: mapping.or("wait-time", default.wait_time, |item| self.deadline(item)),
            ..default
        })
    }

    fn input(&mut self, item: Item) -> Checked<InputSpec> {
        if item.yaml.entries().is_none() {
            return Err(self.mismatch(item, "a list of mappings", "write each input as `{ from: NAME }`"));
        }
        let mapping = self.mapping(item, &keys::INPUT)?;
        self.parts += 1;
        let fields = mapping.optional("fields", |item| self.fields(item));
        let grouping = self.grouping(&mapping);
        Ok(InputSpec { source: self.source_in(&mapping)?, grouping, fields })
    }

    fn grouping(&mut self, input: &Mapping) -> Checked<At<(GroupingKind, Option<Fields>)>> {
        let by = input.optional("by", |item| self.distinct_fields(item));
        let kind = input.optional("grouping", |item| self.choice(item, &GROUPINGS))?;
        let kind = kind.unwrap_or(input.required("from")?.yaml.span.of(GroupingKind::Shuffle));
        match (kind.value, by?) {
            (GroupingKind::Fields, None) => {
                let help = "name the key with `by: [FIELD]`; `fields:` only picks what the bolt reads";
                Err(self.problems.add(kind.span, "a fields grouping needs `by`", help))
            }
            (GroupingKind::Fields | GroupingKind::PartialKey, by) | (_, by @ None) => {
                Ok(kind.span.of((kind.value, by)))
            }
            (_, Some(by)) => {
                let message = "`by` is only for the groupings `fields` and `partial-key`";
                Err(self.problems.add(by.span, message, "write `grouping: fields`, or remove `by`"))
            }
        }
    }

    pub(super) fn event_time(&mut self, item: Item) -> Checked<EventTimeSpec> {
        self.has_event_time = true;
        let mapping = self.mapping(item, &keys::EVENT_TIME)?;
        let rules = EventTime {
            fields: Vec::new(),
            lateness: mapping.or("lateness", Duration::ZERO, |item| self.duration_from(item, Duration::ZERO)),
            idle_timeout: mapping.or("idle-timeout", None, |item| self.duration(item).map(Some)),
            max_ahead: mapping.or("max-ahead", EventTime::DEFAULT_MAX_AHEAD, |item| self.duration(item)),
        };
        Ok(EventTimeSpec { field: self.text(mapping.required("field")?)?, rules })
    }
}
