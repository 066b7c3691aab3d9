//! Shows that a database still has every commit, which fjall alone does not.

use std::{fs, path::Path};

use arashi_model::Changes;
use fjall::{AbstractTree, Keyspace, SeqNo};
use xxhash_rust::xxh3::xxh3_128;

use super::{error::Error, files};
use crate::layout::COMMITS;

/// The latest commits each leave their number in a slot. They are more than can be in journals alone.
pub const RECEIPTS: u64 = 4096;

/// Only damage gives a sequence number as high as this.
const MAX_SEQUENCE: SeqNo = 1 << 62;

/// What may be missing from a database that is being opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    AnyCommit,
    /// This process has checked it and then closed it in good order.
    LastCommit,
}

/// What a commit writes about itself.
pub fn receipt(number: u64) -> Changes {
    let mut changes = Changes::default();
    changes.push(COMMITS, Some(&number.to_be_bytes()));
    changes.push(&slot(number), Some(&number.to_be_bytes()));
    changes
}

fn slot(number: u64) -> Vec<u8> {
    [COMMITS, &((number % RECEIPTS) as u16).to_be_bytes()].concat()
}

/// To be called before opening: fjall takes a missing file for a fresh start, and deletes what it then cannot place.
pub fn check_files(database: &Path) -> Result<(), Error> {
    files::expect(database)?;
    files::expect(&database.join("version"))?;
    if files::journals(database)?.is_empty() {
        return Err(Error::Damaged(format!("the journal in {} is missing", database.display())));
    }
    // fjall's own keyspace, and ours.
    ["keyspaces/0", "keyspaces/1"].iter().try_for_each(|keyspace| check_table_list(&database.join(keyspace)))
}

/// `current` has the number and checksum of the file that lists the tables. fjall never reads the checksum.
fn check_table_list(keyspace: &Path) -> Result<(), Error> {
    let read = |name: &str| files::expect(&keyspace.join(name)).and_then(|()| Ok(fs::read(keyspace.join(name))?));
    let current = read("current")?;
    if let Some((number, rest)) = current.split_first_chunk()
        && rest.starts_with(&xxh3_128(&read(&format!("v{}", u64::from_le_bytes(*number)))?).to_le_bytes())
    {
        return Ok(());
    }
    Err(Error::Damaged(format!("the list of tables in {} is corrupt", keyspace.display())))
}

/// The number of the last commit, which is at least `head`.
///
/// An older journal can lose its end while a newer one goes on, and no checksum covers the sequence number that
/// puts a commit in order. So the commits before the last are looked for too, and their order is checked.
pub fn last_commit(keyspace: &Keyspace, head: u64, doubt: Doubt, database: &Path) -> Result<u64, Error> {
    let damaged = |what| Error::Damaged(format!("a journal in {} is cut short or corrupt: {what}", database.display()));
    let last = keyspace.get(COMMITS)?.and_then(|number| number.first_chunk().copied()).map_or(0, u64::from_be_bytes);
    if last < head {
        return Err(damaged(format!("it ends at commit {last}, but {head} were made")));
    }
    let mut later = MAX_SEQUENCE;
    for number in (1..=last).rev().take(if doubt == Doubt::AnyCommit { RECEIPTS as usize } else { 1 }) {
        match keyspace.tree.get_internal_entry(&slot(number), SeqNo::MAX)? {
            Some(found) if *found.value == number.to_be_bytes() && found.key.seqno < later => later = found.key.seqno,
            _ => return Err(damaged(format!("commit {number} of {last} is missing or out of order"))),
        }
    }
    Ok(last)
}
