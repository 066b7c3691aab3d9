//! Committed verdicts, on their way to the spout task that now reads their partition.

use arashi_model::Verdict;
use foldhash::HashMap;

use super::Run;
use crate::spread::Notice;

#[derive(Default)]
pub struct Verdicts {
    /// By node and partition.
    readers: HashMap<(usize, String), usize>,
    by_task: HashMap<usize, Vec<Verdict>>,
}

impl Verdicts {
    pub fn take(&mut self, task: usize) -> Vec<Verdict> {
        self.by_task.remove(&task).unwrap_or_default()
    }
}

impl Run {
    /// Notes that a task reads these partitions.
    pub fn claim(&self, task: usize, partitions: Vec<String>) {
        if self.is_here(task) {
            self.tell_others(|| Notice::Claim { task, partitions: partitions.clone() });
        }
        let node = self.node_of(task);
        self.verdicts.lock().readers.extend(partitions.into_iter().map(|partition| ((node, partition), task)));
    }

    /// `sender` is the task that sent the roots, which after a rescale may not be their reader.
    pub fn release(&self, sender: usize, verdict: Verdict) {
        let reader = self.verdicts.lock().readers.get(&(self.node_of(sender), verdict.partition.clone())).copied();
        self.deliver(reader.unwrap_or(sender), verdict);
    }

    pub fn deliver(&self, task: usize, verdict: Verdict) {
        if self.is_here(task) {
            self.verdicts.lock().by_task.entry(task).or_default().push(verdict);
            self.rouse(task);
        } else {
            self.tell(self.wiring.homes[task], &Notice::Verdict { task, verdict });
        }
    }
}
