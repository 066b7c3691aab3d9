//! One tenant's components in a cluster's vault. Its shelf on each node is then only a cache.
//!
//! Each upload is a record and a blob of its own, so that none can meet the removal of an earlier one. Whoever is about
//! to use a component rewrites its record, which defeats the compare-and-set of a node that found it unused.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use arashi_cluster::{Entry, Swapped};
use arashi_model::FaultKind;
use arashi_state::{StorageBudget, StorageCharge};
use axum::body::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::shelf::KEPT_UNUSED;
use crate::{
    ApiError,
    api::Component,
    cluster::{Conflicts, Mirror},
};

/// A node rewrites a record at most this often.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(60);

pub struct Depot {
    mirror: Mirror,
    prefix: String,
    charge: Mutex<StorageCharge>,
    /// By key.
    renewed: Mutex<HashMap<String, Instant>>,
}

struct Upload {
    /// Its key is the blob's name too.
    entry: Entry,
    hash: String,
    /// None while the blob is being written or removed.
    bytes: Option<u64>,
}

impl Depot {
    pub fn new(mirror: Mirror, tenant_path: &str, budget: Arc<StorageBudget>) -> Self {
        let (prefix, charge) = (format!("{tenant_path}/components"), Mutex::new(StorageCharge::new(budget)));
        let depot = Self { mirror, prefix, charge, renewed: Mutex::default() };
        depot.recount();
        depot
    }

    pub fn list(&self) -> Vec<Component> {
        let whole = self.uploads(&self.prefix).filter_map(|upload| Some((upload.hash, upload.bytes?)));
        BTreeMap::from_iter(whole).into_iter().map(|(hash, bytes)| Component { hash, bytes }).collect()
    }

    /// Charges the tenant for what the mirror has.
    pub fn recount(&self) {
        self.charge.lock().set(self.list().iter().map(|component| component.bytes).sum());
    }

    pub fn charged_bytes(&self) -> u64 {
        self.charge.lock().bytes()
    }

    /// If there is one, no node removes it for [`KEPT_UNUSED`].
    pub async fn find(&self, hash: &str) -> Result<Option<Component>, ApiError> {
        let mut conflicts = Conflicts::default();
        if self.whole(hash).is_none() {
            self.mirror.refresh().await?;
        }
        while let Some(Upload { entry, hash, bytes }) = self.whole(hash) {
            if self.renew(entry).await? {
                return Ok(bytes.map(|bytes| Component { hash, bytes }));
            }
            conflicts.back_off().await?;
            self.mirror.refresh().await?;
        }
        Ok(None)
    }

    /// One whose blob is lost or damaged is withdrawn, so that it is uploaded again.
    pub async fn fetch(&self, hash: &str) -> Result<Option<Bytes>, ApiError> {
        let Some(Upload { entry, .. }) = self.whole(hash) else { return Ok(None) };
        let flaw = match self.mirror.vault().get_blob(&entry.key).await {
            Ok(Some(content)) => return Ok(Some(content)),
            Ok(None) => "it is missing".to_owned(),
            Err(fault) if fault.kind == FaultKind::Fatal => fault.message,
            Err(fault) => return Err(fault.into()),
        };
        tracing::error!("the cluster has lost {}: {flaw}", entry.key);
        // Finding it has most likely rewritten its record.
        if let Some(entry) = self.mirror.vault().get(&entry.key).await? {
            self.write(&entry.key, Some(entry.revision), None).await?;
        }
        self.mirror.publish().await;
        Ok(None)
    }

    pub async fn add(&self, hash: &str, content: Bytes) -> Result<(), ApiError> {
        let nonce = getrandom::u64().map_err(|error| ApiError::internal(format!("there is no randomness: {error}")))?;
        let (key, bytes) = (format!("{}/{hash}/{nonce:016x}", self.prefix), content.len() as u64);
        // The record comes first, so that the blob is found and removed if this goes no further.
        let begun = self.write(&key, None, None).await?;
        self.mirror.vault().put_blob(&key, content).await?;
        let too_slow = || ApiError::unavailable("the component took too long to reach NATS; try again");
        self.write(&key, begun, Some(bytes)).await?.ok_or_else(too_slow)?;
        self.mirror.publish().await;
        Ok(())
    }

    /// Removes those that nobody has lately asked for, unless `in_use` has them. It is asked last, so that it knows
    /// of every deploy that asked earlier.
    pub async fn collect(&self, in_use: impl FnOnce() -> BTreeSet<String>) -> Result<(), ApiError> {
        let is_old = |upload: &Upload| self.mirror.age(&upload.entry) >= KEPT_UNUSED + RENEWAL_INTERVAL;
        let (old, in_use) = (Vec::from_iter(self.uploads(&self.prefix).filter(is_old)), in_use());
        let unused = Vec::from_iter(old.into_iter().filter(|it| it.bytes.is_none() || !in_use.contains(&it.hash)));
        for Upload { entry, .. } in &unused {
            if let Some(withdrawn) = self.write(&entry.key, Some(entry.revision), None).await? {
                self.mirror.vault().remove_blobs(&entry.key).await?;
                // One that has been written since is removed later.
                let _ = self.mirror.vault().swap(&entry.key, Some(withdrawn), None).await?;
            }
        }
        if unused.is_empty() { Ok(()) } else { self.mirror.refresh().await }
    }

    /// False if the record has changed.
    async fn renew(&self, Entry { key, revision, value }: Entry) -> Result<bool, ApiError> {
        let now = Instant::now();
        self.renewed.lock().retain(|_, at| now < *at + RENEWAL_INTERVAL);
        if !self.renewed.lock().contains_key(&key) {
            let Swapped::Done(_) = self.mirror.vault().swap(&key, Some(revision), Some(value)).await? else {
                return Ok(false);
            };
            self.renewed.lock().insert(key, now);
        }
        Ok(true)
    }

    async fn write(&self, key: &str, expected: Option<u64>, bytes: Option<u64>) -> Result<Option<u64>, ApiError> {
        let value = serde_json::json!(bytes).to_string();
        Ok(match self.mirror.vault().swap(key, expected, Some(value.into())).await? {
            Swapped::Done(revision) => Some(revision),
            Swapped::Conflict => None,
        })
    }

    fn whole(&self, hash: &str) -> Option<Upload> {
        self.uploads(&format!("{}/{hash}", self.prefix)).find(|upload| upload.hash == hash && upload.bytes.is_some())
    }

    fn uploads(&self, prefix: &str) -> impl Iterator<Item = Upload> + use<> {
        self.mirror.list(prefix).into_iter().filter_map(|entry| {
            let (hash, bytes) = (entry.key.rsplit('/').nth(1)?.to_owned(), serde_json::from_slice(&entry.value).ok()?);
            Some(Upload { entry, hash, bytes })
        })
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;
    use crate::cluster::testing::mirrors;

    const LONG_ENOUGH: Duration = Duration::from_secs(670);

    async fn depots() -> [Depot; 2] {
        mirrors().await.map(|mirror| Depot::new(mirror, "tenant", Arc::default()))
    }

    fn hashes(depot: &Depot) -> Vec<String> {
        depot.list().into_iter().map(|component| component.hash).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn only_what_no_node_uses_or_has_lately_wanted_is_collected_with_its_blob() {
        let [here, there] = depots().await;
        for name in ["used", "wanted", "forgotten"] {
            here.add(name, name.into()).await.unwrap();
        }
        let forgotten = here.whole("forgotten").unwrap().entry.key;
        here.write("tenant/components/used/cut-short", None, None).await.unwrap();
        here.collect(BTreeSet::new).await.unwrap();
        assert_eq!(hashes(&here).len(), 3);

        sleep(LONG_ENOUGH).await;
        there.find("wanted").await.unwrap().unwrap();
        here.collect(|| BTreeSet::from(["used".to_owned()])).await.unwrap();
        assert_eq!(hashes(&here), ["used", "wanted"]);
        assert_eq!(here.mirror.list("tenant").len(), 2);
        assert!(here.mirror.vault().get_blob(&forgotten).await.unwrap().is_none());
        assert_eq!(there.fetch("wanted").await.unwrap().unwrap(), "wanted");
        here.recount();
        assert_eq!(here.charged_bytes(), 10);
    }

    #[tokio::test(start_paused = true)]
    async fn a_component_that_is_found_while_it_is_collected_stays() {
        let [here, there] = depots().await;
        let mut outcomes = BTreeSet::new();
        for lead in -20..20_i64 {
            here.add("raced", "content".into()).await.unwrap();
            sleep(LONG_ENOUGH).await;
            let after = |ms: i64| sleep(Duration::from_millis(ms.max(0).unsigned_abs() * 5));
            let (collected, found) =
                tokio::join!(async { (after(lead).await, here.collect(BTreeSet::new).await).1 }, async {
                    (after(-lead).await, there.find("raced").await).1
                },);
            collected.unwrap();
            there.mirror.refresh().await.unwrap();
            let is_found = found.unwrap().is_some();
            assert_eq!(there.fetch("raced").await.unwrap().is_some(), is_found, "{lead}");
            outcomes.insert(is_found);
            sleep(LONG_ENOUGH).await;
            here.collect(BTreeSet::new).await.unwrap();
        }
        assert_eq!(outcomes.len(), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_lost_blob_is_asked_for_again() {
        let [here, there] = depots().await;
        here.add("lost", "content".into()).await.unwrap();
        here.mirror.vault().remove_blobs("tenant").await.unwrap();
        there.find("lost").await.unwrap().unwrap();
        assert_eq!(there.fetch("lost").await.unwrap(), None);
        assert!(there.find("lost").await.unwrap().is_none());
    }
}
