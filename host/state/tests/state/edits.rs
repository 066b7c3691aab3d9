//! Renaming and dropping, and one run after another on one store.

use std::sync::Arc;

use arashi_model::{
    Commit,
    FaultKind::{Fatal, Invalid, Unavailable},
    KeyedSchema, StateSchema, Store, SystemClock, TaskState, TimeDomain, Timer, TimerWrite, Type, ValueWrites, Writes,
};
use arashi_state::{Edit, KvStore, MemoryBackend, StoredState, StoredTimers};

use crate::{
    assert_fault,
    common::{ALL_GROUPS, Counter, by_word, column},
    quotas::table_bytes,
    tenants::{Tenant, records},
    wait_until,
};

fn schema(states: &[&str]) -> KeyedSchema {
    by_word(states.iter().map(|&name| StateSchema::value(name, Type::Bytes)).collect::<Vec<_>>())
}

fn start(store: &KvStore, node: &str, states: &[&str]) -> Arc<dyn TaskState> {
    store.declare(&[(node, &schema(states))], Arc::new(SystemClock)).unwrap();
    store.task_state(node, ALL_GROUPS, 1 << 20).unwrap()
}

/// `node` has a timer, and `a` and `b` hold their own names under one key. `unused` holds nothing.
async fn filled() -> KvStore {
    let store = KvStore::new(Arc::new(MemoryBackend::default()));
    let task = start(&store, "node", &["a", "b", "unused"]);
    let values = [(0, "a"), (1, "b")].map(|(state, it)| ValueWrites { state, keys: vec![0], values: column([it]) });
    let timers = vec![TimerWrite { key: 0, timer: Timer { domain: TimeDomain::Event, at: 7, tag: 0 }, set: true }];
    let writes = Writes { values: values.into(), timers, ..Writes::default() };
    task.apply(&task.load(&column(["key"])).unwrap(), &writes).unwrap();
    store.commit(Arc::new(Commit { state: vec![task.take_changes().unwrap()], ..Commit::default() })).await.unwrap();
    store
}

fn value(store: &KvStore, state: &str) -> Option<String> {
    let values = store.committed().unwrap().get(state, &column(["key"])).unwrap();
    values.cell(0).map(|cell| String::from_utf8(cell.to_vec()).unwrap())
}

fn names(store: &KvStore) -> Vec<String> {
    store.contents().unwrap().states.into_iter().map(|state| state.name).collect()
}

fn renames(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(from, to)| (from.into(), to.into())).collect()
}

fn dropping(state: &str) -> Edit {
    Edit { drop_states: vec![state.into()], ..Edit::default() }
}

#[tokio::test]
async fn the_contents_are_listed() {
    let contents = filled().await.contents().unwrap();
    let state = |(name, is_empty): (&str, _)| StoredState {
        name: name.into(),
        key: vec![Type::Text],
        sub_key: None,
        ty: Type::Bytes,
        version: StateSchema::value(name, Type::Bytes).version,
        is_empty,
    };
    assert_eq!(contents.states, [("a", false), ("b", false), ("unused", true)].map(state));
    assert_eq!(contents.timers, [StoredTimers { component: "node".into(), key: vec![Type::Text], is_empty: false }]);
}

#[tokio::test]
async fn an_edit_is_written_once_with_the_next_commit() {
    let store = filled().await;
    let (rename_states, rename_timers) = (renames(&[("a", "b"), ("b", "a")]), renames(&[("node", "moved")]));
    store.stage(Edit { rename_states, rename_timers, ..dropping("unused") }).unwrap();
    assert_eq!((names(&store).len(), value(&store, "a").unwrap()), (3, "a".into()));
    store.commit(records(1, Some(1))).await.unwrap();
    for _ in 0..2 {
        let task = start(&store, "moved", &["a"]);
        assert_eq!(task.next_timer(TimeDomain::Event).unwrap(), Some(7));
        store.commit(records(1, Some(1))).await.unwrap();
        assert_eq!(names(&store), ["a", "b"]);
        assert_eq!(["a", "b"].map(|state| value(&store, state).unwrap()), ["b", "a"]);
    }
}

#[tokio::test]
async fn a_dropped_name_starts_empty_in_any_shape() {
    let store = filled().await;
    let as_int = by_word([StateSchema::value("a", Type::Int)]);
    assert_fault(store.check(&Edit::default(), &[("node", &as_int)]), Fatal, "is stored as bytes");
    store.check(&dropping("a"), &[("node", &as_int)]).unwrap();
    store.stage(Edit { drop_timers: vec!["node".into()], ..dropping("a") }).unwrap();
    // The second takes the number that the first has freed.
    for states in [&["a"][..], &["a", "new"]] {
        let task = start(&store, "node", states);
        assert_eq!(task.next_timer(TimeDomain::Event).unwrap(), None);
        store.commit(records(1, Some(1))).await.unwrap();
        assert!(states.iter().all(|state| value(&store, state).is_none()));
    }
    assert_eq!(value(&store, "b").unwrap(), "b");
}

#[tokio::test]
async fn a_run_that_never_commits_leaves_nothing_behind() {
    let store = filled().await;
    let before = store.contents().unwrap();
    store.stage(Edit { rename_states: renames(&[("b", "c")]), ..dropping("a") }).unwrap();
    drop(start(&store, "other", &["a", "c", "new"]));
    store.stage(Edit::default()).unwrap();
    store.commit(records(1, Some(1))).await.unwrap();

    drop(start(&store, "other", &["new"]));
    store.commit(records(1, Some(1))).await.unwrap();

    let _running = start(&store, "node", &["a"]);
    let changed = by_word([StateSchema::value("new", Type::Int), StateSchema::value("b", Type::Int)]);
    assert_fault(store.declare(&[("node", &changed)], Arc::new(SystemClock)), Fatal, "is stored as");
    store.commit(records(1, Some(1))).await.unwrap();
    assert_eq!(store.contents().unwrap(), before);
    assert_eq!(["a", "b"].map(|state| value(&store, state).unwrap()), ["a", "b"]);
}

#[tokio::test]
async fn an_edit_that_does_not_fit_is_refused() {
    let store = filled().await;
    let renaming = |pairs| Edit { rename_states: renames(pairs), ..Edit::default() };
    assert_fault(store.stage(dropping("c")), Invalid, "cannot drop state `c`: nothing is stored");
    assert_fault(store.stage(renaming(&[("a", "b")])), Invalid, "that name is taken");
    assert_fault(store.stage(renaming(&[("a", "c"), ("b", "c")])), Invalid, "that name is taken");
    assert_fault(store.stage(renaming(&[("a", "c"), ("a", "d")])), Invalid, "cannot rename state `a`");
    store.stage(Edit { rename_states: renames(&[("a", "b")]), ..dropping("b") }).unwrap();
}

#[tokio::test]
async fn a_dropped_state_gives_its_room_back_even_over_the_quota_and_after_a_restart() {
    for restarts in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let mut tenant = Tenant::open(folder.path());
        let store = tenant.stores.open("words").unwrap();
        let counter = Counter::new(store.clone()).unwrap();
        counter.commit(&counter.count(0..150_000)).await.unwrap();
        tenant.storage.set_limit(Some(100_000));
        assert_fault(store.commit(records(1, Some(1000))).await, Unavailable, "quota");
        let full = tenant.storage.used();
        store.stage(dropping("counts")).unwrap();
        store.commit(records(1, Some(1000))).await.unwrap();
        let export = store.export().unwrap();
        assert!(export.size().unwrap() < 2000);
        drop((export, store, counter));
        if restarts {
            drop(tenant);
            tenant = Tenant::open(folder.path());
        }
        assert_eq!(tenant.counter("words").committed(0..1).unwrap(), [0]);
        wait_until("the room came back", || tenant.storage.used().max(table_bytes(&tenant, "words")) < full / 20);
    }
}
