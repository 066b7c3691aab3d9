//! Requests to JetStream. The library's own calls hide the error codes that tell a conflict from a write in flight.

use std::time::Duration;

use arashi_model::Fault;
use async_nats::{Client, Request, RequestErrorKind, connection::State};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::timeout;

/// A request that is lost with a leader is sent again after this long, and a little more if it is large.
const TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT_PER_KIB: Duration = Duration::from_millis(4);

pub const NO_MESSAGE: u32 = 10037;
pub const NOT_FOR_ACCOUNT: u32 = 10039;
pub const NAME_IN_USE: u32 = 10058;
pub const NO_STREAM: u32 = 10059;
pub const WRONG_LAST_SEQUENCE: u32 = 10071;
pub const NOT_CLUSTERED: u32 = 10074;

#[derive(Deserialize)]
pub struct Refusal {
    #[serde(default, rename = "err_code")]
    pub code: u32,
    #[serde(default)]
    pub description: String,
}

impl Refusal {
    /// `doing` completes "cannot ...".
    pub fn into_fault(self, doing: &str) -> Fault {
        Fault::unavailable(format!("NATS cannot {doing}: {} (error {})", self.description, self.code))
    }
}

#[derive(Deserialize)]
struct Verdict {
    error: Option<Refusal>,
}

pub async fn ask<T: DeserializeOwned>(
    client: &Client,
    subject: String,
    request: Request,
) -> Result<Result<T, Refusal>, Fault> {
    expect_connected(client)?;
    let kib = request.payload.as_ref().map_or(0, |payload| payload.len() >> 10);
    // The library's timeout leaves out the wait for room in its queue.
    let answer = timeout(TIMEOUT + TIMEOUT_PER_KIB * kib as u32, client.send_request(subject, request.timeout(None)));
    let answer = answer.await.map_err(|_| Fault::unavailable("NATS did not answer in time"))?;
    let answer = answer.map_err(|error| match error.kind() {
        RequestErrorKind::NoResponders => Fault::unavailable("NATS has no leader for the cluster's streams"),
        _ => Fault::unavailable(format!("NATS did not take a request: {error}")),
    })?;
    let strange = |_| Fault::unavailable(format!("NATS gave an answer that cannot be read ({:?})", answer.status));
    match serde_json::from_slice::<Verdict>(&answer.payload).map_err(strange)?.error {
        Some(refusal) => Ok(Err(refusal)),
        None => serde_json::from_slice(&answer.payload).map(Ok).map_err(strange),
    }
}

pub fn json(body: &serde_json::Value) -> Request {
    Request::new().payload(body.to_string().into())
}

/// Requests would pile up in the library meanwhile.
pub fn expect_connected(client: &Client) -> Result<(), Fault> {
    match client.connection_state() {
        State::Connected => Ok(()),
        _ => Err(Fault::unavailable("NATS cannot be reached")),
    }
}
