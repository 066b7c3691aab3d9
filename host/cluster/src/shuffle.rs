//! The engine's frames on core NATS, apart from the connection that leases and calls depend on.

use std::time::Duration;

use arashi_engine::Transport;
use arashi_model::Fault;
use async_nats::{Client, Subject, Subscriber, connection::State};
use async_trait::async_trait;
use futures_util::StreamExt;
use tokio::time::timeout;

use crate::Nats;

/// Larger frames gain nothing, and hold up other runs.
const MAX_FRAME_BYTES: usize = 256 << 10;
const SEND_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Shuffle {
    client: Client,
    members: Vec<Subject>,
    arrivals: Subscriber,
}

impl Shuffle {
    pub async fn open(nats: &Nats, run: u64, members: usize, me: usize) -> Result<Self, Fault> {
        let address = |member| Subject::from(nats.subject(&format!("run.{run:x}.{member}")));
        let client = nats.data().clone();
        let arrivals = client.subscribe(address(me)).await;
        let arrivals = arrivals.map_err(|error| Fault::unavailable(format!("cannot subscribe in NATS: {error}")))?;
        Ok(Self { client, members: (0..members).map(address).collect(), arrivals })
    }
}

#[async_trait]
impl Transport for Shuffle {
    fn max_frame_bytes(&self) -> usize {
        self.client.max_payload().min(MAX_FRAME_BYTES)
    }

    async fn send(&mut self, member: usize, frame: Vec<u8>) {
        // The client's queue fills while it is disconnected. The engine notices the gap, but not if it waits here.
        if self.client.connection_state() == State::Connected {
            let sending = self.client.publish(self.members[member].clone(), frame.into());
            let _ = timeout(SEND_TIME, sending).await;
        }
    }

    async fn receive(&mut self) -> Vec<u8> {
        match self.arrivals.next().await {
            Some(message) => message.payload.into(),
            None => std::future::pending().await,
        }
    }
}
