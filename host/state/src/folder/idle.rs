//! Closes databases that nobody uses, since an open one has a thread, files and a write buffer.

use std::{
    io,
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{closed, disk::Disk, history::Doubt};

const ROUND: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(10);
/// With more open than this, as when a server starts, each is closed after one round without use.
const CROWD: usize = 32;
const MAX_REGRETS: u32 = 4;

/// How lately a database was used, kept without reading the clock.
#[derive(Default)]
pub struct Use {
    /// When it was first seen unused.
    idle_since: Option<Instant>,
    /// When it was last closed.
    closed: Option<Instant>,
    /// How many times in a row it was needed soon after it was closed. Each makes it wait four times as long.
    regrets: u32,
}

impl Use {
    pub fn note(&mut self) {
        self.idle_since = None;
        if let Some(closed) = self.closed.take() {
            self.regrets = if closed.elapsed() < PATIENCE { MAX_REGRETS.min(self.regrets + 1) } else { 0 };
        }
    }

    fn has_lapsed(&mut self, is_crowded: bool) -> bool {
        let patience = if is_crowded { PATIENCE.min(ROUND * 4_u32.pow(self.regrets)) } else { PATIENCE };
        self.idle_since.get_or_insert_with(Instant::now).elapsed() >= patience
    }
}

/// Its thread runs only while some database is open.
#[derive(Default)]
pub struct Closer(Arc<Mutex<Vec<Weak<Disk>>>>);

impl Closer {
    pub fn watch(&self, disk: &Arc<Disk>) -> io::Result<()> {
        let (mut watched, disk) = (self.0.lock(), Arc::downgrade(disk));
        if watched.is_empty() {
            let watched = self.0.clone();
            thread::Builder::new().name("arashi-closer".into()).spawn(move || close_idle(&watched))?;
        }
        // Twice, if it was closed and opened again within a round. That round then removes one.
        watched.push(disk);
        Ok(())
    }
}

fn close_idle(watched: &Mutex<Vec<Weak<Disk>>>) {
    loop {
        thread::sleep(ROUND);
        let mut open = watched.lock().clone();
        let seen = open.len();
        open.sort_by_key(Weak::as_ptr);
        open.dedup_by(|a, b| a.ptr_eq(b));
        let is_crowded = open.len() > CROWD;
        open.retain(|disk| disk.upgrade().is_some_and(|disk| disk.close_if_idle(is_crowded)));
        let mut watched = watched.lock();
        watched.splice(..seen, open);
        if watched.is_empty() {
            return;
        }
    }
}

impl Disk {
    /// Says whether it is still open.
    fn close_if_idle(&self, is_crowded: bool) -> bool {
        let Some(mut writer) = self.writer.try_lock() else { return true };
        let Some(open) = &writer.open else { return false };
        let (is_busy, stored_bytes) = (open.database.is_busy() || writer.is_reclaiming, open.database.stored_bytes());
        // Merges change it between commits.
        self.meter(&mut writer, stored_bytes);
        {
            let latest = &mut *self.latest.lock();
            let readers = writer.snapshots.iter().map(Weak::strong_count).sum::<usize>() - 1;
            if is_busy || readers > 0 || !self.cursors.is_empty() || !latest.usage.has_lapsed(is_crowded) {
                return true;
            }
            latest.snapshot = None;
            latest.usage.closed = Some(Instant::now());
        }
        let open = writer.open.take().expect("it was open above");
        writer.memory.set(0);
        // After an error every commit is still in a journal or a table, and the next use reports any that lasts.
        let closed = closed::close(open.database, &self.place.database);
        writer.doubt = if closed.is_ok() { Doubt::LastCommit } else { Doubt::AnyCommit };
        self.meter(&mut writer, closed.unwrap_or(stored_bytes));
        false
    }
}
