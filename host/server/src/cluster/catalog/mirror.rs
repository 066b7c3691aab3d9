//! This node's copy of the vault, in memory.
//!
//! A node serves only from a copy that it brought up to date less than [`TRUSTED_FOR`] ago. So whoever makes a change
//! waits for each node to have it, or else for that long, and after that no node acts as if it had not been made.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use arashi_cluster::{Change, Entry, Nats, Node, Seal, Vault};
use arashi_model::{Fault, FaultKind};
use async_trait::async_trait;
use futures_util::{
    FutureExt,
    future::{BoxFuture, join, join_all},
};
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::ApiError;

const SERVICE: &str = "mirror";
const TRUSTED_FOR: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// Enough for NATS to elect a leader.
const REFRESH_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Mirror(Arc<Inner>);

struct Inner {
    vault: Vault,
    seal: Seal,
    peers: Box<dyn Peers>,
    /// Each with the time when this node first saw its revision.
    entries: RwLock<BTreeMap<String, (Entry, Instant)>>,
    followers: Mutex<Vec<Follower>>,
    is_wanted: Notify,
    latest: watch::Sender<Round>,
    position: watch::Sender<u64>,
}

/// One reading of the vault, which has all that was written before it began.
#[derive(Clone, Copy)]
struct Round {
    began: Instant,
    term: Option<u64>,
}

struct Follower {
    prefix: &'static str,
    follow: Arc<dyn Fn(String) -> BoxFuture<'static, Result<(), ApiError>> + Send + Sync>,
    changed: BTreeSet<String>,
    failing: BTreeSet<String>,
}

/// What a mirror needs of the nodes, its own among them.
#[async_trait]
pub trait Peers: Send + Sync + 'static {
    /// As [`Node::term`].
    fn term(&self) -> Option<u64>;

    fn lease(&self) -> Duration;

    /// Returns once each other node that is up has refreshed its mirror.
    async fn refresh_others(&self);
}

impl Mirror {
    pub async fn start(nats: &Nats, node: &Node) -> Result<Self, ApiError> {
        let mirror = Self::new(nats.vault().clone(), nats.seal().clone(), node.clone()).await?;
        let served = mirror.clone();
        node.serve(SERVICE, move |(): ()| {
            let mirror = served.clone();
            async move { mirror.refresh().await.map_err(|error| Fault::unavailable(error.to_string())) }
        });
        Ok(mirror)
    }

    pub async fn new(vault: Vault, seal: Seal, peers: impl Peers) -> Result<Self, ApiError> {
        let mirror = Self(Arc::new(Inner {
            vault,
            seal,
            peers: Box::new(peers),
            entries: RwLock::default(),
            followers: Mutex::default(),
            is_wanted: Notify::new(),
            latest: watch::Sender::new(Round { began: Instant::now(), term: None }),
            position: watch::Sender::new(0),
        }));
        mirror.0.catch_up().await?;
        tokio::spawn(mirror.0.clone().keep_up());
        Ok(mirror)
    }

    pub fn vault(&self) -> &Vault {
        &self.0.vault
    }

    pub fn seal(&self) -> &Seal {
        &self.0.seal
    }

    pub fn get(&self, key: &str) -> Option<Entry> {
        self.0.entries.read().get(key).map(|(entry, _)| entry.clone())
    }

    /// The entries below a path, in order of key.
    pub fn list(&self, prefix: &str) -> Vec<Entry> {
        let prefix = format!("{}/", prefix.trim_end_matches('/'));
        let entries = self.0.entries.read();
        let below = entries.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
        below.map(|(_, (entry, _))| entry.clone()).collect()
    }

    /// For how long, at least, nobody has written it. No other node's clock has a say in this.
    pub fn age(&self, entry: &Entry) -> Duration {
        let entries = self.0.entries.read();
        let same = entries.get(&entry.key).filter(|(now, _)| now.revision == entry.revision);
        same.map_or(Duration::ZERO, |(_, seen)| self.0.latest.borrow().began.saturating_duration_since(*seen))
    }

    /// It changes once the followers have dealt with a change.
    pub fn subscribe(&self) -> watch::Receiver<u64> {
        self.0.position.subscribe()
    }

    /// Calls `follow` with each NAME that has an entry below `prefix/NAME`, now and whenever one changes, and again
    /// after it fails. A refresh waits for it, so it must not wait for one.
    pub fn attend<F>(&self, prefix: &'static str, follow: impl Fn(String) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<(), ApiError>> + Send + 'static,
    {
        let mut followers = self.0.followers.lock();
        let changed = self.list(prefix).iter().filter_map(|entry| name_below(prefix, &entry.key)).collect();
        let follow = Arc::new(move |name| follow(name).boxed());
        followers.push(Follower { prefix, follow, changed, failing: BTreeSet::new() });
    }

    /// Afterwards it has all that was written before the call. Callers share their readings.
    pub async fn refresh(&self) -> Result<(), ApiError> {
        self.refresh_within(REFRESH_PATIENCE).await
    }

    /// After a write: returns once no node serves from a copy that lacks it.
    pub async fn publish(&self) {
        timeout(TRUSTED_FOR, join(self.refresh(), self.0.peers.refresh_others())).await.ok();
    }

    /// Before a request is served. It waits only if the copy is not recent.
    pub async fn expect_current(&self) -> Result<(), ApiError> {
        let (latest, term) = (*self.0.latest.borrow(), self.0.peers.term().ok_or_else(cut_off)?);
        if latest.term == Some(term) && latest.began.elapsed() < TRUSTED_FOR {
            return Ok(());
        }
        self.refresh_within(self.0.peers.lease().min(REFRESH_PATIENCE)).await
    }

    /// Returns once it has not been able to read the vault for a whole lease.
    pub async fn out_of_touch(&self) {
        let limit = || self.0.latest.borrow().began + self.0.peers.lease().max(TRUSTED_FOR);
        while limit() > Instant::now() {
            sleep_until(limit()).await;
        }
    }

    async fn refresh_within(&self, patience: Duration) -> Result<(), ApiError> {
        let mut rounds = self.0.latest.subscribe();
        let asked = Instant::now();
        self.0.is_wanted.notify_one();
        let refreshed = async { while rounds.changed().await.is_ok() && rounds.borrow().began < asked {} };
        timeout(patience, refreshed).await.map_err(|_| cut_off())
    }
}

impl Inner {
    async fn keep_up(self: Arc<Self>) {
        let (mut hints, mut is_failing) = (self.vault.changed(), false);
        loop {
            tokio::select! {
                () = self.is_wanted.notified() => {}
                Ok(()) = hints.changed() => {}
                () = sleep(POLL_INTERVAL) => {}
            }
            while let Err(fault) = self.catch_up().await {
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::warn!("cannot read the cluster's records: {}", fault.message);
                }
                sleep(RETRY_INTERVAL).await;
            }
            is_failing = false;
        }
    }

    async fn catch_up(&self) -> Result<(), Fault> {
        let (round, after) = (Round { began: Instant::now(), term: self.peers.term() }, *self.position.borrow());
        let (changes, position) = match self.vault.changes(after).await {
            Err(fault) if fault.kind == FaultKind::Fatal && after > 0 => self.read_afresh().await?,
            changes => changes?,
        };
        self.apply(changes);
        let count = self.followers.lock().len();
        for follower in 0..count {
            self.inform(follower).await;
        }
        self.position.send_if_modified(|old| std::mem::replace(old, position) != position);
        self.latest.send_replace(round);
        Ok(())
    }

    /// After a long absence the vault no longer says what was removed, so that is whatever it lacks.
    async fn read_afresh(&self) -> Result<(Vec<Change>, u64), Fault> {
        let (changes, position) = self.vault.changes(0).await?;
        let removal = |key: &String| Change { key: key.clone(), revision: 0, value: None };
        Ok((self.entries.read().keys().map(removal).chain(changes).collect(), position))
    }

    fn apply(&self, changes: Vec<Change>) {
        let (mut followers, mut entries) = (self.followers.lock(), self.entries.write());
        for Change { key, revision, value } in changes {
            followers.iter_mut().for_each(|follower| follower.changed.extend(name_below(follower.prefix, &key)));
            match value {
                Some(value) => entries.insert(key.clone(), (Entry { key, revision, value }, Instant::now())),
                None => entries.remove(&key),
            };
        }
    }

    async fn inform(&self, index: usize) {
        let (prefix, follow, names) = {
            let Follower { prefix, follow, changed, failing } = &mut self.followers.lock()[index];
            (*prefix, follow.clone(), &std::mem::take(changed) | failing)
        };
        for name in names {
            let followed = follow(name.clone()).await;
            let failing = &mut self.followers.lock()[index].failing;
            match followed {
                Ok(()) => drop(failing.remove(&name)),
                Err(_) if failing.contains(&name) => {}
                Err(error) => {
                    tracing::error!("cannot follow a change to {prefix}/{name}, and will keep trying: {error}");
                    failing.insert(name);
                }
            }
        }
    }
}

#[async_trait]
impl Peers for Node {
    fn term(&self) -> Option<u64> {
        self.term()
    }

    fn lease(&self) -> Duration {
        self.lease()
    }

    async fn refresh_others(&self) {
        let others = self.up().into_iter().filter(|member| member.id != *self.id());
        join_all(others.map(|member| async move {
            while !self.is_dead(&member.id) && self.call::<_, ()>(&member.id, SERVICE, &(), TRUSTED_FOR).await.is_err()
            {
                sleep(RETRY_INTERVAL).await;
            }
        }))
        .await;
    }
}

fn name_below(prefix: &str, key: &str) -> Option<String> {
    key.strip_prefix(prefix)?.strip_prefix('/')?.split('/').next().map(str::to_owned)
}

fn cut_off() -> ApiError {
    ApiError::unavailable("this node is out of touch with its cluster's NATS; try again, or try another node")
}
