//! A value in the vault, as JSON that is encrypted with the cluster key, and changed by compare-and-set.

use std::{marker::PhantomData, time::Duration};

use arashi_cluster::{Entry, Swapped};
use bytesize::ByteSize;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::sleep;

use super::Mirror;
use crate::ApiError;

const MAX_CONFLICTS: u32 = 200;
const MAX_BACK_OFF: Duration = Duration::from_millis(100);

pub struct Record<T> {
    mirror: Mirror,
    key: String,
    value: PhantomData<fn() -> T>,
}

pub struct Version<T> {
    pub revision: u64,
    pub value: T,
}

/// Counts the writes that others were ahead of.
#[derive(Default)]
pub struct Conflicts(u32);

impl<T: Serialize + DeserializeOwned> Record<T> {
    pub fn new(mirror: &Mirror, key: impl Into<String>) -> Self {
        Self { mirror: mirror.clone(), key: key.into(), value: PhantomData }
    }

    pub fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// As this node's mirror has it, if that is later than the given revision.
    pub fn mirrored_after(&self, revision: u64) -> Result<Option<Version<T>>, ApiError> {
        self.mirror.get(&self.key).filter(|entry| entry.revision > revision).map(|entry| self.open(&entry)).transpose()
    }

    pub fn mirrored(&self) -> Result<Option<Version<T>>, ApiError> {
        self.mirrored_after(0)
    }

    pub async fn read(&self) -> Result<Option<Version<T>>, ApiError> {
        self.mirror.vault().get(&self.key).await?.map(|entry| self.open(&entry)).transpose()
    }

    /// Gives the new revision, or none if the record is no longer at the expected one.
    pub async fn write(&self, expected: Option<u64>, value: &T) -> Result<Option<u64>, ApiError> {
        let json = serde_json::to_vec(value).map_err(anyhow::Error::from)?;
        let (sealed, most) = (self.mirror.seal().encrypt(&self.key, &json), self.mirror.vault().max_value_bytes());
        if sealed.len() > most {
            let (what, most) = (self.key.rsplit('/').next().unwrap_or_default(), ByteSize(most as u64));
            return Err(ApiError::too_large(format!("in a cluster, a tenant's {what} can take {most:.0} in all")));
        }
        Ok(done(self.mirror.vault().swap(&self.key, expected, Some(sealed.into())).await?))
    }

    /// False if it is no longer at that revision.
    pub async fn remove(&self, revision: u64) -> Result<bool, ApiError> {
        Ok(done(self.mirror.vault().swap(&self.key, Some(revision), None).await?).is_some())
    }

    /// `edit` runs again, on the newer value, whenever another node was ahead.
    pub async fn update<R>(
        &self,
        mut edit: impl FnMut(Option<T>) -> Result<(T, R), ApiError>,
    ) -> Result<(Version<T>, R), ApiError> {
        let mut conflicts = Conflicts::default();
        loop {
            let (expected, old) = self.read().await?.map(|old| (old.revision, old.value)).unzip();
            let (value, result) = edit(old)?;
            if let Some(revision) = self.write(expected, &value).await? {
                return Ok((Version { revision, value }, result));
            }
            conflicts.back_off().await?;
        }
    }

    fn open(&self, entry: &Entry) -> Result<Version<T>, ApiError> {
        let damaged = |why| ApiError::internal(format!("the cluster's record {} is damaged: {why}", self.key));
        let json = self.mirror.seal().decrypt(&self.key, &entry.value).map_err(|fault| damaged(fault.message))?;
        // The parser's complaint might quote a secret.
        let value = serde_json::from_slice(&json).map_err(|_| damaged("this version cannot read it".to_owned()))?;
        Ok(Version { revision: entry.revision, value })
    }
}

impl Conflicts {
    /// Waits for a random while, so that rivals fall out of step.
    pub async fn back_off(&mut self) -> Result<(), ApiError> {
        self.0 += 1;
        if self.0 > MAX_CONFLICTS {
            return Err(ApiError::unavailable("other nodes keep changing the same thing; try again"));
        }
        let fraction = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
        sleep(MAX_BACK_OFF.min(Duration::from_millis(4) * self.0).mul_f64(fraction)).await;
        Ok(())
    }
}

fn done(swapped: Swapped) -> Option<u64> {
    match swapped {
        Swapped::Done(revision) => Some(revision),
        Swapped::Conflict => None,
    }
}
