//! Removes the keys of what was dropped, a page at a time.
//!
//! The commit that drops a state leaves a *mark*, which keeps its number from being used again and holds the rest of
//! the key that removal has come to. So removal goes on after a crash.

use std::ops::ControlFlow;

use arashi_model::{Changes, Fault};

use crate::{
    Blob, Snapshot,
    layout::{self, DROPPED, Owner},
    page::Room,
};

const PAGE_KEYS: usize = 32 << 10;

pub fn mark(owner: Owner, changes: &mut Changes) {
    changes.push(&Blob::concat(DROPPED, &owner.0), Some(&[]));
}

/// What a stored key marks as dropped, if it is a mark.
pub fn marked_by(key: &[u8]) -> Option<Owner> {
    key.strip_prefix(DROPPED).and_then(Owner::of)
}

pub fn owners(snapshot: &dyn Snapshot) -> Result<Vec<Owner>, Fault> {
    let mut owners = Vec::new();
    snapshot.scan(DROPPED..&layout::prefix_end(DROPPED), &mut |key, _| {
        owners.extend(marked_by(key));
        ControlFlow::Continue(())
    })?;
    Ok(owners)
}

/// The next page of removals, if anything is marked, and the bytes that they remove.
pub fn next_removals(snapshot: &dyn Snapshot) -> Result<Option<(Changes, usize)>, Fault> {
    let Some(Owner(prefix)) = owners(snapshot)?.pop() else { return Ok(None) };
    let mark = Blob::concat(DROPPED, &prefix);
    let start = Blob::concat(&prefix, &snapshot.get(&mark)?.unwrap_or_default());
    let (mut removals, mut room, mut rest, mut bytes) = (Changes::default(), Room::new(PAGE_KEYS), None, 0);
    snapshot.scan(&start..&layout::prefix_end(&prefix), &mut |key, value| {
        rest = room.is_full().then(|| Blob::from(&key[prefix.len()..]));
        room.take(key.len() + value.len())?;
        removals.push(key, None);
        bytes += key.len() + value.len();
        ControlFlow::Continue(())
    })?;
    removals.push(&mark, rest.as_deref());
    Ok(Some((removals, bytes)))
}
