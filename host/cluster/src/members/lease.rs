//! One node's hold on its name, and its watch on the others'.

use std::{
    num::NonZero,
    sync::Arc,
    thread,
    time::{Duration, SystemTime},
};

use arashi_model::Fault;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{Applicant, Member, NodeId, Presence, register::Register, roll::Record};
use crate::Vault;

const RENEWALS_PER_LEASE: u32 = 5;
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Lease {
    pub id: NodeId,
    pub length: Duration,
    pub register: Register,
    /// What the next renewal writes.
    own: Mutex<Record>,
    standing: Mutex<Standing>,
    is_replaced: watch::Sender<bool>,
    /// Held through a renewal.
    turn: tokio::sync::Mutex<()>,
}

struct Standing {
    term: u64,
    /// When the last good renewal began. No other node can have seen it before then.
    renewed: Instant,
    /// Since when renewals have gone well, so that a silence is the other's fault and not that of NATS.
    witness_since: Instant,
}

impl Lease {
    pub async fn take(vault: Vault, applicant: Applicant) -> Result<Arc<Self>, Fault> {
        let (register, Applicant { name, folder, lease }) = (Register::new(vault), applicant);
        let outlived = outlive_holder(&register, &name, &folder).await?;
        let renewed = Instant::now();
        let claim = |former: Option<&Record>| match former {
            Some(former) if former.is_held_elsewhere(&folder) && Some(former.pulse()) != outlived => Err(taken(&name)),
            _ => Ok(Record { member: newcomer(&name, former), folder: folder.clone(), lease, renewals: 0 }),
        };
        let own = register.edit(&name, claim).await?;
        Ok(Arc::new(Self {
            id: own.member.id.clone(),
            length: lease,
            register,
            own: Mutex::new(own),
            standing: Mutex::new(Standing { term: 0, renewed, witness_since: Instant::now() }),
            is_replaced: watch::Sender::new(false),
            turn: tokio::sync::Mutex::default(),
        }))
    }

    /// Renews it until the node has left, or been replaced.
    pub async fn keep(self: Arc<Self>) {
        let renewals = async {
            let mut has_complained = false;
            while !self.is_over() {
                match self.renew().await {
                    Ok(()) if std::mem::take(&mut has_complained) => tracing::info!("this node's lease is good again"),
                    Err(fault) if !std::mem::replace(&mut has_complained, true) => {
                        tracing::warn!("cannot renew this node's lease: {fault}");
                    }
                    _ => {}
                }
                sleep(interval(self.length)).await;
            }
        };
        tokio::select! {
            () = renewals => {}
            () = self.register.follow() => {}
        }
    }

    pub async fn renew(&self) -> Result<(), Fault> {
        let _turn = self.turn.lock().await;
        let began = Instant::now();
        self.register.edit(&self.id.name, |stored| self.successor(stored)).await?;
        let witness_since = self.standing.lock().renew(began, self.length);
        self.register.read().await?;
        self.register.mark_lapsed(witness_since, began).await
    }

    pub fn term(&self) -> Option<u64> {
        let Standing { term, renewed, .. } = *self.standing.lock();
        (renewed.elapsed() < self.length && !self.is_over()).then_some(term)
    }

    /// The others see it after the next renewal.
    pub fn amend(&self, change: impl FnOnce(&mut Member)) {
        change(&mut self.own.lock().member);
    }

    pub async fn replaced(&self) {
        // The sender is ours, so it outlives the wait.
        let _ = self.is_replaced.subscribe().wait_for(|is_replaced| *is_replaced).await;
    }

    fn is_over(&self) -> bool {
        *self.is_replaced.borrow() || self.own.lock().member.presence == Presence::Left
    }

    fn successor(&self, stored: Option<&Record>) -> Result<Record, Fault> {
        let mut own = self.own.lock();
        if let Some(stored) = stored {
            if stored.member.id != self.id {
                self.is_replaced.send_replace(true);
                return Err(Fault::fatal(format!("another process has joined the cluster as `{}`", self.id)));
            }
            own.member.is_draining = stored.member.is_draining;
        }
        own.renewals += 1;
        Ok(own.clone())
    }
}

impl Standing {
    fn renew(&mut self, began: Instant, lease: Duration) -> Instant {
        let gap = std::mem::replace(&mut self.renewed, began).elapsed();
        self.term += u64::from(gap >= lease);
        if gap >= lease / 2 {
            self.witness_since = Instant::now();
        }
        self.witness_since
    }
}

/// If another folder's node has the name, waits for its lease to pass. Returns the pulse at which it stood still.
async fn outlive_holder(register: &Register, name: &str, folder: &str) -> Result<Option<(u64, u64)>, Fault> {
    let holder = || register.get(name).filter(|record| record.is_held_elsewhere(folder));
    register.read().await?;
    let (Some(first), since) = (holder(), Instant::now()) else { return Ok(None) };
    tracing::info!("waiting {:?} for the lease of the last node called `{name}` to run out", first.lease);
    while since.elapsed() < first.lease {
        sleep(interval(first.lease)).await;
        register.read().await?;
        match holder() {
            None => break,
            Some(record) if record.pulse() != first.pulse() => return Err(taken(name)),
            Some(_) => {}
        }
    }
    Ok(Some(first.pulse()))
}

fn newcomer(name: &str, former: Option<&Record>) -> Member {
    // The time keeps it growing if the name has been removed in between.
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64);
    let incarnation = former.map_or(now, |former| now.max(former.member.id.incarnation + 1));
    Member {
        id: NodeId { name: name.to_owned(), incarnation },
        cores: thread::available_parallelism().map_or(1, NonZero::get),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        presence: Presence::Up,
        is_draining: former.is_some_and(|former| former.member.is_draining),
        is_leaving: false,
        notes: Default::default(),
    }
}

fn interval(lease: Duration) -> Duration {
    LONGEST_INTERVAL.min(lease / RENEWALS_PER_LEASE)
}

fn taken(name: &str) -> Fault {
    Fault::invalid(format!("a running node is called `{name}` already; give this one another --node-name"))
}
