//! Random work by tuples that may fail, against a model in which a failed tuple never ran.

use std::{collections::BTreeMap, ops::Bound};

use super::{fake::state::MAPS, *};
use crate::prelude::*;

const KEYS: usize = 3;
const SUB_KEYS: std::ops::Range<i64> = 0..12;

#[derive(Clone, Copy)]
enum Act {
    Set(Option<i64>),
    EmitValue,
    Write(i64, Option<i64>),
    ClearMap,
    EmitEntry(i64),
    EmitRange(Bound<i64>, Bound<i64>),
    /// Removes entries while scanning them.
    Drain(usize),
    SetTimer(i64),
    Hold,
    Fail,
}

/// What the tuple with this value does.
fn script(seed: i64) -> Vec<Act> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let length = random.usize(..8);
    let mut act = || {
        let (sub_key, value) = (random.i64(SUB_KEYS), (random.u8(..4) > 0).then(|| random.i64(..)));
        let [start, end] = [(); 2].map(|()| {
            let at = random.i64(SUB_KEYS);
            random.choice([Bound::Unbounded, Bound::Included(at), Bound::Excluded(at)]).unwrap()
        });
        match random.u8(..30) {
            0..4 => Act::Set(value),
            4..7 => Act::EmitValue,
            7..16 => Act::Write(sub_key, value),
            16 => Act::ClearMap,
            17..20 => Act::EmitEntry(sub_key),
            20..24 => Act::EmitRange(start, end),
            24 => Act::Drain(sub_key as usize),
            25 => Act::SetTimer(sub_key),
            26 => Act::Hold,
            _ => Act::Fail,
        }
    };
    (0..length).map(|_| act()).collect()
}

struct Scripted {
    value: ValueState<i64>,
    map: MapState<i64, i64>,
    timers: Timers,
    holder: Holder,
    out: Stream<Option<i64>>,
}

impl Bolt for Scripted {
    type Input<'a> = i64;

    fn new(setup: &mut Setup) -> Result<Self> {
        let (value, map, out) = (setup.value("value"), setup.map("map"), setup.stream("default"));
        Ok(Self { value, map, timers: setup.timers(), holder: setup.holder(), out })
    }

    fn execute(&mut self, seed: i64, _: &Context) -> Result {
        for act in script(seed) {
            match act {
                Act::Set(Some(value)) => self.value.set(value),
                Act::Set(None) => self.value.clear(),
                Act::EmitValue => self.out.emit(self.value.get()),
                Act::Write(sub_key, Some(value)) => self.map.insert(sub_key, value),
                Act::Write(sub_key, None) => self.map.remove(sub_key),
                Act::ClearMap => self.map.clear(),
                Act::EmitEntry(sub_key) => self.out.emit(self.map.get(sub_key)),
                Act::EmitRange(start, end) => self.map.range((start, end)).for_each(|(_, it)| self.out.emit(Some(it))),
                Act::Drain(count) => self.map.iter().take(count).for_each(|(sub_key, _)| self.map.remove(sub_key)),
                Act::SetTimer(at) => self.timers.set(Timer::event(Timestamp::from_micros(at))),
                Act::Hold => drop(self.holder.hold()),
                Act::Fail => return Err(Error::invalid("as scripted")),
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct World {
    values: [Option<i64>; KEYS],
    maps: [BTreeMap<i64, i64>; KEYS],
    emitted: Vec<(u32, Option<i64>)>,
    timers: Vec<(u32, i64)>,
    held: Vec<u64>,
    failed: Vec<u32>,
}

impl World {
    fn execute(&mut self, item: u32, key: u32, seed: i64) {
        let before = self.clone();
        for act in script(seed) {
            let (value, map) = (&mut self.values[key as usize], &mut self.maps[key as usize]);
            match act {
                Act::Set(new) => *value = new,
                Act::EmitValue => self.emitted.push((item, *value)),
                Act::Write(sub_key, new) => write(map, sub_key, new),
                Act::ClearMap => map.clear(),
                Act::EmitEntry(sub_key) => self.emitted.push((item, map.get(&sub_key).copied())),
                Act::EmitRange(start, end) => {
                    let found = map.iter().filter(|(at, _)| std::ops::RangeBounds::contains(&(start, end), *at));
                    self.emitted.extend(found.map(|(_, &value)| (item, Some(value))));
                }
                Act::Drain(count) => *map = map.clone().into_iter().skip(count).collect(),
                Act::SetTimer(at) => self.timers.push((key, at)),
                Act::Hold => self.held.push(FIRST_ID + u64::from(item)),
                Act::Fail => {
                    *self = before;
                    return self.failed.push(item);
                }
            }
        }
    }

    fn apply(&mut self, effects: &bolt::Effects) {
        for writes in &effects.values {
            for (&key, value) in writes.keys.iter().zip(values(&writes.values, writes.keys.len())) {
                self.values[key as usize] = value;
            }
        }
        for bolt::MapWrites { cleared, keys, sub_keys, values: new, .. } in &effects.maps {
            cleared.iter().for_each(|&key| self.maps[key as usize].clear());
            for ((&key, sub_key), new) in keys.iter().zip(values(sub_keys, keys.len())).zip(values(new, keys.len())) {
                write(&mut self.maps[key as usize], sub_key, new);
            }
        }
        for output in &effects.outputs {
            self.emitted.extend(output.parents.iter().copied().zip(rows(&output.tuples)));
        }
        self.timers.extend(effects.timers.iter().map(|write| (write.key, write.timer.at)));
        self.held.extend(effects.holds.iter().map(|change| change.tuple));
        self.failed.extend(effects.failures.iter().map(|failure| failure.row));
    }
}

fn write(map: &mut BTreeMap<i64, i64>, sub_key: i64, value: Option<i64>) {
    match value {
        Some(value) => map.insert(sub_key, value),
        None => map.remove(&sub_key),
    };
}

#[test]
fn a_tuple_sees_earlier_writes_and_leaves_no_trace_if_it_fails() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut instance = open::<Scripted, _>(task(<i64 as Tuple>::FIELDS));
        let (mut model, mut host) = (World::default(), World::default());
        for _ in 0..6 {
            let (indices, seeds): (Vec<_>, Vec<_>) =
                (0..random.usize(1..12)).map(|_| (random.u32(..KEYS as u32), random.i64(..))).unzip();
            let distinct = types::Batch { rows: KEYS as u32, columns: Vec::new() };
            let keys = bolt::Keys { distinct, indices: indices.clone(), values: vec![column(host.values)] };
            let output_budget = random.choice([50, 1 << 20]).unwrap();
            let call = bolt::Call { keys: Some(keys), output_budget, ..call(tuples(0, batch(seeds.clone()))) };
            MAPS.set(host.maps.to_vec());
            let effects = execute(&mut instance, &call).unwrap();

            host.apply(&effects);
            assert!(effects.consumed >= 1 && (output_budget == 50 || effects.consumed as usize == seeds.len()));
            (0..effects.consumed).for_each(|item| model.execute(item, indices[item as usize], seeds[item as usize]));
            assert_eq!(host, model, "seed {seed}");

            // The host refuses even a write that changes nothing, if no tuple of that key succeeded.
            let succeeded = |item: &u32| effects.failures.iter().all(|failure| failure.row != *item);
            let writable: Vec<_> = (0..effects.consumed).filter(succeeded).map(|item| indices[item as usize]).collect();
            let map_keys = effects.maps.iter().flat_map(|writes| writes.keys.iter().chain(&writes.cleared));
            let mut written = effects.values.iter().flat_map(|writes| &writes.keys).chain(map_keys);
            assert!(written.all(|key| writable.contains(key)), "seed {seed}");
        }
    }
}
