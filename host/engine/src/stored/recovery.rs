//! Reads back what the last commit left for the engine.

use std::collections::BTreeMap;

use arashi_model::{Batch, Body, Fault, Graph, MemoryBudget, Node, Positions, Store};
use serde::de::DeserializeOwned;

use super::{FinishedKeys, Key, Kind, Meta, NodeRecord, OnStream, OpenRoots, Revival, keys::Parts};
use crate::time::Newest;

/// Small, because a record can be megabytes.
const PAGE: usize = 64;

const RECORD_BYTES: usize = 128;
const ROW_BYTES: usize = 24;

pub struct Recovered {
    /// With none, nothing was ever committed.
    pub meta: Option<Meta>,
    pub nodes: Vec<RecoveredNode>,
    /// Dead letters that were to be replayed, but no longer fit the graph.
    pub unfit_revivals: Vec<u64>,
}

/// Maps by number go by the task, or key group, that stored them.
#[derive(Default)]
pub struct RecoveredNode {
    pub record: NodeRecord,
    pub positions: Positions,
    pub newest: BTreeMap<String, Newest>,
    pub finished_keys: BTreeMap<u64, FinishedKeys>,
    /// The round that each task finished.
    pub finished_tasks: BTreeMap<u64, u64>,
    pub open_roots: Vec<RecoveredRoots>,
    pub sink_positions: BTreeMap<u64, Vec<u8>>,
    pub delivered: BTreeMap<u64, u64>,
    pub outputs: Vec<RecoveredOutput>,
    pub revivals: Vec<Revival>,
    /// About the memory that all this will take.
    pub(super) bytes: usize,
}

pub struct RecoveredRoots {
    pub sequence: u64,
    pub stream: usize,
    pub roots: OpenRoots,
}

pub struct RecoveredOutput {
    pub task: u64,
    pub first: u64,
    pub input: usize,
    pub batch: Batch,
}

pub(super) const KINDS_BY_NODE: [Kind; 9] = [
    Kind::Node,
    Kind::Position,
    Kind::Newest,
    Kind::FinishedKeys,
    Kind::FinishedTask,
    Kind::OpenRoots,
    Kind::SinkPosition,
    Kind::Delivered,
    Kind::Output,
];

impl Recovered {
    pub fn read(store: &dyn Store, graph: &Graph<Body>, memory: &MemoryBudget) -> Result<Self, Fault> {
        let mut recovered = Self {
            meta: None,
            unfit_revivals: Vec::new(),
            nodes: graph.nodes.iter().map(|_| RecoveredNode::default()).collect(),
        };
        scan(store, Kind::Meta, None, |_, value| {
            recovered.meta = Some(decode(&value).ok_or_else(|| damaged(Kind::Meta))?);
            Ok(true)
        })?;
        for kind in KINDS_BY_NODE {
            scan(store, kind, None, |key, value| {
                let mut parts = Parts::of(key);
                let name = parts.name().ok_or_else(|| damaged(kind))?;
                let node = graph.nodes.iter().position(|node| node.name == name);
                let fits = match node {
                    Some(node) => recovered.nodes[node].take_in(graph, node, kind, parts, value),
                    None => Some(!matches!(kind, Kind::OpenRoots | Kind::Output)),
                };
                recovered.check_room(memory)?;
                fits.ok_or_else(|| damaged(kind))?.then_some(true).ok_or_else(|| stranded(name))
            })?;
        }
        recovered.read_revivals(store, graph, memory)?;
        Ok(recovered)
    }

    pub(super) fn check_room(&self, memory: &MemoryBudget) -> Result<(), Fault> {
        if memory.has_room(self.nodes.iter().map(|node| node.bytes).sum()) { Ok(()) } else { Err(memory.full()) }
    }
}

impl RecoveredNode {
    /// Says whether the record fits the graph, if it can be read at all.
    fn take_in(
        &mut self,
        graph: &Graph<Body>,
        node: usize,
        kind: Kind,
        mut key: Parts<'_>,
        value: Vec<u8>,
    ) -> Option<bool> {
        let node = &graph.nodes[node];
        self.bytes += RECORD_BYTES + value.len();
        match kind {
            Kind::Node => self.record = decode(&value)?,
            Kind::Position => self.positions.extend([(key.name()?.to_owned(), value)]),
            Kind::Newest => self.newest.extend([(key.name()?.to_owned(), decode(&value)?)]),
            Kind::FinishedKeys => self.finished_keys.extend([(key.number()?, decode(&value)?)]),
            Kind::FinishedTask => self.finished_tasks.extend([(key.number()?, decode::<u64>(&value)?)]),
            Kind::SinkPosition => self.sink_positions.extend([(key.number()?, value)]),
            Kind::Delivered => self.delivered.extend([(key.number()?, decode::<u64>(&value)?)]),
            Kind::OpenRoots => {
                let stored = decode(&value).filter(OnStream::<OpenRoots>::is_sound)?;
                self.bytes += stored.rows.span() * ROW_BYTES;
                let stream = node.streams.iter().position(|it| {
                    stored.is(&node.name, &it.name, &it.fields)
                        && stored.rows.targets.len() == if it.direct { stored.rows.rows.len() } else { 0 }
                });
                let Some(stream) = stream else { return Some(false) };
                self.open_roots.push(RecoveredRoots { sequence: key.number()?, stream, roots: stored.rows });
            }
            Kind::Output => {
                let stored = decode(&value).filter(OnStream::<Batch>::is_sound)?;
                self.bytes += stored.rows.rows * ROW_BYTES;
                let input = input_of(graph, node, &stored);
                let Some(input) = input.filter(|_| matches!(node.body, Body::Sink(_))) else { return Some(false) };
                self.outputs.push(RecoveredOutput {
                    task: key.number()?,
                    first: key.number().filter(|&first| first < 1 << 63)?,
                    input,
                    batch: stored.rows,
                });
            }
            Kind::Meta | Kind::DeadLetter | Kind::Revival | Kind::Switch => return None,
        }
        Some(true)
    }
}

/// The input of a node that stored rows came by.
pub(super) fn input_of<T>(graph: &Graph<Body>, node: &Node<Body>, stored: &OnStream<T>) -> Option<usize> {
    node.inputs.iter().position(|input| {
        let from = &graph.nodes[input.from];
        stored.is(&from.name, &from.streams[input.stream].name, &input.fields)
    })
}

/// Visits the records of one kind in order, for as long as `visit` says to go on.
pub fn scan(
    store: &dyn Store,
    kind: Kind,
    after: Option<Key>,
    mut visit: impl FnMut(&[u8], Vec<u8>) -> Result<bool, Fault>,
) -> Result<(), Fault> {
    let mut after = after.map(|key| key.0);
    loop {
        let page = store.records(&Key::new(kind).0, after.take().as_deref(), PAGE)?;
        for (key, value) in page {
            if !visit(&key, value)? {
                return Ok(());
            }
            after = Some(key);
        }
        if after.is_none() {
            return Ok(());
        }
    }
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

pub(super) fn damaged(kind: Kind) -> Fault {
    Fault::fatal(format!(
        "the stored data is damaged: a record of the kind {kind:?} cannot be read; restore it from a copy"
    ))
}

fn stranded(node: &str) -> Fault {
    Fault::fatal(format!(
        "the last run left tuples of `{node}` in flight, and the topology no longer has that component with the same \
         streams and fields; run the old topology until it stops cleanly, or use a new data folder"
    ))
}
