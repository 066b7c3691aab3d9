//! What a server holds at one moment, seen from outside.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use anyhow::{Context, Result};

use crate::arashi::Process;

#[derive(Default)]
pub struct Footprint {
    /// Resident.
    pub memory_bytes: u64,
    /// The whole data folder.
    pub disk_bytes: u64,
    pub open_files: usize,
    pub threads: usize,
}

impl Footprint {
    pub fn of(server: &Process) -> Result<Self> {
        let process = Path::new("/proc").join(server.id().to_string());
        let status = fs::read_to_string(process.join("status"))?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
        let resident = resident.with_context(|| format!("the server has stopped:\n{}", server.log()))?;
        Ok(Self {
            memory_bytes: resident.trim().parse::<u64>()? * 1024,
            disk_bytes: bytes_under(&server.data_folder()),
            open_files: fs::read_dir(process.join("fd"))?.count(),
            threads: fs::read_dir(process.join("task"))?.count(),
        })
    }
}

/// By blocks, since a journal is sparse. A file that is removed during the walk counts for nothing.
fn bytes_under(folder: &Path) -> u64 {
    let bytes = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => bytes_under(&entry.path()),
        Ok(metadata) => metadata.blocks() * 512,
        Err(_) => 0,
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(bytes).sum()
}
