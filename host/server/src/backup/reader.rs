//! Reads an archive as it arrives, one file after another. Nothing in it is trusted, or used as a path.
//!
//! `tar::Archive` would not do: its entries borrow it, and ours are read on one thread after another.

use std::{
    io::{self, Read},
    sync::Arc,
    time::Duration,
};

use arashi_model::{Charge, MemoryBudget, shorten};
use axum::body::{Body, Bytes};
use bytesize::ByteSize;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tar::Header;
use tokio::{runtime::Handle, time::timeout};

use super::format::{End, Member, hex, padding};
use crate::{ApiError, files::blocking};

const MAX_JSON_BYTES: u64 = 64 << 20;
/// About what a byte of JSON takes, once it has been read and parsed.
const JSON_GROWTH: usize = 4;
/// How long the rest of a refused archive is read for, since a client hears nothing until it has sent all.
const DISCARD_PATIENCE: Duration = Duration::from_secs(30);

/// Reading it blocks, and gives the content of the file that [`Reader::next`] last came to.
#[derive(Clone)]
pub struct Reader(Arc<Mutex<Input>>);

struct Input {
    body: Body,
    runtime: Handle,
    arrived: Bytes,
    digest: Sha256,
    /// Of all before the latest header.
    earlier_digest: Sha256,
    /// What is unread of the current file, and the padding after it.
    left: u64,
    padding: u64,
    /// Why the body stopped, which whoever was reading a file may have put in other words.
    failure: Option<ApiError>,
}

pub fn damaged(flaw: impl AsRef<str>) -> ApiError {
    ApiError::bad_request(format!("the backup is damaged: {}", shorten(flaw.as_ref().to_owned(), 500)))
}

impl Reader {
    pub fn new(body: Body) -> Self {
        let (runtime, arrived, digest) = (Handle::current(), Bytes::new(), Sha256::new());
        let earlier_digest = digest.clone();
        let input = Input { body, runtime, arrived, digest, earlier_digest, left: 0, padding: 0, failure: None };
        Self(Arc::new(Mutex::new(input)))
    }

    /// Skips what is left of the current file.
    pub async fn next(&self) -> Result<Member, ApiError> {
        let reader = self.clone();
        blocking(move || reader.0.lock().next()).await
    }

    /// The current file's content.
    pub async fn json<T>(&self, member: &Member, memory: &Arc<MemoryBudget>) -> Result<T, ApiError>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let (mut reader, member, mut charge) = (self.clone(), member.clone(), Charge::new(memory.clone()));
        blocking(move || {
            let bytes = reader.0.lock().left;
            if bytes > MAX_JSON_BYTES {
                return Err(damaged(format!("{member} is over the limit of {:.0}", ByteSize(MAX_JSON_BYTES))));
            }
            charge.try_set(bytes as usize * JSON_GROWTH)?;
            let mut json = Vec::new();
            reader.read_to_end(&mut json)?;
            serde_json::from_slice(&json).map_err(|error| damaged(format!("{member}: {error}")))
        })
        .await
    }

    /// Checks all that came before against the last file, which must be the current one.
    pub async fn finish(&self, memory: &Arc<MemoryBudget>) -> Result<(), ApiError> {
        let End { sha256 } = self.json(&Member::End, memory).await?;
        if sha256 != hex(&self.0.lock().earlier_digest) {
            return Err(damaged("it does not match its checksum"));
        }
        Ok(())
    }

    pub fn failure(&self) -> Option<ApiError> {
        self.0.lock().failure.clone()
    }

    pub async fn discard_rest(self) {
        let mut body = std::mem::take(&mut self.0.lock().body);
        if self.failure().is_none() {
            timeout(DISCARD_PATIENCE, async { while let Some(Ok(_)) = body.frame().await {} }).await.ok();
        }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let input = &mut *self.0.lock();
        let bytes = input.take(input.left.min(buffer.len() as u64)).map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        input.left -= bytes.len() as u64;
        Ok(bytes.len())
    }
}

impl Input {
    fn next(&mut self) -> Result<Member, ApiError> {
        let mut unread = self.left.saturating_add(self.padding);
        while unread > 0 {
            unread -= self.take(unread)?.len() as u64;
        }
        self.earlier_digest = self.digest.clone();
        let header = self.header()?;
        let mut summed = header.clone();
        summed.set_cksum();
        let is_sound = header.cksum().ok() == summed.cksum().ok() && header.entry_type().is_file();
        let bytes = header.entry_size().ok().filter(|_| is_sound);
        self.left = bytes.ok_or_else(|| damaged("where a file should begin, there is something else"))?;
        self.padding = padding(self.left);
        let path = String::from_utf8_lossy(&header.path_bytes()).into_owned();
        Member::parse(&path).ok_or_else(|| damaged(format!("it has a file {path:?}, which no backup does")))
    }

    fn header(&mut self) -> Result<Header, ApiError> {
        let mut header = Header::new_old();
        let mut rest = &mut header.as_mut_bytes()[..];
        while !rest.is_empty() {
            let bytes = self.take(rest.len() as u64)?;
            let (filled, unfilled) = rest.split_at_mut(bytes.len());
            filled.copy_from_slice(&bytes);
            rest = unfilled;
        }
        Ok(header)
    }

    /// At least one byte, unless none is asked for.
    fn take(&mut self, most: u64) -> Result<Bytes, ApiError> {
        while self.arrived.is_empty() && most > 0 {
            let frame = match self.runtime.block_on(self.body.frame()) {
                Some(frame) => frame.map_err(ApiError::from),
                None => Err(damaged("it is cut short")),
            };
            let frame = frame.inspect_err(|error| self.failure = Some(error.clone()))?;
            self.arrived = frame.into_data().unwrap_or_default();
        }
        let bytes = self.arrived.split_to(most.min(self.arrived.len() as u64) as usize);
        self.digest.update(&bytes);
        Ok(bytes)
    }
}
