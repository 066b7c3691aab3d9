//! Whatever NATS loses, a node either has the whole history or halts.

use std::{sync::Arc, time::Duration};

use arashi_cluster::{MemoryNats, ReplicatedStore};
use arashi_engine::Replica;
use arashi_model::{FaultKind::Fatal, Store};
use arashi_state::MemoryBackend;
use fastrand::Rng;
use tokio::time::sleep;

use crate::{LOG, assert_fault, for_seeds, fresh, history, leader};

/// It has a snapshot, and after that commits of one page and of several.
async fn filled(seed: u64) -> (MemoryNats, Arc<ReplicatedStore>) {
    let nats = MemoryNats::new(seed).with_page_bytes(1024);
    let node = leader(&nats.vault(), 1).await;
    history::extend(&node, 40).await;
    sleep(Duration::from_secs(10)).await;
    node.confirm().await.unwrap();
    (nats, node)
}

#[test]
fn any_one_message_that_is_lost_or_damaged_halts_a_new_node() {
    for_seeds(0..60, async |seed| {
        let ((nats, old), mut random) = (filled(seed).await, Rng::with_seed(seed));
        let (mut entries, mut pages) = (nats.stored("logs"), nats.stored("pages"));
        // These are not needed: the entry that the snapshot is of, its pages, and the mark before it.
        entries.remove(0);
        let replaced = format!(".commits.{}.", old.version() - entries.len() as u64);
        pages.retain(|page| !page.subject.ends_with("mark") && !page.subject.contains(&replaced));
        assert!(["snapshots", "commits"].iter().all(|kind| pages.iter().any(|page| page.subject.contains(kind))));
        let victim = random.choice([entries, pages].concat()).unwrap();
        if random.bool() {
            nats.lose(&victim)
        } else {
            nats.damage(&victim)
        }

        let node = fresh(&nats.vault());
        let started = if random.bool() { node.lead(2).await } else { node.follow().await };
        assert_fault(started, Fatal, "the topology's state in NATS is damaged");
        assert!(history::of(&node).is_err());
    });
}

#[tokio::test(start_paused = true)]
async fn a_log_that_is_gone_is_not_taken_for_a_new_one() {
    let nats = MemoryNats::new(0);
    let node = leader(&nats.vault(), 1).await;
    history::extend(&node, 1).await;
    nats.stored("logs").iter().for_each(|entry| nats.lose(entry));
    assert_fault(node.store().commit(history::commit(&[0, 1])).await, Fatal, "is missing");
    assert_fault(fresh(&nats.vault()).lead(2).await, Fatal, "ends at entry 0, but has had 1");
}

#[tokio::test(start_paused = true)]
async fn a_cache_bears_witness_to_a_lost_end() {
    let (nats, cache) = (MemoryNats::new(0), Arc::<MemoryBackend>::default());
    let restarted = || ReplicatedStore::in_memory(&nats.vault(), cache.clone(), LOG);
    let node = restarted();
    node.lead(1).await.unwrap();
    history::extend(&node, 3).await;
    nats.lose(nats.stored("logs").last().unwrap());
    assert_fault(restarted().lead(2).await, Fatal, "ends at entry 3, but has had 4");

    // A node that never saw it has gone on from there.
    leader(&nats.vault(), 3).await;
    assert_fault(restarted().lead(4).await, Fatal, "the topology's state in NATS is damaged");
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_the_cache_refuses_still_counts() {
    let vault = MemoryNats::new(0).vault();
    let small = ReplicatedStore::in_memory(&vault, Arc::new(MemoryBackend::with_limit(200)), LOG);
    small.lead(1).await.unwrap();
    assert_fault(small.store().commit(history::commit(&[1])).await, Fatal, "outgrown");
    assert_fault(small.settle().await, Fatal, "outgrown");
    assert_eq!(history::of(&*leader(&vault, 2).await), Ok(vec![1]));
}
