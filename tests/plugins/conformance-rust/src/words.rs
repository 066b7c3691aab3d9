//! Passing, splitting and counting text.

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::{Line, Word};

pub struct Identity(Stream<Line<'static>>);

impl Bolt for Identity {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, line: Line, _: &Context) -> Result {
        self.0.emit(line);
        Ok(())
    }
}

pub struct Split(Stream<Word<'static>>);

impl Bolt for Split {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, Line { line }: Line, _: &Context) -> Result {
        line.split_ascii_whitespace().for_each(|word| self.0.emit(Word { word }));
        Ok(())
    }
}

#[derive(Deserialize)]
struct CountConfig {
    #[serde(default)]
    emit: Emit,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Emit {
    #[default]
    Running,
    Totals,
}

#[derive(Tuple)]
struct Counted<'a> {
    word: &'a str,
    count: i64,
}

pub struct Count {
    emit: Emit,
    count: ValueState<i64>,
    out: Stream<Counted<'static>>,
}

impl Bolt for Count {
    type Input<'a> = Word<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let CountConfig { emit } = setup.config()?;
        if emit == Emit::Totals {
            setup.enable(Feature::FinishKeys);
        }
        Ok(Self { emit, count: setup.value("count"), out: setup.stream("default") })
    }

    fn execute(&mut self, Word { word }: Word, _: &Context) -> Result {
        let count = self.count.get().unwrap_or(0) + 1;
        self.count.set(count);
        if self.emit == Emit::Running {
            self.out.emit(Counted { word, count });
        }
        Ok(())
    }

    fn finish_key(&mut self, cx: &Context) -> Result {
        self.out.emit(Counted { word: cx.key()?, count: self.count.get().unwrap_or(0) });
        Ok(())
    }
}

#[derive(Deserialize)]
struct LookConfig {
    state: String,
}

#[derive(Tuple)]
pub struct Wanted<'a> {
    word: &'a str,
}

#[derive(Tuple)]
struct Found<'a> {
    word: &'a str,
    count: Option<i64>,
}

pub struct Look(Lookup<String, i64>, Stream<Found<'static>>);

impl Bolt for Look {
    type Input<'a> = Wanted<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let LookConfig { state } = setup.config()?;
        Ok(Self(setup.lookup(&state), setup.stream("default")))
    }

    fn execute(&mut self, Wanted { word }: Wanted, _: &Context) -> Result {
        self.1.emit(Found { word, count: self.0.get(word)? });
        Ok(())
    }
}

#[derive(Tuple)]
struct Ticked<'a> {
    word: Option<&'a str>,
    count: i64,
}

pub struct Ticker {
    count: ValueState<i64>,
    finishes: i64,
    out: Stream<Ticked<'static>>,
}

impl Bolt for Ticker {
    type Input<'a> = Word<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::TickKeys);
        Ok(Self { count: setup.value("count"), finishes: 0, out: setup.stream("default") })
    }

    fn execute(&mut self, _: Word, _: &Context) -> Result {
        self.count.set(self.count.get().unwrap_or(0) + 1);
        Ok(())
    }

    fn tick_key(&mut self, cx: &Context) -> Result {
        self.out.emit(Ticked { word: Some(cx.key()?), count: self.count.take().unwrap_or(0) });
        Ok(())
    }

    fn tick(&mut self, _: &Context) -> Result {
        self.out.emit(Ticked { word: None, count: -1 });
        Ok(())
    }

    fn finish(&mut self, cx: &Context) -> Result {
        self.out.emit(Ticked { word: None, count: self.finishes });
        self.finishes += 1;
        if self.finishes < 3 {
            cx.call_again();
        }
        Ok(())
    }
}
