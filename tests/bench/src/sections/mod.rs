//! The benchmarks.

mod batches;
mod cluster;
mod concurrency;
mod counting;
mod dashboard;
mod deploys;
mod drpc;
mod growth;
mod jsonl;
mod kafka;
mod keys;
mod languages;
mod nexmark;
mod postgres;
mod queries;
mod relay;
mod soak;
mod tenants;
mod watch;
mod word_count;

use anyhow::Result;
use clap::ValueEnum;

pub use self::word_count::warm_up;
use crate::{Bench, report::Figure};

#[derive(Clone, Copy, ValueEnum)]
pub enum Section {
    /// Two bolts, exactly-once and durable, beside Flink as usually written and Storm with acking
    WordCount,
    /// The same as a pipeline, beside Flink with a hand-written combiner and a plain Rust loop
    Trident,
    /// A spout that hears every ack, an identity bolt and a sink, beside Storm
    Acking,
    /// Nexmark's q2, q5, q8 and q11, beside Flink SQL
    Nexmark,
    /// From spout to sink through two bolts at 100,000 tuples a second, beside Storm
    Latency,
    /// Queries during ingestion, beside Storm's DRPC
    Drpc,
    /// From the start of the process to the counts of ten lines, beside Flink and Storm
    FirstOutput,
    /// The word count on one core and on two
    Cores,
    /// The cost of ten times the input, keys, tasks, components, windows and topologies, and of a hot key
    Growth,
    /// A whole warm run on ten lines
    StartUp,
    /// What acking and durable commits cost
    Guarantees,
    /// Memory and restart time with 20 million keys
    Keys,
    /// Trident's small batches: how many are committed, and how soon they are seen
    Batches,
    /// Latency at 500 queries a second, during full-speed ingestion
    Queries,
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
    /// A word count on one node of a cluster and across two, and the pause after a node's death
    Cluster,
    /// A server's memory, disk and files over a long run with faults and upgrades; measured only when named
    Soak,
}

impl Section {
    /// The sections that hold Arashi against its peers.
    pub const COMPARISON: &[Self] = &[
        Self::WordCount,
        Self::Trident,
        Self::Acking,
        Self::Nexmark,
        Self::Latency,
        Self::Drpc,
        Self::FirstOutput,
        Self::Cores,
    ];

    /// All but the soak, which is as long as the rest together.
    pub fn usual() -> Vec<Self> {
        Self::value_variants().iter().copied().filter(|section| !matches!(section, Self::Soak)).collect()
    }

    pub fn needs_storm(self) -> bool {
        matches!(self, Self::WordCount | Self::Acking | Self::Latency | Self::Drpc | Self::FirstOutput)
    }

    pub fn needs_flink(self) -> bool {
        matches!(self, Self::WordCount | Self::Trident | Self::Nexmark | Self::Cluster | Self::FirstOutput)
    }

    pub fn measure(self, bench: &Bench) -> Result<Vec<Figure>> {
        match self {
            Self::WordCount => counting::with_bolts(bench),
            Self::Trident => counting::in_pipeline(bench),
            Self::Acking => relay::acking(bench),
            Self::Nexmark => nexmark::measure(bench),
            Self::Latency => relay::latency(bench),
            Self::Drpc => drpc::measure(bench),
            Self::FirstOutput => counting::first_output(bench),
            Self::Cores => counting::cores(bench),
            Self::Growth => growth::measure(bench),
            Self::Soak => soak::measure(bench),
            Self::StartUp => word_count::start_up(bench),
            Self::Guarantees => word_count::guarantees(bench),
            Self::Kafka => kafka::measure(bench),
            Self::Dashboard => dashboard::measure(bench),
            Self::Cluster => cluster::measure(bench),
            Self::Keys => keys::measure(bench),
            Self::Batches => batches::measure(bench),
            Self::Queries => queries::measure(bench),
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
