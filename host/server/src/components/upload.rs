//! Takes a component in, from a client or from a backup.

use std::{io::Read, pin::pin, sync::Arc};

use axum::body::Bytes;
use futures_util::{Stream, StreamExt};

use super::{Components, UPLOADS_PER_TENANT, compiler::Unusable};
use crate::{ApiError, api::Component, files::blocking, tenants::Tenant};

const BLOCK_BYTES: usize = 256 << 10;

impl Components {
    /// Keeps it only if it has this hash, and compiles as a plugin.
    pub async fn upload(
        &self,
        tenant: &Tenant,
        hash: &str,
        expected_bytes: u64,
        body: impl Stream<Item = Result<Bytes, ApiError>>,
    ) -> Result<Component, ApiError> {
        let holding = self.holding(tenant);
        let busy = |_| ApiError::too_many(format!("a tenant can upload {UPLOADS_PER_TENANT} components at once"));
        let _uploading = holding.uploads.try_acquire().map_err(busy)?;

        let (held, owned_hash) = (Arc::clone(&holding), hash.to_owned());
        let mut draft = blocking(move || held.shelf.begin(&owned_hash, expected_bytes, &held.storage)).await?;
        let mut body = pin!(body);
        while let Some(bytes) = body.next().await.transpose()? {
            draft = blocking(move || draft.append(&bytes).map(|()| draft)).await?;
        }
        draft.check_hash()?;
        self.compile(tenant, hash, draft.path()).await.map_err(|unusable| match unusable {
            Unusable::Refused(reason) => ApiError::unprocessable(format!("the component is refused: {reason}")),
            Unusable::Unavailable(fault) => fault.into(),
        })?;
        let held = Arc::clone(&holding);
        let component = blocking(move || Ok(held.shelf.keep(draft)?)).await?;
        self.share(tenant, hash).await.map(|()| component)
    }

    /// Shelves it if it has this hash. It is compiled when a topology first needs it. Blocks.
    pub fn adopt(&self, tenant: &Tenant, hash: &str, mut content: impl Read) -> Result<(), ApiError> {
        let shelf = &self.holding(tenant).shelf;
        if shelf.find(hash).is_some() && shelf.verify(hash)? {
            return Ok(());
        }
        let (mut draft, mut block) = (shelf.begin(hash, 0, &tenant.storage)?, vec![0; BLOCK_BYTES]);
        let cut_short = |error| ApiError::bad_request(format!("the component {hash} cannot be read: {error}"));
        while let length @ 1.. = content.read(&mut block).map_err(cut_short)? {
            draft.append(&block[..length])?;
        }
        draft.check_hash()?;
        Ok(shelf.keep(draft).map(drop)?)
    }
}
