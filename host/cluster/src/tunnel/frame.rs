//! What crosses a tunnel. Every frame tells all of its sender's state, so any later one exposes a loss.

use bytes::{Buf, BufMut, Bytes, BytesMut};

pub(super) const HEADER_BYTES: usize = 17;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Frame {
    pub stage: Stage,
    /// The bytes that were sent before this frame.
    pub sent: u64,
    /// The bytes that the sender's reader has been given, which is the other side's credit.
    pub taken: u64,
    pub payload: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// The first frame. Its payload is the name of a service.
    Dialing,
    Open,
    /// The sender writes no more, but reads on.
    Ended,
    /// The sender has gone, after all that it had to write.
    Closed,
    /// The payload says why.
    Broken,
}

impl Frame {
    /// One whose payload is not part of the stream.
    pub fn notice(stage: Stage, text: &str) -> Self {
        Self { stage, sent: 0, taken: 0, payload: Bytes::copy_from_slice(text.as_bytes()) }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.payload).into_owned()
    }

    pub fn encode(&self) -> Bytes {
        let mut bytes = BytesMut::with_capacity(HEADER_BYTES + self.payload.len());
        bytes.put_u8(self.stage as u8);
        bytes.put_u64(self.sent);
        bytes.put_u64(self.taken);
        bytes.put_slice(&self.payload);
        bytes.freeze()
    }

    pub fn decode(mut bytes: Bytes) -> Option<Self> {
        let stages = [Stage::Dialing, Stage::Open, Stage::Ended, Stage::Closed, Stage::Broken];
        let stage = *stages.get(usize::from(bytes.try_get_u8().ok()?))?;
        let (sent, taken) = (bytes.try_get_u64().ok()?, bytes.try_get_u64().ok()?);
        Some(Self { stage, sent, taken, payload: bytes })
    }
}
