//! A node's connections to NATS.

mod api;
mod options;
mod provision;
mod stream;

use std::sync::Arc;

use arashi_model::Fault;
use async_nats::{Client, jetstream};
use futures_util::StreamExt;
use tokio::sync::watch;

pub use self::options::{Login, Options};
use self::{
    provision::{BLOBS, LOGS, Provision, RECORDS, check_stamp},
    stream::NatsStream,
};
use crate::{
    Seal, Vault,
    vault::{
        Streams,
        stream::{Patient, Stream, persist},
    },
};

/// NATS's default limit. Larger messages hold up others for longer.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Nats(Arc<Connections>);

struct Connections {
    control: Client,
    data: Client,
    jetstream: jetstream::Context,
    namespace: String,
    replicas: usize,
    warnings: Vec<String>,
    vault: Vault,
    leases: Vault,
    seal: Seal,
}

impl Nats {
    /// Makes the streams of a new cluster. It is `Unavailable` if NATS cannot be reached, or has no leader for long.
    pub async fn connect(options: &Options) -> Result<Self, Fault> {
        options.check()?;
        let (seal, namespace) = (Seal::new(&options.key)?, options.namespace.clone());
        let control = options.connect("control").await?;
        // Neither a lease nor a commit should wait behind tuples.
        let (data, storage, ()) =
            tokio::try_join!(options.connect("data"), options.connect("storage"), options.check_each_server())?;

        let provision = Provision { client: &control, options };
        let (replicas, mut warnings) = persist(|| provision.streams()).await?;
        let stream = |client: &Client, kind| -> Arc<dyn Stream> {
            let (name, prefix) = (provision.name(kind), format!("{namespace}.vault."));
            Arc::new(NatsStream { client: client.clone(), name, prefix })
        };
        let [records, logs, blobs] = [stream(&control, RECORDS), stream(&storage, LOGS), stream(&storage, BLOBS)];
        check_stamp(&Patient(records.clone()), &seal).await?;

        warnings.extend(options.warnings(&control));
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        tracing::info!("every NATS server needs `sync_interval: always`, which a client cannot see");
        // The rest is for headers, and for bytes that do not compress.
        let page_bytes = storage.max_payload().min(control.max_payload()).min(MAX_MESSAGE_BYTES) / 8 * 7;
        let changed = hear(&control, format!("{namespace}.changed.common.>")).await?;
        let vault = Vault::new(Streams { records, logs, blobs }, page_bytes, changed);
        let leases = vault.for_leases(hear(&control, format!("{namespace}.changed.leases.>")).await?);
        let jetstream = jetstream::new(control.clone());
        Ok(Self(Arc::new(Connections { control, data, jetstream, namespace, replicas, warnings, vault, leases, seal })))
    }

    /// For small messages that must not wait.
    pub fn control(&self) -> &Client {
        &self.0.control
    }

    pub fn data(&self) -> &Client {
        &self.0.data
    }

    /// On the control connection.
    pub fn jetstream(&self) -> &jetstream::Context {
        &self.0.jetstream
    }

    /// Within the cluster's namespace. Those under `vault` and `changed` are taken.
    pub fn subject(&self, rest: &str) -> String {
        format!("{}.{rest}", self.0.namespace)
    }

    pub fn stream_name(&self, kind: &str) -> String {
        stream_name(&self.0.namespace, kind)
    }

    /// Of the vault's streams.
    pub fn replicas(&self) -> usize {
        self.0.replicas
    }

    /// What was found unsafe when it connected. They have been logged.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    pub fn vault(&self) -> &Vault {
        &self.0.vault
    }

    pub(crate) fn leases(&self) -> Vault {
        self.0.leases.clone()
    }

    pub fn seal(&self) -> &Seal {
        &self.0.seal
    }
}

fn stream_name(namespace: &str, kind: &str) -> String {
    format!("{namespace}_{kind}")
}

async fn hear(client: &Client, filter: String) -> Result<watch::Receiver<()>, Fault> {
    let messages = client.subscribe(filter).await;
    let mut messages = messages.map_err(|error| Fault::unavailable(format!("cannot subscribe in NATS: {error}")))?;
    let (sender, receiver) = watch::channel(());
    tokio::spawn(async move {
        let forward = async {
            while messages.next().await.is_some() {
                sender.send_replace(());
            }
        };
        tokio::select! {
            () = forward => {}
            () = sender.closed() => {}
        }
    });
    Ok(receiver)
}
