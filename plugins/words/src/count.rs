use arashi_sdk::prelude::*;
use serde::Deserialize;

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    emit: Emit,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Emit {
    /// The count so far, for every tuple.
    #[default]
    Running,
    /// Each word's count once, when the input ends.
    Totals,
}

#[derive(Tuple)]
pub struct Word<'a> {
    #[tuple(key)]
    word: &'a str,
}

#[derive(Tuple)]
struct Counted<'a> {
    word: &'a str,
    count: i64,
}

/// Counts each word in state.
pub struct Count {
    emit: Emit,
    count: ValueState<i64>,
    counts: Stream<Counted<'static>>,
}

impl Bolt for Count {
    type Input<'a> = Word<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let Config { emit } = setup.config()?;
        if emit == Emit::Totals {
            setup.enable(Feature::FinishKeys);
        }
        Ok(Self { emit, count: setup.value("count"), counts: setup.stream("default") })
    }

    fn execute(&mut self, input: Word, _: &Context) -> Result {
        let count = self.count.get().unwrap_or(0) + 1;
        self.count.set(count);
        if self.emit == Emit::Running {
            self.counts.emit(Counted { word: input.word, count });
        }
        Ok(())
    }

    fn finish_key(&mut self, cx: &Context) -> Result {
        self.counts.emit(Counted { word: cx.key()?, count: self.count.get().unwrap_or(0) });
        Ok(())
    }
}
