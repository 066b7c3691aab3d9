//! The `http` interface.

use std::time::Duration;

use arashi_model::{Charge, Fault, FaultKind};
use arashi_outbound::http::{Client, Headers, MAX_BODY_BYTES, MAX_TIMEOUT, Method, Request, Target};
use wasmtime::Result;

use super::Context;
use crate::wit::{http, types};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

impl http::Host for Context {
    async fn send(&mut self, request: http::Request) -> Result<Result<http::Response, types::Error>> {
        Ok(self.fetch(request).await.map_err(|Fault { kind, message }| {
            let kind = match kind {
                FaultKind::Unavailable => types::ErrorKind::Unavailable,
                FaultKind::Retry => types::ErrorKind::Retry,
                _ => types::ErrorKind::Invalid,
            };
            types::Error { kind, message }
        }))
    }
}

impl Context {
    async fn fetch(&mut self, request: http::Request) -> Result<http::Response, Fault> {
        let too_early = || Fault::invalid("a plugin cannot send requests while it describes itself; wait for `open`");
        let reach = self.surroundings.reach.as_ref().ok_or_else(too_early)?;
        let request = checked(request).map_err(Fault::invalid)?;
        let mut charge = Charge::new(self.surroundings.memory.clone());
        charge.try_set(request.body.len())?;
        let client = self.http.get_or_insert_with(|| Client::new(reach.hosts.clone(), None));
        let response = self.deadline.wait_for(client.fetch(request, &mut charge)).await?;
        let headers =
            response.headers.iter().map(|(name, value)| http::Header { name: name.into(), value: value.into() });
        Ok(http::Response { status: response.status, headers: headers.collect(), body: response.body })
    }
}

fn checked(request: http::Request) -> Result<Request, String> {
    if request.body.len() > MAX_BODY_BYTES {
        return Err(format!("the request's body is larger than {} MiB", MAX_BODY_BYTES >> 20));
    }
    let timeout = request.timeout_ms.map_or(DEFAULT_TIMEOUT, |millis| Duration::from_millis(millis.into()));
    if timeout.is_zero() || timeout > MAX_TIMEOUT {
        return Err(format!("a request's timeout must be from 1ms to {MAX_TIMEOUT:?}, but is {timeout:?}"));
    }
    let mut headers = Headers::default();
    request.headers.iter().try_for_each(|header| headers.add(&header.name, &header.value))?;
    let (method, target) = (Method::parse(&request.method)?, Target::parse(&request.url)?);
    Ok(Request { method, target, headers, body: request.body.into(), timeout })
}
