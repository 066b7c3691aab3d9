//! HTTP: the API of `arashi serve`, and the few routes that `arashi run` offers to its own machine.

mod body;
mod connections;
mod dashboard;
mod drpc;
mod ingest;
mod listener;
mod local;
mod refusal;
mod socket;
mod tls;
mod v1;

use std::time::Duration;

use axum::{
    http::{
        HeaderValue,
        header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS},
    },
    response::Response,
};

pub use self::{
    listener::{Listener, Serving},
    local::Loopback,
    tls::Tls,
};

/// How long a client may take to shake hands, to send a head, to go on with a body, or to make room for more of
/// an answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// Answers hold tenants' data, which a browser should neither keep nor run.
async fn mark_private(mut response: Response) -> Response {
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
