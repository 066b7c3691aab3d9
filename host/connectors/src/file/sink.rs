//! The `file` sink.
//!
//! Its position is the length of the file at a commit. The engine delivers again all that came after
//! the stored position, so cutting the file back to it leaves each row there exactly once.

use std::sync::Arc;

use arashi_model::{Call, Charge, Effects, Fault, Features, Operator, OperatorFactory, Task};
use async_trait::async_trait;
use parking_lot::Mutex;

use super::{
    Location, blocking,
    output::{Mode, OutputFile},
    rolling::{Limits, RollingSink},
};
use crate::{
    Access, Config, Connector,
    format::{Encoder, OutputFormat},
};

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let path = config.require("path", "output.jsonl").and_then(|path| config.location(&["path"], path, Access::Write));
    let format = OutputFormat::configure(config);
    let mode = config.choice("mode", &[("append", Mode::Append), ("overwrite", Mode::Overwrite)]);
    if let Some(limits) = Limits::configure(config) {
        if mode.is_some() {
            config.problem(&["mode"], "`mode` does not apply to files that roll, as each one is new; remove it");
        }
        return Some(Connector::sink(Some(format), Features::default(), RollingSink::new(path?, format, limits)));
    }
    let sink = FileSink { location: path?, format, mode: mode.unwrap_or(Mode::Append) };
    Some(Connector::sink(Some(format), Features { single_task: true, ..Features::default() }, sink))
}

struct FileSink {
    location: Location,
    format: OutputFormat,
    mode: Mode,
}

#[async_trait]
impl OperatorFactory for FileSink {
    async fn open(&self, task: &Task, position: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        let encoder = Encoder::new(self.format, task)?;
        let (location, mode, log, position) =
            (self.location.clone(), self.mode, task.log.clone(), position.map(Vec::from));
        let envelope = encoder.envelope();
        let file = blocking(move || OutputFile::open(&location, mode, envelope, position.as_deref(), log)).await?;
        Ok(Box::new(Writer {
            encoder,
            file: Arc::new(Mutex::new(file)),
            synced: None,
            charge: Charge::new(task.memory.clone()),
        }))
    }
}

struct Writer {
    encoder: Encoder,
    file: Arc<Mutex<OutputFile>>,
    /// The position, while nothing has been written since it was made durable.
    synced: Option<Vec<u8>>,
    /// For the lines that are being written.
    charge: Charge,
}

#[async_trait]
impl Operator for Writer {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let (lines, effects) = self.encoder.encode(&call);
        if !lines.is_empty() {
            let file = self.file.clone();
            self.synced = None;
            // Never refused: writing is what makes room.
            self.charge.set(lines.capacity());
            let written = blocking(move || file.lock().append(lines)).await;
            self.charge.set(0);
            written?;
        }
        Ok(effects)
    }

    async fn flush(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        if self.synced.is_none() {
            let file = self.file.clone();
            self.synced = Some(blocking(move || file.lock().sync()).await?);
        }
        Ok(self.synced.clone())
    }
}
