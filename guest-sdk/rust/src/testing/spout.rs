//! Driving a spout.

use std::{mem, time::Duration};

use super::{Tuples, task::Opened};
use crate::{
    Next, Result,
    kinds::Driver,
    wit::{spout, types},
};

/// An open spout, from [`TestTask::spout`](super::TestTask::spout).
pub struct TestSpout {
    opened: Opened,
    positions: Vec<spout::Position>,
    rejects: Vec<(String, String, String)>,
    /// The partition and id of each tuple whose fate the spout has yet to hear.
    unsettled: Vec<(String, Vec<u8>)>,
}

impl TestSpout {
    pub(super) fn new(opened: Opened) -> Self {
        Self { opened, positions: Vec::new(), rejects: Vec::new(), unsettled: Vec::new() }
    }

    /// Reads the partitions that are due. After [`Next::After`], [move the clock](super::Host::advance).
    pub fn poll(&mut self, max_rows: usize) -> Result<Next> {
        let polled = self.opened.call(|driver, runtime| match driver {
            Driver::Spout(spout) => spout.next(runtime, max_rows),
            _ => unreachable!("it was opened as a spout"),
        })?;
        for spout::Chunk { partition, position, outputs, rejects } in polled.chunks {
            for spout::Output { stream, tuples, targets, ids } in outputs {
                self.opened.keep(stream, &tuples, &targets);
                let ids = ids.iter().flat_map(|ids| (0..tuples.rows as usize).map(|row| ids.bytes(row).to_vec()));
                self.unsettled.extend(ids.map(|id| (partition.clone(), id)));
            }
            self.rejects.extend(rejects.into_iter().map(|reject| (reject.place, reject.content, reject.reason)));
            if let Some(at) = position {
                self.positions.retain(|position| position.partition != partition);
                self.positions.push(spout::Position { partition, at });
            }
        }
        Ok(match polled.resume {
            spout::Resume::Now => Next::Now,
            spout::Resume::AfterUs(micros) => Next::After(Duration::from_micros(micros)),
            spout::Resume::Never => Next::Never,
        })
    }

    /// Acks the tuple that was emitted with this id.
    #[track_caller]
    pub fn ack(&mut self, id: impl AsRef<[u8]>) -> Result {
        self.settle(id.as_ref(), None)
    }

    /// Gives up on the tuple that was emitted with this id.
    #[track_caller]
    pub fn fail(&mut self, id: impl AsRef<[u8]>, reason: &str) -> Result {
        self.settle(id.as_ref(), Some(reason.to_owned()))
    }

    /// Replaces the instance with one that goes on from the positions of the last good poll.
    pub fn restart(&mut self) -> Result {
        self.opened.restart(&self.positions)
    }

    /// What was emitted on a stream since it was last taken.
    #[track_caller]
    pub fn take(&mut self, stream: &str) -> Tuples {
        self.opened.take(stream)
    }

    /// The place, content and reason of each record that was rejected since this was last called.
    pub fn take_rejects(&mut self) -> Vec<(String, String, String)> {
        mem::take(&mut self.rejects)
    }

    #[track_caller]
    fn settle(&mut self, id: &[u8], failure: Option<String>) -> Result {
        let index = self.unsettled.iter().position(|(_, open)| open == id);
        let (partition, data) = self.unsettled.remove(index.expect("an open tuple has that id"));
        let ids = types::Column { validity: Vec::new(), offsets: vec![0, data.len() as u32], data };
        let verdict = spout::Verdict { partition, ids, failure };
        self.opened.call(|driver, runtime| match driver {
            Driver::Spout(spout) => spout.settle(runtime, &[verdict]),
            _ => unreachable!("it was opened as a spout"),
        })
    }
}
