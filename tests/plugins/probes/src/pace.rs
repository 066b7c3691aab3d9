//! Components that take time, or tell it.

use std::time::Duration;

use arashi_sdk::{monotonic, prelude::*};
use serde::Deserialize;

use crate::Line;

/// A plugin cannot sleep. It is not inlined, so that a profile can find it.
#[inline(never)]
pub fn spin(micros: u64) {
    if micros > 0 {
        let end = monotonic() + Duration::from_micros(micros);
        while monotonic() < end {}
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Delays {
    /// For each tuple.
    micros: u64,
    open_micros: u64,
}

/// Passes each line on, slowly.
pub struct Dawdle {
    out: Stream<Line<'static>>,
    delays: Delays,
}

impl Bolt for Dawdle {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { delays: setup.config()?, out: setup.stream("default") })
    }

    fn open(&mut self, _: &Task) -> Result {
        spin(self.delays.open_micros);
        Ok(())
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        spin(self.delays.micros);
        self.out.emit(input);
        Ok(())
    }
}

/// Slowly takes the lines 0, 1, 2 and so on, and halts the topology at any other.
pub struct SlowSink {
    expected: u64,
    delays: Delays,
}

impl Sink for SlowSink {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { expected: 0, delays: setup.config()? })
    }

    fn write(&mut self, Line { line }: Line, _: &Delivery) -> Result {
        spin(self.delays.micros);
        if line.parse() != Ok(self.expected) {
            return Err(Error::fatal(format!("got {line} in place of {}", self.expected)));
        }
        self.expected += 1;
        Ok(())
    }
}

#[derive(Tuple)]
pub struct Keyed<'a> {
    #[tuple(key)]
    line: &'a str,
}

#[derive(Tuple)]
struct Happening<'a> {
    event: &'a str,
    line: &'a str,
    task: i64,
    millis: i64,
}

/// Reports every call that it gets. Each line is a key with state, and the key `poison` cannot finish.
pub struct Ticks {
    out: Stream<Happening<'static>>,
    seen: ValueState<bool>,
}

impl Ticks {
    fn report(&mut self, event: &str, line: &str, cx: &Context) -> Result {
        self.out.emit(Happening { event, line, task: cx.task().index as i64, millis: cx.now().as_millis() });
        Ok(())
    }
}

impl Bolt for Ticks {
    type Input<'a> = Keyed<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::TickKeys);
        setup.enable(Feature::FinishKeys);
        Ok(Self { out: setup.stream("default"), seen: setup.value("seen") })
    }

    fn execute(&mut self, input: Keyed, cx: &Context) -> Result {
        self.seen.set(true);
        self.report("tuple", input.line, cx)
    }

    fn tick_key(&mut self, cx: &Context) -> Result {
        self.report("tick-key", cx.key::<Line>()?.line, cx)
    }

    fn tick(&mut self, cx: &Context) -> Result {
        self.report("tick", "", cx)
    }

    fn finish_key(&mut self, cx: &Context) -> Result {
        let Line { line } = cx.key()?;
        assert!(line != "poison", "cannot finish");
        self.report("finish-key", line, cx)
    }

    fn finish(&mut self, cx: &Context) -> Result {
        self.report("finish", "", cx)
    }
}
