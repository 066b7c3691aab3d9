//! Requests to a process's own loopback listener.

use std::time::Duration;

use serde_json::Value;
use ureq::{
    Agent, Body, Error,
    http::{Request, Response},
};

const LOOPBACK: &str = "http://127.0.0.1:";
/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub status: u16,
    pub body: String,
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{self:?} is not JSON: {error}"))
    }
}

/// The address that a process says it listens on.
pub(crate) fn url_in(log: &str) -> Option<String> {
    let (_, rest) = log.split_once(LOOPBACK)?;
    let (port, _) = rest.split_once(|next: char| !next.is_ascii_digit())?;
    Some(format!("{LOOPBACK}{port}"))
}

pub(crate) fn get(url: &str) -> Result<Answer, Error> {
    read(agent(PATIENCE).get(url).call()?)
}

pub(crate) fn post(url: &str, body: &[u8]) -> Result<Answer, Error> {
    read(agent(PATIENCE).post(url).send(body)?)
}

pub(crate) fn request(
    method: &str,
    url: &str,
    headers: &[(&str, String)],
    body: &[u8],
    patience: Duration,
) -> Result<Answer, Error> {
    let agent = agent(patience);
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
    read(if body.is_empty() { agent.run(request.body(())?)? } else { agent.run(request.body(body)?)? })
}

fn agent(patience: Duration) -> Agent {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false);
    config.timeout_global(Some(patience)).build().into()
}

fn read(mut response: Response<Body>) -> Result<Answer, Error> {
    let body = response.body_mut().with_config().read_to_vec()?;
    Ok(Answer { status: response.status().as_u16(), body: String::from_utf8_lossy(&body).into_owned() })
}
