//! Random calls, commits, crashes and rescales, with every read compared to a plain model.

mod random;
mod reads;

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    thread,
};

use arashi_model::{Changes, Clock, Commit, Committed, Store, TaskState, TimeDomain, TimerWrite, Writes, key};
use arashi_state::{DataDir, KvStore, MemoryBackend};

use self::random::Random;
use crate::{
    common::{by_word, column},
    model::{self, Model, VALUES},
};

#[derive(Default)]
pub struct ManualClock(pub AtomicI64);

impl Clock for ManualClock {
    fn now(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Tasks go on working in each of these.
enum Phase {
    Idle,
    Taken(Commit, Model),
    Written,
}

/// One process, from its start to its crash.
struct Run<'a> {
    random: &'a mut Random,
    clock: Arc<ManualClock>,
    store: Arc<dyn Store>,
    tasks: Vec<Arc<dyn TaskState>>,
    phase: Phase,
    live: Model,
    durable: Model,
    /// It is checked after later commits.
    kept: (Arc<dyn Committed>, Model),
}

impl<'a> Run<'a> {
    fn start(random: &'a mut Random, clock: Arc<ManualClock>, store: Arc<dyn Store>, durable: Model) -> Self {
        store.declare(&[("node", &by_word(model::states()))], clock.clone()).unwrap();
        let (count, cache_bytes) = (random.pick(&[1, 2, 3, 7]), random.pick(&[0, 2 << 10, 16 << 10, 1 << 20]));
        let open = |task| store.task_state("node", key::groups_of(task, count), cache_bytes).unwrap();
        let (tasks, kept) = ((0..count).map(open).collect(), (store.committed().unwrap(), durable.clone()));
        Self { random, clock, store, tasks, phase: Phase::Idle, live: durable.clone(), durable, kept }
    }

    fn owner(&self, key: &[u8]) -> usize {
        key::owner(key::group(key), self.tasks.len())
    }

    async fn step(&mut self) {
        let key = self.random.key();
        let task = self.owner(&key);
        match self.random.below(21) {
            0..=5 => self.call(task),
            6..=9 => self.check_map(task, &key),
            10 | 11 => self.check_keys(task, key::group(&key)),
            12 | 13 => self.fire_timers(task),
            14 => self.check_committed(&key),
            15 => _ = self.clock.0.fetch_add(self.random.pause(), Ordering::Relaxed),
            16 => self.tasks[task].shed(),
            _ => self.advance_commit().await,
        }
    }

    fn call(&mut self, task: usize) {
        let items: Vec<_> = (0..1 + self.random.below(20)).map(|_| self.random.key()).collect();
        let items: Vec<_> = items.into_iter().filter(|key| self.owner(key) == task).collect();
        let (keys, now) = (self.tasks[task].load(&column(&items)).unwrap(), self.clock.now());
        assert_eq!(model::cells(&keys.distinct.take(&keys.indices)), items);
        for (state, row) in VALUES.into_iter().flat_map(|state| (0..keys.distinct.len()).map(move |row| (state, row))) {
            assert_eq!(keys.values[state].cell(row), self.live.get(state, keys.distinct.raw(row), &[], now));
        }
        // Some calls fail, and write nothing.
        if !items.is_empty() && self.random.below(8) > 0 {
            let writes = self.random.writes(keys.distinct.len());
            self.tasks[task].apply(&keys, &writes).unwrap();
            self.live.apply(&keys.distinct, &writes, now);
        }
    }

    fn fire_timers(&mut self, task: usize) {
        let domain = self.random.pick(&[TimeDomain::Processing, TimeDomain::Event]);
        let (through, limit) = (self.random.time(), 1 + self.random.below(12));
        let waiting = self.live.timers.iter().filter(|(timer, key)| timer.domain == domain && self.owner(key) == task);
        assert_eq!(self.tasks[task].next_timer(domain).unwrap(), waiting.clone().next().map(|(timer, _)| timer.at));
        let expected: Vec<_> = waiting.filter(|(timer, _)| timer.at <= through).take(limit).cloned().collect();
        let (owners, timers) = self.tasks[task].due_timers(domain, through, limit).unwrap();
        assert_eq!(timers.iter().copied().zip(model::cells(&owners)).collect::<Vec<_>>(), expected);

        let keys = self.tasks[task].load(&owners).unwrap();
        let cancels = timers.into_iter().zip(&keys.indices).map(|(timer, &key)| TimerWrite { key, timer, set: false });
        let writes = Writes { timers: cancels.collect(), ..Writes::default() };
        self.tasks[task].apply(&keys, &writes).unwrap();
        self.live.apply(&keys.distinct, &writes, self.clock.now());
    }

    async fn advance_commit(&mut self) {
        self.phase = match std::mem::replace(&mut self.phase, Phase::Idle) {
            Phase::Idle => {
                let (mut records, key, value) = (Changes::default(), self.random.sub_key(), self.random.record());
                records.push(&key, Some(b"overwritten"));
                records.push(&key, value.as_deref());
                match value {
                    Some(value) => self.live.records.insert(key, value),
                    None => self.live.records.remove(&key),
                };
                let state: Vec<_> = self.tasks.iter().map(|task| task.take_changes().unwrap()).collect();
                let mut seen = HashSet::new();
                assert!(state.iter().flat_map(Changes::iter).all(|(key, _)| seen.insert(key)), "a key changed twice");
                Phase::Taken(Commit { state, records }, self.live.clone())
            }
            Phase::Taken(commit, model) => {
                self.store.commit(Arc::new(commit)).await.unwrap();
                self.durable = model;
                Phase::Written
            }
            Phase::Written => {
                self.tasks.iter().for_each(|task| task.on_committed());
                Phase::Idle
            }
        };
    }
}

struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("failed with seed {}", self.0);
        }
    }
}

async fn check(seed: Seed, open: impl Fn() -> Arc<dyn Store>) {
    let (mut random, clock, mut durable) = (Random::new(seed.0), Arc::new(ManualClock::default()), Model::default());
    for _ in 0..4 {
        let steps = random.below(400);
        let mut run = Run::start(&mut random, clock.clone(), open(), durable);
        for _ in 0..steps {
            run.step().await;
        }
        durable = run.durable;
    }
}

#[tokio::test(start_paused = true)]
async fn state_in_memory_follows_the_model() {
    for seed in 0..200 {
        let backend = Arc::new(MemoryBackend::default());
        check(Seed(seed), || Arc::new(KvStore::new(backend.clone()))).await;
    }
}

#[tokio::test]
async fn state_in_a_data_folder_follows_the_model() {
    for seed in 1000..1010 {
        let folder = tempfile::tempdir().unwrap();
        check(Seed(seed), || DataDir::open(folder.path()).unwrap().store("test").unwrap()).await;
    }
}

#[tokio::test]
async fn one_store_follows_the_model_through_one_run_after_another() {
    for seed in 2000..2005 {
        let folder = tempfile::tempdir().unwrap();
        let store = DataDir::open(folder.path()).unwrap().store("test").unwrap();
        check(Seed(seed), || store.clone()).await;
    }
}
