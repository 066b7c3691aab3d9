//! Answers that are sent while they are made. Each ends with its client, its token or the server.

use std::{io, sync::Arc};

use arashi_model::MemoryBudget;
use axum::{
    body::Body,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, future::BoxFuture, stream};
use tokio::task::{JoinError, JoinSet};

use super::Caller;
use crate::{ApiError, http::listener::Closing, inspect::Feed};

pub(super) struct LongAnswer {
    memory: Arc<MemoryBudget>,
    cut_short: BoxFuture<'static, ()>,
}

impl LongAnswer {
    /// Takes one of a tenant's places for streams.
    pub fn new<R>(caller: &Caller<R>) -> Result<Self, ApiError> {
        let streaming = caller.stream()?;
        Ok(Self { memory: caller.tenant.memory.clone(), cut_short: async move { streaming.ended().await }.boxed() })
    }

    pub fn until(mut closing: Closing, memory: Arc<MemoryBudget>) -> Self {
        Self { memory, cut_short: async move { closing.begun().await }.boxed() }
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
        let Self { memory, cut_short } = self;
        let (feed, chunks) = Feed::new(memory);
        let making = make(feed);
        // Dropping the set, with the body, stops the task.
        let mut maker = JoinSet::new();
        maker.spawn(async move {
            tokio::select! {
                biased;
                () = cut_short => Err(ApiError::unavailable("the token was revoked, or the server is stopping or cut off")),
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
