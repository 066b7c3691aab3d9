//! Checks stored rows before they are used. A record may come from a backup that anybody made.

use arashi_model::{Batch, Field, Type};

use super::{OnStream, OpenRoots, Tuple};
use crate::acking::Root;

fn has_fields(batch: &Batch, fields: &[Field]) -> bool {
    let mut columns = batch.columns.iter().zip(fields);
    batch.rows <= Root::MAX_ROWS
        && batch.columns.len() == fields.len()
        && columns.all(|(column, field)| {
            column.ty() == field.ty && column.len() == batch.rows && column.is_sound(field.nullable)
        })
}

impl OnStream<Batch> {
    pub(super) fn is_sound(&self) -> bool {
        self.rows.rows > 0 && has_fields(&self.rows, &self.fields)
    }
}

impl OnStream<Tuple> {
    pub(super) fn is_sound(&self) -> bool {
        self.rows.batch.rows == 1 && has_fields(&self.rows.batch, &self.fields)
    }
}

impl OnStream<OpenRoots> {
    pub(super) fn is_sound(&self) -> bool {
        let OpenRoots { places, ids, rows, batch, times, late, targets, .. } = &self.rows;
        let (count, span) = (rows.len(), self.rows.span());
        (batch.rows == count && has_fields(batch, &self.fields))
            && (rows.is_sorted_by(|a, b| a < b)
                && span <= Root::MAX_ROWS
                && places.is_sorted_by_key(|(first, _)| *first))
            && ids.as_ref().is_none_or(|ids| ids.ty() == Type::Bytes && ids.len() >= span && ids.is_sound(true))
            && (times.len() == late.len()
                && [times.len(), targets.len()].iter().all(|length| [0, count].contains(length)))
    }
}

impl OpenRoots {
    /// How many rows the batch had at least, when it was first sent.
    pub fn span(&self) -> usize {
        self.rows.last().map_or(0, |&last| last as usize + 1)
    }
}

#[cfg(test)]
mod tests {
    use arashi_model::{Column, Places, Value};

    use super::*;
    use crate::stored::recovery::decode;

    #[test]
    fn a_damaged_record_is_refused_or_can_be_read_whole() {
        let words = Column::from_values(Type::Text, ["to", "be", "é"].map(Value::Text));
        let rows = OpenRoots {
            partition: "a".into(),
            places: vec![(0, Places::Run { unit: "line".into(), first: 1 })],
            ids: Some(Column::nulls(Type::Bytes, 6)),
            failures: Default::default(),
            attempts: vec![(2, 1)],
            rows: vec![0, 2, 5],
            batch: Batch::new(3, [words, Column::from_ints(Type::Int, [1, 2, 3])]),
            times: vec![7; 3],
            late: vec![false; 3],
            targets: Vec::new(),
        };
        let fields = vec![Field::new("word", Type::Text), Field::new("n", Type::Int)];
        let record = OnStream { component: "c".into(), stream: "s".into(), fields, rows };
        assert!(record.is_sound());
        let (bytes, mut refused) = (postcard::to_stdvec(&record).unwrap(), 0);
        for (at, byte) in (0..bytes.len()).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
            let mut damaged = bytes.clone();
            damaged[at] = byte;
            match decode::<OnStream<OpenRoots>>(&damaged) {
                Some(record) if record.is_sound() => {
                    let OpenRoots { rows, batch, ids, .. } = &record.rows;
                    assert_eq!(batch.take(&(0..rows.len() as u32).collect::<Vec<_>>()).rows, rows.len());
                    assert!(ids.iter().all(|ids| ids.take(rows).len() == rows.len()));
                }
                Some(_) => refused += 1,
                None => {}
            }
        }
        assert!(refused > 0);
    }
}
