//! Whatever happens to a folder's files, it gives its last commit or says that it is damaged.

use std::{
    fs,
    path::{Path, PathBuf},
};

use arashi_model::FaultKind::Fatal;
use tempfile::TempDir;

use crate::{assert_fault, folder::open};

const WORDS: usize = 20_000;
const HEAD: &str = "tenants/default/heads/words";
const JOURNAL: &str = "tenants/default/state/words/0.jnl";

/// A closed folder with some commits in tables and some only in the journal.
struct Original {
    folder: TempDir,
    counts: Vec<i64>,
    /// The journal's length after each commit.
    journal_ends: Vec<usize>,
}

impl Original {
    async fn new() -> Self {
        let (folder, mut journal_ends) = (tempfile::tempdir().unwrap(), Vec::new());
        for words in [0..WORDS, 0..3, 1..4, 2..5] {
            let counter = open(folder.path()).unwrap();
            counter.commit(&counter.count(words)).await.unwrap();
            drop(counter);
            // Opening cuts off the room that was set aside at the journal's end.
            drop(open(folder.path()).unwrap());
            journal_ends.push(fs::read(folder.path().join(JOURNAL)).unwrap().len());
        }
        let counts = open(folder.path()).unwrap().committed(0..WORDS).unwrap();
        assert_eq!(counts[..6], [2, 3, 4, 3, 2, 1]);
        Self { folder, counts, journal_ends }
    }

    /// Each file and folder, after the one that holds it.
    fn paths(&self) -> Vec<PathBuf> {
        let (mut paths, mut unvisited) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(parent) = unvisited.pop() {
            for entry in fs::read_dir(self.folder.path().join(&parent)).unwrap().map(Result::unwrap) {
                paths.push(parent.join(entry.file_name()));
                unvisited.extend(entry.path().is_dir().then(|| parent.join(entry.file_name())));
            }
        }
        paths.sort();
        paths
    }

    fn copy(&self) -> TempDir {
        let copy = tempfile::tempdir().unwrap();
        for path in self.paths() {
            let (from, to) = (self.folder.path().join(&path), copy.path().join(&path));
            if from.is_dir() { fs::create_dir(to) } else { fs::copy(from, to).map(drop) }.unwrap();
        }
        copy
    }

    /// Damages a copy, and says whether that was noticed. If not, it must have done no harm.
    fn is_refused_after(&self, what: &str, path: &Path, damage: impl FnOnce(&Path)) -> bool {
        let copy = self.copy();
        damage(&copy.path().join(path));
        let counts = open(copy.path()).and_then(|counter| counter.committed(0..WORDS));
        match &counts {
            Ok(counts) => assert!(*counts == self.counts, "{what} {path:?} changed the state"),
            Err(fault) => {
                assert!(fault.kind == Fatal && fault.message.contains("is damaged"), "{what} {path:?}: {fault}")
            }
        }
        counts.is_err()
    }
}

fn edit(change: impl FnOnce(&mut Vec<u8>)) -> impl FnOnce(&Path) {
    |path| {
        let mut bytes = fs::read(path).unwrap();
        change(&mut bytes);
        fs::write(path, bytes).unwrap();
    }
}

#[tokio::test]
async fn any_missing_file_or_folder_but_a_lock_is_refused() {
    let original = Original::new().await;
    for path in original.paths() {
        let remove =
            |path: &Path| if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
        assert_eq!(original.is_refused_after("removing", &path, remove), !path.ends_with("lock"), "{path:?}");
    }
}

#[tokio::test]
async fn any_file_that_is_cut_short_or_overwritten_is_refused() {
    let original = Original::new().await;
    let files = original.paths().into_iter().filter(|path| original.folder.path().join(path).is_file());
    let mut random = fastrand::Rng::with_seed(1);
    for path in files.filter(|path| !path.ends_with("lock")) {
        assert!(original.is_refused_after("emptying", &path, edit(Vec::clear)), "{path:?}");
        assert!(original.is_refused_after("halving", &path, edit(|bytes| bytes.truncate(bytes.len() / 2))), "{path:?}");
        assert!(original.is_refused_after("zeroing", &path, edit(|bytes| bytes.fill(0))), "{path:?}");
        assert!(original.is_refused_after("scrambling", &path, edit(|bytes| random.fill(bytes))), "{path:?}");
        for _ in 0..4 {
            let flip = edit(|bytes| *random.choice(bytes).unwrap() ^= 1 << random.u8(..8));
            original.is_refused_after("flipping a bit of", &path, flip);
        }
    }
}

#[tokio::test]
async fn a_journal_that_has_lost_a_commit_is_refused() {
    let original = Original::new().await;
    let [_, second, third, fourth] = original.journal_ends[..] else { unreachable!() };
    let refuses = |change: &dyn Fn(&mut Vec<u8>), cause| {
        let copy = original.copy();
        edit(change)(&copy.path().join(JOURNAL));
        // The first try may cut the journal short, which must not make the second pass.
        (0..2).for_each(|_| assert_fault(open(copy.path()), Fatal, cause));
    };
    refuses(&|journal| journal.truncate(third), "it ends at commit 4, but 5 were made");
    refuses(&|journal| journal.truncate(fourth - 1), "it ends at commit 4, but 5 were made");
    refuses(&|journal| drop(journal.drain(second..third)), "commit 4 of 5 is missing");
}

#[tokio::test]
async fn no_flipped_bit_in_a_commits_header_changes_the_state() {
    let original = Original::new().await;
    // A tag, a count, and then a sequence number that no checksum covers.
    for start in &original.journal_ends[..3] {
        for (byte, bit) in [(0, 0), (1, 0), (5, 0), (5, 1), (5, 2), (5, 3), (6, 0), (12, 7)] {
            original.is_refused_after("flipping", JOURNAL.as_ref(), edit(|journal| journal[start + byte] ^= 1 << bit));
        }
    }
}

#[tokio::test]
async fn what_a_crash_leaves_is_not_damage() {
    let original = Original::new().await;
    let [.., third, fourth] = original.journal_ends[..] else { unreachable!() };
    for end in (third..fourth).step_by(7) {
        // A journal has room set aside, so zeros follow the part that was written.
        let tear = edit(|journal| {
            journal.extend_from_within(third..end);
            journal.extend([0; 4096]);
        });
        assert!(!original.is_refused_after("tearing", JOURNAL.as_ref(), tear), "torn at {end}");
    }

    let later = original.copy();
    let counter = open(later.path()).unwrap();
    counter.commit(&counter.count(0..1)).await.unwrap();
    drop(counter);
    fs::copy(original.folder.path().join(HEAD), later.path().join(HEAD)).unwrap();
    assert_eq!(open(later.path()).unwrap().committed(0..1).unwrap(), [original.counts[0] + 1]);
}
