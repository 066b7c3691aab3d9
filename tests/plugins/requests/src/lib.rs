//! Small functions and aggregators for the tests of queries.

use arashi_sdk::prelude::*;

#[derive(Tuple)]
struct Text<'a> {
    text: &'a str,
}

/// Appends `!!!`.
struct Exclaim(Stream<Text<'static>>);

impl Bolt for Exclaim {
    type Input<'a> = Text<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, input: Text, _: &Context) -> Result {
        self.0.emit(Text { text: &format!("{}!!!", input.text) });
        Ok(())
    }
}

/// Emits a text's words on one stream and its length on another, as JSON so that they can be merged.
struct Measure {
    words: Stream<Json<String>>,
    length: Stream<Json<usize>>,
}

impl Bolt for Measure {
    type Input<'a> = Text<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { words: setup.stream("words"), length: setup.stream("length") })
    }

    fn execute(&mut self, input: Text, _: &Context) -> Result {
        input.text.split_whitespace().for_each(|word| self.words.emit(Json(word.to_owned())));
        self.length.emit(Json(input.text.len()));
        Ok(())
    }
}

/// Reads a number, and emits that many rows of 1 KiB.
struct Inflate(Stream<Text<'static>>);

impl Bolt for Inflate {
    type Input<'a> = Text<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, input: Text, _: &Context) -> Result {
        let text = "x".repeat(1024);
        (0..input.text.parse::<usize>()?).for_each(|_| self.0.emit(Text { text: &text }));
        Ok(())
    }
}

/// Counts rows, as a general aggregator. With `FAILS`, it fails once it has seen them all.
struct Tally<const FAILS: bool>(Stream<i64>);

impl<const FAILS: bool> Aggregator for Tally<FAILS> {
    type Input<'a> = ();
    type Accumulator = i64;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn init(&self) -> i64 {
        0
    }

    fn add(&self, count: &mut i64, (): ()) -> Result {
        *count += 1;
        Ok(())
    }

    fn complete(&self, count: i64) -> Result {
        if FAILS {
            return Err(Error::retry(format!("gave up after {count} rows")));
        }
        self.0.emit(count);
        Ok(())
    }
}

export! {
    "exclaim" => Exclaim,
    "measure" => Measure,
    "inflate" => Inflate,
    "tally" => Tally<false>,
    "give-up" => Tally<true>,
}
