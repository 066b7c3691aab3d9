//! Keeps two processes from doing the same work in the cache folder at once.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::Path,
};

use anyhow::{Context, Result};

/// The system releases it when the process ends, however that comes about.
pub fn lock(path: &Path, doing: &str) -> Result<File> {
    let folder = path.parent().unwrap_or(path);
    let take = || -> io::Result<File> {
        fs::create_dir_all(folder)?;
        let file = File::create(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                tracing::info!("waiting for another process to finish {doing}");
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(file)
    };
    take().with_context(|| format!("cannot build in {} (ARASHI_CACHE_DIR names another folder)", folder.display()))
}
