//! Positions, partitions, rejects and acks.

use std::time::Duration;

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::Line;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct NumbersConfig {
    count: i64,
    partitions: Option<usize>,
    step: Option<usize>,
    pause_ms: Option<u64>,
    reject: Option<i64>,
}

#[derive(Tuple)]
struct Numbered<'a> {
    partition: &'a str,
    n: i64,
}

pub struct Numbers(NumbersConfig, Stream<Numbered<'static>>);

impl Spout for Numbers {
    type Position = i64;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.config()?, setup.stream("default")))
    }

    fn partitions(&self, _: &Task) -> Vec<String> {
        (0..self.0.partitions.unwrap_or(1)).map(|index| format!("p{index}")).collect()
    }

    fn next(&mut self, next: &mut i64, poll: &Poll) -> Result<Next> {
        let NumbersConfig { count, step, pause_ms, reject, .. } = self.0;
        for n in (*next..count).take(step.unwrap_or(100).min(poll.max_rows())) {
            if Some(n) == reject {
                poll.reject(format_args!("number {n}"), n, "unlucky");
            } else {
                self.1.emit(Numbered { partition: poll.partition(), n });
            }
            *next += 1;
        }
        Ok(if *next < count { Next::After(Duration::from_millis(pause_ms.unwrap_or(0))) } else { Next::Never })
    }
}

#[derive(Deserialize)]
struct TrackedConfig {
    lines: Vec<String>,
}

pub struct Tracked(Vec<String>, Stream<Line<'static>>);

impl Spout for Tracked {
    type Position = usize;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::HearsAcks);
        let TrackedConfig { lines } = setup.config()?;
        Ok(Self(lines, setup.stream("default")))
    }

    fn partitions(&self, _: &Task) -> Vec<String> {
        vec!["all".into()]
    }

    fn next(&mut self, emitted: &mut usize, _: &Poll) -> Result<Next> {
        self.0.iter().skip(*emitted).for_each(|line| self.1.emit_with_id(line, Line { line }));
        *emitted = self.0.len();
        Ok(Next::Never)
    }

    fn ack(&mut self, _: &str, id: &[u8]) -> Result {
        info!("acked {}", str::from_utf8(id)?);
        Ok(())
    }

    fn fail(&mut self, _: &str, id: &[u8], reason: &str) -> Result {
        info!("failed {}: {reason}", str::from_utf8(id)?);
        Ok(())
    }
}
