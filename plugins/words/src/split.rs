use arashi_sdk::prelude::*;

#[derive(Tuple)]
pub struct Line<'a> {
    line: &'a str,
}

#[derive(Tuple)]
struct Word<'a> {
    word: &'a str,
}

/// Emits each word of a text.
pub struct Split {
    words: Stream<Word<'static>>,
}

impl Bolt for Split {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { words: setup.stream("default") })
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        for word in input.line.split_ascii_whitespace() {
            self.words.emit(Word { word });
        }
        Ok(())
    }
}
