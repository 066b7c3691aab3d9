//! An audit log in a cluster's vault: the open page is a record, and each full one a blob.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{
    ApiError,
    api::AuditEntry,
    cluster::{Conflicts, Mirror, Record},
};

/// Each entry rewrites the open page, and every node's mirror has it.
const PAGE_BYTES: usize = 16 << 10;
const MAX_PAGES: usize = 256;

pub struct Pages {
    head: Record<Head>,
    appending: Mutex<()>,
}

#[derive(Default, Serialize, Deserialize)]
struct Head {
    /// The first number on each full page, oldest first.
    full: VecDeque<u64>,
    open: Vec<AuditEntry>,
}

impl Pages {
    pub fn new(mirror: &Mirror, key: String) -> Self {
        Self { head: Record::new(mirror, key), appending: Mutex::default() }
    }

    pub async fn append(&self, entry: AuditEntry) -> Result<(), ApiError> {
        let (_appending, mut conflicts) = (self.appending.lock().await, Conflicts::default());
        loop {
            let (revision, head) = self.head.read().await?.map(|head| (head.revision, head.value)).unzip();
            let mut head = head.unwrap_or_default();
            let number = head.open.last().map_or(1, |last| last.number + 1);
            self.turn_if_full(&mut head).await?;
            head.open.push(AuditEntry { number, ..entry.clone() });
            if self.head.write(revision, &head).await?.is_some() {
                return Ok(());
            }
            conflicts.back_off().await?;
        }
    }

    pub async fn read(&self, before: u64, limit: usize) -> Result<Vec<AuditEntry>, ApiError> {
        let Head { mut full, open: mut page } = self.head.read().await?.map(|head| head.value).unwrap_or_default();
        full.retain(|first| *first < before);
        let mut entries = Vec::new();
        loop {
            entries.extend(page.into_iter().rev().filter(|entry| entry.number < before).take(limit - entries.len()));
            let Some(first) = full.pop_back().filter(|_| entries.len() < limit) else { break };
            page = self.read_page(first).await?;
        }
        entries.reverse();
        Ok(entries)
    }

    /// Nobody adds to a page that is full, so nodes that turn it at once store the same bytes and drop the same page.
    async fn turn_if_full(&self, head: &mut Head) -> Result<(), ApiError> {
        let json = serde_json::to_vec(&head.open).map_err(anyhow::Error::from)?;
        let Some(first) = head.open.first().map(|entry| entry.number).filter(|_| json.len() >= PAGE_BYTES) else {
            return Ok(());
        };
        let vault = self.head.mirror().vault();
        vault.put_blob(&self.page_name(first), json.into()).await?;
        head.open.clear();
        head.full.push_back(first);
        if head.full.len() > MAX_PAGES
            && let Some(oldest) = head.full.pop_front()
        {
            vault.remove_blobs(&self.page_name(oldest)).await?;
        }
        Ok(())
    }

    /// The oldest may have just been dropped.
    async fn read_page(&self, first: u64) -> Result<Vec<AuditEntry>, ApiError> {
        let Some(json) = self.head.mirror().vault().get_blob(&self.page_name(first)).await? else {
            return Ok(Vec::new());
        };
        Ok(serde_json::from_slice(&json).map_err(anyhow::Error::from)?)
    }

    fn page_name(&self, first: u64) -> String {
        format!("{}/{first}", self.head.key())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::cluster::testing::mirrors;

    fn entry(node: usize) -> AuditEntry {
        let text = String::new;
        let (time, from, method, path, detail) = (text(), text(), text(), text(), Some("x".repeat(6000)));
        AuditEntry { number: 0, time, token: node.to_string(), from, method, path, status: 200, detail }
    }

    #[tokio::test(start_paused = true)]
    async fn nodes_that_append_at_once_lose_no_entry_and_the_oldest_pages_go() {
        let logs = mirrors::<3>().await.map(|mirror| Pages::new(&mirror, "audit".to_owned()));
        let append = async |each| {
            let appends =
                logs.iter().enumerate().flat_map(|(node, log)| (0..each).map(move |_| log.append(entry(node))));
            join_all(appends).await.into_iter().for_each(Result::unwrap);
        };
        let numbers =
            async |before, limit| Vec::from_iter(logs[1].read(before, limit).await.unwrap().iter().map(|it| it.number));
        append(10).await;
        let all = logs[0].read(u64::MAX, 1000).await.unwrap();
        assert_eq!(["0", "1", "2"].map(|node| all.iter().filter(|entry| entry.token == node).count()), [10; 3]);
        assert_eq!(numbers(u64::MAX, 1000).await, Vec::from_iter(1..=30));
        assert_eq!(numbers(20, 8).await, Vec::from_iter(12..20));

        append(250).await;
        // Three fill a page.
        assert_eq!(numbers(u64::MAX, 1000).await, Vec::from_iter(10..=780));
        assert!(logs[0].read_page(7).await.unwrap().is_empty());
    }
}
