use arashi_sdk::prelude::*;

use crate::Word;

const MAX_SHORT_CHARACTERS: usize = 5;

/// Sends each word down one of two streams, by its length.
pub struct Judge {
    short: Stream<Word<'static>>,
    long: Stream<Word<'static>>,
}

impl Bolt for Judge {
    type Input<'a> = Word<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { short: setup.stream("ShortWord"), long: setup.stream("LongWord") })
    }

    fn execute(&mut self, input: Word, _: &Context) -> Result {
        let is_short = input.word.chars().count() <= MAX_SHORT_CHARACTERS;
        let stream = if is_short { &self.short } else { &self.long };
        stream.emit(input);
        Ok(())
    }
}
