//! The `fixed-batch` spout: rows from the topology file, in batches of a fixed size, over and over.

use std::sync::Arc;

use arashi_model::{
    Batch, Charge, Chunk, Column, Fault, Features, Places, Polled, Positions, Resume, Source, SourceFactory,
    SourceOutput, Task,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Config, Connector, format::Declared};

const PARTITION: &str = "rows";
/// What a column takes beside its values.
const COLUMN_BYTES: usize = 192;

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let fields = Declared::configure(config);
    let rows = config.require("rows", "[[1, one], [2, two]]");
    let batch_size = config.scalar("batch-size", "a whole number from 1", |text| text.parse().ok().filter(|&n| n > 0));
    let cycles = config.scalar("cycles", "a whole number or `forever`", |text| match text {
        "forever" => Some(u64::MAX),
        _ => text.parse().ok(),
    });
    let rows = read_rows(config, fields.as_deref()?, rows?)?;
    let batch_size = batch_size.unwrap_or(usize::MAX).min(rows.rows.max(1));
    let batches = (0..rows.rows).step_by(batch_size).map(|row| rows.slice(row..rows.rows.min(row + batch_size)));
    let cycle = Arc::new(Cycle { batches: batches.collect(), batch_size, rows: rows.rows });
    let spout = FixedBatch { cycle, cycles: cycles.unwrap_or(1), position: Position::default(), _charge: None };
    Some(Connector::spout(
        fields?.into_iter().map(|it| it.field).collect(),
        Features { single_task: true, ..Features::default() },
        spout,
    ))
}

fn read_rows(config: &mut Config<'_>, fields: &[Declared], rows: &Value) -> Option<Batch> {
    let shape = || format!("[{}]", fields.iter().map(|it| it.field.name.as_str()).collect::<Vec<_>>().join(", "));
    let Some(rows) = rows.as_array() else {
        config.problem(&["rows"], format!("`rows` must be a list of rows, each of the form `{}`", shape()));
        return None;
    };
    let mut columns: Vec<_> = fields.iter().map(|it| Column::new(it.field.ty)).collect();
    for (index, row) in rows.iter().enumerate() {
        let index = index.to_string();
        let Some(cells) = row.as_array().filter(|cells| cells.len() == fields.len()) else {
            let message = format!(
                "a row must be a list with one value for each field, `{}`; quote text that has a comma",
                shape()
            );
            config.problem(&["rows", &index], message);
            continue;
        };
        for (place, ((field, cell), column)) in fields.iter().zip(cells).zip(&mut columns).enumerate() {
            if let Err(message) = field.push_json(column, Some(&cell.to_string())) {
                config.problem(&["rows", &index, &place.to_string()], message);
            }
        }
    }
    columns.iter().all(|column| column.len() == rows.len()).then(|| Batch::new(rows.len(), columns))
}

/// One pass over the rows, cut once so that a poll copies nothing.
struct Cycle {
    batches: Vec<Batch>,
    batch_size: usize,
    rows: usize,
}

/// Counted in rows, so that it holds when `batch-size` changes or rows are added.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Position {
    cycle: u64,
    row: usize,
}

#[derive(Clone)]
struct FixedBatch {
    cycle: Arc<Cycle>,
    cycles: u64,
    position: Position,
    /// For the cycle, while it is open.
    _charge: Option<Arc<Charge>>,
}

impl FixedBatch {
    /// Where the next batch starts, if there is one.
    fn next(&self) -> Option<Position> {
        let next = match self.position.row < self.cycle.rows {
            true => self.position,
            false => Position { cycle: self.position.cycle + 1, row: 0 },
        };
        (self.cycle.rows > 0 && next.cycle < self.cycles).then_some(next)
    }
}

#[async_trait]
impl SourceFactory for FixedBatch {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        let stored = positions.get(PARTITION).map(|bytes| crate::position::decode(bytes)).transpose()?;
        let mut charge = Charge::new(task.memory.clone());
        charge.try_set(self.cycle.batches.iter().map(|it| it.bytes() + it.columns.len() * COLUMN_BYTES).sum())?;
        Ok(Box::new(Self { position: stored.unwrap_or_default(), _charge: Some(Arc::new(charge)), ..self.clone() }))
    }
}

#[async_trait]
impl Source for FixedBatch {
    fn partitions(&self) -> Vec<String> {
        vec![PARTITION.to_owned()]
    }

    /// The size of a batch is the point of this spout, so the engine's wish is not heard.
    async fn poll(&mut self, _max_rows: usize) -> Result<Polled, Fault> {
        let Some(Position { cycle, row }) = self.next() else {
            return Ok(Polled { chunks: Vec::new(), resume: Resume::Never });
        };
        let whole = &self.cycle.batches[row / self.cycle.batch_size];
        let batch = whole.slice(row % self.cycle.batch_size..whole.rows);
        self.position = Position { cycle, row: row + batch.rows };
        let places = Places::Run { unit: "row".to_owned(), first: row as u64 + 1 };
        let chunk = Chunk {
            partition: PARTITION.to_owned(),
            position: Some(crate::position::encode(&self.position)),
            outputs: vec![SourceOutput { batch, places, ..SourceOutput::default() }],
            ..Chunk::default()
        };
        Ok(Polled { chunks: vec![chunk], resume: if self.next().is_some() { Resume::Now } else { Resume::Never } })
    }
}
