//! Pipelines, queries and their steps.

use std::ops::RangeInclusive;

use arashi_model::step::MAX_TOP;

use super::{
    Described, Key, Keys,
    Shape::{
        self, Choice, Count, Duration, Either, List, Mapping, Name, Named, NonemptyList, Nothing, Pairs, Step, Text,
    },
    components::{CONCURRENCY, CONFIG, FROM, PARALLELISM, STREAM, USE, WINDOW, WITH_EVENT_TIME, WITHIN_LIMITS},
    key, names,
};
use crate::document::step::JOIN_KINDS;

pub const TOP_ROWS: RangeInclusive<usize> = 1..=MAX_TOP;

const SOME_FIELDS: Shape = NonemptyList(&Text);
const ANY_SOURCE: Shape = Either(&Text, &Mapping(&SOURCE));
const AGGREGATORS: Shape = NonemptyList(&Mapping(&AGGREGATOR));

pub const PIPELINE: Described = Keys {
    of: "a pipeline",
    required: &[FROM, key("steps", NonemptyList(&Step(&BESIDE_STEP)), "What it does, in order.")],
    optional: &[STREAM, PARALLELISM],
};

const QUERY_STEPS: Key = key("steps", NonemptyList(&Step(&BESIDE_QUERY_STEP)), "What it does, in order.");
const FROM_BRANCH: Key = key("from", Text, "One of the query's pipelines, to read in place of the request.");

pub const QUERY: Described = Keys {
    of: "a query",
    required: &[QUERY_STEPS],
    optional: &[
        key("timeout", Duration, "How long one request may run."),
        key("pipelines", Named(&Mapping(&QUERY_BRANCH)), "Its own branches, by name."),
        FROM_BRANCH,
        STREAM,
    ],
};

pub const QUERY_BRANCH: Described =
    Keys { of: "a query's pipeline", required: &[QUERY_STEPS], optional: &[FROM_BRANCH, STREAM] };

pub const SOURCE: Described = Keys { of: "a source", required: &[FROM], optional: &[STREAM] };

pub const STEPS: [Key; 25] = [
    key("each", Mapping(&FUNCTION), "Runs a bolt on each row, and appends the fields that it emits."),
    key("map", Mapping(&FUNCTION), "Replaces each row with what a bolt emits for it."),
    key("flat-map", Mapping(&FUNCTION), "Replaces each row, or each window, with what a bolt emits for it."),
    key("filter", Mapping(&FILTER), "Keeps the rows for which a bolt emits something."),
    key("filter-null", SOME_FIELDS, "Drops the rows in which any of these fields is null."),
    key("project", SOME_FIELDS, "Keeps only these fields."),
    key("rename", Pairs, "Renames fields, as { OLD: NEW }."),
    key("distinct", SOME_FIELDS, "Keeps one row of each batch for each value of these fields."),
    key("group-by", SOME_FIELDS, "Sets the key of the next aggregate or window."),
    key("partition-by", SOME_FIELDS, "Sends rows with equal values of these fields to the same task."),
    key("shuffle", Nothing, "Spreads rows evenly over the tasks."),
    key("local-or-shuffle", Nothing, "As shuffle, preferring tasks in the same process."),
    key("broadcast", Nothing, "Sends each row to every task."),
    key("global", Nothing, "Sends every row to one task."),
    key("batch-global", Nothing, "Sends all the rows of a batch to the same task."),
    key("aggregate", AGGREGATORS, "Folds each group of each batch or window."),
    key("partition-aggregate", AGGREGATORS, "Folds each task's part of a batch."),
    key("persistent-aggregate", Mapping(&PERSISTENT_AGGREGATE), "Folds each group into state, across batches."),
    key("partition-persist", Mapping(&PARTITION_PERSIST), "Writes fields to state, under the key."),
    key("state-query", Mapping(&STATE_QUERY), "Appends the value that a state has for each row's key."),
    key("state-scan", Mapping(&STATE_SCAN), "Gives a row for each entry of a state."),
    key("merge", NonemptyList(&ANY_SOURCE), "Adds the rows of other streams, whose fields have the same types."),
    key("join", Mapping(&JOIN), "Joins each batch or window with another stream's."),
    key("window", Mapping(&WINDOW), "Cuts windows for the aggregate, join or flat-map that follows."),
    WITH_EVENT_TIME,
];

const STEP_NAME: Key = key("name", Name, "Names the step PIPELINE.NAME, for others to read and for its state.");

pub const BESIDE_STEP: [Key; 2] = [STEP_NAME, key("parallelism", PARALLELISM.shape, "The tasks from this step on.")];

pub const BESIDE_QUERY_STEP: [Key; 1] = [STEP_NAME];

const FIELDS: Key = key("fields", List(&Text), "What it reads, in order.");
const AS: Key = key("as", SOME_FIELDS, "Names for the fields that it gives.");
const KEEP: Key = key("keep", SOME_FIELDS, "The fields that min-by, max-by and top give.");
const N: Key = key("n", Count(&TOP_ROWS), "How many rows top gives.");
const EXPIRY: Key = key("expiry", Duration, "An entry vanishes this long after it was last written.");
const STATE_TO_WRITE: Key = key("state", Name, "The state's name, which is topology-wide.");
const STATE_TO_READ: Key = key("state", Text, "A pipeline's state, or a bolt's COMPONENT/STATE.");

pub const FUNCTION: Described =
    Keys { of: "a function", required: &[USE], optional: &[FIELDS, AS, STREAM, CONFIG, WITHIN_LIMITS, CONCURRENCY] };

pub const FILTER: Described =
    Keys { of: "a filter", required: &[USE], optional: &[FIELDS, CONFIG, WITHIN_LIMITS, CONCURRENCY] };

pub const AGGREGATOR: Described =
    Keys { of: "an aggregator", required: &[USE], optional: &[FIELDS, AS, KEEP, N, CONFIG, WITHIN_LIMITS] };

pub const PERSISTENT_AGGREGATE: Described = Keys {
    of: "`persistent-aggregate`",
    required: &[STATE_TO_WRITE],
    optional: &[
        USE,
        FIELDS,
        AS,
        KEEP,
        N,
        CONFIG,
        WITHIN_LIMITS,
        key("aggregates", AGGREGATORS, "Several aggregators, in place of `use`."),
        EXPIRY,
    ],
};

pub const PARTITION_PERSIST: Described = Keys {
    of: "`partition-persist`",
    required: &[STATE_TO_WRITE, key("fields", SOME_FIELDS, "The value to store.")],
    optional: &[key("sub-key", Text, "Makes the state a map for each key, ordered by this field."), EXPIRY],
};

pub const STATE_QUERY: Described = Keys {
    of: "`state-query`",
    required: &[STATE_TO_READ],
    optional: &[key("fields", List(&Text), "The key. The default is that of group-by."), AS],
};

pub const STATE_SCAN: Described = Keys { of: "`state-scan`", required: &[STATE_TO_READ], optional: &[AS] };

pub const JOIN: Described = Keys {
    of: "a join",
    required: &[key("with", ANY_SOURCE, "The other stream."), key("by", SOME_FIELDS, "The key.")],
    optional: &[
        key("with-by", SOME_FIELDS, "The other stream's key, if it is not `by`."),
        key("kind", Choice(|| names(&JOIN_KINDS)), "Which rows with no match are kept. The default is inner."),
    ],
};
