//! The right answers, worked out plainly from the files, and the check of an engine's against them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hashbrown::{HashMap, HashSet};
use jiff::{civil::DateTime, tz::TimeZone};
use nexmark::event::Event;
use serde_json::{Map, Value};

use super::{Query, events};
use crate::arashi::rows_of;

/// The length of every window, and the gap that ends a session. Times are in milliseconds.
const LENGTH: u64 = 10_000;
const SLIDE: u64 = 2000;

/// Each row is its values with spaces between.
pub struct Answers([Vec<String>; 4]);

impl Query {
    fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Q2 => &["auction", "price"],
            Self::Q5 => &["auction", "bids"],
            Self::Q8 => &["person", "name", "window_start"],
            Self::Q11 => &["bidder", "bids", "window_start", "window_end"],
        }
    }
}

impl Answers {
    pub fn of(folder: &Path) -> Result<Self> {
        let (mut selected, mut offers, mut bidders) = (Vec::new(), Vec::new(), Vec::new());
        let (mut joined, mut sold) = (HashSet::new(), HashSet::new());
        for file in events::FILES {
            for event in rows_of(&folder.join(file))? {
                match event? {
                    Event::Person(it) => _ = joined.insert((it.id, it.name, it.date_time / LENGTH * LENGTH)),
                    Event::Auction(it) => _ = sold.insert((it.seller, it.date_time / LENGTH * LENGTH)),
                    Event::Bid(bid) => {
                        selected.extend((bid.auction % 123 == 0).then(|| format!("{} {}", bid.auction, bid.price)));
                        offers.push((bid.date_time, bid.auction));
                        bidders.push((bid.bidder, bid.date_time));
                    }
                }
            }
        }
        let new_sellers = joined.iter().filter(|(id, _, start)| sold.contains(&(*id, *start)));
        let new_sellers = new_sellers.map(|(id, name, start)| format!("{id} {name} {start}")).collect();
        let mut answers = [selected, hottest(offers), new_sellers, sessions(bidders)];
        answers.iter_mut().for_each(|rows| rows.sort_unstable());
        ensure!(answers.iter().all(|rows| !rows.is_empty()), "there are too few events for every query to answer");
        Ok(Self(answers))
    }

    /// `files` hold JSON Lines, in any order.
    pub fn check(&self, query: Query, files: &[PathBuf], engine: &str) -> Result<()> {
        let mut rows = Vec::new();
        for file in files {
            for row in rows_of::<Map<String, Value>>(file)? {
                let row = row?;
                let shown =
                    |&field: &&str| show(field, row.get(field)).with_context(|| format!("{engine} gave {row:?}"));
                rows.push(query.fields().iter().map(shown).collect::<Result<Vec<_>>>()?.join(" "));
            }
        }
        rows.sort_unstable();
        let right = &self.0[query as usize];
        if let Some((given, right)) = rows.iter().zip(right).find(|(given, right)| given != right) {
            bail!("{engine}'s answer to {query} has `{given}`, where `{right}` is right");
        }
        ensure!(rows.len() == right.len(), "{engine} gave {} rows for {query}, not {}", rows.len(), right.len());
        Ok(())
    }
}

fn show(field: &str, value: Option<&Value>) -> Result<String> {
    Ok(match value.with_context(|| format!("`{field}` is missing"))? {
        Value::String(time) if field.starts_with("window_") => {
            TimeZone::UTC.to_timestamp(time.trim_end_matches('Z').parse::<DateTime>()?)?.as_millisecond().to_string()
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    })
}

/// Counts each window afresh.
fn hottest(mut offers: Vec<(u64, usize)>) -> Vec<String> {
    offers.sort_unstable();
    let Some((&(first, _), &(last, _))) = offers.first().zip(offers.last()) else { return Vec::new() };
    let before = |time| offers.partition_point(|&(at, _)| at < time);
    let mut rows = Vec::new();
    for end in (first / SLIDE * SLIDE + SLIDE..=last + LENGTH).step_by(SLIDE as usize) {
        let mut tallies = HashMap::<usize, u64>::new();
        for &(_, auction) in &offers[before(end - LENGTH)..before(end)] {
            *tallies.entry(auction).or_default() += 1;
        }
        let most = tallies.values().max();
        let leaders = tallies.iter().filter(|&(_, bids)| Some(bids) == most);
        rows.extend(leaders.map(|(auction, bids)| format!("{auction} {bids}")));
    }
    rows
}

fn sessions(mut bidders: Vec<(usize, u64)>) -> Vec<String> {
    bidders.sort_unstable();
    let sessions = bidders.chunk_by(|(bidder, at), (next, later)| bidder == next && later - at < LENGTH);
    let row = |bids: &[(usize, u64)]| {
        let ((bidder, start), (_, last)) = (bids[0], bids[bids.len() - 1]);
        format!("{bidder} {} {start} {}", bids.len(), last + LENGTH)
    };
    sessions.map(row).collect()
}
