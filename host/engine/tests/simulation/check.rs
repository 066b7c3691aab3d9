//! The plain model, and what each guarantee promises about it.

use std::collections::{BTreeMap, BTreeSet};

use arashi_model::{Guarantee, Store, Type, key};

use crate::{
    graph::{results_name, state_name},
    scenario::{ID, KEY, Mishap, Role, Scenario, TIME, Tuple, WINDOW},
    world::{Seen, World},
};

type Counts = BTreeMap<Vec<i64>, i64>;

/// The tuples that get to each part, and those that also get through it, if `is_lost` ones do not.
fn model(scenario: &Scenario, is_lost: impl Fn(usize, i64) -> bool) -> (BTreeSet<(usize, i64)>, Vec<Vec<Tuple>>) {
    let (mut arrived, mut passed, mut emitted) = (BTreeSet::new(), Vec::new(), Vec::<Vec<Tuple>>::new());
    for (part, spec) in scenario.parts.iter().enumerate() {
        let mut queue: Vec<Tuple> = spec.inputs.iter().flat_map(|&(from, _)| emitted[from].clone()).collect();
        let (mut through, mut out) = (Vec::new(), Vec::new());
        if let Role::Spout { partitions, records } = spec.role {
            out.extend((0..partitions * records).map(|nth| scenario.record(part, nth / records, nth % records)));
        }
        while let Some(tuple) = queue.pop() {
            arrived.insert((part, tuple[ID]));
            if !is_lost(part, tuple[ID]) {
                through.push(tuple);
                for (stream, child) in scenario.children(part, tuple) {
                    if stream == 0 { out.push(child) } else { queue.push(child) }
                }
            }
        }
        passed.push(through);
        emitted.push(out);
    }
    (arrived, passed)
}

fn is_poison(scenario: &Scenario, part: usize, id: i64) -> bool {
    let is_step =
        matches!(scenario.parts[part].role, Role::PersistentCount | Role::CountPerPoll | Role::CountPerWindow);
    !is_step && scenario.mishap(part, id).is_some_and(|(_, times)| times == u32::MAX)
}

pub fn verify(world: &World, store: &dyn Store) -> Result<(), String> {
    let (scenario, seen) = (&world.scenario, &*world.seen.lock());
    let (guarantee, was_interrupted) = (scenario.settings.guarantee, scenario.interruptions > 0);
    seen.complaints.first().map_or(Ok(()), |complaint| Err(complaint.clone()))?;
    let has_suffered = |part, id| {
        let is_outage = scenario.mishap(part, id).is_some_and(|(mishap, _)| mishap == Mishap::Outage);
        (seen.mishaps.contains_key(&(part, id)) && !is_outage) || seen.lost_with_instance.contains(&(part, id))
    };
    let (_, most) = model(scenario, |part, id| is_poison(scenario, part, id));
    let (arrived, least) = model(scenario, |part, id| match guarantee {
        Guarantee::ExactlyOnce => is_poison(scenario, part, id),
        Guarantee::AtLeastOnce => seen.dead_letters.contains_key(&(part, id)),
        Guarantee::BestEffort => was_interrupted || has_suffered(part, id),
    });
    for (&(part, id), &times) in &seen.dead_letters {
        let is_earned = match guarantee {
            Guarantee::ExactlyOnce => is_poison(scenario, part, id) && (times == 1 || was_interrupted),
            Guarantee::AtLeastOnce => has_suffered(part, id),
            Guarantee::BestEffort => false,
        };
        ensure(is_earned, || format!("tuple {id} was a dead letter of part {part} {times} times"))?;
    }
    for &(part, id) in arrived.iter().filter(|&&(part, id)| is_poison(scenario, part, id)) {
        let is_reported = guarantee == Guarantee::BestEffort || seen.dead_letters.contains_key(&(part, id));
        ensure(is_reported, || format!("tuple {id} vanished at part {part}"))?;
    }
    let is_untroubled =
        !was_interrupted && seen.mishaps.is_empty() && seen.lost_with_instance.is_empty() && !scenario.has_squeezes;
    let may_repeat = guarantee != Guarantee::ExactlyOnce
        && !is_untroubled
        && (was_interrupted || scenario.has_squeezes || guarantee == Guarantee::AtLeastOnce);
    for part in 0..scenario.parts.len() {
        for (what, found, group) in findings(scenario, seen, store, part)? {
            let (least, most) = (count(&least[part], group), count(&most[part], group));
            for key in least.keys().chain(found.keys()) {
                let [least, found, most] = [&least, &found, &most].map(|counts| counts.get(key).copied().unwrap_or(0));
                let is_right = least <= found && (found <= most || (may_repeat && most > 0));
                ensure(is_right, || format!("{what} of part {part} has {found} for {key:?}, not {least} to {most}"))?;
            }
        }
    }
    verify_verdicts(scenario, seen)
}

type Grouper = fn(&Tuple) -> Vec<i64>;

/// What a part left behind, as counts of its tuples in groups.
fn findings(
    scenario: &Scenario,
    seen: &Seen,
    store: &dyn Store,
    part: usize,
) -> Result<Vec<(&'static str, Counts, Grouper)>, String> {
    let (spec, by_key): (_, Grouper) = (&scenario.parts[part], |tuple| vec![tuple[KEY]]);
    let is_exact = scenario.settings.guarantee == Guarantee::ExactlyOnce;
    let results = rows(seen, &results_name(part));
    let is_whole =
        |width: usize| results.iter().map(|row| &row[..width]).collect::<BTreeSet<_>>().len() == results.len();
    Ok(match spec.role {
        Role::FileSink | Role::KeyedSink => {
            let output = sum(rows(seen, &part.to_string()).iter().map(|row| (row[..=TIME].to_vec(), 1)));
            vec![("the output", output, |tuple| tuple[..=TIME].to_vec())]
        }
        Role::PersistentCount => vec![("the state", state(store, part), by_key)],
        Role::Counter => {
            ensure(!is_exact || is_whole(1), || format!("part {part} finished a key twice"))?;
            let mut totals: Vec<_> = results.iter().map(|row| (vec![row[0]], row[1])).collect();
            totals.sort();
            vec![("the state", state(store, part), by_key), ("the total", totals.into_iter().collect(), by_key)]
        }
        Role::CountPerPoll => {
            ensure(!is_exact || !spec.is_punctual || is_whole(1), || format!("part {part} split a batch"))?;
            vec![("the sum", sum(results.iter().map(|row| (Vec::new(), row[1]))), |_| Vec::new())]
        }
        Role::CountPerWindow => {
            ensure(!is_exact || is_whole(2), || format!("part {part} fired a window twice"))?;
            let windows = sum(results.iter().map(|row| (row[..2].to_vec(), row[3])));
            vec![("a window", windows, |tuple| vec![tuple[KEY], tuple[TIME] / WINDOW * WINDOW])]
        }
        _ => Vec::new(),
    })
}

/// A crash can keep a spout from hearing, but nothing makes it hear twice.
fn verify_verdicts(scenario: &Scenario, seen: &Seen) -> Result<(), String> {
    let size = |role| if let Role::Spout { partitions, records } = role { partitions * records } else { 0 };
    let records: u64 = scenario.parts.iter().map(|part| size(part.role)).sum();
    ensure(seen.verdicts.values().all(|&times| times == 1), || "a spout heard of a tuple twice".to_owned())?;
    let heard = seen.verdicts.len() as u64;
    ensure(heard == records || scenario.interruptions > 0, || {
        format!("the spouts heard of {heard} tuples of {records}")
    })
}

fn rows(seen: &Seen, sink: &str) -> Vec<Vec<i64>> {
    let delivered = seen.deliveries.get(sink).into_iter().flat_map(BTreeMap::values);
    delivered.chain(seen.files.get(sink).into_iter().flatten()).cloned().collect()
}

fn state(store: &dyn Store, part: usize) -> Counts {
    let all = store.committed().unwrap().scan(&state_name(part), None, 1000).unwrap();
    let keys = key::decode(&all.keys, &[Type::Int]);
    (0..keys.rows).map(|row| (vec![keys.columns[0].int(row).unwrap()], all.values.int(row).unwrap())).collect()
}

fn count(tuples: &[Tuple], group: Grouper) -> Counts {
    sum(tuples.iter().map(|tuple| (group(tuple), 1)))
}

fn sum(counts: impl Iterator<Item = (Vec<i64>, i64)>) -> Counts {
    let mut sums = Counts::new();
    counts.for_each(|(group, count)| *sums.entry(group).or_default() += count);
    sums
}

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}
