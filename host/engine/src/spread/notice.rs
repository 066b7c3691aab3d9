//! What members tell each other. All members run one release, so none of this is a lasting format.

use std::{collections::BTreeMap, sync::Arc};

use arashi_model::{Level, Verdict};
use serde::{Deserialize, Serialize};

use super::{Duty, measured::Measurements, peers::Tally};
use crate::{
    acking::{Ancestry, Provenance, Reply, Root, Stretch},
    flow::{Parcel, Progress},
    run::{CONDITIONS, FinishOrder, Run},
    worker::Snapshot,
};

#[derive(Serialize, Deserialize)]
pub enum Notice {
    // Between any two members.
    Rows { task: usize, lane: usize, rows: Box<Consignment> },
    Progress { task: usize, lane: usize, progress: Progress },
    Barrier { task: usize, lane: usize },
    Taken { task: usize, lanes: Vec<usize>, appetite: usize },
    Reply(Reply),
    Condemned { root: Root, reason: String },
    Conditions([bool; CONDITIONS]),
    Claim { task: usize, partitions: Vec<String> },
    Verdict { task: usize, verdict: Verdict },
    // From the leader.
    Duty(Duty),
    Finish { node: usize, order: FinishOrder },
    Drain,
    Tap { id: u64, node: usize, stream: Option<usize>, rows_per_second: u32 },
    Untap { id: u64 },
    // To the leader.
    Dirty,
    Snapshots { snapshots: Vec<Snapshot>, touched: Vec<usize> },
    Quiet { tally: Tally, touched: Vec<usize> },
    Measured(Measurements),
    Logged { level: Level, component: String, task: usize, message: String },
    Tapped { id: u64, line: String },
}

/// A parcel between members, with what its receiver needs to know of its roots.
#[derive(Serialize, Deserialize)]
pub struct Consignment {
    parcel: Parcel,
    roots: Vec<Stretch>,
    lineage: Lineage,
}

#[derive(Serialize, Deserialize)]
enum Lineage {
    Trees(Ancestry),
    /// By batch.
    Origins(BTreeMap<u32, Arc<Provenance>>),
}

impl Consignment {
    pub fn pack(run: &Run, mut parcel: Parcel) -> Self {
        let roots = Stretch::pack(&std::mem::take(&mut parcel.tags.roots));
        let trees = run.with_ledger(|ledger| Lineage::Trees(ledger.ancestry(&roots)));
        let lineage = trees.unwrap_or_else(|| Lineage::Origins(run.origins.lock().behind(&roots)));
        Self { parcel, roots, lineage }
    }

    pub fn unpack(self, run: &Run, sender: usize, task: usize) -> Parcel {
        let Self { mut parcel, roots, lineage } = self;
        parcel.tags.roots = match lineage {
            Lineage::Trees(ancestry) => {
                run.with_ledger(|ledger| ledger.relay(sender, task, roots, ancestry)).expect("members run one graph")
            }
            Lineage::Origins(origins) => {
                origins.into_iter().for_each(|(batch, provenance)| run.origins.lock().adopt(batch, provenance));
                Stretch::unpack(&roots)
            }
        };
        parcel
    }
}
