//! What every task does, whether it runs a spout or a bolt.

mod describe;
mod emit;
mod give_up;
mod restore;

use std::sync::{Arc, atomic::Ordering::SeqCst};

use arashi_model::{Body, Changes, Charge, Fault, FaultKind, Level, Node, Task};
use serde::{Deserialize, Serialize};
use tokio::{sync::mpsc, time::Instant};

pub use self::{describe::describe_task, give_up::Casualty};
use crate::{
    Outcome,
    counters::Counters,
    flow::{Mailbox, NodeWiring, Outlet, Parcel},
    metrics::{Meter, Phase},
    patience::back_off,
    run::{Condition, OwnConditions, Run},
    stored::{Key, Kind, Letter, NodeTimes, OnStream, Records, RecoveredNode},
    time::{Delay, Stamper},
};

/// How many times over a record is in memory while it is committed.
const COMMIT_COPIES: usize = 3;

/// A task's part of a commit.
#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub node: usize,
    pub state: Changes,
    pub records: Records,
    pub dead_letters: Vec<Letter>,
    /// The numbers of the dead letters that have been replayed.
    pub revived: Vec<u64>,
    pub times: NodeTimes,
    pub epoch: u64,
    /// For its records, until they are written.
    #[serde(skip)]
    pub memory: Option<Charge>,
}

/// What has become of commits since a task's last step.
pub struct News {
    pub wants_snapshot: bool,
    /// Its last snapshot has just become durable.
    pub is_committed: bool,
}

/// What a task does after one step.
pub enum Next {
    Step,
    /// It has work, but backs off after a failure or waits for something that is unavailable.
    Wait(Option<Instant>),
    /// It has work, but others hold it back.
    Block(Option<Instant>),
    /// It has nothing to do until a root that failed elsewhere is due to be sent again.
    Linger(Option<Instant>),
    /// It has nothing to do.
    Rest(Option<Instant>),
}

pub struct Worker {
    pub run: Arc<Run>,
    /// Among all the topology's tasks.
    pub id: usize,
    pub node: usize,
    pub task: Task,
    pub outlet: Outlet,
    pub stamper: Option<Stamper>,
    /// What it has gathered for its next snapshot.
    pub snapshot: Snapshot,
    delay: Delay,
    /// Roots that an `at-least-once` run left open, for a run under another guarantee to send.
    inherited: Vec<(usize, Parcel)>,
    dead_letter_bytes: usize,
    memory: Charge,
    conditions: OwnConditions,
    snapshots: mpsc::Sender<Snapshot>,
    /// The latest commit that it has given a snapshot for, and the latest that it knows is durable.
    answered: u64,
    committed: u64,
    /// How many times in a row it has found something unavailable.
    waits: u32,
}

impl Worker {
    pub fn new(
        run: Arc<Run>,
        id: usize,
        outlet: Outlet,
        snapshots: mpsc::Sender<Snapshot>,
        recovered: &RecoveredNode,
    ) -> Self {
        let node = run.node_of(id);
        let rule = run.graph.nodes[node].event_time.clone();
        // A bolt that reads times from a field would find them late in any replay that passes through it.
        let upstream = if rule.is_some() { &run.wiring.nodes[node].ancestors[..] } else { &[] };
        let mut worker = Self {
            task: describe_task(
                &run.graph,
                &run.wiring,
                &run.environment,
                node,
                id - run.wiring.nodes[node].tasks.start,
                &run.counters[node],
                &run.meters[id],
            ),
            memory: Charge::new(run.environment.memory.clone()),
            delay: Delay::new([upstream, &[node]].concat()),
            stamper: rule.map(|rule| Stamper::new(rule, recovered.newest.clone())),
            snapshot: Snapshot::default(),
            inherited: Vec::new(),
            dead_letter_bytes: 0,
            conditions: OwnConditions::default(),
            answered: 0,
            committed: 0,
            waits: 0,
            run,
            id,
            node,
            outlet,
            snapshots,
        };
        worker.set(Condition::Starting, true);
        worker
    }

    pub fn spec(&self) -> &Node<Body> {
        &self.run.graph.nodes[self.node]
    }

    pub fn wiring(&self) -> &NodeWiring {
        &self.run.wiring.nodes[self.node]
    }

    pub fn counters(&self) -> &Counters {
        &self.run.counters[self.node]
    }

    pub fn meter(&self) -> &Meter {
        &self.run.meters[self.id]
    }

    pub fn count_restart(&self, reason: &str) {
        *self.counters().last_restart_reason.lock() = Some(reason.to_owned());
        self.meter().restarts.add(1);
    }

    pub fn mailbox(&self) -> &Mailbox {
        &self.run.mailboxes[self.id]
    }

    pub fn key(&self, kind: Kind) -> Key {
        Key::new(kind).name(&self.task.component)
    }

    pub fn set(&mut self, condition: Condition, holds: bool) {
        self.run.set(&mut self.conditions, condition, holds);
    }

    /// How a fault that cannot be got over ends the topology.
    pub fn halt(&self, fault: Fault) -> Outcome {
        match fault.kind {
            FaultKind::Closed => Outcome::Closed,
            _ => Outcome::Halted(format!("{}, task {}: {fault}", self.task.component, self.task.index)),
        }
    }

    /// Pauses as a step asked, until there is news or the time has come.
    pub async fn pause(&self, next: Next) {
        let until = match next {
            Next::Step => return tokio::task::yield_now().await,
            Next::Wait(until) => {
                self.meter().enter(Phase::Waiting);
                until
            }
            Next::Block(until) => {
                self.meter().enter(Phase::Blocked);
                until
            }
            Next::Linger(until) => {
                self.meter().enter(Phase::Idle);
                until
            }
            Next::Rest(until) => {
                self.meter().enter(Phase::Idle);
                self.run.rest(self.id);
                until
            }
        };
        let news = self.mailbox().bell.notified();
        match until {
            Some(until) => tokio::select! {
                biased;
                () = news => {}
                () = self.run.environment.sleep_until(until) => {}
            },
            None => news.await,
        }
    }

    /// Says what it waits for, and returns when to try again.
    pub fn wait_for(&mut self, fault: &Fault) -> Instant {
        if self.waits == 0 {
            self.task.log.write(Level::Warn, self.task.index, &format!("waiting: {fault}"));
        }
        self.run.set_waiting(self.id, Some(format!("{}: {fault}", self.task.component)));
        self.waits = self.waits.saturating_add(1);
        Instant::now() + back_off(self.waits)
    }

    pub fn stop_waiting(&mut self) {
        if std::mem::take(&mut self.waits) > 0 {
            self.run.set_waiting(self.id, None);
        }
    }

    /// For a call that has no tuple to blame: when to try again, unless the topology must halt.
    pub fn retry_at(&mut self, fault: Fault, doing: &str, attempts: &mut u32) -> Result<Instant, Outcome> {
        *attempts += u32::from(fault.kind != FaultKind::Unavailable);
        match fault.kind {
            FaultKind::Unavailable => Ok(self.wait_for(&fault)),
            FaultKind::Retry | FaultKind::Crashed if *attempts < self.run.graph.settings.max_attempts => {
                self.task.log.write(Level::Warn, self.task.index, &format!("failed while {doing}: {fault}"));
                Ok(Instant::now() + back_off(*attempts))
            }
            FaultKind::Retry | FaultKind::Crashed => {
                Err(self.halt(Fault::fatal(format!("failed while {doing}, on attempt {attempts}: {fault}"))))
            }
            FaultKind::Invalid | FaultKind::Fatal | FaultKind::Closed => Err(self.halt(fault)),
        }
    }

    /// Starts a step.
    pub fn begin(&mut self) -> News {
        self.run.begin(self.id);
        self.meter().enter(Phase::Busy);
        // In this order, because a commit is durable before the next is asked for.
        let wants_snapshot = self.run.requested.load(SeqCst) > self.answered;
        let committed = self.run.committed.load(SeqCst);
        News { wants_snapshot, is_committed: std::mem::replace(&mut self.committed, committed) < committed }
    }

    /// Charges the task's memory to its tenant: these bytes, and what every task keeps.
    pub fn charge(&mut self, bytes: usize) {
        let roots = self.run.with_ledger(|ledger| ledger.bytes(self.id)).unwrap_or(0);
        self.memory.set(bytes + roots + COMMIT_COPIES * self.dead_letter_bytes);
    }

    pub fn is_waiting(&self) -> bool {
        self.waits > 0
    }

    /// Adds what every task keeps to the snapshot, and hands it in.
    pub fn hand_in_snapshot(&mut self) {
        let mut snapshot = Snapshot { node: self.node, ..std::mem::take(&mut self.snapshot) };
        let newest = self.key(Kind::Newest);
        for (partition, time) in self.stamper.iter_mut().flat_map(Stamper::take_changes) {
            snapshot.records.put(newest.clone().name(partition), &time);
        }
        for (sequence, stream, rows) in self.run.with_ledger(|ledger| ledger.records(self.id)).unwrap_or_default() {
            let stream = self.spec().streams[stream].clone();
            let stored =
                OnStream { component: self.task.component.clone(), stream: stream.name, fields: stream.fields, rows };
            snapshot.records.put(self.key(Kind::OpenRoots).number(sequence), &stored);
        }
        let records: usize = snapshot.records.0.values().flatten().map(Vec::len).sum();
        let memory = snapshot.memory.insert(Charge::new(self.task.memory.clone()));
        memory.set(COMMIT_COPIES * (records + self.dead_letter_bytes));
        (self.answered, self.dead_letter_bytes) = (self.answered + 1, 0);
        // There is room for one from every task, so this fails only once the coordinator has gone.
        self.snapshots.try_send(snapshot).ok();
    }
}

/// The earliest of some moments that may never come.
pub fn earliest<const N: usize>(moments: [Option<Instant>; N]) -> Option<Instant> {
    moments.into_iter().flatten().min()
}
