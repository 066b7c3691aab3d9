//! Errors as answers. DRPC routes write them as Storm does: `{"error": "FAILED_REQUEST", "errorMessage": "..."}`.

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::ApiError;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DrpcError {
    /// The kind, such as `FAILED_REQUEST` or `SERVER_TIMEOUT`.
    error: &'static str,
    error_message: String,
}

impl From<ApiError> for DrpcError {
    fn from(error: ApiError) -> Self {
        let kind = match error.status() {
            StatusCode::BAD_REQUEST => "FAILED_REQUEST",
            StatusCode::UNAUTHORIZED => "UNAUTHORIZED",
            StatusCode::FORBIDDEN => "FORBIDDEN",
            StatusCode::NOT_FOUND => "NOT_FOUND",
            StatusCode::METHOD_NOT_ALLOWED => "METHOD_NOT_ALLOWED",
            StatusCode::REQUEST_TIMEOUT => "REQUEST_TIMEOUT",
            StatusCode::PAYLOAD_TOO_LARGE => "REQUEST_TOO_LARGE",
            StatusCode::TOO_MANY_REQUESTS => "TOO_MANY_REQUESTS",
            StatusCode::SERVICE_UNAVAILABLE => "SERVER_SHUTDOWN",
            StatusCode::GATEWAY_TIMEOUT => "SERVER_TIMEOUT",
            _ => "INTERNAL_ERROR",
        };
        Self { error: kind, error_message: error.into_body().error }
    }
}

/// The response has no body yet. It carries the error, to be written by [`write`].
impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = self.status().into_response();
        let advice = match self.status() {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((RETRY_AFTER, HeaderValue::from_static("1")))
            }
            _ => None,
        };
        response.headers_mut().extend(advice);
        response.extensions_mut().insert(self);
        response
    }
}

/// Gives a response that carries an error its body.
pub(super) fn write(mut response: Response, as_storm: bool) -> Response {
    let Some(error) = response.extensions_mut().remove::<ApiError>() else { return response };
    response.headers_mut().remove(CONTENT_LENGTH);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.map(|_| Json(body(error, as_storm)).into_response().into_body())
}

/// A whole response, for a connection that is turned away unread.
pub(super) fn unread(error: ApiError, as_storm: bool) -> String {
    let (status, body) = (error.status(), body(error, as_storm).to_string());
    let headers = format!("content-type: application/json\r\ncontent-length: {}\r\nconnection: close", body.len());
    format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}")
}

fn body(error: ApiError, as_storm: bool) -> serde_json::Value {
    if as_storm { serde_json::json!(DrpcError::from(error)) } else { serde_json::json!(error.into_body()) }
}
