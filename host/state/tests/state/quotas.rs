//! A tenant's stores keep within its stored bytes and its memory.

use std::{fs, sync::Arc};

use arashi_model::{Commit, FaultKind::Unavailable, Store};
use arashi_state::{DataDir, StorageBudget, StorageCharge};

use crate::{
    assert_fault,
    common::{ALL_GROUPS, Counter, column},
    tenants::{Tenant, records},
};

const QUOTA: &str = "stored-bytes quota";
const MIB: u64 = 1 << 20;

/// Offers a commit until it is taken, as the engine does.
async fn insist(store: &dyn Store, commit: Arc<Commit>) {
    for _ in 0..3000 {
        let Err(fault) = store.commit(commit.clone()).await else { return };
        assert!(fault.message.contains(QUOTA), "{fault}");
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("there was never room");
}

pub fn table_bytes(tenant: &Tenant, topology: &str) -> u64 {
    let tables = fs::read_dir(tenant.folder.join("state").join(topology).join("keyspaces/1/tables")).unwrap();
    tables.filter_map(|table| table.unwrap().metadata().ok()).map(|table| table.len()).sum()
}

#[test]
fn charges_share_one_limit_and_can_always_shrink() {
    let budget = Arc::new(StorageBudget::default());
    let (mut first, mut second) = (StorageCharge::new(budget.clone()), StorageCharge::new(budget.clone()));
    first.try_set(80).unwrap();
    budget.set_limit(Some(100));
    assert_fault(second.try_set(21), Unavailable, QUOTA);
    assert_fault(second.try_set(u64::MAX), Unavailable, QUOTA);
    second.try_set(20).unwrap();
    budget.set_limit(Some(10));
    first.try_set(70).unwrap();
    drop(second);
    assert_eq!(budget.used(), 70);
}

#[tokio::test]
async fn a_full_quota_holds_up_that_tenants_growth_until_it_is_raised() {
    for words in [500, 20_000] {
        let folder = tempfile::tempdir().unwrap();
        let data_dir = DataDir::open(folder.path()).unwrap();
        let (tenant, other) = (Tenant::new(&data_dir, "acme"), Tenant::new(&data_dir, "other").counter("words"));
        tenant.storage.set_limit(Some(MIB));
        let (counter, mut saved) = (tenant.counter("words"), 0);
        let refused = loop {
            let commit = counter.count(saved..saved + words);
            match counter.commit(&commit).await {
                Ok(()) => saved += words,
                refused => break (commit, refused),
            }
            assert!(saved < 1_000_000, "the quota never filled");
        };
        assert_fault(refused.1, Unavailable, QUOTA);
        assert!(saved > 0 && tenant.storage.used() <= MIB + MIB / 8, "{saved} in {}", tenant.storage.used());
        assert_eq!(counter.committed(saved - 1..saved + 1).unwrap(), [1, 0]);
        other.commit(&other.count(0..100_000)).await.unwrap();

        tenant.storage.set_limit(Some(8 * MIB));
        counter.commit(&refused.0).await.unwrap();
        assert_eq!(counter.committed(saved..saved + 1).unwrap(), [1]);
    }
}

#[tokio::test]
async fn over_the_quota_values_can_be_replaced_and_removed_and_the_old_ones_do_not_pile_up() {
    let folder = tempfile::tempdir().unwrap();
    let tenant = Tenant::open(folder.path());
    let store = tenant.stores.open("words").unwrap();
    store.commit(records(300, Some(4000))).await.unwrap();
    tenant.storage.set_limit(Some(MIB / 2));
    for _ in 0..7 {
        store.commit(records(300, Some(4000))).await.unwrap();
        assert!(table_bytes(&tenant, "words") < 4 * MIB && store.stored_bytes() < 3 * MIB);
    }
    assert_fault(store.commit(records(300, Some(4001))).await, Unavailable, QUOTA);
    store.commit(records(300, None)).await.unwrap();
    insist(&*store, records(10, Some(4000))).await;
    assert!(table_bytes(&tenant, "words") < MIB / 2 && tenant.storage.used() < MIB / 2);
    drop((store, tenant));
    assert_eq!(Tenant::open(folder.path()).stores.open("words").unwrap().records(&[], None, 99).unwrap().len(), 10);
}

#[tokio::test]
async fn what_one_topology_removes_makes_room_for_another_even_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let tenant = Tenant::open(folder.path());
    for bytes in [Some(4000), None] {
        tenant.stores.open("emptied").unwrap().commit(records(500, bytes)).await.unwrap();
    }
    drop(tenant);

    let tenant = Tenant::open(folder.path());
    assert!((MIB..3 * MIB).contains(&tenant.storage.used()));
    tenant.storage.set_limit(Some(3 * MIB));
    tenant.stores.open("growing").unwrap().commit(records(500, Some(4000))).await.unwrap();
    assert!(table_bytes(&tenant, "emptied") < MIB / 8);
}

#[tokio::test]
async fn write_buffers_are_charged_and_keep_to_a_part_of_the_memory_quota() {
    let folder = tempfile::tempdir().unwrap();
    let tenant = Tenant::open(folder.path());
    tenant.memory.set_limit(Some(16 << 20));
    let (stores, commit) = (["a", "b", "c"].map(|name| tenant.stores.open(name).unwrap()), records(25, Some(4000)));
    let mut most = 0;
    for store in stores.iter().cycle().take(120) {
        store.commit(commit.clone()).await.unwrap();
        most = most.max(tenant.memory.used());
    }
    assert!((500_000..4 << 20).contains(&most), "{most}");
    ["a", "b", "c"].into_iter().for_each(|name| tenant.stores.remove(name).unwrap());
    assert_eq!(tenant.memory.used(), 0);
}

#[tokio::test]
async fn a_reader_that_keeps_too_many_write_buffers_is_ended_but_an_export_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let tenant = Tenant::open(folder.path());
    tenant.memory.set_limit(Some(16 << 20));
    let (store, counter) = (tenant.stores.open("words").unwrap(), tenant.counter("words"));
    counter.commit(&counter.count(0..1)).await.unwrap();
    let (reader, export, commit) = (store.committed().unwrap(), store.export().unwrap(), records(200, Some(4000)));
    for _ in 0..10 {
        store.commit(commit.clone()).await.unwrap();
    }
    assert_eq!(reader.get("counts", &column(["word0"])).unwrap().int(0), Some(1));
    assert!(tenant.memory.used() > 8_000_000);
    for _ in 0..15 {
        store.commit(commit.clone()).await.unwrap();
    }
    assert_fault(reader.get("counts", &column(["word0"])), Unavailable, "too slow");
    assert!(tenant.memory.used() < 6_000_000);
    let copy = tenant.stores.import("copy", export).unwrap();
    assert!(copy.records(&[], None, 1).unwrap().is_empty());
    assert_eq!(Counter::new(copy).unwrap().committed(0..2).unwrap(), [1, 0]);
}

#[tokio::test]
async fn a_task_sheds_all_but_its_changes() {
    let Counter { store, .. } = Counter::new(arashi_state::memory_store()).unwrap();
    let counter = Counter { task: store.task_state("count", ALL_GROUPS, 64 << 20).unwrap(), store };
    let idle = counter.task.memory_bytes();
    assert!(idle < 4 << 10, "{idle}");
    counter.commit(&counter.count(0..20_000)).await.unwrap();
    let commit = counter.count(0..100);
    assert!(counter.task.memory_bytes() > 20_000 * 64);
    counter.task.shed();
    assert!((idle + 100 * 64..idle + 100 * 256).contains(&counter.task.memory_bytes()));
    counter.commit(&commit).await.unwrap();
    counter.task.shed();
    assert_eq!(counter.task.memory_bytes(), idle);
    counter.commit(&counter.count(99..101)).await.unwrap();
    assert_eq!(counter.committed(98..102).unwrap(), [2, 3, 2, 1]);
}
