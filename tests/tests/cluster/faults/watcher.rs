//! Queries at every node, all the time. No answer may mix two commits, or be older than one given before it was asked for.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use arashi_tests::{Client, Server, wait_until};

use super::workloads::Workload;

const PAUSE_MILLIS: Range<u64> = 0..500;
/// Both tell the client to try again.
const NO_ANSWER: [u16; 2] = [503, 504];

/// Its threads end when it is dropped.
pub struct Watcher {
    workloads: &'static [Workload],
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    newest: BTreeMap<Workload, i64>,
    answers_by_node: BTreeMap<String, usize>,
    faults: Vec<String>,
}

impl Watcher {
    pub fn new(workloads: &'static [Workload]) -> Arc<Self> {
        Arc::new(Self { workloads, seen: Mutex::default() })
    }

    pub fn watch(self: &Arc<Self>, node: &Server) {
        for &workload in self.workloads {
            let (watcher, name, client) = (Arc::downgrade(self), node.name().to_owned(), Client::clone(node));
            thread::spawn(move || {
                while watcher.upgrade().map(|watcher| watcher.ask_at(&name, &client, workload)).is_some() {
                    thread::sleep(Duration::from_millis(fastrand::u64(PAUSE_MILLIS)));
                }
            });
        }
    }

    /// Asks once more, and gives the progress that the answer shows, if there is an answer.
    pub fn ask(&self, node: &Server, workload: Workload) -> Option<i64> {
        self.ask_at(node.name(), node, workload)
    }

    fn ask_at(&self, name: &str, client: &Client, workload: Workload) -> Option<i64> {
        let before = self.newest(workload);
        let answer = client.in_tenant(workload.tenant).try_request("POST", "/drpc/words", workload.question());
        let answer = answer.filter(|answer| !NO_ANSWER.contains(&answer.status))?;
        let progress = (answer.status == 200).then(|| workload.progress(&answer.json())).flatten();
        let mut seen = self.seen.lock().unwrap();
        match progress {
            Some(progress) if progress >= before => {
                *seen.answers_by_node.entry(name.to_owned()).or_default() += 1;
                seen.newest.entry(workload).and_modify(|newest| *newest = progress.max(*newest)).or_insert(progress);
            }
            Some(progress) => {
                seen.faults.push(format!("{workload:?} at `{name}` went back from {before} to {progress}"))
            }
            None => seen.faults.push(format!("{workload:?} at `{name}` gave {answer:?}, which no commit holds")),
        }
        progress
    }

    pub fn newest(&self, workload: Workload) -> i64 {
        self.seen.lock().unwrap().newest.get(&workload).copied().unwrap_or(0)
    }

    /// The first newer answer may be of a commit from before the call, so it waits for two.
    #[track_caller]
    pub fn wait_for_progress(&self, when: &str) {
        for _ in 0..2 {
            for (workload, before) in Vec::from_iter(self.workloads.iter().map(|&it| (it, self.newest(it)))) {
                wait_until(&format!("{} to go on {when}", workload.tenant), || {
                    self.assert_no_fault(when);
                    self.newest(workload) > before
                });
            }
        }
    }

    #[track_caller]
    pub fn wait_for_answers(&self, node: &Server) {
        let answers = || self.seen.lock().unwrap().answers_by_node.get(node.name()).copied().unwrap_or(0);
        let enough = answers() + self.workloads.len();
        wait_until(&format!("`{}` to answer queries", node.name()), || answers() >= enough);
    }

    #[track_caller]
    pub fn assert_no_fault(&self, when: &str) {
        let faults = Vec::from_iter(self.seen.lock().unwrap().faults.iter().take(5).cloned());
        assert!(faults.is_empty(), "{when}: {faults:#?}");
    }
}
