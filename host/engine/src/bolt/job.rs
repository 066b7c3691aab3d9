//! A piece of work that may take several calls.

use std::{borrow::Cow, ops::Range, sync::Arc};

use arashi_model::{Batch, Column, Origin, Timer};
use tokio::time::Instant;

use crate::flow::Tags;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tuples,
    /// Its items cannot be split between calls, except between epochs.
    Epochs,
    /// For a sink. Its first item is number `first` of the series of the task `series`, if it was committed.
    Deliver {
        series: Option<u64>,
        first: u64,
    },
    Timers,
    TickKeys,
    Tick,
    FinishKeys,
    Finish,
}

impl Kind {
    pub fn has_tuples(self) -> bool {
        matches!(self, Self::Tuples | Self::Epochs | Self::Deliver { .. })
    }
}

/// Tuples, timers or keys. Whatever is emitted for an item inherits its tags.
#[derive(Clone, Default)]
pub struct Items {
    /// Tuples, with their inputs. Items count on through the batches.
    pub batches: Vec<(usize, Batch)>,
    pub timers: Vec<Timer>,
    pub keys: Option<Arc<Column>>,
    pub tags: Tags,
    /// Only of a replayed dead letter, which is one item and has no root to ask.
    pub origin: Option<Box<Origin>>,
}

impl Items {
    pub fn len(&self) -> usize {
        self.tags.len()
    }

    pub fn bytes(&self) -> usize {
        self.batches.iter().map(|(_, batch)| batch.bytes()).sum::<usize>() + self.tags.bytes()
    }

    /// Each batch, with the items that it holds.
    pub fn spans(&self) -> impl Iterator<Item = (usize, &Batch, Range<usize>)> {
        self.batches.iter().scan(0, |end, (input, batch)| {
            *end += batch.rows;
            Some((*input, batch, *end - batch.rows..*end))
        })
    }

    pub fn slice(&self, items: Range<usize>) -> Cow<'_, Self> {
        if items.len() == self.len() {
            return Cow::Borrowed(self);
        }
        let part = |(input, batch, span): (usize, &Batch, Range<usize>)| {
            let row = |item: usize| item.clamp(span.start, span.end) - span.start;
            (input, batch.slice(row(items.start)..row(items.end)))
        };
        Cow::Owned(Self {
            batches: self.spans().map(part).collect(),
            timers: self.timers.get(items.clone()).unwrap_or_default().to_vec(),
            keys: self.keys.as_ref().map(|keys| Arc::new(keys.slice(items.clone()))),
            tags: self.tags.slice(items),
            origin: self.origin.clone(),
        })
    }

    /// Some of its tuples, in rising order.
    pub fn take(&self, items: &[u32]) -> Self {
        let part = |(input, batch, span): (usize, &Batch, Range<usize>)| {
            let within = items.iter().filter(|&&item| span.contains(&(item as usize)));
            (input, batch.take(&within.map(|item| item - span.start as u32).collect::<Vec<_>>()))
        };
        Self {
            batches: self.spans().map(part).collect(),
            timers: Vec::new(),
            keys: self.keys.as_ref().map(|keys| Arc::new(keys.take(items))),
            tags: self.tags.take(items),
            origin: self.origin.clone(),
        }
    }
}

pub struct Job {
    pub kind: Kind,
    pub items: Items,
    /// How many items, from the first, are dealt with.
    pub done: usize,
    pub search: Search,
    /// The number of the dead letter that it replays.
    pub revives: Option<u64>,
    /// Epochs that were split off, the next one last.
    later: Vec<Items>,
}

impl Job {
    pub fn new(kind: Kind, items: Items) -> Self {
        Self { kind, items, done: 0, search: Search::default(), revives: None, later: Vec::new() }
    }

    /// Whether it came from the mailbox.
    pub fn is_input(&self) -> bool {
        matches!(self.kind, Kind::Tuples | Kind::Epochs | Kind::Deliver { series: None, .. })
    }

    /// It is called again for as long as it asks to be.
    pub fn may_be_endless(&self) -> bool {
        matches!(self.kind, Kind::Tick | Kind::Finish)
    }

    pub fn left(&self) -> usize {
        self.items.len() - self.done
    }

    /// What is left of it, if anything.
    pub fn rest(mut self) -> Option<Self> {
        if self.left() == 0 {
            self.items = self.later.pop()?;
            (self.done, self.search) = Default::default();
        }
        Some(self)
    }

    fn select(&self, keep: impl Fn(usize) -> bool) -> Items {
        let kept = (self.done..self.items.len()).filter(|&item| keep(item));
        self.items.take(&kept.map(|item| item as u32).collect::<Vec<_>>())
    }

    /// Drops one of the tuples that are left.
    pub fn remove(&mut self, nth: usize) {
        (self.items, self.done) = (self.select(|item| item != self.done + nth), 0);
    }

    /// Puts off the later half of its epochs, if it has several. They may have failed only by being together.
    pub fn halve_epochs(&mut self) -> bool {
        let epochs = &self.items.tags.epochs;
        let left = || epochs[self.done..].iter().copied();
        let Some((first, last)) = left().min().zip(left().max()).filter(|(first, last)| first < last) else {
            return false;
        };
        let is_early = |item: usize| epochs[item] <= first.midpoint(last);
        self.later.push(self.select(|item| !is_early(item)));
        (self.items, self.done) = (self.select(is_early), 0);
        true
    }
}

/// Narrows a failed call down to the item to blame, by halving.
#[derive(Default)]
pub struct Search {
    /// Items that passed but had to be undone, because the job cannot be split. They start every call.
    cleared: usize,
    /// The culprit is among this many items after those.
    suspects: usize,
    /// How often the lone suspect has failed.
    pub attempts: u32,
    pub not_before: Option<Instant>,
    /// Its instance has done nothing else, so a crash is not the doing of earlier work.
    pub has_fresh_instance: bool,
}

impl Search {
    /// How many items the next call should have, during a search.
    pub fn next_size(&self) -> Option<usize> {
        (self.suspects > 0).then_some(self.cleared + self.suspects.div_ceil(2))
    }

    /// A call of this many items failed. Returns the item to blame, once there is only one that it can be.
    pub fn on_failure(&mut self, items: usize) -> Option<usize> {
        self.cleared = self.cleared.min(items - 1);
        self.suspects = items - self.cleared;
        (self.suspects == 1).then_some(self.cleared)
    }

    /// This many items are dealt with for good.
    pub fn on_progress(&mut self, items: usize) {
        if items > 0 {
            *self = Self { suspects: (self.cleared + self.suspects).saturating_sub(items), ..Self::default() };
        }
    }

    /// A tick or a finish has emitted one page, and may yet fail on the next.
    pub fn on_page(&mut self) {
        self.suspects = 0;
    }

    /// A call of this many items passed, and was undone.
    pub fn on_probe(&mut self, items: usize) {
        let suspects = (self.cleared + self.suspects).saturating_sub(items);
        *self = Self { cleared: if suspects > 0 { items } else { 0 }, suspects, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_the_culprit_in_a_logarithm_of_calls_whether_or_not_it_can_split() {
        for (culprit, can_split) in (0..100).flat_map(|culprit| [(culprit, true), (culprit, false)]) {
            let (mut search, mut done) = (Search::default(), 0);
            let blamed = (0..10).find_map(|_| {
                let size = search.next_size().unwrap_or(100 - done);
                match (done + size > culprit, can_split) {
                    (true, _) => return search.on_failure(size).map(|nth| done + nth),
                    (false, false) => search.on_probe(size),
                    (false, true) => {
                        done += size;
                        search.on_progress(size);
                    }
                }
                None
            });
            assert_eq!(blamed, Some(culprit));
        }
    }
}
