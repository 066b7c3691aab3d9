//! Components that fail in each way that the contract names.

use std::{collections::HashMap, hint::black_box};

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::Line;

#[derive(Tuple)]
struct Numbered<'a> {
    line: &'a str,
    total: i64,
}

/// Counts a line in state and emits it. Only then does it fail, so that the host has something to undo.
///
/// The lines `invalid`, `retry`, `unavailable`, `fatal` and `panic` always fail so. With a number after
/// them, as in `retry 2`, they fail that many times. The line `leak` leaks 64 KiB.
pub struct Stumble {
    out: Stream<Numbered<'static>>,
    total: ValueState<i64>,
    tries: HashMap<String, u32>,
    config: StumbleConfig,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StumbleConfig {
    /// Nothing fails.
    mended: bool,
    /// Lines to treat as others.
    aliases: HashMap<String, String>,
}

impl Bolt for Stumble {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let (config, tries) = (setup.config()?, HashMap::new());
        Ok(Self { config, tries, out: setup.stream("default"), total: setup.value("total") })
    }

    fn execute(&mut self, Line { line }: Line, _: &Context) -> Result {
        let total = self.total.get().unwrap_or(0) + 1;
        self.total.set(total);
        self.out.emit(Numbered { line, total });

        let order = self.config.aliases.get(line).map_or(line, String::as_str);
        let (order, times) = order.split_once(' ').unwrap_or((order, ""));
        let tries = self.tries.entry(line.to_owned()).or_default();
        *tries += 1;
        if self.config.mended || times.parse().is_ok_and(|times: u32| *tries > times) {
            return Ok(());
        }
        let reason = format!("stumbled on {line}");
        match order {
            "invalid" => return Err(Error::invalid(reason)),
            "retry" => return Err(Error::retry(reason)),
            "unavailable" => return Err(Error::unavailable(reason)),
            "fatal" => return Err(Error::fatal(reason)),
            "panic" => panic!("{reason}"),
            "leak" => std::mem::forget(black_box(vec![1u8; 64 << 10])),
            _ => {}
        }
        Ok(())
    }
}

/// Logs each line with its id. It is unavailable for its first config `outages` deliveries.
pub struct ShakySink {
    config: ShakyConfig,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ShakyConfig {
    outages: u32,
}

impl Sink for ShakySink {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { config: setup.config()? })
    }

    fn write(&mut self, Line { line }: Line, delivery: &Delivery) -> Result {
        info!("wrote: {line} as {} {}", delivery.series(), delivery.number());
        Ok(())
    }

    fn flush(&mut self) -> Result {
        self.config.outages = match self.config.outages {
            0 => return Ok(()),
            outages => outages - 1,
        };
        Err(Error::unavailable("the other side is down"))
    }
}
