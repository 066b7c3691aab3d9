//! Where topologies should run. It depends only on what it is told, so nodes that know the same decide the same.

#[cfg(test)]
mod tests;

use std::{cmp::Ordering, collections::BTreeMap};

/// A topology is spread once it has more tasks than this for each core of a node.
const TASKS_PER_CORE: usize = 4;
/// Loads are whole numbers of such parts of a task, so that no rounding can undo a move.
const PARTS_PER_TASK: u64 = 720;
/// A move must leave its destination with at most this percentage of the load that its source had.
const WORTH_MOVING: u64 = 80;

/// A topology, as far as placing it goes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    /// Zero unless it is active.
    pub tasks: usize,
    /// Its tenant's, in cores.
    pub cpu_quota: Option<f64>,
    pub is_pinned: bool,
    /// How many nodes its user asked for.
    pub width: Option<usize>,
    /// Those that it last ran on, which have its state. The first is its owner.
    pub nodes: Vec<String>,
}

/// One node's part of a job goes to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub job: usize,
    pub from: String,
    pub to: String,
}

/// The nodes that take work, and what each has.
#[derive(Clone, Debug)]
pub struct Layout(BTreeMap<String, Load>);

#[derive(Clone, Copy, Debug)]
struct Load {
    cores: u64,
    parts: u64,
    jobs: usize,
}

impl Job {
    /// The tasks that it can keep busy.
    fn weight(&self) -> usize {
        let allowed = self.cpu_quota.map(|cores| (cores * TASKS_PER_CORE as f64).ceil() as usize);
        self.tasks.min(allowed.unwrap_or(usize::MAX))
    }

    fn parts_per_node(&self) -> u64 {
        self.weight() as u64 * PARTS_PER_TASK / self.nodes.len().max(1) as u64
    }
}

impl Load {
    fn compare(&self, other: &Self) -> Ordering {
        (self.parts * other.cores, self.jobs).cmp(&(other.parts * self.cores, other.jobs))
    }
}

impl Layout {
    /// Each node comes with its cores.
    pub fn new(nodes: impl IntoIterator<Item = (String, usize)>, jobs: &[Job]) -> Self {
        let idle = |(name, cores): (_, usize)| (name, Load { cores: cores.max(1) as u64, parts: 0, jobs: 0 });
        let mut layout = Self(nodes.into_iter().map(idle).collect());
        for job in jobs {
            for node in &job.nodes {
                layout.add(job, node);
            }
        }
        layout
    }

    pub fn has(&self, node: &str) -> bool {
        self.0.contains_key(node)
    }

    /// A node that has its state already, or else the one with the least to do. The choice counts towards the next.
    pub fn choose_owner(&mut self, job: &Job) -> Option<String> {
        let owner = self.by_load().into_iter().min_by_key(|node| !job.nodes.contains(node))?;
        self.add(job, &owner);
        Some(owner)
    }

    /// The other nodes that should run some of its tasks. Those that do already are kept.
    pub fn followers(&self, job: &Job, owner: &str) -> Vec<String> {
        let kept = job.nodes.iter().filter(|node| self.has(node)).cloned();
        let new = self.by_load().into_iter().filter(|node| !job.nodes.contains(node));
        kept.chain(new).filter(|node| node != owner).take(self.width(job) - 1).collect()
    }

    /// The move that most relieves the busiest node that can be relieved. Each lowers the higher of two nodes'
    /// loads, so moves come to an end.
    pub fn next_move(&self, jobs: &[Job]) -> Option<Move> {
        let by_load = self.by_load();
        by_load.iter().rev().find_map(|from| {
            let is_movable = |job: &Job| job.nodes.iter().skip(usize::from(job.is_pinned)).any(|node| node == from);
            let moves = jobs.iter().enumerate().filter(|(_, job)| is_movable(job)).filter_map(|(index, job)| {
                let to = by_load.iter().find(|to| !job.nodes.contains(to) && self.is_worth(job, from, to))?;
                Some((job.parts_per_node(), index, to))
            });
            moves.max().map(|(_, job, to)| Move { job, from: from.clone(), to: to.clone() })
        })
    }

    fn is_worth(&self, job: &Job, from: &str, to: &str) -> bool {
        let (parts, from, to) = (job.parts_per_node(), self.0[from], self.0[to]);
        parts > 0 && 100 * (to.parts + parts) * from.cores <= WORTH_MOVING * from.parts * to.cores
    }

    /// It goes by the cores of an average node, so that it does not change with the job's owner.
    fn width(&self, job: &Job) -> usize {
        let cores = self.0.values().map(|load| load.cores as usize).sum::<usize>() / self.0.len().max(1);
        let needed = job.weight().div_ceil(cores.max(1) * TASKS_PER_CORE);
        job.width.unwrap_or(needed).min(job.tasks).max(1)
    }

    /// The least loaded first.
    fn by_load(&self) -> Vec<String> {
        let mut nodes = Vec::from_iter(&self.0);
        nodes.sort_by(|(_, one), (_, other)| one.compare(other));
        nodes.into_iter().map(|(name, _)| name.clone()).collect()
    }

    fn add(&mut self, job: &Job, node: &str) {
        if let Some(load) = self.0.get_mut(node) {
            load.parts += job.parts_per_node();
            load.jobs += 1;
        }
    }
}
