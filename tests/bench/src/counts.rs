//! Word counts: the right answer, and the plain loop that every engine is held against.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
    thread,
};

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

/// A row of `word-count.yaml`'s output.
#[derive(Deserialize)]
pub struct Total {
    pub word: String,
    pub count: u64,
}

#[derive(Default)]
pub struct Counts(BTreeMap<String, u64>);

impl Counts {
    pub fn of(text: &str, copies: u64) -> Self {
        let mut counts = Self::default();
        for word in text.split_ascii_whitespace() {
            *counts.0.entry(word.to_owned()).or_default() += copies;
        }
        counts
    }

    pub fn from_totals(totals: impl Iterator<Item = Result<(String, u64)>>) -> Result<Self> {
        let mut counts = Self::default();
        for total in totals {
            let (word, count) = total?;
            ensure!(!counts.0.contains_key(&word), "`{word}` has two totals");
            counts.0.insert(word, count);
        }
        Ok(counts)
    }

    /// A thread for each file, with no sandbox, engine or durability.
    pub fn by_plain_loop(files: &[PathBuf]) -> Result<Self> {
        let count = |file| -> Result<_> {
            let mut counts = hashbrown::HashMap::<String, u64, foldhash::fast::RandomState>::default();
            let (mut reader, mut line) = (BufReader::with_capacity(1 << 18, File::open(file)?), String::new());
            while reader.read_line(&mut line)? > 0 {
                line.split_ascii_whitespace().for_each(|word| *counts.entry_ref(word).or_default() += 1);
                line.clear();
            }
            Ok(counts)
        };
        thread::scope(|scope| {
            let threads: Vec<_> = files.iter().map(|file| scope.spawn(move || count(file))).collect();
            let mut all = Self::default();
            for thread in threads {
                for (word, count) in thread.join().expect("the loop does not panic")? {
                    *all.0.entry(word).or_default() += count;
                }
            }
            Ok(all)
        })
    }

    pub fn get(&self, word: &str) -> u64 {
        self.0.get(word).copied().unwrap_or(0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(word, count)| (word.as_str(), *count))
    }

    pub fn check(&self, expected: &Self, who: &str) -> Result<()> {
        if let Some(word) = expected.0.keys().chain(self.0.keys()).find(|word| self.get(word) != expected.get(word)) {
            bail!("{who} counted `{word}` {} times, where {} is right", self.get(word), expected.get(word));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_a_missing_and_an_extra_word_all_fail_the_check() {
        let check = |text| Counts::of(text, 1).check(&Counts::of("a b", 2), "it").map_err(|error| error.to_string());
        assert_eq!(check("b a a b"), Ok(()));
        assert_eq!(check("a a b"), Err("it counted `b` 1 times, where 2 is right".into()));
        assert!(check("a a").is_err() && check("a a b b c").is_err());
    }
}
