//! Trees that cross from one member to another.
//!
//! If members sent their adds and acks to a root's own ledger, an ack could overtake the add before it and
//! complete a tree too soon. So rows that arrive start *relays*: local trees, each of which stands for some
//! tuples of the sender's, and acks those when it is complete. Only that ack crosses back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Cause, Entry, Kind, Ledger, failure::Standing};
use crate::acking::{Provenance, Root, Stretch, provenance::brief, trees::Trouble};

/// The standing of each stretch of a parcel, so that its receiver can rule on a failure without asking.
#[derive(Serialize, Deserialize)]
pub struct Ancestry {
    provenances: Vec<Arc<Provenance>>,
    /// None for one whose roots are already being replayed.
    forebears: Vec<Option<Forebear>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Forebear {
    provenance: u32,
    row: u32,
    trouble: Trouble,
}

/// What became of tuples, for the member that sent them and under its names.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    Acked(Vec<Stretch>),
    Failed(Root, Cause),
    Condemned(Root, String),
}

/// The relays of one parcel, one for each stretch.
pub(super) struct Relay {
    /// The one that received it.
    pub task: usize,
    sender: usize,
    stretches: Vec<Stretch>,
    ancestry: Ancestry,
    open: usize,
}

impl Relay {
    pub fn is_open(&self) -> bool {
        self.open > 0
    }

    pub fn bytes(&self) -> usize {
        let provenances: usize = self.ancestry.provenances.iter().map(|it| it.bytes()).sum();
        provenances + self.stretches.len() * size_of::<(Stretch, Option<Forebear>, u64)>()
    }

    pub fn standing(&self, index: usize) -> Option<Standing<'_>> {
        let Forebear { provenance, row, trouble } = self.ancestry.forebears[index]?;
        Some(Standing { provenance: &self.ancestry.provenances[provenance as usize], row: row as usize, trouble })
    }

    pub fn complete(&mut self, roots: &[Root]) -> (usize, Reply) {
        self.open -= roots.len();
        (self.sender, Reply::Acked(roots.iter().map(|root| self.stretches[root.row()]).collect()))
    }

    pub fn fail(&mut self, index: usize, cause: Cause) -> (usize, Reply) {
        self.ancestry.forebears[index] = None;
        (self.sender, Reply::Failed(self.stretches[index].root, cause))
    }

    pub fn condemn(&self, index: usize, reason: &str) -> (usize, Reply) {
        (self.sender, Reply::Condemned(self.stretches[index].root, brief(reason)))
    }
}

impl Ledger {
    /// For rows that are about to leave.
    pub fn ancestry(&self, stretches: &[Stretch]) -> Ancestry {
        let mut provenances: Vec<Arc<Provenance>> = Vec::new();
        let mut forebear = |Standing { provenance, row, trouble }| {
            let known = provenances.iter().rposition(|known| Arc::ptr_eq(known, provenance));
            let index = known.unwrap_or_else(|| {
                provenances.push(provenance.clone());
                provenances.len() - 1
            });
            Forebear { provenance: index as u32, row: row as u32, trouble }
        };
        let standing = |root: Root| root.is_tree().then(|| self.standing(root)).flatten();
        let forebears = stretches.iter().map(|stretch| standing(stretch.root).map(&mut forebear)).collect();
        Ancestry { provenances, forebears }
    }

    /// Starts the relays for rows that a member has sent to a task, and gives the rows' new roots.
    pub fn relay(&mut self, sender: usize, task: usize, stretches: Vec<Stretch>, ancestry: Ancestry) -> Vec<Root> {
        let batch = self.next_batch();
        let rename = |(&Stretch { root, rows }, index)| Stretch {
            root: if root.is_tree() { Root::new(batch, index, root.generation()) } else { root },
            rows,
        };
        let renamed: Vec<_> = stretches.iter().zip(0..).map(rename).collect();
        let open = stretches.iter().filter(|stretch| stretch.root.is_tree()).count();
        if open > 0 {
            let relay = Relay { task, sender, stretches, ancestry, open };
            self.accounts[task].bytes += relay.bytes();
            let counts = renamed.iter().map(|stretch| (stretch.rows, stretch.root.generation())).collect();
            self.entries.insert(batch, Entry { counts, kind: Kind::Relay(Box::new(relay)) });
        }
        Stretch::unpack(&renamed)
    }

    pub fn hear(&mut self, reply: Reply) {
        match reply {
            Reply::Acked(stretches) => self.ack(&Stretch::unpack(&stretches)),
            Reply::Failed(tuple, cause) => self.send_again(tuple, cause, Instant::now()),
            Reply::Condemned(tuple, reason) => drop(self.condemn(tuple, &reason)),
        }
    }
}
