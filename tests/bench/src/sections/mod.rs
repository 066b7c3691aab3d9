//! The benchmarks.

mod batches;
mod concurrency;
mod dashboard;
mod deploys;
mod jsonl;
mod kafka;
mod keys;
mod languages;
mod postgres;
mod queries;
mod tenants;
mod watch;
mod windows;
mod word_count;

use anyhow::Result;
use clap::ValueEnum;

pub use self::word_count::warm_up;
use crate::{Bench, report::Figure};

#[derive(Clone, Copy, ValueEnum)]
pub enum Section {
    /// Spouts and bolts, beside Flink as usually written and a plain Rust loop
    WordCount,
    /// The word count on 16 tasks and on 2
    Tasks,
    /// The word count's peak memory, and the same on ten times the input
    Memory,
    /// A whole warm run on ten lines
    StartUp,
    /// What acking and durable commits cost
    Guarantees,
    /// Memory and restart time with 20 million keys
    Keys,
    /// Trident's small batches: how many are committed, and how soon they are seen
    Batches,
    /// A pipeline that counts a file, beside Flink with a hand-written combiner
    Combiner,
    /// Latency at 500 queries a second, during full-speed ingestion
    Queries,
    /// A sliding window's cost as length / slide grows
    Windows,
    /// A tenant's word count, alone and beside a tenant with 50 spinning tasks
    Fairness,
    /// What an empty server takes, and one with 1,000 idle topologies
    Idle,
    /// From deploying a plugin that the server has not seen, to its first output
    Deploy,
    /// How long an upgrade pauses a stream that runs at full speed
    Upgrade,
    /// From saving a Rust plugin to its output under `run --watch`
    Watch,
    /// A bolt that waits 100 ms on HTTP for each tuple, with `concurrency: 64` and without
    Concurrency,
    /// Splitting words in Rust, Python and JavaScript, and a second start of each
    Languages,
    /// JSON Lines into typed columns, beside serde_json into a struct
    Jsonl,
    /// The `postgres` sink, beside `\copy`
    Postgres,
    /// The Kafka spout, beside a bare rdkafka consumer
    Kafka,
    /// A word count that is watched, and one that is not
    Dashboard,
}

impl Section {
    pub fn needs_flink(self) -> bool {
        matches!(self, Self::WordCount | Self::Combiner)
    }

    pub fn measure(self, bench: &Bench) -> Result<Vec<Figure>> {
        match self {
            Self::WordCount => word_count::beside_peers(bench),
            Self::Tasks => word_count::tasks(bench),
            Self::Memory => word_count::memory(bench),
            Self::StartUp => word_count::start_up(bench),
            Self::Guarantees => word_count::guarantees(bench),
            Self::Kafka => kafka::measure(bench),
            Self::Dashboard => dashboard::measure(bench),
            Self::Keys => keys::measure(bench),
            Self::Batches => batches::measure(bench),
            Self::Combiner => word_count::combiner(bench),
            Self::Queries => queries::measure(bench),
            Self::Windows => windows::measure(bench),
            Self::Fairness => tenants::fairness(bench),
            Self::Idle => tenants::idle(bench),
            Self::Deploy => deploys::first_output(bench),
            Self::Upgrade => deploys::upgrade(bench),
            Self::Jsonl => jsonl::measure(bench),
            Self::Postgres => postgres::measure(bench),
            Self::Watch => watch::measure(bench),
            Self::Languages => languages::measure(bench),
            Self::Concurrency => concurrency::measure(bench),
        }
    }
}
