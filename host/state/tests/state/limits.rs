//! What a store refuses, and what it does to stay bounded.

use std::{
    ops::{Bound, ControlFlow},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use arashi_model::{
    Column, Commit,
    FaultKind::{Fatal, Invalid},
    Field, KeyedSchema, MAX_VALUE_BYTES, MapWrites, StateSchema, Store, SystemClock, TaskState, TimeDomain, Timer,
    TimerWrite, Type, ValueWrites, Writes,
    key::MAX_KEY_BYTES,
};
use arashi_state::{Backend, DataDir, KvStore, MemoryBackend, memory_store};

use crate::{
    assert_fault,
    common::{ALL_GROUPS, Counter, by_word, column},
    model,
    properties::ManualClock,
};

fn start(store: &dyn Store, schema: &KeyedSchema) -> Arc<dyn TaskState> {
    store.declare(&[("node", schema)], Arc::new(SystemClock)).unwrap();
    store.task_state("node", ALL_GROUPS, 1 << 20).unwrap()
}

fn set(task: &dyn TaskState, key: &str, value: &[u8]) {
    let values = vec![ValueWrites { state: 0, keys: vec![0], values: column([value]) }];
    task.apply(&task.load(&column([key])).unwrap(), &Writes { values, ..Writes::default() }).unwrap();
}

async fn commit(store: &dyn Store, task: &dyn TaskState) {
    store.commit(Arc::new(Commit { state: vec![task.take_changes().unwrap()], ..Commit::default() })).await.unwrap();
    task.on_committed();
}

fn stored(backend: &MemoryBackend, space: u8) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut stored = Vec::new();
    let mut gather = |key: &[u8], value: &[u8]| {
        stored.push((key.to_vec(), value.to_vec()));
        ControlFlow::Continue(())
    };
    backend.snapshot().unwrap().scan(&[space]..&[space + 1], &mut gather).unwrap();
    stored
}

#[tokio::test]
async fn the_stored_format_is_pinned() {
    let backend = Arc::new(MemoryBackend::default());
    let store = KvStore::new(backend.clone());
    let state =
        StateSchema { expiry: Some(Duration::from_micros(9)), ..StateSchema::map("m", Type::Text, Type::Bytes) };
    let schema = by_word([StateSchema::value("v", Type::Int), state]);
    store.declare(&[("node", &schema)], Arc::new(ManualClock::default())).unwrap();
    let task = store.task_state("node", ALL_GROUPS, 1 << 20).unwrap();
    let writes = Writes {
        values: vec![ValueWrites { state: 0, keys: vec![0], values: Column::from_ints(Type::Int, [5]) }],
        maps: vec![MapWrites {
            state: 1,
            cleared: vec![],
            keys: vec![0],
            sub_keys: column(["s"]),
            values: column(["x"]),
        }],
        timers: vec![TimerWrite { key: 0, timer: Timer { domain: TimeDomain::Event, at: 7, tag: 2 }, set: true }],
    };
    task.apply(&task.load(&column(["a"])).unwrap(), &writes).unwrap();
    commit(&store, &*task).await;

    // The key `a` is in group 0x21F.
    let expected: [(&[u8], &[u8]); 6] = [
        (b"\0m", br#"{"id":1,"key":["text"],"sub-key":"text","type":"bytes","version":1,"expires":true}"#),
        (b"\0v", br#"{"id":0,"key":["text"],"sub-key":null,"type":"int","version":1,"expires":false}"#),
        (b"\x01node", br#"{"id":0,"key":["text"]}"#),
        (b"\x03\0\0\x02\x1F\0\x01a", b"\0\x05\0\0\0\0\0\0\0"),
        (b"\x03\0\x01\x02\x1F\0\x01as", b"\x01\0\0\0\0\0\0\0\x09x"),
        (b"\x04\0\0\x01\x02\x1F\x80\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\x02a", b""),
    ];
    let found: Vec<_> = (0..5).flat_map(|space| stored(&backend, space)).collect();
    assert_eq!(found, expected.map(|(key, value)| (key.to_vec(), value.to_vec())));
}

#[tokio::test]
async fn a_state_that_is_declared_otherwise_than_it_is_stored_is_refused() {
    let backend = Arc::new(MemoryBackend::default());
    let counter = Counter::new(Arc::new(KvStore::new(backend.clone()))).unwrap();
    counter.commit(&counter.count(0..1)).await.unwrap();
    let counts = StateSchema::value("counts", Type::Int);
    for (schema, now) in [
        (by_word([StateSchema::value("counts", Type::Float)]), "as float"),
        (by_word([StateSchema::map("counts", Type::Text, Type::Int)]), "as a map from text to int"),
        (by_word([StateSchema { version: 2, ..counts.clone() }]), "as int (version 2)"),
        (KeyedSchema { key: vec![Field::new("id", Type::Int)], states: vec![counts] }, "under the key (int)"),
    ] {
        assert_fault(KvStore::new(backend.clone()).declare(&[("count", &schema)], Arc::new(SystemClock)), Fatal, now);
    }
}

#[tokio::test]
async fn state_that_outgrows_memory_asks_for_a_data_folder() {
    let counter = Counter::new(Arc::new(KvStore::new(Arc::new(MemoryBackend::with_limit(100_000))))).unwrap();
    for _ in 0..100 {
        counter.commit(&counter.count(0..100)).await.unwrap();
    }
    assert_fault(counter.commit(&counter.count(0..10_000)).await, Fatal, "--data-dir");
    assert_eq!(counter.committed(99..101).unwrap(), [100, 0]);
}

#[tokio::test]
async fn the_longest_key_sub_key_and_value_are_kept_and_longer_ones_refused() {
    let folder = tempfile::tempdir().unwrap();
    let store = DataDir::open(folder.path()).unwrap().store("test").unwrap();
    let task = start(&*store, &by_word(model::states()));
    let (key, too_long) = (vec![b'k'; MAX_KEY_BYTES], vec![b'k'; MAX_KEY_BYTES + 1]);
    assert_eq!(task.load(&column([&key, &too_long, &key])).unwrap().indices, [0]);
    assert_fault(task.load(&column([&too_long])), Invalid, "16385 bytes");

    let keys = task.load(&column([&key])).unwrap();
    let write = |sub_key: &[u8], value_bytes| {
        let (sub_keys, values) = (column([sub_key]), column([vec![1; value_bytes]]));
        let maps = vec![MapWrites { state: 1, cleared: vec![], keys: vec![0], sub_keys, values }];
        let values = vec![ValueWrites { state: 0, keys: vec![0], values: column(["beside"]) }];
        task.apply(&keys, &Writes { values, maps, timers: vec![] })
    };
    assert_fault(write(&too_long, 1), Invalid, "sub-key of 16385 bytes");
    assert_fault(write(&key, MAX_VALUE_BYTES + 1), Invalid, "value of 16777217 bytes");
    assert_eq!(task.uncommitted_bytes(), 0);
    write(&key, MAX_VALUE_BYTES).unwrap();
    commit(&*store, &*task).await;

    let (huge, committed) = (vec![b'k'; 100_000], store.committed().unwrap());
    let page = task.entries(1, &key, (Bound::Unbounded, Bound::Included(&huge)), 10).unwrap();
    assert_eq!(page.values.raw(0).len(), MAX_VALUE_BYTES);
    assert!(committed.entries("map", &key, Some(&huge), 10).unwrap().values.is_empty());
    assert!(committed.scan("map", Some(&huge), 10).unwrap().values.is_empty());
    assert!(committed.get("value", &column([&huge])).unwrap().is_null(0));
}

#[test]
fn a_load_of_large_values_covers_only_the_first_items() {
    let task = start(&*memory_store(), &by_word(model::states()));
    ["a", "b", "c"].into_iter().for_each(|key| set(&*task, key, &vec![0; 5 << 20]));
    assert_eq!(task.load(&column(["a", "b", "a", "c", "a"])).unwrap().indices, [0, 1, 0]);
}

#[tokio::test]
async fn commits_hold_only_changes_and_sweep_out_what_has_expired() {
    let (backend, clock) = (Arc::new(MemoryBackend::default()), Arc::new(ManualClock::default()));
    let store = KvStore::new(backend.clone());
    let state = StateSchema { expiry: Some(Duration::from_micros(3)), ..StateSchema::value("seen", Type::Bytes) };
    store.declare(&[("node", &by_word([state]))], clock.clone()).unwrap();
    let task = store.task_state("node", ALL_GROUPS, 1 << 20).unwrap();
    for round in 0..40 {
        (0..5000).for_each(|key| set(&*task, &format!("{round} {key}"), b"yes"));
        commit(&store, &*task).await;
        assert_eq!(task.uncommitted_bytes(), 0);
        clock.0.fetch_add(1, Ordering::Relaxed);
    }
    assert!(stored(&backend, 3).len() < 60_000, "of 200,000 written and 15,000 alive");
    for _ in 0..40 {
        clock.0.fetch_add(1_000_000, Ordering::Relaxed);
        commit(&store, &*task).await;
    }
    assert_eq!(stored(&backend, 3), []);
    assert!(task.take_changes().unwrap().is_empty());
}

#[tokio::test]
async fn keys_that_have_left_the_cache_are_not_taken_for_new_ones() {
    let backend = Arc::new(MemoryBackend::default());
    for run in 1..=2 {
        // Enough new keys for each group's filter to be built, and in the second run from keys that it never saw.
        let counter = Counter::new(Arc::new(KvStore::new(backend.clone()))).unwrap();
        let (new, all) = ((run - 1) * 40_000..run * 40_000, 0..run * 40_000);
        for start in new.step_by(5000).chain(all.step_by(5000)) {
            counter.commit(&counter.count(start..start + 5000)).await.unwrap();
        }
    }
    let counts = Counter::new(Arc::new(KvStore::new(backend))).unwrap().committed(0..80_000).unwrap();
    assert!(counts == [[3; 40_000], [2; 40_000]].concat());
}
