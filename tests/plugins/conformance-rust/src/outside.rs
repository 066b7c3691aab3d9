//! Logs, metrics, randomness, HTTP and files.

use std::{mem, time::Duration};

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::Line;

pub struct Talk {
    lines: Counter,
    last_length: Gauge,
    lengths: Histogram,
    out: Stream<Line<'static>>,
}

impl Bolt for Talk {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self {
            lines: setup.counter("lines"),
            last_length: setup.gauge("last_length"),
            lengths: setup.histogram("lengths"),
            out: setup.stream("default"),
        })
    }

    fn execute(&mut self, Line { line }: Line, _: &Context) -> Result {
        debug!("debug {line}");
        info!("info {line}");
        warn!("warn {line}");
        error!("error {line}");
        // `println!` goes nowhere on this target.
        info!("printed {line}");
        self.lines.increment();
        self.last_length.set(line.len() as f64);
        self.lengths.observe(line.len() as f64);
        self.out.emit(Line { line });
        Ok(())
    }
}

#[derive(Tuple)]
struct Roll {
    roll: String,
    now: Timestamp,
}

pub struct Dice(Stream<Roll>);

impl Bolt for Dice {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, _: Line, _: &Context) -> Result {
        self.0.emit(Roll { roll: arashi_sdk::random().to_string(), now: arashi_sdk::now() });
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FetchConfig {
    token: String,
    timeout_ms: Option<u64>,
}

#[derive(Tuple)]
pub struct Question<'a> {
    method: &'a str,
    url: &'a str,
    body: &'a str,
}

#[derive(Tuple)]
struct Answer<'a> {
    status: i64,
    answer: Option<&'a str>,
    body: &'a str,
}

pub struct Fetch(FetchConfig, Stream<Answer<'static>>);

impl Bolt for Fetch {
    type Input<'a> = Question<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.config()?, setup.stream("default")))
    }

    fn execute(&mut self, Question { method, url, body }: Question, _: &Context) -> Result {
        let mut request = http::Request::new(method, url).header("x-token", &self.0.token).body(body);
        request.timeout = self.0.timeout_ms.map(Duration::from_millis);
        let response = request.send()?;
        let (status, answer) = (response.status.into(), response.header("x-answer"));
        self.1.emit(Answer { status, answer, body: response.text()? });
        Ok(())
    }
}

#[derive(Tuple)]
struct Text {
    text: String,
}

pub struct Read(Stream<Text>);

impl Bolt for Read {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, Line { line }: Line, _: &Context) -> Result {
        self.0.emit(Text { text: arashi_sdk::fs::read_to_string(line)? });
        Ok(())
    }
}

#[derive(Deserialize)]
pub struct Post {
    url: String,
    #[serde(skip)]
    kept: String,
}

impl Sink for Post {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.config()
    }

    fn write(&mut self, Line { line }: Line, delivery: &Delivery) -> Result {
        if line.is_empty() {
            return Err(Error::invalid("the line is empty"));
        }
        self.kept += &format!("{}/{} {line}\n", delivery.series(), delivery.number());
        Ok(())
    }

    fn flush(&mut self) -> Result {
        if self.kept.is_empty() {
            return Ok(());
        }
        match http::post(&self.url).body(mem::take(&mut self.kept)).send()?.status {
            200 => Ok(()),
            status => Err(Error::unavailable(format_args!("the server answered {status}"))),
        }
    }
}
