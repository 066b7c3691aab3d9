//! Keeps what leaves a topology under test: its sinks' rows, its dead letters and its log.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use arashi_engine::DeadLetterOutlet;
use arashi_model::{
    Call, DeadLetter, Effects, Event, Fault, Level, LogOutlet, Operator, OperatorFactory, Task, TaskInput, json,
};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Map, Value};

const MAX_BYTES: usize = 32 << 20;
const MAX_LOG_LINES: usize = 50;

pub type Row = Map<String, Value>;

#[derive(Default)]
pub struct Recording(Mutex<Recorded>);

#[derive(Default)]
struct Recorded {
    /// By the sink's node.
    rows: HashMap<usize, Vec<Row>>,
    dead_letters: Vec<DeadLetter>,
    bytes: usize,
    log: VecDeque<String>,
}

impl Recording {
    pub fn sink(self: &Arc<Self>, node: usize) -> Arc<dyn OperatorFactory> {
        Arc::new(Recorder { recording: self.clone(), node, inputs: Vec::new() })
    }

    pub fn take_rows(&self, node: usize) -> Vec<Row> {
        self.0.lock().rows.remove(&node).unwrap_or_default()
    }

    pub fn take_dead_letters(&self) -> Vec<DeadLetter> {
        std::mem::take(&mut self.0.lock().dead_letters)
    }

    /// Its last lines.
    pub fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().log).into()
    }
}

impl Recorded {
    fn admit<T: serde::de::DeserializeOwned>(&mut self, json: &[u8]) -> Result<T, Fault> {
        self.bytes += json.len();
        if self.bytes > MAX_BYTES {
            let advice = "if a spout never ends, list its rows under `inputs`";
            return Err(Fault::fatal(format!("a test can give {} MiB of output; {advice}", MAX_BYTES >> 20)));
        }
        serde_json::from_slice(json).map_err(|error| Fault::fatal(format!("a row cannot be compared: {error}")))
    }
}

impl DeadLetterOutlet for Recording {
    fn write(&self, letters: &[Vec<u8>]) -> Result<(), Fault> {
        let mut recorded = self.0.lock();
        for letter in letters {
            let letter = recorded.admit(letter)?;
            recorded.dead_letters.push(letter);
        }
        Ok(())
    }
}

impl LogOutlet for Recording {
    fn write(&self, _: Level, component: &str, _: usize, message: &str) {
        let log = &mut self.0.lock().log;
        if log.len() == MAX_LOG_LINES {
            log.pop_front();
        }
        log.push_back(format!("{component}: {message}"));
    }
}

struct Recorder {
    recording: Arc<Recording>,
    node: usize,
    inputs: Vec<TaskInput>,
}

#[async_trait]
impl OperatorFactory for Recorder {
    async fn open(&self, task: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        Ok(Box::new(Self { recording: self.recording.clone(), node: self.node, inputs: task.inputs.clone() }))
    }
}

#[async_trait]
impl Operator for Recorder {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        if let Event::Deliver { tuples, .. } | Event::Tuples(tuples) = call.event {
            let mut recorded = self.recording.0.lock();
            for row in 0..tuples.batch.rows {
                let row =
                    recorded.admit(json::object(&self.inputs[tuples.input].fields, tuples.batch, row).as_bytes())?;
                recorded.rows.entry(self.node).or_default().push(row);
            }
        }
        Ok(Effects::consumed(call.items()))
    }
}
