//! One kept-alive connection to the listener of a run or a server.

use std::{io::Read, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::Agent;

pub struct Client {
    agent: Agent,
    url: String,
    authorization: Option<String>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        // Not a global timeout, for which the client would start a thread with every request.
        let patience = Some(Duration::from_secs(60));
        Self { agent: config.timeout_recv_response(patience).build().into(), url: url.to_owned(), authorization: None }
    }

    pub fn with_token(self, token: &str) -> Self {
        Self { authorization: Some(format!("Bearer {token}")), ..self }
    }

    pub fn get(&self, path: &str) -> Result<String> {
        Ok(std::io::read_to_string(self.open(path)?)?)
    }

    /// For an answer that goes on.
    pub fn open(&self, path: &str) -> Result<impl Read + use<>> {
        let request = self.agent.get(format!("{}{path}", self.url));
        let request = self.authorization.iter().fold(request, |request, value| request.header("authorization", value));
        let mut response = request.call()?;
        let status = response.status();
        ensure!(
            status.is_success(),
            "GET {path} was answered with {status}: {}",
            response.body_mut().read_to_string()?
        );
        Ok(response.into_body().into_reader())
    }

    /// Asks the query `words` for the sum of the counts of some plain words.
    pub fn sum_of(&self, words: &str) -> Result<u64> {
        let answer = self.get(&format!("/drpc/words/{}", words.replace(' ', "%20")))?;
        let [[sum]]: [[u64; 1]; 1] = serde_json::from_str(&answer).with_context(|| format!("{answer} is no sum"))?;
        Ok(sum)
    }

    pub fn json(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.get(path)?)?)
    }

    pub fn counter(&self, component: &str, counter: &str) -> Result<u64> {
        counter_in(&self.json("/status")?, component, counter)
    }
}

pub fn counter_in(status: &Value, component: &str, counter: &str) -> Result<u64> {
    let found = status["components"].as_array().into_iter().flatten().find(|it| it["name"] == component);
    found.and_then(|it| it[counter].as_u64()).with_context(|| format!("no `{counter}` of `{component}` in {status}"))
}
