//! Takes one key's windows a step further. A step is bounded, and closes at most one window.

use std::ops::Range;

use arashi_model::{Column, Fault, FaultKind, step::Extent};

use super::{progress::Progress, shelf::Shelf};
use crate::{
    aggregate::Folder,
    blame::Blame,
    cells::{self, Cell},
    limit,
};

pub struct Closer<'a, 'k> {
    pub shelf: &'a mut Shelf<'k>,
    pub progress: &'a mut Progress,
    /// With none, panes hold tuples.
    pub folder: Option<&'a mut Folder>,
    pub blame: Blame,
    /// A window that closes adds its contents here: chunks of tuples, or accumulators that are yet to be merged.
    /// That is done for all of a call's windows at once, since each call to a plugin costs more than many merges.
    pub parts: &'a mut Column,
}

pub struct Closed {
    pub bounds: Range<i64>,
    /// Why it is given up on.
    pub failure: Option<Fault>,
}

impl Closer<'_, '_> {
    /// Does the next part of what is `due`, which `clock` has reached.
    pub async fn step(&mut self, extent: Extent, due: i64, clock: i64) -> Result<Option<Closed>, Fault> {
        match extent {
            Extent::Sliding { length, slide } => self.slide(due - length..due, slide).await,
            Extent::Session { gap } => self.extend_session(gap, clock).await,
        }
    }

    pub(super) async fn merge(&mut self, earlier: Option<&Cell>, later: Option<&Cell>) -> Result<Option<Cell>, Fault> {
        match (&mut self.folder, earlier, later) {
            (Some(folder), Some(earlier), Some(later)) => folder.merge_two(earlier, later).await,
            _ => Ok(earlier.or(later).cloned()),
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

#[inline]
pub fn add_part(parts: &mut Column, accumulator: &Option<Cell>) {
    accumulator.iter().for_each(|accumulator| cells::push(parts, Some(accumulator)));
}

pub fn too_many_tuples() -> Fault {
    let remedy = "use a shorter window or more keys, or an aggregator, which keeps no tuples";
    limit::too_large("the tuples of one key in one window", remedy)
}
