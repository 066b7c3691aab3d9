//! A counter for each word: the least that a test needs to put state in a store and read it back.

use std::{ops::Range, sync::Arc};

use arashi_model::{
    Changes, Column, Commit, Fault, Field, KeyedSchema, StateSchema, Store, SystemClock, TaskState, Type, ValueWrites,
    Writes, key::KEY_GROUPS,
};

pub const ALL_GROUPS: Range<u16> = 0..KEY_GROUPS as u16;

pub fn column<T: AsRef<[u8]>>(cells: impl IntoIterator<Item = T>) -> Column {
    let mut column = Column::new(Type::Bytes);
    cells.into_iter().for_each(|cell| column.push_cell(Some(cell.as_ref())));
    column
}

pub fn by_word(states: impl Into<Vec<StateSchema>>) -> KeyedSchema {
    KeyedSchema { key: vec![Field::new("word", Type::Text)], states: states.into() }
}

fn words(numbers: Range<usize>) -> Column {
    column(numbers.map(|number| format!("word{number}")))
}

pub struct Counter {
    pub store: Arc<dyn Store>,
    pub task: Arc<dyn TaskState>,
}

impl Counter {
    pub fn new(store: Arc<dyn Store>) -> Result<Self, Fault> {
        store.declare(&[("count", &by_word([StateSchema::value("counts", Type::Int)]))], Arc::new(SystemClock))?;
        Ok(Self { task: store.task_state("count", ALL_GROUPS, 1 << 16)?, store })
    }

    /// Adds one to each of these words, and gives the commit that would keep it.
    pub fn count(&self, numbers: Range<usize>) -> Arc<Commit> {
        let keys = self.task.load(&words(numbers.clone())).unwrap();
        let values =
            Column::from_ints(Type::Int, (0..numbers.len()).map(|row| keys.values[0].int(row).unwrap_or(0) + 1));
        let writes = ValueWrites { state: 0, keys: keys.indices.clone(), values };
        self.task.apply(&keys, &Writes { values: vec![writes], ..Writes::default() }).unwrap();
        Arc::new(Commit { state: vec![self.task.take_changes().unwrap()], records: Changes::default() })
    }

    pub async fn commit(&self, commit: &Arc<Commit>) -> Result<(), Fault> {
        self.store.commit(commit.clone()).await.map(|()| self.task.on_committed())
    }

    pub fn committed(&self, numbers: Range<usize>) -> Result<Vec<i64>, Fault> {
        let counts = self.store.committed()?.get("counts", &words(numbers))?;
        Ok((0..counts.len()).map(|row| counts.int(row).unwrap_or(0)).collect())
    }
}
