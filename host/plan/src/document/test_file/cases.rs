//! Reads one test, and ties its names to the topology.

use std::time::Duration;

use arashi_model::{Column, DEFAULT_STREAM, Field, Kind, Node, Type};

use super::{Checks, ExpectedAnswer, ExpectedDeadLetter, MAX_ENTRIES, PushJson, Test, TestInput, TestStep};
use crate::{
    Plan, Recipe,
    document::{
        config::plain_json,
        keys::Keys,
        reader::{Item, Mapping, Reader, items},
    },
    report::{At, Checked, all},
};

/// 2030-01-01T00:00:00Z. Event times up to then are not too far ahead.
const DEFAULT_START: i64 = 1_893_456_000_000_000;

const TEST: Keys = Keys {
    of: "a test",
    required: &["name"],
    optional: &["start", "steps", "inputs", "outputs", "dead-letters", "dropped", "queries", "order"],
};
const STEP: Keys =
    Keys { of: "a step", required: &[], optional: &["inputs", "wait", "outputs", "dead-letters", "queries", "order"] };
const DEAD_LETTER: Keys = Keys { of: "a dead letter", required: &[], optional: &["component", "reason", "values"] };
const QUERY: Keys = Keys { of: "a query", required: &["name", "answer"], optional: &["args"] };

pub struct CaseReader<'a> {
    pub reader: Reader<'a>,
    pub plan: &'a Plan,
    pub push: PushJson,
    /// The `order` of the test that is being read, which is the default for its steps.
    pub is_ordered: bool,
}

impl CaseReader<'_> {
    pub fn test(&mut self, item: Item) -> Checked<Test> {
        let test = self.reader.mapping(item, &TEST)?;
        self.is_ordered = self.order(&test, false);
        let steps = self.each(&test, "steps", Self::step);
        let (inputs, checks) = (self.inputs(&test), self.checks(&test, self.is_ordered));
        let mut steps = steps?;
        steps.push(TestStep { inputs: inputs?, ..TestStep::default() });
        Ok(Test {
            name: self.reader.text(test.required("name")?)?.value,
            line: item.yaml.span.line,
            start: test.or("start", DEFAULT_START, |item| self.timestamp(item)),
            dropped: test.or("dropped", 0, |item| self.reader.count(item, 0..=1_000_000_000)) as u64,
            steps,
            checks: checks?,
        })
    }

    fn step(&mut self, item: Item) -> Checked<TestStep> {
        let step = self.reader.mapping(item, &STEP)?;
        let wait = step.or("wait", Duration::ZERO, |item| self.reader.duration(item));
        let is_ordered = self.order(&step, self.is_ordered);
        let (inputs, checks) = (self.inputs(&step), self.checks(&step, is_ordered));
        Ok(TestStep { inputs: inputs?, wait, checks: checks? })
    }

    fn inputs(&mut self, mapping: &Mapping) -> Checked<Vec<TestInput>> {
        self.by_name(mapping, "inputs", |this, item| {
            let (spout, stream) = item.key.split_once('/').unwrap_or((item.key.value, DEFAULT_STREAM));
            let node = this.component(item.key.span.of(spout), Kind::Spout)?;
            let streams = &this.plan.graph.nodes[node].streams;
            let names = streams.iter().map(|stream| stream.name.as_str());
            let index = this.find(item.key.span.of(stream), &format!("`{spout}`"), "stream", names)?;
            if streams[index].direct {
                let message = format!("the stream `{stream}` is direct, and listed rows name no task");
                return Err(this.reader.problems.add(item.key.span, message, "leave the spout out, so that it runs"));
            }
            Ok(TestInput { node, stream: index, batch: this.whole_rows(item, &streams[index].fields)? })
        })
    }

    fn order(&mut self, mapping: &Mapping, default: bool) -> bool {
        let orders = [("any", false), ("as-listed", true)];
        mapping.or("order", default, |item| Ok(self.reader.choice(item, &orders)?.value))
    }

    fn checks(&mut self, mapping: &Mapping, is_ordered: bool) -> Checked<Checks> {
        let outputs = self.by_name(mapping, "outputs", |this, item| {
            let node = this.component(item.key, Kind::Sink)?;
            let mut fields: Vec<Field> = Vec::new();
            for field in this.plan.graph.nodes[node].inputs.iter().flat_map(|input| &input.fields) {
                fields.extend(fields.iter().all(|known| known.name != field.name).then(|| field.clone()));
            }
            Ok((node, this.expected_rows(item, &fields)?))
        });
        let dead_letters = self.each(mapping, "dead-letters", Self::dead_letter);
        let answers = self.each(mapping, "queries", Self::answer);
        Ok(Checks {
            is_ordered,
            outputs: outputs?,
            dead_letters: mapping.get("dead-letters").and(Some(dead_letters?)),
            answers: answers?,
        })
    }

    fn dead_letter(&mut self, item: Item) -> Checked<ExpectedDeadLetter> {
        let letter = self.reader.mapping(item, &DEAD_LETTER)?;
        let values = self.by_name(&letter, "values", |_, item| Ok((item.key.to_string(), plain_json(item.yaml)?)));
        let [component, reason] =
            ["component", "reason"].map(|key| letter.optional(key, |item| self.reader.any_text(item)));
        Ok(ExpectedDeadLetter { component: component?, reason: reason?, values: values?.into_iter().collect() })
    }

    fn answer(&mut self, item: Item) -> Checked<ExpectedAnswer> {
        let (asked, queries) = (self.reader.mapping(item, &QUERY)?, &self.plan.queries);
        let name = self.reader.text(asked.required("name")?)?;
        let index = self.find(name.as_deref(), "the topology", "query", queries.iter().map(|it| it.name.as_str()))?;
        Ok(ExpectedAnswer {
            query: name.value,
            arguments: asked.optional("args", |item| self.reader.any_text(item))?.unwrap_or_default(),
            rows: self.expected_rows(asked.required("answer")?, &queries[index].answer.fields)?,
        })
    }

    fn timestamp(&mut self, item: Item) -> Checked<i64> {
        let mut column = Column::new(Type::Timestamp);
        self.cell(&mut column, &Field::new(item.key.value, Type::Timestamp), Some(item.yaml), item.yaml.span)?;
        Ok(column.int(0).unwrap_or_default())
    }

    fn component(&mut self, name: At<&str>, kind: Kind) -> Checked<usize> {
        let is_of_kind = |node: &Node<Recipe>| matches!(&node.body, Recipe::Export(it) if it.description.kind == kind);
        let nodes = Vec::from_iter(self.plan.graph.nodes.iter().enumerate().filter(|(_, node)| is_of_kind(node)));
        let found = self.find(name, "the topology", kind.name(), nodes.iter().map(|(_, node)| node.name.as_str()))?;
        Ok(nodes[found].0)
    }

    pub fn find<'n>(
        &mut self,
        name: At<&str>,
        owner: &str,
        noun: &str,
        known: impl Iterator<Item = &'n str> + Clone,
    ) -> Checked<usize> {
        known.clone().position(|known| known == name.value).ok_or_else(|| {
            self.reader.problems.unknown(name, format!("{owner} has no {noun} `{name}`"), "the choices", known)
        })
    }

    fn each<T>(&mut self, mapping: &Mapping, key: &str, read: fn(&mut Self, Item) -> Checked<T>) -> Checked<Vec<T>> {
        let list = mapping.optional(key, |item| self.reader.list(item, MAX_ENTRIES))?;
        all(list.into_iter().flatten().map(|item| read(self, item)))
    }

    fn by_name<T>(&mut self, mapping: &Mapping, key: &str, read: fn(&mut Self, Item) -> Checked<T>) -> Checked<Vec<T>> {
        let Some(item) = mapping.get(key) else { return Ok(Vec::new()) };
        let help = "give each entry as `NAME: ...`, with no `-` in front";
        let entries = item.yaml.entries().ok_or_else(|| self.reader.mismatch(item, "a mapping", help))?;
        all(items(entries).map(|item| read(self, item)))
    }
}
