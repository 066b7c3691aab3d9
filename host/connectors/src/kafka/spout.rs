//! The `kafka` spout. It deals the partitions out to its tasks itself, and joins no consumer group.

use std::{collections::BTreeMap, sync::Arc};

use arashi_model::{Fault, Features, Lag, Polled, Positions, Resume, Source, SourceFactory, Task, Type};
use async_trait::async_trait;
use futures_util::future::{select_all, try_join_all};
use parking_lot::Mutex;

use super::{
    cluster::{Cluster, is_name, read_name},
    off_thread,
    reader::Reader,
};
use crate::{
    Config, Connector,
    broker::{Part, Reading, Shape},
    format::InputFormat,
};

/// A task has a client for each.
const MAX_TOPICS: usize = 16;

const PARTS: [(&str, Part); 7] = [
    ("key", Part::Key(Type::Text)),
    ("key-bytes", Part::Key(Type::Bytes)),
    ("topic", Part::Channel),
    ("partition", Part::Partition),
    ("offset", Part::Place),
    ("timestamp", Part::Timestamp),
    ("headers", Part::Headers),
];

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let (cluster, topics, group) = (Cluster::configure(config), read_topics(config), read_name(config, "group"));
    let (reading, format) = (Reading::configure(config), InputFormat::configure(config));
    let keeps_tombstones = config.flag("tombstones").unwrap_or(false);
    let format = format.map(|format| if keeps_tombstones { format.or_null() } else { format });
    let shape = Shape::configure(config, format, "offset", &PARTS)?;
    let fields = shape.fields();
    let spout = Spout { cluster: cluster?, topics: topics?, group, reading, shape, first_counts: Mutex::default() };
    Some(Connector::spout(fields, Features::default(), Factory(Arc::new(spout))))
}

fn read_topics(config: &mut Config<'_>) -> Option<Vec<String>> {
    config.require("topic", "orders")?;
    let topics = config.texts("topic")?;
    let is_sound = |(index, topic): (usize, &String)| is_name(topic) && !topics[..index].contains(topic);
    if !(1..=MAX_TOPICS).contains(&topics.len()) || !topics.iter().enumerate().all(is_sound) {
        let names = "of letters, digits, `.`, `_` and `-`";
        config.problem(&["topic"], format!("`topic` must be a name or a list of up to {MAX_TOPICS} names, {names}"));
        return None;
    }
    Some(topics)
}

pub(super) struct Spout {
    pub cluster: Cluster,
    pub topics: Vec<String>,
    pub group: Option<String>,
    pub reading: Reading,
    pub shape: Arc<Shape>,
    /// How many partitions each topic had when the first task saw it.
    pub first_counts: Mutex<BTreeMap<usize, i32>>,
}

struct Factory(Arc<Spout>);

#[async_trait]
impl SourceFactory for Factory {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        let (spout, task, positions) = (self.0.clone(), task.clone(), Arc::new(positions.clone()));
        let readers = (0..spout.topics.len()).map(|topic| open_reader(&spout, topic, &task, positions.clone()));
        let readers = try_join_all(readers).await?;
        Ok(Box::new(Topics { spout, task, readers, turn: 0, first_positions: positions }))
    }
}

async fn open_reader(
    spout: &Arc<Spout>,
    topic: usize,
    task: &Task,
    positions: Arc<Positions>,
) -> Result<Reader, Fault> {
    let (spout, task) = (spout.clone(), task.clone());
    off_thread(move || spout.open_reader(topic, &task, &positions)).await
}

struct Topics {
    spout: Arc<Spout>,
    task: Task,
    /// One for each topic. They take turns to go first.
    readers: Vec<Reader>,
    turn: usize,
    first_positions: Arc<Positions>,
}

impl Topics {
    async fn renew(&mut self, topic: usize) -> Result<(), Fault> {
        let old = self.readers.remove(topic);
        let positions = (*self.first_positions).clone().into_iter().chain(old.positions()).collect();
        let committed = old.minder.committed();
        drop(old);
        let mut reader = open_reader(&self.spout, topic, &self.task, Arc::new(positions)).await?;
        reader.minder.mirror(committed);
        self.readers.insert(topic, reader);
        Ok(())
    }
}

#[async_trait]
impl Source for Topics {
    fn partitions(&self) -> Vec<String> {
        self.readers.iter().flat_map(Reader::unfinished).map(|partition| partition.name.clone()).collect()
    }

    fn starts_at(&self) -> Positions {
        self.readers.iter().flat_map(Reader::positions).collect()
    }

    fn lag(&self) -> Option<Lag> {
        Some(Lag::Records(self.readers.iter().map(Reader::lag).sum()))
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        let (mut chunks, mut has_more) = (Vec::new(), false);
        for _ in 0..self.readers.len() {
            self.turn = (self.turn + 1) % self.readers.len();
            if self.readers[self.turn].is_finished() {
                continue;
            } else if self.readers[self.turn].is_outdated {
                self.renew(self.turn).await?;
            }
            let reader = &mut self.readers[self.turn];
            has_more |= reader.poll(max_rows, &mut chunks)? || reader.is_outdated;
            if !chunks.is_empty() {
                has_more |= self.readers.len() > 1;
                break;
            }
        }
        let resume = match has_more {
            _ if self.readers.iter().all(Reader::is_finished) => Resume::Never,
            true => Resume::Now,
            false => Resume::WhenReady,
        };
        Ok(Polled { chunks, resume })
    }

    async fn ready(&mut self) {
        let bells: Vec<_> = self.readers.iter().filter(|it| !it.is_finished()).map(Reader::has_events).collect();
        if !bells.is_empty() {
            select_all(bells.iter().map(|bell| Box::pin(bell.notified()))).await;
        }
    }

    fn on_committed(&mut self, positions: &Positions) {
        self.readers.iter_mut().for_each(|reader| reader.on_committed(positions));
    }

    async fn flush(&mut self) {
        futures_util::future::join_all(self.readers.iter_mut().map(|reader| reader.minder.flush())).await;
    }
}
