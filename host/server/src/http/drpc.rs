//! Storm's DRPC requests and answers.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{self, FromRequestParts, Path},
    http::{header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Deserialize;

use super::body::read_text;
use crate::{ApiError, Query, QueryError, Rows, query::MAX_ARGUMENT_BYTES};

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

/// What a request's URL asks for.
pub(super) struct Question {
    pub name: String,
    arguments: String,
    rows: Rows,
}

impl<S: Send + Sync> FromRequestParts<S> for Question {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let target = Path::from_request_parts(parts, state).await;
        let Path(Target { name, args }) = target.map_err(|rejection| ApiError::bad_request(rejection.body_text()))?;
        let options = extract::Query::try_from_uri(&parts.uri);
        let extract::Query(Options { rows }) = options.map_err(|it| ApiError::bad_request(it.body_text()))?;
        Ok(Self { name, arguments: args, rows })
    }
}

impl Question {
    /// A body takes the place of the URL's arguments.
    pub async fn ask(self, query: &Arc<Query>, body: Option<Body>) -> Result<Response, ApiError> {
        let arguments = match body {
            Some(body) => read_arguments(body).await?,
            None => self.arguments,
        };
        Ok(([(CONTENT_TYPE, "application/json")], query.ask(arguments, self.rows).await?).into_response())
    }
}

async fn read_arguments(body: Body) -> Result<String, ApiError> {
    let bytes = read_text(body, MAX_ARGUMENT_BYTES).await?.ok_or(QueryError::ArgumentsTooLarge)?;
    String::from_utf8(bytes.into())
        .map_err(|error| ApiError::bad_request(format!("the argument is not UTF-8: {error}")))
}
