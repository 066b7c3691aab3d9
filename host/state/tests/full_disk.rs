//! A limit on the size of files stands in for a full disk. It binds the whole process, so this test is alone in it.

mod common;

use std::sync::Arc;

use arashi_model::{Commit, FaultKind};
use arashi_state::DataDir;
use common::{Counter, column};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

const FEW: usize = 500;
const MANY: usize = 30_000;

/// Lifts the limit when dropped, so that a failure can still be reported.
struct FullDisk(Rlimit);

impl FullDisk {
    fn at(file_bytes: u64) -> Self {
        let before = getrlimit(Resource::Fsize);
        setrlimit(Resource::Fsize, Rlimit { current: Some(file_bytes), ..before }).unwrap();
        Self(before)
    }
}

impl Drop for FullDisk {
    fn drop(&mut self) {
        setrlimit(Resource::Fsize, self.0).unwrap();
    }
}

/// Counts new words until a commit fails, and gives that one with the number of words before it.
async fn fill(counter: &Counter, words_in_commit: usize) -> (Arc<Commit>, usize) {
    for start in (0..100).map(|commit| commit * words_in_commit) {
        let commit = counter.count(start..start + words_in_commit);
        if let Err(fault) = counter.commit(&commit).await {
            assert_eq!(fault.kind, FaultKind::Unavailable, "{fault}");
            assert!(fault.message.contains("the disk is full"), "{fault}");
            return (commit, start);
        }
    }
    panic!("the disk never filled");
}

#[tokio::test]
async fn a_full_disk_holds_up_commits_and_nothing_else() {
    let _survives_the_limit = signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).unwrap();
    // The write that fails is to the journal, to a commit's own table, and to a merge of tables.
    for (words, file_bytes) in [(FEW, 50_000), (MANY, 50_000), (MANY, 2_000_000)] {
        for restarts_while_full in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let open = || Counter::new(DataDir::open(folder.path()).unwrap().store("words").unwrap()).unwrap();
            let mut counter = open();
            let full_disk = FullDisk::at(file_bytes);
            let (mut commit, saved) = fill(&counter, words).await;
            let expect_counts = |counter: &Counter, counted: usize| {
                let expected: Vec<_> = (0..saved + words).map(|word| i64::from(word < counted)).collect();
                assert!(counter.committed(0..saved + words).unwrap() == expected, "{words} words, {file_bytes} bytes");
            };
            if restarts_while_full {
                drop(counter);
                counter = open();
                commit = counter.count(saved..saved + words);
            } else {
                assert_eq!(counter.commit(&commit).await.unwrap_err().kind, FaultKind::Unavailable);
            }
            expect_counts(&counter, saved);
            let while_full = counter.store.committed().unwrap();

            drop(full_disk);
            counter.commit(&commit).await.unwrap();
            expect_counts(&counter, saved + words);
            assert!(while_full.get("counts", &column([format!("word{saved}")])).unwrap().is_null(0));
            drop((counter, while_full));
            expect_counts(&open(), saved + words);
        }
    }
}
