//! A transport that delays and repeats frames, and in a storm also loses them and lets them overtake.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use arashi_engine::Transport;
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use crate::world::World;

pub struct Network {
    world: Arc<World>,
    max_frame_bytes: usize,
    /// One frame in this many is lost, and one is overtaken.
    storm_odds: u64,
    /// By member. What is sent to one before it listens is lost.
    inboxes: Mutex<Vec<Option<mpsc::UnboundedSender<Vec<u8>>>>>,
    is_down: AtomicBool,
}

struct Port {
    network: Arc<Network>,
    /// By member: each frame with the time at which it arrives.
    wires: Vec<mpsc::UnboundedSender<(Instant, Vec<u8>)>>,
    /// Wires differ, so that news by way of a third member can come first.
    longest_delays: Vec<u64>,
    inbox: mpsc::UnboundedReceiver<Vec<u8>>,
}

impl Network {
    pub fn new(world: Arc<World>, members: usize, is_stormy: bool) -> Arc<Self> {
        Arc::new(Self {
            max_frame_bytes: [200, 1 << 20][world.below(2) as usize],
            storm_odds: if is_stormy { 20 << world.below(6) } else { u64::MAX },
            inboxes: Mutex::new(vec![None; members]),
            is_down: AtomicBool::new(false),
            world,
        })
    }

    pub fn connect(self: &Arc<Self>, member: usize) -> Box<dyn Transport> {
        let ((sender, inbox), members) = (mpsc::unbounded_channel(), self.inboxes.lock().len());
        self.inboxes.lock()[member] = Some(sender);
        let wires = (0..members).map(|to| self.wire(to)).collect();
        let longest_delays = (0..members).map(|_| [1, 3, 40][self.world.below(3) as usize]).collect();
        Box::new(Port { network: self.clone(), wires, longest_delays, inbox })
    }

    pub fn cut(&self) {
        self.is_down.store(true, Relaxed);
    }

    fn wire(self: &Arc<Self>, to: usize) -> mpsc::UnboundedSender<(Instant, Vec<u8>)> {
        let (network, (wire, mut frames)) = (self.clone(), mpsc::unbounded_channel());
        tokio::spawn(async move {
            while let Some((arrival, frame)) = frames.recv().await {
                sleep_until(arrival).await;
                network.carry(to, frame);
            }
        });
        wire
    }

    fn carry(self: &Arc<Self>, to: usize, frame: Vec<u8>) {
        let is_overtaken = self.world.one_in(self.storm_odds);
        if !is_overtaken && !self.world.one_in(self.storm_odds) {
            self.deliver(to, frame.clone());
        }
        if is_overtaken || self.world.one_in(20) {
            let (network, delay) = (self.clone(), Duration::from_millis(self.world.below(50)));
            tokio::spawn(async move {
                sleep(delay).await;
                network.deliver(to, frame);
            });
        }
    }

    fn deliver(&self, to: usize, frame: Vec<u8>) {
        if let Some(inbox) = self.inboxes.lock()[to].as_ref().filter(|_| !self.is_down.load(Relaxed)) {
            inbox.send(frame).ok();
        }
    }
}

#[async_trait]
impl Transport for Port {
    fn max_frame_bytes(&self) -> usize {
        self.network.max_frame_bytes
    }

    async fn send(&mut self, member: usize, frame: Vec<u8>) {
        assert!(frame.len() <= self.max_frame_bytes(), "a frame of {} bytes is too large", frame.len());
        let delay = Duration::from_millis(self.network.world.below(self.longest_delays[member]));
        self.wires[member].send((Instant::now() + delay, frame)).ok();
    }

    async fn receive(&mut self) -> Vec<u8> {
        self.inbox.recv().await.expect("the network keeps a sender")
    }
}
