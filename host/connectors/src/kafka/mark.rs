//! How far a series has been delivered. Each transaction stores it, as an offset of a consumer group.

use std::collections::BTreeSet;

use arashi_model::Fault;
use rdkafka::{Offset, TopicPartitionList, error::KafkaError};

/// They must fit in an offset's metadata, which a broker holds to 4,096 bytes by default.
const MAX_REFUSALS: usize = 180;
const VERSION: &str = "arashi-1";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// Every row before this one is in the topic, or is a dead letter.
    pub next: u64,
    /// The latest rows that the broker turned down. A crash may lose their dead letters, and then these make them again.
    pub refused: BTreeSet<u64>,
}

impl Mark {
    pub fn refuse(&mut self, number: u64) {
        self.refused.insert(number);
        if self.refused.len() > MAX_REFUSALS {
            self.refused.pop_first();
        }
    }

    pub fn to_list(&self, topic: &str) -> Result<TopicPartitionList, KafkaError> {
        let mut list = TopicPartitionList::new();
        let mut element = list.add_partition(topic, 0);
        element.set_offset(Offset::Offset(self.next as i64))?;
        element.set_metadata(self.refused.iter().fold(VERSION.to_owned(), |text, number| format!("{text} {number}")));
        Ok(list)
    }

    pub fn from_list(list: &TopicPartitionList) -> Result<Option<Self>, Fault> {
        let elements = list.elements();
        let Some((Offset::Offset(next), metadata)) = elements.first().map(|it| (it.offset(), it.metadata())) else {
            return Ok(None);
        };
        let mut words = metadata.split(' ');
        let refused = (words.next() == Some(VERSION)).then(|| words.map(|word| word.parse().ok()).collect()).flatten();
        let refused = refused.ok_or_else(|| {
            Fault::fatal("another program has changed the offset of its consumer group; delete the group to go on")
        })?;
        Ok(Some(Self { next: next as u64, refused }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fullest_mark_fits_in_an_offset_and_comes_back() {
        let mut mark = Mark { next: i64::MAX as u64, ..Mark::default() };
        (1..1000).rev().for_each(|back| mark.refuse(mark.next - back));
        let list = mark.to_list("out").unwrap();
        assert!(list.elements()[0].metadata().len() <= 4096);
        assert!(mark.refused.contains(&(mark.next - 1)));
        assert_eq!(Mark::from_list(&list).unwrap(), Some(mark));
    }
}
