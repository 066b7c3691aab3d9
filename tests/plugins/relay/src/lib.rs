//! Numbers that pass through bolts to a sink, which checks that each arrives once and in order.

use std::time::Duration;

use arashi_sdk::{monotonic, prelude::*};
use serde::Deserialize;

/// How often a spout with a schedule looks at the clock.
const PAUSE: Duration = Duration::from_micros(50);

export! {
    "numbers" => Numbers,
    "identity" => Identity,
    "receiver" => Receiver,
}

#[derive(Tuple)]
pub struct Number {
    number: i64,
    /// When it should have been emitted, in nanoseconds on the monotonic clock.
    due: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Config {
    count: i64,
    /// With none, numbers go as fast as they are taken, and are not timed.
    per_second: Option<i64>,
}

fn nanoseconds() -> i64 {
    monotonic().as_nanos() as i64
}

/// Emits each number with an id, and logs `acked COUNT` when it has heard of them all.
pub struct Numbers {
    out: Stream<Number>,
    config: Config,
    began: Option<i64>,
    acked: i64,
}

impl Spout for Numbers {
    /// How many have been emitted.
    type Position = i64;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::HearsAcks);
        Ok(Self { config: setup.config()?, out: setup.stream("default"), began: None, acked: 0 })
    }

    fn next(&mut self, emitted: &mut i64, poll: &Poll) -> Result<Next> {
        let (now, gap) = (nanoseconds(), self.config.per_second.map_or(0, |rate| 1_000_000_000 / rate));
        let began = *self.began.get_or_insert(now);
        for _ in 0..poll.max_rows() {
            let (number, due) = (*emitted, began + *emitted * gap);
            if number == self.config.count {
                return Ok(Next::Never);
            } else if due > now {
                return Ok(Next::After(PAUSE));
            }
            self.out.emit_with_id(number.to_le_bytes(), Number { number, due });
            *emitted += 1;
        }
        Ok(Next::Now)
    }

    fn ack(&mut self, _: &str, _: &[u8]) -> Result {
        self.acked += 1;
        if self.acked == self.config.count {
            info!("acked {}", self.acked);
        }
        Ok(())
    }
}

pub struct Identity {
    out: Stream<Number>,
}

impl Bolt for Identity {
    type Input<'a> = Number;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { out: setup.stream("default") })
    }

    fn execute(&mut self, input: Number, _: &Context) -> Result {
        self.out.emit(input);
        Ok(())
    }
}

/// After the last number it logs `received COUNT`, and any `latencies MEDIAN P99`, in microseconds.
pub struct Receiver {
    config: Config,
    received: i64,
    latencies: Vec<u32>,
}

impl Sink for Receiver {
    type Input<'a> = Number;

    fn new(setup: &mut Setup) -> Result<Self> {
        let config: Config = setup.config()?;
        let latencies = Vec::with_capacity(config.per_second.map_or(0, |_| config.count as usize));
        Ok(Self { config, received: 0, latencies })
    }

    fn write(&mut self, Number { number, due }: Number, _: &Delivery) -> Result {
        if number != self.received {
            return Err(Error::fatal(format!("got {number} in place of {}", self.received)));
        }
        if self.config.per_second.is_some() {
            self.latencies.push(((nanoseconds() - due) / 1000) as u32);
        }
        self.received += 1;
        Ok(())
    }

    fn flush(&mut self) -> Result {
        if self.received == self.config.count {
            info!("received {}", self.received);
            self.latencies.sort_unstable();
            if let Some(timed) = Some(self.latencies.len()).filter(|&timed| timed > 0) {
                let [median, p99] = [50, 99].map(|percent| self.latencies[(timed * percent - 1) / 100]);
                info!("latencies {median} {p99}");
            }
        }
        Ok(())
    }
}
