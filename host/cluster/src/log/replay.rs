//! Brings the cache up to the log: entry by entry if it can, and otherwise from the snapshot.

use std::{
    io::{self, Read},
    pin::pin,
    sync::atomic::Ordering::SeqCst,
};

use arashi_model::{Fault, FaultKind};
use arashi_state::WriteBatch;
use futures_util::TryStreamExt;
use tokio::sync::{Semaphore, mpsc};

use super::{
    Log, Progress,
    entry::{Head, Position, Snapshot, damaged},
    interrupted,
};
use crate::vault::{pages::Unread, stream::Patience};

enum Stop {
    Failed(Fault),
    /// Something that leads on from this entry is not there. It may have been compacted, or the answer be stale.
    Lacks {
        after: u64,
        page: Option<String>,
    },
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl Stop {
    fn at_page(after: u64, unread: Unread) -> Self {
        match unread {
            Unread::Missing(page) => Self::Lacks { after, page: Some(page) },
            Unread::Damaged(page) => damaged(&format!("`{page}` does not match its checksum")).into(),
            Unread::Failed(fault) => fault.into(),
        }
    }
}

impl Log {
    /// Catches up with all that has been committed.
    pub(super) async fn follow(&self, progress: &mut Progress) -> Result<(), Fault> {
        let (head, (claim, _)) = tokio::try_join!(self.place.head(), self.place.claims.get())?;
        self.catch_up(progress, head.position.number.max(claim.reached)).await
    }

    /// To that entry at least, and never to less than it has had.
    pub(super) async fn catch_up(&self, progress: &mut Progress, goal: u64) -> Result<(), Fault> {
        let goal = goal.max(self.version.load(SeqCst));
        let (mut patience, mut restart, mut may_mend) = (Patience::default(), None, true);
        loop {
            match self.replay(progress, goal, restart.take()).await {
                Ok(()) => break,
                Err(Stop::Failed(_)) if may_mend && self.cache.is_damaged() => may_mend = false,
                Err(Stop::Failed(fault)) => return Err(fault),
                Err(Stop::Lacks { after, page }) => restart = self.get_past(after, page, &mut patience).await?,
            }
        }
        self.is_readable.store(true, SeqCst);
        Ok(())
    }

    /// Gives a snapshot that makes up for what is lacking, or None when it is worth looking again.
    async fn get_past(
        &self,
        after: u64,
        page: Option<String>,
        patience: &mut Patience,
    ) -> Result<Option<Snapshot>, Fault> {
        loop {
            if let Some(snapshot) = self.place.head().await?.header.snapshot.filter(|it| it.of.number > after) {
                return Ok(Some(snapshot));
            }
            match (&page, patience.wait().await) {
                (Some(page), true) if self.place.vault.pager.stream.read(page, 0).await?.is_empty() => {}
                (_, true) => return Ok(None),
                (Some(page), false) => return Err(damaged(&format!("`{page}` is missing"))),
                (None, false) => {
                    return Err(damaged(&format!("entry {} of `{}` is missing", after + 1, self.place.entries)));
                }
            }
        }
    }

    async fn replay(&self, progress: &mut Progress, goal: u64, restart: Option<Snapshot>) -> Result<(), Stop> {
        let mut position = match (restart, self.cached(progress).await?) {
            (Some(snapshot), _) => self.refill(progress, Some(snapshot)).await?,
            (None, Some(position)) => position,
            (None, None) => self.refill(progress, self.place.head().await?.header.snapshot).await?,
        };
        while position.number < goal {
            let messages = self.place.vault.logs.read(&self.place.entries, position.sequence).await?;
            if messages.is_empty() {
                return Err(Stop::Lacks { after: position.number, page: None });
            }
            for message in messages {
                let (Head { position: next, header }, mut body) = Head::parse(&message)?;
                let (after, subject) = (position.number, message.subject);
                if next.number != after + 1 {
                    return Err(Stop::Lacks { after, page: None });
                }
                if header.previous != position.hash {
                    return Err(damaged(&format!("entry {after} of `{subject}` is not the one that it was")).into());
                }
                if let Some(pages) = &header.pages {
                    body = self.place.vault.pager.read_all(pages).await.map_err(|it| Stop::at_page(after, it))?;
                }
                let decode = move || match body.is_empty() {
                    true => Ok(WriteBatch::default()),
                    false => WriteBatch::decode(&body)
                        .ok_or_else(|| damaged(&format!("entry {} of `{subject}` is corrupt", next.number))),
                };
                self.apply(progress, next, decode).await?;
                position = next;
            }
        }
        self.version.fetch_max(position.number, SeqCst);
        Ok(())
    }

    /// None if the cache is empty, damaged, or a copy of something else.
    pub(super) async fn cached(&self, progress: &mut Progress) -> Result<Option<Position>, Fault> {
        if progress.applied.is_none() || self.cache.is_damaged() {
            let stamp = self.on_cache(|cache| cache.stamp()).await?;
            let stamp = stamp.and_then(|stamp| postcard::from_bytes::<(u64, Position)>(&stamp).ok());
            progress.applied = stamp.filter(|(id, _)| *id == self.place.id).map(|(_, position)| position);
        }
        Ok(progress.applied)
    }

    pub(super) async fn apply(
        &self,
        progress: &mut Progress,
        position: Position,
        batch: impl FnOnce() -> Result<WriteBatch, Fault> + Send + 'static,
    ) -> Result<(), Fault> {
        let stamp = self.stamp(position);
        progress.applied = None;
        self.on_cache(move |cache| cache.apply(&batch()?, &stamp)).await?;
        progress.applied = Some(position);
        self.version.fetch_max(position.number, SeqCst);
        Ok(())
    }

    async fn refill(&self, progress: &mut Progress, snapshot: Option<Snapshot>) -> Result<Position, Stop> {
        self.is_readable.store(false, SeqCst);
        progress.applied = None;
        let position = snapshot.as_ref().map(|snapshot| snapshot.of).unwrap_or_default();
        let stamp = self.stamp(position);
        match snapshot {
            Some(snapshot) => self.download(&snapshot, stamp).await?,
            None => self.on_cache(move |cache| cache.refill(None, &stamp)).await?,
        }
        progress.applied = Some(position);
        Ok(position)
    }

    /// A cache on disk takes the pages as they come, so it may be far larger than memory.
    async fn download(&self, snapshot: &Snapshot, stamp: Vec<u8>) -> Result<(), Stop> {
        let (cache, blocks) = (self.cache.clone(), self.cache.turns().is_some());
        let (sender, pages) = mpsc::channel(if blocks { 1 } else { Semaphore::MAX_PERMITS });
        let refill = move || cache.refill(Some(&mut Arrivals { pages, page: io::Cursor::default() }), &stamp);
        let fetch = async move {
            let mut pages = pin!(self.place.vault.pager.read(&snapshot.pages));
            while let Some(page) = pages.try_next().await?
                && sender.send(page).await.is_ok()
            {}
            Ok(())
        };
        let (fetched, refilled) = match blocks {
            true => tokio::join!(fetch, async { self.runtime.spawn_blocking(refill).await.map_err(interrupted)? }),
            false => (fetch.await, refill()),
        };
        fetched.map_err(|unread| Stop::at_page(snapshot.of.number, unread))?;
        refilled.map_err(|fault| match fault.kind {
            FaultKind::Invalid => damaged(&format!("`{}` cannot be read ({fault})", snapshot.pages.root)).into(),
            _ => fault.into(),
        })
    }

    fn stamp(&self, position: Position) -> Vec<u8> {
        postcard::to_stdvec(&(self.place.id, position)).expect("it is plain data")
    }
}

/// It blocks only if the next page has not come yet.
struct Arrivals {
    pages: mpsc::Receiver<Vec<u8>>,
    page: io::Cursor<Vec<u8>>,
}

impl Read for Arrivals {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.page.position() == self.page.get_ref().len() as u64 {
            let next = match self.pages.try_recv() {
                Err(mpsc::error::TryRecvError::Empty) => self.pages.blocking_recv(),
                next => next.ok(),
            };
            self.page = io::Cursor::new(next.unwrap_or_default());
        }
        self.page.read(buffer)
    }
}
