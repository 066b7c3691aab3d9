//! Splits lines into words, and counts them.

use arashi_sdk::prelude::*;
use serde::Deserialize;

arashi_sdk::export! {
    "split" => Split,
    "count" => Count,
}

#[derive(Tuple)]
pub struct Line<'a> {
    line: &'a str,
}

#[derive(Tuple)]
pub struct Word<'a> {
    /// The state of a bolt that reads it is kept by word.
    #[tuple(key)]
    word: &'a str,
}

#[derive(Tuple)]
struct Counted<'a> {
    word: &'a str,
    count: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct SplitConfig {
    min_length: Option<usize>,
}

/// Emits each word of a line, in lower case.
pub struct Split {
    min_length: usize,
    words: Stream<Word<'static>>,
}

impl Bolt for Split {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        let SplitConfig { min_length } = setup.config()?;
        Ok(Self {
            min_length: min_length.unwrap_or(1),
            words: setup.stream("default"),
        })
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        for word in input.line.to_lowercase().split_whitespace() {
            if word.chars().count() >= self.min_length {
                self.words.emit(Word { word });
            }
        }
        Ok(())
    }
}

/// Emits how often each word has been seen. The host keeps the totals, through crashes and upgrades.
pub struct Count {
    total: ValueState<i64>,
    counts: Stream<Counted<'static>>,
}

impl Bolt for Count {
    type Input<'a> = Word<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self {
            total: setup.value("total"),
            counts: setup.stream("default"),
        })
    }

    fn execute(&mut self, input: Word, _: &Context) -> Result {
        let count = self.total.get().unwrap_or(0) + 1;
        self.total.set(count);
        self.counts.emit(Counted {
            word: input.word,
            count,
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use arashi_sdk::testing::*;

    use super::*;

    #[test]
    fn short_words_are_left_out() -> Result {
        let mut split = Host::new()
            .task()
            .config(json!({ "min-length": 3 }))
            .bolt::<Split>()?;
        split.send(Line {
            line: "A gust of Wind",
        })?;
        assert_eq!(
            split.take("default").column::<&str>("word"),
            ["gust", "wind"]
        );
        Ok(())
    }

    #[test]
    fn each_word_has_its_own_total() -> Result {
        let mut count = Host::new().task().bolt::<Count>()?;
        for word in ["rain", "wind", "rain"] {
            count.send(Word { word })?;
        }
        assert_eq!(count.take("default").column::<i64>("count"), [1, 1, 2]);
        assert_eq!(count.value::<i64>("total", "rain"), Some(2));
        Ok(())
    }
}
