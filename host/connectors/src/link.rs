//! A connection to a database, whose client library is driven by a task of its own.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use arashi_model::Fault;
use arashi_outbound::{Hosts, Slot};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    task::JoinSet,
};

use crate::login::Login;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The libraries keep a reply whole, however long the server makes it.
const MAX_REPLY_BYTES: usize = 32 << 20;

/// Dropping it closes the connection, whatever is under way.
pub struct Link {
    read_bytes: Arc<AtomicUsize>,
    driver: JoinSet<()>,
    _slot: Slot,
}

pub struct Socket {
    stream: TcpStream,
    read_bytes: Arc<AtomicUsize>,
}

impl Link {
    pub async fn connect(hosts: &Hosts, login: &Login) -> Result<(Self, Socket), Fault> {
        let (stream, _slot) = hosts.connect(&login.host, login.port).await?;
        // What was given up on must not be sent after all, behind the next connection's writes.
        stream.set_zero_linger().ok();
        let read_bytes = Arc::new(AtomicUsize::new(0));
        Ok((Self { read_bytes: read_bytes.clone(), driver: JoinSet::new(), _slot }, Socket { stream, read_bytes }))
    }

    pub fn drive(&mut self, driver: impl Future<Output = ()> + Send + 'static) {
        self.driver.spawn(driver);
    }

    pub fn is_closed(&mut self) -> bool {
        self.driver.try_join_next();
        self.driver.is_empty()
    }

    /// The limit on replies counts from here.
    pub fn begin_call(&self) {
        self.read_bytes.store(0, Relaxed);
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.read_bytes.load(Relaxed) > MAX_REPLY_BYTES {
            return Poll::Ready(Err(io::Error::other(format!("its replies are over {} MiB", MAX_REPLY_BYTES >> 20))));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        self.read_bytes.fetch_add(buffer.filled().len() - before, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

/// Does some work on a database in good time, and names the database in its fault.
pub async fn within<T>(
    limit: Duration,
    server: &str,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late =
        |_| Fault::unavailable(format!("no answer within the `timeout` of {}", humantime::format_duration(limit)));
    let result = tokio::time::timeout(limit, work).await.map_err(late).flatten();
    result.map_err(|fault| Fault::new(fault.kind, format!("{server}: {fault}")))
}
