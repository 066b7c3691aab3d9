//! What lies outside the sandbox and is granted to a plugin.

use std::{
    fs::File,
    sync::{Arc, OnceLock},
};

use arashi_model::Fault;
use arashi_outbound::Hosts;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime_wasi::{FsPerms, OpenMode, filesystem::Dir};

pub struct Reach {
    pub(crate) hosts: Hosts,
    /// Each with the path that the plugin sees it at.
    pub(crate) folders: Vec<(Dir, String)>,
    /// Has a place for each file or folder that is open.
    pub(crate) open_files: Arc<Semaphore>,
    places: Vec<OwnedSemaphorePermit>,
    /// In a test, the time by the task's clock at which the monotonic one was first read.
    pub(crate) virtual_origin: Option<OnceLock<i64>>,
}

impl Reach {
    pub fn new(hosts: Hosts, open_files: Arc<Semaphore>) -> Self {
        Self { hosts, folders: Vec::new(), open_files, places: Vec::new(), virtual_origin: None }
    }

    /// Makes the monotonic clock follow the task's, which must never go back.
    pub fn use_virtual_time(&mut self) {
        self.virtual_origin = Some(OnceLock::new());
    }

    /// Lets the plugin read what is in `folder`, under the path `seen_at`.
    pub fn add_folder(&mut self, seen_at: &str, folder: File) -> Result<(), Fault> {
        let place = self.open_files.clone().try_acquire_owned();
        self.places.push(place.map_err(|_| Fault::unavailable("too many files are open; use fewer at once"))?);
        self.folders.push((Dir::new(folder, FsPerms::ReadOnly, OpenMode::READ, false), seen_at.to_owned()));
        Ok(())
    }
}
