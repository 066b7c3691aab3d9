//! All of a node's tunnels, on one subscription.
//!
//! A frame goes to `node.NAME.INCARNATION.TUNNEL`, with the sender's own such subject to reply to. So a node that has
//! gone is noticed at the next frame, when NATS replies that nobody listens.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arashi_model::Fault;
use async_nats::{Client, Message, StatusCode, Subject, Subscriber};
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::mpsc};

use super::{
    Tunnel,
    frame::{Frame, HEADER_BYTES, Stage},
    pump::{Pump, Wire},
};
use crate::{Nats, NodeId};

/// Beyond this many, other nodes' dials are refused.
const MAX_TUNNELS: usize = 8192;
const QUEUED_FRAMES: usize = 32;

type Service = Arc<dyn Fn(Tunnel) + Send + Sync>;

pub(crate) struct Exchange {
    nats: Nats,
    me: NodeId,
    patience: Duration,
    /// Not the caller's, which may be busy with plugins when a beat is due.
    runtime: Handle,
    tunnels: Mutex<HashMap<String, mpsc::Sender<Frame>>>,
    services: Mutex<HashMap<String, Service>>,
}

/// One tunnel's way out, and its place in the table.
struct Line {
    exchange: Arc<Exchange>,
    id: String,
    here: Subject,
    there: Subject,
}

impl Exchange {
    pub async fn open(nats: Nats, me: NodeId, patience: Duration) -> Result<Arc<Self>, Fault> {
        let arrivals = nats.control().subscribe(address(&nats, &me, "*")).await;
        let arrivals = arrivals.map_err(|error| Fault::unavailable(format!("cannot subscribe in NATS: {error}")))?;
        let (runtime, tunnels, services) = (Handle::current(), Mutex::default(), Mutex::default());
        let exchange = Arc::new(Self { nats, me, patience, runtime, tunnels, services });
        tokio::spawn(exchange.clone().sort(arrivals));
        Ok(exchange)
    }

    pub fn listen<F>(&self, service: &str, attend: impl Fn(Tunnel) -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let runtime = self.runtime.clone();
        self.services.lock().insert(service.to_owned(), Arc::new(move |tunnel| drop(runtime.spawn(attend(tunnel)))));
    }

    pub fn dial(self: &Arc<Self>, node: &NodeId, service: &str) -> Tunnel {
        if *node == self.me {
            let (near, far) = Tunnel::pair();
            match self.service(service) {
                Ok(attend) => attend(far),
                Err(reason) => drop(near.breakage.set(reason)),
            }
            return near;
        }
        let id = self.client().new_inbox().rsplit('.').next().unwrap_or_default().to_owned();
        let (pump, tunnel) = self.connect(address(&self.nats, node, &id), id);
        let service = service.to_owned();
        self.runtime.spawn(async move { pump.dial(&service).await });
        tunnel
    }

    fn client(&self) -> &Client {
        self.nats.control()
    }

    fn service(&self, name: &str) -> Result<Service, String> {
        self.services.lock().get(name).cloned().ok_or_else(|| format!("it does not serve `{name}` yet"))
    }

    fn connect(self: &Arc<Self>, there: Subject, id: String) -> (Pump<Line>, Tunnel) {
        let (sender, arrivals) = mpsc::channel(QUEUED_FRAMES);
        self.tunnels.lock().insert(id.clone(), sender);
        let line = Line { exchange: self.clone(), here: address(&self.nats, &self.me, &id), id, there };
        Pump::new(line, arrivals, self.patience)
    }

    async fn sort(self: Arc<Self>, mut arrivals: Subscriber) {
        while let Some(Message { subject, reply, payload, status, .. }) = arrivals.next().await {
            let frame = match status {
                Some(StatusCode::NO_RESPONDERS) => Some(Frame::notice(Stage::Broken, "it is not connected to NATS")),
                _ => Frame::decode(payload),
            };
            let (Some(frame), Some((_, id))) = (frame, subject.rsplit_once('.')) else { continue };
            let tunnel = self.tunnels.lock().get(id).cloned();
            match (tunnel, reply) {
                // A pump never waits for its user, so no tunnel holds up the rest.
                (Some(tunnel), _) => drop(tunnel.send(frame).await),
                (None, Some(there)) => self.greet(id, there, &frame),
                (None, None) => {}
            }
        }
        self.tunnels.lock().clear();
    }

    /// Deals with a frame for a tunnel that is not open.
    fn greet(self: &Arc<Self>, id: &str, there: Subject, frame: &Frame) {
        let service = match frame.stage {
            Stage::Closed | Stage::Broken => return,
            Stage::Open | Stage::Ended => Err("it has hung up".to_owned()),
            Stage::Dialing if self.tunnels.lock().len() >= MAX_TUNNELS => Err("it has too many calls open".to_owned()),
            Stage::Dialing => self.service(&frame.text()),
        };
        match service {
            Ok(attend) => {
                let (pump, tunnel) = self.connect(there, id.to_owned());
                self.runtime.spawn(pump.run());
                attend(tunnel);
            }
            Err(reason) => {
                let refusal = self.client().publish(there, Frame::notice(Stage::Broken, &reason).encode());
                // If it cannot go at once, silence says the same.
                tokio::task::unconstrained(refusal).now_or_never();
            }
        }
    }
}

fn address(nats: &Nats, node: &NodeId, tunnel: &str) -> Subject {
    nats.subject(&format!("node.{}.{}.{tunnel}", node.name, node.incarnation)).into()
}

impl Wire for Line {
    fn max_payload_bytes(&self) -> usize {
        self.exchange.client().max_payload().saturating_sub(HEADER_BYTES)
    }

    async fn send(&self, frame: Frame) {
        let _ = self.exchange.client().publish_with_reply(self.there.clone(), self.here.clone(), frame.encode()).await;
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.exchange.tunnels.lock().remove(&self.id);
    }
}
