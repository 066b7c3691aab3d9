//! Records, blobs and the seal.

use std::{collections::BTreeMap, time::Duration};

use arashi_cluster::{Faults, MemoryNats, Seal, Swapped, Vault};
use arashi_model::FaultKind::{Fatal, Invalid};
use bytes::Bytes;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::{STORMY, assert_fault, for_seeds, if_available};

const NAMES: [&str; 9] = ["a/b", "a/b/c", "a/bc", "a/*", "a/>", "a/x.y z", "a//", "a/%2e/#", "a/嵐\r\n"];

pub fn noise(bytes: usize) -> Bytes {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(0).fill(&mut noise);
    noise.into()
}

async fn set(vault: &Vault, key: &str, expected: Option<u64>, value: Option<&str>) -> u64 {
    match vault.swap(key, expected, value.map(|value| value.to_owned().into())).await.unwrap() {
        Swapped::Done(revision) => revision,
        Swapped::Conflict => panic!("`{key}` should have had revision {expected:?}"),
    }
}

/// What every vault does, in memory or not.
pub async fn check_records(vault: &Vault) {
    let mut changed = vault.changed();
    for name in NAMES {
        set(vault, name, None, Some(name)).await;
    }
    timeout(Duration::from_secs(60), changed.changed()).await.unwrap().unwrap();
    let listed = async |prefix| {
        let entries = vault.list(prefix).await.unwrap().into_iter();
        Vec::from_iter(entries.inspect(|entry| assert_eq!(entry.key, entry.value)).map(|entry| entry.key))
    };
    let mut sorted = NAMES;
    sorted.sort_unstable();
    assert_eq!(listed("a").await, sorted);
    assert_eq!(listed("a/b/").await, ["a/b/c"]);

    let (_, position) = vault.changes(0).await.unwrap();
    assert_eq!(vault.changes(position).await, Ok((vec![], position)));
    let first = vault.get("a/b").await.unwrap().unwrap().revision;
    let second = set(vault, "a/b", Some(first), Some("")).await;
    assert_eq!(vault.get("a/b").await.unwrap().map(|entry| entry.value), Some(Bytes::new()));
    for expected in [None, Some(first)] {
        assert_eq!(vault.swap("a/b", expected, None).await, Ok(Swapped::Conflict));
    }
    let removed = set(vault, "a/b", Some(second), None).await;
    assert_eq!((vault.get("a/b").await, listed("").await.len()), (Ok(None), NAMES.len() - 1));
    let (changes, position) = vault.changes(position).await.unwrap();
    assert_eq!((changes.last().map(|it| (&*it.key, &it.value)), position), (Some(("a/b", &None)), removed));

    let largest = noise(vault.max_value_bytes());
    assert!(matches!(vault.swap("a/b", None, Some(largest.clone())).await, Ok(Swapped::Done(_))));
    assert!(vault.get("a/b").await.unwrap().unwrap().value == largest);
    assert_fault(vault.swap("big", None, Some(noise(largest.len() + 1))).await, Invalid, "limit");
    assert_fault(vault.get(&"é".repeat(1000)).await, Invalid, "too long");
}

pub async fn check_blobs(vault: &Vault) {
    let blobs = [("a/b", 3 << 20), ("a/b/0", 0), ("a/bc", 1), ("a/b", 3 << 20)].map(|(name, it)| (name, noise(it)));
    for (name, bytes) in blobs {
        vault.put_blob(name, bytes.clone()).await.unwrap();
        assert!(vault.get_blob(name).await == Ok(Some(bytes)));
    }
    vault.remove_blobs("a/b").await.unwrap();
    let kept = join_all(["a/b", "a/b/0", "a/bc"].map(|name| vault.has_blob(name))).await;
    assert_eq!((kept, vault.get_blob("a/b").await), (vec![Ok(false), Ok(false), Ok(true)], Ok(None)));
}

#[tokio::test(start_paused = true)]
async fn records_and_blobs_take_any_name() {
    let vault = MemoryNats::new(0).vault();
    check_records(&vault).await;
    check_blobs(&vault).await;
}

#[tokio::test(start_paused = true)]
async fn a_blob_that_is_not_whole_is_refused() {
    let nats = MemoryNats::new(0).with_page_bytes(100);
    for (harm, words) in [(MemoryNats::lose as fn(&_, &_), "is missing"), (MemoryNats::damage, "checksum")] {
        nats.vault().put_blob("plugin", noise(1000)).await.unwrap();
        harm(&nats, &nats.stored("blobs")[4]);
        assert_fault(nats.vault().get_blob("plugin").await, Fatal, words);
    }
}

/// Each writer adds its own letters to one record, and a mirror follows.
#[test]
fn a_swap_says_truly_whether_it_was_done() {
    for_seeds(0..100, async |seed| {
        let nats = MemoryNats::new(seed);
        let (vault, mut mirror, mut position) = (nats.vault(), BTreeMap::new(), 0);
        nats.set_faults(STORMY);
        let add = async |letter: u8| {
            let found = vault.get("letters").await.unwrap();
            let (revision, letters) = found.map(|entry| (entry.revision, entry.value)).unzip();
            let letters = [&letters.unwrap_or_default()[..], &[letter]].concat();
            (letter, if_available(vault.swap("letters", revision, Some(letters.into())).await))
        };
        let mut outcomes = Vec::new();
        for round in 0..20 {
            outcomes.extend(join_all((0..1 + round % 3).map(|writer| add(3 * round + writer))).await);
            let (changes, next) = vault.changes(position).await.unwrap();
            mirror.extend(changes.into_iter().map(|change| (change.key, change.value)));
            position = next;
        }
        nats.set_faults(Faults::default());
        sleep(Duration::from_secs(5)).await;

        let letters = vault.get("letters").await.unwrap().unwrap().value;
        for (letter, outcome) in outcomes {
            assert!(outcome.is_none_or(|outcome| letters.contains(&letter) == (outcome != Swapped::Conflict)));
        }
        mirror.extend(vault.changes(position).await.unwrap().0.into_iter().map(|it| (it.key, it.value)));
        assert_eq!(mirror["letters"], Some(letters));
    });
}

#[test]
fn a_sealed_value_opens_only_with_its_key_and_context() {
    let key = "0123456789abcdef0123456789abcdef";
    let [seal, same, other] =
        [key, &format!("{key}\n"), &key.to_uppercase()].map(|it| Seal::new(it.as_bytes()).unwrap());
    let mut sealed = seal.encrypt("password", b"hunter2");
    assert_eq!(same.decrypt("password", &sealed).unwrap(), b"hunter2");
    assert!(sealed != seal.encrypt("password", b"hunter2") && !sealed.windows(7).any(|it| it == b"hunter2"));
    assert_fault(other.decrypt("password", &sealed), Fatal, "another cluster key");
    assert_fault(seal.decrypt("token", &sealed), Fatal, "damaged");
    sealed[14] ^= 1;
    assert_fault(seal.decrypt("password", &sealed), Fatal, "damaged");
    assert!(seal.derive("a") == same.derive("a") && ![seal.derive("b"), other.derive("a")].contains(&seal.derive("a")));
    assert_fault(Seal::new(b"short"), Fatal, "at least 32");
}
