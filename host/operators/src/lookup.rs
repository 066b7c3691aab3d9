//! Appends what a named state held at a commit.

use std::sync::Arc;

use arashi_model::{Batch, Call, Column, Committed, Effects, Event, Fault, Operator, Output, Store, Task, Type, key};
use async_trait::async_trait;

use crate::{grouping, limit, rows};

/// Keys in one read. It is small because each value may be megabytes long.
const KEYS_PER_READ: usize = 8;
const ENTRIES_PER_READ: usize = 4096;

pub struct Lookup {
    state: String,
    source: Source,
    value: Type,
    store: Arc<dyn Store>,
}

pub enum Source {
    Value { key: Vec<usize> },
    Map { key: Vec<usize>, sub_key: Type },
    Everything { key: Vec<Type>, sub_key: Option<Type> },
}

/// The columns to append, in pages, and the input row that each of their rows belongs to.
struct Found<'a> {
    state: &'a str,
    input: &'a Batch,
    pages: Vec<Batch>,
    parents: Vec<u32>,
    bytes: usize,
}

impl Found<'_> {
    fn add(&mut self, row: usize, page: Batch) -> Result<(), Fault> {
        self.bytes += limit::size(&page) + self.input.bytes_of(&[row as u32]) * page.rows;
        if self.bytes > limit::MAX_OUTPUT_BYTES {
            let what = format!("the rows that the state `{}` gives for one tuple", self.state);
            return Err(limit::too_large(&what, "keep a summary in a smaller state, and read that"));
        }
        self.parents.extend(std::iter::repeat_n(row as u32, page.rows));
        self.pages.push(page);
        Ok(())
    }
}

impl Lookup {
    pub fn new(state: String, source: Source, value: Type, task: &Task) -> Self {
        Self { state, source, value, store: task.store.clone() }
    }

    fn values(&self, committed: &dyn Committed, input: &Batch, key: &[usize], budget: usize) -> Result<Effects, Fault> {
        let (keys, mut values) = (key::encode(input, key), Column::new(self.value));
        while values.len() < input.rows && values.data().len() <= budget {
            let next = values.len()..input.rows.min(values.len() + KEYS_PER_READ);
            values.extend_from(&committed.get(&self.state, &keys.slice(next.clone()))?, 0..next.len());
        }
        let rows = values.len();
        let batch = grouping::beside(input.slice(0..rows), Batch::new(rows, [values]));
        Ok(rows::keeping(&batch, grouping::all_rows(rows)))
    }

    fn map(
        &self,
        committed: &dyn Committed,
        (key, sub_key): (&[u8], Type),
        row: usize,
        found: &mut Found,
    ) -> Result<(), Fault> {
        let mut after: Option<Vec<u8>> = None;
        loop {
            let page = committed.entries(&self.state, key, after.as_deref(), ENTRIES_PER_READ)?;
            let rows = page.values.len();
            found
                .add(row, grouping::beside(key::decode(&page.sub_keys, &[sub_key]), Batch::new(rows, [page.values])))?;
            if !page.more {
                return Ok(());
            }
            after = Some(page.sub_keys.raw(rows - 1).to_vec());
        }
    }

    fn everything(
        &self,
        committed: &dyn Committed,
        (key, sub_key): (&[Type], Option<Type>),
        row: usize,
        found: &mut Found,
    ) -> Result<(), Fault> {
        let mut cursor = None;
        loop {
            let page = committed.scan(&self.state, cursor.as_deref(), ENTRIES_PER_READ)?;
            let mut batch = key::decode(&page.keys, key);
            if let Some((sub_keys, ty)) = page.sub_keys.zip(sub_key) {
                batch = grouping::beside(batch, key::decode(&sub_keys, &[ty]));
            }
            batch.columns.push(Arc::new(page.values));
            found.add(row, batch)?;
            cursor = page.cursor;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    /// Gives any number of rows for each tuple, as `find` does, until the budget is spent.
    fn expand(
        &self,
        input: &Batch,
        budget: usize,
        mut find: impl FnMut(usize, &mut Found) -> Result<(), Fault>,
    ) -> Result<Effects, Fault> {
        let mut found = Found { state: &self.state, input, pages: Vec::new(), parents: Vec::new(), bytes: 0 };
        let mut consumed = 0;
        while consumed < input.rows && found.bytes <= budget {
            find(consumed, &mut found)?;
            consumed += 1;
        }
        let appended = Batch::concat(&found.pages.iter().filter(|page| !page.is_empty()).collect::<Vec<_>>());
        let output = Output::new(0, grouping::beside(input.take(&found.parents), appended), found.parents);
        Ok(Effects { outputs: rows::emitting(output), ..Effects::consumed(consumed) })
    }
}

#[async_trait]
impl Operator for Lookup {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Tuples(tuples) = call.event else { return Ok(Effects::consumed(call.items())) };
        let committed = call.committed.map_or_else(|| self.store.committed(), |given| Ok(given.clone()))?;
        let (committed, input, budget) = (committed.as_ref(), tuples.batch, call.output_budget);
        match &self.source {
            Source::Value { key } => self.values(committed, input, key, budget),
            Source::Map { key, sub_key } => {
                let keys = key::encode(input, key);
                self.expand(input, budget, |row, found| self.map(committed, (keys.raw(row), *sub_key), row, found))
            }
            Source::Everything { key, sub_key } => {
                self.expand(input, budget, |row, found| self.everything(committed, (key, *sub_key), row, found))
            }
        }
    }
}
