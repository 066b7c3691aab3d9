//! Bolts that decide where tuples go, and how many.

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::{Line, pace::spin};

/// Sends the line `COMPONENT TASK` to that task.
pub struct Route {
    out: DirectStream<Line<'static>>,
}

impl Bolt for Route {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { out: setup.direct_stream("default") })
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        let (component, task) = input.line.split_once(' ').ok_or_else(|| Error::invalid("no task"))?;
        let subscribers = self.out.subscribers();
        let subscriber = subscribers.iter().find(|subscriber| subscriber.component() == component);
        let target = subscriber.ok_or_else(|| Error::invalid("no such subscriber"))?.task(task.parse()?);
        self.out.emit(target, input);
        Ok(())
    }
}

/// Emits the numbers below config `copies` for each tuple.
pub struct FanOut {
    out: Stream<Line<'static>>,
    config: FanOutConfig,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FanOutConfig {
    copies: u32,
    #[serde(default)]
    unanchored: bool,
}

impl Bolt for FanOut {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { config: setup.config()?, out: setup.stream("default") })
    }

    fn execute(&mut self, _: Line, _: &Context) -> Result {
        for number in 0..self.config.copies {
            let line = &number.to_string();
            match self.config.unanchored {
                true => self.out.emit_unanchored(Line { line }),
                false => self.out.emit(Line { line }),
            }
        }
        Ok(())
    }
}

#[derive(Tuple)]
pub struct Runner<'a> {
    #[tuple(key)]
    line: &'a str,
    hops: Option<i64>,
}

#[derive(Tuple)]
struct Done<'a> {
    line: &'a str,
    visits: i64,
}

/// Passes a tuple on until it has made config `hops` hops. Then it goes to `done`, with its visits here.
pub struct Circle {
    onward: Stream<Runner<'static>>,
    done: Stream<Done<'static>>,
    visits: ValueState<i64>,
    config: CircleConfig,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct CircleConfig {
    hops: i64,
    /// Spent once, on the first tuple that has come round.
    #[serde(default)]
    stall_micros: u64,
}

impl Bolt for Circle {
    type Input<'a> = Runner<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self {
            config: setup.config()?,
            onward: setup.stream("default"),
            done: setup.stream("done"),
            visits: setup.value("visits"),
        })
    }

    fn execute(&mut self, Runner { line, hops }: Runner, _: &Context) -> Result {
        if hops.is_some() {
            spin(std::mem::take(&mut self.config.stall_micros));
        }
        let visits = self.visits.get().unwrap_or(0) + 1;
        self.visits.set(visits);
        match hops.unwrap_or(0) {
            hops if hops < self.config.hops => self.onward.emit(Runner { line, hops: Some(hops + 1) }),
            _ => self.done.emit(Done { line, visits }),
        }
        Ok(())
    }
}
