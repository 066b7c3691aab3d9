//! Streams of bytes between nodes, over core NATS.
//!
//! A writer may be only a window ahead of its reader. Nothing is sent twice: a gap or a silence breaks the tunnel,
//! and its reader gets an error in place of the end.

mod exchange;
mod frame;
mod pump;
#[cfg(test)]
mod tests;

use std::{
    io,
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};

pub(crate) use self::exchange::Exchange;

pub struct Tunnel {
    /// Why it broke. Dropped before the pipe, which is how the pump tells a user that has gone from one that has
    /// only finished writing.
    breakage: Arc<OnceLock<String>>,
    pipe: DuplexStream,
}

impl Tunnel {
    /// Both ends of one that stays on this node.
    fn pair() -> (Self, Self) {
        let (near, far) = tokio::io::duplex(pump::WINDOW_BYTES);
        (Self { breakage: Arc::default(), pipe: near }, Self { breakage: Arc::default(), pipe: far })
    }

    fn check(&self) -> io::Result<()> {
        self.breakage.get().map_or(Ok(()), |reason| Err(io::Error::new(io::ErrorKind::ConnectionReset, &**reason)))
    }
}

impl AsyncRead for Tunnel {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        ready!(Pin::new(&mut self.pipe).poll_read(cx, buffer))?;
        Poll::Ready(if buffer.remaining() == room { self.check() } else { Ok(()) })
    }
}

impl AsyncWrite for Tunnel {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.pipe).poll_write(cx, bytes));
        Poll::Ready(self.check().and(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_shutdown(cx)
    }
}
