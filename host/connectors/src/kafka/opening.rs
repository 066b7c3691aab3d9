//! Finds where a task begins in each of its partitions. All of it blocks.

use std::collections::BTreeMap;

use arashi_model::{Charge, Fault, Positions, Task};
use rdkafka::{ClientConfig, Offset, consumer::Consumer as _};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Detached,
    client::{self, Consumer, PATIENCE},
    minder::Minder,
    reader::{Partition, Position, Reader},
    spout::Spout,
    survey::{self, Offsets, cause},
};
use crate::{broker::Start, position};

const MAX_PARTITIONS: i32 = 10_000;
/// About what the library keeps beside each record that it has fetched.
const RECORD_BYTES: usize = 256;

impl Spout {
    pub(super) fn open_reader(&self, index: usize, task: &Task, positions: &Positions) -> Result<Reader, Fault> {
        let (topic, mut prefetch) = (&self.topics[index], Charge::new(task.memory.clone()));
        prefetch.try_set(self.reading.prefetch_bytes)?;
        let consumer = Detached::new(client::consumer(&self.cluster, &mut self.settings(task))?);
        let partition_count = survey::meet(&consumer, topic)?;
        self.cluster.acquaintance.make();
        if partition_count > MAX_PARTITIONS {
            return Err(Fault::fatal(format!(
                "`{topic}` has more than {MAX_PARTITIONS} partitions, which is the limit"
            )));
        }
        let id = consumer.client().fetch_cluster_id(PATIENCE);
        let cluster =
            xxh3_64(id.ok_or_else(|| consumer.context().explain("get the cluster's id", "no answer"))?.as_bytes());

        // `start` is for the partitions that the topic had when it was first read. Later ones are read whole.
        let is_known = positions.keys().any(|name| name.rsplit_once('/').is_some_and(|(it, _)| it == topic));
        let first_count = *self.first_counts.lock().entry(index).or_insert(if is_known { 0 } else { partition_count });
        let own: Vec<i32> =
            (0..partition_count).filter(|&it| (it as usize + index) % task.count == task.index).collect();
        let mut partitions = BTreeMap::new();
        let Bounds { oldest, timed, ends } = self.bounds(&consumer, topic, &own)?;
        for number in own.iter().copied() {
            let (name, oldest, end) = (format!("{topic}/{number}"), oldest[&number], ends[&number]);
            let position = match (positions.get(&name), self.reading.start) {
                (Some(stored), _) => stored_offset(stored, cluster)?,
                (None, Start::Latest) if number < first_count => end,
                (None, Start::At(_)) if number < first_count => timed.get(&number).copied().unwrap_or(end),
                (None, _) => oldest,
            };
            let loss = match position {
                _ if position < oldest => {
                    Some(self.reading.on_removed(&name, "offset", position as u64..oldest as u64)?)
                }
                _ if position > end => Some(self.reading.on_cut_back(&name, "offset", position as u64, end as u64)?),
                _ => None,
            };
            let next = if loss.is_some() { oldest } else { position };
            partitions.insert(number, Partition { name, position, next, end, loss, collector: None });
        }

        let starts = partitions.iter().map(|(&number, partition)| (number, partition.next)).collect();
        let assigned = survey::to_list(topic, &starts).and_then(|list| consumer.assign(&list));
        assigned.map_err(|error| consumer.context().explain(&format!("read `{topic}`"), cause(&error)))?;
        Ok(Reader {
            minder: Minder::spawn(consumer.share(), topic, own, task)?,
            topic: topic.clone(),
            shape: self.shape.clone(),
            follows: self.reading.follows,
            is_outdated: false,
            _prefetch: prefetch,
            cluster,
            consumer,
            partitions,
            partition_count,
        })
    }

    /// In this order, since offsets only rise.
    fn bounds(&self, consumer: &Consumer, topic: &str, partitions: &[i32]) -> Result<Bounds, Fault> {
        let find = |at| survey::offsets(consumer, topic, partitions, at);
        let oldest = find(Offset::Beginning)?;
        let timed = match self.reading.start {
            Start::At(time) => find(Offset::Offset(time.as_millisecond()))?,
            Start::Earliest | Start::Latest => Offsets::new(),
        };
        Ok(Bounds { oldest, timed, ends: find(Offset::End)? })
    }

    /// Half of the prefetch is for what records hold, and half for what the library keeps of each.
    fn settings(&self, task: &Task) -> ClientConfig {
        let (mut settings, half) = (self.cluster.settings(task), self.reading.prefetch_bytes / 2);
        let fetch_bytes = (half / 8).to_string();
        settings
            .set("group.id", self.group.clone().unwrap_or_else(|| self.cluster.name(task)))
            .set("auto.offset.reset", "error")
            .set("enable.auto.offset.store", "false")
            .set("enable.partition.eof", (!self.reading.follows).to_string())
            .set("session.timeout.ms", "6000")
            .set("queued.max.messages.kbytes", (half >> 10).to_string())
            .set("queued.min.messages", (half / RECORD_BYTES).to_string())
            .set("fetch.queue.backoff.ms", "5")
            // A broker answers one connection's requests in order, so a waiting fetch holds up the others.
            .set("fetch.wait.max.ms", "250")
            .set("fetch.max.bytes", &fetch_bytes)
            .set("max.partition.fetch.bytes", &fetch_bytes)
            .set("message.max.bytes", &fetch_bytes)
            // The first batch of an answer comes whole, however large it is.
            .set("receive.message.max.bytes", (8 * half).min(i32::MAX as usize).to_string());
        settings
    }
}

struct Bounds {
    oldest: Offsets,
    /// The first record from the time of `start` on, where there is one.
    timed: Offsets,
    ends: Offsets,
}

fn stored_offset(stored: &[u8], cluster: u64) -> Result<i64, Fault> {
    let position: Position = position::decode(stored)?;
    if position.cluster != cluster {
        return Err(Fault::fatal(
            "its stored offsets are those of another Kafka cluster; correct `brokers`, or rename the component to start afresh",
        ));
    }
    Ok(position.next.max(0))
}
