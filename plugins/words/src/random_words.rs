use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::Word;

const WORDS: [&str; 5] = ["nathan", "mike", "jackson", "golda", "bertels"];

#[derive(Deserialize)]
struct Config {
    /// How many words each task emits. With none, it never ends.
    count: Option<u64>,
}

/// Emits words picked at random.
pub struct RandomWords {
    count: u64,
    words: Stream<Word<'static>>,
}

impl Spout for RandomWords {
    /// How many words have been emitted.
    type Position = u64;

    fn new(setup: &mut Setup) -> Result<Self> {
        let Config { count } = setup.config()?;
        Ok(Self { count: count.unwrap_or(u64::MAX), words: setup.stream("default") })
    }

    fn next(&mut self, emitted: &mut u64, poll: &Poll) -> Result<Next> {
        let rows = self.count.saturating_sub(*emitted).min(poll.max_rows() as u64);
        let mut dice = vec![0; rows as usize];
        arashi_sdk::fill_random(&mut dice);
        for die in dice {
            self.words.emit(Word { word: WORDS[usize::from(die) % WORDS.len()] });
        }
        *emitted += rows;
        Ok(if *emitted < self.count { Next::Now } else { Next::Never })
    }
}
