//! Takes one key's windows a step further. A step is bounded, and closes at most one window.

use std::ops::Range;

use arashi_model::{Fault, FaultKind, step::Extent};

use super::{progress::Progress, shelf::Shelf};
use crate::{aggregate::Folder, blame::Blame, limit};

pub struct Closer<'a> {
    pub shelf: Shelf<'a>,
    pub progress: Progress,
    /// With none, panes hold tuples.
    pub folder: Option<&'a mut Folder>,
    pub blame: Blame,
}

pub struct Closed {
    pub bounds: Range<i64>,
    /// Its accumulator or its packed tuples, or why it is given up on.
    pub contents: Result<Option<Vec<u8>>, Fault>,
}

impl Closer<'_> {
    /// Does the next part of what is `due`, which `clock` has reached.
    pub async fn step(&mut self, extent: Extent, due: i64, clock: i64) -> Result<Option<Closed>, Fault> {
        match extent {
            Extent::Sliding { length, slide } => self.slide(due - length..due, slide).await,
            Extent::Session { gap } => self.extend_session(gap, clock).await,
        }
    }

    pub(super) async fn merge(&mut self, parts: &[Option<&[u8]>]) -> Result<Option<Vec<u8>>, Fault> {
        match &mut self.folder {
            Some(folder) => folder.merge(parts).await,
            None => Ok(None),
        }
    }

    /// Gives the reason to give up on a window, or the fault back if the engine should try again.
    pub(super) async fn give_up(&mut self, fault: Fault) -> Result<Fault, Fault> {
        match &mut self.folder {
            Some(folder) => folder.give_up(fault, self.blame).await,
            None if fault.kind == FaultKind::Invalid => Ok(fault),
            None => Err(fault),
        }
    }
}

pub fn too_many_tuples() -> Fault {
    let remedy = "use a shorter window or more keys, or an aggregator, which keeps no tuples";
    limit::too_large("the tuples of one key in one window", remedy)
}
