//! Joins the output of several small polls, so that it travels as one batch.

use std::sync::Arc;

use arashi_model::{Batch, Column, Places, SourceOutput, Type};

use crate::{
    acking::{Provenance, Root},
    flow::{Parcel, Tags},
};

const MAX_BYTES: usize = 64 << 10;
const MAX_PIECES: usize = 64;

#[derive(Default)]
pub struct Gathered {
    pieces: Vec<Piece>,
    pub rows: usize,
    bytes: usize,
}

/// The rows of one stream from one partition.
#[derive(Default)]
struct Piece {
    partition: String,
    stream: usize,
    batches: Vec<Batch>,
    tags: Tags,
    places: Vec<(u32, Places)>,
    ids: Option<Column>,
}

impl Gathered {
    pub fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES || self.pieces.len() >= MAX_PIECES
    }

    /// `epoch` is noted for each row if `tags_epochs`.
    pub fn add(&mut self, partition: &str, output: SourceOutput, epoch: u64, tags_epochs: bool) {
        let SourceOutput { stream, batch, targets, ids, places } = output;
        let recent = self.pieces.len().saturating_sub(MAX_PIECES)..self.pieces.len();
        let index = recent
            .rev()
            .find(|&index| self.pieces[index].stream == stream && self.pieces[index].partition == partition);
        let index = index.unwrap_or_else(|| {
            self.pieces.push(Piece { partition: partition.to_owned(), stream, ..Piece::default() });
            self.pieces.len() - 1
        });
        let piece = &mut self.pieces[index];
        let (before, after) = (piece.tags.len(), piece.tags.len() + batch.rows);
        if let Some(ids) = ids {
            let all = piece.ids.get_or_insert_with(|| Column::new(Type::Bytes));
            (all.len()..before).for_each(|_| all.push_cell(None));
            all.extend_from(&ids, 0..ids.len());
        }
        piece.places.push((before as u32, places));
        piece.tags.roots.resize(after, Root::NEW);
        piece.tags.targets.extend(targets);
        piece.tags.epochs.resize(if tags_epochs { after } else { 0 }, epoch);
        piece.tags.newest_epoch = epoch;
        self.rows += batch.rows;
        self.bytes += batch.bytes();
        piece.batches.push(batch);
    }

    pub fn into_parcels(self, component: &str) -> impl Iterator<Item = (usize, Parcel, Arc<Provenance>)> + use<> {
        let component = component.to_owned();
        self.pieces.into_iter().map(move |Piece { partition, stream, batches, tags, places, mut ids }| {
            let batch = Batch::concat(&batches.iter().collect::<Vec<_>>());
            ids.iter_mut().for_each(|ids| (ids.len()..batch.rows).for_each(|_| ids.push_cell(None)));
            let provenance =
                Provenance { component: component.clone(), partition, places, ids, ..Provenance::default() };
            (stream, Parcel { batch, tags }, Arc::new(provenance))
        })
    }
}
