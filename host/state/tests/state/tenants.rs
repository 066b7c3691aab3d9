//! Many tenants and topologies in one folder.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use arashi_model::{
    Changes, Commit,
    FaultKind::{Fatal, Unavailable},
    MemoryBudget, Store,
};
use arashi_state::{DEFAULT_TENANT, DataDir, StorageBudget, Stores};

use crate::{
    assert_fault,
    common::{Counter, column},
    wait_until,
};

pub struct Tenant {
    pub stores: Stores,
    pub memory: Arc<MemoryBudget>,
    pub storage: Arc<StorageBudget>,
    pub folder: PathBuf,
}

impl Tenant {
    pub fn new(data_dir: &DataDir, name: &str) -> Self {
        let (memory, storage): (Arc<MemoryBudget>, Arc<StorageBudget>) = Default::default();
        let stores = data_dir.stores(name, memory.clone(), storage.clone()).unwrap();
        Self { stores, memory, storage, folder: data_dir.tenant_folder(name) }
    }

    pub fn open(folder: &Path) -> Self {
        Self::new(&DataDir::open(folder).unwrap(), "acme")
    }

    pub fn counter(&self, topology: &str) -> Counter {
        Counter::new(self.stores.open(topology).unwrap()).unwrap()
    }

    pub fn files_in(&self, folder: &str) -> usize {
        fs::read_dir(self.folder.join(folder)).unwrap().count()
    }

    /// fjall locks a database for as long as it is open.
    fn is_closed(&self, topology: &str) -> bool {
        fs::File::open(self.folder.join("state").join(topology).join("lock")).unwrap().try_lock().is_ok()
    }
}

/// Sets `count` records to so many bytes that do not compress, or removes them.
pub fn records(count: u16, bytes: Option<usize>) -> Arc<Commit> {
    let (mut records, mut random) = (Changes::default(), fastrand::Rng::with_seed(count.into()));
    for key in 0..count {
        let value: Option<Vec<u8>> = bytes.map(|bytes| (0..bytes).map(|_| random.u8(..)).collect());
        records.push(&key.to_be_bytes(), value.as_deref());
    }
    Arc::new(Commit { state: Vec::new(), records })
}

#[tokio::test]
async fn tenants_share_a_folder_and_a_cache_but_no_state() {
    let folder = tempfile::tempdir().unwrap();
    let names = [DEFAULT_TENANT, "acme", "../acme"];
    for run in 1..=2 {
        let data_dir = DataDir::open(folder.path()).unwrap();
        fs::write(data_dir.path().join("admin.token"), "").unwrap();
        let counters = names.map(|name| Tenant::new(&data_dir, name).counter("words"));
        // Each database has tables of the same numbers, with other words in them.
        for (tenant, counter) in counters.iter().enumerate() {
            counter.commit(&counter.count(tenant..20_000)).await.unwrap();
        }
        let counts = counters.map(|counter| counter.committed(0..3).unwrap());
        assert_eq!(counts, [[run, run, run], [0, run, run], [0, 0, run]]);
    }
    assert_eq!(crate::folder::open(folder.path()).unwrap().committed(0..1).unwrap(), [2]);
    assert_eq!(fs::read_dir(folder.path().join("tenants")).unwrap().count(), 3);
}

#[tokio::test]
async fn stores_are_listed_and_removed() {
    let folder = tempfile::tempdir().unwrap();
    let tenant = Tenant::open(folder.path());
    for name in ["words", "単語"] {
        let counter = tenant.counter(name);
        counter.commit(&counter.count(0..20_000)).await.unwrap();
    }
    drop(tenant);

    let tenant = Tenant::open(folder.path());
    assert_eq!(tenant.stores.list().unwrap(), ["words", "単語"]);
    let (both, old) = (tenant.storage.used(), tenant.counter("words"));
    let (reader, commit) = (old.store.committed().unwrap(), old.count(0..1));
    (0..2).for_each(|_| tenant.stores.remove("words").unwrap());
    assert_eq!(tenant.stores.list().unwrap(), ["単語"]);
    assert_eq!([tenant.files_in("heads"), tenant.files_in("state")], [1, 1]);
    assert!((both / 3..both * 2 / 3).contains(&tenant.storage.used()));

    let new = tenant.counter("words");
    assert_fault(old.commit(&commit).await, Fatal, "was removed");
    assert_fault(reader.get("counts", &column(["word0"])), Unavailable, "was removed");
    assert_eq!(new.committed(0..1).unwrap(), [0]);
}

#[tokio::test]
async fn a_removal_that_was_cut_short_is_finished_and_a_damaged_store_can_be_removed() {
    let folder = tempfile::tempdir().unwrap();
    let tenant = Tenant::open(folder.path());
    ["removed", "damaged"].into_iter().for_each(|name| drop(tenant.counter(name)));
    let files = tenant.folder.clone();
    drop(tenant);
    let head = format!("{:020} {:016x}\n", 0, xxhash_rust::xxh3::xxh3_64(&[0; 8]));
    fs::write(files.join("heads/removed"), head).unwrap();
    fs::remove_dir_all(files.join("state/removed/keyspaces")).unwrap();
    fs::remove_file(files.join("heads/damaged")).unwrap();

    let tenant = Tenant::open(folder.path());
    assert_eq!(tenant.stores.list().unwrap(), ["damaged"]);
    assert_fault(tenant.stores.open("damaged"), Fatal, "is damaged");
    tenant.stores.remove("damaged").unwrap();
    assert_eq!([tenant.files_in("heads"), tenant.files_in("state")], [0, 0]);
}

#[tokio::test]
async fn idle_databases_close_and_open_again_unnoticed() {
    let folder = tempfile::tempdir().unwrap();
    let tenant = Tenant::open(folder.path());
    // Readers keep these open, and so they make a crowd.
    let crowd: Vec<_> = (0..33).map(|it| tenant.stores.open(&it.to_string()).unwrap().committed().unwrap()).collect();
    let (buffers, counter) = (tenant.memory.used(), tenant.counter("words"));
    let journal = tenant.folder.join("state/words/0.jnl");
    for (round, record_bytes) in [(1, 10), (2, 4000), (3, 10)] {
        counter.commit(&counter.count(0..100)).await.unwrap();
        counter.store.commit(records(100, Some(record_bytes))).await.unwrap();
        wait_until("it closed", || tenant.memory.used() == buffers && tenant.is_closed("words"));
        if record_bytes > 10 {
            wait_until("its long journal was emptied", || journal.metadata().unwrap().len() == 0);
        }
        assert_eq!(counter.committed(99..101).unwrap(), [round, 0]);
        assert_eq!(counter.store.records(&[], None, 1).unwrap()[0].1.len(), record_bytes);
    }
    assert!(!tenant.is_closed("0"));
    drop((crowd, counter, tenant));
    assert_eq!(Tenant::open(folder.path()).counter("words").committed(99..101).unwrap(), [3, 0]);
}

#[tokio::test]
async fn a_commit_that_nobody_waits_for_ends_before_the_next_run_begins() {
    let folder = tempfile::tempdir().unwrap();
    let tenant = Tenant::open(folder.path());
    let counter = tenant.counter("words");
    let commit = counter.count(0..50_000);
    tokio::select! {
        biased;
        _ = counter.commit(&commit) => {}
        () = std::future::ready(()) => {}
    }
    drop(counter);
    assert_eq!(tenant.counter("words").committed(0..1).unwrap(), [1]);
}
