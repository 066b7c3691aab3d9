//! Bolts that hold tuples.

use std::collections::HashMap;

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::Line;

/// Obeys the lines `hold NAME`, `ack NAME`, `fail NAME` and `extend NAME`, and `panic`. Passes each line on.
pub struct Hold {
    out: Stream<Line<'static>>,
    holder: Holder,
    held: HashMap<String, Held>,
}

impl Hold {
    fn take(&mut self, name: &str) -> Result<Held> {
        self.held.remove(name).ok_or_else(|| Error::fatal(format!("{name} is not held")))
    }
}

impl Bolt for Hold {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { out: setup.stream("default"), holder: setup.holder(), held: HashMap::new() })
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        match input.line.split_once(' ').unwrap_or((input.line, "")) {
            ("hold", name) => {
                self.held.insert(name.to_owned(), self.holder.hold());
            }
            ("ack", name) => self.take(name)?.ack(),
            ("fail", name) => self.take(name)?.fail(Error::retry(format!("{name} was failed"))),
            ("extend", name) => self.held[name].extend(),
            ("panic", _) => panic!("as ordered"),
            _ => {}
        }
        self.out.emit(input);
        Ok(())
    }
}

/// Holds tuples until it has config `size`, or a tick comes. Then it emits how many, anchored to them all.
pub struct Collect {
    out: Stream<Line<'static>>,
    holder: Holder,
    held: Vec<Held>,
    config: CollectConfig,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CollectConfig {
    size: usize,
}

impl Collect {
    fn release(&mut self) {
        if !self.held.is_empty() {
            self.out.emit_anchored(&self.held, Line { line: &self.held.len().to_string() });
            self.held.drain(..).for_each(Held::ack);
        }
    }
}

impl Bolt for Collect {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { config: setup.config()?, out: setup.stream("default"), holder: setup.holder(), held: Vec::new() })
    }

    fn execute(&mut self, _: Line, _: &Context) -> Result {
        self.held.push(self.holder.hold());
        if self.held.len() == self.config.size {
            self.release();
        }
        Ok(())
    }

    fn tick(&mut self, _: &Context) -> Result {
        self.release();
        Ok(())
    }

    fn finish(&mut self, _: &Context) -> Result {
        self.release();
        Ok(())
    }
}
