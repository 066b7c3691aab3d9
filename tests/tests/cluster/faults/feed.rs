//! Text that goes on arriving in a Kafka topic, whatever befalls the cluster.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::Duration,
};

use arashi_tests::{Counts, prose, services::Kafka};
use rdkafka::producer::BaseRecord;

/// Every line has these words, and they are enough to fall to several tasks. In any one commit their counts are equal.
pub const MARKS: &str = "#1 #2 #3 #4 #5 #6";
const PARTITIONS: i32 = 3;
const LINE_EVERY: Duration = Duration::from_millis(40);

pub struct Feed {
    pub topic: String,
    written: Arc<Mutex<Counts>>,
}

impl Feed {
    /// It ends when it is dropped.
    pub fn start() -> Self {
        let feed = Self { topic: format!("lines-{:x}", fastrand::u64(..)), written: Arc::default() };
        Kafka::shared().create_topic(&feed.topic, PARTITIONS, &[]);
        let (topic, written) = (feed.topic.clone(), Arc::downgrade(&feed.written));
        thread::spawn(move || {
            let (producer, text) = (Kafka::shared().producer(&[]), prose(7, 5000));
            for (line, partition) in text.lines().cycle().zip((0..PARTITIONS).cycle()) {
                let Some(written) = written.upgrade() else { return };
                let (line, mut written) = (format!("{MARKS} {line}"), written.lock().unwrap());
                producer.send(BaseRecord::<(), _>::to(&topic).partition(partition).payload(&line)).unwrap();
                line.split_ascii_whitespace().for_each(|word| *written.entry(word.to_owned()).or_default() += 1);
                drop(written);
                producer.poll(Duration::ZERO);
                thread::sleep(LINE_EVERY);
            }
        });
        feed
    }

    /// The counts of all that it has sent. It sends no more while they are held.
    pub fn hold(&self) -> MutexGuard<'_, Counts> {
        self.written.lock().unwrap()
    }
}
