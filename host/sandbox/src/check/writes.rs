//! A bolt's changes to its state and timers.

use arashi_model::{MapWrites, TimerWrite, ValueWrites, Writes};

use super::{Asked, Checked, Within, below, columns, declared, effects::Done, require, violation};
use crate::wit::bolt;

/// The keys of a call, as far as they may be written.
struct Writable {
    count: usize,
    /// Whether each key has an item that was done. With none, they all have.
    is_done: Option<Vec<bool>>,
}

impl Writable {
    fn check(&self, keys: &[u32]) -> Checked {
        below("key", keys, self.count)?;
        match self.is_done.as_ref().and_then(|is_done| keys.iter().find(|&&key| !is_done[key as usize])) {
            Some(key) => Err(violation!("it wrote to key {key}, whose items all failed or were not consumed")),
            None => Ok(()),
        }
    }
}

pub(super) fn writes(
    asked: &Asked<'_>,
    done: Done<'_>,
    values: Vec<bolt::ValueWrites>,
    maps: Vec<bolt::MapWrites>,
    timers: Vec<bolt::TimerWrite>,
) -> Checked<Writes> {
    if values.is_empty() && maps.is_empty() && timers.is_empty() {
        return Ok(Writes::default());
    }
    require!(timers.is_empty() || asked.description.features.timers, "it sets a timer without the feature `timers`");
    let keys = asked.keys.ok_or_else(|| violation!("it wrote state or timers in a call with no keys"))?;
    let is_done = (done.consumed < asked.items || !done.failures.is_empty()).then(|| {
        let mut is_done = vec![false; keys.distinct.len()];
        for (item, &key) in keys.indices.iter().enumerate().take(done.consumed) {
            is_done[key as usize] |= done.contains(item);
        }
        is_done
    });
    let writable = Writable { count: keys.distinct.len(), is_done };
    Ok(Writes {
        values: values.into_iter().map(|writes| value(asked, &writable, writes)).collect::<Checked<_>>()?,
        maps: maps.into_iter().map(|writes| map(asked, &writable, writes)).collect::<Checked<_>>()?,
        timers: timers.into_iter().map(|write| timer(&writable, write)).collect::<Checked<_>>()?,
    })
}

fn value(asked: &Asked<'_>, writable: &Writable, writes: bolt::ValueWrites) -> Checked<ValueWrites> {
    let bolt::ValueWrites { state, keys, values } = writes;
    let schema = declared("state", &asked.description.states, state)?;
    let check = || {
        require!(schema.sub_key.is_none(), "it is a map, but was written as a value");
        writable.check(&keys)?;
        Ok(ValueWrites { state: state as usize, values: columns::column(schema.ty, true, keys.len(), values)?, keys })
    };
    check().within(|| format!("state `{}`", schema.name))
}

fn map(asked: &Asked<'_>, writable: &Writable, writes: bolt::MapWrites) -> Checked<MapWrites> {
    let bolt::MapWrites { state, cleared, keys, sub_keys, values } = writes;
    let schema = declared("state", &asked.description.states, state)?;
    let check = || {
        let sub_key = schema.sub_key.ok_or_else(|| violation!("it is a value, but was written as a map"))?;
        writable.check(&cleared)?;
        writable.check(&keys)?;
        let sub_keys = columns::sub_keys(sub_key, keys.len(), sub_keys)?;
        let values = columns::column(schema.ty, true, keys.len(), values)?;
        Ok(MapWrites { state: state as usize, cleared, keys, sub_keys, values })
    };
    check().within(|| format!("state `{}`", schema.name))
}

fn timer(writable: &Writable, write: bolt::TimerWrite) -> Checked<TimerWrite> {
    writable.check(&[write.key]).within(|| "timers".to_owned())?;
    Ok(TimerWrite { key: write.key, timer: write.timer.into(), set: write.set })
}
