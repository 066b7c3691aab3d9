//! The keys that each mapping of a topology file may have.

pub struct Keys<'a> {
    /// The mapping, as messages name it.
    pub of: &'static str,
    pub required: &'static [&'static str],
    pub optional: &'a [&'static str],
}

impl Keys<'_> {
    pub fn all(&self) -> impl Iterator<Item = &'static str> {
        self.required.iter().chain(self.optional).copied()
    }
}

pub const TOPOLOGY: Keys = Keys {
    of: "a topology",
    required: &["name"],
    optional: &[
        "version",
        "plugins",
        "spouts",
        "bolts",
        "pipelines",
        "queries",
        "guarantee",
        "max-attempts",
        "timeout",
        "max-pending",
        "commit-interval",
        "dead-letter-streak",
        "queue-size",
        "state-cache-size",
    ],
};

pub const PLUGIN: Keys = Keys { of: "a plugin", required: &["path"], optional: &["hosts", "folders"] };

pub const SPOUT: Keys =
    Keys { of: "a spout", required: &["use"], optional: &["parallelism", "config", "limits", "event-time"] };

pub const BOLT: Keys = Keys {
    of: "a bolt",
    required: &["use", "inputs"],
    optional: &["parallelism", "concurrency", "config", "limits", "tick", "window", "event-time"],
};

pub const INPUT: Keys = Keys { of: "an input", required: &["from"], optional: &["stream", "grouping", "by", "fields"] };

pub const LIMITS: Keys = Keys { of: "`limits`", required: &[], optional: &["memory", "call-time", "wait-time"] };

pub const EVENT_TIME: Keys =
    Keys { of: "`event-time`", required: &["field"], optional: &["lateness", "idle-timeout", "max-ahead"] };

pub const WINDOW: Keys = Keys { of: "a window", required: &[], optional: &["length", "slide", "gap", "time"] };

pub const PIPELINE: Keys =
    Keys { of: "a pipeline", required: &["from", "steps"], optional: &["stream", "parallelism"] };

pub const QUERY: Keys =
    Keys { of: "a query", required: &["steps"], optional: &["timeout", "pipelines", "from", "stream"] };

pub const QUERY_BRANCH: Keys = Keys { of: "a query's pipeline", required: &["steps"], optional: &["from", "stream"] };

pub const SOURCE: Keys = Keys { of: "a source", required: &["from"], optional: &["stream"] };

pub const STEPS: [&str; 25] = [
    "each",
    "map",
    "flat-map",
    "filter",
    "filter-null",
    "project",
    "rename",
    "distinct",
    "group-by",
    "partition-by",
    "shuffle",
    "local-or-shuffle",
    "broadcast",
    "global",
    "batch-global",
    "aggregate",
    "partition-aggregate",
    "persistent-aggregate",
    "partition-persist",
    "state-query",
    "state-scan",
    "merge",
    "join",
    "window",
    "event-time",
];

pub const BESIDE_STEP: [&str; 2] = ["name", "parallelism"];

pub const BESIDE_QUERY_STEP: [&str; 1] = ["name"];

pub const FUNCTION: Keys = Keys {
    of: "a function",
    required: &["use"],
    optional: &["fields", "as", "stream", "config", "limits", "concurrency"],
};

pub const FILTER: Keys =
    Keys { of: "a filter", required: &["use"], optional: &["fields", "config", "limits", "concurrency"] };

pub const AGGREGATOR: Keys =
    Keys { of: "an aggregator", required: &["use"], optional: &["fields", "as", "keep", "n", "config", "limits"] };

pub const PERSISTENT_AGGREGATE: Keys = Keys {
    of: "`persistent-aggregate`",
    required: &["state"],
    optional: &["use", "fields", "as", "keep", "n", "config", "limits", "aggregates", "expiry"],
};

pub const PARTITION_PERSIST: Keys =
    Keys { of: "`partition-persist`", required: &["state", "fields"], optional: &["sub-key", "expiry"] };

pub const STATE_QUERY: Keys = Keys { of: "`state-query`", required: &["state"], optional: &["fields", "as"] };

pub const STATE_SCAN: Keys = Keys { of: "`state-scan`", required: &["state"], optional: &["as"] };

pub const JOIN: Keys = Keys { of: "a join", required: &["with", "by"], optional: &["with-by", "kind"] };
