//! The word count, with more input, more keys, more tasks, and one key that takes half of the tuples.

use anyhow::Result;

use super::{Allowed, compare, cost::Cost};
use crate::{
    Bench,
    counts::Counts,
    inputs::Text,
    report::Figure,
    sections::{keys::key, word_count::count},
};

const COPIES: u64 = 20;
const KEYS: u64 = 50_000;
/// How often each of those keys comes.
const PASSES: u64 = 10;
const WORDS_A_LINE: usize = 10;

fn count_on(bench: &Bench, text: &Text, tasks: usize) -> Result<Cost> {
    Ok(Cost::of(|| count(bench, text, "exactly-once", tasks))?.0)
}

pub fn copies(bench: &Bench, full: u64) -> u64 {
    bench.scaled(full).max(1)
}

/// A file of some words, `copies` times over.
pub fn text_of(bench: &Bench, name: &str, words: &[&str], words_a_line: usize, copies: u64) -> Result<Text> {
    let once: String = words.chunks(words_a_line).map(|line| line.join(" ") + "\n").collect();
    let name = format!("{name}-{copies}.txt");
    let path = bench.inputs.file(&name, |file| (0..copies).try_for_each(|_| file.write_all(once.as_bytes())))?;
    Ok(Text { path, counts: Counts::of(&once, copies) })
}

pub fn input(bench: &Bench) -> Result<Vec<Figure>> {
    let bibles = |times| bench.inputs.bibles(copies(bench, COPIES) * times);
    let sizes = [("x 1", bibles(1)?), ("x 10", bibles(10)?)];
    compare(bench, "input", &sizes, Allowed { cpu: 11.0, memory: 1.0 }, |text| count_on(bench, text, 2))
}

/// Each key comes as often at both sizes, so the tuples grow with the keys.
pub fn keys(bench: &Bench) -> Result<Vec<Figure>> {
    let text = |times: u64| {
        let keys: Vec<_> = (0..bench.scaled(KEYS) * times).map(key).collect();
        let words: Vec<_> = keys.iter().map(String::as_str).collect();
        text_of(bench, &format!("{}-keys", keys.len()), &words, WORDS_A_LINE, PASSES)
    };
    let sizes = [("x 1", text(1)?), ("x 10", text(10)?)];
    compare(bench, "keys", &sizes, Allowed { cpu: 11.0, memory: 10.0 }, |text| count_on(bench, text, 2))
}

pub fn tasks(bench: &Bench) -> Result<Vec<Figure>> {
    let text = bench.inputs.bibles(copies(bench, 2 * COPIES))?;
    let allowed = Allowed { cpu: 1.25, memory: 2.0 };
    compare(bench, "tasks", &[("2", 2), ("20", 20)], allowed, |&tasks| count_on(bench, &text, tasks))
}

pub fn hot_key(bench: &Bench) -> Result<Vec<Figure>> {
    let mut words: Vec<_> = bench.inputs.bible.split_ascii_whitespace().collect();
    let spread = text_of(bench, "spread", &words, WORDS_A_LINE, copies(bench, COPIES))?;
    words.iter_mut().step_by(2).for_each(|word| *word = "amen");
    let hot = text_of(bench, "hot", &words, WORDS_A_LINE, copies(bench, COPIES))?;
    let sizes = [("spread", spread), ("hot", hot)];
    compare(bench, "key", &sizes, Allowed { cpu: 1.1, memory: 1.1 }, |text| count_on(bench, text, 2))
}
