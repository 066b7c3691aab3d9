//! Committed verdicts, on their way to the spout task that now reads their partition.

use arashi_model::Verdict;
use foldhash::HashMap;

#[derive(Default)]
pub struct Verdicts {
    /// By node and partition.
    readers: HashMap<(usize, String), usize>,
    by_task: HashMap<usize, Vec<Verdict>>,
}

impl Verdicts {
    pub fn claim(&mut self, node: usize, task: usize, partitions: Vec<String>) {
        self.readers.extend(partitions.into_iter().map(|partition| ((node, partition), task)));
    }

    /// `sender` is the task that sent the root, which after a rescale may not be its reader.
    pub fn release(&mut self, node: usize, sender: usize, verdict: Verdict) {
        let reader = self.readers.get(&(node, verdict.partition.clone())).copied().unwrap_or(sender);
        self.by_task.entry(reader).or_default().push(verdict);
    }

    pub fn take(&mut self, task: usize) -> Vec<Verdict> {
        self.by_task.remove(&task).unwrap_or_default()
    }
}
