//! The two ways in which a sink can make delivery exact: by position, and by id.

use std::sync::Arc;

use arashi_model::{Call, Effects, Event, Fault, Operator, OperatorFactory, Task};
use async_trait::async_trait;

use crate::{
    bolt::suffer,
    world::{World, row_of},
};

#[derive(Clone)]
pub struct Sink {
    pub world: Arc<World>,
    pub name: String,
    /// With one, its tuples meet that part's mishaps.
    pub part: Option<usize>,
    pub is_file: bool,
}

#[async_trait]
impl OperatorFactory for Sink {
    async fn open(&self, _: &Task, position: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        if self.is_file {
            let length = position.map_or(0, |bytes| usize::from_le_bytes(bytes.try_into().unwrap()));
            self.world.seen.lock().files.entry(self.name.clone()).or_default().truncate(length);
        }
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Operator for Sink {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Deliver { tuples, series, first } = call.event else { panic!("a sink gets only deliveries") };
        self.world.dawdle().await;
        let (effects, passed) = match self.part {
            Some(part) => suffer(&self.world, part, tuples.batch, |_| false)?,
            None => (Effects::consumed(call.items()), (0..call.items() as u32).map(|row| (row, false)).collect()),
        };
        let seen = &mut *self.world.seen.lock();
        for (row, values) in passed.into_iter().map(|(row, _)| (row, row_of(tuples.batch, row as usize))) {
            if self.is_file {
                seen.files.entry(self.name.clone()).or_default().push(values);
                continue;
            }
            let id = (series.to_owned(), first + u64::from(row));
            let before = seen.deliveries.entry(self.name.clone()).or_default().insert(id.clone(), values.clone());
            if before.is_some_and(|before| before != values) {
                seen.complaints.push(format!("{} got two different rows as {id:?}", self.name));
            }
        }
        Ok(effects)
    }

    async fn flush(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.world.dawdle().await;
        Ok(self.is_file.then(|| self.world.seen.lock().files[&self.name].len().to_le_bytes().to_vec()))
    }
}
