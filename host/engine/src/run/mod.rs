//! What the tasks and the coordinator of one run share. Each member of a spread run has its own.

mod activity;
mod commits;
mod conditions;
mod post;
mod verdicts;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use arashi_model::{Body, Graph, Guarantee, Log, Node, Origin};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

pub use self::conditions::{CONDITIONS, Condition, OwnConditions};
use self::{activity::Activity, conditions::Conditions, verdicts::Verdicts};
use crate::{
    Environment, Status,
    acking::{Ledger, RecentOrigins, Root, brief},
    counters::Counters,
    epochs::Epochs,
    flow::{Mailbox, Wiring},
    metrics::{CommitMeter, Meter},
    spread::{LEADER, Notice, Peers, Seat},
    tap::Taps,
};

pub struct Run {
    /// Random.
    pub id: u64,
    pub began: Instant,
    pub seat: Seat,
    /// If it is spread.
    pub peers: Option<Arc<Peers>>,
    pub graph: Graph<Body>,
    pub wiring: Wiring,
    pub environment: Environment,
    /// By task.
    pub mailboxes: Vec<Mailbox>,
    pub meters: Vec<Arc<Meter>>,
    /// By node.
    pub counters: Vec<Counters>,
    pub taps: Vec<Taps>,
    /// For what concerns no one component.
    pub log: Log,
    /// Every task has opened.
    pub is_started: watch::Sender<bool>,
    pub spout_tasks: Vec<usize>,
    pub epochs: Mutex<Epochs>,
    /// Under `at-least-once`.
    ledger: Option<Mutex<Ledger>>,
    /// Under the other guarantees.
    pub origins: Mutex<RecentOrigins>,
    pub verdicts: Mutex<Verdicts>,
    /// By task.
    pub finish_orders: Vec<Mutex<Option<FinishOrder>>>,
    /// The number of the latest commit that tasks were asked for, and of the latest that is durable.
    pub requested: AtomicU64,
    pub committed: AtomicU64,
    pub commits: Mutex<CommitMeter>,
    pub committed_epoch: AtomicU64,
    /// Wakes the coordinator.
    pub bell: Notify,
    /// By task; the coordinator's comes last.
    waiting: Mutex<BTreeMap<usize, String>>,
    activity: Activity,
    conditions: Conditions,
    is_dirty: AtomicBool,
    is_draining: AtomicBool,
}

/// Tells a bolt's tasks that their input is over.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FinishOrder {
    /// Names this finish among the node's, so that it resumes after a crash. With none, it has
    /// finished before, and only what has come due since is left.
    pub round: Option<u64>,
}

impl Run {
    /// `epoch` is the last one that was committed.
    pub fn new(
        graph: Graph<Body>,
        wiring: Wiring,
        mailboxes: Vec<Mailbox>,
        environment: Environment,
        peers: Option<Arc<Peers>>,
        epoch: u64,
    ) -> Self {
        let seat = peers.as_ref().map_or(Seat::ALONE, |peers| peers.seat);
        let (tasks, settings) = (wiring.task_count(), &graph.settings);
        let spouts = || graph.nodes.iter().zip(&wiring.nodes).filter(|(node, _)| matches!(node.body, Body::Source(_)));
        let paced = spouts().filter(|(_, wired)| wired.reads_epochs).flat_map(|(_, wired)| wired.tasks.clone());
        let meters: Vec<_> = (0..tasks).map(|_| Arc::default()).collect();
        let ledger = || Ledger::new(seat, graph.nodes.len(), &meters, settings.max_attempts, settings.max_pending);
        Self {
            id: peers.as_ref().map_or_else(|| fastrand::u64(..), |peers| peers.run),
            began: Instant::now(),
            counters: graph.nodes.iter().map(|node| Counters::new(environment.log(&node.name))).collect(),
            taps: graph.nodes.iter().map(|_| Taps::default()).collect(),
            log: environment.log(&graph.name),
            is_started: watch::Sender::new(tasks == 0),
            spout_tasks: spouts().flat_map(|(_, wired)| wired.tasks.clone()).collect(),
            epochs: Mutex::new(Epochs::new(tasks, paced.collect(), epoch)),
            ledger: (settings.guarantee == Guarantee::AtLeastOnce).then(|| Mutex::new(ledger())),
            origins: Mutex::new(RecentOrigins::new(seat)),
            verdicts: Mutex::default(),
            finish_orders: (0..tasks).map(|_| Mutex::default()).collect(),
            requested: AtomicU64::new(0),
            committed: AtomicU64::new(0),
            commits: Mutex::default(),
            committed_epoch: AtomicU64::new(epoch),
            bell: Notify::new(),
            waiting: Mutex::default(),
            activity: Activity::new(tasks, wiring.homes.iter().filter(|&&home| home == seat.member).count()),
            conditions: Conditions::default(),
            is_dirty: AtomicBool::new(false),
            is_draining: AtomicBool::new(false),
            seat,
            peers,
            graph,
            wiring,
            environment,
            mailboxes,
            meters,
        }
    }

    pub fn guarantee(&self) -> Guarantee {
        self.graph.settings.guarantee
    }

    pub fn now(&self) -> i64 {
        self.environment.clock.now()
    }

    pub fn node_of(&self, task: usize) -> usize {
        self.wiring.nodes.partition_point(|node| node.tasks.end <= task)
    }

    /// Call this after the news is in place.
    pub fn rouse(&self, task: usize) {
        if self.activity.rouse(task) {
            self.mailboxes[task].bell.notify_one();
        }
    }

    pub fn rouse_all(&self) {
        (0..self.mailboxes.len()).for_each(|task| self.rouse(task));
    }

    pub fn begin(&self, task: usize) {
        self.activity.begin(task);
    }

    pub fn rest(&self, task: usize) {
        self.activity.rest(task);
        if self.activity.is_quiet() {
            self.bell.notify_one();
            self.peers.iter().filter(|_| !self.seat.leads()).for_each(|peers| peers.bell.notify_one());
        }
    }

    pub fn is_quiet_here(&self) -> bool {
        self.activity.is_quiet()
    }

    /// Only the leader knows.
    pub fn is_quiet(&self) -> bool {
        self.is_quiet_here() && self.peers.as_ref().is_none_or(|peers| peers.are_quiet(|| self.is_quiet_here()))
    }

    pub fn any(&self, condition: Condition) -> bool {
        self.conditions.count(condition) > 0
    }

    pub fn set(&self, own: &mut OwnConditions, condition: Condition, holds: bool) {
        if self.count(own, condition, holds) {
            self.peers.iter().for_each(|peers| peers.count(condition, holds));
        }
    }

    /// As `set`, but the other members are not told. Says whether it is a change.
    pub fn count(&self, own: &mut OwnConditions, condition: Condition, holds: bool) -> bool {
        let count = self.conditions.set(own, condition, holds);
        match (condition, count) {
            (Condition::Starting, Some(0)) => {
                self.is_started.send_replace(true);
                self.rouse_all();
                self.bell.notify_one();
            }
            (Condition::Pressed, Some(0)) => self.rouse_all(),
            (Condition::Swamped, Some(0)) => self.spout_tasks.iter().for_each(|&task| self.rouse(task)),
            (Condition::Pressed | Condition::Stashing, Some(1)) => self.bell.notify_one(),
            _ => {}
        }
        count.is_some()
    }

    pub fn input_is_over(&self) -> bool {
        !self.any(Condition::Reading)
    }

    pub fn order_finish(&self, node: usize, order: FinishOrder) {
        if self.seat.leads() {
            self.tell_others(|| Notice::Finish { node, order });
        }
        for task in self.wiring.nodes[node].tasks.clone() {
            *self.finish_orders[task].lock() = Some(order);
            self.rouse(task);
        }
    }

    pub fn drain(&self) {
        if self.seat.leads() {
            self.tell_others(|| Notice::Drain);
        }
        self.epochs.lock().drain();
        self.is_draining.store(true, SeqCst);
        self.rouse_all();
        self.bell.notify_one();
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(SeqCst)
    }

    pub fn has_ledger(&self) -> bool {
        self.ledger.is_some()
    }

    /// Does nothing under the guarantees that keep no trees.
    pub fn with_ledger<T>(&self, act: impl FnOnce(&mut Ledger) -> T) -> Option<T> {
        let mut ledger = self.ledger.as_ref()?.lock();
        let result = act(&mut ledger);
        let (to_rouse, replies) = (std::mem::take(&mut ledger.to_rouse), std::mem::take(&mut ledger.replies));
        drop(ledger);
        replies.into_iter().for_each(|(member, reply)| self.tell(member, &Notice::Reply(reply)));
        to_rouse.into_iter().for_each(|task| self.rouse(task));
        Some(result)
    }

    /// Notes that a tuple was given up on, and says where its tree began.
    pub fn condemn(&self, root: Root, reason: &str) -> Option<Origin> {
        self.with_ledger(|ledger| ledger.condemn(root, reason)).unwrap_or_else(|| {
            let reader = self.seat.owner_of(root.batch().into());
            if root.is_tree() && reader != self.seat.member {
                // By way of the leader, so that it gets there before the news of its commit.
                let next = if self.seat.leads() { reader } else { LEADER };
                self.tell(next, &Notice::Condemned { root, reason: brief(reason) });
            }
            self.origins.lock().condemn(root, reason)
        })
    }

    /// With no reason, the wait is over.
    pub fn set_waiting(&self, task: usize, reason: Option<String>) {
        let mut waiting = self.waiting.lock();
        match reason {
            Some(reason) => waiting.insert(task, reason),
            None => waiting.remove(&task),
        };
    }

    pub fn status(&self) -> Status {
        let component = |(index, node): (usize, &Node<Body>)| {
            let tasks = &self.meters[self.wiring.nodes[index].tasks.clone()];
            self.counters[index].status(&node.name, tasks.len(), tasks.iter().map(|task| task.read().totals).sum())
        };
        let mut status = Status {
            components: self.graph.nodes.iter().enumerate().map(component).collect(),
            commits: self.commits.lock().seconds.count,
            epoch: self.committed_epoch.load(SeqCst),
            waiting: self.waiting.lock().values().cloned().collect(),
        };
        self.peers.iter().for_each(|peers| peers.measured.add_to_status(&mut status));
        status.waiting.dedup();
        status
    }
}
