//! The listings of all topologies, as this node's mirror of the vault has them.

use std::{collections::BTreeMap, sync::Arc};

use arashi_cluster::NodeId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    ApiError,
    cluster::Mirror,
    tenants::Tenant,
    topologies::{
        claims::{Claim, Claims},
        saved::Record,
    },
};

const PREFIX: &str = "topologies";

/// A tenant's id, and the name of one of its topologies.
pub(super) type Key = (u64, String);

/// It changes only by compare-and-set, so a node that has lost a topology cannot touch its record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Listing {
    /// That of the vault's entry. Zero if there is none yet.
    #[serde(skip)]
    pub version: u64,
    pub tenant: String,
    pub tenant_id: u64,
    pub name: String,
    /// Names its commit log. It is random for each life of the name.
    pub log: u64,
    pub owner: NodeId,
    /// Grows each time that a node takes it up, and fences the commit log.
    pub generation: u64,
    /// The other nodes of its latest run.
    pub followers: Vec<String>,
    pub record: Record,
    /// The blob of each revision.
    pub blobs: BTreeMap<u64, String>,
    /// What a change that is under way needs.
    pub reserved: Option<Claim>,
    /// Nobody sees it until its restore is complete.
    pub is_restoring: bool,
}

#[derive(Default)]
pub(super) struct Listings {
    /// They have every change to the vault up to here.
    pub position: u64,
    pub by_key: BTreeMap<Key, Arc<Listing>>,
}

pub struct Directory {
    mirror: Mirror,
    parsed: Mutex<Arc<Listings>>,
}

impl Listing {
    pub(super) fn key(&self) -> Key {
        (self.tenant_id, self.name.clone())
    }

    pub(super) fn path(&self) -> String {
        format!("{PREFIX}/{:x}/{}", self.tenant_id, self.name)
    }

    pub fn exists(&self) -> bool {
        self.record.exists() && !self.is_restoring
    }

    /// Whether the same node holds both, by the same right.
    pub(super) fn is_same_tenure(&self, other: &Self) -> bool {
        (self.log, self.generation, &self.owner) == (other.log, other.generation, &other.owner)
    }

    pub(super) fn nodes(&self) -> Vec<String> {
        [&self.owner.name].into_iter().chain(&self.followers).cloned().collect()
    }

    fn claim(&self) -> Option<Claim> {
        // A takeover clears what was reserved, and the switch may turn out to have happened.
        let next = self.record.next.as_ref().and_then(|next| self.record.revisions.get(&next.revision));
        let claims = [Claim::of(&self.record), self.reserved.clone(), next.map(Claim::alive)];
        claims.into_iter().flatten().reduce(|one, other| one.or(&other))
    }
}

impl Directory {
    pub(super) fn new(mirror: Mirror) -> Self {
        Self { mirror, parsed: Mutex::default() }
    }

    pub(super) fn all(&self) -> Arc<Listings> {
        let mut parsed = self.parsed.lock();
        let position = *self.mirror.subscribe().borrow();
        if position != parsed.position {
            let known = BTreeMap::from_iter(parsed.by_key.values().map(|listing| (listing.version, listing)));
            let listings = self.mirror.list(PREFIX).into_iter().filter_map(|entry| {
                known.get(&entry.revision).map(|listing| Arc::clone(listing)).or_else(|| {
                    let read = serde_json::from_slice(&entry.value);
                    let read = read.inspect_err(|error| tracing::error!("`{}` cannot be read: {error}", entry.key));
                    Some(Arc::new(Listing { version: entry.revision, ..read.ok()? }))
                })
            });
            let by_key = listings.map(|listing| (listing.key(), listing)).collect();
            *parsed = Arc::new(Listings { position, by_key });
        }
        parsed.clone()
    }

    /// It may not exist yet, or any longer.
    pub fn get(&self, tenant: &Tenant, name: &str) -> Option<Arc<Listing>> {
        self.all().by_key.get(&(tenant.id(), name.to_owned())).cloned()
    }

    pub fn of(&self, tenant: &Tenant) -> Vec<Arc<Listing>> {
        let all = self.all();
        let from_first = all.by_key.range((tenant.id(), String::new())..).map(|(_, listing)| listing);
        from_first.take_while(|listing| listing.tenant_id == tenant.id()).cloned().collect()
    }

    pub fn usage(&self, tenant: &Tenant) -> (u64, u64) {
        let mut claims = Claims::default();
        self.of(tenant).iter().for_each(|listing| claims.set(&listing.name, listing.claim()));
        claims.usage()
    }

    /// Against what the topology has, and all that the others have or have reserved.
    pub fn check_claim(&self, tenant: &Tenant, topology: &str, claim: &Claim) -> Result<(), ApiError> {
        let (own, others): (Vec<_>, Vec<_>) = self.of(tenant).into_iter().partition(|it| it.name == topology);
        let mut claims = Claims::default();
        own.iter().for_each(|listing| claims.set(topology, Claim::of(&listing.record)));
        others.iter().for_each(|listing| claims.set(&listing.name, listing.claim()));
        claims.check(topology, claim, &tenant.quotas())
    }
}
