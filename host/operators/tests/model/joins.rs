//! Joins, against nested loops.

use arashi_model::{
    Grouping,
    step::{Join, JoinKind, Measure, Step, WindowContent, WindowSpec},
};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::{
    data::{self, AMOUNT, KEY, Row},
    trial::{SPOUT, Trial, assert_same, for_seeds},
    windows::any_extent,
};

fn any_join(rng: &mut Rng) -> Join {
    Join { kind: [JoinKind::Inner, JoinKind::Left, JoinKind::Right, JoinKind::Full][rng.usize(..4)], key_fields: 1 }
}

/// One side has the rows with an amount. The other has them all, or those with a key, so either can go unmatched.
struct Sides {
    nodes: [usize; 2],
    needs: [Vec<usize>; 2],
}

impl Sides {
    fn add(trial: &mut Trial) -> Self {
        let mut needs = [vec![AMOUNT], [Vec::new(), vec![KEY]][trial.rng.usize(..2)].clone()];
        trial.rng.shuffle(&mut needs);
        let nodes = needs.clone().map(|fields| trial.add(Step::FilterNull { fields }, &[SPOUT], Grouping::Shuffle));
        Self { nodes, needs }
    }

    fn of(&self, side: usize, rows: &[Row]) -> Vec<Row> {
        let has = |row: &Row, field: usize| if field == KEY { row.key.is_some() } else { row.amount.is_some() };
        rows.iter().filter(|row| self.needs[side].iter().all(|&field| has(row, field))).copied().collect()
    }

    fn join(&self, kind: JoinKind, rows: &[Row]) -> Vec<Vec<Json>> {
        let [left, right] = [0, 1].map(|side| self.of(side, rows));
        let matches = |a: &Row, b: &Row| a.key.is_some() && a.key == b.key;
        let mut pairs = Vec::new();
        for a in &left {
            pairs.extend(right.iter().filter(|b| matches(a, b)).map(|b| [Some(a), Some(b)]));
        }
        if matches!(kind, JoinKind::Left | JoinKind::Full) {
            pairs.extend(left.iter().filter(|a| !right.iter().any(|b| matches(a, b))).map(|a| [Some(a), None]));
        }
        if matches!(kind, JoinKind::Right | JoinKind::Full) {
            pairs.extend(right.iter().filter(|b| !left.iter().any(|a| matches(a, b))).map(|b| [None, Some(b)]));
        }
        let others = |row: Option<&Row>| {
            [row.map(|it| it.id), row.and_then(|it| it.amount), row.map(|it| it.time)].map(|value| json!(value))
        };
        let joined = |[a, b]: [Option<&Row>; 2]| [&[json!(a.or(b).unwrap().key)][..], &others(a), &others(b)].concat();
        pairs.into_iter().map(joined).collect()
    }
}

#[test]
fn joins_within_a_batch_match_the_model() {
    for_seeds(120, async |mut rng| {
        let (partitions, join) = ([data::partition(&mut rng, 0)], any_join(&mut rng));
        let mut trial = Trial::new(rng, &partitions, None);
        let sides = Sides::add(&mut trial);
        trial.add(Step::Join(join), &sides.nodes, Grouping::Fields(vec![KEY]));
        let expected: Vec<_> = partitions[0].iter().flat_map(|batch| sides.join(join.kind, batch)).collect();
        assert_same(&trial.run().await.streams[0], &expected, join);
    });
}

#[test]
fn joins_within_a_window_match_the_model() {
    for_seeds(120, async |mut rng| {
        let mut partitions: Vec<_> = (0..rng.i64(1..3)).map(|index| data::partition(&mut rng, index * 1000)).collect();
        partitions.iter_mut().for_each(|partition| partition.truncate(8));
        let (join, extent, lateness) = (any_join(&mut rng), any_extent(&mut rng), rng.i64(0..25));
        let mut trial = Trial::new(rng, &partitions, Some(lateness));
        let sides = Sides::add(&mut trial);
        let (window, content) = (WindowSpec { measure: Measure::EventTime, extent }, WindowContent::Join(join));
        trial.add(Step::Window { window, content }, &sides.nodes, Grouping::Fields(vec![KEY]));
        let ending = trial.run().await;

        let (mut on_time, late) = data::by_lateness(&partitions, lateness);
        // A row on neither side must not hold a session together.
        on_time.retain(|&row| (0..2).any(|side| !sides.of(side, &[row]).is_empty()));
        let mut expected = Vec::new();
        for (bounds, rows) in data::by_key(&on_time).values().flat_map(|rows| data::windows(rows, extent)) {
            for mut row in sides.join(join.kind, &rows) {
                row.splice(1..1, [json!(bounds.start), json!(bounds.end)]);
                expected.push(row);
            }
        }
        assert_same(&ending.streams[0], &expected, (join, extent));
        assert_eq!(ending.streams[1].len(), sides.of(0, &late).len() + sides.of(1, &late).len());
    });
}
