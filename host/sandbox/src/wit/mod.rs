//! The types of `wit/`, and the conversions that need no checking.

mod bounded;
pub mod lent;

use arashi_model::{Buffers, Column, Fault, FaultKind, Field, Task, TimeDomain, Timer, shorten};

pub use self::bounded::{Bounded, MAX_TRANSFER_BYTES};
pub use self::generated::{
    arashi::plugin::{host, http, metrics, state, types},
    exports::arashi::plugin::{aggregator, bolt, catalog, sink, spout},
};
use crate::check::MAX_MESSAGE_BYTES;

/// The generated bindings of exports go unused: they demand every interface, and own their arguments.
mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "plugin",
        imports: { "arashi:plugin/state": async | trappable, "arashi:plugin/http": async | trappable, default: trappable },
    });
}

/// The full name of one of our interfaces. Wasmtime matches it with any version 1.
pub fn interface(name: &str) -> String {
    format!("arashi:plugin/{name}@1.0.0")
}

pub fn task(task: &Task, config: &str) -> types::Task {
    let inputs = task.inputs.iter().map(|input| types::Input {
        component: input.component.clone(),
        stream: input.stream.clone(),
        fields: fields(&input.fields),
    });
    let subscribers = task.subscribers.iter().map(|subscriber| types::Subscriber {
        stream: subscriber.stream as u32,
        component: subscriber.component.clone(),
        first_target: subscriber.first_target as u32,
        tasks: subscriber.tasks as u32,
    });
    types::Task {
        topology: task.topology.clone(),
        component: task.component.clone(),
        index: task.index as u32,
        count: task.count as u32,
        config: config.to_owned(),
        inputs: inputs.collect(),
        subscribers: subscribers.collect(),
        key: fields(&task.key),
    }
}

fn fields(fields: &[Field]) -> Vec<types::Field> {
    let convert = |field: &Field| types::Field {
        name: field.name.clone(),
        type_: field.ty.name().to_owned(),
        nullable: field.nullable,
    };
    fields.iter().map(convert).collect()
}

impl From<Column> for types::Column {
    fn from(column: Column) -> Self {
        let Buffers { validity, offsets, data } = column.into_buffers();
        Self { validity, offsets, data }
    }
}

impl From<types::Error> for Fault {
    fn from(error: types::Error) -> Self {
        let kind = match error.kind {
            types::ErrorKind::Invalid => FaultKind::Invalid,
            types::ErrorKind::Retry => FaultKind::Retry,
            types::ErrorKind::Unavailable => FaultKind::Unavailable,
            types::ErrorKind::Fatal => FaultKind::Fatal,
        };
        Self::new(kind, cut(error.message, MAX_MESSAGE_BYTES))
    }
}

/// Shortens a plugin's text, and frees the rest.
pub fn cut(text: String, max_bytes: usize) -> String {
    let mut text = shorten(text, max_bytes);
    text.shrink_to_fit();
    text
}

impl From<Timer> for bolt::Timer {
    fn from(timer: Timer) -> Self {
        let clock = match timer.domain {
            TimeDomain::Processing => bolt::Clock::Processing,
            TimeDomain::Event => bolt::Clock::Event,
        };
        Self { clock, at: timer.at, tag: timer.tag as u32 }
    }
}

impl From<bolt::Timer> for Timer {
    fn from(timer: bolt::Timer) -> Self {
        let domain = match timer.clock {
            bolt::Clock::Processing => TimeDomain::Processing,
            bolt::Clock::Event => TimeDomain::Event,
        };
        Self { domain, at: timer.at, tag: timer.tag.into() }
    }
}
