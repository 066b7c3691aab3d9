//! The dead letters in a topology's store. They can be listed at any time, and changed only while it is stopped.

use std::{collections::BTreeSet, sync::Arc};

use arashi_model::{Commit, DeadLetter, Fault, Store};

use crate::stored::{Key, Kind, Letter, Records, scan_letters};

const MAX_PAGE_BYTES: usize = 8 << 20;

pub struct StoredLetter {
    pub number: u64,
    pub letter: DeadLetter,
    /// Only a tuple can be: not a timer, or a record that could not be read.
    pub can_replay: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Replayed {
    pub replayed: u64,
    /// Those that cannot be replayed. They stay.
    pub refused: u64,
}

/// Oldest first. A page of large letters is shorter than `limit`; only an empty page is the end.
pub fn list(store: &dyn Store, after: Option<u64>, limit: usize) -> Result<Vec<StoredLetter>, Fault> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    scan_letters(store, after, |number, stored| {
        page.push(StoredLetter { number, letter: stored.parse()?, can_replay: stored.tuple.is_some() });
        bytes += stored.json.len();
        Ok(page.len() < limit && bytes < MAX_PAGE_BYTES)
    })?;
    page.truncate(limit);
    Ok(page)
}

/// Removes these, or with none all, and says how many there were.
pub async fn purge(store: &dyn Store, numbers: Option<&[u64]>) -> Result<u64, Fault> {
    let mut purged = 0;
    edit(store, numbers, |number, _, records| {
        records.remove_letter(number);
        purged += 1;
    })
    .await?;
    Ok(purged)
}

/// Has the next run give these, or with none all, to the component that failed them, once.
pub async fn replay(store: &dyn Store, numbers: Option<&[u64]>) -> Result<Replayed, Fault> {
    let mut result = Replayed::default();
    edit(store, numbers, |number, letter, records| match letter.tuple {
        Some(_) => {
            records.put(Key::numbered(Kind::Revival, number), &());
            result.replayed += 1;
        }
        None => result.refused += 1,
    })
    .await?;
    Ok(result)
}

async fn edit(
    store: &dyn Store,
    numbers: Option<&[u64]>,
    mut change: impl FnMut(u64, Letter, &mut Records),
) -> Result<(), Fault> {
    let (wanted, mut records) = (numbers.map(BTreeSet::from_iter), Records::default());
    scan_letters(store, None, |number, letter| {
        if wanted.as_ref().is_none_or(|wanted| wanted.contains(&number)) {
            change(number, letter, &mut records);
        }
        Ok(true)
    })?;
    match records.0.is_empty() {
        true => Ok(()),
        false => store.commit(Arc::new(Commit { state: Vec::new(), records: records.into_changes() })).await,
    }
}
