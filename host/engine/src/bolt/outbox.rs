//! A sink's input under `exactly-once`: stored with a commit, and delivered only after it.
//!
//! Each task numbers its rows in a series of its own. How far a series is delivered is committed
//! together with the sink's position, so after a crash delivery goes on from the matching row.

use std::collections::{BTreeMap, VecDeque};

use crate::{
    acking::Root,
    flow::{Parcel, Tags},
    stored::{Kind, OnStream, RecoveredOutput},
    worker::Worker,
};

/// Past either of these, the next commit comes early.
const MAX_STAGED_BYTES: usize = 8 << 20;
const MAX_STAGED_CALLS: usize = 64;

/// Small parcels are joined into records of about this size.
const RECORD_BYTES: usize = 1 << 20;

pub struct Delivery {
    pub series: u64,
    pub first: u64,
    pub input: usize,
    pub parcel: Parcel,
}

#[derive(Default)]
pub struct Outbox {
    own_series: u64,
    next_number: u64,
    staged: Vec<(usize, Vec<Parcel>)>,
    staged_rows: usize,
    staged_bytes: usize,
    last_record_bytes: usize,
    in_commit: Vec<Delivery>,
    ready: VecDeque<Delivery>,
    /// The series, first number and end of each stored record.
    records: VecDeque<(u64, u64, u64)>,
    /// How far each series has been delivered, if that has changed since the last snapshot.
    delivered: BTreeMap<u64, u64>,
    /// How many of the deliveries that an earlier run left are still to be made.
    inherited: usize,
}

impl Outbox {
    /// `outputs` are those of its own series, and of any that it takes over after a rescale.
    pub fn new(own_series: u64, delivered: &BTreeMap<u64, u64>, outputs: Vec<RecoveredOutput>) -> Self {
        let delivered = |series| delivered.get(&series).copied().unwrap_or(0);
        let mut outbox =
            Self { own_series, next_number: delivered(own_series), inherited: outputs.len(), ..Self::default() };
        for RecoveredOutput { task: series, first, input, batch } in outputs {
            let end = first + batch.rows as u64;
            outbox.records.push_back((series, first, end));
            if series == own_series {
                outbox.next_number = end;
            }
            let start = delivered(series).clamp(first, end - 1);
            let batch = batch.slice((start - first) as usize..batch.rows);
            let tags = Tags { roots: vec![Root::NONE; batch.rows], ..Tags::default() };
            outbox.ready.push_back(Delivery { series, first: start, input, parcel: Parcel { batch, tags } });
        }
        outbox
    }

    pub fn stage(&mut self, input: usize, parcel: Parcel) {
        let bytes = parcel.bytes();
        (self.staged_rows, self.staged_bytes) = (self.staged_rows + parcel.rows(), self.staged_bytes + bytes);
        match self.staged.last_mut() {
            Some((last, parcels)) if *last == input && self.last_record_bytes < RECORD_BYTES => parcels.push(parcel),
            _ => {
                self.staged.push((input, vec![parcel]));
                self.last_record_bytes = 0;
            }
        }
        self.last_record_bytes += bytes;
    }

    pub fn staged_bytes(&self) -> usize {
        self.staged_bytes
    }

    pub fn bytes(&self) -> usize {
        self.staged_bytes
            + self.in_commit.iter().chain(&self.ready).map(|delivery| delivery.parcel.bytes()).sum::<usize>()
    }

    pub fn is_full(&self, rows_per_call: usize) -> bool {
        self.staged_bytes > MAX_STAGED_BYTES || self.staged_rows > MAX_STAGED_CALLS * rows_per_call
    }

    /// Until these are out, new rows could overtake them through another task.
    pub fn has_inherited(&self) -> bool {
        self.inherited > 0
    }

    pub fn next_delivery(&mut self) -> Option<Delivery> {
        self.ready.pop_front()
    }

    /// Every row of a series before this number is delivered, or given up on.
    pub fn on_delivered(&mut self, series: u64, number: u64, is_end_of_delivery: bool) {
        self.delivered.insert(series, number);
        self.inherited = self.inherited.saturating_sub(usize::from(is_end_of_delivery));
    }

    pub fn snapshot(&mut self, worker: &mut Worker) {
        let output = worker.key(Kind::Output);
        let key = |series, first| output.clone().number(series).number(first);
        let is_spent = |&mut (series, _, end): &mut (u64, u64, u64)| self.delivered.get(&series) >= Some(&end);
        while let Some((series, first, _)) = self.records.pop_front_if(is_spent) {
            worker.snapshot.records.remove(key(series, first));
        }
        for (series, number) in std::mem::take(&mut self.delivered) {
            worker.snapshot.records.put(worker.key(Kind::Delivered).number(series), &number);
        }
        for (input, parcels) in std::mem::take(&mut self.staged) {
            let (parcel, series, first) = (Parcel::concat(parcels), self.own_series, self.next_number);
            self.next_number += parcel.rows() as u64;
            let stored = OnStream::new(worker.task.inputs[input].clone(), &parcel.batch);
            worker.snapshot.records.put(key(series, first), &stored);
            self.records.push_back((series, first, self.next_number));
            self.in_commit.push(Delivery { series, first, input, parcel });
        }
        (self.staged_rows, self.staged_bytes) = (0, 0);
    }

    pub fn on_committed(&mut self) {
        self.ready.extend(self.in_commit.drain(..));
    }
}
