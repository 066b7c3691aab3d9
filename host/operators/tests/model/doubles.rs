//! A plugin, a spout and a sink for trials.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use arashi_model::{step::Plugin, *};
use async_trait::async_trait;
use serde_json::{Value as Json, json};

use crate::data::{self, Partition};

/// Lists the ids that it is given, as an aggregator or as a bolt that takes windows.
#[derive(Clone, Default)]
pub struct Lister {
    /// Whether it sorts them, for trials that promise no order.
    pub sorts: bool,
    /// An id that it cannot bear, and how it fails.
    pub poison: Option<(i64, FaultKind)>,
    /// Whether it fails only when that id is merged into an accumulator.
    pub fails_on_merge: bool,
    /// How many accumulators it has been asked to merge.
    pub merges: Arc<AtomicUsize>,
    pub has_crashed: bool,
}

impl Lister {
    pub fn sorting() -> Self {
        Self { sorts: true, ..Self::default() }
    }

    pub fn as_aggregator(&self, combines: bool) -> Plugin<Self> {
        let features = Features { combines, ..Features::default() };
        self.plugin(Description { features, ..Description::new(Kind::Aggregator) }, Vec::new())
    }

    /// Emits each window's key, bounds and ids, after how many windows its key has had.
    pub fn as_bolt(&self) -> Plugin<Self> {
        let features = Features { windows: true, ..Features::default() };
        let states = vec![StateSchema::value("windows", Type::Int)];
        let leading = ["nth", "key", "start", "end"].map(|name| Field::nullable(name, Type::Int));
        self.plugin(Description { features, states, ..Description::new(Kind::Bolt) }, leading.into())
    }

    fn plugin(&self, mut description: Description, mut emits: Vec<Field>) -> Plugin<Self> {
        emits.push(Field::new("ids", Type::Json));
        description.streams.push(Stream::new(DEFAULT_STREAM, emits));
        Plugin {
            export: self.clone(),
            name: "lister".into(),
            description: description.into(),
            picks: vec![Some(data::ID)],
        }
    }

    fn taste(&mut self, ids: &Column) -> Result<(), Fault> {
        assert!(!self.has_crashed, "an instance was used after it had crashed");
        match self.poison {
            Some((poison, kind)) if (0..ids.len()).any(|row| ids.int(row) == Some(poison)) => {
                self.has_crashed = kind == FaultKind::Crashed;
                Err(Fault::new(kind, "poison"))
            }
            _ => Ok(()),
        }
    }

    fn list(&self, ids: &[u8]) -> String {
        let mut ids: Vec<_> = ids.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect();
        if self.sorts {
            ids.sort();
        }
        json!(ids).to_string()
    }
}

fn append(accumulators: &Column, groups: &[u32], others: &Column) -> Column {
    let mut lists: Vec<_> = (0..accumulators.len()).map(|group| accumulators.raw(group).to_vec()).collect();
    (0..).zip(groups).for_each(|(row, &group)| lists[group as usize].extend(others.raw(row)));
    Column::from_values(Type::Bytes, lists.iter().map(|list| Value::Bytes(list)))
}

#[async_trait]
impl AggregatorFactory for Lister {
    async fn open(&self, _: &Task) -> Result<Box<dyn Aggregator>, Fault> {
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Aggregator for Lister {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        if !self.fails_on_merge {
            self.taste(&tuples.columns[0])?;
        }
        Ok(append(accumulators, groups, &tuples.columns[0]))
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        if self.fails_on_merge {
            let ids = others.data().as_chunks().0.iter().copied().map(i64::from_le_bytes);
            self.taste(&Column::from_ints(Type::Int, ids))?;
        }
        self.merges.fetch_add(others.len(), Relaxed);
        Ok(append(accumulators, groups, others))
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        let lists: Vec<_> = (0..accumulators.len()).map(|group| self.list(accumulators.raw(group))).collect();
        let column = Column::from_values(Type::Json, lists.iter().map(|list| Value::Json(list)));
        Ok((Batch::new(lists.len(), [column]), (0..lists.len() as u32).collect()))
    }
}

#[async_trait]
impl OperatorFactory for Lister {
    async fn open(&self, _: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Operator for Lister {
    /// Takes at most three windows a call, as a bolt with a spent budget would.
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let (Event::Windows(windows), Some(Keyed { keys, .. })) = (call.event, call.keyed) else {
            return Ok(Effects::consumed(call.items()));
        };
        let mut seen: Vec<_> = (0..keys.distinct.len()).map(|key| keys.values[0].int(key).unwrap_or(0)).collect();
        let key_fields = key::decode(&keys.distinct, &[Type::Int]);
        let mut columns = [Type::Int, Type::Int, Type::Int, Type::Int, Type::Json].map(Column::new);
        let (mut first, consumed) = (0, windows.windows.len().min(3));
        for (window, &key) in windows.windows[..consumed].iter().zip(&keys.indices) {
            let (key, rows) = (key as usize, first..first + window.rows);
            first = rows.end;
            assert!(windows.times.get(rows.clone()).is_none_or(<[_]>::is_sorted), "a window's tuples are out of order");
            let ids = windows.batch.columns[0].slice(rows);
            self.taste(&ids)?;
            seen[key] += 1;
            let (list, key_field) = (self.list(ids.data()), key_fields.columns[0].value(key));
            let row = [
                Value::Int(seen[key]),
                key_field,
                Value::Int(window.start),
                Value::Int(window.end),
                Value::Json(&list),
            ];
            columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        }
        let mut effects = Effects::consumed(consumed);
        effects.outputs.push(Output::new(0, Batch::new(consumed, columns), (0..consumed as u32).collect()));
        let keys = (0..seen.len() as u32).collect();
        effects.writes.values.push(ValueWrites { state: 0, keys, values: Column::from_ints(Type::Int, seen) });
        Ok(effects)
    }
}

/// Emits one batch of a partition at each poll. A position is how many have been emitted.
pub struct Script {
    pub partitions: Vec<Partition>,
    pub pause: Duration,
}

struct Reader {
    /// Each with its name, and how many of its batches are read.
    partitions: Vec<(String, Partition, usize)>,
    pause: Duration,
}

#[async_trait]
impl SourceFactory for Script {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        let own = self.partitions.iter().enumerate().skip(task.index).step_by(task.count);
        let resume = |(index, batches): (usize, &Partition)| {
            let read = positions.get(&index.to_string()).map_or(0, |position| position[0].into());
            (index.to_string(), batches.clone(), read)
        };
        Ok(Box::new(Reader { partitions: own.map(resume).collect(), pause: self.pause }))
    }
}

#[async_trait]
impl Source for Reader {
    fn partitions(&self) -> Vec<String> {
        self.partitions.iter().map(|(name, ..)| name.clone()).collect()
    }

    async fn poll(&mut self, _: usize) -> Result<Polled, Fault> {
        let unread = self.partitions.iter_mut().filter(|(_, batches, read)| *read < batches.len());
        let Some((name, batches, read)) = unread.min_by_key(|(.., read)| *read) else {
            return Ok(Polled { chunks: Vec::new(), resume: Resume::Never });
        };
        let outputs = vec![SourceOutput { batch: data::batch(&batches[*read]), ..SourceOutput::default() }];
        *read += 1;
        let position = Some(vec![u8::try_from(*read).expect("partitions are short")]);
        let chunk = Chunk { partition: name.clone(), position, outputs, rejects: Vec::new() };
        let resume = if self.pause.is_zero() || *read % 3 == 0 { Resume::Now } else { Resume::After(self.pause) };
        Ok(Polled { chunks: vec![chunk], resume })
    }
}

/// Keeps rows exactly once, as the file sink does. Timestamps become numbers.
#[derive(Clone, Default)]
pub struct Collector(pub Arc<Mutex<Vec<Vec<Json>>>>);

pub fn to_json(value: Value<'_>) -> Json {
    let mut text = Vec::new();
    json::write_value(&mut text, if let Value::Timestamp(time) = value { Value::Int(time) } else { value });
    serde_json::from_slice(&text).unwrap()
}

#[async_trait]
impl OperatorFactory for Collector {
    async fn open(&self, _: &Task, position: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        self.0.lock().unwrap().truncate(position.map_or(0, |kept| usize::from_le_bytes(kept.try_into().unwrap())));
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Operator for Collector {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        if let Event::Deliver { tuples: Tuples { batch, .. }, .. } = call.event {
            let row = |row| batch.columns.iter().map(|column| to_json(column.value(row))).collect();
            self.0.lock().unwrap().extend((0..batch.rows).map(row));
        }
        Ok(Effects::consumed(call.items()))
    }

    async fn flush(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        Ok(Some(self.0.lock().unwrap().len().to_le_bytes().into()))
    }
}
