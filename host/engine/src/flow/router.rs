//! The groupings: which of a subscriber's tasks gets each row.

use std::ops::Range;

use arashi_model::{Grouping, key};

use super::Parcel;

/// One sender's view of one subscriber.
pub struct Router {
    grouping: Grouping,
    sender: usize,
    tasks: usize,
    /// On a direct stream, the target that means task 0.
    first_target: usize,
    /// The next task in a shuffle.
    turn: usize,
    /// The rows sent to each task, for partial-key.
    loads: Vec<u64>,
}

/// The rows that one task gets.
#[derive(Debug, PartialEq, Eq)]
pub enum Share {
    All,
    Run(Range<usize>),
    Rows(Vec<u32>),
}

impl Router {
    pub fn new(grouping: Grouping, sender: usize, tasks: usize, first_target: usize) -> Self {
        Self { grouping, sender, tasks, first_target, turn: sender % tasks, loads: Vec::new() }
    }

    /// How many tasks get each row. The subscribers of a direct stream get one copy between them.
    pub fn copies(&self) -> usize {
        match self.grouping {
            Grouping::All => self.tasks,
            Grouping::Direct => usize::from(self.first_target == 0),
            _ => 1,
        }
    }

    /// Each task that gets any rows, with its share.
    pub fn split(&mut self, parcel: &Parcel) -> Vec<(usize, Share)> {
        let (rows, tasks) = (parcel.rows(), self.tasks);
        match &self.grouping {
            Grouping::Direct => {
                let task = |row: usize| (parcel.tags.targets[row] as usize).wrapping_sub(self.first_target);
                scatter(rows, tasks, task)
            }
            _ if tasks == 1 => vec![(0, Share::All)],
            Grouping::Global => vec![(0, Share::All)],
            Grouping::Forward => vec![(self.sender % tasks, Share::All)],
            Grouping::All => (0..tasks).map(|task| (task, Share::All)).collect(),
            Grouping::Shuffle | Grouping::None | Grouping::LocalOrShuffle => self.deal(rows),
            Grouping::BatchGlobal => scatter(rows, tasks, |row| (parcel.tags.epochs[row] % tasks as u64) as usize),
            Grouping::Fields(fields) => {
                let groups = key::groups(&key::encode(&parcel.batch, fields));
                scatter(rows, tasks, |row| key::owner(groups[row], tasks))
            }
            Grouping::PartialKey(fields) => {
                let (keys, loads) = (key::encode(&parcel.batch, fields), &mut self.loads);
                loads.resize(tasks, 0);
                scatter(rows, tasks, |row| lighter_of_two(key::hash(keys.raw(row)), loads))
            }
        }
    }

    /// Even runs, which copy faster than every nth row. The odd rows go to each task in turn.
    fn deal(&mut self, rows: usize) -> Vec<(usize, Share)> {
        let (each, odd) = (rows / self.tasks, rows % self.tasks);
        let start = |place: usize| place * each + place.min(odd);
        let share = |place| ((self.turn + place) % self.tasks, Share::Run(start(place)..start(place + 1)));
        let shares = (0..rows.min(self.tasks)).map(share).collect();
        self.turn = (self.turn + odd) % self.tasks;
        shares
    }
}

/// Rows whose task is out of range go to nobody.
#[inline]
fn scatter(rows: usize, tasks: usize, mut task_of: impl FnMut(usize) -> usize) -> Vec<(usize, Share)> {
    let mut shares: Vec<Vec<u32>> = (0..tasks).map(|_| Vec::with_capacity(rows / tasks * 5 / 4)).collect();
    for row in 0..rows {
        if let Some(share) = shares.get_mut(task_of(row)) {
            share.push(row as u32);
        }
    }
    let share = |some: Vec<u32>| if some.len() == rows { Share::All } else { Share::Rows(some) };
    shares
        .into_iter()
        .enumerate()
        .filter(|(_, some)| !some.is_empty())
        .map(|(task, some)| (task, share(some)))
        .collect()
}

/// A key has two different tasks, and each row goes to whichever this sender has used less.
fn lighter_of_two(hash: u64, loads: &mut [u64]) -> usize {
    let first = hash as u32 as usize % loads.len();
    let second = (first + 1 + (hash >> 32) as usize % (loads.len() - 1)) % loads.len();
    let task = if loads[second] < loads[first] { second } else { first };
    loads[task] += 1;
    task
}

#[cfg(test)]
mod tests {
    use arashi_model::Batch;

    use super::*;

    #[test]
    fn a_shuffle_never_lets_one_task_get_two_rows_ahead() {
        let mut random = fastrand::Rng::with_seed(1);
        for tasks in 2..20 {
            let (mut router, mut counts) = (Router::new(Grouping::Shuffle, 3, tasks, 0), vec![0; tasks]);
            for _ in 0..100 {
                let rows = random.usize(1..50);
                let mut next = 0;
                for (task, share) in router.split(&Parcel { batch: Batch::new(rows, []), ..Parcel::default() }) {
                    let Share::Run(run) = share else { panic!("a shuffle deals runs") };
                    assert_eq!(run.start, next);
                    next = run.end;
                    counts[task] += run.len();
                }
                assert_eq!(next, rows);
                assert!(counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1);
            }
        }
    }

    #[test]
    fn a_partial_key_alternates_between_two_tasks() {
        for hash in (0..100u64).map(|number| key::hash(&number.to_le_bytes())) {
            let mut loads = [0; 6];
            let [first, second, third] = [(); 3].map(|()| lighter_of_two(hash, &mut loads));
            assert!(first != second && first == third);
        }
    }
}
