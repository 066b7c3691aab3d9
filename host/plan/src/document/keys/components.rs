//! The top level, plugins, spouts and bolts.

use std::ops::RangeInclusive;

use arashi_model::{Guarantee, key::KEY_GROUPS};

use super::{
    Described, Key, Keys, PIPELINE, QUERY,
    Shape::{Choice, Config, Count, Duration, Either, List, Mapping, Name, Named, NonemptyList, Pairs, Size, Text},
    key, names,
};
use crate::document::{VERSION, component::GROUPINGS, window::CLOCKS};

pub const ATTEMPTS: RangeInclusive<usize> = 1..=1000;
pub const PENDING: RangeInclusive<usize> = 1..=100_000_000;
pub const STREAK: RangeInclusive<usize> = 1..=1_000_000_000;
pub const TASKS: RangeInclusive<usize> = 1..=KEY_GROUPS;
pub const INSTANCES: RangeInclusive<usize> = 1..=512;
pub const WINDOW_TUPLES: RangeInclusive<usize> = 1..=1_000_000_000;

pub const TOPOLOGY: Described = Keys {
    of: "a topology",
    required: &[key("name", Name, "The topology's name.")],
    optional: &[
        key("version", Choice(|| vec![VERSION]), "The version of this format."),
        key(
            "plugins",
            Named(&Either(&Text, &Mapping(&PLUGIN))),
            "Each plugin's name, and the path of its .wasm file or source folder.",
        ),
        key("spouts", Named(&Mapping(&SPOUT)), "Sources of tuples, by name."),
        key("bolts", Named(&Mapping(&BOLT)), "Bolts and sinks, by name."),
        key("pipelines", Named(&Mapping(&PIPELINE)), "Chains of steps, by name."),
        key("queries", Named(&Mapping(&QUERY)), "Pipelines that run once for each request, by name."),
        key(
            "guarantee",
            Choice(|| Guarantee::ALL.map(Guarantee::name).into()),
            "The default is exactly-once, or at-least-once where there is a cycle or a bolt that holds tuples.",
        ),
        key("max-attempts", Count(&ATTEMPTS), "Tries of a tuple before it becomes a dead letter."),
        key("timeout", Duration, "How long a bolt may hold a tuple."),
        key("max-pending", Count(&PENDING), "Open tuple trees for each spout task, under at-least-once."),
        key("commit-interval", Duration, "The longest pause between commits while there is something to commit."),
        key("dead-letter-streak", Count(&STREAK), "So many failures in a row at one component halt the topology."),
        key("queue-size", Size, "What may wait in front of each component."),
        key("state-cache-size", Size, "Memory for cached and uncommitted state, over all components."),
    ],
};

pub const PLUGIN: Described = Keys {
    of: "a plugin",
    required: &[key("path", Text, "Its .wasm file or source folder.")],
    optional: &[
        key("hosts", List(&Text), "Where it may send requests: names, addresses or ranges, with optional ports."),
        key("folders", Pairs, "What it may read: the absolute path that it sees, and the folder behind that."),
    ],
};

pub(super) const USE: Key = key("use", Text, "PLUGIN/EXPORT, or the name of a built-in.");
pub(super) const CONFIG: Key = key("config", Config, "Given to the export, which checks it.");
pub(super) const WITHIN_LIMITS: Key = key("limits", Mapping(&LIMITS), "Limits for each instance of the plugin.");
pub(super) const PARALLELISM: Key = key("parallelism", Count(&TASKS), "The number of tasks.");
pub(super) const CONCURRENCY: Key =
    key("concurrency", Count(&INSTANCES), "How many tuples each task of a stateless bolt may wait on at once.");
pub(super) const FROM: Key = key("from", Text, "The spout, bolt, pipeline or PIPELINE.STEP to read.");
pub(super) const STREAM: Key = key("stream", Text, "Which of its streams, if not `default`.");
pub(super) const WITH_EVENT_TIME: Key = key("event-time", Mapping(&EVENT_TIME), "Makes a field the event time.");

pub const SPOUT: Described =
    Keys { of: "a spout", required: &[USE], optional: &[PARALLELISM, CONFIG, WITHIN_LIMITS, WITH_EVENT_TIME] };

pub const BOLT: Described = Keys {
    of: "a bolt",
    required: &[USE, key("inputs", NonemptyList(&Mapping(&INPUT)), "The streams that it reads.")],
    optional: &[
        PARALLELISM,
        CONCURRENCY,
        CONFIG,
        WITHIN_LIMITS,
        key("tick", Duration, "The time between ticks."),
        key("window", Mapping(&WINDOW), "How each key's tuples are cut into windows, for a bolt that takes them."),
        WITH_EVENT_TIME,
    ],
};

pub const INPUT: Described = Keys {
    of: "an input",
    required: &[FROM],
    optional: &[
        STREAM,
        key("grouping", Choice(|| names(&GROUPINGS)), "Which task gets each tuple. The default is shuffle."),
        key("by", NonemptyList(&Text), "The key of a fields or partial-key grouping."),
        key("fields", List(&Text), "What the bolt reads, in order. Without it, fields are matched by name."),
    ],
};

pub const LIMITS: Described = Keys {
    of: "`limits`",
    required: &[],
    optional: &[
        key("memory", Size, "The most memory that an instance may use."),
        key("call-time", Duration, "How long one call may run."),
        key("wait-time", Duration, "How long one call may wait for responses, in all."),
    ],
};

pub const EVENT_TIME: Described = Keys {
    of: "`event-time`",
    required: &[key("field", Text, "A timestamp field.")],
    optional: &[
        key("lateness", Duration, "How far the watermark trails the newest time."),
        key("idle-timeout", Duration, "A partition that is quiet for this long stops holding the watermark back."),
        key("max-ahead", Duration, "The guard against far-future times."),
    ],
};

const AMOUNT: super::Shape = Either(&Duration, &Count(&WINDOW_TUPLES));

pub const WINDOW: Described = Keys {
    of: "a window",
    required: &[],
    optional: &[
        key("length", AMOUNT, "A duration, or a number of tuples."),
        key("slide", AMOUNT, "How far apart windows begin. The default is their length."),
        key("gap", AMOUNT, "The pause that ends a session, in place of a length."),
        key("time", Choice(|| names(&CLOCKS)), "Its clock. The default is event if the file has any event-time."),
    ],
};
