//! The `stdout` sink on a server, whose own output is not a tenant's to write to or to wait on.
//! Each row is a line of the topology's log, within the log's limits.

use std::sync::Arc;

use arashi_model::{Call, Effects, Fault, Level, Log, Operator, OperatorFactory, Task};
use async_trait::async_trait;

use crate::format::{Encoder, OutputFormat};

pub struct LogSink {
    pub format: OutputFormat,
}

#[async_trait]
impl OperatorFactory for LogSink {
    async fn open(&self, task: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        Ok(Box::new(Logger { encoder: Encoder::new(self.format, task)?, log: task.log.clone(), task: task.index }))
    }
}

struct Logger {
    encoder: Encoder,
    log: Arc<Log>,
    task: usize,
}

#[async_trait]
impl Operator for Logger {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let (lines, effects) = self.encoder.encode(&call);
        String::from_utf8_lossy(&lines).lines().for_each(|line| self.log.write(Level::Info, self.task, line));
        Ok(effects)
    }
}
