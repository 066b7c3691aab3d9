//! The engine's records as a whole, for whoever changes a topology between its runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
};

use arashi_model::{Changes, Commit, Fault, Record, Store};

use super::{
    Key, Kind, Meta, Records,
    keys::Parts,
    recovery::{KINDS_BY_NODE, damaged, decode, scan},
};

/// What is stored under a component's name that would be missed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holdings {
    /// How far a spout has read.
    pub positions: bool,
    /// Roots whose trees are open, or output that is not yet delivered.
    pub in_flight: bool,
}

/// Every component that has a record.
pub fn holdings(store: &dyn Store) -> Result<BTreeMap<String, Holdings>, Fault> {
    let mut found = BTreeMap::<String, Holdings>::new();
    scan_components(store, |kind, component, _, _| {
        let holdings = found.entry(component.to_owned()).or_default();
        holdings.positions |= kind == Kind::Position;
        holdings.in_flight |= has_tuples(kind);
        Ok(())
    })?;
    Ok(found)
}

/// The id of the last [`Switch`] that was written.
pub fn last_switch(store: &dyn Store) -> Result<Option<u64>, Fault> {
    let record = store.records(&Key::new(Kind::Switch).0, None, 1)?.pop();
    record.map(|(_, value)| decode(&value).ok_or_else(|| damaged(Kind::Switch))).transpose()
}

/// For a copy of a store. The original has gone on to give its rows' numbers to other rows, and a sink
/// that remembers those would drop the copy's as repeats.
pub async fn begin_new_lineage(store: &dyn Store) -> Result<(), Fault> {
    let mut records = Records::default();
    put_new_lineage(store, &mut records)?;
    if records.0.is_empty() {
        return Ok(());
    }
    store.commit(Arc::new(Commit { state: Vec::new(), records: records.into_changes() })).await
}

fn put_new_lineage(store: &dyn Store, records: &mut Records) -> Result<(), Fault> {
    let Some((_, stored)) = store.records(&Key::new(Kind::Meta).0, None, 1)?.pop() else { return Ok(()) };
    let meta: Meta = decode(&stored).ok_or_else(|| damaged(Kind::Meta))?;
    records.put(Key::new(Kind::Meta), &Meta { lineage: fastrand::u64(..), ..meta });
    Ok(())
}

/// Changes to the records that are not yet written.
#[derive(Clone, Default)]
pub struct Switch(Arc<BTreeMap<Vec<u8>, Option<Vec<u8>>>>);

impl Switch {
    /// What it takes to go to a revision in which some components are dropped, and then some renamed.
    pub fn new(
        store: &dyn Store,
        id: u64,
        drops: &BTreeSet<String>,
        renames: &BTreeMap<String, String>,
    ) -> Result<Self, Fault> {
        let (mut records, mut moved) = (Records::default(), Records::default());
        records.put(Key::new(Kind::Switch), &id);
        if drops.is_empty() && renames.is_empty() {
            return Ok(Self(Arc::new(records.0)));
        }
        let mut renames_a_series = false;
        scan_components(store, |kind, component, key, value| {
            if drops.contains(component) {
                // Were the name used again, its deliveries must not have the ids of earlier ones.
                if kind != Kind::Delivered {
                    records.remove(Key(key.to_vec()));
                }
                return Ok(());
            }
            let resent = if has_tuples(kind) { with_sender_renamed(kind, &value, renames)? } else { None };
            if let Some(renamed) = renames.get(component) {
                renames_a_series |= matches!(kind, Kind::Delivered | Kind::Output);
                let mut new_key = Key::new(kind).name(renamed);
                new_key.0.extend(&key[Key::new(kind).name(component).0.len()..]);
                records.remove(Key(key.to_vec()));
                moved.put_bytes(new_key, resent.unwrap_or(value));
            } else if let Some(value) = resent {
                records.put_bytes(Key(key.to_vec()), value);
            }
            Ok(())
        })?;
        // Its numbers go with it, so the next sink of either name would give the ids of earlier rows to others.
        if renames_a_series {
            put_new_lineage(store, &mut records)?;
        }
        records.0.append(&mut moved.0);
        Ok(Self(Arc::new(records.0)))
    }

    /// [`Store::records`], as it will be once this is written.
    pub fn records(
        &self,
        store: &dyn Store,
        prefix: &[u8],
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<Record>, Fault> {
        let start = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
        let changed = || {
            let from_start = self.0.range::<[u8], _>((start, Bound::Unbounded));
            from_start.take_while(|(key, _)| key.starts_with(prefix))
        };
        let removed = changed().filter(|(_, value)| value.is_none()).count();
        let mut page = BTreeMap::from_iter(store.records(prefix, after, limit.saturating_add(removed))?);
        page.retain(|key, _| !self.0.contains_key(key));
        page.extend(changed().filter_map(|(key, value)| Some((key.clone(), value.clone()?))).take(limit));
        Ok(page.into_iter().take(limit).collect())
    }

    pub fn changes(&self) -> Changes {
        let mut changes = Changes::default();
        self.0.iter().for_each(|(key, value)| changes.push(key, value.as_deref()));
        changes
    }
}

fn has_tuples(kind: Kind) -> bool {
    matches!(kind, Kind::OpenRoots | Kind::Output)
}

fn scan_components(
    store: &dyn Store,
    mut visit: impl FnMut(Kind, &str, &[u8], Vec<u8>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    KINDS_BY_NODE.into_iter().try_for_each(|kind| {
        scan(store, kind, None, |key, value| {
            visit(kind, Parts::of(key).name().ok_or_else(|| damaged(kind))?, key, value).map(|()| true)
        })
    })
}

/// Stored tuples begin with the name of the component that sent them.
fn with_sender_renamed(kind: Kind, value: &[u8], renames: &BTreeMap<String, String>) -> Result<Option<Vec<u8>>, Fault> {
    let (sender, rest) = postcard::take_from_bytes::<&str>(value).map_err(|_| damaged(kind))?;
    let Some(renamed) = renames.get(sender) else { return Ok(None) };
    Ok(Some([&postcard::to_stdvec(renamed).map_err(|_| damaged(kind))?, rest].concat()))
}
