//! Checks that no fault or upgrade lost a word, or repeated one.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::feed::Feed;
use crate::{
    arashi::rows_of,
    counts::{Counts, Total},
    server::Tenant,
};

/// A data folder keeps this many of the newest.
const KEPT_LETTERS: usize = 10_000;

#[derive(Deserialize)]
struct Window {
    line: String,
    count: u64,
}

pub fn check(tenant: &Tenant, feed: &Feed<'_>) -> Result<()> {
    let expected = Counts::from_totals(feed.passed.iter().map(|(&word, &count)| Ok((word.to_owned(), count))))?;
    let check =
        |counted: HashMap<String, u64>, who| Counts::from_totals(counted.into_iter().map(Ok))?.check(&expected, who);

    let mut running = HashMap::new();
    for total in rows_of(&tenant.path("counts.jsonl"))? {
        let Total { word, count } = total?;
        let before = running.insert(word.clone(), count).unwrap_or(0);
        ensure!(count == before + 1, "the count of `{word}` went from {before} to {count}");
    }
    check(running, "the bolt")?;

    let mut windowed = HashMap::new();
    for window in rows_of(&tenant.path("windows.jsonl"))? {
        let Window { line, count } = window?;
        *windowed.entry(line).or_default() += count;
    }
    check(windowed, "the windows")?;

    let (mut dead, mut doomed) = (dead_words(tenant)?, feed.doomed.clone());
    dead.sort();
    doomed.sort();
    let are_right = if doomed.len() > KEPT_LETTERS { dead.len() == KEPT_LETTERS } else { dead == doomed };
    ensure!(are_right, "the {} dead letters are not the {} words that cause a fault", dead.len(), doomed.len());
    Ok(())
}

fn dead_words(tenant: &Tenant) -> Result<Vec<String>> {
    let (mut words, mut query) = (Vec::new(), Some(String::new()));
    while let Some(asked) = query {
        let page = tenant.http.json(&format!("/v1/topologies/soak/dead-letters{asked}"))?;
        for letter in page["letters"].as_array().with_context(|| format!("{page} has no letters"))? {
            words.push(letter["values"]["line"].as_str().with_context(|| format!("{letter} has no word"))?.to_owned());
        }
        query = page["next"].as_u64().map(|after| format!("?after={after}"));
    }
    Ok(words)
}
