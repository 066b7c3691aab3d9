//! All that is outside the engine and outlives its crashes: time, chance, and what has been seen.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use arashi_engine::{DeadLetterOutlet, Environment};
use arashi_model::{Batch, Clock, Column, DeadLetter, Fault, MemoryBudget, Store, Type, micros};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::scenario::{Mishap, Scenario, TIME, Tuple};

pub struct World {
    pub scenario: Scenario,
    pub seen: Mutex<Seen>,
    pub memory: Arc<MemoryBudget>,
    random: Mutex<fastrand::Rng>,
    began: Instant,
}

/// Pairs are of a part and a tuple's id.
#[derive(Default)]
pub struct Seen {
    /// How often each has met its mishap.
    pub mishaps: BTreeMap<(usize, i64), u32>,
    /// Those that an instance held when it died.
    pub lost_with_instance: BTreeSet<(usize, i64)>,
    pub dead_letters: BTreeMap<(usize, i64), usize>,
    /// By the name of the sink.
    pub files: BTreeMap<String, Vec<Vec<i64>>>,
    pub deliveries: BTreeMap<String, BTreeMap<(String, u64), Vec<i64>>>,
    /// How often a spout heard of each offset of each partition.
    pub verdicts: BTreeMap<(usize, String, u64), usize>,
    /// Broken promises that a double noticed.
    pub complaints: Vec<String>,
}

impl World {
    pub fn new(scenario: Scenario) -> Self {
        let random = Mutex::new(fastrand::Rng::with_seed(!scenario.seed));
        Self { scenario, seen: Mutex::default(), memory: Arc::default(), random, began: Instant::now() }
    }

    /// For a run that starts at once, with no squeeze on its memory.
    pub fn environment(self: &Arc<Self>, store: Arc<dyn Store>) -> Environment {
        self.memory.set_limit(None);
        Environment {
            dead_letters: Some(self.clone()),
            memory: self.memory.clone(),
            ..Environment::new(store, self.clone())
        }
    }

    pub fn below(&self, end: u64) -> u64 {
        self.random.lock().u64(..end)
    }

    pub fn one_in(&self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    /// Takes a little time, now and then, so that tasks overtake each other.
    pub async fn dawdle(&self) {
        if self.one_in(3) {
            let longest = if self.one_in(10) { 30 } else { 3 };
            sleep(Duration::from_millis(self.below(longest))).await;
        }
    }

    /// The mishap that a tuple meets on this call.
    pub fn strike(&self, part: usize, id: i64) -> Option<Mishap> {
        let (mishap, times) = self.scenario.mishap(part, id)?;
        let mut seen = self.seen.lock();
        let met = seen.mishaps.entry((part, id)).or_default();
        *met += 1;
        (*met <= times).then_some(mishap)
    }

    pub fn complain(&self, complaint: String) {
        self.seen.lock().complaints.push(complaint);
    }
}

impl Clock for World {
    fn now(&self) -> i64 {
        1_000_000 + micros(self.began.elapsed())
    }
}

impl DeadLetterOutlet for World {
    fn write(&self, letters: &[Vec<u8>]) -> Result<(), Fault> {
        for letter in letters {
            let letter: DeadLetter = serde_json::from_slice(letter).unwrap();
            let values: serde_json::Value = serde_json::from_str(letter.values.get()).unwrap();
            match letter.component.parse().ok().zip(values["id"].as_i64()) {
                Some(tuple) => *self.seen.lock().dead_letters.entry(tuple).or_default() += 1,
                None => self.complain(format!("an unexpected dead letter: {letter:?}")),
            }
        }
        Ok(())
    }
}

pub fn to_batch(tuples: &[Tuple]) -> Batch {
    let ty = |field| if field == TIME { Type::Timestamp } else { Type::Int };
    Batch::new(tuples.len(), (0..4).map(|field| Column::from_ints(ty(field), tuples.iter().map(|it| it[field]))))
}

pub fn row_of(batch: &Batch, row: usize) -> Vec<i64> {
    batch.columns.iter().map(|column| column.int(row).unwrap()).collect()
}
