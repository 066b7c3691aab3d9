//! A bolt that takes each line as `METHOD URL [BODY]`, and emits the status and the body of the response.
//! A few words in the method's place make it misbehave.

use std::{collections::BTreeMap, time::Duration};

use arashi_sdk::prelude::*;
use serde::Deserialize;

export! { "send" => Sender }

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Config {
    headers: BTreeMap<String, String>,
    /// In place of failing the tuple.
    emit_errors: bool,
    /// A URL to get before it has any tuple.
    at_setup: Option<String>,
    /// It ends by emitting how many tuples this instance had.
    counts_at_finish: bool,
}

#[derive(Tuple)]
struct Line<'a> {
    line: &'a str,
}

struct Sender {
    config: Config,
    out: Stream<Line<'static>>,
    tuples: u64,
}

impl Bolt for Sender {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let config: Config = setup.config()?;
        config.at_setup.as_ref().map(|url| http::get(url).send()).transpose()?;
        Ok(Self { config, out: setup.stream("default"), tuples: 0 })
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        self.tuples += 1;
        let line = match self.obey(input.line) {
            Ok(response) => format!("{} {}", response.status, response.text()?),
            Err(error) if self.config.emit_errors => error.to_string(),
            Err(error) => return Err(error),
        };
        self.out.emit(Line { line: &line });
        Ok(())
    }

    fn finish(&mut self, _: &Context) -> Result {
        if self.config.counts_at_finish {
            self.out.emit(Line { line: &self.tuples.to_string() });
        }
        Ok(())
    }
}

impl Sender {
    fn obey(&self, order: &str) -> Result<http::Response> {
        let mut words = order.splitn(3, ' ');
        let [method, url, body] = [(); 3].map(|()| words.next().unwrap_or_default());
        let request = match method {
            "invalid" => return Err(Error::invalid("told to")),
            "retry" => return Err(Error::retry("told to")),
            "panic" => panic!("told to"),
            "careless" => {
                let headers = format!("{:?}", self.config.headers);
                info!("logging {headers}");
                return Err(if url == "fatal" { Error::fatal(headers) } else { Error::invalid(headers) });
            }
            "endless" => loop {
                http::get(url).send().ok();
            },
            "large" => http::post(url).body(vec![b'x'; (16 << 20) + 1]),
            "hasty" => http::get(url).timeout(Duration::from_millis(300)),
            _ => http::Request::new(method, url).body(body),
        };
        self.config.headers.iter().fold(request, |request, (name, value)| request.header(name, value)).send()
    }
}
