//! A plan in words, kept with its revision so that two can be compared without running any plugin.

use std::collections::{BTreeMap, BTreeSet};

use arashi_model::{Grouping, Input, Limits, Node, Settings, key, shorten};
use arashi_plan::{Described, Plan, Recipe};
use bytesize::ByteSize;
use humantime::format_duration;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    migration::{Shape, is_hidden},
    wording,
};
use crate::{
    api::{Change, ChangeKind},
    tenants::Tenant,
};

const MAX_VALUE_BYTES: usize = 200;
/// Past so many, each further config is one entry.
const MAX_CONFIG_KEYS: usize = 1024;
const SHOWN_HASH_DIGITS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outline(BTreeMap<ChangeKind, BTreeMap<String, String>>);

impl Outline {
    /// It holds none of the tenant's secrets.
    pub fn new(plan: &Plan, plugins: &BTreeMap<String, String>, tenant: &Tenant) -> Self {
        let mut writer = Writer { outline: Self::default(), tenant };
        for (name, hash) in plugins {
            writer.add(ChangeKind::Plugin, name, hash.get(..SHOWN_HASH_DIGITS).unwrap_or(hash));
        }
        writer.settings(&plan.graph.settings);
        plan.graph.nodes.iter().for_each(|node| writer.node(node, &plan.graph.nodes));
        for query in &plan.queries {
            let step = |node: &Node<Recipe>| match &node.body {
                Recipe::Step(step) => wording::step(step),
                _ => node.name.clone(),
            };
            let steps: Vec<_> = query.nodes.iter().skip(1).map(step).collect();
            let fields: Vec<_> = query.answer.fields.iter().map(|field| field.name.as_str()).collect();
            writer.add(ChangeKind::Query, &query.name, &format!("{} -> ({})", steps.join(", "), fields.join(", ")));
        }
        writer.outline
    }

    pub fn changes_to(&self, new: &Self) -> Vec<Change> {
        let entries = self.0.iter().chain(&new.0);
        let keys: BTreeSet<_> = entries.flat_map(|(kind, named)| named.keys().map(|name| (*kind, name))).collect();
        let changes = keys.into_iter().map(|(kind, name)| {
            let [from, to] = [self, new].map(|outline| outline.0.get(&kind)?.get(name).cloned());
            Change { kind, name: name.clone(), from, to }
        });
        changes.filter(|change| change.from != change.to).collect()
    }
}

struct Writer<'a> {
    outline: Outline,
    tenant: &'a Tenant,
}

impl Writer<'_> {
    fn add(&mut self, kind: ChangeKind, name: &str, value: &str) {
        let mut value = self.tenant.redact(value);
        if value.len() > MAX_VALUE_BYTES {
            // So that a change past the cut still shows.
            let digest = key::hash(value.as_bytes()) as u32;
            value = format!("{} #{digest:08x}", shorten(value, MAX_VALUE_BYTES));
        }
        let name = shorten(self.tenant.redact(name), MAX_VALUE_BYTES * 2);
        self.outline.0.entry(kind).or_default().insert(name, value);
    }

    fn settings(&mut self, settings: &Settings) {
        let settings = [
            ("guarantee", settings.guarantee.name().to_owned()),
            ("max-attempts", settings.max_attempts.to_string()),
            ("timeout", format_duration(settings.timeout).to_string()),
            ("max-pending", settings.max_pending.to_string()),
            ("commit-interval", format_duration(settings.commit_interval).to_string()),
            ("dead-letter-streak", settings.dead_letter_streak.to_string()),
            ("queue-size", ByteSize(settings.queue_bytes as u64).to_string()),
            ("state-cache-size", ByteSize(settings.state_cache_bytes as u64).to_string()),
        ];
        settings.iter().for_each(|(name, value)| self.add(ChangeKind::Setting, name, value));
    }

    fn node(&mut self, node: &Node<Recipe>, nodes: &[Node<Recipe>]) {
        let name = &node.name;
        let exports = exports(&node.body);
        let used = exports.iter().map(|described| described.export.to_string()).collect::<Vec<_>>().join(", ");
        let step = if let Recipe::Step(step) = &node.body { wording::step(step) } else { String::new() };
        let parts: Vec<_> = [step, used].into_iter().filter(|part| !part.is_empty()).collect();
        self.add(ChangeKind::Component, name, &parts.join(", with "));
        self.add(ChangeKind::Parallelism, name, &node.parallelism.to_string());
        for (index, described) in exports.iter().enumerate() {
            self.config(&if index == 0 { name.clone() } else { format!("{name}[{index}]") }, described);
        }
        if let Some(tick) = node.tick {
            self.add(ChangeKind::Setting, &format!("{name}.tick"), &format_duration(tick).to_string());
        }
        if let Some(time) = &node.event_time {
            let lateness = format!("with a lateness of {}", format_duration(time.lateness));
            self.add(ChangeKind::Setting, &format!("{name}.event-time"), &lateness);
        }
        for input in &node.inputs {
            let from = &nodes[input.from];
            let edge = format!("{}:{} -> {name}", from.name, from.streams[input.stream].name);
            self.add(ChangeKind::Wiring, &edge, &grouping(input, from));
        }
        if let Some(keyed) = &node.keyed {
            for state in keyed.states.iter().filter(|state| !is_hidden(&state.name)) {
                let expiry = state.expiry.map(|expiry| format!(", expiring after {}", format_duration(expiry)));
                let shape = format!("{}{}", Shape::declared(keyed, state), expiry.unwrap_or_default());
                self.add(ChangeKind::State, &state.name, &shape);
            }
        }
    }

    fn config(&mut self, name: &str, Described { export, .. }: &Described) {
        let written = self.outline.0.get(&ChangeKind::Config).map_or(0, BTreeMap::len);
        match export.config.as_object().filter(|keys| written + keys.len() <= MAX_CONFIG_KEYS) {
            Some(keys) => {
                for (key, value) in keys {
                    self.add(ChangeKind::Config, &format!("{name}.{key}"), &self.redacted(value).to_string());
                }
            }
            None => self.add(ChangeKind::Config, name, &self.redacted(&export.config).to_string()),
        }
        let (Limits { memory_bytes, call_time, wait_time, concurrency }, usual) = (export.limits, Limits::default());
        if (memory_bytes, call_time) != (usual.memory_bytes, usual.call_time) {
            let limits = format!("{}, {}", ByteSize(memory_bytes as u64), format_duration(call_time));
            self.add(ChangeKind::Setting, &format!("{name}.limits"), &limits);
        }
        if wait_time != usual.wait_time {
            self.add(ChangeKind::Setting, &format!("{name}.wait-time"), &format_duration(wait_time).to_string());
        }
        if concurrency != usual.concurrency {
            self.add(ChangeKind::Setting, &format!("{name}.concurrency"), &concurrency.to_string());
        }
        if let Some(plugin) = export.plugin.as_ref().filter(|_| !export.requests.is_empty()) {
            let requests = export.requests.iter().map(|request| match request {
                arashi_plan::Request::Host(host) => host.clone(),
                arashi_plan::Request::Folder { seen_at, path } => format!("{} as {seen_at}", path.display()),
            });
            self.add(ChangeKind::Setting, &format!("{plugin}.reaches"), &Vec::from_iter(requests).join(", "));
        }
    }

    /// Before it is JSON, whose escapes would disguise a secret.
    fn redacted(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.tenant.redact(text).into(),
            Value::Array(items) => items.iter().map(|item| self.redacted(item)).collect(),
            Value::Object(entries) => entries.iter().map(|(key, item)| (key.clone(), self.redacted(item))).collect(),
            other => other.clone(),
        }
    }
}

fn exports(recipe: &Recipe) -> Vec<Described> {
    let mut exports = Vec::new();
    match recipe {
        Recipe::Export(described) => exports.push(described.clone()),
        Recipe::Step(step) => {
            let Ok(_) = step.clone().try_map(|described, _| {
                exports.push(described);
                Ok::<_, std::convert::Infallible>(())
            });
        }
        Recipe::Arguments => {}
    }
    exports
}

fn grouping(input: &Input, from: &Node<Recipe>) -> String {
    let fields = &from.streams[input.stream].fields;
    let by = |key: &[usize]| key.iter().map(|&field| fields[field].name.as_str()).collect::<Vec<_>>().join(", ");
    match &input.grouping {
        Grouping::Fields(key) => format!("fields by ({})", by(key)),
        Grouping::PartialKey(key) => format!("partial-key by ({})", by(key)),
        Grouping::LocalOrShuffle => "local-or-shuffle".to_owned(),
        Grouping::BatchGlobal => "batch-global".to_owned(),
        one_word => format!("{one_word:?}").to_lowercase(),
    }
}
