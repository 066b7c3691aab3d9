//! A bolt that goes wrong on demand, to show what the host does about it.

use std::hint::{black_box, spin_loop};

use arashi_sdk::prelude::*;
use serde::Deserialize;

export! { "misbehave" => Misbehave }

const FLOOD_LINES: usize = 20_000;
const LEAK_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
struct Config {
    /// The line that sets it off.
    when: String,
    action: Action,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Panic,
    /// Never returns.
    Spin,
    /// Allocates without end.
    Grow,
    /// Overflows the stack.
    Recurse,
    /// Returns an error that asks for a retry.
    Fail,
    /// Holds the tuple for ever.
    Forget,
    /// Logs many lines, and passes the tuple on.
    Flood,
    /// Loses some memory, and passes the tuple on.
    Leak,
}

#[derive(Tuple)]
struct Line<'a> {
    line: &'a str,
}

struct Misbehave {
    config: Config,
    lines: Stream<Line<'static>>,
    /// Only when it is needed, because a bolt that holds tuples cannot run under `exactly-once`.
    holder: Option<Holder>,
}

impl Bolt for Misbehave {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let config: Config = setup.config()?;
        let holder = (config.action == Action::Forget).then(|| setup.holder());
        Ok(Self { config, lines: setup.stream("default"), holder })
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        let line = input.line;
        if line == self.config.when {
            match self.config.action {
                Action::Panic => panic!("told to panic on `{line}`"),
                Action::Spin => loop {
                    spin_loop();
                },
                Action::Grow => loop {
                    leak(1 << 20);
                },
                Action::Recurse => _ = recurse(0),
                Action::Fail => return Err(Error::retry(format!("told to fail on `{line}`"))),
                Action::Forget => {
                    drop(self.holder.as_ref().map(Holder::hold));
                    return Ok(());
                }
                Action::Flood => (1..=FLOOD_LINES).for_each(|number| info!("flood line {number}")),
                Action::Leak => leak(LEAK_BYTES),
            }
        }
        self.lines.emit(input);
        Ok(())
    }
}

fn leak(bytes: usize) {
    black_box(vec![1u8; bytes].leak());
}

/// Calls itself through a pointer that the compiler cannot see through, so that it stays a recursion.
fn recurse(depth: u64) -> u64 {
    black_box(recurse as fn(u64) -> u64)(depth + 1) + 1
}
