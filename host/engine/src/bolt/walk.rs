//! Goes through all the keys of a task, a page at a time.

use std::{collections::BTreeMap, ops::Range};

use arashi_model::{Column, Fault, TaskState, Type};

const MAX_PAGE_BYTES: usize = 1 << 20;

pub struct KeyWalk {
    /// Those that are left.
    groups: Range<u16>,
    /// For a group that is begun, the last key that was seen.
    after: BTreeMap<u16, Vec<u8>>,
}

impl KeyWalk {
    pub fn new(groups: Range<u16>, after: BTreeMap<u16, Vec<u8>>) -> Self {
        Self { groups, after }
    }

    /// With none, the walk is over.
    pub fn next_page(&mut self, state: &dyn TaskState, limit: usize) -> Result<Option<Column>, Fault> {
        let mut page = Column::new(Type::Bytes);
        while !self.groups.is_empty() && page.len() < limit && page.bytes() < MAX_PAGE_BYTES {
            let (group, after) = (self.groups.start, self.after.remove(&self.groups.start));
            let keys = state.keys(group, after.as_deref(), limit - page.len())?;
            match keys.len().checked_sub(1) {
                Some(last) => self.after.extend([(group, keys.raw(last).to_vec())]),
                None => self.groups.start += 1,
            }
            page.extend_from(&keys, 0..keys.len());
        }
        Ok((!page.is_empty()).then_some(page))
    }
}
