//! Moves frames to and from the other members, and notices when one falls silent.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};

use super::{
    LEADER, Notice, Peers, Spread,
    hearing::Hearing,
    link::{Broken, Content, Frame, Link},
    measured::Measurements,
};
use crate::{
    Outcome,
    run::{Condition, OwnConditions, Run},
    worker::Snapshot,
};

const BEAT: Duration = Duration::from_millis(250);
const MEASURE_EVERY: Duration = Duration::from_millis(500);
const FAREWELL_PATIENCE: Duration = Duration::from_millis(200);

/// Credit bounds the rows on a link. Past this much of everything, the spouts wait.
const MAX_BACKLOG_BYTES: usize = 32 << 20;

pub struct Pump {
    spread: Spread,
    run: Arc<Run>,
    peers: Arc<Peers>,
    hearing: Hearing,
    /// These two are by member.
    links: Vec<Link>,
    heard_at: Vec<Instant>,
    next_beat: Instant,
    next_measuring: Instant,
    conditions: OwnConditions,
}

impl Pump {
    /// After this member's tasks are made, and before they run.
    pub fn new(spread: Spread, run: Arc<Run>, peers: Arc<Peers>, snapshots: mpsc::Sender<Snapshot>) -> Self {
        peers.on_assembled();
        Self {
            hearing: Hearing::new(run.clone(), peers.clone(), snapshots),
            links: spread.members.iter().map(|_| Link::new(spread.transport.max_frame_bytes())).collect(),
            heard_at: vec![Instant::now(); spread.members.len()],
            next_beat: Instant::now(),
            next_measuring: Instant::now(),
            conditions: OwnConditions::default(),
            spread,
            run,
            peers,
        }
    }

    pub async fn run(&mut self) -> Outcome {
        let Err(outcome) = self.pump().await;
        outcome
    }

    async fn pump(&mut self) -> Result<Infallible, Outcome> {
        loop {
            if self.next_beat <= Instant::now() {
                self.beat()?;
            }
            self.report();
            let patience = self.spread.patience;
            timeout(patience, self.flush()).await.map_err(|_| self.severed("could send nothing"))?;
            tokio::select! {
                biased;
                frame = self.spread.transport.receive() => self.receive(&frame)?,
                () = self.peers.bell.notified() => {}
                () = sleep_until(self.next_beat) => {}
            }
        }
    }

    fn beat(&mut self) -> Result<(), Outcome> {
        let patience = self.spread.patience;
        self.next_beat = Instant::now() + BEAT.min(patience / 4);
        if let Some(silent) = self.run.seat.others().find(|&member| self.heard_at[member].elapsed() > patience) {
            let silent = &self.spread.members[silent];
            return Err(self.severed(&format!("heard nothing from the node `{silent}` for {patience:?}")));
        }
        self.links.iter_mut().for_each(Link::beat);
        self.peers.taps.close_unwanted(&self.run);
        // Spouts on other members cannot see this one's memory.
        let is_swamped = self.run.environment.memory.is_tight()
            || self.links.iter().any(|link| link.backlog_bytes() > MAX_BACKLOG_BYTES);
        self.run.set(&mut self.conditions, Condition::Swamped, is_swamped);
        Ok(())
    }

    fn report(&mut self) {
        if self.run.seat.leads() {
            return;
        }
        // The last report must come with the final counts.
        if self.next_measuring <= Instant::now() || (self.run.input_is_over() && self.peers.owes_report(&self.run)) {
            self.next_measuring = Instant::now() + MEASURE_EVERY;
            self.run.tell(LEADER, &Notice::Measured(Measurements::of(&self.run)));
        }
        if self.peers.owes_report(&self.run) {
            self.peers.report(&self.run);
        }
    }

    async fn flush(&mut self) {
        for member in self.run.seat.others() {
            self.links[member].queue(self.peers.take_unsent(member));
            while let Some(piece) = self.links[member].next_piece() {
                self.send(member, Content::Piece(piece)).await;
            }
        }
    }

    async fn send(&mut self, member: usize, content: Content) {
        let frame = postcard::to_stdvec(&Frame { from: self.spread.me, content }).expect("frames are plain data");
        self.spread.transport.send(member, frame).await;
    }

    fn receive(&mut self, frame: &[u8]) -> Result<(), Outcome> {
        let frame = postcard::from_bytes(frame).ok().filter(|frame: &Frame| frame.from < self.links.len());
        let Frame { from, content } = frame.ok_or_else(|| self.severed("got a frame that it cannot read"))?;
        let sender = &self.spread.members[from];
        let piece = match content {
            Content::Piece(piece) => piece,
            Content::Farewell(Outcome::Aborted) if from != LEADER => {
                return Err(Outcome::Severed(format!("the node `{sender}` stopped its tasks")));
            }
            Content::Farewell(outcome) => return Err(outcome),
        };
        self.heard_at[from] = Instant::now();
        match self.links[from].receive(piece) {
            Ok(notices) => notices.into_iter().for_each(|notice| self.hearing.hear(from, notice)),
            Err(Broken::Gap) => return Err(self.severed(&format!("missed a frame from the node `{sender}`"))),
            Err(Broken::Garbled) => return Err(self.severed(&format!("cannot read what the node `{sender}` sent"))),
        }
        Ok(())
    }

    fn severed(&self, what: &str) -> Outcome {
        Outcome::Severed(format!("the node `{}` {what}", self.spread.members[self.spread.me]))
    }

    /// Says how this member's share has ended. If that is lost, its silence will do.
    pub async fn take_leave(mut self, outcome: &Outcome) {
        let seat = self.run.seat;
        let farewell = async {
            self.flush().await;
            for member in seat.others().filter(|&member| seat.leads() || member == LEADER) {
                self.send(member, Content::Farewell(outcome.clone())).await;
            }
        };
        timeout(FAREWELL_PATIENCE, farewell).await.ok();
    }
}
