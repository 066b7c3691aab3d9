//! Keeps a topology in the cluster: its record in its listing, its revisions in blobs, and its store in a log.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arashi_cluster::ReplicatedStore;
use arashi_model::{Fault, FaultKind};
use arashi_state::KvStore;
use async_trait::async_trait;
use tokio::time::sleep;

use super::{Seat, Site, directory::Listing, moved};
use crate::{
    ApiError,
    files::blocking,
    topologies::{
        claims::Claim,
        keeper::{Fill, Keeper, unreadable},
        saved::{Record, Revision},
    },
};

/// How often deploys that stand in each other's way step back, and for how long at most the first time.
const RESERVE_ATTEMPTS: u32 = 8;
const RESERVE_PAUSE: Duration = Duration::from_millis(40);

impl Seat {
    /// The store, once this generation has fenced the earlier ones and caught up with their commits.
    pub(super) async fn lead(&self) -> Result<&Arc<ReplicatedStore>, ApiError> {
        let lead = || async {
            let (listing, replica) = (self.listing(), self.open_replica().await?);
            self.while_held(replica.lead(listing.generation)).await.inspect_err(|_| {
                if replica.is_fenced() {
                    self.lose();
                }
            })?;
            Ok(replica)
        };
        self.replica.get_or_try_init(lead).await
    }

    async fn open_replica(&self) -> Result<Arc<ReplicatedStore>, ApiError> {
        let listing = self.listing();
        // This node may be a follower by now, and its copy must be left to that.
        if self.is_lost() {
            return Err(moved(&self.name));
        }
        self.site.parts.end(&listing.key()).await;
        self.site.replicas.open(&self.home.tenant, &listing).await
    }

    /// Of two nodes that each write and then look, at least one sees the other's claim.
    async fn try_reserve(&self, claim: &Claim) -> Result<bool, ApiError> {
        let (site, tenant) = (&self.site, &self.home.tenant);
        site.directory.check_claim(tenant, &self.name, claim)?;
        self.write(|listing| listing.reserved = Some(claim.clone())).await?;
        site.mirror.refresh().await?;
        let has_seen_all = site.directory.all().position >= self.listing().version;
        Ok(has_seen_all && site.directory.check_claim(tenant, &self.name, claim).is_ok())
    }

    pub(super) fn put(&self, listing: &mut Listing, record: &Record) {
        listing.record = record.clone();
        listing.blobs = self.blobs.lock().clone();
        listing.blobs.retain(|number, _| record.revisions.contains_key(number));
        listing.reserved.take_if(|_| record.next.is_none());
    }
}

#[async_trait]
impl Keeper for Seat {
    async fn reserve(&self, claim: &Claim) -> Result<(), ApiError> {
        for attempt in 1..=RESERVE_ATTEMPTS {
            self.site.mirror.refresh().await?;
            if self.try_reserve(claim).await? {
                return Ok(());
            }
            self.write(|listing| listing.reserved = None).await?;
            sleep((RESERVE_PAUSE * attempt).mul_f64(fastrand::f64())).await;
        }
        Err(ApiError::unavailable("other deploys want the same quota or query; try again"))
    }

    async fn write_record(&self, record: &Record) -> Result<(), ApiError> {
        self.write(|listing| {
            self.put(listing, record);
            listing.is_restoring = false;
        })
        .await
    }

    async fn write_revision(&self, number: u64, revision: Revision) -> Result<(), ApiError> {
        // Never the same name twice, so that a former owner cannot write over it.
        let blob = format!("{}/{number}-{:x}", blobs_of(self.listing().log), fastrand::u64(..));
        let json = serde_json::to_vec(&revision).map_err(|error| ApiError::internal(error.to_string()))?;
        self.site.vault.put_blob(&blob, json.into()).await?;
        self.blobs.lock().insert(number, blob);
        Ok(())
    }

    async fn read_revision(&self, number: u64) -> Result<Revision, ApiError> {
        let blob = self.blobs.lock().get(&number).cloned();
        self.site.read_revision(number, &blob.ok_or_else(|| unreadable(number, "it is missing"))?).await
    }

    async fn tidy(&self, record: &Record) -> Result<(), ApiError> {
        let is_spare = |number: &u64, _: &mut String| !record.revisions.contains_key(number);
        let spare: Vec<_> = self.blobs.lock().extract_if(.., is_spare).collect();
        for (_, blob) in spare {
            self.site.vault.remove_blobs(&blob).await?;
        }
        Ok(())
    }

    async fn open_store(&self) -> Result<Arc<KvStore>, ApiError> {
        Ok(self.lead().await?.store())
    }

    async fn confirm(&self) -> Result<(), ApiError> {
        self.while_held(self.lead().await?.confirm()).await
    }

    async fn restore(&self, record: &Record, revisions: BTreeMap<u64, Revision>, fill: Fill) -> Result<(), ApiError> {
        for (number, revision) in revisions {
            self.write_revision(number, revision).await?;
        }
        let (stores, name) = (self.home.tenant.stores.clone(), self.name.clone());
        // Whatever is there is the cache of an earlier topology of this name.
        self.site.parts.end(&self.listing().key()).await;
        self.site.replicas.remove(&self.home.tenant, &name).await?;
        blocking(move || Ok(fill(&stores, &name)?)).await?;
        let adopt = || async {
            let replica = self.open_replica().await?;
            self.while_held(replica.adopt(self.listing().generation)).await.map(|()| replica)
        };
        self.replica.get_or_try_init(adopt).await?;
        self.write(|listing| {
            self.put(listing, record);
            listing.is_restoring = true;
        })
        .await
    }

    async fn reveal(&self) -> Result<(), ApiError> {
        self.write(|listing| listing.is_restoring = false).await?;
        self.site.announce().await;
        Ok(())
    }

    async fn clear_away(&self, _: &Record) -> Result<(), ApiError> {
        // Its new owner sees to it, as does this node if a write that was in doubt has listed it.
        if self.listing().version == 0 || self.is_lost() {
            return Ok(());
        }
        // This proves that no other node has taken it over, and binds any that does to go on with the removal.
        self.write(|listing| (listing.record, listing.is_restoring) = (Record::default(), false)).await?;
        self.site.destroy(&self.listing()).await?;
        // A failed disk must not keep it listed. The sweep of idle copies tries again, and warns.
        self.site.replicas.remove(&self.home.tenant, &self.name).await.ok();
        self.delist().await
    }
}

impl Site {
    pub(super) async fn read_revision(&self, number: u64, blob: &str) -> Result<Revision, ApiError> {
        let json = self.vault.get_blob(blob).await.map_err(|fault| match fault.kind {
            FaultKind::Unavailable => fault.into(),
            _ => unreadable(number, fault),
        });
        let json = json?.ok_or_else(|| unreadable(number, "it is missing"))?;
        serde_json::from_slice(&json).map_err(|error| unreadable(number, error))
    }

    /// All of it but the listing.
    pub(super) async fn destroy(&self, listing: &Listing) -> Result<(), Fault> {
        self.vault.destroy_log(listing.log).await?;
        self.vault.remove_blobs(&blobs_of(listing.log)).await
    }
}

fn blobs_of(log: u64) -> String {
    format!("revisions/{log:x}")
}
