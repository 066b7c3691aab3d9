//! Reads a web server's log, with the crates that such work usually takes.

use std::collections::HashMap;

use arashi_sdk::prelude::*;
use jiff::tz::TimeZone;
use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

/// The Common Log Format.
const LINE: &str = r#"^(\S+) \S+ \S+ \[([^\]]+)\] "(\S+) (\S+)[^"]*" (\d{3}) "#;

#[derive(Deserialize)]
struct Config {
    /// The zone to tell the hour and the day in.
    zone: String,
    /// The share of requests to keep, from 0 to 1.
    sample: f64,
}

#[derive(Tuple)]
struct Visit<'a> {
    id: String,
    at: Timestamp,
    local: String,
    days_ago: i64,
    team: Option<&'a str>,
    request: Json,
}

struct Parse {
    pattern: Regex,
    zone: TimeZone,
    sample: f64,
    /// The team that owns each path.
    owners: HashMap<String, String>,
    skipped: Counter,
    visits: Stream<Visit<'static>>,
}

impl Bolt for Parse {
    type Input<'a> = &'a str;

    fn new(setup: &mut Setup) -> Result<Self> {
        let Config { zone, sample } = setup.config()?;
        Ok(Self {
            pattern: Regex::new(LINE)?,
            zone: TimeZone::get(&zone)?,
            sample,
            owners: HashMap::new(),
            skipped: setup.counter("skipped"),
            visits: setup.stream("default"),
        })
    }

    fn open(&mut self, _: &Task) -> Result {
        self.owners = serde_json::from_str(&arashi_sdk::fs::read_to_string("/tables/owners.json")?)?;
        Ok(())
    }

    fn execute(&mut self, line: &str, cx: &Context) -> Result {
        if rand::random::<f64>() >= self.sample {
            self.skipped.increment();
            return Ok(());
        }
        let found = self.pattern.captures(line).ok_or_else(|| Error::invalid("it is not in the Common Log Format"))?;
        let (_, [client, time, method, path, status]) = found.extract();
        let at = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time)?;
        let now = jiff::Timestamp::from_microsecond(cx.now().as_micros())?;
        self.visits.emit(Visit {
            id: Uuid::new_v4().to_string(),
            at: Timestamp::from_micros(at.as_microsecond()),
            local: at.to_zoned_datetime(self.zone.clone()).strftime("%a %H:%M").to_string(),
            days_ago: now.duration_since(at).as_hours() / 24,
            team: self.owners.get(path).map(String::as_str),
            request: Json(
                json!({ "client": client, "method": method, "path": path, "status": status.parse::<u16>()? }),
            ),
        });
        Ok(())
    }
}

export! { "parse" => Parse }
