//! One task of the `http` sink. A record is safe once it is answered for, so there is nothing to flush.

use std::sync::Arc;

use arashi_model::{Call, Charge, Effects, Event, Fault, MemoryBudget, Operator, Task, shorten};
use arashi_outbound::http::{Client, HttpError, Request, Response};
use async_trait::async_trait;

use super::{
    KEY_HEADER, Settings,
    batch::{Part, Sending},
    patience::Patience,
};
use crate::format::RowEncoder;

const QUOTED_BYTES: usize = 300;

pub struct Sender {
    settings: Arc<Settings>,
    client: Client,
    /// One for each input.
    encoders: Vec<RowEncoder>,
    memory: Arc<MemoryBudget>,
    patience: Patience,
    /// A batch that an outage has interrupted.
    sending: Option<Sending>,
}

impl Sender {
    pub(super) fn new(settings: Arc<Settings>, task: &Task) -> Result<Self, Fault> {
        let encoders = task.inputs.iter().map(|input| RowEncoder::new(settings.format, &input.fields, &[]));
        Ok(Self {
            client: Client::new(settings.hosts.clone(), settings.tls.clone()),
            encoders: encoders.collect::<Result<_, _>>().map_err(Fault::fatal)?,
            memory: task.memory.clone(),
            patience: Patience::default(),
            sending: None,
            settings,
        })
    }

    /// Gives a response that settles the part one way or the other.
    async fn send(&mut self, Part { body, key }: Part) -> Result<Response, Fault> {
        let Settings { method, target, headers, timeout, rejections, .. } = &*self.settings;
        let (mut headers, mut charge) = (headers.clone(), Charge::new(self.memory.clone()));
        headers.add(KEY_HEADER, &key).map_err(Fault::fatal)?;
        charge.set(body.capacity());
        let request =
            Request { method: method.clone(), target: target.clone(), headers, body: body.into(), timeout: *timeout };
        let response = self.client.submit(&request, &mut charge).await.map_err(|error| match error {
            HttpError::Refused(reason) => Fault::fatal(reason),
            HttpError::Unavailable(reason) | HttpError::Unanswered(reason) => self.patience.on_failure(reason, None),
        })?;
        if is_success(&response) || rejections.contains(&response.status) {
            self.patience.on_answer();
            return Ok(response);
        }
        // Its body is left out, as a refusal may repeat a part of the credentials.
        let reason = format!("{target} answered {}{}", response.status_line(), advice(response.status));
        Err(self.patience.on_failure(reason, response.retry_after()))
    }

    fn rejection(&self, response: &Response) -> String {
        let said = shorten(String::from_utf8_lossy(response.body.trim_ascii()).into_owned(), QUOTED_BYTES);
        let colon = if said.is_empty() { "" } else { ": " };
        format!("{} rejected it with {}{colon}{said}", self.settings.target, response.status_line())
    }
}

#[async_trait]
impl Operator for Sender {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Deliver { tuples, series, first } = call.event else { return Ok(Effects::consumed(call.items())) };
        self.patience.check()?;
        let (batch, input) = (tuples.batch, tuples.input);
        let begun = self.sending.take().filter(|sending| sending.is_of(batch, series, first));
        let mut sending =
            begun.unwrap_or_else(|| Sending::new(&self.settings, &self.encoders[input], batch, series, first));
        while let Some(part) = sending.part(&self.settings, &self.encoders[input], batch)? {
            match self.send(part).await {
                Ok(response) if is_success(&response) => sending.on_accepted(),
                Ok(response) => sending.on_rejected(|| self.rejection(&response)),
                Err(fault) => {
                    self.sending = Some(sending);
                    return Err(fault);
                }
            }
        }
        Ok(sending.into_effects())
    }

    fn least_items(&self) -> usize {
        self.settings.batch_rows
    }
}

fn is_success(response: &Response) -> bool {
    (200..300).contains(&response.status)
}

fn advice(status: u16) -> &'static str {
    match status {
        300..400 => "; redirects are not followed, so set `url` to the final address",
        401 | 403 | 407 => "; check the credentials in `headers` or `url`",
        404 | 410 => "; check `url`",
        405 => "; check `method`",
        415 => "; check `format` and the Content-Type in `headers`",
        408 | 429 => "",
        400..500 => "; if that is how it refuses a bad record, add the status to `rejected-statuses`",
        _ => "",
    }
}
