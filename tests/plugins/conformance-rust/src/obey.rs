//! A bolt whose tuples say what to do with state, timers and errors.

use std::{ops::Bound, time::Duration};

use arashi_sdk::prelude::*;

const TOLD_TO_FAIL: &str = "told to fail";

#[derive(Tuple)]
pub struct Order<'a> {
    #[tuple(key)]
    key: &'a str,
    op: &'a str,
    a: Option<i64>,
    b: Option<i64>,
}

#[derive(Tuple)]
struct Said<'a> {
    key: &'a str,
    what: &'a str,
    a: Option<i64>,
    b: Option<i64>,
}

pub struct Obey {
    value: ValueState<i64>,
    map: MapState<i64, i64>,
    timers: Timers,
    out: Stream<Said<'static>>,
}

fn given(argument: Option<i64>) -> Result<i64> {
    argument.ok_or_else(|| Error::fatal("an argument is missing"))
}

impl Bolt for Obey {
    type Input<'a> = Order<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let (value, map) = (setup.value("value"), setup.map("map"));
        Ok(Self { value, map, timers: setup.timers(), out: setup.stream("default") })
    }

    fn execute(&mut self, Order { key, op, a, b }: Order, cx: &Context) -> Result {
        let say = |what, a, b| self.out.emit(Said { key, what, a, b });
        let tagged = |timer: Timer| Ok::<_, Error>(timer.with_tag(given(b)?.try_into()?));
        for word in op.split_ascii_whitespace() {
            match word {
                "say" => say("said", a, b),
                "set" => self.value.set(given(a)?),
                "clear" => self.value.clear(),
                "get" => say("value", self.value.get(), None),
                "put" => self.map.insert(given(a)?, given(b)?),
                "remove" => self.map.remove(given(a)?),
                "empty" => self.map.clear(),
                "entry" => say("entry", a, self.map.get(given(a)?)),
                "scan" => {
                    let range =
                        (a.map_or(Bound::Unbounded, Bound::Included), b.map_or(Bound::Unbounded, Bound::Excluded));
                    self.map.range(range).for_each(|(sub_key, value)| say("scanned", Some(sub_key), Some(value)));
                }
                "timer" => self.timers.set(tagged(Timer::event(Timestamp::from_micros(given(a)?)))?),
                "cancel" => self.timers.cancel(tagged(Timer::event(Timestamp::from_micros(given(a)?)))?),
                "soon" => {
                    let at = cx.now() + Duration::from_millis(given(a)?.try_into()?);
                    self.timers.set(tagged(Timer::processing(at))?);
                }
                "time" => say("time", cx.event_time().map(Timestamp::as_micros), None),
                "invalid" => return Err(Error::invalid(TOLD_TO_FAIL)),
                "retry" => return Err(Error::retry(TOLD_TO_FAIL)),
                "unavailable" => return Err(Error::unavailable(TOLD_TO_FAIL)),
                "fatal" => return Err(Error::fatal(TOLD_TO_FAIL)),
                "crash" => panic!("told to crash"),
                _ => return Err(Error::fatal(format_args!("`{word}` is not an order"))),
            }
        }
        Ok(())
    }

    fn timer(&mut self, timer: Timer, cx: &Context) -> Result {
        let (what, a) = match timer.clock {
            Clock::Event => ("event", Some(timer.at.as_micros())),
            Clock::Processing => ("processing", self.value.get()),
        };
        self.out.emit(Said { key: cx.key()?, what, a, b: Some(timer.tag.into()) });
        Ok(())
    }
}
