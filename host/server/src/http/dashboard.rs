//! The dashboard's files. They hold no data, so they need no token: the page asks the API for all that it shows.

use axum::{
    Router,
    extract::Path,
    http::{
        HeaderName,
        header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY},
    },
    response::{IntoResponse, Response},
    routing::get,
};
use include_dir::{Dir, include_dir};

use super::refusal;
use crate::ApiError;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/dashboard");

/// With Trusted Types required and no policy allowed, the browser refuses to read any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) fn routes() -> Router {
    Router::new()
        .route("/", get(async || send("index.html")))
        .route("/dashboard/{*file}", get(async |Path(file): Path<String>| send(&file)))
}

fn send(name: &str) -> Response {
    let Some((content_type, file)) = content_type(name).zip(FILES.get_file(name)) else {
        return refusal::write(
            ApiError::not_found("there is no such file; the dashboard is at /").into_response(),
            false,
        );
    };
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ];
    (headers, file.contents()).into_response()
}

/// Files of other kinds are for developers.
fn content_type(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')?.1 {
        "html" => Some("text/html; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "txt" => Some("text/plain; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}
