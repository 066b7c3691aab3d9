//! Input that can be read only once, and may keep its reader waiting.
//!
//! A read from a pipe cannot be cancelled, and tokio waits for its blocking threads when it shuts
//! down. So each pipe has a plain thread, which holds up neither a worker nor the process's exit.

use std::{
    io::{self, ErrorKind, Read},
    thread,
    time::Duration,
};

use arashi_model::{Fault, Polled, Resume, Source};
use async_trait::async_trait;
use tokio::sync::mpsc;

use crate::format::{BLOCK_BYTES, Decoder, InputFormat, Progress};

const QUEUED_BLOCKS: usize = 4;

/// An empty block is the end.
type Block = io::Result<Vec<u8>>;

pub struct Pipe {
    blocks: mpsc::Receiver<Block>,
    /// Taken from `blocks` while waiting, and not yet fed.
    arrived: Option<Block>,
    decoder: Decoder,
}

impl Pipe {
    /// Even `open` runs on the thread, because a named pipe waits there for its writer.
    pub fn spawn<R: Read>(
        name: String,
        format: &InputFormat,
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
    ) -> Result<Self, Fault> {
        let (sender, blocks) = mpsc::channel(QUEUED_BLOCKS);
        let read = move || {
            if let Err(error) = open().and_then(|input| pump(input, &sender)) {
                sender.blocking_send(Err(error)).ok();
            }
        };
        let spawned = thread::Builder::new().name("pipe-reader".into()).spawn(read);
        spawned.map_err(|error| Fault::fatal(format!("cannot start a thread to read {name}: {error}")))?;
        Ok(Self { blocks, arrived: None, decoder: Decoder::new(format, name, Progress::default()) })
    }

    fn feed(&mut self) -> io::Result<()> {
        let mut fed_bytes = 0;
        while fed_bytes < BLOCK_BYTES
            && let Some(block) = self.arrived.take().or_else(|| self.blocks.try_recv().ok())
        {
            let block = block?;
            if self.decoder.feed(&block[..], block.len())? == 0 {
                self.decoder.end();
            }
            fed_bytes += block.len();
        }
        Ok(())
    }
}

fn pump(mut input: impl Read, blocks: &mpsc::Sender<Block>) -> io::Result<()> {
    let mut buffer = vec![0; BLOCK_BYTES / 2];
    loop {
        let bytes = patiently(|| input.read(&mut buffer))?;
        if blocks.blocking_send(Ok(buffer[..bytes].to_vec())).is_err() || bytes == 0 {
            return Ok(());
        }
    }
}

/// Waits out a pipe that another process, which shares it, has made non-blocking.
pub fn patiently(mut transfer: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
    loop {
        match transfer() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(Duration::from_millis(2)),
            result => return result,
        }
    }
}

#[async_trait]
impl Source for Pipe {
    fn partitions(&self) -> Vec<String> {
        vec![self.decoder.partition().to_owned()]
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        if self.decoder.is_starved() {
            self.feed().map_err(|error| Fault::fatal(format!("cannot read {}: {error}", self.decoder.partition())))?;
        }
        let (chunk, _) = self.decoder.decode(max_rows, usize::MAX)?;
        let chunks = if chunk.outputs.is_empty() && chunk.rejects.is_empty() { Vec::new() } else { vec![chunk] };
        let resume = match &self.decoder {
            decoder if decoder.is_finished() => Resume::Never,
            decoder if decoder.is_starved() && self.blocks.is_empty() => Resume::WhenReady,
            _ => Resume::Now,
        };
        Ok(Polled { chunks, resume })
    }

    async fn ready(&mut self) {
        if self.arrived.is_none() {
            self.arrived = self.blocks.recv().await;
        }
    }
}
