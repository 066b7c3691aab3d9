//! One tenant's components on disk, each as `HASH.wasm` and charged to its stored bytes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use arashi_model::shorten;
use arashi_sandbox::{LoadError, MAX_COMPONENT_BYTES};
use arashi_state::{StorageBudget, StorageCharge};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::{ApiError, api::Component, files};

const SUFFIX: &str = ".wasm";
const MAX_COMPONENTS: usize = 4096;
/// Time for a client to upload the rest of its plugins and deploy.
pub const KEPT_UNUSED: Duration = Duration::from_secs(600);

pub struct Shelf {
    folder: PathBuf,
    budget: Arc<StorageBudget>,
    /// By hash. Never held across a sync.
    items: Mutex<BTreeMap<String, Item>>,
}

struct Item {
    charge: StorageCharge,
    wanted_at: Instant,
}

/// A component on its way in. Dropping it leaves nothing behind.
pub struct Draft {
    hash: String,
    file: NamedTempFile,
    hasher: Sha256,
    charge: StorageCharge,
}

impl Shelf {
    pub fn new(folder: PathBuf, budget: Arc<StorageBudget>) -> Self {
        Self { folder, budget, items: Mutex::default() }
    }

    /// Reads the folder, and removes the drafts that a crash left there. Blocks.
    pub fn take_stock(&self) -> io::Result<()> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            match entry.file_name().to_string_lossy().strip_suffix(SUFFIX) {
                Some(hash) if is_hash(hash) => {
                    let mut charge = StorageCharge::new(self.budget.clone());
                    charge.set(entry.metadata()?.len());
                    self.items.lock().insert(hash.to_owned(), Item { charge, wanted_at: Instant::now() });
                }
                _ => _ = fs::remove_file(entry.path()),
            }
        }
        Ok(())
    }

    pub fn path(&self, hash: &str) -> PathBuf {
        self.folder.join(format!("{hash}{SUFFIX}"))
    }

    pub fn list(&self) -> Vec<Component> {
        let component = |(hash, item): (&String, &Item)| Component { hash: hash.clone(), bytes: item.charge.bytes() };
        self.items.lock().iter().map(component).collect()
    }

    pub fn find(&self, hash: &str) -> Option<Component> {
        let mut items = self.items.lock();
        let item = items.get_mut(hash)?;
        item.wanted_at = Instant::now();
        Some(Component { hash: hash.to_owned(), bytes: item.charge.bytes() })
    }

    pub fn has(&self, hash: &str) -> bool {
        self.items.lock().contains_key(hash)
    }

    /// Gives the hashes of those that it removed. Blocks.
    pub fn collect(&self, in_use: &BTreeSet<String>) -> Vec<String> {
        self.remove_where(|hash, item| !in_use.contains(hash) && item.wanted_at.elapsed() >= KEPT_UNUSED)
    }

    /// Whether the file still has its hash. One that does not is removed, so that it is uploaded again. Blocks.
    pub fn verify(&self, hash: &str) -> io::Result<bool> {
        let is_whole = match crate::plugins::read_component(&self.path(hash)) {
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            bytes => arashi_sandbox::hash(&bytes?) == hash,
        };
        self.remove_where(|other, _| other == hash && !is_whole);
        Ok(is_whole)
    }

    fn remove_where(&self, is_unwanted: impl Fn(&str, &Item) -> bool) -> Vec<String> {
        let remove =
            |hash: &str| fs::remove_file(self.path(hash)).err().is_none_or(|it| it.kind() == ErrorKind::NotFound);
        let mut items = self.items.lock();
        items.extract_if(.., |hash, item| is_unwanted(hash, item) && remove(hash)).map(|(hash, _)| hash).collect()
    }

    /// The draft is charged to `budget`. `expected_bytes` lets what cannot fit be refused before it is sent. Blocks.
    pub fn begin(&self, hash: &str, expected_bytes: u64, budget: &Arc<StorageBudget>) -> Result<Draft, ApiError> {
        if !is_hash(hash) {
            return Err(ApiError::bad_request(format!(
                "`{}` is not a component's hash; give its SHA-256 as 64 lowercase hexadecimal digits",
                shorten(hash.to_owned(), 80)
            )));
        }
        if self.items.lock().len() >= MAX_COMPONENTS {
            let advice = "those that no revision uses are removed after 10 minutes";
            return Err(ApiError::conflict(format!("a tenant can have {MAX_COMPONENTS} components; {advice}")));
        }
        let mut charge = StorageCharge::new(budget.clone());
        reserve(&mut charge, expected_bytes)?;
        files::create_folder(&self.folder)?;
        Ok(Draft { hash: hash.to_owned(), file: NamedTempFile::new_in(&self.folder)?, hasher: Sha256::new(), charge })
    }

    /// For one that the tenant has already, elsewhere. Blocks.
    pub fn cache(&self, hash: &str, content: &[u8]) -> Result<(), ApiError> {
        let mut draft = self.begin(hash, 0, &self.budget)?;
        draft.append(content)?;
        draft.check_hash()?;
        Ok(self.keep(draft).map(drop)?)
    }

    /// `draft` has been checked. Blocks.
    pub fn keep(&self, Draft { hash, file, charge: reserved, .. }: Draft) -> io::Result<Component> {
        file.as_file().sync_all()?;
        let bytes = file.as_file().metadata()?.len();
        let mut charge = StorageCharge::new(self.budget.clone());
        drop(reserved);
        charge.set(bytes);
        {
            let mut items = self.items.lock();
            file.persist(self.path(&hash))?;
            items.insert(hash.clone(), Item { charge, wanted_at: Instant::now() });
        }
        files::sync_folder(&self.folder)?;
        Ok(Component { hash, bytes })
    }
}

impl Draft {
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Blocks.
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), ApiError> {
        let length = self.file.as_file().metadata()?.len() + bytes.len() as u64;
        reserve(&mut self.charge, length)?;
        self.hasher.update(bytes);
        Ok(self.file.write_all(bytes)?)
    }

    pub fn check_hash(&self) -> Result<(), ApiError> {
        let found: String = self.hasher.clone().finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        if found != self.hash {
            return Err(ApiError::bad_request(format!("the component's SHA-256 is {found}, not {}", self.hash)));
        }
        Ok(())
    }
}

fn reserve(charge: &mut StorageCharge, bytes: u64) -> Result<(), ApiError> {
    if bytes > MAX_COMPONENT_BYTES as u64 {
        return Err(ApiError::too_large(format!("the component is refused: {}", LoadError::TooLarge)));
    }
    charge.try_set(bytes.max(charge.bytes())).map_err(|full| ApiError::quota("stored_bytes", full.message))
}

fn is_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_neither_used_nor_lately_wanted_is_collected() {
        let (folder, budget) = (tempfile::tempdir().unwrap(), Arc::<StorageBudget>::default());
        let shelf = Shelf::new(folder.path().to_owned(), budget.clone());
        let hashes = ["used", "asked for", "forgotten"].map(|content| {
            let mut draft = shelf.begin(&arashi_sandbox::hash(content.as_bytes()), 0, &budget).unwrap();
            draft.append(content.as_bytes()).unwrap();
            shelf.keep(draft).unwrap().hash
        });
        shelf.items.lock().values_mut().for_each(|item| item.wanted_at -= KEPT_UNUSED);
        shelf.find(&hashes[1]).unwrap();
        assert_eq!(shelf.collect(&BTreeSet::from([hashes[0].clone()])), hashes[2..]);
        assert_eq!(hashes.map(|hash| shelf.path(&hash).exists()), [true, true, false]);
        assert_eq!(budget.used(), 13);
    }
}
