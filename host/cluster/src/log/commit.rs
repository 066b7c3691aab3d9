//! The leader's side: into the log first, and then into the cache.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use arashi_model::Fault;
use arashi_state::WriteBatch;
use bytes::Bytes;
use tokio::time::Instant;

use super::{
    Log, Progress,
    entry::{Head, Header, Position, damaged},
};
use crate::vault::{
    packing,
    stream::{Append, Appended, Patience},
};

/// How often a busy leader notes how far the log has come, and so learns of a successor who is waiting for a gap.
const CONFIRM_EVERY: Duration = Duration::from_secs(2);

pub struct Lead {
    /// The last entry that is known to be in the log.
    pub head: Head,
    /// An entry that has been sent. Only sending it again tells whether it counts.
    unsure: Option<Unsure>,
    /// It failed for its caller, but has been sent.
    unanswered: Option<WriteBatch>,
    confirmed: Instant,
}

#[derive(Clone)]
struct Unsure {
    header: Header,
    payload: Bytes,
}

impl Lead {
    pub fn new(head: Head) -> Self {
        Self { head, unsure: None, unanswered: None, confirmed: Instant::now() }
    }
}

impl Progress {
    fn lead(&mut self) -> Result<&mut Lead, Fault> {
        self.lead.as_mut().ok_or_else(super::fenced)
    }
}

impl Log {
    pub(super) async fn commit(self: &Arc<Self>, batch: WriteBatch) -> Result<(), Fault> {
        self.in_turn(|log, mut progress| {
            log.is_unsettled.store(true, SeqCst);
            async move {
                let written = log.write(&mut progress, batch).await;
                log.note_if_settled(&progress);
                written
            }
        })
        .await
    }

    async fn write(self: &Arc<Self>, progress: &mut Progress, batch: WriteBatch) -> Result<(), Fault> {
        let head = self.settled_head(progress).await?;
        if progress.lead()?.unanswered.take().is_none_or(|earlier| !batch.repeats(&earlier)) {
            let (pager, offered) = (&self.place.vault.pager, batch.clone());
            let mut body = self.on_cache(move |cache| cache.admit(&offered).map(|()| offered.encode())).await?;
            let mut header = head.next(self.weigh(body.len()));
            if body.len() > pager.page_bytes {
                let parent = format!("{}.commits.{}", self.place.pages, header.number);
                header.pages = Some(pager.write(&parent, &std::mem::take(&mut body)).await?);
            }
            progress.lead()?.unanswered = Some(batch.clone());
            self.append(progress, header, &body, batch).await?;
        }
        let lead = progress.lead()?;
        lead.unanswered = None;
        self.compact_if_due(&lead.head.header);
        if lead.confirmed.elapsed() >= CONFIRM_EVERY {
            lead.confirmed = Instant::now();
            let log = self.clone();
            self.runtime.spawn(async move { log.confirm().await });
        }
        Ok(())
    }

    /// Only after [`Log::settled_head`].
    pub(super) async fn append(
        &self,
        progress: &mut Progress,
        header: Header,
        body: &[u8],
        batch: WriteBatch,
    ) -> Result<(), Fault> {
        let lead = progress.lead()?;
        lead.unsure = Some(Unsure { payload: packing::pack(&self.place.entries, &header, body), header });
        self.make_sure(lead).await?;
        let position = lead.head.position;
        match self.apply(progress, position, move || Ok(batch)).await {
            Err(_) if self.cache.is_damaged() => self.catch_up(progress, position.number).await,
            applied => applied,
        }
    }

    /// Fails unless it leads, and has all of the log in its cache.
    pub(super) async fn settled_head(&self, progress: &mut Progress) -> Result<Head, Fault> {
        self.fence()?;
        let lead = progress.lead()?;
        self.make_sure(lead).await?;
        let head = lead.head.clone();
        self.catch_up(progress, head.position.number).await?;
        Ok(head)
    }

    /// Finds out whether the last commit counts, and mends the cache if that is damaged.
    pub(super) async fn settle(self: &Arc<Self>) -> Result<(), Fault> {
        self.in_turn(|log, mut progress| async move {
            let settled = match log.fence() {
                Ok(_) => log.settled_head(&mut progress).await.map(drop),
                Err(_) if log.cache.is_damaged() => log.catch_up(&mut progress, 0).await,
                Err(_) => Ok(()),
            };
            log.note_if_settled(&progress);
            settled
        })
        .await
    }

    pub(super) fn note_if_settled(&self, Progress { applied, lead }: &Progress) {
        let lead = lead.as_ref().filter(|_| self.fence().is_ok());
        let is_unsettled = lead.is_some_and(|lead| lead.unsure.is_some() || *applied != Some(lead.head.position));
        self.is_unsettled.store(is_unsettled, SeqCst);
    }

    async fn make_sure(&self, lead: &mut Lead) -> Result<(), Fault> {
        let Some(Unsure { header, payload }) = lead.unsure.clone() else { return Ok(()) };
        let Some(position) = self.offer(lead.head.position.sequence, &header, payload).await? else {
            return Err(self.step_down(header.term));
        };
        (lead.head, lead.unsure) = (Head { position, header }, None);
        Ok(())
    }

    /// None if another leader's entry has followed the one at `after`, or will.
    pub(super) async fn offer(&self, after: u64, header: &Header, payload: Bytes) -> Result<Option<Position>, Fault> {
        let (logs, subject, hash) = (&self.place.vault.logs, &self.place.entries, packing::checksum(&payload));
        let append = Append { subject: subject.clone(), payload, after: Some(after), lifetime: None };
        let (at, mut patience) = (|sequence| Position { number: header.number, sequence, hash }, Patience::default());
        loop {
            if let Appended::At(sequence) = logs.append(append.clone()).await? {
                return Ok(Some(at(sequence)));
            }
            if let Some(next) = logs.read(subject, after).await?.first() {
                return Ok((Head::parse(next)?.0.position.hash == hash).then(|| at(next.sequence)));
            }
            if self.place.claims.get().await?.0.term > header.term {
                return Ok(None);
            }
            if !patience.wait().await {
                return Err(damaged(&format!("entry {} of `{subject}` is missing", header.number - 1)));
            }
        }
    }
}
