//! The folder's own small files.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{self, Path, PathBuf},
};

use super::error::Error;

/// Where a file is written before it gets its name.
pub fn draft(path: &Path) -> PathBuf {
    path.with_extension("new")
}

/// After a crash, the file is either whole or not there.
pub fn create_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::create(draft(path))?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(draft(path), path)?;
    sync_parent(path)
}

/// Makes the name of a file or folder durable.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    path::absolute(path)?.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// As much as a one-line file can hold.
pub fn read_start(path: &Path) -> io::Result<String> {
    let mut start = Vec::new();
    File::open(path)?.take(256).read_to_end(&mut start)?;
    Ok(String::from_utf8_lossy(&start).into_owned())
}

pub fn expect(path: &Path) -> Result<(), Error> {
    if path.try_exists()? { Ok(()) } else { Err(Error::Damaged(format!("{} is missing", path.display()))) }
}

/// A database's journals, from the oldest to the one that is being written.
pub fn journals(database: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(database)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jnl"));
    // They are numbered without padding.
    paths.sort_by_cached_key(|path| (path.as_os_str().len(), path.clone()));
    Ok(paths)
}

/// Fails as a write of this size would, and leaves nothing behind.
pub fn probe_room(folder: &Path, bytes: usize) -> io::Result<()> {
    let mut file = tempfile::tempfile_in(folder)?;
    io::copy(&mut io::repeat(0xFF).take(bytes as u64), &mut file)?;
    file.sync_all()
}
