//! Asks a cluster about one topic. All of it blocks.

use std::{collections::BTreeMap, time::Duration};

use arashi_model::Fault;
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::Consumer as _,
    error::{KafkaError, RDKafkaErrorCode as Code},
    metadata::Metadata,
};

use super::client::{Consumer, PATIENCE};

const FIRST_WAIT: Duration = Duration::from_millis(500);

/// By partition.
pub type Offsets = BTreeMap<i32, i64>;

/// As [`count_partitions`], for a consumer that reads nothing yet. It gives up early if it hears why it cannot connect.
pub fn meet(consumer: &Consumer, topic: &str) -> Result<i32, Fault> {
    let mut wait = FIRST_WAIT;
    loop {
        let error = match consumer.fetch_metadata(Some(topic), wait) {
            Ok(metadata) => return partitions_in(&metadata, topic),
            Err(error) => error,
        };
        while consumer.poll(Duration::from_millis(10)).is_some() {}
        consumer.context().check()?;
        wait *= 2;
        if wait > PATIENCE {
            return Err(consumer.context().explain("get an answer", cause(&error)));
        }
    }
}

pub fn count_partitions(consumer: &Consumer, topic: &str) -> Result<i32, Fault> {
    let metadata = consumer.fetch_metadata(Some(topic), PATIENCE);
    partitions_in(&metadata.map_err(|error| consumer.context().explain("get an answer", cause(&error)))?, topic)
}

fn partitions_in(metadata: &Metadata, topic: &str) -> Result<i32, Fault> {
    let found = metadata.topics().first().map(|it| (it.partitions().len(), it.error().map(Code::from)));
    Err(Fault::unavailable(match found {
        Some((count @ 1.., None)) => return Ok(count as i32),
        Some((_, Some(code))) if code != Code::UnknownTopicOrPartition => {
            format!("Kafka cannot give the topic `{topic}`: {code}")
        }
        _ => format!("Kafka has no topic `{topic}`; create it, or correct `topic`"),
    }))
}

/// The offset that `at` stands for in each partition: its beginning, its end as a read-committed
/// consumer sees it, or its first record from a time on. One that has no such record is left out.
pub fn offsets(consumer: &Consumer, topic: &str, partitions: &[i32], at: Offset) -> Result<Offsets, Fault> {
    if partitions.is_empty() {
        return Ok(Offsets::new());
    }
    let fail = |error: KafkaError| consumer.context().explain(&format!("find the offsets of `{topic}`"), cause(&error));
    let mut asked = TopicPartitionList::new();
    partitions.iter().try_for_each(|&partition| asked.add_partition_offset(topic, partition, at)).map_err(fail)?;
    let found = consumer.offsets_for_times(asked, PATIENCE).map_err(fail)?;
    found.elements().iter().try_for_each(|element| element.error()).map_err(fail)?;
    let found = from_list(&found);
    if found.len() < partitions.len() && !matches!(at, Offset::Offset(_)) {
        return Err(fail(KafkaError::MetadataFetch(Code::LeaderNotAvailable)));
    }
    Ok(found)
}

pub fn from_list(list: &TopicPartitionList) -> Offsets {
    let elements = list.elements();
    let known = elements.iter().filter_map(|element| match element.offset() {
        Offset::Offset(offset) => Some((element.partition(), offset)),
        _ => None,
    });
    known.collect()
}

pub fn to_list(topic: &str, offsets: &Offsets) -> Result<TopicPartitionList, KafkaError> {
    let mut list = TopicPartitionList::new();
    for (&partition, &offset) in offsets {
        list.add_partition(topic, partition).set_offset(Offset::Offset(offset))?;
    }
    Ok(list)
}

/// An error without the crate's name for the call.
pub fn cause(error: &KafkaError) -> String {
    match (error, error.rdkafka_error_code()) {
        (KafkaError::Transaction(error), _) => error.string(),
        (_, Some(code)) => code.to_string(),
        (_, None) => error.to_string(),
    }
}
