//! Aggregates of each batch, and persistent ones, with and without a combiner.

use arashi_model::{
    FaultKind, Grouping, key,
    step::{Aggregate, NamedState, Step},
};
use serde_json::{Value as Json, json};

use crate::{
    data::{self, KEY, Recipe, Row},
    doubles::{Lister, to_json},
    trial::{SPOUT, Trial, assert_same, for_seeds},
};

/// Spreads the rows over some tasks, perhaps combines them there, and adds the step.
fn after_shuffle(
    trial: &mut Trial,
    aggregate: Aggregate<Lister>,
    step: impl FnOnce(Aggregate<Lister>, bool) -> Step<Lister>,
) {
    let combined = aggregate.combines() && trial.rng.bool();
    let first = if combined { Step::Combine(aggregate.clone()) } else { Step::Pass };
    let first = trial.add(first, &[SPOUT], Grouping::Shuffle);
    trial.add(step(aggregate, combined), &[first], Grouping::Fields(vec![KEY]));
}

fn persistent(emits: bool) -> impl FnOnce(Aggregate<Lister>, bool) -> Step<Lister> {
    let state = NamedState { name: "totals".into(), expiry: None };
    move |aggregate, combined| Step::PersistentAggregate { aggregate, combined, state, emits }
}

fn keyed_results(recipe: Recipe, key: Option<i64>, rows: &[Row]) -> Vec<Vec<Json>> {
    recipe.results(rows).into_iter().map(|results| [vec![json!(key)], results].concat()).collect()
}

fn per_batch(recipe: Recipe, batches: &[Vec<Row>]) -> Vec<Vec<Json>> {
    let groups = batches.iter().flat_map(|batch| data::by_key(batch));
    groups.flat_map(|(key, rows)| keyed_results(recipe, key, &rows)).collect()
}

#[test]
fn aggregates_of_each_batch_match_the_model() {
    for_seeds(150, async |mut rng| {
        let (partitions, recipe) = ([data::partition(&mut rng, 0)], Recipe::any(&mut rng));
        let mut trial = Trial::new(rng, &partitions, None);
        let aggregate = recipe.aggregate(&Lister::sorting());
        after_shuffle(&mut trial, aggregate, |aggregate, combined| Step::Aggregate { aggregate, combined });
        assert_same(&trial.run().await.streams[0], &per_batch(recipe, &partitions[0]), recipe);
    });
}

#[test]
fn persistent_aggregates_and_their_new_values_match_the_model() {
    for_seeds(200, async |mut rng| {
        let (partitions, recipe, emits) = ([data::partition(&mut rng, 0)], Recipe::any(&mut rng), rng.bool());
        let mut trial = Trial::new(rng, &partitions, None);
        after_shuffle(&mut trial, recipe.aggregate(&Lister::sorting()), persistent(emits));
        let ending = trial.run().await;

        let mut new_values = Vec::new();
        for (done, batch) in partitions[0].iter().enumerate().filter(|_| emits) {
            let so_far = data::by_key(&partitions[0][..=done].concat());
            new_values.extend(data::by_key(batch).keys().flat_map(|key| keyed_results(recipe, *key, &so_far[key])));
        }
        assert_same(&ending.streams[0], &new_values, recipe);

        for (_, rows) in data::by_key(&partitions[0].concat()) {
            let stored = ending.committed.get("totals", &key::encode(&data::batch(&rows[..1]), &[KEY])).unwrap();
            let object = |row: &Vec<Json>| Json::from_iter((0..).zip(row).map(|(n, it)| (format!("r{n}"), it.clone())));
            let expected = match (recipe, &recipe.results(&rows)[..]) {
                (Recipe::Top, rows) => rows.iter().map(object).collect(),
                (Recipe::Several, rows) => object(&rows[0]),
                (_, rows) => rows[0][0].clone(),
            };
            assert_eq!(to_json(stored.value(0)), expected, "{recipe:?}");
        }
    });
}

#[test]
fn a_tuple_that_an_aggregator_fails_on_is_the_only_one_lost() {
    for_seeds(90, async |mut rng| {
        let mut partitions = [data::partition(&mut rng, 0)];
        let poison = rng.choice(partitions[0].concat()).unwrap().id;
        let kind = [FaultKind::Invalid, FaultKind::Retry, FaultKind::Crashed][rng.usize(..3)];
        let recipe = Recipe::Plugin { merges: rng.bool() };
        let aggregate = recipe.aggregate(&Lister { poison: Some((poison, kind)), ..Lister::sorting() });
        let mut trial = Trial::new(rng, &partitions, None);
        trial.stops = 0;
        after_shuffle(&mut trial, aggregate, |aggregate, combined| Step::Aggregate { aggregate, combined });
        let ending = trial.run().await;
        partitions[0].iter_mut().for_each(|batch| batch.retain(|row| row.id != poison));
        assert_same(&ending.streams[0], &per_batch(recipe, &partitions[0]), kind);
        assert_eq!(ending.dead_letters(), 1);
    });
}

#[test]
fn distinct_keeps_one_row_of_each_key_in_each_batch() {
    for_seeds(40, async |mut rng| {
        let partitions = [data::partition(&mut rng, 0)];
        let mut trial = Trial::new(rng, &partitions, None);
        trial.add(Step::Distinct { key: vec![KEY] }, &[SPOUT], Grouping::Fields(vec![KEY]));
        let kept: Vec<_> = trial.run().await.streams[0].iter().map(|row| row[..2].to_vec()).collect();
        let groups = partitions[0].iter().flat_map(|batch| data::by_key(batch));
        assert_same(&kept, &groups.map(|(key, rows)| vec![json!(key), json!(rows[0].id)]).collect::<Vec<_>>(), "kept");
    });
}
