//! A tenant's log of changes. It keeps the latest few megabytes.

mod folder;
mod pages;

use std::{path::PathBuf, sync::Arc};

use tokio::sync::Mutex;

use self::{folder::Files, pages::Pages};
use crate::{ApiError, api::AuditEntry, cluster::Mirror, files::blocking};

pub struct AuditLog(Kept);

enum Kept {
    Folder(Arc<Mutex<Files>>),
    Vault(Pages),
}

impl AuditLog {
    pub fn in_folder(folder: PathBuf) -> Self {
        Self(Kept::Folder(Arc::new(Mutex::new(Files::new(folder)))))
    }

    pub fn in_vault(mirror: &Mirror, key: String) -> Self {
        Self(Kept::Vault(Pages::new(mirror, key)))
    }

    /// Gives the entry its number.
    pub async fn append(&self, entry: AuditEntry) -> Result<(), ApiError> {
        match &self.0 {
            Kept::Folder(files) => {
                let mut files = files.clone().lock_owned().await;
                blocking(move || Ok(files.append(entry)?)).await
            }
            Kept::Vault(pages) => pages.append(entry).await,
        }
    }

    /// The last `limit` entries below a number, oldest first.
    pub async fn read(&self, before: u64, limit: usize) -> Result<Vec<AuditEntry>, ApiError> {
        match &self.0 {
            Kept::Folder(files) => {
                let files = files.clone().lock_owned().await;
                blocking(move || Ok(files.read(before, limit)?)).await
            }
            Kept::Vault(pages) => pages.read(before, limit).await,
        }
    }
}
