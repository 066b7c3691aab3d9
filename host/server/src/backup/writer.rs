//! Writes an archive as fast as its client takes it, and holds no thread while it waits.

use std::{
    io::{Cursor, Read},
    time::SystemTime,
};

use arashi_cluster::Tunnel;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};
use tokio::io::AsyncReadExt;

use super::format::{BLOCK_BYTES, End, Member, hex, padding};
use crate::{
    ApiError,
    files::PRIVATE_FILE,
    inspect::{Feed, Readers},
    tenants::Tenant,
};

pub const CHUNK_BYTES: u64 = 512 << 10;

pub struct Writer<'a> {
    readers: &'a Readers,
    feed: &'a Feed,
    digest: Sha256,
}

/// What a file of the archive is read from.
pub enum Content {
    /// It may block, and is read in its tenant's turns.
    Local(Box<dyn Read + Send>),
    Remote(Tunnel),
}

impl Content {
    pub fn local(reader: impl Read + Send + 'static) -> Self {
        Self::Local(Box::new(reader))
    }

    /// Gives fewer than `bytes` only at its end.
    pub async fn read(self, readers: &Readers, tenant: &Tenant, bytes: u64) -> Result<(Self, Vec<u8>), ApiError> {
        let mut chunk = Vec::new();
        match self {
            Self::Local(mut reader) => {
                let read = move || {
                    reader.by_ref().take(bytes).read_to_end(&mut chunk)?;
                    Ok((Self::Local(reader), chunk))
                };
                readers.read_unmetered(tenant, read).await
            }
            Self::Remote(mut tunnel) => {
                let read = (&mut tunnel).take(bytes).read_to_end(&mut chunk).await;
                read.map_err(|error| ApiError::unavailable(format!("its node stopped sending it: {error}")))?;
                Ok((Self::Remote(tunnel), chunk))
            }
        }
    }
}

impl<'a> Writer<'a> {
    pub fn new(readers: &'a Readers, feed: &'a Feed) -> Self {
        Self { readers, feed, digest: Sha256::new() }
    }

    pub async fn add(
        &mut self,
        tenant: &Tenant,
        member: Member,
        bytes: u64,
        mut content: Content,
    ) -> Result<(), ApiError> {
        self.send(header(&member, bytes)?).await?;
        let mut left = bytes;
        while left > 0 {
            let (mut chunk, mut digest);
            (content, chunk) = content.read(self.readers, tenant, left.min(CHUNK_BYTES)).await?;
            if chunk.is_empty() {
                return Err(ApiError::internal(format!("{member} is shorter than it said")));
            }
            (left, digest) = (left - chunk.len() as u64, self.digest.clone());
            let hash = move || {
                digest.update(&chunk);
                Ok((chunk, digest))
            };
            (chunk, self.digest) = self.readers.read_unmetered(tenant, hash).await?;
            self.feed.send(chunk).await?;
        }
        self.send(vec![0; padding(bytes) as usize]).await
    }

    pub async fn add_json(
        &mut self,
        tenant: &Tenant,
        member: Member,
        value: impl Serialize + Send + 'static,
    ) -> Result<(), ApiError> {
        let write = move || Ok(serde_json::to_vec(&value).map_err(anyhow::Error::from)?);
        let json = self.readers.read_unmetered(tenant, write).await?;
        self.add(tenant, member, json.len() as u64, Content::local(Cursor::new(json))).await
    }

    pub async fn finish(mut self, tenant: &Tenant) -> Result<(), ApiError> {
        self.add_json(tenant, Member::End, End { sha256: hex(&self.digest) }).await?;
        self.send(vec![0; 2 * BLOCK_BYTES]).await
    }

    async fn send(&mut self, bytes: Vec<u8>) -> Result<(), ApiError> {
        self.digest.update(&bytes);
        self.feed.send(bytes).await
    }
}

fn header(member: &Member, bytes: u64) -> Result<Vec<u8>, ApiError> {
    let mut header = Header::new_ustar();
    header.set_path(member.to_string())?;
    header.set_entry_type(EntryType::Regular);
    header.set_size(bytes);
    header.set_mode(PRIVATE_FILE);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
    header.set_cksum();
    Ok(header.as_bytes().to_vec())
}
