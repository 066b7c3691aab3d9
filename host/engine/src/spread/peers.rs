//! What this member has to tell the others, and what it knows of them.
//!
//! A member that is quiet reports how many notices it has sent to and heard from each of the others. Only a notice
//! can give it more to do. So once all the reports agree on every link, nothing is running or on its way.

use std::sync::Arc;

use arashi_model::{Level, LogOutlet};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{
    LEADER, Notice, Replica, Seat, Spread, duties::Duties, link::encode, measured::Measured, taps::RemoteTaps,
};
use crate::run::{CONDITIONS, Condition, Run};

pub struct Peers {
    pub run: u64,
    pub seat: Seat,
    pub replica: Arc<dyn Replica>,
    pub duties: Duties,
    pub measured: Measured,
    pub taps: RemoteTaps,
    /// Wakes the pump.
    pub bell: Notify,
    post: Mutex<Post>,
}

struct Post {
    /// Encoded notices, by member.
    unsent: Vec<Vec<Vec<u8>>>,
    tally: Tally,
    /// Each member's last report.
    reports: Vec<Option<Tally>>,
    /// How many of this member's tasks are in each condition, and what the others were last told.
    conditions: [usize; CONDITIONS],
    told: Option<[bool; CONDITIONS]>,
}

/// Counts of notices, by member. Reports themselves are left out.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    sent: Vec<u64>,
    heard: Vec<u64>,
}

impl Peers {
    pub fn new(spread: &Spread) -> Self {
        let members = spread.members.len();
        Self {
            run: spread.id,
            seat: Seat { member: spread.me, members },
            replica: spread.replica.clone(),
            duties: Duties::default(),
            measured: Measured::default(),
            taps: RemoteTaps::default(),
            bell: Notify::new(),
            post: Mutex::new(Post {
                unsent: vec![Vec::new(); members],
                tally: Tally { sent: vec![0; members], heard: vec![0; members] },
                reports: vec![None; members],
                conditions: [0; CONDITIONS],
                told: None,
            }),
        }
    }

    pub fn tell(&self, member: usize, notice: &Notice) {
        let encoded = encode(notice);
        self.post.lock().send(member, encoded);
        self.bell.notify_one();
    }

    pub fn take_unsent(&self, member: usize) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.post.lock().unsent[member])
    }

    /// Only after it has had its effect.
    pub fn on_heard(&self, member: usize) {
        self.post.lock().tally.heard[member] += 1;
    }

    /// One of this member's tasks has entered or left a condition.
    pub fn count(&self, condition: Condition, holds: bool) {
        let post = &mut *self.post.lock();
        let count = &mut post.conditions[condition as usize];
        *count = if holds { *count + 1 } else { *count - 1 };
        if post.told.is_some() {
            self.tell_conditions(post);
        }
    }

    /// Until all its tasks exist, the others must go on taking this member to be starting.
    pub fn on_assembled(&self) {
        self.tell_conditions(&mut self.post.lock());
    }

    fn tell_conditions(&self, post: &mut Post) {
        let conditions = post.conditions.map(|count| count > 0);
        if post.told.replace(conditions) != Some(conditions) {
            self.seat.others().for_each(|member| post.send(member, encode(&Notice::Conditions(conditions))));
            self.bell.notify_one();
        }
    }

    /// Whether a member that does not lead is quiet, and has not yet said so.
    pub fn owes_report(&self, run: &Run) -> bool {
        self.post.lock().is_news(self.seat.member) && self.duties.are_done() && run.is_quiet_here()
    }

    pub fn report(&self, run: &Run) {
        let post = &mut *self.post.lock();
        // Under the lock nothing can be sent, so the tally is of the very moment at which it is quiet.
        if self.duties.are_done() && run.is_quiet_here() {
            post.reports[self.seat.member] = Some(post.tally.clone());
            post.unsent[LEADER].push(encode(&Notice::Quiet { tally: post.tally.clone(), touched: run.take_touched() }));
        }
    }

    pub fn on_report(&self, member: usize, tally: Tally) {
        self.post.lock().reports[member] = Some(tally);
    }

    /// For the leader.
    pub fn are_quiet(&self, is_quiet_here: impl FnOnce() -> bool) -> bool {
        let post = self.post.lock();
        let tally = |member: usize| if member == LEADER { Some(&post.tally) } else { post.reports[member].as_ref() };
        let agree =
            |from: usize, to: usize| tally(from).zip(tally(to)).is_some_and(|(a, b)| a.sent[to] == b.heard[from]);
        let members = || 0..self.seat.members;
        members().all(|from| members().all(|to| agree(from, to))) && is_quiet_here()
    }
}

impl Post {
    fn send(&mut self, member: usize, encoded: Vec<u8>) {
        self.unsent[member].push(encoded);
        self.tally.sent[member] += 1;
    }

    fn is_news(&self, me: usize) -> bool {
        self.reports[me].as_ref() != Some(&self.tally)
    }
}

/// A topology has one log, which the leader keeps.
impl LogOutlet for Peers {
    fn write(&self, level: Level, component: &str, task: usize, message: &str) {
        self.tell(LEADER, &Notice::Logged { level, component: component.into(), task, message: message.into() });
    }
}
