//! A value that is kept in memory, and in a JSON file or a record of the cluster.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    sync::{Mutex, watch},
    time::timeout,
};

use crate::{
    ApiError,
    audit::AuditLog,
    cluster::{Mirror, Record, Version},
    files,
};

pub(super) const SETTINGS_FILE: &str = "tenant.json";
const QUIET_PATIENCE: Duration = Duration::from_secs(3);

/// Where one tenant's values are kept.
pub(super) enum Keeper {
    Folder(PathBuf),
    Vault { mirror: Mirror, id: u64, settings: String, rest: String },
}

pub(super) struct Saved<T> {
    place: Place<T>,
    /// A file's has no revision but 0.
    value: watch::Sender<Version<Arc<T>>>,
    writing: Mutex<()>,
}

enum Place<T> {
    File(PathBuf),
    Vault(Record<T>),
}

pub(super) trait Value: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static> Value for T {}

impl Keeper {
    pub fn id(&self) -> u64 {
        match self {
            Self::Folder(_) => 0,
            Self::Vault { id, .. } => *id,
        }
    }

    pub fn settings<T: Value>(&self) -> Result<Saved<T>, ApiError> {
        Saved::open(match self {
            Self::Folder(folder) => Place::File(folder.join(SETTINGS_FILE)),
            Self::Vault { mirror, settings, .. } => Place::Vault(Record::new(mirror, settings)),
        })
    }

    pub fn open<T: Value>(&self, name: &str) -> Result<Saved<T>, ApiError> {
        Saved::open(match self {
            Self::Folder(folder) => Place::File(folder.join(name).with_extension("json")),
            Self::Vault { mirror, rest, .. } => Place::Vault(Record::new(mirror, format!("{rest}/{name}"))),
        })
    }

    pub fn audit_log(&self) -> AuditLog {
        match self {
            Self::Folder(folder) => AuditLog::in_folder(folder.clone()),
            Self::Vault { mirror, rest, .. } => AuditLog::in_vault(mirror, format!("{rest}/audit")),
        }
    }
}

impl<T: Value> Saved<T> {
    fn open(place: Place<T>) -> Result<Self, ApiError> {
        let value = match &place {
            Place::File(path) => files::read_json(path).map_err(anyhow::Error::from)?.unwrap_or_default(),
            Place::Vault(_) => T::default(),
        };
        let value = watch::Sender::new(Version { revision: 0, value: Arc::new(value) });
        let saved = Self { place, value, writing: Mutex::default() };
        saved.follow(|_, _| ()).map(|_| saved)
    }

    pub fn get(&self) -> Arc<T> {
        self.value.borrow().value.clone()
    }

    /// Nobody sees the change unless it is stored, and afterwards everyone does. `edit` may run more than once.
    pub async fn change<R>(&self, mut edit: impl FnMut(&mut T) -> Result<R, ApiError>) -> Result<R, ApiError> {
        let writing = self.writing.lock().await;
        let mut edited = |mut value: T| edit(&mut value).map(|result| (value, result));
        match &self.place {
            Place::File(path) => {
                let (path, (value, result)) = (path.clone(), edited(T::clone(&self.get()))?);
                let value = files::blocking(move || Ok(files::write_json(&path, &value).map(|()| value)?)).await?;
                self.value.send_modify(|version| version.value = Arc::new(value));
                Ok(result)
            }
            Place::Vault(record) => {
                let (_, result) = record.update(|old| edited(old.unwrap_or_default())).await?;
                drop(writing);
                record.mirror().publish().await;
                Ok(result)
            }
        }
    }

    /// For a change that no other node need know of at once, and that is harmless to make again after a failure.
    pub async fn change_quietly(&self, edit: impl Fn(&mut T) -> Result<(), ApiError>) -> Result<(), ApiError> {
        let Place::Vault(record) = &self.place else { return self.change(edit).await };
        let edited = |mut value: T| edit(&mut value).map(|()| (value, ()));
        let updated = timeout(QUIET_PATIENCE, record.update(|old| edited(old.unwrap_or_default())));
        let (version, ()) = updated.await.map_err(|_| ApiError::unavailable("NATS does not answer"))??;
        self.advance(version);
        Ok(())
    }

    /// Takes what the mirror has, and says whether that was new. `replacing` sees the old and the new value first.
    pub fn follow(&self, replacing: impl FnOnce(&T, &T)) -> Result<bool, ApiError> {
        let Place::Vault(record) = &self.place else { return Ok(false) };
        let revision = self.value.borrow().revision;
        let Some(version) = record.mirrored_after(revision)? else { return Ok(false) };
        replacing(&self.get(), &version.value);
        self.advance(version);
        Ok(true)
    }

    /// For a value that is no longer kept.
    pub fn clear(&self) {
        self.value.send_modify(|version| version.value = Arc::default());
    }

    pub async fn wait_until(&self, holds: impl Fn(&T) -> bool) {
        // The sender is ours, so it outlives the wait.
        let _ = self.value.subscribe().wait_for(|version| holds(&version.value)).await;
    }

    fn advance(&self, Version { revision, value }: Version<T>) {
        self.value.send_modify(|shown| {
            if revision > shown.revision {
                *shown = Version { revision, value: Arc::new(value) };
            }
        });
    }
}
