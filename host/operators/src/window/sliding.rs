//! Tumbling and sliding windows.
//!
//! A window with few panes merges them all. That would cost more the more windows overlap, so other panes are kept as a
//! queue made of two stacks. Each pane before the *split* is merged with all that follow it up to
//! the split, and those after it are merged into one accumulator, the *back*. A window is then its
//! first pane merged with the back. When a window starts past the split, the split moves to its end.
//! So each pane takes part in about three merges, however long the window is.

use std::ops::Range;

use arashi_model::Fault;

use super::{
    close::{Closed, Closer, add_part, too_many_tuples},
    progress::Stacks,
};
use crate::limit;

/// A window needs no stacks while it has no more panes than this, of no more bytes unless it has only one.
const FEW_PANES: usize = 8;
const FEW_BYTES: usize = 2 << 10;

/// A step that builds the front stops once it has read and written so much.
const STEP_BYTES: usize = 64 << 10;

/// Panes are cut where windows start and where they end.
pub fn pane_start(time: i64, length: i64, slide: i64) -> i64 {
    let last_end = time - time.rem_euclid(slide);
    let last_start = last_end - length % slide;
    if last_start + slide <= time { last_start + slide } else { last_end }
}

/// The end of the first window that holds a pane.
pub fn first_end(pane_start: i64, slide: i64) -> i64 {
    pane_start - pane_start.rem_euclid(slide) + slide
}

enum Gathered {
    Whole,
    NotYet,
}

impl Closer<'_, '_> {
    pub(super) async fn slide(&mut self, window: Range<i64>, slide: i64) -> Result<Option<Closed>, Fault> {
        self.progress.sealed = window.end;
        self.progress.stacks.take_if(|stacks| stacks.split < window.start);
        let gathered = if self.folder.is_none() {
            self.tuples(window.clone())
        } else if self.progress.stacks.is_none() && self.few_panes(window.clone())? {
            Ok(Gathered::Whole)
        } else {
            let mut stacks = self.progress.stacks.take().unwrap_or(Stacks::split_at(window.end));
            // Its future is large, and most windows never need it.
            let gathered = Box::pin(self.front_and_back(&mut stacks, window.end)).await;
            self.progress.stacks = Some(stacks);
            gathered
        };
        let failure = match gathered {
            Ok(Gathered::NotYet) => return Ok(None),
            Ok(Gathered::Whole) => None,
            Err(fault) => Some(self.give_up(fault).await?),
        };
        while let Some(pane) = self.shelf.take_first_before(window.start + slide)? {
            self.shelf.remove_tuples(&pane);
        }
        self.progress.due = self.shelf.first()?.map(|pane| match pane.start < window.end {
            true => window.end + slide,
            false => first_end(pane.start, slide),
        });
        Ok(Some(Closed { bounds: window, failure }))
    }

    fn tuples(&mut self, window: Range<i64>) -> Result<Gathered, Fault> {
        let most = self.parts.data().len() + limit::MAX_OUTPUT_BYTES;
        self.shelf.chunks(window, |_, chunk| {
            self.parts.push_cell(Some(chunk));
            if self.parts.data().len() > most { Err(too_many_tuples()) } else { Ok(()) }
        })?;
        Ok(Gathered::Whole)
    }

    /// Gathers a window's panes as they are, unless there are too many.
    fn few_panes(&mut self, mut starts: Range<i64>) -> Result<bool, Fault> {
        let (before, mut panes, mut bytes) = (self.parts.len(), 0, 0);
        while let Some(pane) = self.shelf.first_in(starts.clone())? {
            (starts.start, panes, bytes) = (pane.start + 1, panes + 1, bytes + pane.size());
            if panes > FEW_PANES || (panes > 1 && bytes > FEW_BYTES) {
                self.parts.truncate(before);
                return Ok(false);
            }
            add_part(self.parts, &pane.accumulator);
        }
        Ok(true)
    }

    async fn front_and_back(&mut self, stacks: &mut Stacks, end: i64) -> Result<Gathered, Fault> {
        if self.shelf.first_in(i64::MIN..stacks.front_from)?.is_some() {
            self.build_front(stacks).await?;
            return Ok(Gathered::NotYet);
        }
        while let Some(pane) = self.shelf.first_in(stacks.back_end..end)?.cloned() {
            stacks.back = self.merge(stacks.back.as_ref(), pane.accumulator.as_ref()).await?;
            stacks.back_end = pane.start + 1;
        }
        if let Some(front) = self.shelf.first_in(i64::MIN..stacks.split)? {
            add_part(self.parts, &front.accumulator);
        }
        add_part(self.parts, &stacks.back);
        Ok(Gathered::Whole)
    }

    /// Extends the front by some panes, going back from the split.
    async fn build_front(&mut self, stacks: &mut Stacks) -> Result<(), Fault> {
        let mut later = self.shelf.first_in(stacks.front_from..stacks.split)?.and_then(|pane| pane.accumulator.clone());
        let most_work = self.shelf.work + STEP_BYTES;
        while self.shelf.work <= most_work
            && let Some(mut pane) = self.shelf.last_before(stacks.front_from)?.cloned()
        {
            later = self.merge(pane.accumulator.as_ref(), later.as_ref()).await?;
            (stacks.front_from, pane.accumulator) = (pane.start, later.clone());
            self.shelf.put(pane)?;
        }
        Ok(())
    }
}
