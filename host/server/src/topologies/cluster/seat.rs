//! This node's ownership of one topology, for one generation.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use arashi_cluster::{NodeId, ReplicatedStore, Swapped};
use arashi_model::Fault;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};

use super::{
    Site,
    chores::Schedule,
    directory::{Listing, Listings},
    moved,
};
use crate::{
    ApiError,
    topologies::{home::Home, saved::Record},
};

/// A write meets only those of its own that were in doubt.
const WRITE_ATTEMPTS: usize = 4;

pub struct Seat {
    pub site: Arc<Site>,
    pub(super) home: Arc<Home>,
    pub(super) name: String,
    /// As it was last written.
    listing: Mutex<Arc<Listing>>,
    /// A write failed, and may have taken effect.
    is_unsure: AtomicBool,
    is_lost: watch::Sender<bool>,
    /// Those of the revisions, with any that the listing does not have yet.
    pub(super) blobs: Mutex<BTreeMap<u64, String>>,
    pub(super) replica: OnceCell<Arc<ReplicatedStore>>,
    /// Those of its latest run.
    pub(super) followers: Mutex<Vec<NodeId>>,
    pub(super) schedule: Mutex<Schedule>,
}

impl Seat {
    pub(super) fn new(site: Arc<Site>, home: Arc<Home>, listing: Listing) -> Arc<Self> {
        Arc::new(Self {
            name: listing.name.clone(),
            blobs: Mutex::new(listing.blobs.clone()),
            listing: Mutex::new(Arc::new(listing)),
            is_unsure: false.into(),
            is_lost: watch::Sender::new(false),
            replica: OnceCell::new(),
            followers: Mutex::default(),
            schedule: Mutex::default(),
            site,
            home,
        })
    }

    /// Its first write lists it, unless another node has taken the name.
    pub fn unborn(site: Arc<Site>, home: Arc<Home>, name: &str) -> Arc<Self> {
        let listing = Listing {
            version: 0,
            tenant: home.tenant.name().to_owned(),
            tenant_id: home.tenant.id(),
            name: name.to_owned(),
            log: fastrand::u64(..),
            owner: site.node.id().clone(),
            generation: 1,
            followers: Vec::new(),
            record: Record::default(),
            blobs: BTreeMap::new(),
            reserved: None,
            is_restoring: false,
        };
        Self::new(site, home, listing)
    }

    pub fn nodes(&self) -> Vec<String> {
        let followers = self.followers.lock();
        [self.site.node.id()].into_iter().chain(&*followers).map(|node| node.name.clone()).collect()
    }

    /// Nothing more can be written or started from this seat.
    pub fn is_lost(&self) -> bool {
        *self.is_lost.borrow() || self.replica.get().is_some_and(|replica| replica.is_fenced())
    }

    /// Whether a read has met damage in this node's copy of the store, which the next start mends.
    pub fn is_damaged(&self) -> bool {
        self.replica.get().is_some_and(|replica| replica.is_damaged())
    }

    /// Only a new generation can tell whether a switch's commit reached the log.
    pub fn doubt_switch(&self, fault: &Fault) -> ApiError {
        self.lose();
        let name = &self.name;
        ApiError::unavailable(format!("the switch may or may not hold ({fault}); see `arashi status {name}`"))
    }

    pub(super) fn lose(&self) {
        self.is_lost.send_replace(true);
        self.site.bell.notify_one();
    }

    /// Gives up on `work` once the seat is lost.
    pub(super) async fn while_held<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, ApiError> {
        let mut is_lost = self.is_lost.subscribe();
        tokio::select! {
            biased;
            _ = is_lost.wait_for(|is_lost| *is_lost) => Err(moved(&self.name)),
            done = work => Ok(done?),
        }
    }

    pub(super) fn listing(&self) -> Arc<Listing> {
        self.listing.lock().clone()
    }

    pub(super) fn is_unsure(&self) -> bool {
        self.is_unsure.load(SeqCst)
    }

    /// Whether the directory has moved on, and has another tenure or none.
    pub(super) fn is_superseded(&self, listings: &Listings) -> bool {
        let own = self.listing();
        let is_confirmed = listings.by_key.get(&own.key()).is_some_and(|listed| listed.is_same_tenure(&own));
        own.version > 0 && listings.position > own.version && !is_confirmed
    }

    pub(super) async fn write(&self, change: impl FnOnce(&mut Listing)) -> Result<(), ApiError> {
        let mut listing = Listing::clone(&self.listing());
        change(&mut listing);
        let (json, limit) = (serde_json::to_vec(&listing).unwrap_or_default(), self.site.vault.max_value_bytes());
        if json.len() > limit {
            return Err(ApiError::too_large(format!(
                "the names of the plugins and queries in the revisions of `{}` are over a cluster's limit of {} KiB",
                self.name,
                limit >> 10
            )));
        }
        listing.version = self.swap(Some(json)).await?;
        *self.listing.lock() = Arc::new(listing);
        Ok(())
    }

    pub(super) async fn delist(&self) -> Result<(), ApiError> {
        self.swap(None).await.map(drop)
    }

    async fn swap(&self, json: Option<Vec<u8>>) -> Result<u64, ApiError> {
        let (own, vault) = (self.listing(), &self.site.vault);
        let (path, mut expected) = (own.path(), Some(own.version).filter(|version| *version > 0));
        for _ in 0..WRITE_ATTEMPTS {
            if *self.is_lost.borrow() {
                return Err(moved(&self.name));
            }
            self.is_unsure.store(true, SeqCst);
            if let Swapped::Done(version) = vault.swap(&path, expected, json.clone().map(Into::into)).await? {
                self.is_unsure.store(false, SeqCst);
                return Ok(version);
            }
            let is_own = |json: &[u8]| serde_json::from_slice(json).is_ok_and(|it: Listing| it.is_same_tenure(&own));
            match vault.get(&path).await?.filter(|entry| is_own(&entry.value)) {
                Some(entry) => expected = Some(entry.revision),
                None => self.lose(),
            }
        }
        Err(ApiError::unavailable(format!("the record of `{}` cannot be written just now; try again", self.name)))
    }
}
