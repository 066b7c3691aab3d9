use std::{collections::BTreeSet, ops::RangeBounds};

use arashi_model::{Clock, key};

use super::Run;
use crate::{
    common::column,
    model::{self, Bytes, MAPS, VALUES},
};

impl Run<'_> {
    pub fn check_map(&mut self, task: usize, key: &[u8]) {
        let (state, sub_key, now) = (self.random.pick(&MAPS), self.random.sub_key(), self.clock.now());
        let entry = self.tasks[task].entry(state, key, &sub_key).unwrap();
        assert_eq!(entry.as_deref(), self.live.get(state, key, &sub_key, now));

        let (start, end, limit) = (self.random.bound(), self.random.bound(), self.random.pick(&[1, 2, 5, 1000]));
        let range = (start.as_ref().map(Vec::as_slice), end.as_ref().map(Vec::as_slice));
        let page = self.tasks[task].entries(state, key, range, limit).unwrap();
        self.live.check_page(&page, (state, key), |sub_key| RangeBounds::<[u8]>::contains(&range, sub_key), limit, now);
    }

    pub fn check_keys(&mut self, task: usize, group: u16) {
        let (mut listed, limit) = (Vec::<Bytes>::new(), 1 + self.random.below(6));
        loop {
            let page = self.tasks[task].keys(group, listed.last().map(Vec::as_slice), limit).unwrap();
            assert!(page.len() <= limit);
            if page.is_empty() {
                break;
            }
            listed.extend(model::cells(&page));
        }
        listed.sort();
        let keys = (0..4).flat_map(|state| self.live.rows(state, self.clock.now())).map(|(key, ..)| key);
        assert_eq!(listed, Vec::from_iter(keys.filter(|key| key::group(key) == group).collect::<BTreeSet<_>>()));
    }

    pub fn check_committed(&mut self, key: &[u8]) {
        if self.random.below(2) == 0 {
            self.kept = (self.store.committed().unwrap(), self.durable.clone());
        }
        let ((committed, model), states, now) = (&self.kept, model::states(), self.clock.now());
        let (value, map, limit) = (self.random.pick(&VALUES), self.random.pick(&MAPS), 1 + self.random.below(30));
        assert_eq!(
            committed.get(&states[value].name, &column([key])).unwrap().cell(0),
            model.get(value, key, &[], now)
        );

        let after = (self.random.below(2) == 0).then(|| self.random.sub_key());
        let page = committed.entries(&states[map].name, key, after.as_deref(), limit).unwrap();
        model.check_page(&page, (map, key), |sub_key| Some(sub_key) > after.as_deref(), limit, now);

        let (state, mut rows, mut cursor) = (self.random.pick(&[value, map]), Vec::new(), None);
        loop {
            let page = committed.scan(&states[state].name, cursor.as_deref(), limit).unwrap();
            let sub_key = |row| page.sub_keys.as_ref().map_or(Vec::new(), |sub_keys| sub_keys.raw(row).to_vec());
            let row = |row| (page.keys.raw(row).to_vec(), sub_key(row), page.values.raw(row).to_vec());
            rows.extend((0..page.keys.len()).map(row));
            cursor = page.cursor;
            if cursor.is_none() {
                break;
            }
        }
        rows.sort();
        assert_eq!(rows, model.rows(state, now).collect::<Vec<_>>());

        let prefix = self.random.pick(&[&[][..], &[0], &[0xFF]]);
        let records =
            self.durable.records.iter().filter(|(key, _)| key.starts_with(prefix) && Some(*key) > after.as_ref());
        let records: Vec<_> = records.map(|(key, value)| (key.clone(), value.clone())).take(limit).collect();
        assert!(self.store.records(prefix, after.as_deref(), limit).unwrap() == records);
    }
}
