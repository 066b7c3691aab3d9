//! Answers that are sent while they are made. Each ends with its client, its token or the server.

use std::{io, sync::Arc};

use axum::{
    body::Body,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::stream;
use tokio::task::{JoinError, JoinSet};

use super::{Caller, caller::Streaming};
use crate::{ApiError, inspect::Feed, tenants::Tenant};

/// One of a tenant's places for streams.
pub(super) struct LongAnswer {
    tenant: Arc<Tenant>,
    streaming: Streaming,
}

impl LongAnswer {
    pub fn new<R>(caller: &Caller<R>) -> Result<Self, ApiError> {
        Ok(Self { tenant: caller.tenant.clone(), streaming: caller.stream()? })
    }

    /// If it fails midway, its last line is an error's body.
    pub fn json_lines<F>(self, make: impl FnOnce(Feed) -> F) -> Response
    where
        F: Future<Output = Result<(), ApiError>> + Send + 'static,
    {
        self.send("application/jsonl", make, |error| {
            Ok([serde_json::to_vec(&error.into_body())?, b"\n".to_vec()].concat())
        })
    }

    /// If it fails midway, the connection is cut, so that no client takes a part for the whole.
    pub fn archive<F>(self, make: impl FnOnce(Feed) -> F) -> Response
    where
        F: Future<Output = Result<(), ApiError>> + Send + 'static,
    {
        self.send("application/x-tar", make, |error| {
            tracing::error!("a backup was cut short: {error}");
            Err(io::Error::other(error))
        })
    }

    fn send<F>(
        self,
        content_type: &'static str,
        make: impl FnOnce(Feed) -> F,
        failure: fn(ApiError) -> io::Result<Vec<u8>>,
    ) -> Response
    where
        F: Future<Output = Result<(), ApiError>> + Send + 'static,
    {
        let Self { tenant, streaming } = self;
        let (feed, chunks) = Feed::new(tenant.memory.clone());
        let making = make(feed);
        // Dropping the set, with the body, stops the task.
        let mut maker = JoinSet::new();
        maker.spawn(async move {
            tokio::select! {
                biased;
                () = streaming.ended() => Err(ApiError::unavailable("the token was revoked, or the server is stopping")),
                made = making => made,
            }
        });
        let body = stream::unfold((chunks, maker), move |(mut chunks, mut maker)| async move {
            let chunk = match chunks.recv().await {
                Some(chunk) => Ok(chunk),
                None => failure(error_of(maker.join_next().await?)?),
            };
            Some((chunk, (chunks, maker)))
        });
        ([(CONTENT_TYPE, content_type), (CACHE_CONTROL, "no-store")], Body::from_stream(body)).into_response()
    }
}

fn error_of(ended: Result<Result<(), ApiError>, JoinError>) -> Option<ApiError> {
    ended.unwrap_or_else(|error| Err(error.into())).err()
}
