//! A random topology and its faults, as plain data that the doubles and the model both read.

use std::time::Duration;

use arashi_model::{Grouping, Guarantee, Settings, key};
use fastrand::Rng;

/// The fields of every tuple: a unique id, a key, an event time, and the poll that it descends from.
pub const ID: usize = 0;
pub const KEY: usize = 1;
pub const TIME: usize = 2;
pub const POLL: usize = 3;
pub type Tuple = [i64; 4];

pub const WINDOW: i64 = 7;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub settings: Settings,
    /// Each reads only those before it.
    pub parts: Vec<Part>,
    pub interruptions: usize,
    /// One tuple in this many meets a mishap at each bolt.
    pub mishap_odds: u64,
    pub has_leaks: bool,
    pub has_ticks: bool,
    /// Its tenant's memory quota is full now and then.
    pub has_squeezes: bool,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub role: Role,
    pub inputs: Vec<(usize, Grouping)>,
    /// Its rows keep their event times and epochs, and their order against the watermark.
    pub is_punctual: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Spout {
        partitions: u64,
        records: u64,
    },
    /// Emits up to two tuples for each.
    Relay,
    Director,
    /// Counts by key in state, and emits the totals at the end.
    Counter,
    /// Keeps each tuple in state, and emits it from a timer.
    Delayer,
    /// Holds tuples, and emits them at a tick with two anchors.
    Holder,
    /// Sends most tuples back to itself.
    Looper,
    /// Makes rows durable at a flush, and cuts off the rest when opened.
    FileSink,
    /// Keeps each row under its delivery id.
    KeyedSink,
    // Real pipeline steps.
    PersistentCount,
    CountPerPoll,
    CountPerWindow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Trap,
    CallFails,
    RowFails,
    Invalid,
    Outage,
    Forgotten,
}

pub fn mix(a: i64, b: u64) -> i64 {
    (key::hash(&[a.to_le_bytes(), b.to_le_bytes()].concat()) >> 1) as i64
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let settings = Settings {
            guarantee: [Guarantee::BestEffort, Guarantee::AtLeastOnce, Guarantee::ExactlyOnce]
                [[0, 1, 1, 2, 2][random.usize(..5)]],
            max_attempts: 3,
            timeout: Duration::from_secs(20),
            max_pending: [3, 20, 1000][random.usize(..3)],
            commit_interval: Duration::from_millis([1, 20, 1000][random.usize(..3)]),
            dead_letter_streak: u64::MAX,
            queue_bytes: [1, 2000, 1 << 20][random.usize(..3)],
            state_cache_bytes: [16 << 10, 16 << 20][random.usize(..2)],
        };
        let mut scenario = Self {
            seed,
            settings,
            parts: Vec::new(),
            interruptions: random.usize(..8).saturating_sub(1),
            mishap_odds: [u64::MAX, 100, 15][random.usize(..3)],
            has_leaks: random.u8(..4) == 0,
            has_ticks: random.u8(..4) == 0,
            has_squeezes: random.u8(..4) == 0,
        };
        for _ in 0..random.usize(1..=2) {
            let role = Role::Spout { partitions: random.u64(1..=3), records: random.u64(..50) };
            scenario.parts.push(Part { role, inputs: Vec::new(), is_punctual: true });
        }
        let bolts = [Role::Relay, Role::Director, Role::Counter, Role::Delayer, Role::Holder, Role::Looper];
        let allowed = if scenario.settings.guarantee == Guarantee::ExactlyOnce { 4 } else { 6 };
        for _ in 0..random.usize(..5) {
            scenario.add(bolts[random.usize(..allowed)], scenario.parts.len(), &mut random);
        }
        let ends = [Role::FileSink, Role::KeyedSink, Role::PersistentCount, Role::CountPerPoll, Role::CountPerWindow];
        let senders = scenario.parts.len();
        for _ in 0..random.usize(1..=3) {
            scenario.add(ends[random.usize(..ends.len())], senders, &mut random);
        }
        scenario
    }

    fn add(&mut self, role: Role, senders: usize, random: &mut Rng) {
        let is_step = matches!(role, Role::PersistentCount | Role::CountPerPoll | Role::CountPerWindow);
        let is_keyed = matches!(role, Role::Counter | Role::Delayer | Role::CountPerWindow);
        let fits = |&from: &usize| {
            (self.parts[from].role != Role::Director || !(is_keyed || is_step))
                && (self.parts[from].is_punctual || role != Role::CountPerWindow)
        };
        let candidates: Vec<usize> = (0..senders).filter(fits).collect();
        let mut chosen = vec![candidates[candidates.len() - 1 - random.usize(..candidates.len().min(2))]];
        chosen.extend(random.choice(candidates).filter(|other| *other != chosen[0] && random.bool()));
        let groupings = [
            Grouping::Shuffle,
            Grouping::Fields(vec![KEY]),
            Grouping::Global,
            Grouping::None,
            Grouping::LocalOrShuffle,
            Grouping::PartialKey(vec![KEY]),
            Grouping::Forward,
            Grouping::BatchGlobal,
            Grouping::All,
        ];
        let is_global = random.u8(..5) == 0;
        let mut grouping = |from: usize| match role {
            _ if self.parts[from].role == Role::Director => Grouping::Direct,
            _ if is_keyed && is_global => Grouping::Global,
            _ if is_keyed => Grouping::Fields(vec![KEY]),
            // Only a relay knows to skip the copies that are for its other tasks.
            _ => groupings[random.usize(..groupings.len() - usize::from(role != Role::Relay))].clone(),
        };
        let inputs: Vec<_> = chosen.into_iter().map(|from| (from, grouping(from))).collect();
        let is_punctual = !matches!(role, Role::Delayer | Role::Holder | Role::Looper)
            && inputs.iter().all(|&(from, _)| self.parts[from].is_punctual);
        self.parts.push(Part { role, inputs, is_punctual });
    }

    pub fn record(&self, spout: usize, partition: u64, offset: u64) -> Tuple {
        let id = mix(spout as i64, partition << 32 | offset);
        [id, id % 13, (offset * (partition + 1)) as i64, 0]
    }

    /// What a bolt emits for a tuple, with the stream of each.
    pub fn children(&self, part: usize, tuple: Tuple) -> Vec<(usize, Tuple)> {
        let child = |nth: u64| {
            let id = mix(tuple[ID], (part as u64) << 8 | nth);
            [id, id % 13, tuple[TIME], tuple[POLL]]
        };
        match self.parts[part].role {
            Role::Relay => (0..[1, 1, 0, 2][child(9)[ID] as usize % 4]).map(|nth| (0, child(nth))).collect(),
            Role::Looper => vec![(usize::from(child(9)[ID] % 3 != 0), child(0))],
            _ => vec![(0, child(0))],
        }
    }

    /// What goes wrong with a tuple at a bolt, and on how many of the calls that it is in.
    pub fn mishap(&self, part: usize, id: i64) -> Option<(Mishap, u32)> {
        let mut random = Rng::with_seed(mix(id, self.seed << 8 | part as u64) as u64);
        let times = [1, 2, u32::MAX][random.usize(..3)];
        let mishap = match (random.u8(..6), self.parts[part].role) {
            (0, role) if role != Role::FileSink => (Mishap::Trap, times),
            (1, _) => (Mishap::CallFails, times),
            (2, _) => (Mishap::Invalid, u32::MAX),
            (3, _) => (Mishap::Outage, times.min(4)),
            (4, Role::Holder) => (Mishap::Forgotten, times),
            _ => (Mishap::RowFails, times),
        };
        (random.u64(..self.mishap_odds) == 0).then_some(mishap)
    }
}
