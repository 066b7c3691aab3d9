//! Few keys in few groups, made of the bytes at which ranges end, so that they meet often.

use std::ops::Bound;

use arashi_model::{Column, MapWrites, TimeDomain, Timer, TimerWrite, Type, ValueWrites, Writes, key};
use fastrand::Rng;

use crate::{
    common::column,
    model::{Bytes, MAPS, VALUES},
};

pub struct Random {
    rng: Rng,
    keys: Vec<Bytes>,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        let mut random = Self { rng: Rng::with_seed(seed), keys: vec![Vec::new()] };
        let count = random.pick(&[2, 8, 60]);
        while random.keys.len() < count {
            let key = random.bytes(24);
            if [0, 1, 511, 512, 1023].contains(&key::group(&key)) {
                random.keys.push(key);
            }
        }
        random
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.rng.usize(..end)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn bytes(&mut self, longest: usize) -> Bytes {
        (0..self.below(longest + 1)).map(|_| self.pick(&[0, 1, b'a', 0xFF])).collect()
    }

    pub fn key(&mut self) -> Bytes {
        self.keys[self.rng.usize(..self.keys.len())].clone()
    }

    pub fn sub_key(&mut self) -> Bytes {
        self.bytes(3)
    }

    pub fn bound(&mut self) -> Bound<Bytes> {
        let sub_key = self.sub_key();
        self.pick(&[Bound::Unbounded, Bound::Unbounded, Bound::Included(sub_key.clone()), Bound::Excluded(sub_key)])
    }

    pub fn time(&mut self) -> i64 {
        if self.below(20) == 0 { self.pick(&[i64::MIN, i64::MAX]) } else { self.rng.i64(-6..6) }
    }

    /// A long one lets a commit sweep out more of what has expired.
    pub fn pause(&mut self) -> i64 {
        if self.below(5) == 0 { 1_000_000 } else { self.rng.i64(0..15) }
    }

    /// A few are so large that a data folder writes their commit as a table.
    pub fn record(&mut self) -> Option<Bytes> {
        if self.below(30) == 0 { Some(vec![7; 2 << 20]) } else { self.value() }
    }

    fn value(&mut self) -> Option<Bytes> {
        (self.below(3) > 0).then(|| if self.below(50) == 0 { vec![9; 2000] } else { self.bytes(30) })
    }

    pub fn writes(&mut self, keys: usize) -> Writes {
        let mut writes = Writes::default();
        for _ in 0..self.below(3) {
            let (state, keys) = (self.pick(&VALUES), self.rows(keys, 8));
            writes.values.push(ValueWrites { state, values: self.values(keys.len()), keys });
        }
        for _ in 0..self.below(3) {
            let most = self.pick(&[2, 8, 8, 100]);
            let (state, cleared, keys) = (self.pick(&MAPS), self.rows(keys, 2), self.rows(keys, most));
            let sub_keys = column(keys.iter().map(|_| self.sub_key()));
            writes.maps.push(MapWrites { state, cleared, sub_keys, values: self.values(keys.len()), keys });
        }
        for key in self.rows(keys, 8) {
            let domain = self.pick(&[TimeDomain::Processing, TimeDomain::Event]);
            let timer = Timer { domain, at: self.time(), tag: self.pick(&[0, u64::MAX]) };
            writes.timers.push(TimerWrite { key, timer, set: self.below(4) > 0 });
        }
        writes
    }

    fn rows(&mut self, keys: usize, fewer_than: usize) -> Vec<u32> {
        (0..self.below(fewer_than)).map(|_| self.below(keys) as u32).collect()
    }

    fn values(&mut self, count: usize) -> Column {
        let mut values = Column::new(Type::Bytes);
        (0..count).for_each(|_| values.push_cell(self.value().as_deref()));
        values
    }
}
