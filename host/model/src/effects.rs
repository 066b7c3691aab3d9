//! What a call that returned wants done. The rules of `wit/bolt.wit` hold here too; the sandbox
//! checks them for plugins, and the engine relies on them.

use crate::{Batch, Column, Fault, Timer};

#[derive(Debug, Default)]
pub struct Effects {
    /// How many items, from the first, were dealt with: at least one.
    pub consumed: usize,
    /// In order. Any kind but `Invalid` belongs to the last item consumed.
    pub failures: Vec<(u32, Fault)>,
    pub outputs: Vec<Output>,
    pub writes: Writes,
    pub holds: Vec<(u64, HoldAction)>,
    /// How many of the consumed tuples were too late for their windows.
    pub late: u64,
    /// After `Tick` or `Finish`: there is more to emit.
    pub again: bool,
}

impl Effects {
    pub fn consumed(consumed: usize) -> Self {
        Self { consumed, ..Self::default() }
    }
}

#[derive(Debug, Default)]
pub struct Output {
    pub stream: usize,
    pub batch: Batch,
    /// The item behind each row, which gives it its tree, epoch and event time.
    /// A plugin's never decrease; a built-in's may be in any order.
    pub parents: Vec<u32>,
    pub anchors: Anchors,
    /// On a direct stream, each row's target.
    pub targets: Vec<u32>,
    /// Each row's event time, where that is not its parent's.
    pub times: Vec<i64>,
}

impl Output {
    pub fn new(stream: usize, batch: Batch, parents: Vec<u32>) -> Self {
        Self { stream, batch, parents, ..Self::default() }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Anchors {
    #[default]
    Parents,
    /// The listed rows are anchored to the listed tuples in place of their parents.
    Listed(Vec<(u32, Vec<u64>)>),
    /// Every row is anchored to all that the call consumed, as an aggregate's rows are.
    Everything,
    /// Every row is a root of its own. It came out of state, so no replay would make it again.
    Own,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HoldAction {
    Hold,
    Ack,
    Fail(Fault),
    Extend,
}

/// Changes to keyed state. A `key` is an index into the call's distinct keys, and a `state` into
/// the node's states. Each list is applied in order.
#[derive(Debug, Default)]
pub struct Writes {
    pub values: Vec<ValueWrites>,
    pub maps: Vec<MapWrites>,
    pub timers: Vec<TimerWrite>,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.maps.is_empty() && self.timers.is_empty()
    }
}

#[derive(Debug)]
pub struct ValueWrites {
    pub state: usize,
    pub keys: Vec<u32>,
    /// A null removes the value.
    pub values: Column,
}

#[derive(Debug)]
pub struct MapWrites {
    pub state: usize,
    /// Keys whose maps are emptied first.
    pub cleared: Vec<u32>,
    pub keys: Vec<u32>,
    /// Canonical bytes, as [`crate::key::encode`] gives for one field.
    pub sub_keys: Column,
    /// A null removes the entry.
    pub values: Column,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerWrite {
    pub key: u32,
    pub timer: Timer,
    /// False cancels it.
    pub set: bool,
}
