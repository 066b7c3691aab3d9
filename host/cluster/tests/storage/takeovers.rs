//! Nodes that race to lead one log, while NATS loses, delays and misremembers.

use std::{sync::Arc, time::Duration};

use arashi_cluster::{Faults, MemoryNats, ReplicatedStore};
use arashi_engine::Replica;
use arashi_model::{FaultKind::Unavailable, Store};
use arashi_state::MemoryBackend;
use fastrand::Rng;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::{LOG, STORMY, assert_fault, for_seeds, fresh, history, if_available, leader};

const PAGE_BYTES: usize = 1024;

#[derive(Default)]
struct World {
    generation: u64,
    /// The longest history that any node has had. All others must be its start.
    longest: Vec<u16>,
    /// The longest that has been acknowledged to a commit or shown to a query.
    promised: usize,
}

impl World {
    fn see(&mut self, history: &[u16]) {
        let shared = history.len().min(self.longest.len());
        assert_eq!(history[..shared], self.longest[..shared], "the history has forked");
        self.longest.extend(&history[shared..]);
    }

    fn promise(&mut self, history: &[u16]) {
        self.see(history);
        self.promised = self.promised.max(history.len());
    }
}

async fn pause(random: &mut Rng, most_millis: u64) {
    sleep(Duration::from_millis(random.u64(..most_millis))).await;
}

async fn write(node: &ReplicatedStore, world: &Mutex<World>, mut random: Rng) -> Option<()> {
    let mut history = if_available(history::of(node))?;
    for _ in 0..random.u8(..25) {
        history.push(random.u16(..));
        let (commit, store) = (history::commit(&history), node.store());
        let insist = async {
            while if_available(store.commit(commit.clone()).await).is_none() {
                (!node.is_fenced()).then_some(())?;
            }
            Some(())
        };
        let patience = Duration::from_millis(if random.u8(..5) == 0 { random.u64(..10) } else { 60_000 });
        match timeout(patience, insist).await {
            Ok(committed) => committed.map(|()| world.lock().promise(&history))?,
            // As when a run is aborted, and the next goes on from whatever counts.
            Err(_) => history = if_available(node.settle().await.and_then(|()| history::of(node)))?,
        }
        pause(&mut random, 100).await;
    }
    Some(())
}

async fn ask(node: &ReplicatedStore, world: &Mutex<World>, mut random: Rng) {
    for _ in 0..8 {
        pause(&mut random, 1500).await;
        let promised = world.lock().promised;
        let patience = Duration::from_millis(if random.u8(..5) == 0 { 1 } else { 60_000 });
        if let Ok(confirmed) = timeout(patience, node.confirm()).await
            && let Some(history) = if_available(confirmed.and_then(|()| history::of(node)))
        {
            assert!(history.len() >= promised, "an answer has gone back from {promised} to {}", history.len());
            world.lock().promise(&history);
        }
    }
}

async fn cut_off(nats: &MemoryNats, mut random: Rng) {
    if random.u8(..4) == 0 {
        pause(&mut random, 2000).await;
        nats.set_cut_off(true);
        pause(&mut random, 25_000).await;
        nats.set_cut_off(false);
    }
}

async fn live(nats: MemoryNats, world: &Mutex<World>, mut random: Rng) {
    let mut cache = Arc::<MemoryBackend>::default();
    let mut node = ReplicatedStore::in_memory(&nats.vault(), cache.clone(), LOG);
    for _ in 0..6 {
        pause(&mut random, 8000).await;
        if random.bool() {
            cache = if random.u8(..3) == 0 { Arc::default() } else { cache };
            node = ReplicatedStore::in_memory(&nats.vault(), cache.clone(), LOG);
        }
        if random.bool() && if_available(node.follow().await).is_some() {
            if_available(history::of(&node)).inspect(|history| world.lock().see(history));
        }
        world.lock().generation += u64::from(random.u8(..4) > 0);
        let (generation, promised) = Some(world.lock()).map(|it| (it.generation, it.promised)).unwrap();
        if if_available(node.lead(generation).await).is_some() {
            assert!(history::of(&node).unwrap().len() >= promised, "a new leader lacks a commit");
            tokio::join!(
                write(&node, world, random.fork()),
                ask(&node, world, random.fork()),
                ask(&node, world, random.fork()),
                cut_off(&nats, random.fork())
            );
        }
    }
}

/// Gives the history, and how long it took.
async fn race(seed: u64) -> (Vec<u16>, Duration) {
    let (nats, start) = (MemoryNats::new(seed).with_page_bytes(PAGE_BYTES), Instant::now());
    let (world, mut random) = (Mutex::default(), Rng::with_seed(seed));
    nats.set_faults(STORMY);
    join_all((0..3).map(|_| live(nats.connection(), &world, random.fork()))).await;
    nats.set_faults(Faults::default());
    sleep(Duration::from_secs(60)).await;

    let left = nats.stored("pages");
    let newest_snapshot = || nats.stored("pages").into_iter().rfind(|it| it.subject.contains("snapshots"));
    let before = newest_snapshot().map(|page| page.subject);
    let World { generation, longest, .. } = world.into_inner();
    let last = leader(&nats.vault(), generation + 1).await;
    let history = history::of(&last).unwrap();
    assert!(history.starts_with(&longest) && !longest.is_empty(), "{history:?} should start with {longest:?}");

    // One compaction takes all that the dead have left.
    while newest_snapshot().map(|page| page.subject) == before {
        history::extend(&last, 1).await;
    }
    sleep(Duration::from_secs(10)).await;
    let mut kept = nats.stored("pages").into_iter().filter(|page| !page.subject.ends_with("mark"));
    assert!(kept.all(|page| left.iter().all(|old| old.subject != page.subject)), "{:#?}", nats.stored("pages"));
    assert!(nats.stored("logs").len() < 10);
    assert_eq!(history::of(&*leader(&nats.vault(), generation + 2).await), history::of(&last));
    (history, start.elapsed())
}

#[test]
fn there_is_one_history_and_no_answer_goes_back() {
    for_seeds(0..40, async |seed| drop(race(seed).await));
}

#[test]
fn a_seed_gives_the_same_run_again() {
    let runs = Mutex::new(Vec::new());
    let run = async |seed| {
        let run = race(seed).await;
        runs.lock().push(run);
    };
    for_seeds(3..4, run);
    for_seeds(3..4, run);
    let runs = runs.into_inner();
    assert_eq!(runs[..runs.len() / 2], runs[runs.len() / 2..]);
}

#[tokio::test(start_paused = true)]
async fn an_old_leader_can_neither_commit_nor_answer_nor_lead_again() {
    let vault = MemoryNats::new(0).vault();
    let (committing, asking) = (leader(&vault, 1).await, leader(&vault, 2).await);
    let expected = history::extend(&*leader(&vault, 3).await, 2).await;

    assert_fault(committing.store().commit(history::commit(&[9])).await, Unavailable, "has taken the topology over");
    assert_fault(asking.confirm().await, Unavailable, "has taken the topology over");
    assert_fault(fresh(&vault).lead(2).await, Unavailable, "has taken the topology over");
    timeout(Duration::ZERO, async { tokio::join!(committing.fenced(), asking.fenced()) }).await.unwrap();

    committing.lead(4).await.unwrap();
    assert!(!committing.is_fenced());
    assert_eq!(history::of(&committing), Ok(expected));
}

#[tokio::test(start_paused = true)]
async fn a_commit_in_doubt_is_settled_and_is_written_once() {
    let nats = MemoryNats::new(0);
    let (node, commit) = (leader(&nats.vault(), 1).await, history::commit(&[1]));
    let entries = nats.stored("logs").len();
    nats.set_faults(Faults { lost_acks: 1.0, ..Faults::default() });
    assert_fault(node.store().commit(commit.clone()).await, Unavailable, "did not answer");
    assert_fault(node.store().settle(), Unavailable, "not known yet");
    assert_eq!(history::of(&node), Ok(vec![]));

    nats.set_faults(Faults::default());
    node.settle().await.unwrap();
    assert_eq!(history::of(&node), Ok(vec![1]));
    node.store().commit(commit).await.unwrap();
    assert_eq!(nats.stored("logs").len(), entries + 1);
}

#[tokio::test(start_paused = true)]
async fn a_follower_keeps_up_through_compactions() {
    let nats = MemoryNats::new(0).with_page_bytes(PAGE_BYTES);
    let (node, follower) = (leader(&nats.vault(), 1).await, fresh(&nats.vault()));
    assert_fault(history::of(&follower), Unavailable, "being fetched");
    nats.set_faults(STORMY);
    for commits in [1, 1, 100, 1, 100, 1] {
        let expected = history::extend(&node, commits).await;
        sleep(Duration::from_secs(20)).await;
        follower.catch_up(node.version()).await.unwrap();
        assert_eq!(history::of(&follower), Ok(expected));
    }
    assert!(nats.stored("logs").len() < 100);
    assert_fault(follower.store().commit(history::commit(&[1])).await, Unavailable, "has not taken");
}

#[tokio::test(start_paused = true)]
async fn a_destroyed_log_leaves_nothing_and_has_no_leader_again() {
    let nats = MemoryNats::new(0).with_page_bytes(PAGE_BYTES);
    let node = leader(&nats.vault(), 1).await;
    let mut history = history::extend(&node, 50).await;
    sleep(Duration::from_secs(10)).await;
    nats.vault().destroy_log(LOG).await.unwrap();
    assert_eq!((nats.stored("logs").len(), nats.stored("pages").len()), (0, 0));

    history.push(0);
    assert_fault(node.store().commit(history::commit(&history)).await, Unavailable, "deleted");
    assert_fault(fresh(&nats.vault()).lead(9).await, Unavailable, "deleted");
}
