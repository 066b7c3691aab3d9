//! What a failed tuple means for the roots that it descends from.

use std::{collections::BTreeSet, sync::Arc};

use arashi_model::Origin;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Entry, Kind, Ledger};
use crate::{
    acking::{Provenance, Root, trees::Trouble},
    patience::back_off,
};

/// After this many, a lost instance spends an attempt too: the tuple may be what kills it.
const MAX_PARDONS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// It spends an attempt.
    Tuple,
    /// The instance that held it died.
    Instance,
    /// Something outside is down.
    Outside,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Failed {
    /// Its root is sent again.
    Replayed,
    /// That was the last of this many attempts.
    Exhausted(u32),
}

/// Where a tree began, and how it has fared.
#[derive(Clone, Copy)]
pub(super) struct Standing<'a> {
    pub provenance: &'a Arc<Provenance>,
    pub row: usize,
    pub trouble: Trouble,
}

impl Ledger {
    /// None for a join, and for a tree that is complete or is being replayed.
    fn standing_of_root(&self, root: Root) -> Option<Standing<'_>> {
        let (Entry { counts, kind }, row) = (self.entries.get(&root.batch())?, root.row());
        counts.get(row).filter(|&&(count, generation)| count > 0 && generation == root.generation())?;
        match kind {
            Kind::Join(_) => None,
            Kind::Relay(relay) => relay.standing(row),
            Kind::Roots(trees) => {
                let trouble = trees.troubles.get(&(row as u32)).copied().unwrap_or_default();
                Some(Standing { provenance: &trees.provenance, row, trouble })
            }
        }
    }

    /// The current roots that a tuple descends from, through any joins.
    fn roots_behind(&self, tuple: Root) -> Vec<Root> {
        let (mut found, mut seen, mut unvisited) = (Vec::new(), BTreeSet::new(), vec![tuple]);
        while let Some(root) = unvisited.pop() {
            match self.entries.get(&root.batch()).filter(|_| seen.insert(root)).map(|entry| &entry.kind) {
                Some(Kind::Join(anchors)) => unvisited.extend(anchors.iter().rev()),
                Some(_) => found.extend(self.standing_of_root(root).map(|_| root)),
                None => {}
            }
        }
        found
    }

    /// The origin of a tuple's first root, with the worst trouble of any.
    pub(super) fn standing(&self, tuple: Root) -> Option<Standing<'_>> {
        self.standing_of_root(tuple).or_else(|| {
            let all = self.roots_behind(tuple).into_iter().filter_map(|root| self.standing_of_root(root));
            all.reduce(|first, other| Standing { trouble: first.trouble.worst(other.trouble), ..first })
        })
    }

    /// Which attempt a tuple is part of, from 1. With none, its roots are already being replayed.
    pub fn attempt(&self, tuple: Root) -> Option<u32> {
        self.standing(tuple).map(|standing| standing.trouble.attempts + 1)
    }

    /// Fails a tuple's trees, unless they have no attempt left. The tuple is still to be acked.
    pub fn fail(&mut self, tuple: Root, cause: Cause, now: Instant) -> Failed {
        let Some(Standing { trouble, .. }) = self.standing(tuple) else { return Failed::Replayed };
        let cause = if cause == Cause::Instance && trouble.pardons >= MAX_PARDONS { Cause::Tuple } else { cause };
        if cause == Cause::Tuple && trouble.attempts + 1 >= self.max_attempts {
            return Failed::Exhausted(trouble.attempts + 1);
        }
        self.send_again(tuple, cause, now);
        Failed::Replayed
    }

    pub(super) fn send_again(&mut self, tuple: Root, cause: Cause, now: Instant) {
        for root in self.roots_behind(tuple) {
            match self.entries.get_mut(&root.batch()) {
                Some(Entry { counts, kind: Kind::Roots(trees) }) => {
                    let trouble = trees.troubles.entry(root.row() as u32).or_default();
                    *(if cause == Cause::Tuple { &mut trouble.attempts } else { &mut trouble.pardons }) += 1;
                    let pause = back_off(if cause == Cause::Outside { trouble.pardons } else { trouble.attempts });
                    let generation = root.generation().checked_add(1).unwrap_or(1);
                    counts[root.row()] = (1, generation);
                    trees.is_changed = true;
                    let replay = Root::new(root.batch(), root.row() as u32, generation);
                    self.accounts[trees.task].replays.entry(now + pause).or_default().push(replay);
                    self.to_rouse.push(trees.task);
                }
                Some(Entry { kind: Kind::Relay(relay), .. }) => self.replies.push(relay.fail(root.row(), cause)),
                _ => {}
            }
        }
    }

    /// Notes that a tuple was given up on, and says where its first tree began.
    pub fn condemn(&mut self, tuple: Root, reason: &str) -> Option<Origin> {
        for root in self.roots_behind(tuple) {
            match &self.entries[&root.batch()].kind {
                Kind::Roots(trees) => trees.provenance.condemn(root.row(), reason),
                Kind::Relay(relay) => self.replies.push(relay.condemn(root.row(), reason)),
                Kind::Join(_) => {}
            }
        }
        self.standing(tuple).map(|standing| standing.provenance.origin(standing.row))
    }
}
