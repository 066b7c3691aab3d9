//! Exports, and imports of whatever a tenant may send.

use std::{io::Read, ops::Bound, sync::Arc};

use arashi_model::{
    Column, Commit,
    FaultKind::{Invalid, Unavailable},
    Field, KeyedSchema, MapWrites, Record, StateSchema, Store, SystemClock, TimeDomain, Timer, TimerWrite, Type, Value,
    ValueWrites, Writes,
    key::{self, KEY_GROUPS},
};
use arashi_state::{KvStore, MemoryBackend};

use crate::{
    assert_fault,
    common::{ALL_GROUPS, Counter, column},
    tenants::{Tenant, records},
};

const STAMP: &[u8] = b"arashi store, format 1\n";

fn bytes_of(store: &KvStore) -> Vec<u8> {
    let (mut export, mut bytes) = (store.export().unwrap(), Vec::new());
    export.read_to_end(&mut bytes).unwrap();
    assert_eq!(export.size().unwrap(), bytes.len() as u64);
    bytes
}

/// This and [`encode`] follow the manual, and share no code with the store.
fn decode(bytes: &[u8]) -> Vec<Record> {
    let (mut rest, mut entries) = (bytes.strip_prefix(STAMP).unwrap(), Vec::new());
    let mut take = |length: usize| rest.split_off(..length).unwrap().to_vec();
    loop {
        let key = u16::from_be_bytes(take(2).try_into().unwrap());
        let value = u32::from_be_bytes(take(4).try_into().unwrap());
        if key == 0 {
            return entries;
        }
        entries.push((take(key.into()), take(value as usize)));
    }
}

fn encode(entries: &[Record]) -> Vec<u8> {
    let mut bytes = STAMP.to_vec();
    for (key, value) in entries.iter().chain([&Record::default()]) {
        bytes.extend([&(key.len() as u16).to_be_bytes()[..], &(value.len() as u32).to_be_bytes(), key, value].concat());
    }
    bytes.extend(xxhash_rust::xxh3::xxh3_64(&bytes).to_be_bytes());
    bytes
}

fn schema() -> KeyedSchema {
    let expiring =
        StateSchema { expiry: Some(std::time::Duration::from_secs(1 << 30)), ..StateSchema::value("json", Type::Json) };
    let states = vec![StateSchema::value("int", Type::Int), expiring, StateSchema::map("map", Type::Text, Type::Bool)];
    KeyedSchema { key: vec![Field::new("name", Type::Text), Field::new("number", Type::Int)], states }
}

/// An export with an entry of every kind.
async fn sample() -> Vec<u8> {
    let store = KvStore::new(Arc::new(MemoryBackend::default()));
    store.declare(&[("node", &schema())], Arc::new(SystemClock)).unwrap();
    let (task, mut key) = (store.task_state("node", ALL_GROUPS, 1 << 20).unwrap(), Vec::new());
    key::encode_values([Value::Text("嵐"), Value::Null], &mut key);
    let one = |ty, value| Column::from_values(ty, [value]);
    let writes = Writes {
        values: vec![
            ValueWrites { state: 0, keys: vec![0], values: one(Type::Int, Value::Int(7)) },
            ValueWrites { state: 1, keys: vec![0], values: one(Type::Json, Value::Json("[1]")) },
        ],
        maps: vec![MapWrites {
            state: 2,
            cleared: Vec::new(),
            keys: vec![0],
            sub_keys: column(["sub"]),
            values: one(Type::Bool, Value::Bool(true)),
        }],
        timers: vec![TimerWrite { key: 0, timer: Timer { domain: TimeDomain::Event, at: 7, tag: 1 }, set: true }],
    };
    task.apply(&task.load(&column([key])).unwrap(), &writes).unwrap();
    let records = records(1, Some(3)).records.clone();
    store.commit(Arc::new(Commit { state: vec![task.take_changes().unwrap()], records })).await.unwrap();
    bytes_of(&store)
}

#[track_caller]
fn assert_refused(tenant: &Tenant, bytes: &[u8], cause: &str) {
    assert_fault(tenant.stores.import("copy", bytes), Invalid, cause);
    assert_nothing_is_left(tenant);
}

#[track_caller]
fn assert_nothing_is_left(tenant: &Tenant) {
    assert!(tenant.stores.list().unwrap().is_empty());
    assert_eq!([tenant.files_in("heads"), tenant.files_in("state"), tenant.memory.used()], [0; 3]);
    assert_eq!(tenant.storage.used(), 0);
}

#[tokio::test]
async fn an_export_is_one_commit_whatever_is_committed_while_it_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let tenant = Tenant::open(folder.path());
    let (store, counter) = (tenant.stores.open("words").unwrap(), tenant.counter("words"));
    for words in [0..30_000, 0..10] {
        counter.commit(&counter.count(words)).await.unwrap();
    }
    let (expected, mut export, mut bytes) = (counter.committed(0..30_001).unwrap(), store.export().unwrap(), vec![]);
    while export.by_ref().take(80_000).read_to_end(&mut bytes).unwrap() > 0 {
        for words in [0..30_001, 5..15] {
            counter.commit(&counter.count(words)).await.unwrap();
        }
    }
    assert_eq!(export.size().unwrap(), bytes.len() as u64);
    assert_fault(tenant.stores.import("words", &*bytes), Invalid, "has stored state already");
    tenant.stores.import("copy", &*bytes).unwrap();
    drop((export, store, counter, tenant));

    let tenant = Tenant::open(folder.path());
    assert!(bytes_of(&tenant.stores.open("copy").unwrap()) == bytes);
    let copy = tenant.counter("copy");
    assert!(copy.committed(0..30_001).unwrap() == expected);
    copy.commit(&copy.count(0..1)).await.unwrap();
    assert_eq!(copy.committed(0..2).unwrap(), [3, 2]);
}

#[tokio::test]
async fn the_format_is_as_described_and_any_harm_to_it_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (tenant, bytes) = (Tenant::open(folder.path()), sample().await);
    let entries = decode(&bytes);
    assert_eq!(entries.iter().map(|(key, _)| key[0]).collect::<Vec<_>>(), [0, 0, 0, 1, 2, 3, 3, 3, 4]);
    assert_eq!(encode(&entries), bytes);
    for at in (0..bytes.len()).rev().step_by(47) {
        assert_refused(&tenant, &bytes[..at], "is damaged");
        let mut flipped = bytes.clone();
        flipped[at] ^= 1;
        assert_refused(&tenant, &flipped, "is damaged");
    }
    assert_refused(&tenant, &[&bytes[..], b"x"].concat(), "goes on after its end");
    assert_refused(&tenant, b"arashi store, format 2\n", "has format 2, which is newer");
    assert_refused(&tenant, &[STAMP, &[0, 1, 0xFF, 0xFF, 0xFF, 0xFF, 2]].concat(), "entry 1 is too long");

    let refuses = |change: &dyn Fn(&mut Vec<Record>), cause| {
        let mut entries = entries.clone();
        change(&mut entries);
        assert_refused(&tenant, &encode(&entries), cause);
    };
    refuses(&|entries| entries.swap(5, 6), "entry 7 is out of order");
    refuses(&|entries| entries[1].1 = entries[0].1.clone(), "has the number of another");
    refuses(&|entries| drop(entries.remove(0)), "belongs to no state");
    refuses(&|entries| entries.push((vec![0xFF], vec![9; 8])), "has a malformed key");
    refuses(&|entries| entries[5].0[4] ^= 1, "has a malformed key");
    refuses(&|entries| entries[5].1.truncate(5), "not of its state's type");
    refuses(&|entries| entries[6].1.push(b'x'), "not of its state's type");
    refuses(&|entries| entries[8].0.truncate(10), "is a malformed timer");
    assert_eq!(bytes_of(&tenant.stores.import("copy", &*bytes).unwrap()), bytes);
    assert_eq!(bytes_of(&tenant.stores.import("empty", &*encode(&[])).unwrap()), encode(&[]));
}

#[tokio::test]
async fn whatever_is_imported_can_be_read() {
    let folder = tempfile::tempdir().unwrap();
    let (tenant, entries) = (Tenant::open(folder.path()), decode(&sample().await));
    let (mut random, mut imported) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..150 {
        let mut entries = entries.clone();
        let (key, value) = &mut entries[random.usize(2..9)];
        let bytes = if random.bool() || value.is_empty() { key } else { value };
        match (random.u8(..4), random.usize(..bytes.len())) {
            (0, at) => bytes.truncate(at.max(1)),
            (1, at) => bytes.insert(at, random.u8(..)),
            (_, at) => bytes[at] ^= 1 << random.u8(..8),
        }
        match tenant.stores.import("copy", &*encode(&entries)) {
            Ok(store) => read_everything(&store),
            refused => {
                assert_fault(refused, Invalid, "is damaged");
                continue;
            }
        }
        imported += 1;
        tenant.stores.remove("copy").unwrap();
    }
    assert!((10..140).contains(&imported), "{imported}");
}

fn read_everything(store: &KvStore) {
    for state in store.contents().unwrap().states {
        let page = store.committed().unwrap().scan(&state.name, None, 10).unwrap();
        assert!(Column::from_buffers(state.ty, false, page.values.len(), page.values.into_buffers()).is_ok());
    }
    if store.declare(&[("node", &schema())], Arc::new(SystemClock)).is_err() {
        return;
    }
    let task = store.task_state("node", ALL_GROUPS, 1 << 20).unwrap();
    task.load(&task.due_timers(TimeDomain::Event, i64::MAX, 10).unwrap().0).unwrap();
    for keys in (0..KEY_GROUPS as u16).map(|group| task.keys(group, None, 10).unwrap()).filter(|it| !it.is_empty()) {
        task.load(&keys).unwrap();
        task.entries(2, keys.raw(0), (Bound::Unbounded, Bound::Unbounded), 10).unwrap();
    }
    task.take_changes().unwrap();
}

#[tokio::test]
async fn an_import_keeps_to_the_quotas() {
    let source = Arc::new(KvStore::new(Arc::new(MemoryBackend::default())));
    Counter::new(source.clone()).unwrap().store.commit(records(8, Some(1 << 20))).await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (tenant, bytes) = (Tenant::open(folder.path()), bytes_of(&source));

    tenant.storage.set_limit(Some(2 << 20));
    let mut unread = &*bytes;
    assert_fault(tenant.stores.import("copy", &mut unread), Unavailable, "stored-bytes quota");
    assert!(unread.len() > 3 << 20);
    tenant.storage.set_limit(Some(9 << 20));
    tenant.memory.set_limit(Some(1 << 20));
    assert_fault(tenant.stores.import("copy", &*bytes), Unavailable, "memory quota");
    assert_nothing_is_left(&tenant);

    tenant.memory.set_limit(Some(4 << 20));
    assert_eq!(tenant.stores.import("copy", &*bytes).unwrap().stored_bytes(), tenant.storage.used());
    assert!(tenant.storage.used() > 8 << 20);
}
