//! How far a series has been delivered. Each transaction stores it, as an offset of a consumer group.

use std::{collections::BTreeSet, ops::Range};

use arashi_model::Fault;
use rdkafka::{Offset, TopicPartitionList, error::KafkaError};

/// What a broker lets an offset's metadata be, by default.
const MAX_METADATA_BYTES: usize = 4096;
const MAX_REFUSALS: usize = 1 << 18;
const VERSION: &str = "arashi-1";

/// `next` is the offset. Its metadata is the version, `settled`, and the runs of `refused` as `FIRST+COUNT`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// Every row before this one is in the topic, or was refused.
    pub next: u64,
    /// Arashi has committed that those before this one are, so they never come again.
    pub settled: u64,
    /// The latest rows that were refused. They are tried again if they come again, since their dead letters were
    /// then not committed, and what refused them may have been mended.
    pub refused: BTreeSet<u64>,
}

impl Mark {
    pub fn is_due(&self, number: u64) -> bool {
        number >= self.next || self.refused.contains(&number)
    }

    pub fn refuse(&mut self, number: u64) {
        self.refused.insert(number);
        if self.refused.len() > MAX_REFUSALS {
            self.refused.pop_first();
        }
    }

    /// The mark once those of `rows` that are due have been sent, apart from the `failed` ones.
    pub fn after(&self, rows: Range<u64>, failed: impl Iterator<Item = u64>, settled: u64) -> Self {
        let refused = self.refused.range(settled..).copied().filter(|number| !rows.contains(number)).collect();
        let mut mark = Self { next: self.next.max(rows.end), settled, refused };
        failed.filter(|&number| self.is_due(number)).for_each(|number| mark.refuse(number));
        mark
    }

    /// The cluster knows best, as far as its mark goes.
    pub fn adopt(&mut self, stored: Self) {
        let later = self.refused.split_off(&stored.next);
        *self = stored;
        later.into_iter().for_each(|number| self.refuse(number));
    }

    /// The latest runs come first, and those that do not fit are left out.
    fn metadata(&self) -> String {
        let (mut text, mut numbers) = (format!("{VERSION} {}", self.settled), self.refused.iter().rev().peekable());
        while let Some(&last) = numbers.next() {
            let mut first = last;
            while numbers.next_if(|&&number| number + 1 == first).is_some() {
                first -= 1;
            }
            let run = format!(" {first}+{}", last - first + 1);
            if text.len() + run.len() > MAX_METADATA_BYTES {
                break;
            }
            text += &run;
        }
        text
    }

    fn parse(next: u64, metadata: &str) -> Option<Self> {
        let mut words = metadata.strip_prefix(VERSION)?.strip_prefix(' ')?.split(' ');
        let (settled, mut refused, mut room) = (words.next()?.parse().ok()?, BTreeSet::new(), MAX_REFUSALS as u64);
        for run in words {
            let (first, count) = run.split_once('+')?;
            let (first, count): (u64, u64) = (first.parse().ok()?, count.parse().ok()?);
            room = room.checked_sub(count)?;
            refused.extend(first..first.checked_add(count)?);
        }
        Some(Self { next, settled, refused })
    }

    pub fn to_list(&self, topic: &str) -> Result<TopicPartitionList, KafkaError> {
        let mut list = TopicPartitionList::new();
        let mut element = list.add_partition(topic, 0);
        element.set_offset(Offset::Offset(self.next as i64))?;
        element.set_metadata(self.metadata());
        Ok(list)
    }

    pub fn from_list(list: &TopicPartitionList) -> Result<Option<Self>, Fault> {
        let elements = list.elements();
        let Some((Offset::Offset(next), metadata)) = elements.first().map(|it| (it.offset(), it.metadata())) else {
            return Ok(None);
        };
        Self::parse(next as u64, metadata).map(Some).ok_or_else(|| {
            Fault::fatal("another program has changed the offset of its consumer group; delete the group to go on")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fullest_mark_fits_in_an_offset_and_keeps_its_latest_refusals() {
        let next = i64::MAX as u64;
        let refused = (next - 9000..next - 5000).step_by(2).chain(next - 5000..next).collect();
        let mark = Mark { next, settled: next - 9000, refused };
        let list = mark.to_list("out").unwrap();
        assert!(list.elements()[0].metadata().len() <= 4096);
        let back = Mark::from_list(&list).unwrap().unwrap();
        assert_eq!((back.next, back.settled), (mark.next, mark.settled));
        assert!(back.refused.len() > 5150);
        assert!(back.refused.iter().rev().eq(mark.refused.iter().rev().take(back.refused.len())));
    }

    #[test]
    fn a_mended_row_is_due_only_once_even_if_its_commit_is_not_answered() {
        let mut mark = Mark::default().after(0..10, [2, 3, 8].into_iter(), 0);
        let stored = mark.after(0..5, [1, 3].into_iter(), 0);
        mark.refuse(10);
        mark.adopt(stored);
        assert_eq!((mark.next, Vec::from_iter(mark.refused)), (10, vec![3, 8, 10]));
    }
}
