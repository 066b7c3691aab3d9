//! The vault and the commit log: over NATS in memory with all of its faults, and over real servers.

#[path = "../../../state/tests/common/mod.rs"]
mod common;
mod connecting;
mod damage;
mod folders;
mod history;
mod servers;
mod takeovers;
mod vault;

use std::{env, ops::Range, sync::Arc};

use arashi_cluster::{Faults, ReplicatedStore, Vault};
use arashi_model::{Fault, FaultKind};

const LOG: u64 = 7;

const STORMY: Faults = Faults { lost_requests: 0.05, lost_acks: 0.1, late_writes: 0.05, stale_answers: 0.1 };

/// A node with nothing in its cache.
fn fresh(vault: &Vault) -> Arc<ReplicatedStore> {
    ReplicatedStore::in_memory(vault, Arc::default(), LOG)
}

async fn leader(vault: &Vault, generation: u64) -> Arc<ReplicatedStore> {
    let node = fresh(vault);
    node.lead(generation).await.unwrap();
    node
}

/// Each on paused time. `ARASHI_SEEDS=7` or `ARASHI_SEEDS=0..1000` picks others.
fn for_seeds(default: Range<u64>, test: impl AsyncFn(u64)) {
    let picked = env::var("ARASHI_SEEDS").ok().map(|seeds| match seeds.split_once("..") {
        Some((start, end)) => start.parse().unwrap()..end.parse().unwrap(),
        None => seeds.parse().map(|seed: u64| seed..seed + 1).unwrap(),
    });
    for seed in picked.unwrap_or(default) {
        println!("ARASHI_SEEDS={seed}");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(test(seed));
    }
}

#[track_caller]
fn assert_fault<T>(result: Result<T, Fault>, kind: FaultKind, words: &str) {
    let Err(fault) = result else { panic!("expected a fault that says `{words}`") };
    assert!(fault.kind == kind && fault.message.contains(words), "expected {kind:?} with `{words}`: {fault:?}");
}

/// None if it is worth trying again. No fault but that is expected.
#[track_caller]
fn if_available<T>(result: Result<T, Fault>) -> Option<T> {
    assert!(result.as_ref().err().is_none_or(|fault| fault.kind == FaultKind::Unavailable), "{:?}", result.err());
    result.ok()
}
