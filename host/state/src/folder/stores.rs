//! One tenant's stores: making, listing, importing and removing them.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Read,
    path::PathBuf,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use arashi_model::Fault;
use parking_lot::Mutex;

use super::{
    Allowance, Commons, DataDir, Place, backend::DiskBackend, cache::DiskCache, closed, database::Database, disk::Disk,
    error::Error, files, names,
};
use crate::{Cache, KvStore, Snapshot, StorageCharge, archive::Import, layout::STAMP};

const HEADS: &str = "heads";
const STATE: &str = "state";

/// How often an import is held to the quota.
const IMPORT_STEP_BYTES: usize = 256 << 10;

/// Its calls block on the disk.
#[derive(Clone)]
pub struct Stores(pub(super) Arc<Tenant>);

pub(super) struct Tenant {
    root: PathBuf,
    folder: PathBuf,
    allowance: Arc<Allowance>,
    commons: Arc<Commons>,
    /// By topology. Every store on disk is here, so that it is charged.
    slots: Mutex<BTreeMap<String, Arc<Slot>>>,
    is_abandoned: AtomicBool,
    _folder_lock: Arc<File>,
}

struct Slot {
    disk: Arc<Disk>,
    exists: AtomicBool,
    is_cache: AtomicBool,
    /// Locked while the store is being made, opened or removed.
    store: Mutex<Weak<KvStore>>,
}

impl Stores {
    /// One topology's store, as of its last commit, or a new one. All who hold it at once have the same object.
    pub fn open(&self, topology: &str) -> Result<Arc<KvStore>, Fault> {
        self.0.with_slot(topology, |slot, store| {
            if let Some(store) = store.upgrade().filter(|_| slot.is_cache.load(Relaxed)) {
                return Ok(store);
            }
            if !slot.exists.load(Relaxed) {
                slot.create(|_, _| Ok(()))?;
            } else if slot.disk.snapshot()?.get(STAMP)?.is_some() {
                return Err(Error::Refused(format!(
                    "holds only a copy of the state of `{topology}`, which is kept in a cluster; \
                     use it through that cluster, or use another folder"
                )));
            }
            Ok(self.handle(slot, store))
        })
    }

    /// Has `make` put a store over the topology's database, whatever that holds, as its cache. While that store
    /// lives, it is the one that [`Stores::open`] gives.
    pub fn open_as_cache<T>(
        &self,
        topology: &str,
        make: impl FnOnce(Arc<dyn Cache>) -> (Arc<KvStore>, T),
    ) -> Result<T, Fault> {
        self.0.with_slot(topology, |slot, held| {
            let (store, made) = make(Arc::new(DiskCache::new(slot.disk.clone(), self.0.clone())));
            *held = Arc::downgrade(&store);
            slot.exists.store(true, Relaxed);
            slot.is_cache.store(true, Relaxed);
            Ok(made)
        })
    }

    /// Makes a store from the whole of an [`Export`](crate::Export), or makes nothing.
    pub fn import(&self, topology: &str, export: impl Read) -> Result<Arc<KvStore>, Fault> {
        self.0.with_slot(topology, |slot, store| {
            if slot.exists.load(Relaxed) {
                return Err(Fault::invalid(format!("`{topology}` has stored state already; remove that first")).into());
            }
            let import = Import::new(export, self.0.allowance.memory.clone())?;
            slot.create(|database, stored| ingest(import, database, &slot.disk.place, stored))?;
            Ok(self.handle(slot, store))
        })
    }

    /// It is no error if there is none. Whoever still holds the store gets faults from it.
    pub fn remove(&self, topology: &str) -> Result<(), Fault> {
        self.0.with_slot(topology, |slot, _| slot.disk.remove().map(|()| slot.exists.store(false, Relaxed)))
    }

    /// The topologies that have a store, in order.
    pub fn list(&self) -> Result<Vec<String>, Fault> {
        let slots = self.0.slots.lock();
        Ok(slots.iter().filter(|(_, slot)| slot.exists.load(Relaxed)).map(|(name, _)| name.clone()).collect())
    }

    pub fn exists(&self, topology: &str) -> Result<bool, Fault> {
        Ok(self.0.slots.lock().get(topology).is_some_and(|slot| slot.exists.load(Relaxed)))
    }

    /// What a topology's store is charged for, without opening it.
    pub fn stored_bytes(&self, topology: &str) -> u64 {
        self.0.slots.lock().get(topology).map_or(0, |slot| slot.disk.stored_bytes.load(Relaxed))
    }

    fn handle(&self, slot: &Slot, held: &mut Weak<KvStore>) -> Arc<KvStore> {
        let make = || Arc::new(KvStore::new(Arc::new(DiskBackend::new(slot.disk.clone(), self.0.clone()))));
        let store = held.upgrade().unwrap_or_else(make);
        *held = Arc::downgrade(&store);
        store
    }
}

impl Slot {
    fn create(&self, fill: impl FnOnce(&mut Database, &mut StorageCharge) -> Result<(), Error>) -> Result<(), Error> {
        // If clearing up fails too, the next try or the next start does it.
        let created = self.disk.replace(&mut self.disk.writer.lock(), fill);
        created.inspect_err(|_| drop(self.disk.remove()))?;
        self.exists.store(true, Relaxed);
        Ok(())
    }
}

fn ingest(
    mut import: Import<impl Read>,
    database: &mut Database,
    place: &Place,
    stored: &mut StorageCharge,
) -> Result<(), Error> {
    database.ingest(|write| {
        let mut unmetered = 0;
        while let Some((key, value)) = import.next_entry()? {
            write(key, value)?;
            unmetered += key.len() + value.len();
            if unmetered >= IMPORT_STEP_BYTES {
                stored.try_set(closed::table_bytes(&place.database)?)?;
                unmetered = 0;
            }
        }
        Ok(())
    })?;
    Ok(stored.try_set(database.stored_bytes())?)
}

impl Tenant {
    pub fn load(data_dir: &DataDir, folder: PathBuf, allowance: Allowance) -> Result<Self, Error> {
        let tenant = Self {
            root: data_dir.path().to_owned(),
            folder,
            allowance: Arc::new(allowance),
            commons: data_dir.0.commons.clone(),
            slots: Mutex::default(),
            is_abandoned: AtomicBool::new(false),
            _folder_lock: data_dir.0.lock.clone(),
        };
        for kind in [HEADS, STATE].map(|kind| tenant.folder.join(kind)) {
            if !kind.try_exists()? {
                fs::create_dir_all(&kind)?;
                files::sync_parent(&kind)?;
                files::sync_parent(&tenant.folder)?;
            }
            for entry in fs::read_dir(kind)? {
                entry?.file_name().to_str().and_then(names::unescape).map_or(Ok(()), |name| tenant.take_in(name))?;
            }
        }
        Ok(tenant)
    }

    /// A damaged store is taken in too, so that it can be listed and removed. Opening it tells what is wrong.
    fn take_in(&self, topology: String) -> Result<(), Error> {
        if self.slots.lock().contains_key(&topology) {
            return Ok(());
        }
        let slot = self.new_slot(&topology);
        if slot.disk.is_unfinished() {
            return slot.disk.remove();
        }
        let stored_bytes = closed::stored_bytes(&slot.disk.place.database).unwrap_or_default();
        slot.disk.meter(&mut slot.disk.writer.lock(), stored_bytes);
        slot.exists.store(true, Relaxed);
        self.slots.lock().insert(topology, slot);
        Ok(())
    }

    fn new_slot(&self, topology: &str) -> Arc<Slot> {
        let [head, database] = [HEADS, STATE].map(|kind| self.folder.join(kind).join(names::escape(topology)));
        let place = Place { root: self.root.clone(), head, database, is_damaged: AtomicBool::new(false) };
        let disk = Arc::new(Disk::new(place, self.allowance.clone(), self.commons.clone()));
        Arc::new(Slot {
            disk,
            exists: AtomicBool::new(false),
            is_cache: AtomicBool::new(false),
            store: Mutex::default(),
        })
    }

    /// One at a time for each topology, and side by side for different ones.
    fn with_slot<T>(
        &self,
        topology: &str,
        work: impl FnOnce(&Slot, &mut Weak<KvStore>) -> Result<T, Error>,
    ) -> Result<T, Fault> {
        names::check("topology", topology)?;
        if self.is_abandoned.load(Relaxed) {
            return Err(Fault::fatal("the tenant has been removed"));
        }
        loop {
            let slot = self.slots.lock().entry(topology.to_owned()).or_insert_with(|| self.new_slot(topology)).clone();
            let mut store = slot.store.lock();
            if self.slots.lock().get(topology).is_some_and(|current| Arc::ptr_eq(current, &slot)) {
                let result = work(&slot, &mut store).map_err(|error| error.into_fault(&self.root));
                if !slot.exists.load(Relaxed) {
                    self.slots.lock().remove(topology);
                }
                return result;
            }
        }
    }

    pub fn disks(&self) -> Vec<Arc<Disk>> {
        self.slots.lock().values().map(|slot| slot.disk.clone()).collect()
    }

    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
        self.disks().iter().for_each(|disk| disk.abandon());
    }
}

/// Before the folder is unlocked, whatever the threads that close and reclaim are doing.
impl Drop for Tenant {
    fn drop(&mut self) {
        self.abandon();
    }
}
