//! A spout of numbered records in partitions, which sometimes has nothing, fails or is down.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use arashi_model::{
    Chunk, Column, Fault, Polled, Positions, Resume, Source, SourceFactory, SourceOutput, Task, Type, Value, Verdict,
};
use async_trait::async_trait;

use crate::{
    scenario::{POLL, Tuple},
    world::{World, to_batch},
};

#[derive(Clone)]
pub struct Spout {
    pub world: Arc<World>,
    pub part: usize,
    pub partitions: u64,
    pub records: u64,
}

struct Reader {
    spout: Spout,
    /// The partitions that have more, with their offsets.
    unread: VecDeque<(u64, u64)>,
    is_fresh: bool,
}

#[async_trait]
impl SourceFactory for Spout {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        self.world.dawdle().await;
        let offset = |partition: &str| positions.get(partition).map_or(0, |at| at[0].into());
        let own = || (task.index as u64..self.partitions).step_by(task.count);
        let is_reread = |(part, partition, heard): &&(usize, String, u64)| {
            *part == self.part && own().any(|own| own.to_string() == *partition) && *heard >= offset(partition)
        };
        let reread = self.world.seen.lock().verdicts.keys().find(is_reread).cloned();
        reread.into_iter().for_each(|it| self.world.complain(format!("{it:?} was acked before its commit")));
        let unread =
            own().map(|partition| (partition, offset(&partition.to_string()))).filter(|it| it.1 < self.records);
        Ok(Box::new(Reader { spout: self.clone(), unread: unread.collect(), is_fresh: true }))
    }
}

#[async_trait]
impl Source for Reader {
    fn partitions(&self) -> Vec<String> {
        self.unread.iter().map(|(partition, _)| partition.to_string()).collect()
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        let Spout { world, part, records, .. } = &self.spout;
        world.dawdle().await;
        if !std::mem::take(&mut self.is_fresh) && world.one_in(30) {
            return Err(if world.one_in(2) { Fault::crashed("it trapped") } else { Fault::unavailable("it is down") });
        }
        let Some((partition, first)) = self.unread.pop_front() else {
            return Ok(Polled { chunks: Vec::new(), resume: Resume::Never });
        };
        let end = (first + world.below(6).min(max_rows as u64)).min(*records);
        self.unread.extend((end < *records).then_some((partition, end)));
        let mut tuples: Vec<Tuple> =
            (first..end).map(|offset| world.scenario.record(*part, partition, offset)).collect();
        tuples.iter_mut().for_each(|tuple| tuple[POLL] = (*part as i64) << 16 | (partition << 8 | first) as i64);
        let offsets: Vec<u8> = (first as u8..end as u8).collect();
        let ids = Some(Column::from_values(Type::Bytes, offsets.chunks(1).map(Value::Bytes)));
        let chunk = Chunk {
            partition: partition.to_string(),
            position: Some(vec![end as u8]),
            outputs: vec![SourceOutput { batch: to_batch(&tuples), ids, ..SourceOutput::default() }],
            rejects: Vec::new(),
        };
        let resume = if world.one_in(5) { Resume::After(Duration::from_millis(world.below(30))) } else { Resume::Now };
        Ok(Polled { chunks: vec![chunk], resume })
    }

    async fn settle(&mut self, verdicts: Vec<Verdict>) -> Result<(), Fault> {
        let heard = &mut self.spout.world.seen.lock().verdicts;
        for Verdict { partition, ids, .. } in verdicts {
            for &id in ids.data() {
                *heard.entry((self.spout.part, partition.clone(), id.into())).or_default() += 1;
            }
        }
        Ok(())
    }
}
