//! Taps on components whose tasks are on several members.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use arashi_model::Fault;
use parking_lot::Mutex;
use tokio::{sync::mpsc, task::JoinHandle};

use super::{LEADER, Notice, Peers};
use crate::{
    run::Run,
    tap::{BACKLOG, MAX_RATE, Taps},
};

impl Run {
    /// The members that run the node share the rate.
    pub fn tap(&self, node: usize, stream: Option<usize>, rate: u32) -> Result<mpsc::Receiver<String>, Fault> {
        let members = BTreeSet::from_iter(&self.wiring.homes[self.wiring.nodes[node].tasks.clone()]).len();
        let ((lines, receiver), rows_per_second) = (mpsc::channel(BACKLOG), rate.min(MAX_RATE) / members as u32);
        self.taps[node].open(stream, rows_per_second, lines.clone())?;
        if let Some(peers) = &self.peers {
            let id = fastrand::u64(..);
            peers.taps.0.lock().insert(id, lines);
            self.tell_others(|| Notice::Tap { id, node, stream, rows_per_second });
        }
        Ok(receiver)
    }
}

/// Where the leader puts the lines that others send, by the id of their tap.
#[derive(Default)]
pub struct RemoteTaps(Mutex<BTreeMap<u64, mpsc::Sender<String>>>);

impl RemoteTaps {
    pub fn pass_on(&self, id: u64, line: String) {
        self.0.lock().get(&id).and_then(|lines| lines.try_send(line).ok());
    }

    pub fn close_unwanted(&self, run: &Run) {
        for (id, _) in self.0.lock().extract_if(.., |_, lines| lines.is_closed()) {
            run.tell_others(|| Notice::Untap { id });
        }
    }
}

/// Send the leader what its taps sample here. Each ends with the run, if it is not closed before.
#[derive(Default)]
pub struct Forwarders(BTreeMap<u64, JoinHandle<()>>);

impl Forwarders {
    pub fn open(&mut self, id: u64, taps: &Taps, stream: Option<usize>, rows_per_second: u32, peers: Arc<Peers>) {
        let (lines, mut sampled) = mpsc::channel(BACKLOG);
        if taps.open(stream, rows_per_second, lines).is_ok() {
            let forward = async move {
                while let Some(line) = sampled.recv().await {
                    peers.tell(LEADER, &Notice::Tapped { id, line });
                }
            };
            self.0.insert(id, tokio::spawn(forward));
        }
    }

    pub fn close(&mut self, id: u64) {
        self.0.remove(&id).inspect(JoinHandle::abort);
    }
}
