//! A task's queues, one lane for each sender, and the bell that wakes it.
//!
//! A push always succeeds; the sender then asks [`Mailbox::holds_back`] before it makes more. A
//! sender whose own lane is empty is never held back, so no input can crowd out another.
//!
//! The mailbox of a task on another member keeps no messages. It counts the parcels that are on their way
//! or waiting there, and so holds senders back in the same way.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use arashi_model::Charge;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::Parcel;
use crate::time::Mark;

/// Parcels are joined into one call up to this size.
const MAX_TAKE_BYTES: usize = 2 << 20;

pub enum Message {
    Rows(Parcel),
    Progress(Progress),
    /// What came before belongs to the commit under way, and what follows to the next.
    Barrier,
}

/// A sender's promise about the rows that it has yet to send.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// It has sent all that it has of this epoch and those before.
    pub frontier: u64,
    pub mark: Mark,
}

pub struct Lane {
    pub input: usize,
    pub sender: usize,
    /// It closes a cycle, so holding its sender back could deadlock.
    pub is_back_edge: bool,
}

pub struct Mailbox {
    pub lanes: Vec<Lane>,
    pub bell: Notify,
    capacity_bytes: usize,
    /// The rows that the task wants in one call.
    appetite: AtomicUsize,
    queues: Mutex<Queues>,
}

struct Queues {
    lanes: Vec<Queue>,
    rows: usize,
    bytes: Charge,
    back_edge_bytes: usize,
    /// The lane to look at first.
    turn: usize,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    /// The rows and bytes of each parcel that a task on another member has not taken yet.
    away: VecDeque<(usize, usize)>,
    rows: usize,
    /// All the rows that it has ever had.
    received: u64,
    sender_waits: bool,
}

/// What one visit to the mailbox found.
#[derive(Default)]
pub struct Taken {
    /// The input that all of `parcels` belong to.
    pub input: usize,
    pub parcels: Vec<Parcel>,
    /// The lane of each parcel.
    pub lanes: Vec<usize>,
    /// By lane. It holds once the parcels are dealt with.
    pub progress: Vec<(usize, Progress)>,
    /// Senders that are no longer held back.
    pub freed: Vec<usize>,
}

impl Mailbox {
    pub fn new(lanes: Vec<Lane>, capacity_bytes: usize, bytes: Charge) -> Self {
        let queues = lanes.iter().map(|_| Queue::default()).collect();
        let queues = Queues { lanes: queues, rows: 0, bytes, back_edge_bytes: 0, turn: 0 };
        Self { lanes, bell: Notify::new(), capacity_bytes, appetite: AtomicUsize::new(1), queues: Mutex::new(queues) }
    }

    pub fn appetite(&self) -> usize {
        self.appetite.load(Relaxed)
    }

    pub fn set_appetite(&self, rows: usize) {
        self.appetite.store(rows, Relaxed);
    }

    pub fn push(&self, lane: usize, message: Message) {
        let queues = &mut *self.queues.lock();
        let queue = &mut queues.lanes[lane];
        match (&message, queue.messages.back()) {
            (Message::Rows(parcel), _) => {
                queue.rows += parcel.rows();
                queue.received += parcel.rows() as u64;
                queues.rows += parcel.rows();
                queues.bytes.set(queues.bytes.bytes() + parcel.bytes());
                queues.back_edge_bytes += if self.lanes[lane].is_back_edge { parcel.bytes() } else { 0 };
            }
            (Message::Progress(_), Some(Message::Progress(_))) => drop(queue.messages.pop_back()),
            _ => {}
        }
        queue.messages.push_back(message);
    }

    /// If so, the sender is named in [`Taken::freed`] once that changes.
    pub fn holds_back(&self, lane: usize) -> bool {
        let queues = &mut *self.queues.lock();
        let waits = !self.lanes[lane].is_back_edge && queues.lanes[lane].rows > 0 && self.is_full(queues);
        queues.lanes[lane].sender_waits = waits;
        waits
    }

    /// The limit in rows keeps the queue of a slow bolt short in time, and so commits prompt.
    fn is_full(&self, queues: &Queues) -> bool {
        queues.bytes.bytes() >= self.capacity_bytes || queues.rows >= 2 * self.appetite()
    }

    pub fn bytes(&self) -> usize {
        self.queues.lock().bytes.bytes()
    }

    /// The rows that it has been sent by one input.
    pub fn received(&self, input: usize) -> u64 {
        let queues = self.queues.lock();
        self.lanes.iter().zip(&queues.lanes).filter(|(lane, _)| lane.input == input).map(|(_, it)| it.received).sum()
    }

    /// The bytes of back edges beyond what it should hold.
    pub fn overflow_bytes(&self) -> usize {
        self.queues.lock().back_edge_bytes.saturating_sub(self.capacity_bytes)
    }

    /// Takes about one call's worth of one input, from as many lanes as that needs, up to their barriers.
    pub fn take(&self) -> Taken {
        let queues = &mut *self.queues.lock();
        let (mut taken, mut rows, mut bytes) = (Taken::default(), 0, 0);
        let (appetite, first) = (self.appetite(), queues.turn);
        for index in (first..self.lanes.len()).chain(0..first) {
            let (lane, queue) = (&self.lanes[index], &mut queues.lanes[index]);
            while let Some(message) = queue.messages.pop_front_if(|message| match message {
                Message::Rows(_) => {
                    rows == 0 || (lane.input == taken.input && rows < appetite && bytes < MAX_TAKE_BYTES)
                }
                Message::Progress(_) => true,
                Message::Barrier => false,
            }) {
                match message {
                    Message::Rows(parcel) => {
                        if rows == 0 {
                            (taken.input, queues.turn) = (lane.input, index + 1);
                        }
                        (rows, bytes) = (rows + parcel.rows(), bytes + parcel.bytes());
                        queue.rows -= parcel.rows();
                        queues.back_edge_bytes -= if lane.is_back_edge { parcel.bytes() } else { 0 };
                        taken.parcels.push(parcel);
                        taken.lanes.push(index);
                    }
                    Message::Progress(progress) => taken.progress.push((index, progress)),
                    Message::Barrier => {}
                }
            }
        }
        queues.rows -= rows;
        queues.bytes.set(queues.bytes.bytes() - bytes);
        Taken { freed: self.free_senders(queues), ..taken }
    }

    fn free_senders(&self, queues: &mut Queues) -> Vec<usize> {
        let (is_full, mut freed) = (self.is_full(queues), Vec::new());
        for (lane, queue) in self.lanes.iter().zip(&mut queues.lanes) {
            if queue.sender_waits && (queue.rows == 0 || !is_full) {
                queue.sender_waits = false;
                freed.push(lane.sender);
            }
        }
        freed
    }

    pub fn on_sent_away(&self, lane: usize, parcel: &Parcel) {
        let queues = &mut *self.queues.lock();
        queues.lanes[lane].away.push_back((parcel.rows(), parcel.bytes()));
        queues.lanes[lane].rows += parcel.rows();
        queues.rows += parcel.rows();
        queues.bytes.set(queues.bytes.bytes() + parcel.bytes());
    }

    /// Its task has taken a parcel from each of `lanes`. Returns the senders that are no longer held back.
    pub fn on_taken_away(&self, lanes: &[usize]) -> Vec<usize> {
        let queues = &mut *self.queues.lock();
        for &lane in lanes {
            let (rows, bytes) = queues.lanes[lane].away.pop_front().unwrap_or_default();
            queues.lanes[lane].rows -= rows;
            queues.rows -= rows;
            queues.bytes.set(queues.bytes.bytes() - bytes);
        }
        self.free_senders(queues)
    }

    /// Whether every lane has reached its barrier.
    pub fn is_aligned(&self) -> bool {
        self.queues.lock().lanes.iter().all(|queue| matches!(queue.messages.front(), Some(Message::Barrier)))
    }

    pub fn pass_barrier(&self) {
        self.queues.lock().lanes.iter_mut().for_each(|queue| drop(queue.messages.pop_front()));
    }
}
