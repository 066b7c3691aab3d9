//! Storm's DRPC routes.

use std::{error::Error, sync::Arc};

use axum::{
    body::{Body, HttpBody, to_bytes},
    extract::{self, FromRequestParts, Path},
    http::{StatusCode, header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use tokio::time::timeout;

use super::{Closing, PATIENCE, Refusal, Site};
use crate::{Query, QueryError, Rows, query::MAX_ARGUMENT_BYTES};

#[derive(Deserialize)]
struct Target {
    name: String,
    #[serde(default)]
    args: String,
}

#[derive(Deserialize)]
struct Options {
    #[serde(default)]
    rows: Rows,
}

/// What a request's URL asks for. It is settled before the body is read, so a wrong name is refused at once.
pub(super) struct Question {
    query: Arc<Query>,
    arguments: String,
    rows: Rows,
    closing: Closing,
}

impl FromRequestParts<Site> for Question {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Refusal> {
        let bad_url = |reason| Refusal::new(StatusCode::BAD_REQUEST, reason);
        let Path(Target { name, args }) =
            Path::from_request_parts(parts, site).await.map_err(|rejection| bad_url(rejection.body_text()))?;
        let query = site.deployment.query(&name)?.clone();
        let extract::Query(Options { rows }) =
            extract::Query::try_from_uri(&parts.uri).map_err(|rejection| bad_url(rejection.body_text()))?;
        Ok(Self { query, arguments: args, rows, closing: site.closing.clone() })
    }
}

pub(super) async fn get(question: Question) -> Result<Response, Refusal> {
    let Question { query, arguments, rows, mut closing } = question;
    tokio::select! {
        biased;
        answer = query.ask(arguments, rows) => Ok(([(CONTENT_TYPE, "application/json")], answer?).into_response()),
        () = closing.begun() => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the topology has stopped")),
    }
}

pub(super) async fn post(question: Question, body: Body) -> Result<Response, Refusal> {
    let arguments = timeout(PATIENCE, read_text(body)).await.map_err(|_| {
        Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within {} s", PATIENCE.as_secs()))
    })??;
    get(Question { arguments, ..question }).await
}

async fn read_text(body: Body) -> Result<String, Refusal> {
    if body.size_hint().lower() > MAX_ARGUMENT_BYTES as u64 {
        return Err(QueryError::ArgumentsTooLarge.into());
    }
    let bytes = to_bytes(body, MAX_ARGUMENT_BYTES).await.map_err(|error| {
        match error.source().is_some_and(|cause| cause.is::<http_body_util::LengthLimitError>()) {
            true => QueryError::ArgumentsTooLarge.into(),
            false => Refusal::new(StatusCode::BAD_REQUEST, error.to_string()),
        }
    })?;
    let text = str::from_utf8(&bytes)
        .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("the argument is not UTF-8: {error}")))?;
    // A body that was sent from a file may start with a byte-order mark, which is no part of its text.
    Ok(text.strip_prefix('\u{FEFF}').unwrap_or(text).to_owned())
}
