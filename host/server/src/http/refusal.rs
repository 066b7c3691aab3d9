//! Errors as Storm's DRPC server writes them: `{"error": "FAILED_REQUEST", "errorMessage": "..."}`.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::MAX_CONNECTIONS;
use crate::QueryError;

pub(super) struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    fn body(&self) -> serde_json::Value {
        let error = match self.status {
            StatusCode::BAD_REQUEST => "FAILED_REQUEST",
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
        serde_json::json!({ "error": error, "errorMessage": self.message })
    }
}

impl From<QueryError> for Refusal {
    fn from(error: QueryError) -> Self {
        let status = match error {
            QueryError::Unknown { .. } => StatusCode::NOT_FOUND,
            QueryError::ArgumentsTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            QueryError::Busy => StatusCode::TOO_MANY_REQUESTS,
            QueryError::Failed { .. } | QueryError::TooManyRows { .. } | QueryError::AnswerTooLarge => {
                StatusCode::BAD_REQUEST
            }
            QueryError::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            QueryError::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self.body())).into_response()
    }
}

/// A whole response, for a connection that is turned away unread.
pub(super) fn too_many_connections() -> String {
    let refusal = Refusal::new(StatusCode::TOO_MANY_REQUESTS, format!("{MAX_CONNECTIONS} connections are open"));
    let (status, body) = (refusal.status, refusal.body().to_string());
    let headers = format!("content-type: application/json\r\ncontent-length: {}\r\nconnection: close", body.len());
    format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}")
}
