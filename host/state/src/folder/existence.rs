//! Makes and removes a database. While either is under way, its head has no commit.

use std::{
    fs, mem,
    sync::{Arc, Weak},
};

use super::{
    database::Database,
    disk::{Disk, Writer},
    error::Error,
    files,
    head::{Head, NO_COMMIT},
};
use crate::{StorageCharge, WriteBatch};

impl Disk {
    /// Makes the database, in place of any that there is. After a crash it counts for nothing unless `fill` has
    /// ended well.
    pub fn replace(
        self: &Arc<Self>,
        writer: &mut Writer,
        fill: impl FnOnce(&mut Database, &mut StorageCharge) -> Result<(), Error>,
    ) -> Result<(), Error> {
        writer.expect_present()?;
        self.close(writer);
        self.remove_files()?;
        Head::create(&self.place.head)?;
        let mut head = Head::open(&self.place.head)?;
        let mut database = Database::create(&self.place.database, &self.commons.cache)?;
        fill(&mut database, &mut writer.stored)?;
        database.commit(&WriteBatch::default(), usize::MAX)?;
        files::sync_parent(&self.place.database)?;
        head.advance(database.last_commit)?;
        self.adopt(writer, &mut self.latest.lock(), database, head)
    }

    /// Closes it for good, whoever is reading.
    pub fn abandon(&self) {
        let writer = &mut *self.writer.lock();
        writer.is_gone = true;
        self.close(writer);
    }

    fn close(&self, writer: &mut Writer) {
        self.latest.lock().snapshot = None;
        for snapshot in mem::take(&mut writer.snapshots).iter().filter_map(Weak::upgrade) {
            *snapshot.reader.write() = None;
        }
        self.cursors.interrupt();
        writer.open = None;
        writer.memory.set(0);
        self.meter(writer, 0);
    }

    pub fn remove(&self) -> Result<(), Error> {
        self.abandon();
        self.remove_files()
    }

    /// It is gone once its head says so. The next start clears away what a crash leaves after that.
    fn remove_files(&self) -> Result<(), Error> {
        if self.place.database.try_exists()? {
            Head::reset(&self.place.head)?;
            fs::remove_dir_all(&self.place.database)?;
            files::sync_parent(&self.place.database)?;
        }
        if self.place.head.try_exists()? {
            fs::remove_file(&self.place.head)?;
            files::sync_parent(&self.place.head)?;
        }
        Ok(())
    }

    /// Whether it was being made or removed when the process ended.
    pub fn is_unfinished(&self) -> bool {
        Head::open(&self.place.head).is_ok_and(|head| head.number == NO_COMMIT)
    }
}
