//! Holds commits to their tenant's quota of stored bytes, and gives back the room that old values take.
//!
//! A value that is replaced or removed stays in its table until a merge meets it. So before a commit is refused,
//! the tenant's databases are *tidied*: merged whole, which leaves only what is live.

use std::{
    ops::ControlFlow,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    thread,
    time::Instant,
};

use arashi_model::{Commit, Fault};

use super::{
    database,
    disk::{Disk, Latest, Writer},
    error::Error,
    stores::Tenant,
};
use crate::{Snapshot, WriteBatch, catalog::dropped, layout};

/// What an entry takes in a table besides its key and value.
const ENTRY_BYTES: usize = 16;
/// Less than this is not worth a merge.
const MIN_GARBAGE_BYTES: u64 = 64 << 10;
/// A tenant that is at its quota spends at most a tenth of the time on tidying.
const REST_PER_TIDYING: u32 = 9;

#[derive(Default)]
pub struct Garbage {
    /// It holds none.
    is_tidy: bool,
    /// Since it was last tidied.
    written_bytes: u64,
    /// The commit that was last weighed, and its growth. It is offered again and again while the quota is full.
    weighed: Option<(Weak<Commit>, u64)>,
}

impl Garbage {
    pub fn note(&mut self, written_bytes: usize) {
        *self = Self { written_bytes: self.written_bytes + written_bytes as u64, ..Self::default() };
    }
}

impl Disk {
    pub fn write(self: &Arc<Self>, batch: &WriteBatch, tenant: &Tenant) -> Result<(), Error> {
        let writer = &mut *self.writer.lock();
        self.admit(writer, batch, tenant)?;
        self.write_admitted(writer, batch)
    }

    /// Sets room aside, until the next commit.
    pub fn admit(self: &Arc<Self>, writer: &mut Writer, batch: &WriteBatch, tenant: &Tenant) -> Result<(), Error> {
        match writer.stored.try_set(writer.stored.bytes() + database::weigh(batch) as u64) {
            Ok(()) => Ok(()),
            Err(_) => self.make_room(writer, batch, tenant),
        }
    }

    pub fn write_admitted(self: &Arc<Self>, writer: &mut Writer, batch: &WriteBatch) -> Result<(), Error> {
        self.commit(writer, batch).inspect_err(|_| writer.stored.set(self.stored_bytes.load(Relaxed)))?;
        if batch.catalog.iter().any(|(key, _)| dropped::marked_by(key).is_some()) {
            self.reclaim(writer, &self.latest.lock())?;
        }
        Ok(())
    }

    /// For a commit that would not fit if all of it were new.
    fn make_room(self: &Arc<Self>, writer: &mut Writer, batch: &WriteBatch, tenant: &Tenant) -> Result<(), Error> {
        let growth = match &writer.garbage.weighed {
            Some((commit, growth)) if commit.as_ptr() == Arc::as_ptr(&batch.commit) && batch.catalog.is_empty() => {
                *growth
            }
            _ => {
                let snapshot = self.latest.lock().snapshot.clone();
                let snapshot = snapshot.map_or_else(|| self.open(writer).and_then(|_| self.snapshot()), Ok)?;
                growth(batch, &*snapshot)?
            }
        };
        writer.garbage.weighed = Some((Arc::downgrade(&batch.commit), growth));
        if growth == 0 {
            // Such commits are never refused, so what they replace must not pile up.
            let is_worthwhile = writer.garbage.written_bytes > MIN_GARBAGE_BYTES.max(writer.stored.bytes() / 4);
            return if is_worthwhile && self.allowance.storage.is_exceeded() { self.tidy(writer) } else { Ok(()) };
        }
        let reserve = |writer: &mut Writer| writer.stored.try_set(writer.stored.bytes() + growth);
        let Err(full) = reserve(writer) else { return Ok(()) };
        let Some(mut next) = self.allowance.next_tidying.try_lock().filter(|next| **next <= Instant::now()) else {
            return Err(full.into());
        };
        let start = Instant::now();
        let mut reserved = self.tidy_if_worthwhile(writer).and_then(|()| Ok(reserve(writer)?));
        for other in tenant.disks().iter().filter(|&other| !Arc::ptr_eq(other, self)) {
            if reserved.is_ok() {
                break;
            }
            // A fault in another store is for its own topology to meet.
            if other.writer.try_lock().is_some_and(|mut writer| other.tidy_if_worthwhile(&mut writer).is_ok()) {
                reserved = reserve(writer).map_err(Error::from);
            }
        }
        *next = Instant::now() + REST_PER_TIDYING * start.elapsed();
        reserved
    }

    fn tidy_if_worthwhile(self: &Arc<Self>, writer: &mut Writer) -> Result<(), Error> {
        if writer.garbage.is_tidy || writer.stored.bytes() < MIN_GARBAGE_BYTES { Ok(()) } else { self.tidy(writer) }
    }

    fn tidy(self: &Arc<Self>, writer: &mut Writer) -> Result<(), Error> {
        let weighed = writer.garbage.weighed.take();
        // fjall lets go of old values, and then of their tables, only at a flush that follows a later commit.
        let move_on = |writer: &mut Writer| {
            self.commit(writer, &WriteBatch::default())?;
            self.change(writer, 0, |open| open.database.flush())
        };
        move_on(writer)?;
        // Whoever still reads an older commit keeps its values alive.
        let is_tidy = writer
            .snapshots
            .iter()
            .filter_map(Weak::upgrade)
            .all(|snapshot| writer.open.as_ref().is_some_and(|open| open.database.last_commit == snapshot.commit));
        self.change(writer, 0, |open| open.database.merge_all())?;
        move_on(writer)?;
        writer.garbage = Garbage { is_tidy, written_bytes: 0, weighed };
        Ok(())
    }

    /// Removes the keys of what was dropped, if anything was, on a thread of its own.
    pub fn reclaim(self: &Arc<Self>, writer: &mut Writer, latest: &Latest) -> Result<(), Error> {
        let Some(snapshot) = latest.snapshot.as_ref().filter(|_| !writer.is_reclaiming) else { return Ok(()) };
        if !dropped::owners(&**snapshot)?.is_empty() {
            let disk = self.clone();
            thread::Builder::new().name("arashi-reclaim".into()).spawn(move || disk.remove_dropped())?;
            writer.is_reclaiming = true;
        }
        Ok(())
    }

    /// After an error it starts again when the database is next opened.
    fn remove_dropped(self: &Arc<Self>) {
        let mut writer = self.writer.lock();
        let mut bytes = 0;
        while let Ok(Some(removed)) = self.remove_dropped_page(&mut writer) {
            bytes += removed;
            // Lets the topology's own commits in.
            parking_lot::MutexGuard::bump(&mut writer);
        }
        // A small share of a large database is left to the ordinary merges.
        if writer.open.is_some() && bytes >= writer.stored.bytes() / 8 {
            let _ = self.tidy_if_worthwhile(&mut writer);
        }
        writer.is_reclaiming = false;
    }

    pub fn remove_dropped_page(self: &Arc<Self>, writer: &mut Writer) -> Result<Option<u64>, Error> {
        if writer.open.is_none() {
            return Ok(None);
        }
        let Some((removals, bytes)) = dropped::next_removals(&*self.snapshot()?)? else { return Ok(None) };
        self.commit(writer, &WriteBatch { catalog: removals, ..WriteBatch::default() })?;
        Ok(Some(bytes as u64))
    }
}

/// How much more is live after a commit than before it.
fn growth(batch: &WriteBatch, snapshot: &dyn Snapshot) -> Result<u64, Fault> {
    let weigh = |key_bytes: usize, value: &[u8]| ENTRY_BYTES + key_bytes + value.len();
    let changes = || batch.parts().flat_map(|(prefix, changes)| changes.iter().map(move |change| (prefix, change)));
    let weigh_put = |(prefix, (key, value)): (&[u8], (&[u8], _))| Some(weigh(prefix.len() + key.len(), value?));
    let mut growth: usize = changes().filter_map(weigh_put).sum();
    for (prefix, (key, _)) in changes() {
        let key = [prefix, key].concat();
        if let Some(owner) = dropped::marked_by(&key) {
            snapshot.scan(&owner.0..&layout::prefix_end(&owner.0), &mut |key, value| {
                growth = growth.saturating_sub(weigh(key.len(), value));
                if growth == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        if growth == 0 {
            break;
        }
        growth = growth.saturating_sub(snapshot.get(&key)?.map_or(0, |before| weigh(key.len(), &before)));
    }
    Ok(growth as u64)
}
