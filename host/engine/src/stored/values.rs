//! The values of records, in postcard. The order of fields and variants is part of the stored format.

use std::collections::BTreeMap;

use arashi_model::{Batch, Column, Field, Places, TaskInput};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Meta {
    /// Random, so that the delivery ids of two histories of one topology differ.
    pub lineage: u64,
    pub epoch: u64,
    /// The number of the next dead letter, and of the first that has not been handed to the outlet.
    pub next_letter: u64,
    pub unreported_letter: u64,
}

/// A dead letter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    #[serde(with = "serde_bytes")]
    pub json: Vec<u8>,
    pub tuple: Option<OnStream<Tuple>>,
}

/// One tuple as its component was given it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuple {
    pub batch: Batch,
    /// Its canonical key, if the component has state.
    pub key: Option<Vec<u8>>,
    pub time: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeRecord {
    pub times: NodeTimes,
    pub finish: Finish,
    /// How many times it has begun to finish.
    pub round: u64,
}

/// The latest of each, over all of a node's tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeTimes {
    pub watermark: Option<i64>,
    /// The latest timer ever set, for each clock.
    pub timers: [Option<i64>; 2],
}

impl NodeTimes {
    pub fn merge(&mut self, other: Self) {
        self.watermark = self.watermark.max(other.watermark);
        self.timers = [0, 1].map(|clock| self.timers[clock].max(other.timers[clock]));
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Finish {
    #[default]
    Due,
    Begun,
    Done,
}

/// The last key of a key group that has been finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinishedKeys {
    pub round: u64,
    pub key: Vec<u8>,
}

/// Rows of one stream, named so that a changed topology cannot misread them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OnStream<T> {
    pub component: String,
    pub stream: String,
    pub fields: Vec<Field>,
    pub rows: T,
}

impl<T> OnStream<T> {
    pub fn new(from: TaskInput, rows: T) -> Self {
        Self { component: from.component, stream: from.stream, fields: from.fields, rows }
    }

    pub fn is(&self, component: &str, stream: &str, fields: &[Field]) -> bool {
        let fits =
            |(old, new): (&Field, &Field)| old.name == new.name && old.ty == new.ty && old.nullable <= new.nullable;
        (self.component == component && self.stream == stream && self.fields.len() == fields.len())
            && self.fields.iter().zip(fields).all(fits)
    }
}

/// The roots of one batch whose trees are not complete.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenRoots {
    pub partition: String,
    /// These four go by a row's number in the batch as it was first sent.
    pub places: Vec<(u32, Places)>,
    pub ids: Option<Column>,
    pub failures: BTreeMap<u32, String>,
    pub attempts: Vec<(u32, u32)>,
    /// That number, for each row of `batch`.
    pub rows: Vec<u32>,
    pub batch: Batch,
    pub times: Vec<i64>,
    pub late: Vec<bool>,
    pub targets: Vec<u32>,
}
