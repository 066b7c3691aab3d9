//! The `stdin` spout.

use std::io;

use arashi_model::{Fault, Features, Polled, Positions, Source, SourceFactory, Task};
use async_trait::async_trait;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::{Authority, Config, Connector, format::InputFormat, pipe::Pipe};

/// A process has one standard input. It is lent to one task at a time, so what one left unread is not lost.
static STDIN: Mutex<Option<Pipe>> = Mutex::const_new(None);

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let format = InputFormat::configure(config)?;
    if let Authority::Tenant(_) = config.authority {
        config.problem(&[], "a server has no standard input to read; use the `file` spout, or `arashi run`");
        return None;
    }
    let features = Features { cannot_rewind: true, single_task: true, ..Features::default() };
    Some(Connector::spout(format.fields(), features, Stdin { format }))
}

struct Stdin {
    format: InputFormat,
}

#[async_trait]
impl SourceFactory for Stdin {
    async fn open(&self, _: &Task, _: &Positions) -> Result<Box<dyn Source>, Fault> {
        let taken = |_| Fault::fatal("another spout reads stdin; use one `stdin` spout, and subscribe to it twice");
        let mut stdin = STDIN.try_lock().map_err(taken)?;
        let pipe = match stdin.take() {
            Some(pipe) => pipe,
            None => Pipe::spawn("stdin".into(), &self.format, || Ok(io::stdin()))?,
        };
        Ok(Box::new(Loan(MutexGuard::map(stdin, |stdin| stdin.insert(pipe)))))
    }
}

struct Loan(MappedMutexGuard<'static, Pipe>);

#[async_trait]
impl Source for Loan {
    fn partitions(&self) -> Vec<String> {
        self.0.partitions()
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        self.0.poll(max_rows).await
    }

    async fn ready(&mut self) {
        self.0.ready().await;
    }
}
