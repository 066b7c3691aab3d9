//! The rows that go in, and naive versions of what should be made of them.

use std::{collections::BTreeMap, ops::Range};

use arashi_model::{
    Batch, Column, Field, Type, Value,
    step::{Aggregate, Aggregation, Extent, Function, Ranking},
};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::doubles::Lister;

pub const KEY: usize = 0;
pub const ID: usize = 1;
pub const AMOUNT: usize = 2;
pub const TIME: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub key: Option<i64>,
    /// Unique in a trial.
    pub id: i64,
    pub amount: Option<i64>,
    pub time: i64,
}

/// A partition's batches.
pub type Partition = Vec<Vec<Row>>;

pub fn fields() -> Vec<Field> {
    let int = |name| Field::nullable(name, Type::Int);
    vec![int("key"), Field::new("id", Type::Int), int("amount"), Field::new("time", Type::Timestamp)]
}

pub fn batch(rows: &[Row]) -> Batch {
    let ints = |of: fn(&Row) -> Option<i64>| {
        Column::from_values(Type::Int, rows.iter().map(|row| of(row).map_or(Value::Null, Value::Int)))
    };
    let times = Column::from_ints(Type::Timestamp, rows.iter().map(|row| row.time));
    Batch::new(rows.len(), [ints(|row| row.key), ints(|row| Some(row.id)), ints(|row| row.amount), times])
}

/// Times drift up from before 1970, out of order and with the odd long pause.
pub fn partition(rng: &mut Rng, first_id: i64) -> Partition {
    let (keys, disorder) = (rng.i64(1..6), rng.i64(1..25));
    let (mut id, mut time) = (first_id, -60);
    let mut row = |rng: &mut Rng| {
        id += 1;
        time += if rng.u8(..40) == 0 { rng.i64(0..150) } else { rng.i64(0..3) };
        let key = (rng.u8(..8) > 0).then(|| rng.i64(0..keys));
        let amount = (rng.u8(..6) > 0).then(|| rng.i64(-20..20));
        Row { key, id, amount, time: time - rng.i64(0..disorder) }
    };
    (0..rng.usize(1..25)).map(|_| (0..rng.usize(1..14)).map(|_| row(rng)).collect()).collect()
}

/// The rows that are on time, and those that are late.
pub fn by_lateness(partitions: &[Partition], lateness: i64) -> (Vec<Row>, Vec<Row>) {
    let (mut on_time, mut late) = (Vec::new(), Vec::new());
    for partition in partitions {
        let mut newest = i64::MIN;
        for &row in partition.iter().flatten() {
            newest = newest.max(row.time);
            if row.time < newest - lateness { &mut late } else { &mut on_time }.push(row);
        }
    }
    (on_time, late)
}

pub fn by_key(rows: &[Row]) -> BTreeMap<Option<i64>, Vec<Row>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|&row| groups.entry(row.key).or_default().push(row));
    groups
}

/// The windows by time of one key's rows.
pub fn windows(rows: &[Row], extent: Extent) -> Vec<(Range<i64>, Vec<Row>)> {
    let mut rows = rows.to_vec();
    rows.sort_by_key(|row| row.time);
    match extent {
        Extent::Sliding { length, slide } => {
            let ends = (rows[0].time..=rows[rows.len() - 1].time + length).filter(|end| end % slide == 0);
            let within = |bounds: Range<i64>| {
                let members: Vec<_> = rows.iter().filter(|row| bounds.contains(&row.time)).copied().collect();
                (!members.is_empty()).then_some((bounds, members))
            };
            ends.filter_map(|end| within(end - length..end)).collect()
        }
        Extent::Session { gap } => (rows.chunk_by(|a, b| b.time - a.time < gap))
            .map(|session| (session[0].time..session[session.len() - 1].time + gap, session.to_vec()))
            .collect(),
    }
}

/// A choice of aggregators, with its naive counterpart.
#[derive(Clone, Copy, Debug)]
pub enum Recipe {
    Count,
    Sum,
    Several,
    Top,
    /// A plugin that lists ids, and whether it can merge its lists.
    Plugin {
        merges: bool,
    },
}

impl Recipe {
    pub fn any(rng: &mut Rng) -> Self {
        [Self::Count, Self::Sum, Self::Several, Self::Top, Self::Plugin { merges: rng.bool() }][rng.usize(..5)]
    }

    pub fn aggregate(self, lister: &Lister) -> Aggregate<Lister> {
        let ranking = || Ranking { by: AMOUNT, fields: vec![ID] };
        let functions = match self {
            Self::Count => vec![Function::Count(None)],
            Self::Sum => vec![Function::Sum(AMOUNT)],
            Self::Several => vec![
                Function::Count(Some(AMOUNT)),
                Function::Min(AMOUNT),
                Function::Max(AMOUNT),
                Function::Average(AMOUNT),
                Function::MinBy(ranking()),
                Function::MaxBy(ranking()),
            ],
            Self::Top => vec![Function::Top(3, ranking()), Function::Sum(AMOUNT)],
            Self::Plugin { merges } => vec![Function::Plugin(lister.as_aggregator(merges))],
        };
        let named = |(function, n)| Aggregation { function, names: vec![format!("r{n}")] };
        Aggregate { input: fields(), key: vec![KEY], aggregations: functions.into_iter().zip(0..).map(named).collect() }
    }

    /// The rows of results for one group. A plugin's list has the ids in the order of `rows`.
    pub fn results(self, rows: &[Row]) -> Vec<Vec<Json>> {
        let mut ranked: Vec<_> = rows.iter().filter_map(|row| Some((row.amount?, row.id))).collect();
        ranked.sort_by_key(|&(amount, id)| (-amount, id));
        let (count, sum) = (ranked.len(), ranked.iter().map(|(amount, _)| amount).sum::<i64>());
        match self {
            Self::Count => vec![vec![json!(rows.len())]],
            Self::Sum => vec![vec![json!(sum)]],
            Self::Several => {
                let (least, most) = (ranked.iter().min(), ranked.first());
                let average = (count > 0).then(|| sum as f64 / count as f64);
                let [min, max] = [least, most].map(|it| json!(it.map(|(amount, _)| amount)));
                let [min_by, max_by] = [least, most].map(|it| json!(it.map(|(_, id)| id)));
                vec![vec![json!(count), min, max, json!(average), min_by, max_by]]
            }
            Self::Top => ranked.iter().take(3).map(|(_, id)| vec![json!(id), json!(sum)]).collect(),
            Self::Plugin { .. } => vec![vec![ids(rows)]],
        }
    }
}

pub fn ids(rows: &[Row]) -> Json {
    rows.iter().map(|row| row.id).collect()
}

pub fn by_id(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_key(|row| row.id);
    rows
}
