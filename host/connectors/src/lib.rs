//! The built-in spouts and sinks.
//!
//! Configuring one checks its config and describes it, with no I/O: files are touched only when the
//! engine opens a task. A connector moves bytes, and leaves their meaning to the formats, which all share.

mod authority;
mod broker;
mod config;
mod discard;
mod file;
mod fixed_batch;
mod format;
mod http_sink;
mod http_spout;
mod kafka;
mod link;
mod log_sink;
mod login;
mod nats;
mod pipe;
mod position;
mod postgres;
mod progress;
mod redis;
mod remote;
mod stdin;
mod stdout;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arashi_model::{
    Body, ConfigProblem, DEFAULT_STREAM, Description, Features, Field, Kind, OperatorFactory, SourceFactory, Stream,
};

pub use crate::authority::{Access, Authority, Grants, MAX_OPEN_FILES};
pub use crate::http_spout::{BadRecord, Inlet, Receipt, Refusal, Upload};
use crate::{config::Config, file::Location, format::OutputFormat};

/// A kind of spout or sink, as `use:` names it.
pub struct Builtin {
    pub kind: Kind,
    pub name: &'static str,
    /// The config keys that hold a path or a list of paths. The caller makes those absolute.
    pub path_keys: &'static [&'static str],
    /// Gives `None` only after noting a problem.
    build: fn(&mut Config<'_>) -> Option<Connector>,
}

pub fn builtins() -> &'static [Builtin] {
    &[
        Builtin { kind: Kind::Spout, name: "stdin", path_keys: &[], build: stdin::configure },
        Builtin { kind: Kind::Spout, name: "file", path_keys: &["path"], build: file::spout::configure },
        Builtin { kind: Kind::Spout, name: "fixed-batch", path_keys: &[], build: fixed_batch::configure },
        Builtin { kind: Kind::Spout, name: "http", path_keys: &[], build: http_spout::configure },
        Builtin { kind: Kind::Spout, name: "kafka", path_keys: &[], build: kafka::spout::configure },
        Builtin { kind: Kind::Spout, name: "nats", path_keys: &[], build: nats::spout::configure },
        Builtin { kind: Kind::Sink, name: "stdout", path_keys: &[], build: stdout::configure },
        Builtin { kind: Kind::Sink, name: "file", path_keys: &["path"], build: file::sink::configure },
        Builtin { kind: Kind::Sink, name: "kafka", path_keys: &[], build: kafka::sink::configure },
        Builtin { kind: Kind::Sink, name: "nats", path_keys: &[], build: nats::sink::configure },
        Builtin { kind: Kind::Sink, name: "postgres", path_keys: &[], build: postgres::configure },
        Builtin { kind: Kind::Sink, name: "redis", path_keys: &[], build: redis::configure },
        Builtin { kind: Kind::Sink, name: "http", path_keys: &[], build: http_sink::configure },
        Builtin { kind: Kind::Sink, name: "discard", path_keys: &[], build: discard::configure },
    ]
}

pub fn find(kind: Kind, name: &str) -> Option<&'static Builtin> {
    builtins().iter().find(|builtin| builtin.kind == kind && builtin.name == name)
}

/// Adds one JSON text, or a missing value, to the column of `field`, as JSON Lines would be read.
pub fn push_json(column: &mut arashi_model::Column, field: &Field, json: Option<&str>) -> Result<(), String> {
    format::Declared::plain(field.clone()).push_json(column, json)
}

impl Builtin {
    /// `config` is an object, or null for none. The error has every problem with it.
    pub fn configure(
        &self,
        config: &serde_json::Value,
        authority: &Authority,
    ) -> Result<Connector, Vec<ConfigProblem>> {
        let mut config = Config::new(config, authority);
        let connector = (self.build)(&mut config);
        let (locations, refusals) = (std::mem::take(&mut config.locations), std::mem::take(&mut config.refusals));
        let problems = config.into_problems(self.name);
        let connector = connector.filter(|_| problems.is_empty());
        connector.map(|connector| Connector { locations, refusals, ..connector }).ok_or(problems)
    }
}

type InputCheck = Arc<dyn Fn(&[Field]) -> Result<(), String> + Send + Sync>;

/// A configured spout or sink.
#[derive(Clone)]
pub struct Connector {
    pub description: Description,
    pub body: Body,
    input_check: Option<InputCheck>,
    locations: Vec<(Vec<String>, Location)>,
    /// The hosts that it was not granted.
    refusals: Vec<ConfigProblem>,
}

impl Connector {
    fn spout(fields: Vec<Field>, features: Features, factory: impl SourceFactory + 'static) -> Self {
        let streams = vec![Stream::new(DEFAULT_STREAM, fields)];
        let description = Description { streams, features, ..Description::new(Kind::Spout) };
        Self {
            description,
            body: Body::Source(Arc::new(factory)),
            input_check: None,
            locations: Vec::new(),
            refusals: Vec::new(),
        }
    }

    fn sink(writes: Option<OutputFormat>, features: Features, factory: impl OperatorFactory + 'static) -> Self {
        let description = Description { features, ..Description::new(Kind::Sink) };
        let input_check = writes.map(|format| Arc::new(move |fields: &[Field]| format.check(fields)) as InputCheck);
        Self {
            description,
            body: Body::Sink(Arc::new(factory)),
            input_check,
            locations: Vec::new(),
            refusals: Vec::new(),
        }
    }

    /// For a sink that asks more of its inputs than a format does.
    fn checking(self, check: impl Fn(&[Field]) -> Result<(), String> + Send + Sync + 'static) -> Self {
        Self { input_check: Some(Arc::new(check)), ..self }
    }

    /// Lists what it asks for and was not granted. Blocks. Opening a task checks again.
    pub fn check_grants(&self) -> Vec<ConfigProblem> {
        let refusal = |(path, location): &(Vec<String>, Location)| {
            location.real_path().err().map(|message| ConfigProblem { path: path.clone(), message })
        };
        self.locations.iter().filter_map(refusal).chain(self.refusals.iter().cloned()).collect()
    }

    /// Says why this sink cannot write an input that has these fields, if it cannot.
    pub fn check_input(&self, fields: &[Field]) -> Result<(), String> {
        self.input_check.as_ref().map_or(Ok(()), |check| check(fields))
    }
}
