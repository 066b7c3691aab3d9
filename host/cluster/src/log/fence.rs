//! A record of who leads a log. Queries wait for a write to it, and so never for a large commit.

use std::{
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    time::Duration,
};

use arashi_model::Fault;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::entry::damaged;
use crate::{
    Swapped,
    vault::{
        records::{MOURNING, Records},
        stream::Patience,
    },
};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Claim {
    generation: u64,
    /// It grows with each leader, even within a generation.
    pub term: u64,
    /// The log has had this entry. So one that is cut short, or is gone, is not taken for a shorter or a new one.
    pub reached: u64,
    is_destroyed: bool,
}

#[derive(Clone)]
pub struct Claims {
    pub records: Records,
    pub key: String,
}

impl Claims {
    /// With its revision.
    pub async fn get(&self) -> Result<(Claim, Option<u64>), Fault> {
        let Some(entry) = self.records.get(&self.key).await? else { return Ok(Default::default()) };
        let claim = postcard::from_bytes(&entry.value).map_err(|_| damaged("the record of its leader is corrupt"))?;
        Ok((claim, Some(entry.revision)))
    }

    /// None if a later generation has led, or the log has been destroyed.
    pub async fn take(&self, generation: u64, reached: u64) -> Result<Option<Fence>, Fault> {
        let taken = self.change(|old| {
            let new = Claim { generation, term: old.term + 1, reached: reached.max(old.reached), is_destroyed: false };
            (generation >= old.generation && !old.is_destroyed).then_some(new)
        });
        Ok(taken.await?.map(|(claim, revision)| {
            let round = Mutex::new(Round { number: 0, revision, outcome: Ok(true) });
            Fence { claims: self.clone(), claim, begun: AtomicU64::new(0), round }
        }))
    }

    pub async fn destroy(&self) -> Result<(), Fault> {
        self.change(|old| Some(Claim { term: old.term + 1, is_destroyed: true, ..old })).await.map(drop)
    }

    async fn change(&self, change: impl Fn(Claim) -> Option<Claim>) -> Result<Option<(Claim, u64)>, Fault> {
        let mut patience = Patience::default();
        loop {
            let (old, revision) = self.get().await?;
            let Some(new) = change(old) else { return Ok(None) };
            match self.swap(revision, new).await? {
                Swapped::Done(revision) => return Ok(Some((new, revision))),
                Swapped::Conflict if patience.wait().await => {}
                Swapped::Conflict => return Err(contested()),
            }
        }
    }

    async fn swap(&self, revision: Option<u64>, claim: Claim) -> Result<Swapped, Fault> {
        let lifetime: Option<Duration> = claim.is_destroyed.then_some(MOURNING);
        let value = postcard::to_stdvec(&claim).expect("it is plain data");
        self.records.swap(&self.key, revision, Some(&value), lifetime).await
    }
}

/// One leader's claim.
pub struct Fence {
    claims: Claims,
    pub claim: Claim,
    begun: AtomicU64,
    round: Mutex<Round>,
}

/// The last confirmation that ended.
struct Round {
    number: u64,
    revision: u64,
    outcome: Result<bool, Fault>,
}

impl Fence {
    /// Whether no other leader had begun when this was called. Callers share any round that begins after they came.
    pub async fn confirm(&self, reached: &AtomicU64) -> Result<bool, Fault> {
        let begun = self.begun.load(SeqCst);
        let round = &mut *self.round.lock().await;
        if round.number <= begun && round.outcome != Ok(false) {
            let number = self.begun.fetch_add(1, SeqCst) + 1;
            let claim = Claim { reached: reached.load(SeqCst).max(self.claim.reached), ..self.claim };
            round.outcome = self.rewrite(&mut round.revision, claim).await;
            round.number = number;
        }
        round.outcome.clone()
    }

    async fn rewrite(&self, revision: &mut u64, claim: Claim) -> Result<bool, Fault> {
        let mut patience = Patience::default();
        loop {
            if let Swapped::Done(new) = self.claims.swap(Some(*revision), claim).await? {
                *revision = new;
                return Ok(true);
            }
            // A round that was given up may have landed since.
            match self.claims.get().await? {
                (found, _) if found.term > claim.term => return Ok(false),
                (found, Some(new)) if found.term == claim.term && new > *revision => *revision = new,
                _ if patience.wait().await => {}
                _ => return Err(contested()),
            }
        }
    }
}

fn contested() -> Fault {
    Fault::unavailable("NATS has not settled which node runs the topology")
}
