//! A spout of numbers with partitions, positions and callbacks, and a bolt that sorts them into keys.

use std::time::Duration;

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::Line;

/// Partition `p` gives the numbers below config `count` that leave `p` when divided by config `partitions`.
pub struct Numbers {
    out: Stream<Line<'static>>,
    config: Config,
    calls: u64,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Config {
    count: u64,
    partitions: u64,
    rows_per_call: u64,
    pause_millis: u64,
    /// After its last number it goes on looking for more, once a second.
    stays_open: bool,
    /// Logs what it hears of each tuple.
    listens: bool,
    /// Each instance panics in this call, after emitting.
    panic_in_call: Option<u64>,
    /// Each instance panics at this number.
    panic_at: Option<u64>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            count: 0,
            partitions: 1,
            rows_per_call: 10,
            pause_millis: 0,
            stays_open: false,
            listens: false,
            panic_in_call: None,
            panic_at: None,
        }
    }
}

impl Spout for Numbers {
    /// How many numbers the partition has given.
    type Position = u64;

    fn new(setup: &mut Setup) -> Result<Self> {
        let config: Config = setup.config()?;
        if config.listens {
            setup.enable(Feature::HearsAcks);
        }
        Ok(Self { config, out: setup.stream("default"), calls: 0 })
    }

    fn partitions(&self, _: &Task) -> Vec<String> {
        (0..self.config.partitions).map(|partition| partition.to_string()).collect()
    }

    fn next(&mut self, given: &mut u64, poll: &Poll) -> Result<Next> {
        let partition: u64 = poll.partition().parse()?;
        for _ in 0..self.config.rows_per_call {
            let number = partition + *given * self.config.partitions;
            if number >= self.config.count {
                return Ok(if self.config.stays_open { Next::After(Duration::from_secs(1)) } else { Next::Never });
            }
            assert!(self.config.panic_at != Some(number), "cannot give {number}");
            let line = &number.to_string();
            match self.config.listens {
                true => self.out.emit_with_id(line.as_bytes(), Line { line }),
                false => self.out.emit(Line { line }),
            }
            *given += 1;
        }
        self.calls += 1;
        assert!(self.config.panic_in_call != Some(self.calls), "worn out");
        Ok(match self.config.pause_millis {
            0 => Next::Now,
            millis => Next::After(Duration::from_millis(millis)),
        })
    }

    fn ack(&mut self, partition: &str, id: &[u8]) -> Result {
        info!("heard: ack of {} in {partition}", str::from_utf8(id)?);
        Ok(())
    }

    fn fail(&mut self, partition: &str, id: &[u8], reason: &str) -> Result {
        info!("heard: fail of {} in {partition}: {reason}", str::from_utf8(id)?);
        Ok(())
    }
}

#[derive(Tuple)]
struct Bucketed<'a> {
    number: i64,
    bucket: &'a str,
    release: i64,
}

/// Emits each number with its last digit, and with config `release` to show which revision it went through.
pub struct Bucket {
    out: Stream<Bucketed<'static>>,
    config: BucketConfig,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BucketConfig {
    release: i64,
}

impl Bolt for Bucket {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { config: setup.config()?, out: setup.stream("default") })
    }

    fn execute(&mut self, Line { line }: Line, _: &Context) -> Result {
        let number = line.parse()?;
        self.out.emit(Bucketed { number, bucket: &line[line.len() - 1..], release: self.config.release });
        Ok(())
    }
}
