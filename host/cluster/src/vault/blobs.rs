//! Named bytes of any length. A blob is its pages, and then a message that lists them.

use arashi_model::Fault;
use bytes::Bytes;

use super::{
    Vault, packing,
    pages::{Pages, Unread},
    stream::Patience,
};

const ROOT: &str = "blobs";

impl Vault {
    /// A blob that it replaces keeps its room until the name is removed.
    pub async fn put_blob(&self, name: &str, bytes: Bytes) -> Result<(), Fault> {
        let subject = listing(name)?;
        let payload = packing::pack(&subject, &self.pager.write(&subject, &bytes).await?, &[]);
        self.pager.stream.put(subject, payload).await.map(drop)
    }

    pub async fn has_blob(&self, name: &str) -> Result<bool, Fault> {
        Ok(self.pages_of(name).await?.is_some())
    }

    pub async fn get_blob(&self, name: &str) -> Result<Option<Bytes>, Fault> {
        let mut patience = Patience::default();
        loop {
            let Some(pages) = self.pages_of(name).await? else { return Ok(None) };
            match self.pager.read_all(&pages).await {
                Ok(bytes) => return Ok(Some(bytes.into())),
                Err(Unread::Missing(_)) if patience.wait().await => {}
                Err(Unread::Missing(_)) => return Err(damaged(name, "a part of it is missing")),
                Err(Unread::Damaged(_)) => return Err(damaged(name, "a part of it does not match its checksum")),
                Err(Unread::Failed(fault)) => return Err(fault),
            }
        }
    }

    /// The blob of that name, and all under it.
    pub async fn remove_blobs(&self, prefix: &str) -> Result<(), Fault> {
        self.pager.stream.purge(&packing::filter(ROOT, prefix)?, None).await
    }

    async fn pages_of(&self, name: &str) -> Result<Option<Pages>, Fault> {
        let Some(message) = self.pager.stream.last(&listing(name)?).await? else { return Ok(None) };
        let (pages, _) = packing::unpack(&message).ok_or_else(|| damaged(name, "it does not match its checksum"))?;
        Ok(Some(pages))
    }
}

/// No part of a name becomes its last token.
fn listing(name: &str) -> Result<String, Fault> {
    Ok(packing::subject(ROOT, name)? + ".#")
}

fn damaged(name: &str, cause: &str) -> Fault {
    Fault::fatal(format!("`{name}` in NATS is damaged: {cause}; upload it again, or restore NATS's data"))
}
