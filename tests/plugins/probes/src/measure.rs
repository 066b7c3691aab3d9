//! A bolt with a metric of each kind.

use arashi_sdk::{Counter, Gauge, Histogram, prelude::*};

use crate::Line;

pub struct Measure {
    lines: Counter,
    last_length: Gauge,
    length: Histogram,
}

impl Bolt for Measure {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let (lines, last_length) = (setup.counter("lines"), setup.gauge("last_length"));
        Ok(Self { lines, last_length, length: setup.histogram("length") })
    }

    fn execute(&mut self, Line { line }: Line, _: &Context) -> Result {
        self.lines.add(1.0);
        self.last_length.set(line.len() as f64);
        self.length.observe(line.len() as f64);
        Ok(())
    }
}
