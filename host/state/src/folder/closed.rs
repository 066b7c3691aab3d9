//! Closes a database in good order, and tells its size from its files alone.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
};

use super::{database::Database, error::Error, files};

/// A longer journal is emptied when its database is closed, so that opening it again is quick.
const KEPT_JOURNAL_BYTES: u64 = 256 << 10;

/// Gives its stored bytes. Nobody may be reading it.
pub fn close(mut database: Database, path: &Path) -> Result<u64, Error> {
    if journal_bytes(path)? <= KEPT_JOURNAL_BYTES {
        return Ok(database.stored_bytes());
    }
    database.flush()?;
    drop(database);
    // The tables are synced and have every commit, so a crash may leave any of the journals or none.
    if let Some((newest, older)) = files::journals(path)?.split_last() {
        older.iter().try_for_each(fs::remove_file)?;
        files::sync_parent(newest)?;
        File::create(newest)?.sync_all()?;
    }
    Ok(table_bytes(path)?)
}

/// About what [`Database::stored_bytes`] would give, without opening it.
pub fn stored_bytes(path: &Path) -> io::Result<u64> {
    Ok(table_bytes(path)? + journal_bytes(path)?.min(KEPT_JOURNAL_BYTES))
}

pub fn table_bytes(path: &Path) -> io::Result<u64> {
    fs::read_dir(path.join("keyspaces/1/tables"))?.map(|table| Ok(table?.metadata()?.len())).sum()
}

/// A journal is a sparse file.
fn journal_bytes(path: &Path) -> io::Result<u64> {
    files::journals(path)?.iter().map(|journal| Ok(journal.metadata()?.blocks() * 512)).sum()
}
