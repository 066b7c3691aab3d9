//! Windows of every kind, with aggregators and with bolts.

use std::{cell::Cell, collections::BTreeMap, ops::Range, sync::atomic::Ordering::Relaxed};

use arashi_model::{
    FaultKind, Grouping, Guarantee,
    step::{Extent, Measure, Step, WindowContent, WindowSpec},
};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::{
    data::{self, KEY, Partition, Recipe, Row},
    doubles::Lister,
    trial::{Ending, SPOUT, Trial, assert_same, for_seeds},
};

pub fn any_extent(rng: &mut Rng) -> Extent {
    if rng.u8(..3) == 0 { Extent::Session { gap: rng.i64(1..20) } } else { any_sliding(rng) }
}

fn any_sliding(rng: &mut Rng) -> Extent {
    let slide = rng.i64(1..15);
    Extent::Sliding { length: slide + [0, slide * rng.i64(1..5), rng.i64(1..40)][rng.usize(..3)], slide }
}

/// With no recipe, a bolt takes the windows.
fn window(trial: &mut Trial, from: usize, window: WindowSpec, recipe: Option<Recipe>, lister: &Lister) {
    let aggregate = |recipe: Recipe| WindowContent::Aggregate(recipe.aggregate(lister));
    let content = recipe.map_or_else(|| WindowContent::Bolt(lister.as_bolt()), aggregate);
    trial.add(Step::Window { window, content }, &[from], Grouping::Fields(vec![KEY]));
}

fn expected(
    rows: &[Row],
    recipe: Option<Recipe>,
    windows: impl Fn(&[Row]) -> Vec<(Range<i64>, Vec<Row>)>,
) -> Vec<Vec<Json>> {
    let mut expected = Vec::new();
    for (key, rows) in data::by_key(rows) {
        for (nth, (bounds, rows)) in (1..).zip(windows(&rows)) {
            let (head, rows) = (vec![json!(key), json!(bounds.start), json!(bounds.end)], data::by_id(rows));
            match recipe {
                Some(recipe) => expected.extend(recipe.results(&rows).iter().map(|it| [&head[..], it].concat())),
                None => expected.push([vec![json!(nth)], head, vec![data::ids(&rows)]].concat()),
            }
        }
    }
    expected
}

fn any_content(rng: &mut Rng) -> Option<Recipe> {
    (rng.u8(..4) > 0).then(|| Recipe::any(rng))
}

#[track_caller]
fn assert_forgotten(ending: &Ending, node: &str, parts: &[&str]) {
    for part in parts {
        let left = ending.committed.scan(&format!("{node}#window-{part}"), None, 10).unwrap();
        assert!(left.values.is_empty(), "the window left {part} behind");
    }
}

#[test]
fn windows_by_event_time_match_the_model() {
    for_seeds(400, async |mut rng| {
        let partitions: Vec<_> = (0..rng.i64(1..4)).map(|index| data::partition(&mut rng, index * 1000)).collect();
        let (extent, lateness, recipe) = (any_extent(&mut rng), rng.i64(0..25), any_content(&mut rng));
        let mut trial = Trial::new(rng, &partitions, Some(lateness));
        let shuffled = trial.add(Step::Pass, &[SPOUT], Grouping::Shuffle);
        window(&mut trial, shuffled, WindowSpec { measure: Measure::EventTime, extent }, recipe, &Lister::sorting());
        let ending = trial.run().await;

        let (on_time, late) = data::by_lateness(&partitions, lateness);
        let windows = expected(&on_time, recipe, |rows| data::windows(rows, extent));
        assert_same(&ending.streams[0], &windows, (extent, recipe));
        let whole = |row: &Row| vec![json!(row.key), json!(row.id), json!(row.amount), json!(row.time)];
        assert_same(&ending.streams[1], &late.iter().map(whole).collect::<Vec<_>>(), "late");
        assert_forgotten(&ending, "step2", &["progress", "panes", "tuples"]);
    });
}

/// Times in any order, and windows of many panes, so that pages are added to, split and emptied at every place.
#[test]
fn keys_with_many_panes_match_the_model() {
    for_seeds(60, async |mut rng| {
        let (disorder, keys) = (rng.i64(1..600), rng.i64(1..3));
        let mut row = |id| Row { key: Some(rng.i64(0..keys)), id, amount: Some(id), time: id - rng.i64(0..disorder) };
        let rows: Vec<_> = (0..500).map(&mut row).collect();
        let partitions = [rows.chunks(rng.usize(5..60)).map(<[_]>::to_vec).collect()];
        let (slide, recipe) = (rng.i64(2..6), any_content(&mut rng));
        let extents = [Extent::Session { gap: slide }, Extent::Sliding { length: rng.i64(slide..200), slide }];
        let extent = extents[rng.usize(..4).min(1)];
        let mut trial = Trial::new(rng, &partitions, Some(disorder));
        window(&mut trial, SPOUT, WindowSpec { measure: Measure::EventTime, extent }, recipe, &Lister::sorting());
        let ending = trial.run().await;
        assert_same(&ending.streams[0], &expected(&rows, recipe, |rows| data::windows(rows, extent)), (extent, recipe));
        assert_forgotten(&ending, "step1", &["progress", "panes", "tuples"]);
    });
}

fn windows_by_count(rows: &[Row], extent: Extent) -> Vec<(Range<i64>, Vec<Row>)> {
    let Extent::Sliding { length, slide } = extent else { unreachable!("sessions go by time") };
    let window = |end: i64| {
        let start = (end - length).max(0);
        (start..end, rows[start as usize..rows.len().min(end as usize)].to_vec())
    };
    (1..=rows.len().div_ceil(slide as usize) as i64).map(|nth| window(nth * slide)).collect()
}

/// The lister does not sort, so this also shows that panes are merged in order.
#[test]
fn windows_by_count_match_the_model() {
    for_seeds(200, async |mut rng| {
        let partition = data::partition(&mut rng, 0);
        let (extent, recipe) = (any_sliding(&mut rng), any_content(&mut rng));
        let mut trial = Trial::new(rng, std::slice::from_ref(&partition), None);
        window(&mut trial, SPOUT, WindowSpec { measure: Measure::Count, extent }, recipe, &Lister::default());
        let windows = expected(&partition.concat(), recipe, |rows| windows_by_count(rows, extent));
        assert_same(&trial.run().await.streams[0], &windows, (extent, recipe));
    });
}

#[test]
fn windows_by_processing_time_hold_each_tuple_as_often_as_they_overlap() {
    for_seeds(100, async |mut rng| {
        let partition = data::partition(&mut rng, 0);
        let (slide, overlap, recipe) = (rng.i64(1..6) * 1000, rng.i64(0..4), Recipe::Plugin { merges: rng.bool() });
        let extent = match overlap {
            0 => Extent::Session { gap: slide },
            _ => Extent::Sliding { length: slide * overlap, slide },
        };
        let mut trial = Trial::new(rng, std::slice::from_ref(&partition), None);
        let spec = WindowSpec { measure: Measure::ProcessingTime, extent };
        window(&mut trial, SPOUT, spec, Some(recipe), &Lister::default());
        let ending = trial.run().await;

        let mut seen = BTreeMap::<_, i64>::new();
        for row in &ending.streams[0] {
            let [start, end] = [1, 2].map(|bound| row[bound].as_i64().unwrap());
            assert!(overlap == 0 || (end % slide, end - start) == (0, slide * overlap), "{row:?} is no window");
            for id in row[3].as_array().unwrap() {
                *seen.entry((row[0].as_i64(), id.as_i64().unwrap())).or_default() += 1;
            }
        }
        let expected = partition.iter().flatten().map(|row| ((row.key, row.id), overlap.max(1))).collect();
        assert_eq!(seen, expected, "{extent:?}");
        assert_forgotten(&ending, "step1", &["progress", "panes", "tuples"]);
    });
}

/// An aggregator that sees the tuple as it comes loses that tuple; anything else loses the windows that hold it.
#[test]
fn a_plugin_that_fails_costs_only_what_it_failed_on() {
    for_seeds(150, async |mut rng| {
        let partitions = [data::partition(&mut rng, 0)];
        let rows = partitions[0].concat();
        let poison = rows[rng.usize(..rows.len())].id;
        let kind = [FaultKind::Invalid, FaultKind::Retry, FaultKind::Crashed][rng.usize(..3)];
        let spec = WindowSpec { measure: Measure::EventTime, extent: any_extent(&mut rng) };
        let recipe = rng.bool().then(|| Recipe::Plugin { merges: rng.bool() });
        let lister = Lister { poison: Some((poison, kind)), ..Lister::sorting() };
        let mut trial = Trial::new(rng, &partitions, Some(100));
        trial.stops = 0;
        window(&mut trial, SPOUT, spec, recipe, &lister);
        let ending = trial.run().await;

        let is_incremental = recipe.is_some_and(|recipe| spec.is_incremental(&recipe.aggregate(&lister)));
        let kept: Vec<_> = rows.iter().filter(|row| !is_incremental || row.id != poison).copied().collect();
        let all = expected(&kept, recipe, |rows| data::windows(rows, spec.extent)).len();
        let is_sound = |(_, rows): &(_, Vec<Row>)| rows.iter().all(|row| row.id != poison);
        let sound =
            expected(&kept, recipe, |rows| data::windows(rows, spec.extent).into_iter().filter(is_sound).collect());
        assert_same(&ending.streams[0], &sound, (spec, recipe, kind));
        assert_eq!(ending.dead_letters() as usize, all - sound.len() + usize::from(is_incremental));
        assert_forgotten(&ending, "step1", &["progress", "panes", "tuples"]);
    });
}

#[test]
fn a_merge_that_fails_costs_only_windows_that_hold_its_tuples() {
    let lost = Cell::new(0);
    for_seeds(100, async |mut rng| {
        let partitions = [data::partition(&mut rng, 0)];
        let (rows, extent) = (partitions[0].concat(), any_extent(&mut rng));
        let poison = rows[rng.usize(..rows.len())].id;
        let kind = [FaultKind::Invalid, FaultKind::Retry, FaultKind::Crashed][rng.usize(..3)];
        let lister = Lister { poison: Some((poison, kind)), fails_on_merge: true, ..Lister::sorting() };
        let (mut trial, recipe) = (Trial::new(rng, &partitions, Some(100)), Some(Recipe::Plugin { merges: true }));
        trial.stops = 0;
        window(&mut trial, SPOUT, WindowSpec { measure: Measure::EventTime, extent }, recipe, &lister);
        let ending = trial.run().await;

        let mut windows = expected(&rows, recipe, |rows| data::windows(rows, extent));
        let all = windows.len();
        windows.retain(|row| !row[3].as_array().unwrap().contains(&json!(poison)) || ending.streams[0].contains(row));
        assert_same(&ending.streams[0], &windows, (extent, kind));
        assert_eq!(ending.dead_letters() as usize, all - windows.len());
        assert_forgotten(&ending, "step1", &["progress", "panes", "tuples"]);
        lost.set(lost.get() + all - windows.len());
    });
    assert!(lost.get() > 20, "only {} windows met the poison", lost.get());
}

#[test]
fn at_least_once_loses_no_tuple_of_a_window() {
    for_seeds(60, async |mut rng| {
        let partitions = [data::partition(&mut rng, 0)];
        let spec = WindowSpec { measure: Measure::EventTime, extent: any_extent(&mut rng) };
        let mut trial = Trial::new(rng, &partitions, Some(30));
        trial.guarantee = Guarantee::AtLeastOnce;
        window(&mut trial, SPOUT, spec, Some(Recipe::Plugin { merges: true }), &Lister::sorting());
        let ending = trial.run().await;
        let seen: Vec<_> = ending.streams[0].iter().flat_map(|row| row[3].as_array().unwrap()).collect();
        for row in partitions[0].iter().flatten() {
            assert!(seen.contains(&&json!(row.id)), "{row:?} is in no window of {spec:?}");
        }
    });
}

fn steady(tuples: i64) -> Partition {
    let rows: Vec<_> = (0..tuples).map(|id| Row { key: Some(0), id, amount: Some(id), time: id }).collect();
    rows.chunks(100).map(<[_]>::to_vec).collect()
}

#[test]
fn merges_for_each_window_do_not_grow_with_the_overlap() {
    for length in [2, 30, 700] {
        for_seeds(1, async |rng| {
            let (partitions, lister) = ([steady(1500)], Lister::default());
            let (extent, recipe) = (Extent::Sliding { length, slide: 1 }, Some(Recipe::Plugin { merges: true }));
            let mut trial = Trial::new(rng, &partitions, Some(0));
            trial.stops = 0;
            window(&mut trial, SPOUT, WindowSpec { measure: Measure::EventTime, extent }, recipe, &lister);
            let windows = expected(&partitions[0].concat(), recipe, |rows| data::windows(rows, extent));
            assert!(trial.run().await.streams[0] == windows, "windows of length {length} are wrong");
            let merges = lister.merges.load(Relaxed);
            assert!(merges <= 3 * windows.len(), "{merges} merges for {} windows of length {length}", windows.len());
        });
    }
}

#[test]
fn a_sum_is_lost_only_for_the_windows_in_which_it_overflows() {
    const MAX: i64 = i64::MAX;
    let cases: [(&[i64], i64, &[i64], u64); 2] =
        [(&[-5, MAX, 1, -9], 3, &[-5, MAX - 5, MAX - 4, MAX - 8, -8, -9], 0), (&[MAX, 1, 2], 2, &[MAX, 3, 2], 1)];
    for (amounts, length, sums, lost) in cases {
        for_seeds(1, async |rng| {
            let row = |(id, &amount)| Row { key: None, id, amount: Some(amount), time: id };
            let mut trial = Trial::new(rng, &[vec![(0..).zip(amounts).map(row).collect()]], Some(0));
            trial.stops = 0;
            let spec = WindowSpec { measure: Measure::EventTime, extent: Extent::Sliding { length, slide: 1 } };
            window(&mut trial, SPOUT, spec, Some(Recipe::Sum), &Lister::default());
            let ending = trial.run().await;
            assert_eq!(ending.streams[0].iter().map(|row| row[3].as_i64().unwrap()).collect::<Vec<_>>(), sums);
            assert_eq!(ending.dead_letters(), lost);
        });
    }
}
