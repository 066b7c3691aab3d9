//! Counts the tuples in flight for every open tree.
//!
//! A task adds what it emits before it sends it, and acks its input afterwards, so a count reaches
//! zero only when the tree is complete. A row with several anchors belongs to a *join*: a tree of
//! its own, which counts as one tuple in each of its anchors' trees.
//!
//! Snapshots are not aligned under `at-least-once`. So from the start of a commit until its last
//! snapshot the ledger is *frozen*: a tree that completes meanwhile is still stored as open, because
//! its effects may have missed an earlier snapshot.

mod failure;
mod relay;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use arashi_model::Verdict;
use foldhash::HashMap;
use tokio::time::Instant;

use self::relay::Relay;
pub use self::{
    failure::{Cause, Failed},
    relay::{Ancestry, Reply},
};
use super::{Root, Trees};
use crate::{flow::Parcel, metrics::Meter, spread::Seat, stored::OpenRoots};

/// The memory for one task's open roots.
const MAX_OPEN_BYTES: usize = 64 << 20;

pub struct Ledger {
    seat: Seat,
    max_attempts: u32,
    max_pending: usize,
    entries: HashMap<u32, Entry>,
    newest_batch: u32,
    next_sequence: u64,
    accounts: Vec<Account>,
    /// For each node, the sequences of its open batches.
    open_by_node: Vec<BTreeSet<u64>>,
    /// While frozen, the trees that have completed.
    deferred: Option<Vec<Root>>,
    settled: Settled,
    /// Tasks that wait for any batch to complete.
    watchers: BTreeSet<usize>,
    /// Tasks that have news.
    pub to_rouse: Vec<usize>,
    /// For other members, in order.
    pub replies: Vec<(usize, Reply)>,
}

/// What the next commit makes final.
#[derive(Default)]
pub struct Settled {
    /// With the task that sent each root.
    pub verdicts: Vec<(usize, Verdict)>,
    /// How many tuples those are on.
    ids: usize,
    /// The node and sequence of each record that is no longer needed.
    pub obsolete: Vec<(usize, u64)>,
}

struct Entry {
    /// For each tree, its tuples in flight and its current generation.
    counts: Vec<(u32, u8)>,
    kind: Kind,
}

enum Kind {
    Roots(Box<Trees>),
    Join(Vec<Root>),
    Relay(Box<Relay>),
}

#[derive(Default)]
struct Account {
    batches: BTreeSet<u32>,
    open: usize,
    bytes: usize,
    waits_for_room: bool,
    replays: BTreeMap<Instant, Vec<Root>>,
    meter: Arc<Meter>,
}

impl Ledger {
    pub fn new(seat: Seat, nodes: usize, tasks: &[Arc<Meter>], max_attempts: u32, max_pending: usize) -> Self {
        Self {
            seat,
            max_attempts,
            max_pending,
            entries: HashMap::default(),
            newest_batch: 0,
            next_sequence: 0,
            accounts: tasks.iter().map(|meter| Account { meter: meter.clone(), ..Account::default() }).collect(),
            open_by_node: vec![BTreeSet::new(); nodes],
            deferred: None,
            settled: Settled::default(),
            watchers: BTreeSet::new(),
            to_rouse: Vec::new(),
            replies: Vec::new(),
        }
    }

    /// Keeps new records clear of a stored one, whichever member takes that up.
    pub fn pass_sequence(&mut self, stored: u64) {
        self.next_sequence = self.next_sequence.max(stored + 1);
    }

    /// A number for a batch that is about to be opened.
    pub fn next_batch(&mut self) -> u32 {
        loop {
            self.newest_batch = self.newest_batch.checked_add(1).unwrap_or(1);
            if !self.entries.contains_key(&self.newest_batch) {
                return self.newest_batch;
            }
        }
    }

    /// Each tree starts with a count of one, which its sender acks once it is sent.
    pub fn open(&mut self, batch: u32, mut trees: Trees) {
        if !trees.is_stored {
            trees.sequence = self.seat.own_number_from(self.next_sequence);
        }
        self.pass_sequence(trees.sequence);
        self.open_by_node[trees.node].insert(trees.sequence);
        let account = &mut self.accounts[trees.task];
        account.batches.insert(batch);
        account.open += trees.open;
        account.bytes += trees.bytes();
        let counts = vec![(1, u8::from(trees.is_stored)); trees.is_complete.len()];
        self.entries.insert(batch, Entry { counts, kind: Kind::Roots(Box::new(trees)) });
    }

    /// Reopens trees that an earlier run stored, and has them sent again.
    pub fn restore(&mut self, mut trees: Trees) {
        let batch = self.next_batch();
        trees.parcel.tags.roots.iter_mut().for_each(|root| *root = Root::new(batch, root.row() as u32, 1));
        self.accounts[trees.task].replays.entry(Instant::now()).or_default().extend(&trees.parcel.tags.roots);
        self.open(batch, trees);
    }

    /// A tree for rows with all these anchors. It too starts with a count of one.
    pub fn join(&mut self, mut anchors: Vec<Root>) -> Root {
        anchors.dedup();
        self.add(&anchors, 1);
        let batch = self.next_batch();
        self.entries.insert(batch, Entry { counts: vec![(1, 0)], kind: Kind::Join(anchors) });
        Root::new(batch, 0, 0)
    }

    /// Puts `copies` more tuples in the tree of each of `roots`.
    pub fn add(&mut self, roots: &[Root], copies: u32) {
        self.update(roots, |_, count| *count += copies);
    }

    pub fn ack(&mut self, roots: &[Root]) {
        let mut complete = Vec::new();
        self.count_down(roots, &mut complete);
        match &mut self.deferred {
            Some(deferred) => deferred.append(&mut complete),
            None => self.settle(complete),
        }
    }

    fn count_down(&mut self, roots: &[Root], complete: &mut Vec<Root>) {
        self.update(roots, |root, count| {
            *count -= 1;
            if *count == 0 {
                complete.push(root);
            }
        });
    }

    /// Visits the counts of those trees that are current.
    #[inline]
    fn update(&mut self, mut roots: &[Root], mut visit: impl FnMut(Root, &mut u32)) {
        while let Some(first) = roots.first() {
            let counts = self.entries.get_mut(&first.batch()).map_or(&mut [][..], |entry| &mut entry.counts);
            let mut visited = 0;
            for &root in roots.iter().take_while(|root| root.batch() == first.batch()) {
                match counts.get_mut(root.row()) {
                    Some((count, generation)) if *generation == root.generation() && *count > 0 => visit(root, count),
                    _ => {}
                }
                visited += 1;
            }
            roots = &roots[visited..];
        }
    }

    fn settle(&mut self, mut complete: Vec<Root>) {
        while !complete.is_empty() {
            let mut anchors = Vec::new();
            for roots in std::mem::take(&mut complete).chunk_by(|a, b| a.batch() == b.batch()) {
                self.settle_batch(roots, &mut anchors);
            }
            self.count_down(&anchors, &mut complete);
        }
    }

    fn settle_batch(&mut self, roots: &[Root], freed_anchors: &mut Vec<Root>) {
        let batch = roots[0].batch();
        match self.entries.get_mut(&batch).map(|entry| &mut entry.kind) {
            None => return,
            Some(Kind::Join(anchors)) => freed_anchors.append(anchors),
            Some(Kind::Relay(relay)) => {
                self.replies.push(relay.complete(roots));
                if relay.is_open() {
                    return;
                }
                self.accounts[relay.task].bytes -= relay.bytes();
            }
            Some(Kind::Roots(trees)) => {
                let account = &mut self.accounts[trees.task];
                roots.iter().for_each(|root| trees.is_complete[root.row()] = true);
                for verdict in trees.provenance.verdicts(roots.iter().map(|root| root.row())) {
                    self.settled.ids += verdict.ids.len();
                    self.settled.verdicts.push((trees.task, verdict));
                }
                (trees.open, trees.is_changed) = (trees.open - roots.len(), true);
                account.open -= roots.len();
                account.meter.count_acked(trees.opened_at.elapsed(), roots.len());
                self.to_rouse.extend(std::mem::take(&mut account.waits_for_room).then_some(trees.task));
                if trees.open > 0 {
                    return;
                }
                account.batches.remove(&batch);
                account.bytes -= trees.bytes();
                self.open_by_node[trees.node].remove(&trees.sequence);
                self.settled.obsolete.extend(trees.is_stored.then_some((trees.node, trees.sequence)));
                self.to_rouse.extend(std::mem::take(&mut self.watchers));
            }
        }
        self.entries.remove(&batch);
    }

    pub fn next_replay(&self, task: usize) -> Option<Instant> {
        self.accounts[task].replays.keys().next().copied()
    }

    /// Up to `limit` rows that are due to be sent again, with their streams. Each is acked once it is sent.
    pub fn take_replays(&mut self, task: usize, now: Instant, limit: usize) -> Vec<(usize, Parcel)> {
        let mut due = Vec::new();
        while due.len() < limit
            && let Some(mut first) = self.accounts[task].replays.first_entry().filter(|first| *first.key() <= now)
        {
            let count = first.get().len().min(limit - due.len());
            due.extend(first.get_mut().drain(..count));
            if first.get().is_empty() {
                first.remove();
            }
        }
        let rows = |roots: &[Root]| match &self.entries.get(&roots[0].batch())?.kind {
            Kind::Roots(trees) => Some((trees.stream, trees.rows_of(roots.to_vec()))),
            Kind::Join(_) | Kind::Relay(_) => None,
        };
        due.chunk_by(|a, b| a.batch() == b.batch()).filter_map(rows).collect()
    }

    /// How many more roots a task may send. With none, it is roused when that may have changed.
    pub fn room(&mut self, task: usize) -> usize {
        let account = &mut self.accounts[task];
        let room = if account.bytes < MAX_OPEN_BYTES { self.max_pending.saturating_sub(account.open) } else { 0 };
        account.waits_for_room = room == 0;
        room
    }

    /// The memory of a task's open roots.
    pub fn bytes(&self, task: usize) -> usize {
        self.accounts[task].bytes
    }

    pub fn open_trees(&self) -> usize {
        self.accounts.iter().map(|account| account.open).sum()
    }

    /// Every batch that is open now is older than this.
    pub fn next_sequence(&self) -> u64 {
        self.next_sequence
    }

    pub fn oldest_open(&self, nodes: &[usize]) -> u64 {
        nodes.iter().filter_map(|&node| self.open_by_node[node].first().copied()).min().unwrap_or(u64::MAX)
    }

    /// Has a task roused when the next batch is complete.
    pub fn watch(&mut self, task: usize) {
        self.watchers.insert(task);
    }

    pub fn verdicts_waiting(&self) -> usize {
        self.settled.ids
    }

    pub fn freeze(&mut self) -> Settled {
        self.deferred = Some(Vec::new());
        std::mem::take(&mut self.settled)
    }

    /// The records of a task's open roots that have changed, each with its sequence and stream.
    pub fn records(&mut self, task: usize) -> Vec<(u64, usize, OpenRoots)> {
        let (account, mut records) = (&mut self.accounts[task], Vec::new());
        for batch in &account.batches {
            if let Some(Entry { kind: Kind::Roots(trees), .. }) = self.entries.get_mut(batch)
                && trees.is_changed
            {
                account.bytes -= trees.bytes();
                records.push((trees.sequence, trees.stream, trees.record()));
                account.bytes += trees.bytes();
            }
        }
        records
    }

    /// Says whether any tree completed while it was frozen.
    pub fn thaw(&mut self) -> bool {
        let deferred = self.deferred.take().unwrap_or_default();
        let any = !deferred.is_empty();
        self.settle(deferred);
        any
    }
}
