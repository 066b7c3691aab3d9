//! Bolts that keep state.

use std::time::Duration;

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::Line;

#[derive(Tuple)]
pub struct Order<'a> {
    #[tuple(key)]
    key: &'a str,
    order: &'a str,
}

#[derive(Tuple)]
struct Key<'a> {
    key: &'a str,
}

#[derive(Tuple)]
struct Answer<'a> {
    key: &'a str,
    answer: &'a str,
    task: i64,
    millis: i64,
}

/// Gives each key a value, a map and timers, and answers each order. `-` stands for nothing.
pub struct Store {
    out: Stream<Answer<'static>>,
    value: ValueState<i64>,
    map: MapState<i64, i64>,
    timers: Timers,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct StoreConfig {
    expiry_millis: Option<u64>,
    version: Option<u32>,
}

impl Store {
    fn read(&self, verb: &str, numbers: &[i64]) -> Option<String> {
        let one = |value: Option<i64>| value.map_or("-".to_owned(), |value| value.to_string());
        let entry = |(key, value): (i64, i64)| format!("{key}={value}");
        let many = |entries: Vec<String>| if entries.is_empty() { one(None) } else { entries.join(" ") };
        Some(match (verb, numbers) {
            ("get", []) => one(self.value.get()),
            ("get", &[key]) => one(self.map.get(key)),
            ("scan", []) => many(self.map.iter().map(entry).collect()),
            ("scan", &[start, end]) => many(self.map.range(start..end).map(entry).collect()),
            _ => return None,
        })
    }

    fn write(&mut self, verb: &str, numbers: &[i64], now: Timestamp) -> Result {
        let event_timer = |millis, tag| Timer::event(Timestamp::from_millis(millis)).with_tag(tag as u32);
        match (verb, numbers) {
            ("set", &[value]) => self.value.set(value),
            ("set", &[key, value]) => self.map.insert(key, value),
            ("remove", []) => self.value.clear(),
            ("remove", &[key]) => self.map.remove(key),
            ("empty", []) => self.map.clear(),
            ("wake-after", &[millis, tag]) => {
                self.timers.set(Timer::processing(now + Duration::from_millis(millis as u64)).with_tag(tag as u32));
            }
            ("wake-at", &[millis, tag]) => self.timers.set(event_timer(millis, tag)),
            ("cancel", &[millis, tag]) => self.timers.cancel(event_timer(millis, tag)),
            _ => return Err(Error::fatal(format!("cannot {verb} {numbers:?}"))),
        }
        Ok(())
    }

    fn answer(&mut self, key: &str, answer: &str, cx: &Context) -> Result {
        self.out.emit(Answer { key, answer, task: cx.task().index as i64, millis: cx.now().as_millis() });
        Ok(())
    }
}

impl Bolt for Store {
    type Input<'a> = Order<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let config: StoreConfig = setup.config()?;
        let state = |name| {
            let state = State::named(name).version(config.version.unwrap_or(1));
            match config.expiry_millis {
                Some(millis) => state.expires_after(Duration::from_millis(millis)),
                None => state,
            }
        };
        let (value, map) = (setup.value(state("value")), setup.map(state("map")));
        Ok(Self { value, map, out: setup.stream("default"), timers: setup.timers() })
    }

    fn execute(&mut self, Order { key, order }: Order, cx: &Context) -> Result {
        let mut words = order.split(' ');
        let verb = words.next().unwrap_or_default();
        let numbers = words.map(str::parse).collect::<std::result::Result<Vec<i64>, _>>()?;
        match self.read(verb, &numbers) {
            Some(answer) => self.answer(key, &answer, cx),
            None => self.write(verb, &numbers, cx.now()).and_then(|()| self.answer(key, "ok", cx)),
        }
    }

    fn timer(&mut self, timer: Timer, cx: &Context) -> Result {
        let answer = format!("timer {} finds {}", timer.tag, self.value.get().unwrap_or(0));
        self.answer(cx.key::<Key>()?.key, &answer, cx)
    }
}

#[derive(Tuple)]
struct Total {
    total: i64,
}

/// Emits how many tuples it has seen.
pub struct Tally {
    out: Stream<Total>,
    total: ValueState<i64>,
}

impl Bolt for Tally {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { out: setup.stream("default"), total: setup.value("total") })
    }

    fn execute(&mut self, _: Line, _: &Context) -> Result {
        let total = self.total.get().unwrap_or(0) + 1;
        self.total.set(total);
        self.out.emit(Total { total });
        Ok(())
    }
}

#[derive(Tuple)]
pub struct Counted<'a> {
    word: &'a str,
    count: i64,
}

/// Emits the sum of each word's latest count.
pub struct SumLatest {
    out: Stream<Total>,
    latest: MapState<String, i64>,
}

impl Bolt for SumLatest {
    type Input<'a> = Counted<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { out: setup.stream("default"), latest: setup.map("latest") })
    }

    fn execute(&mut self, Counted { word, count }: Counted, _: &Context) -> Result {
        self.latest.insert(word.to_owned(), count);
        self.out.emit(Total { total: self.latest.iter().map(|(_, count)| count).sum() });
        Ok(())
    }
}
