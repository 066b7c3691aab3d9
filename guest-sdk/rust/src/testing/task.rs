//! The place that an export would have in a topology.

use std::{collections::BTreeMap, rc::Rc};

use serde::Serialize;

use super::{
    Host, TestAggregator, TestBolt, TestSink, TestSpout, Tuples,
    store::Store,
    table::{Record, project, record, records},
};
use crate::{
    Bolt, Error, Field, Result, Sink, Spout, Tuple, WindowBolt,
    export::{Entry, Instance},
    kinds::{AsBolt, AsSink, AsSpout, AsWindowBolt, Driver, Export, Runtime},
    wit::{catalog, spout, types},
};

/// A task being put together, from [`Host::task`]. The methods that name an export run its `new` and `open`.
#[must_use = "end with `bolt`, `window_bolt`, `spout`, `sink` or `aggregator`"]
pub struct TestTask {
    host: Host,
    task: types::Task,
    key: Vec<String>,
    /// The stream, name and tasks of each.
    subscribers: Vec<(String, String, usize)>,
}

impl TestTask {
    pub(super) fn new(host: Host) -> Self {
        let task = types::Task {
            topology: "test".into(),
            component: "tested".into(),
            index: 0,
            count: 1,
            config: "{}".into(),
            inputs: Vec::new(),
            subscribers: Vec::new(),
            key: Vec::new(),
        };
        Self { host, task, key: Vec::new(), subscribers: Vec::new() }
    }

    /// Sets the component's `config`.
    pub fn config(mut self, config: impl Serialize) -> Self {
        self.task.config = serde_json::to_string(&config).expect("a config can be written as JSON");
        self
    }

    /// Makes it task `index` of `count`, where the default is 0 of 1.
    pub fn index(mut self, index: usize, count: usize) -> Self {
        (self.task.index, self.task.count) = (index as u32, count as u32);
        self
    }

    /// Adds an input with `T`'s fields. With none there is one, called `input`, with the fields that the export reads.
    pub fn input<T: Tuple<'static>>(mut self, component: &str) -> Self {
        self.task.inputs.push(input(component, Field::to_wit(T::FIELDS)));
        self
    }

    /// Keys its state by these of the fields that it reads, as `by:` does for a bolt that declares no key.
    pub fn group_by(self, fields: &[&str]) -> Self {
        Self { key: fields.iter().map(|&name| name.to_owned()).collect(), ..self }
    }

    /// Adds a component that reads a direct stream.
    pub fn subscriber(mut self, stream: &str, component: &str, tasks: usize) -> Self {
        self.subscribers.push((stream.to_owned(), component.to_owned(), tasks));
        self
    }

    /// Opens a bolt.
    pub fn bolt<B: Bolt>(self) -> Result<TestBolt> {
        self.open(Entry::of::<B, AsBolt<B>>("tested")).map(TestBolt::new)
    }

    /// Opens a bolt that takes [windows](TestBolt::window).
    pub fn window_bolt<B: WindowBolt>(self) -> Result<TestBolt> {
        self.open(Entry::of::<B, AsWindowBolt<B>>("tested")).map(TestBolt::new)
    }

    /// Opens a spout at the start of its partitions.
    pub fn spout<S: Spout>(self) -> Result<TestSpout> {
        self.open(Entry::of::<S, AsSpout<S>>("tested")).map(TestSpout::new)
    }

    /// Opens a sink.
    pub fn sink<S: Sink>(self) -> Result<TestSink> {
        self.open(Entry::of::<S, AsSink<S>>("tested")).map(TestSink::new)
    }

    /// Opens a combiner, reducer or general aggregator, as `aggregator::<Sum, _>()`.
    pub fn aggregator<A: Export<Trait>, Trait>(self) -> Result<TestAggregator> {
        assert!(A::KIND == "aggregator", "`{}` is a {}, not an aggregator", std::any::type_name::<A>(), A::KIND);
        self.open(Entry::of::<A, Trait>("tested")).map(TestAggregator::new)
    }

    fn open(self, entry: Entry) -> Result<Opened> {
        let Self { host, mut task, key, subscribers } = self;
        host.enter();
        let description = entry.start(&task.config)?.1.description;
        if let Some(reads) = &description.reads {
            task.inputs.extend(task.inputs.is_empty().then(|| input("input", Vec::new())));
            task.inputs.iter_mut().for_each(|input| input.fields.clone_from(reads));
        }
        let fields = task.inputs.first().map_or(&[][..], |input| &input.fields);
        let find = |name: &String| {
            let field = fields.iter().find(|field| field.name == *name);
            field.unwrap_or_else(|| panic!("the test groups by `{name}`, which the plugin does not read")).clone()
        };
        task.key = match &description.key {
            Some(declared) => declared.iter().map(|&index| fields[index as usize].clone()).collect(),
            None => key.iter().map(find).collect(),
        };
        for (stream, component, tasks) in subscribers {
            let stream = stream_index(&description, &stream);
            let first_target = task.subscribers.iter().filter(|it| it.stream == stream).map(|it| it.tasks).sum();
            task.subscribers.push(types::Subscriber { stream, component, first_target, tasks: tasks as u32 });
        }
        let store = Rc::new(Store::new(&description));
        store.enter();
        let (instance, _) = entry.open(task.clone(), &[])?;
        Ok(Opened { host, store, description, entry, task, instance, emitted: BTreeMap::new() })
    }
}

fn input(component: &str, fields: Vec<types::Field>) -> types::Input {
    types::Input { component: component.to_owned(), stream: "default".into(), fields }
}

#[track_caller]
fn stream_index(description: &catalog::Description, name: &str) -> u32 {
    let index = description.streams.iter().position(|stream| stream.name == name);
    index.unwrap_or_else(|| panic!("the plugin has no stream called `{name}`")) as u32
}

/// An export of any kind, and what the host keeps for it.
pub(super) struct Opened {
    pub host: Host,
    pub store: Rc<Store>,
    pub description: catalog::Description,
    entry: Entry,
    task: types::Task,
    instance: Instance,
    /// By stream, the tuples that the test has yet to take, and their targets.
    emitted: BTreeMap<u32, (Vec<Record>, Vec<u32>)>,
}

impl Opened {
    pub fn task(&self) -> &crate::Task {
        &self.instance.1.task
    }

    pub fn call<T>(&mut self, call: impl FnOnce(&mut Driver, &Runtime) -> T) -> T {
        self.host.enter();
        self.store.enter();
        let (driver, runtime) = &mut self.instance;
        let outcome = call(driver, runtime);
        runtime.wiring.report_metrics();
        outcome
    }

    pub fn restart(&mut self, positions: &[spout::Position]) -> Result {
        self.host.enter();
        self.store.enter();
        (self.instance, _) = self.entry.open(self.task.clone(), positions)?;
        Ok(())
    }

    /// The fields that arrive on an input.
    #[track_caller]
    pub fn fields(&self, input: usize) -> &[Field] {
        let input = self.task().inputs.get(input);
        &input.expect("an export that reads a `Row` needs `TestTask::input`").fields
    }

    /// What the export reads of some tuples.
    #[track_caller]
    pub fn read<'a, T: Tuple<'a>>(&self, input: usize, tuples: impl IntoIterator<Item = T>) -> Vec<Record> {
        let fields = self.fields(input);
        tuples.into_iter().map(|tuple| project(T::FIELDS, &record(&tuple), fields)).collect()
    }

    pub fn keep(&mut self, stream: u32, tuples: &types::Batch, targets: &[u32]) {
        let tuples = records(&self.stream_fields(stream), tuples);
        let kept = self.emitted.entry(stream).or_default();
        kept.0.extend(tuples);
        kept.1.extend(targets);
    }

    #[track_caller]
    pub fn take(&mut self, stream: &str) -> Tuples {
        let stream = stream_index(&self.description, stream);
        let (records, targets) = self.emitted.remove(&stream).unwrap_or_default();
        let receiver = |target: u32| {
            let subscriber =
                self.task.subscribers.iter().rfind(|it| it.stream == stream && it.first_target <= target)?;
            Some((subscriber.component.clone(), (target - subscriber.first_target) as usize))
        };
        Tuples::new(self.stream_fields(stream), &records, targets.into_iter().filter_map(receiver).collect())
    }

    pub fn stream_fields(&self, stream: u32) -> Vec<Field> {
        Field::from_wit(self.description.streams[stream as usize].fields.clone())
    }
}

/// What became of each item that a call consumed.
pub(super) fn outcomes(consumed: u32, failures: Vec<types::RowError>) -> Vec<Result> {
    let mut outcomes = vec![Ok(()); consumed as usize];
    for types::RowError { row, error } in failures {
        outcomes[row as usize] = Err(Error::from_wit(error));
    }
    outcomes
}
