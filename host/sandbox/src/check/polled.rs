//! What a spout read.

use std::{collections::BTreeSet, time::Duration};

use arashi_model::{Chunk, Column, Places, Polled, Reject, Resume, SourceOutput, Type, shorten};

use super::{Checked, MAX_MESSAGE_BYTES, Outlets, Within, at_most, columns, require, violation};
use crate::wit::{cut, spout, types};

pub const MAX_POLLED_ROWS: usize = 1 << 22;
const MAX_PARTITIONS: usize = 10_000;
const MAX_PARTITION_NAME_BYTES: usize = 1024;
const MAX_POSITION_BYTES: usize = 64 << 10;
const MAX_ID_BYTES: usize = 1024;
/// For each of chunks, outputs and rejects.
const MAX_PARTS: usize = 1 << 18;
const MAX_PLACE_BYTES: usize = 256;
const MAX_CONTENT_BYTES: usize = 64 << 10;

/// What a spout's task is allowed to return.
pub struct Reading<'a> {
    pub outlets: Outlets<'a>,
    pub partitions: &'a BTreeSet<String>,
    pub hears_acks: bool,
}

pub fn partitions(names: Vec<String>) -> Checked<BTreeSet<String>> {
    at_most("partitions", names.len(), MAX_PARTITIONS)?;
    let mut partitions = BTreeSet::new();
    for name in names {
        at_most("bytes in a partition's name", name.len(), MAX_PARTITION_NAME_BYTES)?;
        require!(!partitions.contains(&name), "it opened partition {name:?} twice");
        partitions.insert(name);
    }
    Ok(partitions)
}

pub fn polled(reading: &Reading<'_>, polled: spout::Polled) -> Checked<Polled> {
    let outputs = polled.chunks.iter().flat_map(|chunk| &chunk.outputs);
    at_most("chunks in one call", polled.chunks.len(), MAX_PARTS)?;
    at_most("outputs in one call", outputs.clone().count(), MAX_PARTS)?;
    at_most("rejects in one call", polled.chunks.iter().map(|chunk| chunk.rejects.len()).sum(), MAX_PARTS)?;
    at_most("rows in one call", outputs.map(|output| output.tuples.rows as usize).sum(), MAX_POLLED_ROWS)?;
    let resume = match polled.resume {
        spout::Resume::Now => Resume::Now,
        spout::Resume::AfterUs(micros) => Resume::After(Duration::from_micros(micros)),
        spout::Resume::Never => Resume::Never,
    };
    let chunks = polled.chunks.into_iter().map(|read| chunk(reading, read)).collect::<Checked<_>>()?;
    Ok(Polled { chunks, resume })
}

fn chunk(reading: &Reading<'_>, chunk: spout::Chunk) -> Checked<Chunk> {
    let spout::Chunk { partition, position, outputs, rejects } = chunk;
    require!(
        reading.partitions.contains(&partition),
        "it read partition {:?}, which `open` did not return",
        shorten(partition, MAX_PARTITION_NAME_BYTES)
    );
    at_most("bytes in a position", position.as_ref().map_or(0, Vec::len), MAX_POSITION_BYTES)?;
    let outputs = outputs.into_iter().map(|emitted| output(reading, emitted)).collect::<Checked<_>>()?;
    let rejects = rejects.into_iter().map(|reject| Reject {
        place: cut(reject.place, MAX_PLACE_BYTES),
        content: cut(reject.content, MAX_CONTENT_BYTES),
        reason: cut(reject.reason, MAX_MESSAGE_BYTES),
    });
    Ok(Chunk { partition, position, outputs, rejects: rejects.collect() })
}

fn output(reading: &Reading<'_>, output: spout::Output) -> Checked<SourceOutput> {
    let spout::Output { stream, tuples, targets, ids } = output;
    reading.outlets.output(stream, tuples, targets, |batch, targets| {
        let ids = match (ids, reading.hears_acks) {
            (Some(ids), true) => Some(check_ids(batch.rows, ids).within(|| "ids".to_owned())?),
            (None, false) => None,
            (Some(_), false) => return Err(violation!("it has ids without the feature `hears-acks`")),
            (None, true) => return Err(violation!("it has no ids, which the feature `hears-acks` needs")),
        };
        Ok(SourceOutput { stream: stream as usize, batch, targets, ids, places: Places::Unknown })
    })
}

fn check_ids(rows: usize, ids: types::Column) -> Checked<Column> {
    let ids = columns::column(Type::Bytes, false, rows, ids)?;
    let longest = ids.offsets().windows(2).fold(0, |longest, span| longest.max(span[1] - span[0]));
    at_most("bytes in an id", longest as usize, MAX_ID_BYTES)?;
    Ok(ids)
}
