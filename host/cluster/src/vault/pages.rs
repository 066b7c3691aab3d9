//! Bytes of any length, as numbered messages that never change.

use arashi_model::Fault;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{packing, stream::Patient};

const PAGES_AT_ONCE: usize = 4;

/// Where some bytes are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pages {
    /// Each page's subject is this and its number.
    pub root: String,
    pub count: u64,
}

pub enum Unread {
    /// As far as one server knows.
    Missing(String),
    Damaged(String),
    Failed(Fault),
}

#[derive(Clone)]
pub struct Pager {
    pub stream: Patient,
    /// A page of this size fits in a message, even if it does not compress.
    pub page_bytes: usize,
}

impl Pager {
    /// They are named for their content, so that trying again takes no more room.
    pub async fn write(&self, parent: &str, bytes: &[u8]) -> Result<Pages, Fault> {
        let root = format!("{parent}.{:032x}", xxh3_128_with_seed(bytes, self.page_bytes as u64));
        let pages = (0..).zip(bytes.chunks(self.page_bytes));
        let writes: Vec<_> = pages.map(|(number, page)| self.write_page(&root, number, page)).collect();
        let count = writes.len() as u64;
        stream::iter(writes).buffer_unordered(PAGES_AT_ONCE).try_collect::<()>().await?;
        Ok(Pages { root, count })
    }

    pub async fn write_page(&self, root: &str, number: u64, page: &[u8]) -> Result<(), Fault> {
        let subject = format!("{root}.{number}");
        let payload = packing::pack(&subject, &(), page);
        self.stream.put(subject, payload).await.map(drop)
    }

    pub async fn read_all(&self, pages: &Pages) -> Result<Vec<u8>, Unread> {
        self.read(pages).try_concat().await
    }

    pub fn read(&self, pages: &Pages) -> impl Stream<Item = Result<Vec<u8>, Unread>> + Send + use<> {
        let (pager, root) = (self.clone(), pages.root.clone());
        let read = move |number| pager.clone().read_page(format!("{root}.{number}"));
        stream::iter(0..pages.count).map(read).buffered(PAGES_AT_ONCE)
    }

    async fn read_page(self, subject: String) -> Result<Vec<u8>, Unread> {
        match self.stream.read(&subject, 0).await.map_err(Unread::Failed)?.first() {
            Some(message) => packing::unpack(message).map(|((), page)| page).ok_or(Unread::Damaged(subject)),
            None => Err(Unread::Missing(subject)),
        }
    }
}
