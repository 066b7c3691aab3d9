//! The Kafka spout, beside a consumer that only counts. Both are timed from their start, connecting included.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arashi_tests::services::Kafka;
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
};

use crate::{Bench, report::Figure, repository};

const TOPIC: &str = "records";
const PARTITIONS: i32 = 4;
const RECORDS: u64 = 10_000_000;
const RECORD_BYTES: usize = 100;
/// Written at a time, since the producer keeps them all.
const SLICE: usize = 250_000;

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let (kafka, records) = (Kafka::start(), bench.scaled(RECORDS));
    kafka.create_topic(TOPIC, PARTITIONS, &[]);
    for first in (0..records).step_by(SLICE) {
        let numbers = (first..records).take(SLICE);
        kafka.write(TOPIC, numbers.map(|number| (number as i32 % PARTITIONS, format!("{number:0RECORD_BYTES$}"))));
    }
    let rate = |seconds: f64| records as f64 / seconds / 1e6;
    let [ours, bare] =
        bench.interleave([&|| spout(bench, &kafka, records).map(rate), &|| consume(&kafka, records).map(rate)])?;
    Ok(vec![
        Figure::new("the spout, exactly-once and durable", &ours, "M records/s"),
        Figure::new("a bare rdkafka consumer", &bare, "M records/s"),
        Figure::ratio("spout / bare consumer", &ours, &bare).at_least(0.7),
    ])
}

fn spout(bench: &Bench, kafka: &Kafka, records: u64) -> Result<f64> {
    let run = bench.arashi.run(&repository("tests/bench/kafka.yaml"))?.set("brokers", kafka.address());
    let ended = run.with_new_data_folder().flag("--json").finish()?;
    let summary: serde_json::Value = serde_json::from_str(ended.log().lines().last().unwrap_or_default())?;
    let executed = arashi_tests::Status(summary).count("out", "executed");
    ensure!(executed == records, "the sink got {executed} of {records} records");
    Ok(ended.seconds)
}

fn consume(kafka: &Kafka, records: u64) -> Result<f64> {
    let (start, mut config, mut partitions) = (Instant::now(), kafka.client(), TopicPartitionList::new());
    // By default it stops fetching for a second whenever its queue has been full, which would flatter the spout.
    config.set("group.id", "bare").set("enable.auto.commit", "false").set("fetch.queue.backoff.ms", "5");
    let consumer: BaseConsumer = config.set("enable.auto.offset.store", "false").create()?;
    (0..PARTITIONS).try_for_each(|partition| partitions.add_partition_offset(TOPIC, partition, Offset::Offset(0)))?;
    consumer.assign(&partitions)?;
    let (mut count, mut bytes) = (0, 0);
    while count < records {
        match consumer.poll(Duration::from_secs(1)) {
            Some(record) => (count, bytes) = (count + 1, bytes + record?.payload_len()),
            None => ensure!(start.elapsed() < 5 * Kafka::PATIENCE, "the consumer got {count} of {records} records"),
        }
    }
    ensure!(bytes == records as usize * RECORD_BYTES, "the consumer got {bytes} bytes");
    Ok(start.elapsed().as_secs_f64())
}
