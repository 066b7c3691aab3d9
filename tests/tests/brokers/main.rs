//! The Kafka and NATS JetStream connectors, against real servers.

mod config;
mod endurance;
mod kafka_in;
mod kafka_logins;
mod kafka_out;
mod lag;
mod nats_in;
mod nats_logins;
mod nats_out;
mod outages;

use std::{fs, ops::Range, path::Path};

use arashi_tests::{Invocation, Scratch, Value, json};

/// A topology of one spout, `in`, and one sink, `out`. JSON is YAML.
fn pipe(spout: (&str, Value), sink: (&str, Value)) -> Value {
    json!({
        "name": "pipe",
        "spouts": { "in": { "use": spout.0, "config": spout.1 } },
        "bolts": { "out": { "use": sink.0, "config": sink.1, "inputs": [{ "from": "in" }] } },
    })
}

fn run(dir: &Scratch, topology: &Value) -> Invocation {
    dir.run(&topology.to_string()).dead_letters()
}

/// `base`, with the keys of `more` added.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn numbers(range: Range<u32>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

fn pem(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

/// Every number below `count` is there once.
#[track_caller]
fn assert_each_once(found: impl IntoIterator<Item = usize>, count: usize) {
    let mut times = vec![0_u32; count];
    found.into_iter().for_each(|number| times[number] += 1);
    let wrong: Vec<_> = times.iter().enumerate().filter(|(_, times)| **times != 1).collect();
    assert!(wrong.is_empty(), "{} numbers are not there once: {:?}", wrong.len(), &wrong[..wrong.len().min(10)]);
}
