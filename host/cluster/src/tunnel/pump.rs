//! Turns one end of a tunnel into frames and back.

use std::{
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf},
    sync::mpsc,
    time::{Instant, MissedTickBehavior, interval_at, sleep, timeout},
};

use super::{
    Tunnel,
    frame::{Frame, Stage},
};

/// The most that may be on its way to a reader.
pub(super) const WINDOW_BYTES: usize = 256 << 10;
const PIPE_BYTES: usize = 64 << 10;
const BEAT: Duration = Duration::from_millis(500);

/// Takes frames to the other end, or loses them.
pub(super) trait Wire: Send + Sync + 'static {
    fn max_payload_bytes(&self) -> usize;

    fn send(&self, frame: Frame) -> impl Future<Output = ()> + Send;
}

pub(super) struct Pump<W> {
    wire: W,
    arrivals: mpsc::Receiver<Frame>,
    /// How long the other end may be silent.
    patience: Duration,
    from_user: ReadHalf<DuplexStream>,
    to_user: WriteHalf<DuplexStream>,
    /// It lives as long as the user's [`Tunnel`].
    breakage: Weak<OnceLock<String>>,
    ours: Progress,
    theirs: Progress,
    /// What has arrived, and the user has no room for yet.
    backlog: BytesMut,
}

#[derive(Clone, Copy)]
struct Progress {
    stage: Stage,
    sent: u64,
    taken: u64,
}

impl<W: Wire> Pump<W> {
    pub fn new(wire: W, arrivals: mpsc::Receiver<Frame>, patience: Duration) -> (Self, Tunnel) {
        let (pipe, far_end) = io::duplex(PIPE_BYTES);
        let tunnel = Tunnel { breakage: Arc::default(), pipe };
        let (breakage, (from_user, to_user)) = (Arc::downgrade(&tunnel.breakage), io::split(far_end));
        let (start, backlog) = (Progress { stage: Stage::Open, sent: 0, taken: 0 }, BytesMut::new());
        (Self { wire, arrivals, patience, from_user, to_user, breakage, ours: start, theirs: start, backlog }, tunnel)
    }

    pub async fn dial(self, service: &str) {
        // If it cannot go, the silence that follows ends the tunnel.
        let _ = timeout(self.patience, self.wire.send(Frame::notice(Stage::Dialing, service))).await;
        self.run().await;
    }

    pub async fn run(mut self) {
        let Err(reason) = self.exchange().await else { return };
        if let Some(breakage) = self.breakage.upgrade() {
            breakage.get_or_init(|| reason.clone());
        }
        drop((self.from_user, self.to_user, self.arrivals));
        if self.theirs.stage != Stage::Broken {
            let _ = timeout(BEAT, self.wire.send(Frame::notice(Stage::Broken, &reason))).await;
        }
    }

    async fn exchange(&mut self) -> Result<(), String> {
        let mut beats = interval_at(Instant::now() + BEAT, BEAT);
        // Silence is counted in beats, so that a pause of our own is not blamed on the other end.
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut silence, mut reported) = (Duration::ZERO, 0);
        while self.theirs.stage != Stage::Closed {
            if self.ours.stage == Stage::Ended && self.breakage.strong_count() == 0 {
                self.ours.stage = Stage::Closed;
                return self.send(Bytes::new()).await;
            }
            if self.theirs.stage == Stage::Ended && self.backlog.is_empty() {
                let _ = self.to_user.shutdown().await;
            }
            let credit = WINDOW_BYTES - (self.ours.sent - self.theirs.taken) as usize;
            let room = credit.min(PIPE_BYTES).min(self.wire.max_payload_bytes());
            let mut payload = Vec::new();
            tokio::select! {
                arrival = self.arrivals.recv() => {
                    silence = Duration::ZERO;
                    self.receive(arrival.ok_or("this node has left the cluster")?)?;
                    continue;
                }
                written = self.to_user.write(&self.backlog), if !self.backlog.is_empty() => {
                    // With no reader the rest is thrown away, while what that user wrote still goes out.
                    self.ours.taken += self.backlog.split_to(written.unwrap_or(self.backlog.len())).len() as u64;
                    if self.ours.taken - reported < WINDOW_BYTES as u64 / 4 {
                        continue;
                    }
                }
                () = read(&mut self.from_user, room, &mut payload), if room > 0 && self.ours.stage == Stage::Open => {
                    if payload.is_empty() {
                        self.ours.stage = Stage::Ended;
                    }
                }
                _ = beats.tick() => {
                    silence += BEAT;
                    if silence > self.patience {
                        return Err("it does not answer".into());
                    }
                }
            }
            reported = self.ours.taken;
            self.send(payload.into()).await?;
        }
        self.wind_down().await;
        Ok(())
    }

    fn receive(&mut self, frame: Frame) -> Result<(), String> {
        if frame.stage == Stage::Broken {
            self.theirs.stage = Stage::Broken;
            return Err(frame.text());
        }
        let is_in_order = frame.sent == self.theirs.sent && frame.stage != Stage::Dialing;
        let is_within_credit = self.backlog.len() + frame.payload.len() <= WINDOW_BYTES;
        if !is_in_order || !is_within_credit || frame.taken > self.ours.sent {
            return Err("a message was lost on the way".into());
        }
        self.backlog.extend_from_slice(&frame.payload);
        self.theirs.sent += frame.payload.len() as u64;
        self.theirs.taken = self.theirs.taken.max(frame.taken);
        if frame.stage != Stage::Open {
            self.theirs.stage = frame.stage;
        }
        Ok(())
    }

    async fn send(&mut self, payload: Bytes) -> Result<(), String> {
        let Progress { stage, sent, taken } = self.ours;
        self.ours.sent += payload.len() as u64;
        let sending = self.wire.send(Frame { stage, sent, taken, payload });
        timeout(self.patience, sending).await.map_err(|_| "NATS cannot be reached".into())
    }

    /// An answer may come before its request is all written, and a failed write must not hide it.
    async fn wind_down(&mut self) {
        self.arrivals.close();
        let mut void = io::sink();
        let delivery = async {
            let _ = self.to_user.write_all(&self.backlog).await;
            let _ = self.to_user.shutdown().await;
            sleep(BEAT).await;
        };
        tokio::pin!(delivery);
        tokio::select! {
            () = &mut delivery => {}
            _ = io::copy(&mut self.from_user, &mut void) => delivery.await,
        }
    }
}

/// Leaves `payload` empty at the end of the stream. It loses nothing if it is dropped.
async fn read(pipe: &mut ReadHalf<DuplexStream>, most: usize, payload: &mut Vec<u8>) {
    // One byte first, so that a quiet tunnel holds no buffer.
    let Ok(first) = pipe.read_u8().await else { return };
    payload.reserve_exact(most);
    payload.push(first);
    let _ = pipe.take(most as u64 - 1).read_buf(payload).now_or_never();
}
