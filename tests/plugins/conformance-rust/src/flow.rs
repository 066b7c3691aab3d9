//! Inputs, streams, windows and anchoring.

use std::mem;

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::{Line, Number};

#[derive(Tuple)]
struct Place<'a> {
    topology: &'a str,
    component: &'a str,
    index: i64,
    count: i64,
    source: &'a str,
    stream: &'a str,
    fields: String,
    line: &'a str,
}

pub struct WhoAmI(Stream<Place<'static>>);

impl Bolt for WhoAmI {
    type Input<'a> = Row<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, row: Row, cx: &Context) -> Result {
        let (task, input) = (cx.task(), cx.input());
        let fields: Vec<_> = input.fields.iter().map(|field| format!("{}:{}", field.name(), field.ty())).collect();
        self.0.emit(Place {
            topology: &task.topology,
            component: &task.component,
            index: task.index as i64,
            count: task.count as i64,
            source: &input.component,
            stream: &input.stream,
            fields: fields.join(","),
            line: row.get("line")?,
        });
        Ok(())
    }
}

pub struct Route {
    even: Stream<Number>,
    odd: Stream<Number>,
    aimed: DirectStream<Number>,
}

impl Bolt for Route {
    type Input<'a> = Number;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { even: setup.stream("even"), odd: setup.stream("odd"), aimed: setup.direct_stream("aimed") })
    }

    fn execute(&mut self, Number { n }: Number, _: &Context) -> Result {
        if n % 2 == 0 { &self.even } else { &self.odd }.emit(Number { n });
        for subscriber in self.aimed.subscribers() {
            self.aimed.emit(subscriber.task(n as usize % subscriber.tasks()), Number { n });
        }
        Ok(())
    }
}

#[derive(Tuple)]
struct Contents<'a> {
    key: &'a str,
    start: i64,
    end: i64,
    ns: Json<Vec<i64>>,
}

pub struct Windowed(Stream<Contents<'static>>);

impl WindowBolt for Windowed {
    type Input<'a> = Number;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, window: Window<Number>, cx: &Context) -> Result {
        let (bounds, ns) = (window.bounds(), Json(window.tuples().iter().map(|number| number.n).collect()));
        self.0.emit(Contents { key: cx.key()?, start: bounds.start, end: bounds.end, ns });
        Ok(())
    }
}

#[derive(Deserialize)]
struct BundleConfig {
    size: usize,
}

#[derive(Tuple)]
struct Lines {
    lines: Json<Vec<String>>,
}

pub struct Bundle {
    size: usize,
    holder: Holder,
    held: Vec<Held>,
    lines: Vec<String>,
    out: Stream<Lines>,
}

impl Bundle {
    fn send(&mut self) {
        self.out.emit_anchored(&self.held, Lines { lines: Json(mem::take(&mut self.lines)) });
        self.held.drain(..).for_each(Held::ack);
    }
}

impl Bolt for Bundle {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let BundleConfig { size } = setup.config()?;
        Ok(Self { size, holder: setup.holder(), held: Vec::new(), lines: Vec::new(), out: setup.stream("default") })
    }

    fn execute(&mut self, Line { line }: Line, _: &Context) -> Result {
        let held = self.holder.hold();
        if line == "refuse" {
            held.extend();
            held.fail(Error::invalid("refused"));
            return Ok(());
        }
        self.held.push(held);
        self.lines.push(line.to_owned());
        if self.lines.len() == self.size {
            self.send();
        }
        Ok(())
    }

    fn finish(&mut self, _: &Context) -> Result {
        if !self.lines.is_empty() {
            self.send();
        }
        Ok(())
    }
}

pub struct Loose(Stream<Line<'static>>);

impl Bolt for Loose {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, line: Line, _: &Context) -> Result {
        self.0.emit_unanchored(line);
        Ok(())
    }
}
