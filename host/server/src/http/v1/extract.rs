//! Extractors that refuse in the API's own form.

use arashi_model::shorten;
use axum::{
    extract::{self, FromRequest, FromRequestParts, Request},
    http::request::Parts,
    response::{IntoResponse, Response},
};
use bytesize::ByteSize;
use serde::{Serialize, de::DeserializeOwned};

use crate::{ApiError, http::body::read_text};

const MAX_JSON_BYTES: usize = 1 << 20;
/// A parser's complaint may quote its input.
const MAX_COMPLAINT_BYTES: usize = 500;

pub(super) struct Json<T>(pub T);

pub(super) struct JsonUpTo<T, const MAX_BYTES: usize>(pub T);

pub(super) struct Path<T>(pub T);

pub(super) struct Query<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        JsonUpTo::<T, MAX_JSON_BYTES>::from_request(request, state).await.map(|json| Self(json.0))
    }
}

/// Any content type will do, and no body at all is an empty object. serde_json refuses more than 128 levels.
impl<T: DeserializeOwned, S: Send + Sync, const MAX_BYTES: usize> FromRequest<S> for JsonUpTo<T, MAX_BYTES> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let too_large =
            || ApiError::too_large(format!("the body is over the limit of {:.0}", ByteSize(MAX_BYTES as u64)));
        let bytes = read_text(request.into_body(), MAX_BYTES).await?.ok_or_else(too_large)?;
        let json = axum::Json::from_bytes(if bytes.is_empty() { b"{}" } else { &bytes });
        json.map(|json| Self(json.0)).map_err(|rejection| complaint(rejection.body_text()))
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| complaint(rejection.body_text()))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let query = extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| complaint(rejection.body_text()))
    }
}

fn complaint(text: String) -> ApiError {
    ApiError::bad_request(shorten(text, MAX_COMPLAINT_BYTES))
}
