//! The load: the words of a text at a steady rate, and now and then one that sets a fault off.

use std::{
    collections::HashMap,
    fs::File,
    io::Write,
    iter::Cycle,
    str::SplitAsciiWhitespace,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

const WRITES_A_SECOND: u32 = 10;
const WORDS_A_WRITE: usize = 300;
const SECONDS_A_FAULT: usize = 3;
/// The words that `soak.yaml` trips on, and whether each gets through.
const FAULTS: [(&str, bool); 7] = [
    ("!panic", false),
    ("!flood", true),
    ("!recurse", false),
    ("!grow", false),
    ("!leak", true),
    ("!fail", false),
    ("!spin", false),
];

pub struct Feed<'a> {
    file: File,
    words: Cycle<SplitAsciiWhitespace<'a>>,
    seconds: usize,
    next_write: Option<Instant>,
    /// How often each word must be counted.
    pub passed: HashMap<&'a str, u64>,
    /// The words that must be dead letters.
    pub doomed: Vec<&'a str>,
}

impl<'a> Feed<'a> {
    pub fn new(file: File, text: &'a str) -> Self {
        let words = text.split_ascii_whitespace().cycle();
        Self { file, words, seconds: 0, next_write: None, passed: HashMap::new(), doomed: Vec::new() }
    }

    pub fn run_for_a_second(&mut self) -> Result<()> {
        let mut fault =
            self.seconds.is_multiple_of(SECONDS_A_FAULT).then(|| FAULTS[self.seconds / SECONDS_A_FAULT % FAULTS.len()]);
        self.seconds += 1;
        for _ in 0..WRITES_A_SECOND {
            let mut lines = String::new();
            for (word, passes) in self.words.by_ref().take(WORDS_A_WRITE).map(|word| (word, true)).chain(fault.take()) {
                lines.extend([word, "\n"]);
                match passes {
                    true => *self.passed.entry(word).or_default() += 1,
                    false => self.doomed.push(word),
                }
            }
            self.file.write_all(lines.as_bytes())?;
            let next_write = self.next_write.get_or_insert_with(Instant::now);
            *next_write += Duration::from_secs(1) / WRITES_A_SECOND;
            thread::sleep(next_write.saturating_duration_since(Instant::now()));
        }
        Ok(())
    }
}
