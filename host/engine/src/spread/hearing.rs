//! Does here what another member's notice says.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use tokio::sync::mpsc;

use super::{Notice, Peers, taps::Forwarders};
use crate::{
    flow::Message,
    run::{CONDITIONS, Condition, OwnConditions, Run},
    worker::Snapshot,
};

pub struct Hearing {
    run: Arc<Run>,
    peers: Arc<Peers>,
    snapshots: mpsc::Sender<Snapshot>,
    /// By member.
    conditions: Vec<OwnConditions>,
    taps: Forwarders,
}

impl Hearing {
    pub fn new(run: Arc<Run>, peers: Arc<Peers>, snapshots: mpsc::Sender<Snapshot>) -> Self {
        let mut conditions: Vec<_> = (0..run.seat.members).map(|_| OwnConditions::default()).collect();
        for member in run.seat.others() {
            for condition in [Condition::Starting, Condition::Reading] {
                run.count(&mut conditions[member], condition, true);
            }
        }
        Self { run, peers, snapshots, conditions, taps: Forwarders::default() }
    }

    pub fn hear(&mut self, from: usize, notice: Notice) {
        let run = &self.run;
        match notice {
            Notice::Rows { task, lane, rows } => run.post(task, lane, Message::Rows(rows.unpack(run, from, task))),
            Notice::Progress { task, lane, progress } => run.post(task, lane, Message::Progress(progress)),
            Notice::Barrier { task, lane } => run.post(task, lane, Message::Barrier),
            Notice::Taken { task, lanes, appetite } => {
                run.mailboxes[task].set_appetite(appetite);
                run.mailboxes[task].on_taken_away(&lanes).into_iter().for_each(|sender| run.rouse(sender));
            }
            Notice::Reply(reply) => {
                run.with_ledger(|ledger| ledger.hear(reply));
                run.mark_dirty();
            }
            Notice::Condemned { root, reason } => drop(run.condemn(root, &reason)),
            Notice::Conditions(conditions) => self.set_conditions(from, conditions),
            Notice::Claim { task, partitions } => run.claim(task, partitions),
            Notice::Verdict { task, verdict } => run.deliver(task, verdict),

            Notice::Duty(duty) => self.peers.duties.add(duty),
            Notice::Finish { node, order } => run.order_finish(node, order),
            Notice::Drain => run.drain(),
            Notice::Tap { id, node, stream, rows_per_second } => {
                self.taps.open(id, &run.taps[node], stream, rows_per_second, self.peers.clone());
            }
            Notice::Untap { id } => self.taps.close(id),

            Notice::Dirty => run.mark_dirty(),
            Notice::Snapshots { snapshots, touched } => {
                self.touch(touched);
                // There is room for one from every task, so this fails only once the coordinator has gone.
                snapshots.into_iter().for_each(|snapshot| drop(self.snapshots.try_send(snapshot)));
            }
            Notice::Quiet { tally, touched } => {
                self.touch(touched);
                self.peers.on_report(from, tally);
                return run.bell.notify_one();
            }
            Notice::Measured(measurements) => self.peers.measured.set(from, measurements),
            Notice::Logged { level, component, task, message } => {
                run.environment.logs.iter().for_each(|logs| logs.write(level, &component, task, &message));
            }
            Notice::Tapped { id, line } => self.peers.taps.pass_on(id, line),
        }
        self.peers.on_heard(from);
    }

    /// Those that begin come first, so that no task slips through between two that hold it back.
    fn set_conditions(&mut self, member: usize, conditions: [bool; CONDITIONS]) {
        for holds in [true, false] {
            for condition in Condition::ALL.into_iter().filter(|&it| conditions[it as usize] == holds) {
                self.run.count(&mut self.conditions[member], condition, holds);
            }
        }
    }

    fn touch(&self, nodes: Vec<usize>) {
        nodes.into_iter().for_each(|node| self.run.counters[node].is_touched.store(true, SeqCst));
    }
}
