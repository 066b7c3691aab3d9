//! Columns and batches.

use std::sync::Arc;

use arashi_model::{Batch, Buffers, Column, Description, Field, Type, key};

use super::{Checked, Within, below, never_decreasing, one_each, require, violation};
use crate::wit::{aggregator, types};

pub fn column(ty: Type, nullable: bool, rows: usize, column: types::Column) -> Checked<Column> {
    let types::Column { validity, offsets, data } = column;
    Column::from_buffers(ty, nullable, rows, Buffers { validity, offsets, data })
        .map_err(|malformed| violation!("malformed column: {malformed}"))
}

/// With no fields, nothing bounds the rows: that is the caller's duty.
pub fn batch(fields: &[Field], batch: types::Batch) -> Checked<Batch> {
    let (rows, count) = (batch.rows as usize, batch.columns.len());
    require!(count == fields.len(), "it has {count} columns for {} fields", fields.len());
    let columns = fields.iter().zip(batch.columns).map(|(field, buffers)| {
        column(field.ty, field.nullable, rows, buffers).map(Arc::new).within(|| format!("field `{}`", field.name))
    });
    Ok(Batch { rows, columns: columns.collect::<Checked<_>>()? })
}

/// Gives canonical bytes.
pub fn sub_keys(ty: Type, rows: usize, sub_keys: types::Column) -> Checked<Column> {
    Ok(encode(Batch::new(rows, [column(ty, false, rows, sub_keys).within(|| "sub-keys".to_owned())?])))
}

/// Gives canonical bytes.
pub fn keys(types: &[Type], keys: types::Batch) -> Checked<Column> {
    let fields: Vec<_> = types.iter().enumerate().map(|(index, &ty)| Field::nullable(index.to_string(), ty)).collect();
    batch(&fields, keys).map(encode)
}

fn encode(batch: Batch) -> Column {
    let encoded = key::encode(&batch, &Vec::from_iter(0..batch.columns.len()));
    // Text is its own encoding, and can be moved once the batch lets go of it.
    drop(batch);
    Arc::unwrap_or_clone(encoded)
}

pub fn accumulators(groups: usize, accumulators: types::Column) -> Checked<Column> {
    column(Type::Bytes, true, groups, accumulators).within(|| "accumulators".to_owned())
}

pub fn results(
    description: &Description,
    accumulators: usize,
    results: aggregator::Results,
) -> Checked<(Batch, Vec<u32>)> {
    let aggregator::Results { rows, groups } = results;
    let check = || {
        one_each("groups", groups.len(), rows.rows as usize)?;
        never_decreasing("groups", &groups)?;
        below("group", &groups, accumulators)?;
        require!(
            description.features.many_rows || groups.is_sorted_by(|a, b| a < b),
            "it gave several rows for one accumulator without the feature `many-rows`"
        );
        Ok((batch(&description.streams[0].fields, rows)?, groups))
    };
    check().within(|| "results".to_owned())
}
