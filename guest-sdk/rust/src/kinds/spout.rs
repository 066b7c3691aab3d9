//! Spouts, and the sharing of their partitions among tasks and calls.

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use super::{DriveSpout, Driver, Export, Runtime};
use crate::{Error, Feature, Result, Setup, Task, monotonic, stream::Outlet, transaction::Journal, wit::spout};

/// A source of tuples. Its input is one or more named partitions, each read by one task.
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Spout: Sized + 'static {
    /// How far a partition has been read; the default is its start. It is stored as JSON with each
    /// commit, and given back after a restart.
    type Position: Serialize + DeserializeOwned + Default;

    /// Reads the config, and declares streams.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// Called once, before anything is read.
    fn open(&mut self, task: &Task) -> Result {
        Ok(())
    }

    /// Every partition of the input, the same for each task. They are dealt out to the tasks in turn.
    ///
    /// The default is one for each task, so lowering the parallelism leaves some unread.
    fn partitions(&self, task: &Task) -> Vec<String> {
        (0..task.count).map(|index| index.to_string()).collect()
    }

    /// Emits what is ready in one partition, without waiting, and moves `position` past it.
    ///
    /// After an error, the host makes a new instance at the positions of the last call that succeeded.
    fn next(&mut self, position: &mut Self::Position, poll: &Poll<'_>) -> Result<Next>;

    /// With [`Feature::HearsAcks`], says that a tuple [emitted with an id](crate::Stream::emit_with_id)
    /// was fully processed, and that its effects are committed.
    fn ack(&mut self, partition: &str, id: &[u8]) -> Result {
        Ok(())
    }

    /// With [`Feature::HearsAcks`], says that the host has given up on such a tuple. Replaying is
    /// the host's job, and is over by now.
    fn fail(&mut self, partition: &str, id: &[u8], reason: &str) -> Result {
        Ok(())
    }
}

/// When a partition should be read again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// More is ready.
    Now,
    /// Nothing more is ready yet.
    After(Duration),
    /// The partition has ended.
    Never,
}

/// One request for tuples from one partition.
pub struct Poll<'a> {
    task: &'a Task,
    partition: &'a str,
    max_rows: usize,
    rejects: RefCell<Vec<spout::Reject>>,
}

impl<'a> Poll<'a> {
    /// The task that is running.
    pub fn task(&self) -> &'a Task {
        self.task
    }

    /// The partition to read.
    pub fn partition(&self) -> &'a str {
        self.partition
    }

    /// About how many tuples the host wants, at most. Never zero.
    pub fn max_rows(&self) -> usize {
        self.max_rows
    }

    /// Makes a dead letter of a record that cannot become a tuple. `place` is for people, such as `offset 7`.
    pub fn reject(&self, place: impl ToString, content: impl ToString, reason: impl ToString) {
        let (place, content, reason) = (place.to_string(), content.to_string(), reason.to_string());
        self.rejects.borrow_mut().push(spout::Reject { place, content, reason });
    }
}

pub struct AsSpout<S: Spout> {
    spout: S,
    hears_acks: bool,
    /// This task's partitions, until they end.
    partitions: Vec<Partition<S::Position>>,
}

struct Partition<P> {
    name: String,
    position: P,
    /// The position as the host last heard it.
    stored: Vec<u8>,
    /// On the monotonic clock. With none, it has ended.
    due: Option<Duration>,
}

impl<S: Spout> Export<AsSpout<S>> for S {
    const KIND: &'static str = "spout";

    fn start(setup: &mut Setup) -> Result<Driver> {
        let spout = S::new(setup)?;
        let hears_acks = setup.has(Feature::HearsAcks.name());
        Ok(Driver::Spout(Box::new(AsSpout { spout, hears_acks, partitions: Vec::new() })))
    }
}

impl<S: Spout> DriveSpout for AsSpout<S> {
    fn open(&mut self, task: &Task, positions: &[spout::Position]) -> Result<Vec<String>> {
        self.spout.open(task)?;
        let names: Vec<_> = self.spout.partitions(task).into_iter().skip(task.index).step_by(task.count).collect();
        let stored: BTreeMap<_, _> = positions.iter().map(|it| (&it.partition, &it.at)).collect();
        for name in &names {
            let position = stored.get(name).map_or_else(|| Ok(S::Position::default()), |at| serde_json::from_slice(at));
            let position = position.map_err(|error| unusable_position(name, &error))?;
            let stored = encode(name, &position)?;
            self.partitions.push(Partition { name: name.clone(), position, stored, due: Some(Duration::ZERO) });
        }
        Ok(names)
    }

    fn next(&mut self, Runtime { task, wiring }: &Runtime, max_rows: usize) -> Result<spout::Polled> {
        let now = monotonic();
        let is_due = |partition: &Partition<_>| partition.due.is_some_and(|due| due <= now);
        let max_rows = max_rows.div_ceil(self.partitions.iter().filter(|it| is_due(it)).count().max(1)).max(1);
        let mut chunks = Vec::new();
        for partition in self.partitions.iter_mut().filter(|it| is_due(it)) {
            wiring.outlets.iter().try_for_each(|outlet| outlet.begin(None))?;
            let poll = Poll { task, partition: &partition.name, max_rows, rejects: RefCell::default() };
            partition.due = match self.spout.next(&mut partition.position, &poll)? {
                Next::Now => Some(now),
                Next::After(wait) => Some(now.saturating_add(wait)),
                Next::Never => None,
            };
            let rejects = poll.rejects.into_inner();
            let outlets = wiring.outlets.iter().filter(|outlet| !outlet.is_empty());
            let outputs = outlets.map(|outlet| output(outlet, self.hears_acks)).collect::<Result<Vec<_>>>()?;
            let position = encode(&partition.name, &partition.position)?;
            if !outputs.is_empty() || !rejects.is_empty() || position != partition.stored {
                partition.stored.clone_from(&position);
                chunks.push(spout::Chunk {
                    partition: partition.name.clone(),
                    position: Some(position),
                    outputs,
                    rejects,
                });
            }
        }
        self.partitions.retain(|partition| partition.due.is_some());
        let resume = match self.partitions.iter().filter_map(|partition| partition.due).min() {
            None => spout::Resume::Never,
            Some(due) if due <= now => spout::Resume::Now,
            Some(due) => spout::Resume::AfterUs((due - now).as_nanos().div_ceil(1000).try_into().unwrap_or(u64::MAX)),
        };
        Ok(spout::Polled { chunks, resume })
    }

    fn settle(&mut self, runtime: &Runtime, verdicts: &[spout::Verdict]) -> Result {
        for spout::Verdict { partition, ids, failure } in verdicts {
            for id in (0..ids.offsets.len() - 1).map(|row| ids.bytes(row)).filter(|id| !id.is_empty()) {
                match failure {
                    None => self.spout.ack(partition, id)?,
                    Some(reason) => self.spout.fail(partition, id, reason)?,
                }
            }
        }
        runtime.wiring.check_quiet("`ack` or `fail`")
    }
}

fn output(outlet: &Outlet, hears_acks: bool) -> Result<spout::Output> {
    if outlet.has_ids() && !hears_acks {
        return Err(Error::fatal("the plugin uses `emit_with_id`, but has not enabled `Feature::HearsAcks`"));
    }
    let ids = hears_acks.then(|| outlet.take_ids());
    let output = outlet.take();
    Ok(spout::Output { stream: output.stream, tuples: output.tuples, targets: output.targets, ids })
}

fn encode(partition: &str, position: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(position).map_err(|error| unusable_position(partition, &error))
}

fn unusable_position(partition: &str, error: &serde_json::Error) -> Error {
    Error::fatal(format_args!("the position of partition `{partition}` does not fit the spout's `Position`: {error}"))
}
