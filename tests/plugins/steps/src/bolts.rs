//! A function, and bolts that take windows.

use arashi_sdk::prelude::*;

use crate::Number;

#[derive(Tuple)]
struct Counted {
    d: i64,
}

/// Emits each number from 0 that is less than its input.
pub struct CountTo(Stream<Counted>);

impl Bolt for CountTo {
    type Input<'a> = Number;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, input: Number, _: &Context) -> Result {
        (0..input.get()).for_each(|d| self.0.emit(Counted { d }));
        Ok(())
    }
}

#[derive(Tuple)]
struct Listed {
    start: i64,
    end: i64,
    numbers: String,
    /// How many windows its key has had.
    nth: i64,
}

pub struct List {
    out: Stream<Listed>,
    windows: ValueState<i64>,
}

impl WindowBolt for List {
    type Input<'a> = Number;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { out: setup.stream("default"), windows: setup.value("windows") })
    }

    fn execute(&mut self, window: Window<Number>, _: &Context) -> Result {
        let nth = self.windows.get().unwrap_or(0) + 1;
        self.windows.set(nth);
        let numbers: Vec<_> = window.tuples().iter().map(|number| number.get().to_string()).collect();
        self.out.emit(Listed {
            start: window.bounds().start,
            end: window.bounds().end,
            numbers: numbers.join(" "),
            nth,
        });
        Ok(())
    }
}

#[derive(Tuple)]
struct Key {
    n: i64,
}

/// Emits each window's key, and keeps no state.
pub struct Keys(Stream<Key>);

impl WindowBolt for Keys {
    type Input<'a> = Number;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, _: Window<Number>, cx: &Context) -> Result {
        self.0.emit(cx.key::<Key>()?);
        Ok(())
    }
}

#[derive(Tuple)]
struct Sent {
    senders: String,
}

/// Emits each number of a window after the name of its sender, sorted.
pub struct Senders(Stream<Sent>);

impl WindowBolt for Senders {
    type Input<'a> = Number;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, window: Window<Number>, _: &Context) -> Result {
        let named = |(index, number): (usize, &Number)| format!("{}{}", window.input(index).component, number.get());
        let mut senders: Vec<_> = window.tuples().iter().enumerate().map(named).collect();
        senders.sort();
        self.0.emit(Sent { senders: senders.join(" ") });
        Ok(())
    }
}
