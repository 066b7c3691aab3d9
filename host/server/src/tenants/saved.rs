//! A value that is kept in memory and in a JSON file.

use std::{io, path::PathBuf, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{Mutex, watch};

use crate::{ApiError, files};

pub(super) struct Saved<T> {
    path: PathBuf,
    value: watch::Sender<Arc<T>>,
    writing: Mutex<()>,
}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Saved<T> {
    pub fn new(path: PathBuf, value: T) -> Self {
        Self { path, value: watch::Sender::new(Arc::new(value)), writing: Mutex::default() }
    }

    pub fn open_or_default(path: PathBuf) -> io::Result<Self>
    where
        T: Default,
    {
        let value = files::read_json(&path)?.unwrap_or_default();
        Ok(Self::new(path, value))
    }

    pub fn get(&self) -> Arc<T> {
        self.value.borrow().clone()
    }

    /// Nobody sees the change unless it is on disk.
    pub async fn change<R>(&self, edit: impl FnOnce(&mut T) -> Result<R, ApiError>) -> Result<R, ApiError> {
        let _writing = self.writing.lock().await;
        let mut value = T::clone(&self.get());
        let result = edit(&mut value)?;
        let path = self.path.clone();
        let value = files::blocking(move || Ok(files::write_json(&path, &value).map(|()| value)?)).await?;
        self.value.send_replace(Arc::new(value));
        Ok(result)
    }

    /// For a value whose file has been removed.
    pub fn clear(&self)
    where
        T: Default,
    {
        self.value.send_replace(Arc::default());
    }

    pub async fn wait_until(&self, holds: impl Fn(&T) -> bool) {
        // The sender is ours, so it outlives the wait.
        let _ = self.value.subscribe().wait_for(|value| holds(value)).await;
    }
}
