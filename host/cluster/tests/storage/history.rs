//! Commits that each follow from a seed, and that list the seeds so far. So a store tells what it should hold.

use std::{collections::BTreeMap, iter, sync::Arc};

use arashi_cluster::ReplicatedStore;
use arashi_model::{Changes, Commit, Fault, Store};
use fastrand::Rng;

const SEEDS: &[u8] = b"seeds";

fn changes(seed: u16) -> BTreeMap<Vec<u8>, Option<Vec<u8>>> {
    let mut random = Rng::with_seed(seed.into());
    let count = if random.u8(..4) == 0 { 30 } else { 3 };
    let change = || {
        let value = iter::repeat_n(random.u8(..), random.usize(..200)).collect();
        (vec![b'k', random.u8(..40)], (random.u8(..4) > 0).then_some(value))
    };
    iter::repeat_with(change).take(count).collect()
}

/// The last of a history.
pub fn commit(history: &[u16]) -> Arc<Commit> {
    let mut records = Changes::default();
    changes(history[history.len() - 1]).iter().for_each(|(key, value)| records.push(key, value.as_deref()));
    records.push(SEEDS, Some(&Vec::from_iter(history.iter().flat_map(|seed| seed.to_be_bytes()))));
    Arc::new(Commit { state: Vec::new(), records })
}

/// Also checks that it holds what that history makes, and nothing else.
pub fn of(node: &ReplicatedStore) -> Result<Vec<u16>, Fault> {
    let mut records = BTreeMap::from_iter(node.store().records(&[], None, usize::MAX)?);
    let seeds = records.remove(SEEDS).unwrap_or_default();
    let history = Vec::from_iter(seeds.as_chunks().0.iter().copied().map(u16::from_be_bytes));
    let expected: BTreeMap<_, _> = history.iter().flat_map(|&seed| changes(seed)).collect();
    let expected = expected.into_iter().filter_map(|(key, value)| Some((key, value?)));
    assert!(records.into_iter().eq(expected), "a store does not hold what its history made: {history:?}");
    Ok(history)
}

/// Gives the whole history.
pub async fn extend(node: &ReplicatedStore, commits: u16) -> Vec<u16> {
    let mut history = of(node).unwrap();
    for _ in 0..commits {
        history.push(history.len() as u16);
        node.store().commit(commit(&history)).await.unwrap();
    }
    history
}
