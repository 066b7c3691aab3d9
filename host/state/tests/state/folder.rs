//! Which folders are taken, and what is kept in them.

use std::{fs, path::Path, sync::Arc};

use arashi_model::{Changes, Commit, Fault, FaultKind::Fatal};
use arashi_state::DataDir;

use crate::{assert_fault, common::Counter};

pub fn open(folder: &Path) -> Result<Counter, Fault> {
    Counter::new(DataDir::open(folder)?.store("words")?)
}

#[tokio::test]
async fn small_and_large_commits_outlast_the_process() {
    let folder = tempfile::tempdir().unwrap();
    let mut expected = vec![0; 20_000];
    for _ in 0..3 {
        let counter = open(&folder.path().join("not/made/yet")).unwrap();
        assert!(counter.committed(0..20_000).unwrap() == expected);
        for words in [0..10, 0..20_000, 5..15].into_iter().cycle().take(19) {
            counter.commit(&counter.count(words.clone())).await.unwrap();
            expected[words].iter_mut().for_each(|count| *count += 1);
        }
        assert!(counter.committed(0..20_000).unwrap() == expected);
        counter.count(0..100);
    }
}

#[tokio::test]
async fn short_runs_do_not_grow_the_journal_for_ever() {
    let folder = tempfile::tempdir().unwrap();
    let mut records = Changes::default();
    (0..200_u16).for_each(|key| records.push(&key.to_be_bytes(), Some(&[7; 4000])));
    let commit = Arc::new(Commit { state: Vec::new(), records });
    // Each run writes less than it takes to start a flush, and together they write more than a journal holds.
    for _ in 0..8 {
        let counter = open(folder.path()).unwrap();
        // This empties the write buffer, so that fjall never sees a need to flush.
        counter.commit(&counter.count(0..20_000)).await.unwrap();
        for _ in 0..16 {
            counter.store.commit(commit.clone()).await.unwrap();
        }
    }
    assert!(folder.path().join("tenants/default/state/words/1.jnl").exists());
}

#[tokio::test]
async fn topologies_in_one_folder_are_apart() {
    let folder = tempfile::tempdir().unwrap();
    let data_dir = DataDir::open(folder.path()).unwrap();
    for name in ["words", "Words", "../words", "words.new", "%57ords", "単語"] {
        let counter = Counter::new(data_dir.store(name).unwrap()).unwrap();
        counter.commit(&counter.count(0..1)).await.unwrap();
        assert_eq!(counter.committed(0..1).unwrap(), [1]);
    }
    assert_eq!(fs::read_dir(folder.path().join("tenants/default/state")).unwrap().count(), 6);
    assert_fault(data_dir.store(&"a".repeat(300)), Fatal, "cannot hold a topology named");
}

#[test]
fn a_folder_is_open_once_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let data_dir = DataDir::open(folder.path()).unwrap();
    let store = data_dir.store("words").unwrap();
    assert!(Arc::ptr_eq(&store, &data_dir.store("words").unwrap()));
    drop(data_dir);
    assert_fault(DataDir::open(folder.path()), Fatal, "in use by another process");
    drop(store);
    open(folder.path()).unwrap();
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("format"), "arashi data folder, format 2\n").unwrap();
    assert_fault(open(folder.path()), Fatal, "has format 2, which is newer");
}

#[test]
fn a_foreign_folder_is_refused_and_left_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("notes.txt");
    fs::write(&notes, "mine").unwrap();
    assert_fault(open(folder.path()), Fatal, "not an arashi data folder: it holds \"notes.txt\"");
    assert_fault(open(&notes), Fatal, "is a file");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_set_up_that_was_cut_short_is_finished() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    ["lost+found", "tenants", "tenants/default"].into_iter().for_each(|name| fs::create_dir(path(name)).unwrap());
    ["lock", "format.new"].into_iter().for_each(|name| fs::write(path(name), "").unwrap());
    drop(DataDir::open(folder.path()).unwrap());

    let head = format!("{:020} {:016x}\n", 0, xxhash_rust::xxh3::xxh3_64(&[0; 8]));
    fs::create_dir(path("tenants/default/heads")).unwrap();
    fs::write(path("tenants/default/heads/words"), head).unwrap();
    fs::create_dir_all(path("tenants/default/state/words")).unwrap();
    fs::write(path("tenants/default/state/words/0.jnl"), "").unwrap();
    assert_eq!(open(folder.path()).unwrap().committed(0..1).unwrap(), [0]);
}
