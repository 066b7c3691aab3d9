//! One task's share of the partitions of one topic.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arashi_model::{Charge, Chunk, Fault, Positions, Reject};
use rdkafka::{
    Message,
    consumer::Consumer as _,
    error::{KafkaError, RDKafkaErrorCode as Code},
};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{
    Detached,
    client::Consumer,
    minder::{Minder, Survey},
    native,
    survey::cause,
};
use crate::{
    broker::{Collector, Incoming, Shape},
    format::BLOCK_BYTES,
    position,
};

/// Stored, so its fields are fixed.
#[derive(Serialize, Deserialize)]
pub struct Position {
    /// A hash of the cluster's id, since offsets mean nothing on another.
    pub cluster: u64,
    /// The offset to read next.
    pub next: i64,
}

pub struct Partition {
    pub name: String,
    /// As the engine last heard it.
    pub position: i64,
    pub next: i64,
    /// The end of the log, as last seen; or, unless the spout follows, as it was at the start.
    pub end: i64,
    /// The dead letter for records that it has had to skip.
    pub loss: Option<Reject>,
    pub collector: Option<Collector>,
}

pub struct Reader {
    pub topic: String,
    pub cluster: u64,
    pub consumer: Detached<Consumer>,
    pub minder: Minder,
    pub shape: Arc<Shape>,
    pub follows: bool,
    /// Its own, by number.
    pub partitions: BTreeMap<i32, Partition>,
    /// All of the topic's, when it was opened.
    pub partition_count: i32,
    /// It must be opened again, to take in new partitions or to find out what has become of its offsets.
    pub is_outdated: bool,
    pub _prefetch: Charge,
}

impl Reader {
    pub fn has_events(&self) -> Arc<Notify> {
        self.consumer.context().has_events.clone()
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Partition> {
        self.partitions.values().filter(|it| self.follows || it.position < it.end || it.loss.is_some())
    }

    pub fn is_finished(&self) -> bool {
        !self.follows && self.unfinished().next().is_none()
    }

    pub fn lag(&self) -> u64 {
        let ends = if self.follows { self.minder.ends() } else { Default::default() };
        let end = |number, partition: &Partition| ends.get(number).copied().unwrap_or(partition.end);
        self.partitions.iter().map(|(number, it)| end(number, it).saturating_sub(it.next).max(0) as u64).sum()
    }

    pub fn positions(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let encode = |next| position::encode(&Position { cluster: self.cluster, next });
        self.partitions.values().map(move |it| (it.name.clone(), encode(it.position)))
    }

    pub fn on_committed(&mut self, positions: &Positions) {
        let stored = |partition: &Partition| position::decode::<Position>(positions.get(&partition.name)?).ok();
        let offsets = self.partitions.iter().filter_map(|(&number, it)| Some((number, stored(it)?.next)));
        self.minder.mirror(offsets.collect());
    }

    /// Never blocks. Says whether more may be ready.
    pub fn poll(&mut self, max_rows: usize, chunks: &mut Vec<Chunk>) -> Result<bool, Fault> {
        let has_more = self.take_records(max_rows)?;
        self.consumer.context().check()?;
        self.minder.take_survey().transpose()?.into_iter().for_each(|survey| self.take_in(&survey));
        for partition in self.partitions.values_mut().filter(|it| it.next != it.position) {
            partition.position = partition.next;
            let position = position::encode(&Position { cluster: self.cluster, next: partition.next });
            let mut chunk = match partition.collector.take() {
                Some(collector) => collector.into_chunk(partition.name.clone(), position),
                None => Chunk { partition: partition.name.clone(), position: Some(position), ..Chunk::default() },
            };
            chunk.rejects.extend(partition.loss.take());
            chunks.push(chunk);
        }
        Ok(has_more)
    }

    fn take_records(&mut self, max_rows: usize) -> Result<bool, Fault> {
        let (consumer, mut rows, mut bytes, mut misses) = (self.consumer.share(), 0, 0, 0);
        while rows < max_rows && bytes < BLOCK_BYTES && !self.is_outdated {
            let record = match consumer.poll(Duration::ZERO) {
                Some(Ok(record)) => record,
                Some(Err(error)) => {
                    rows += 1;
                    self.on_error(&error)?;
                    continue;
                }
                // The crate gives nothing for a line of the library's log, too.
                None if misses < 2 => {
                    misses += 1;
                    continue;
                }
                None => return Ok(false),
            };
            let (number, offset) = (record.partition(), record.offset());
            let Some(partition) = self.partitions.get_mut(&number) else { continue };
            if !self.follows && offset >= partition.end {
                (partition.next, rows) = (partition.next.max(partition.end), rows + 1);
                continue;
            }
            if offset < partition.next {
                // The library has gone back, because a new leader lacks records that were read.
                self.is_outdated = true;
                break;
            }
            let headers = if self.shape.reads_headers { native::headers(&record) } else { Vec::new() };
            let millis = self.shape.reads_time.then(|| record.timestamp().to_millis()).flatten();
            let collector = partition.collector.get_or_insert_with(|| Collector::new(&self.shape));
            let grown = collector.push(&Incoming {
                payload: record.payload(),
                key: record.key(),
                channel: &self.topic,
                partition: number,
                place: offset as u64,
                micros: millis.map(|millis| millis.saturating_mul(1000)),
                headers: &headers,
            });
            (partition.next, rows, bytes, misses) = (offset.saturating_add(1), rows + grown.0, bytes + grown.1, 0);
            if collector.is_full() {
                break;
            }
        }
        Ok(true)
    }

    fn on_error(&mut self, error: &KafkaError) -> Result<(), Fault> {
        let watch = self.consumer.context();
        match error {
            // The end may lie beyond the last record, after markers or after what compaction has removed.
            KafkaError::PartitionEOF(number) => {
                self.partitions.get_mut(number).into_iter().for_each(|it| it.next = it.next.max(it.end));
            }
            KafkaError::MessageConsumption(Code::AutoOffsetReset) => self.is_outdated = true,
            // The library tries again by itself, and the watch knows when that is hopeless.
            KafkaError::MessageConsumption(
                Code::BrokerTransportFailure
                | Code::Resolve
                | Code::AllBrokersDown
                | Code::Authentication
                | Code::SSL
                | Code::OperationTimedOut
                | Code::GroupAuthorizationFailed,
            ) => {}
            // Among these are batches that cannot be unpacked, which the library would pass over.
            _ => return Err(watch.explain(&format!("read `{}`", self.topic), cause(error))),
        }
        Ok(())
    }

    fn take_in(&mut self, survey: &Survey) {
        if !self.follows {
            return;
        }
        self.is_outdated |= survey.partition_count > self.partition_count;
        for (number, partition) in &mut self.partitions {
            partition.end = survey.ends.get(number).copied().unwrap_or(partition.end);
            if !self.is_outdated {
                partition.next = survey.polled.get(number).map_or(partition.next, |&at| at.max(partition.next));
            }
        }
    }
}
