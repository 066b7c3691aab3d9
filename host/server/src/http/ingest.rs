//! Hands the body of a request to an `http` spout.

use arashi_connectors::{Inlet, Refusal};
use arashi_engine::Topology;
use arashi_model::shorten;
use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, header::CONTENT_ENCODING},
};
use http_body_util::BodyExt;

use crate::{
    ApiError,
    api::{BadRecord, Receipt},
};

const KEY_HEADER: &str = "idempotency-key";
const MAX_KEY_BYTES: usize = 255;

/// `not_running` says why the topology is not, if that turns out to be so.
pub(super) async fn ingest(
    topology: Option<Topology>,
    spout: &str,
    headers: &HeaderMap,
    mut body: Body,
    not_running: impl Fn() -> ApiError,
) -> Result<Receipt, ApiError> {
    let inlet = find(topology, spout)?.ok_or_else(&not_running)?;
    if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the body without a Content-Encoding"));
    }
    let (key, refuse) = (key(headers)?, |refusal| explain(refusal, &not_running));
    let mut upload = inlet.begin(body.size_hint().lower()).map_err(refuse)?;
    while let Some(frame) = body.frame().await {
        frame?.data_ref().map_or(Ok(()), |bytes| upload.push(bytes)).map_err(refuse)?;
    }
    let arashi_connectors::Receipt { request, accepted, rejected, errors, duplicate } =
        upload.submit(key).await.map_err(refuse)?;
    Ok(Receipt { request, accepted, rejected, errors: bad_records(errors), duplicate })
}

/// Nothing of the run is kept, since a topology cannot start again while its last run is held.
fn find(topology: Option<Topology>, name: &str) -> Result<Option<Inlet>, ApiError> {
    let Some(spouts) = topology.and_then(|topology| topology.spouts()) else { return Ok(None) };
    let inlets = || spouts.iter().filter_map(|(name, spout)| Some((name.as_str(), Inlet::of(&**spout)?)));
    inlets().find(|(known, _)| *known == name).map(|(_, inlet)| Some(inlet)).ok_or_else(|| {
        let known: Vec<_> = inlets().map(|(name, _)| format!("`{name}`")).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        ApiError::not_found(format!(
            "there is no `http` spout `{}`; the topology has {known}",
            shorten(name.into(), 200)
        ))
    })
}

fn key(headers: &HeaderMap) -> Result<Option<Vec<u8>>, ApiError> {
    match &headers.get_all(KEY_HEADER).iter().collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [key] if (1..=MAX_KEY_BYTES).contains(&key.len()) => Ok(Some(key.as_bytes().to_vec())),
        _ => Err(ApiError::bad_request(format!("send one Idempotency-Key, of 1 to {MAX_KEY_BYTES} bytes"))),
    }
}

fn explain(refusal: Refusal, not_running: impl Fn() -> ApiError) -> ApiError {
    match refusal {
        Refusal::Full(reason) => {
            ApiError::too_many(format!("the topology is full, so nothing was taken; try again later: {reason}"))
        }
        Refusal::TooLarge(reason) => ApiError::too_large(format!("{reason}; split it")),
        Refusal::Unreadable(errors) => {
            let first = errors.first().map_or("", |error| &error.reason);
            let message = format!("nothing was taken, because all or over 1,000 of the records are bad: {first}");
            ApiError::unprocessable(message).with("errors", bad_records(errors))
        }
        Refusal::KeyReused => {
            ApiError::unprocessable("an earlier request had this Idempotency-Key and another body; use a new key")
        }
        Refusal::NotRunning => not_running(),
        Refusal::Unconfirmed => ApiError::new(
            StatusCode::GATEWAY_TIMEOUT,
            "the topology stalled or stopped after reading the records, and may or may not commit them; \
             send them again with the same Idempotency-Key",
        ),
    }
}

fn bad_records(errors: Vec<arashi_connectors::BadRecord>) -> Vec<BadRecord> {
    errors.into_iter().map(|error| BadRecord { line: error.line, reason: error.reason }).collect()
}
