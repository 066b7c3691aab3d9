//! Finds the distinct keys of a call and their values.

use std::cell::RefCell;

use arashi_model::{Column, Distinct, Fault, Groups, Keys, key::MAX_KEY_BYTES};

use super::{View, values::KEYS_AT_ONCE};
use crate::{layout, page::PAGE_BYTES};

thread_local! {
    /// Its table is as large as the largest batch, so there is one for each thread, not for each task.
    static DISTINCT: RefCell<Distinct> = RefCell::default();
}

impl View {
    pub(super) fn load(&mut self, keys: &Column, now: i64) -> Result<Keys, Fault> {
        let Groups { mut indices, mut first_rows } = DISTINCT.with_borrow_mut(|distinct| distinct.group(keys));
        let covered = self.find_slots(keys, &first_rows)?;
        if let Some(&first_left_out) = first_rows.get(covered) {
            indices.truncate(first_left_out as usize);
            first_rows.truncate(covered);
        }
        let values = self.states.iter().zip(&self.lanes).map(|(state, &lane)| {
            let slots = if state.is_map { &[][..] } else { &self.loaded };
            let mut column = Column::with_capacity(state.ty, slots.len(), 0);
            for slots in slots.chunks(KEYS_AT_ONCE) {
                self.values.warm_cells(slots.iter().copied());
                for &slot in slots {
                    column.push_cell(self.values.stored(slot, lane).and_then(|stored| layout::live(stored, now)));
                }
            }
            column
        });
        Ok(Keys { distinct: keys.take(&first_rows), indices, values: values.collect() })
    }

    /// Fills `loaded` from the first of these rows on, and says how many of them fit in a call.
    fn find_slots(&mut self, keys: &Column, rows: &[u32]) -> Result<usize, Fault> {
        self.loaded.clear();
        self.values.evict();
        let unbounded_lanes: Vec<_> = (self.states.iter().zip(&self.lanes))
            .filter_map(|(state, &lane)| (!state.is_map && state.ty.width().is_none()).then_some(lane))
            .collect();
        let (mut snapshot, mut bytes, mut found) = (None, 0, Vec::with_capacity(KEYS_AT_ONCE));
        for (covered, &row) in rows.iter().enumerate() {
            let key = keys.raw(row as usize);
            if key.len() > MAX_KEY_BYTES && covered == 0 {
                return Err(Fault::invalid(format!(
                    "its key is {} bytes long, and state is kept under keys of at most {MAX_KEY_BYTES}",
                    key.len()
                )));
            }
            if key.len() > MAX_KEY_BYTES || bytes >= PAGE_BYTES {
                return Ok(covered);
            }
            if !self.values.has_lanes() {
                continue;
            }
            if covered % KEYS_AT_ONCE == 0 {
                let next = rows[covered..].iter().take(KEYS_AT_ONCE);
                self.values.find_all(next.map(|&row| keys.raw(row as usize)), &mut found);
            }
            let slot = match (found[covered % KEYS_AT_ONCE], &snapshot) {
                (Some(slot), _) => slot,
                (None, None) => self.values.fetch(key, &**snapshot.insert(self.overlay.backend.snapshot()?))?,
                (None, Some(snapshot)) => self.values.fetch(key, &**snapshot)?,
            };
            self.loaded.push(slot);
            for &lane in &unbounded_lanes {
                bytes += self.values.stored(slot, lane).map_or(0, <[u8]>::len);
            }
        }
        Ok(rows.len())
    }
}
