//! Tumbling and sliding windows.
//!
//! Merging all of a window's panes would cost more the more windows overlap, so they are kept as a
//! queue made of two stacks. Each pane before the *split* is merged with all that follow it up to
//! the split, and those after it are merged into one accumulator, the *back*. A window is then its
//! first pane merged with the back. When a window starts past the split, the split moves to its end.
//! So each pane takes part in about three merges, however long the window is.

use std::ops::Range;

use arashi_model::Fault;

use super::{
    close::{Closed, Closer, too_many_tuples},
    progress::Stacks,
    shelf::Pane,
};
use crate::limit;

/// Panes are cut where windows start and where they end, so a slide has at most this many.
pub const PANES_PER_SLIDE: usize = 2;

/// A step that builds the front covers so many slides, and stops early once it has written so much.
const STEP_SLIDES: i64 = 256;
const STEP_BYTES: usize = 1 << 20;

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
    Whole(Option<Vec<u8>>),
    NotYet,
}

impl Closer<'_> {
    pub(super) async fn slide(&mut self, window: Range<i64>, slide: i64) -> Result<Option<Closed>, Fault> {
        self.progress.sealed = window.end;
        let oldest = self.shelf.first(self.progress.oldest..i64::MAX, PANES_PER_SLIDE + 1)?;
        let Some(first) = oldest.first() else {
            self.progress.due = None;
            return Ok(None);
        };
        let gathered = match self.folder {
            None => self.tuples(window.clone()),
            Some(_) if window.end - window.start == slide => Ok(Gathered::Whole(first.accumulator.clone())),
            Some(_) => self.accumulator(window.clone(), slide, first).await,
        };
        let contents = match gathered {
            Ok(Gathered::NotYet) => return Ok(None),
            Ok(Gathered::Whole(contents)) => Ok(contents),
            Err(fault) => Err(self.give_up(fault).await?),
        };
        let (expired, live) = oldest.split_at(oldest.partition_point(|pane| pane.start < window.start + slide));
        for pane in expired {
            self.shelf.remove_pane(pane);
            self.shelf.remove_tuples(pane);
        }
        self.progress.oldest = live.first().map_or(i64::MAX, |pane| pane.start);
        self.progress.due = live.first().map(|pane| first_end(pane.start, slide).max(window.end + slide));
        Ok(Some(Closed { bounds: window, contents }))
    }

    fn tuples(&mut self, window: Range<i64>) -> Result<Gathered, Fault> {
        let mut packed = Vec::new();
        self.shelf.chunks(window, |_, chunk| {
            packed.extend_from_slice(chunk);
            if packed.len() > limit::MAX_OUTPUT_BYTES { Err(too_many_tuples()) } else { Ok(()) }
        })?;
        Ok(Gathered::Whole(Some(packed)))
    }

    async fn accumulator(&mut self, window: Range<i64>, slide: i64, first: &Pane) -> Result<Gathered, Fault> {
        if window.start > self.progress.stacks.split {
            self.progress.stacks = Stacks::split_at(window.end);
        }
        if self.progress.stacks.front_from > first.start {
            self.build_front(first.start, slide).await?;
            return Ok(Gathered::NotYet);
        }
        while self.progress.stacks.back_end < window.end {
            let (panes, next) = self.shelf.page(self.progress.stacks.back_end..window.end, PANES_PER_SLIDE + 1)?;
            let back = self.progress.stacks.back.clone();
            let added = panes.iter().map(|pane| pane.accumulator.as_deref());
            let parts: Vec<_> = [back.as_deref()].into_iter().chain(added).collect();
            self.progress.stacks.back = self.merge(&parts).await?;
            self.progress.stacks.back_end = next.unwrap_or(window.end);
        }
        let front = first.accumulator.as_deref().filter(|_| first.start < self.progress.stacks.split);
        let back = self.progress.stacks.back.clone();
        Ok(Gathered::Whole(self.merge(&[front, back.as_deref()]).await?))
    }

    /// Extends the front by some panes, going back from the split towards `oldest`.
    async fn build_front(&mut self, oldest: i64, slide: i64) -> Result<(), Fault> {
        let Stacks { split, front_from, .. } = self.progress.stacks;
        let mut later = self.shelf.first(front_from..split, 1)?.pop().and_then(|pane| pane.accumulator);
        // A map can only be read forwards, so this reads a stretch that is likely to be one page, and keeps its last.
        let mut from = oldest.max(front_from.saturating_sub(slide * STEP_SLIDES));
        let most = PANES_PER_SLIDE * ((front_from - from) / slide + 1) as usize;
        let panes = loop {
            match self.shelf.page(from..front_from, most)? {
                (_, Some(next)) if !self.shelf.first(next..front_from, 1)?.is_empty() => from = next,
                (panes, _) => break panes,
            }
        };
        let work = self.shelf.work;
        for mut pane in panes.into_iter().rev() {
            if self.shelf.work > work + STEP_BYTES {
                return Ok(());
            }
            if later.is_some() {
                pane.accumulator = self.merge(&[pane.accumulator.as_deref(), later.as_deref()]).await?;
                self.shelf.rewrite(pane.clone())?;
            }
            self.progress.stacks.front_from = pane.start;
            later = pane.accumulator;
        }
        self.progress.stacks.front_from = from;
        Ok(())
    }
}
