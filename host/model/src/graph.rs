//! A checked topology: what the planner produces and the engine runs.

use std::{sync::Arc, time::Duration};

use serde::Serialize;

use crate::{Features, Field, OperatorFactory, SourceFactory, StateSchema, Stream};

/// `B` is what each node runs: a recipe while planning, a [`Body`] for the engine.
#[derive(Clone)]
pub struct Graph<B> {
    pub name: String,
    pub settings: Settings,
    /// In any order.
    pub nodes: Vec<Node<B>>,
}

#[derive(Clone)]
pub enum Body {
    Source(Arc<dyn SourceFactory>),
    Operator(Arc<dyn OperatorFactory>),
    /// Under `exactly-once` it gets its input after the commit.
    Sink(Arc<dyn OperatorFactory>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guarantee {
    BestEffort,
    AtLeastOnce,
    ExactlyOnce,
}

impl Guarantee {
    pub const ALL: [Self; 3] = [Self::BestEffort, Self::AtLeastOnce, Self::ExactlyOnce];

    pub fn name(self) -> &'static str {
        match self {
            Self::BestEffort => "best-effort",
            Self::AtLeastOnce => "at-least-once",
            Self::ExactlyOnce => "exactly-once",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub guarantee: Guarantee,
    pub max_attempts: u32,
    /// How long a tuple may be held.
    pub timeout: Duration,
    /// The most open trees for each spout task, under `at-least-once`.
    pub max_pending: usize,
    /// The longest pause between commits while there is something to commit.
    pub commit_interval: Duration,
    /// So many dead letters or drops at one component, with no success between, halt the topology.
    pub dead_letter_streak: u64,
    /// The bytes that may wait in front of each component.
    pub queue_bytes: usize,
    /// The memory for cached and uncommitted state, over all components.
    pub state_cache_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            guarantee: Guarantee::ExactlyOnce,
            max_attempts: 3,
            timeout: Duration::from_secs(30),
            max_pending: 100_000,
            commit_interval: Duration::from_secs(1),
            dead_letter_streak: 200,
            queue_bytes: 4 << 20,
            state_cache_bytes: 128 << 20,
        }
    }
}

#[derive(Clone)]
pub struct Node<B> {
    /// Unique in the graph. Positions, timers and pending output are stored under it.
    pub name: String,
    pub body: B,
    /// From 1 to [`crate::key::KEY_GROUPS`].
    pub parallelism: usize,
    pub inputs: Vec<Input>,
    pub streams: Vec<Stream>,
    /// Present when it has state or timers.
    pub keyed: Option<KeyedSchema>,
    pub features: Features,
    pub tick: Option<Duration>,
    pub event_time: Option<EventTime>,
}

impl<B> Node<B> {
    pub fn new(name: impl Into<String>, body: B) -> Self {
        Self {
            name: name.into(),
            body,
            parallelism: 1,
            inputs: Vec::new(),
            streams: Vec::new(),
            keyed: None,
            features: Features::default(),
            tick: None,
            event_time: None,
        }
    }

    pub fn with_body<C>(self, body: C) -> Node<C> {
        let Self { name, body: _, parallelism, inputs, streams, keyed, features, tick, event_time } = self;
        Node { name, body, parallelism, inputs, streams, keyed, features, tick, event_time }
    }
}

/// A node's state. Unless it has one task, either every input is grouped by exactly its
/// `state_key`, and the tasks share the keys; or every input is global, and task 0 has them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyedSchema {
    /// With no fields there is one key.
    pub key: Vec<Field>,
    pub states: Vec<StateSchema>,
}

/// A subscription. Field numbers are those of the stream that it reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub from: usize,
    pub stream: usize,
    pub grouping: Grouping,
    /// The columns that the node gets.
    pub fields: Vec<Field>,
    /// The stream's field behind each of `fields`. With none, the column is all nulls.
    pub picks: Vec<Option<usize>>,
    /// The fields that make a keyed node's key.
    pub state_key: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grouping {
    Shuffle,
    Fields(Vec<usize>),
    All,
    Global,
    None,
    Direct,
    LocalOrShuffle,
    PartialKey(Vec<usize>),
    /// Task `n` sends to task `n`, modulo the receiver's tasks: steps with no repartitioning between.
    Forward,
    /// Each epoch goes whole to one task.
    BatchGlobal,
}

impl Grouping {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Shuffle => "shuffle",
            Self::Fields(_) => "fields",
            Self::All => "all",
            Self::Global => "global",
            Self::None => "none",
            Self::Direct => "direct",
            Self::LocalOrShuffle => "local-or-shuffle",
            Self::PartialKey(_) => "partial-key",
            Self::Forward => "forward",
            Self::BatchGlobal => "batch-global",
        }
    }

    /// The stream's fields that it goes by.
    pub fn key(&self) -> &[usize] {
        match self {
            Self::Fields(key) | Self::PartialKey(key) => key,
            _ => &[],
        }
    }
}

/// Makes a field of a node's output its event time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventTime {
    /// For each stream, its `timestamp` field. A stream with none keeps its parents' times.
    pub fields: Vec<Option<usize>>,
    /// The watermark trails the newest time of a partition by this much.
    pub lateness: Duration,
    /// A partition that has had nothing to read for this long stops holding the watermark back.
    pub idle_timeout: Option<Duration>,
    /// A tuple stamped this far past the wall clock is a dead letter, and one that leaps this far
    /// past its partition's newest time moves the watermark only once the next tuple agrees.
    pub max_ahead: Duration,
}

impl EventTime {
    pub const DEFAULT_MAX_AHEAD: Duration = Duration::from_secs(3600);
}
