//! A data folder as the cache.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use arashi_cluster::{Faults, MemoryNats, ReplicatedStore, Vault};
use arashi_engine::Replica;
use arashi_model::{
    Commit,
    FaultKind::{Fatal, Unavailable},
    Store,
};
use arashi_state::{DataDir, Edit, StorageBudget, Stores};
use tempfile::TempDir;
use tokio::time::timeout;

use crate::{LOG, assert_fault, common::Counter, fresh, history, leader};

/// Enough for tables, and for several snapshots of small pages.
const WORDS: usize = 20_000;

pub struct Folder {
    pub stores: Stores,
    storage: Arc<StorageBudget>,
    root: TempDir,
}

impl Folder {
    pub fn new() -> Self {
        let (root, storage) = (TempDir::new().unwrap(), Arc::<StorageBudget>::default());
        let stores = DataDir::open(root.path()).unwrap().stores("default", Arc::default(), storage.clone()).unwrap();
        Self { stores, storage, root }
    }

    /// As after a crash.
    fn copy(&self) -> TempDir {
        let copy = TempDir::new().unwrap();
        for file in files(self.root.path()) {
            let to = copy.path().join(file.strip_prefix(self.root.path()).unwrap());
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::copy(file, to).unwrap();
        }
        copy
    }

    pub fn node(&self, vault: &Vault) -> Arc<ReplicatedStore> {
        ReplicatedStore::open(vault, &self.stores, LOG, "words").unwrap()
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

async fn count(node: &ReplicatedStore, words: usize) {
    let counter = Counter::new(node.store()).unwrap();
    counter.commit(&counter.count(0..words)).await.unwrap();
}

fn counts(node: &ReplicatedStore) -> Vec<i64> {
    Counter::new(node.store()).unwrap().committed(0..WORDS).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cache_that_is_stale_damaged_or_another_logs_is_rebuilt() {
    let (vault, folder) = (MemoryNats::new(0).with_page_bytes(16 << 10).vault(), Folder::new());
    let node = folder.node(&vault);
    node.lead(1).await.unwrap();
    count(&node, WORDS).await;
    assert!(Arc::ptr_eq(&folder.stores.open("words").unwrap(), &node.store()));

    type Harm = fn(&Path);
    let harms: [(&str, Harm); 4] = [
        ("nothing", |_| ()),
        ("/heads/", |file| fs::remove_file(file).unwrap()),
        ("/keyspaces/1/current", |file| fs::write(file, "rubbish").unwrap()),
        // Only a read finds this.
        ("/keyspaces/1/tables/", |file| {
            let mut bytes = fs::read(file).unwrap();
            let length = bytes.len();
            bytes[length / 3] ^= u8::from(length > 50_000);
            fs::write(file, bytes).unwrap();
        }),
    ];
    let copies = harms.map(|(part, harm)| {
        let copy = folder.copy();
        files(copy.path()).iter().filter(|it| it.to_string_lossy().contains(part)).for_each(|file| harm(file));
        (part, copy)
    });
    count(&node, 10).await;

    for (part, copy) in copies {
        let stores = DataDir::open(copy.path()).unwrap().default_stores().unwrap();
        let restarted = ReplicatedStore::open(&vault, &stores, LOG, "words").unwrap();
        restarted.follow().await.unwrap();
        let read = Counter::new(restarted.store()).and_then(|counter| counter.committed(0..WORDS));
        assert_eq!((read.is_err(), restarted.is_damaged()), (part.contains("tables"), part.contains("tables")));
        assert_eq!(counts(&restarted), counts(&node), "{part}");
    }

    let reborn = ReplicatedStore::open(&vault, &folder.stores, LOG + 1, "words").unwrap();
    reborn.lead(1).await.unwrap();
    assert_eq!(counts(&reborn), [0; WORDS]);
    assert_fault(node.store().commit(Arc::default()).await, Fatal, "opened again");
    drop((node, reborn));
    assert_fault(folder.stores.open("words"), Fatal, "kept in a cluster");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_quota_holds_a_commit_before_the_log_and_never_holds_a_follower() {
    let (nats, [first, second]) = (MemoryNats::new(0), [Folder::new(), Folder::new()]);
    [&first, &second].into_iter().for_each(|folder| folder.storage.set_limit(Some(10_000)));
    let (node, follower) = (first.node(&nats.vault()), second.node(&nats.vault()));
    node.lead(1).await.unwrap();
    let (counter, entries) = (Counter::new(node.store()).unwrap(), nats.stored("logs").len());
    let commit = counter.count(0..WORDS);
    assert_fault(counter.commit(&commit).await, Unavailable, "quota");
    assert_eq!(nats.stored("logs").len(), entries);

    first.storage.set_limit(None);
    counter.commit(&commit).await.unwrap();
    follower.catch_up(node.version()).await.unwrap();
    assert_eq!(counts(&follower), [1; WORDS]);
    assert!(second.storage.used() > 10_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn settling_waits_for_a_commit_whose_caller_has_gone() {
    let (nats, folder) = (MemoryNats::new(0), Folder::new());
    let node = folder.node(&nats.vault());
    node.lead(1).await.unwrap();
    nats.set_faults(Faults { lost_acks: 1.0, ..Faults::default() });
    timeout(Duration::from_millis(50), node.store().commit(history::commit(&[1]))).await.unwrap_err();
    nats.set_faults(Faults::default());
    node.store().settle().unwrap();
    assert_eq!(history::of(&node), Ok(vec![1]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_does_not_remove_the_keys_of_a_dropped_states_heir() {
    let (vault, folder) = (MemoryNats::new(0).vault(), Folder::new());
    let (node, follower) = (leader(&vault, 1).await, folder.node(&vault));
    count(&node, 10 * WORDS).await;
    follower.follow().await.unwrap();
    // In memory the keys go at once, so the next state gets the same number.
    node.store().stage(Edit { drop_states: vec!["counts".into()], ..Edit::default() }).unwrap();
    node.store().commit(Arc::new(Commit::default())).await.unwrap();
    count(&node, 500).await;
    follower.follow().await.unwrap();

    let size = |node: &ReplicatedStore| node.store().export().unwrap().size().unwrap();
    assert_eq!((size(&follower), counts(&follower)), (size(&node), counts(&node)));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_follower_writes_to_a_dropped_states_heir_is_found() {
    let (vault, folder) = (MemoryNats::new(0).vault(), Folder::new());
    let (node, follower) = (leader(&vault, 1).await, folder.node(&vault));
    count(&node, 10 * WORDS).await;
    node.store().stage(Edit { drop_states: vec!["counts".into()], ..Edit::default() }).unwrap();
    node.store().commit(Arc::new(Commit::default())).await.unwrap();
    follower.follow().await.unwrap();

    let [theirs, own] = [&follower, &node].map(|member| Counter::new(member.store()).unwrap());
    own.commit(&theirs.count(0..WORDS)).await.unwrap();
    assert_eq!(counts(&node), [1; WORDS]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restored_store_becomes_the_start_of_a_log() {
    let (nats, [folder, other]) = (MemoryNats::new(0).with_page_bytes(16 << 10), [Folder::new(), Folder::new()]);
    let counter = Counter::new(folder.stores.open("words").unwrap()).unwrap();
    counter.commit(&counter.count(0..WORDS)).await.unwrap();
    drop(counter);
    let early = other.node(&nats.vault());
    early.follow().await.unwrap();

    let node = folder.node(&nats.vault());
    node.adopt(1).await.unwrap();
    count(&node, WORDS).await;
    for follower in [early, fresh(&nats.vault())] {
        follower.follow().await.unwrap();
        assert_eq!(counts(&follower), [2; WORDS]);
    }
}
