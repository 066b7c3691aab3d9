//! Columns, and the grouping of keys, against plain vectors.

use arashi_model::{Buffers, Column, Distinct, MalformedColumn, Type};
use fastrand::Rng;

type Cells = Vec<Option<Vec<u8>>>;

fn random_cells(random: &mut Rng, ty: Type) -> Cells {
    let has_nulls = random.bool();
    let cell =
        |random: &mut Rng| (0..ty.width().unwrap_or_else(|| random.usize(..20))).map(|_| random.u8(..2)).collect();
    (0..random.usize(1..40)).map(|_| (!has_nulls || random.bool()).then(|| cell(random))).collect()
}

fn column(ty: Type, cells: &Cells) -> Column {
    let mut column = Column::new(ty);
    cells.iter().for_each(|cell| column.push_cell(cell.as_deref()));
    column
}

/// Goes through the check that a plugin's columns get, so the layout is tested too.
fn cells(column: Column) -> Cells {
    let checked = Column::from_buffers(column.ty(), true, column.len(), column.into_buffers()).unwrap();
    (0..checked.len()).map(|row| checked.cell(row).map(Vec::from)).collect()
}

#[test]
fn taking_slicing_joining_and_cutting_keep_every_cell() {
    for seed in 0..2000 {
        let random = &mut Rng::with_seed(seed);
        let ty = [Type::Bool, Type::Int, Type::Bytes][random.usize(..3)];
        let (mut first, second) = (random_cells(random, ty), random_cells(random, ty));
        let rows: Vec<u32> = (0..random.usize(..50)).map(|_| random.u32(..first.len() as u32)).collect();
        let taken: Cells = rows.iter().map(|&row| first[row as usize].clone()).collect();
        assert_eq!(cells(column(ty, &first).take(&rows)), taken, "seed {seed}");

        let (kept, start) = (random.usize(..=first.len()), random.usize(..second.len()));
        let mut joined = column(ty, &first);
        joined.truncate(kept);
        joined.extend_from(&column(ty, &second), start..second.len());
        first.splice(kept.., second[start..].iter().cloned());
        assert_eq!(cells(joined), first, "seed {seed}");
    }
}

#[test]
fn buffers_that_would_be_misread_are_refused() {
    let refusal = |ty, offsets: &[u32], data: &[u8]| {
        let buffers = Buffers { validity: Vec::new(), offsets: offsets.into(), data: data.into() };
        Column::from_buffers(ty, false, 2, buffers).unwrap_err()
    };
    assert_eq!(refusal(Type::Text, &[0, 3, 2], b"ab"), MalformedColumn::Offsets);
    assert_eq!(refusal(Type::Text, &[0, 1, 2], "é".as_bytes()), MalformedColumn::Utf8);
    assert_eq!(refusal(Type::Json, &[0, 1, 2], b"1{"), MalformedColumn::Json(1));
    assert_eq!(refusal(Type::Bool, &[], &[1, 2]), MalformedColumn::Bool);
    assert_eq!(refusal(Type::Int, &[], &[0; 15]), MalformedColumn::Length { buffer: "data", found: 15, expected: 16 });
}

#[test]
fn rows_are_grouped_exactly_when_their_keys_are_equal() {
    let (random, mut distinct) = (&mut Rng::with_seed(1), Distinct::default());
    for _ in 0..100 {
        let keys: Cells = (0..20).flat_map(|_| random_cells(random, Type::Bytes)).filter(Option::is_some).collect();
        let groups = distinct.group(&column(Type::Bytes, &keys));
        assert!(groups.first_rows.is_sorted());
        for (key, &group) in keys.iter().zip(&groups.indices) {
            assert_eq!(keys.iter().position(|other| other == key), Some(groups.first_rows[group as usize] as usize));
        }
    }
}
