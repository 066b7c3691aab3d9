//! The `stdout` sink. One plain thread writes for every task, so lines never mix, and a full pipe
//! holds up neither a worker nor the process's exit.

use std::{
    fs::File,
    io::{self, ErrorKind, IsTerminal, Write},
    os::fd::AsFd,
    sync::Arc,
    thread,
};

use arashi_model::{Call, Effects, Fault, FaultKind, Features, Operator, OperatorFactory, Task};
use async_trait::async_trait;
use tokio::sync::{OnceCell, mpsc, oneshot};

use crate::{
    Authority, Config, Connector,
    format::{Encoder, OutputFormat},
    log_sink::LogSink,
    pipe::patiently,
};

type Writer = mpsc::Sender<(Vec<u8>, oneshot::Sender<io::Result<()>>)>;

static WRITER: OnceCell<Writer> = OnceCell::const_new();

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let format = OutputFormat::configure(config);
    if format.is_array() {
        config.problem(&["format"], "a stream has no end at which to close an array; use `jsonl`, or the `file` sink");
    }
    Some(match config.authority {
        Authority::User => {
            Connector::sink(Some(format), Features::default(), Stdout { format, opened: Arc::default() })
        }
        Authority::Tenant(_) => Connector::sink(Some(format), Features::default(), LogSink { format }),
    })
}

struct Stdout {
    format: OutputFormat,
    /// Set once some task has written the header.
    opened: Arc<OnceCell<()>>,
}

#[async_trait]
impl OperatorFactory for Stdout {
    async fn open(&self, task: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        let encoder = Encoder::new(self.format, task)?.for_terminal(io::stdout().is_terminal());
        let writer = WRITER.get_or_try_init(async || spawn_writer()).await.map_err(fault)?;
        Ok(Box::new(Printer { encoder, writer, opened: self.opened.clone() }))
    }
}

struct Printer {
    encoder: Encoder,
    writer: &'static Writer,
    opened: Arc<OnceCell<()>>,
}

impl Printer {
    async fn print(&self, lines: Vec<u8>) -> Result<(), Fault> {
        if !lines.is_empty() {
            let (done, written) = oneshot::channel();
            // If the writer has gone, `done` is dropped, and the wait below says so.
            self.writer.send((lines, done)).await.ok();
            written.await.map_err(io::Error::other).flatten().map_err(fault)?;
        }
        Ok(())
    }

    async fn print_header(&self) -> Result<(), Fault> {
        self.opened.get_or_try_init(|| self.print(self.encoder.envelope().opening)).await.copied()
    }
}

#[async_trait]
impl Operator for Printer {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let (lines, effects) = self.encoder.encode(&call);
        self.print_header().await?;
        self.print(lines).await.map(|()| effects)
    }

    async fn flush(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.print_header().await.map(|()| None)
    }
}

fn spawn_writer() -> io::Result<Writer> {
    // Past the standard library's buffer, which would keep bytes back and hide how many were written.
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (writer, mut requests): (Writer, _) = mpsc::channel(1);
    thread::Builder::new().name("stdout-writer".into()).spawn(move || {
        while let Some((lines, done)) = requests.blocking_recv() {
            done.send(write_all(&stdout, &lines)).ok();
        }
    })?;
    Ok(writer)
}

fn write_all(mut stdout: &File, mut lines: &[u8]) -> io::Result<()> {
    while !lines.is_empty() {
        match patiently(|| stdout.write(lines))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => lines = &lines[written..],
        }
    }
    Ok(())
}

/// Half of a write cannot be taken back here, so even a full disk is not worth another try.
fn fault(error: io::Error) -> Fault {
    match error.kind() {
        ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => Fault::new(FaultKind::Closed, "stdout was closed"),
        _ => Fault::fatal(format!("cannot write to stdout: {error}")),
    }
}
