//! Drives the connectors as the engine does, on real files.

mod config;
mod csv;
mod file_sink;
mod file_spout;
mod fixed_batch;
mod following;
mod json_arrays;
mod jsonl;
mod lines;
mod messages;
mod pipe;
mod resuming;

use std::{fs, ops::Range, path::Path, sync::Arc};

use arashi_model::{
    Body, Clock, Commit, Committed, Fault, Field, KeyedSchema, Kind, Log, Places, Polled, Positions, Reject, Resume,
    Source, Store, SystemClock, Task, TaskState, json,
};
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{Connector, format::InputFormat};

fn configure(kind: Kind, name: &str, config: &Value) -> Connector {
    crate::find(kind, name).unwrap().configure(config, &crate::Authority::User).unwrap()
}

fn input_format(config: &Value) -> InputFormat {
    InputFormat::configure(&mut crate::Config::new(config, &crate::Authority::User)).unwrap()
}

fn task(index: usize, count: usize) -> Task {
    Task {
        topology: "test".into(),
        component: "test".into(),
        index,
        count,
        inputs: Vec::new(),
        subscribers: Vec::new(),
        key: Vec::new(),
        clock: Arc::new(SystemClock),
        log: Arc::new(Log::new("test")),
        metrics: Arc::default(),
        memory: Arc::default(),
        plugin_memory: Arc::default(),
        store: Arc::new(NoStore),
    }
}

/// An open spout, and all that it has given so far.
struct Reading {
    source: Box<dyn Source>,
    fields: Vec<Field>,
    rows: Vec<Value>,
    /// The place of each row.
    numbers: Vec<u64>,
    rejects: Vec<Reject>,
    positions: Positions,
}

impl Reading {
    fn new(source: Box<dyn Source>, fields: Vec<Field>, positions: Positions) -> Self {
        Self { source, fields, rows: Vec::new(), numbers: Vec::new(), rejects: Vec::new(), positions }
    }

    async fn open(spout: &Connector, task: &Task, positions: &Positions) -> Result<Self, Fault> {
        let Body::Source(factory) = &spout.body else { panic!("not a spout") };
        let fields = spout.description.streams[0].fields.clone();
        Ok(Self::new(factory.open(task, positions).await?, fields, positions.clone()))
    }

    async fn file(path: &Path, mut config: Value, positions: &Positions) -> Result<Self, Fault> {
        config["path"] = json!(path);
        Self::open(&configure(Kind::Spout, "file", &config), &task(0, 1), positions).await
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Resume, Fault> {
        let Polled { chunks, resume } = self.source.poll(max_rows).await?;
        for chunk in chunks {
            self.positions.extend(chunk.position.map(|position| (chunk.partition, position)));
            self.rejects.extend(chunk.rejects);
            for output in chunk.outputs {
                let object = |row| serde_json::from_str::<Value>(&json::object(&self.fields, &output.batch, row));
                self.rows.extend((0..output.batch.rows).map(|row| object(row).unwrap()));
                match output.places {
                    Places::Run { first, .. } => self.numbers.extend((first..).take(output.batch.rows)),
                    Places::Each { numbers, .. } => self.numbers.extend(numbers),
                    Places::Unknown => {}
                }
            }
        }
        for partition in self.source.take_forgotten() {
            self.positions.remove(&partition);
        }
        Ok(resume)
    }

    async fn finish(mut self) -> Result<Self, Fault> {
        loop {
            match self.poll(1000).await? {
                Resume::Never => return Ok(self),
                Resume::WhenReady => self.source.ready().await,
                Resume::Now | Resume::After(_) => {}
            }
        }
    }

    fn lines(&self) -> Vec<&str> {
        self.rows.iter().map(|row| row["line"].as_str().unwrap()).collect()
    }

    fn rejected_places(&self) -> Vec<&str> {
        self.rejects.iter().map(|reject| reject.place.as_str()).collect()
    }
}

/// Reads a file of these bytes to its end.
async fn read(bytes: impl AsRef<[u8]>, config: Value) -> Result<Reading, Fault> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Reading::file(file.path(), config, &Positions::new()).await?.finish().await
}

fn append(path: &Path, bytes: impl AsRef<[u8]>) {
    std::io::Write::write_all(&mut fs::File::options().append(true).open(path).unwrap(), bytes.as_ref()).unwrap();
}

#[track_caller]
fn assert_says(message: &str, part: &str) {
    assert!(message.contains(part), "expected `{part}` in: {message}");
}

#[track_caller]
fn assert_halts<T>(result: Result<T, Fault>, part: &str) {
    let fault = result.err().expect("a fault");
    assert_eq!(fault.kind, arashi_model::FaultKind::Fatal, "{fault}");
    assert_says(&fault.message, part);
}

/// Connectors keep no keyed state.
struct NoStore;

#[async_trait]
impl Store for NoStore {
    fn declare(&self, _: &[(&str, &KeyedSchema)], _: Arc<dyn Clock>) -> Result<(), Fault> {
        unreachable!()
    }

    fn task_state(&self, _: &str, _: Range<u16>, _: usize) -> Result<Arc<dyn TaskState>, Fault> {
        unreachable!()
    }

    fn committed(&self) -> Result<Arc<dyn Committed>, Fault> {
        unreachable!()
    }

    fn records(&self, _: &[u8], _: Option<&[u8]>, _: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>, Fault> {
        unreachable!()
    }

    async fn commit(&self, _: Arc<Commit>) -> Result<(), Fault> {
        unreachable!()
    }
}
