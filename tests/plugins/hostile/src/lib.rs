//! A bolt that takes all that it can of one thing that a server shares, and then passes its line on.

use std::{
    hint::{black_box, spin_loop},
    time::Duration,
};

use arashi_sdk::prelude::*;
use serde::Deserialize;

export! { "offend" => Offend }

const MIB: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    how: Offence,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Offence {
    SpinInDescribe,
    SpinInOpen,
    SpinInExecute,
    /// Allocates without end.
    GrowMemory,
    /// Takes 48 MiB for a moment.
    NeedMemory,
    /// Emits without end.
    EmitForEver,
    /// Emits 8 MiB for each line.
    FloodEmits,
    /// Stores 256 KiB for each line.
    FloodState,
    /// Sets 5,000 timers for each line, none of which is due within a day.
    FloodTimers,
    /// Holds every line.
    FloodHolds,
    /// Logs long lines that are all unlike, without end.
    FloodLogs,
    /// Emits a line of 1 MiB, for the next bolt to use as a key.
    HugeKeys,
    /// Uses a text of 1 MiB as a key in its own map.
    HugeSubKeys,
}

#[derive(Tuple)]
struct Line<'a> {
    #[tuple(key)]
    line: &'a str,
}

struct Offend {
    how: Offence,
    out: Stream<Line<'static>>,
    map: MapState<String, Vec<u8>>,
    timers: Timers,
    /// Only when it is needed, because a bolt that holds tuples cannot run under `exactly-once`.
    holder: Option<Holder>,
}

impl Bolt for Offend {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let Config { how } = setup.config()?;
        if how == Offence::SpinInDescribe {
            spin();
        }
        let holder = (how == Offence::FloodHolds).then(|| setup.holder());
        Ok(Self { how, holder, out: setup.stream("default"), map: setup.map("map"), timers: setup.timers() })
    }

    fn open(&mut self, _: &Task) -> Result {
        if self.how == Offence::SpinInOpen {
            spin();
        }
        Ok(())
    }

    fn execute(&mut self, input: Line, cx: &Context) -> Result {
        match self.how {
            Offence::SpinInDescribe | Offence::SpinInOpen | Offence::SpinInExecute => spin(),
            Offence::GrowMemory => loop {
                black_box(vec![1u8; MIB].leak());
            },
            Offence::NeedMemory => drop(black_box(vec![1u8; 48 * MIB])),
            Offence::EmitForEver => loop {
                self.out.emit(Line { line: "and another, and another, and another" });
            },
            Offence::FloodEmits => {
                let line = &letters(1024);
                (0..8 * 1024).for_each(|_| self.out.emit(Line { line }));
            }
            Offence::FloodState => (0..64).for_each(|entry| self.map.insert(entry.to_string(), noise(4096))),
            Offence::FloodTimers => {
                let tomorrow = Timer::processing(cx.now() + Duration::from_secs(86_400));
                (0..5000).for_each(|tag| self.timers.set(tomorrow.with_tag(tag)));
            }
            Offence::FloodHolds => drop(self.holder.as_ref().map(Holder::hold)),
            Offence::FloodLogs => loop {
                error!("{}", letters(8192));
            },
            Offence::HugeKeys => self.out.emit(Line { line: &letters(1024).repeat(1024) }),
            Offence::HugeSubKeys => self.map.insert(letters(1024).repeat(1024), Vec::new()),
        }
        self.out.emit(input);
        Ok(())
    }
}

fn spin() -> ! {
    loop {
        spin_loop();
    }
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    arashi_sdk::fill_random(&mut bytes);
    bytes
}

fn letters(length: usize) -> String {
    noise(length).into_iter().map(|byte| char::from(b'a' + byte % 26)).collect()
}
