//! Becoming the leader of a log.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use arashi_model::Fault;
use arashi_state::WriteBatch;

use super::{
    Log, Progress, Role,
    commit::Lead,
    entry::{Head, Header, Position, Snapshot, damaged},
    fence::Fence,
    fenced,
};
use crate::vault::{packing, stream::Patience};

/// An adopted store stands for an entry that was never written, so that no cache takes it for an empty one.
const ADOPTED: Position = Position { number: 1, sequence: 0, hash: 0 };

impl Log {
    pub(super) async fn lead(self: &Arc<Self>, progress: &mut Progress, generation: u64) -> Result<(), Fault> {
        let fence = self.claim(progress, generation, 0).await?;
        let cached = self.cached(progress).await?.unwrap_or_default().number;
        let reached = fence.claim.reached.max(cached).max(self.version.load(SeqCst));
        let head = self.begin_term(fence.claim.term, reached).await?;
        self.catch_up(progress, head.position.number).await?;
        self.take_office(progress, fence, head).await
    }

    /// Begins the log with what the cache holds.
    pub(super) async fn adopt(self: &Arc<Self>, progress: &mut Progress, generation: u64) -> Result<(), Fault> {
        let start = Head { position: ADOPTED, header: Header::default() };
        // Whoever leads after a crash here finds the log cut short, and does not start empty.
        let fence = self.claim(progress, generation, ADOPTED.number).await?;
        let (term, export) = (fence.claim.term, self.export().await?);
        let (pages, bytes) = self.upload(export, format!("{}.snapshots.0.adopted-{term}", self.place.pages)).await?;
        let snapshot = Some(Snapshot { of: ADOPTED, weight: 0, bytes, slot: 0, pages });
        let header = Header { term, snapshot, ..start.next(0) };
        let position = self.offer(0, &header, packing::pack(&self.place.entries, &header, &[])).await?;
        let position = position.ok_or_else(|| Fault::fatal("the topology has state in the cluster already"))?;
        self.apply(progress, position, || Ok(WriteBatch::default())).await?;
        self.catch_up(progress, position.number).await?;
        self.take_office(progress, fence, Head { position, header }).await
    }

    /// From here on, no earlier leader can answer a query.
    async fn claim(&self, progress: &mut Progress, generation: u64, reached: u64) -> Result<Fence, Fault> {
        self.role.send_replace(Role::Follower);
        progress.lead = None;
        self.note_if_settled(progress);
        self.place.claims.take(generation, reached).await?.ok_or_else(|| self.give_way())
    }

    /// From here on, no earlier leader can commit. It comes before catching up, which a live one could outrun.
    async fn begin_term(&self, term: u64, reached: u64) -> Result<Head, Fault> {
        let (subject, mut patience) = (&self.place.entries, Patience::default());
        loop {
            let head = self.place.head().await?;
            let is_whole = head.position.number >= reached;
            if is_whole && head.header.term < term {
                let header = Header { term, ..head.next(self.weigh(0)) };
                let payload = packing::pack(subject, &header, &[]);
                if let Some(position) = self.offer(head.position.sequence, &header, payload).await? {
                    return Ok(Head { position, header });
                }
            }
            if self.place.claims.get().await?.0.term > term {
                return Err(self.give_way());
            }
            if !patience.wait().await {
                let last = head.position.number;
                return Err(match is_whole {
                    true => Fault::unavailable("the node that had the topology has not let go of it yet"),
                    false => damaged(&format!("`{subject}` ends at entry {last}, but has had {reached}")),
                });
            }
        }
    }

    async fn take_office(self: &Arc<Self>, progress: &mut Progress, fence: Fence, head: Head) -> Result<(), Fault> {
        if !fence.confirm(&self.version).await? {
            return Err(self.give_way());
        }
        self.role.send_replace(Role::Leader(Arc::new(fence)));
        self.compact_if_due(&head.header);
        progress.lead = Some(Lead::new(head));
        Ok(())
    }

    fn give_way(&self) -> Fault {
        self.role.send_replace(Role::Fenced);
        fenced()
    }
}
