//! Replaces the start of a log with a snapshot, while commits go on.
//!
//! Each purge reaches only up to a sequence that was written before the snapshot was begun. So it removes nothing that
//! is needed, however late it comes, and it takes with it whatever earlier leaders left half written.

use std::{
    io::Read,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use arashi_model::Fault;
use arashi_state::{Export, WriteBatch};
use bytes::Bytes;
use tokio::time::sleep;

use super::{
    Log, Place,
    entry::{Header, Snapshot},
    fenced,
};
use crate::vault::pages::Pages;

/// A log is left alone until it weighs this many pages, which is about 14 MiB, and as much as its snapshot.
const MIN_PAGES: u64 = 16;
/// An empty entry weighs this part of a page, so 4,096 of them are compacted too.
const ENTRIES_PER_PAGE: usize = 256;
/// Followers have this long to read what a snapshot has replaced. It is also the least time between two.
const GRACE: Duration = Duration::from_secs(5);

/// The sequences before which nothing is needed.
struct Garbage {
    entries: u64,
    pages: u64,
}

impl Log {
    pub(super) fn weigh(&self, bytes: usize) -> u64 {
        (bytes + self.place.vault.pager.page_bytes.div_ceil(ENTRIES_PER_PAGE)) as u64
    }

    pub(super) fn compact_if_due(self: &Arc<Self>, head: &Header) {
        let (weight, bytes) = head.snapshot.as_ref().map_or((0, 0), |snapshot| (snapshot.weight, snapshot.bytes));
        let is_due = head.weight - weight >= bytes.max(MIN_PAGES * self.place.vault.pager.page_bytes as u64);
        if !is_due || self.is_compacting.swap(true, SeqCst) {
            return;
        }
        let log = self.clone();
        self.runtime.spawn(async move {
            let garbage = log.compact().await;
            // Waiting must not keep the cache open.
            let (place, was_leading, weak) = (log.place.clone(), log.fence().is_ok(), Arc::downgrade(&log));
            drop(log);
            sleep(GRACE).await;
            if let Err(fault) = async { place.purge(garbage?).await }.await
                && was_leading
            {
                tracing::warn!("the commit log `{}` is not compacted, and grows meanwhile: {fault}", place.entries);
            }
            weak.upgrade().inspect(|log| log.is_compacting.store(false, SeqCst));
        });
    }

    async fn compact(self: &Arc<Self>) -> Result<Garbage, Fault> {
        let (blobs, pages) = (&self.place.vault.pager.stream, &self.place.pages);
        let mark = blobs.put(format!("{pages}.mark"), Bytes::new()).await?;
        let begun = self.in_turn(|log, mut progress| async move {
            let (head, export) = (log.settled_head(&mut progress).await?, log.export().await?);
            // The cache may have been opened again, and be in the middle of catching up.
            progress.applied = None;
            (log.cached(&mut progress).await? == Some(head.position)).then_some((head, export)).ok_or_else(fenced)
        });
        let (head, export) = begun.await?;
        // Any later leader writes after the mark. So before it, the other slot has only old and failed snapshots.
        let fence = self.fence()?;
        if fence.claim.term != head.header.term || !fence.confirm(&self.version).await? {
            return Err(self.step_down(head.header.term));
        }
        let slot = head.header.snapshot.as_ref().map_or(0, |snapshot| snapshot.slot ^ 1);
        blobs.purge(&format!("{pages}.snapshots.{slot}.>"), Some(mark)).await?;
        let (pages, bytes) = self.upload(export, format!("{pages}.snapshots.{slot}.{mark}")).await?;
        let snapshot = Some(Snapshot { of: head.position, weight: head.header.weight, bytes, slot, pages });
        self.in_turn(|log, mut progress| async move {
            let header = Header { snapshot, ..log.settled_head(&mut progress).await?.next(0) };
            match header.term == head.header.term {
                true => log.append(&mut progress, header, &[], WriteBatch::default()).await,
                false => Err(fenced()),
            }
        })
        .await?;
        Ok(Garbage { entries: head.position.sequence, pages: mark })
    }

    pub(super) async fn export(&self) -> Result<Export, Fault> {
        self.on_cache(|cache| Export::new(&*cache.snapshot()?)).await
    }

    /// Also gives its size.
    pub(super) async fn upload(&self, mut export: Export, root: String) -> Result<(Pages, u64), Fault> {
        let (pager, mut pages, mut bytes) = (&self.place.vault.pager, Pages { root, count: 0 }, 0);
        loop {
            let (mut page, limit) = (Vec::with_capacity(pager.page_bytes), pager.page_bytes as u64);
            let read = self.on_cache(move |_| match export.by_ref().take(limit).read_to_end(&mut page) {
                Ok(_) => Ok((export, page)),
                Err(error) => Err(error.downcast().unwrap_or_else(|error| Fault::fatal(error.to_string()))),
            });
            (export, page) = read.await?;
            if page.is_empty() {
                return Ok((pages, bytes));
            }
            pager.write_page(&pages.root, pages.count, &page).await?;
            (pages.count, bytes) = (pages.count + 1, bytes + page.len() as u64);
        }
    }
}

impl Place {
    async fn purge(&self, garbage: Garbage) -> Result<(), Fault> {
        self.vault.logs.purge(&self.entries, Some(garbage.entries)).await?;
        self.vault.pager.stream.purge(&format!("{}.>", self.pages), Some(garbage.pages)).await
    }
}
