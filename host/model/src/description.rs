//! What a spout, bolt, aggregator or sink says of itself, given its config.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Field, Stream, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Spout,
    Bolt,
    Aggregator,
    Sink,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Spout, Self::Bolt, Self::Aggregator, Self::Sink];

    pub fn name(self) -> &'static str {
        match self {
            Self::Spout => "spout",
            Self::Bolt => "bolt",
            Self::Aggregator => "aggregator",
            Self::Sink => "sink",
        }
    }
}

/// See `wit/catalog.wit`, whose `description` this mirrors.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub kind: Kind,
    pub reads: Option<Vec<Field>>,
    pub key: Option<Vec<usize>>,
    pub streams: Vec<Stream>,
    pub states: Vec<StateSchema>,
    pub lookups: Vec<LookupSchema>,
    pub features: Features,
}

impl Description {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            reads: None,
            key: None,
            streams: Vec::new(),
            states: Vec::new(),
            lookups: Vec::new(),
            features: Features::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    // A plugin can declare these.
    pub holds: bool,
    pub timers: bool,
    pub windows: bool,
    pub tick_keys: bool,
    pub finish_keys: bool,
    pub hears_acks: bool,
    pub cannot_rewind: bool,
    pub combines: bool,
    pub many_rows: bool,

    // Only built-ins have these.
    /// It cannot run as more than one task.
    pub single_task: bool,
    /// A sink that keeps nothing, so its input need not wait for a commit.
    pub discards: bool,
    /// A sink whose every call waits for another host, so its calls are few and large.
    pub is_remote: bool,
    /// A spout that is fed by requests to Arashi's own address.
    pub listens: bool,
    /// It is called only with whole epochs: [`crate::Event::Epochs`].
    pub whole_epochs: bool,
    /// The end of input fires its processing-time timers too, however far off they are.
    pub flushes_timers: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateSchema {
    /// In a description, the plugin's own name for it. In a graph, its topology-wide name.
    pub name: String,
    pub ty: Type,
    /// With a sub-key it is an ordered map for each key; without, one value.
    pub sub_key: Option<Type>,
    pub version: u32,
    /// Counted on the processing clock, from the last write of each value or entry.
    pub expiry: Option<Duration>,
}

impl StateSchema {
    pub fn value(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, sub_key: None, version: 1, expiry: None }
    }

    pub fn map(name: impl Into<String>, sub_key: Type, ty: Type) -> Self {
        Self { sub_key: Some(sub_key), ..Self::value(name, ty) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LookupSchema {
    pub state: String,
    pub key: Vec<Type>,
    pub ty: Type,
}

/// What is wrong with a component's `config`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigProblem {
    /// The keys and list indices that lead to the culprit, so that it can be shown in the file.
    pub path: Vec<String>,
    pub message: String,
}

/// What a plugin's task may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub memory_bytes: usize,
    /// Leaves out time spent waiting for a core.
    pub call_time: Duration,
    /// How long a call may wait on other hosts, beside its call time.
    pub wait_time: Duration,
    /// How many instances of a stateless bolt may take rows at once.
    pub concurrency: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_bytes: 256 << 20,
            call_time: Duration::from_secs(5),
            wait_time: Duration::from_secs(120),
            concurrency: 1,
        }
    }
}
