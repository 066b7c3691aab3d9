//! Seeded searches for a file that panics the planner, or that it turns into an unsound plan.

use std::panic::catch_unwind;

use fastrand::Rng;

use crate::{
    HEAD, check_bytes,
    files::{EXAMPLES, sets_for},
};

const SPLINTERS: [&str; 24] = [
    "[",
    "]",
    "{",
    "}",
    ": ",
    "- ",
    ",",
    "\n",
    "  ",
    "\t",
    "\"",
    "'",
    "&a ",
    "*a",
    "<<: ",
    "!",
    "|",
    "#",
    "${",
    "~",
    "0",
    "-1",
    "99999999999999999999",
    "語",
];

/// `@` stands for a field, and `%` for a source.
const STEPS: [&str; 36] = [
    "each: { use: p/split, fields: @, as: x }",
    "each: { use: p/greet, fields: [@, note] }",
    "each: { use: p/tally }",
    "each: { use: p/route, fields: @, as: y }",
    "each: { use: p/sift, fields: @, stream: rest, as: y }",
    "map: { use: p/count, fields: @, as: [user, id] }",
    "flat-map: { use: p/spread, as: amount }",
    "filter: { use: p/pairs }",
    "filter: { use: p/split, fields: @ }",
    "filter-null: @",
    "project: [@, @]",
    "project: [user, amount, at]",
    "rename: { @: x }",
    "distinct: @",
    "group-by: @",
    "group-by: [@, @]",
    "{ partition-by: @, parallelism: 3 }",
    "shuffle",
    "broadcast",
    "global",
    "batch-global",
    "aggregate: [{ use: count, as: x }, { use: p/sketch, as: y }]",
    "aggregate: { use: top, n: 2, fields: @ }",
    "aggregate: { use: p/median, as: amount }",
    "partition-aggregate: { use: max-by, fields: @ }",
    "persistent-aggregate: { use: max, fields: @, as: x, state: s }",
    "partition-persist: { state: s, fields: [@], sub-key: @ }",
    "state-query: { state: b/counts, fields: @ }",
    "state-scan: { state: s, as: y }",
    "merge: [%]",
    "join: { with: %, by: @, with-by: line, kind: full }",
    "join: { with: %, by: [id, user, amount, at, note] }",
    "window: { length: 4, slide: 2 }",
    "window: { length: 2s, slide: 1s }",
    "window: { gap: 1s, time: processing }",
    "event-time: { field: at }",
];

/// Says whether the file was accepted.
fn survives(seed: u64, bytes: &[u8], sets: &[(&str, &str)]) -> bool {
    let outcome = catch_unwind(|| match check_bytes(bytes, sets) {
        Ok(plan) => !(arashi_plan::mermaid(&plan) + &arashi_plan::dot(&plan)).is_empty(),
        Err(report) => report.to_string().is_empty(),
    });
    outcome.unwrap_or_else(|_| panic!("seed {seed}:\n{}", String::from_utf8_lossy(bytes)))
}

fn damage(rng: &mut Rng, text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..12));
        let replacement = match rng.u8(..4) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            2 => rng.choice(SPLINTERS).unwrap().into(),
            _ => rng.choice(text.split_inclusive([' ', '\n']).collect::<Vec<_>>()).unwrap().into(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

fn random_steps(rng: &mut Rng, fields: &[&str], sources: &[&str]) -> String {
    let steps = (0..rng.usize(1..5)).map(|_| {
        let step = rng.choice(STEPS).unwrap();
        let fill = |c| match c {
            '@' => rng.choice(fields).unwrap().to_string(),
            '%' => rng.choice(sources).unwrap().to_string(),
            c => c.to_string(),
        };
        format!("      - {}\n", step.chars().map(fill).collect::<String>())
    });
    steps.collect()
}

fn random_topology(rng: &mut Rng) -> String {
    let steps = random_steps(rng, &["id", "user", "user", "amount", "note", "x"], &["lines", "timed", "c"]);
    let (tasks, stream) = (rng.usize(1..3), if rng.u8(..20) == 0 { "late" } else { "default" });
    let reader = rng.choice(["", ", fields: user", ", fields: amount, grouping: fields, by: user"]).unwrap();
    let query =
        if rng.u8(..4) == 0 { random_steps(rng, &["args", "x"], &["q.split"]) } else { "      - global\n".into() };
    format!(
        "{HEAD}  timed: {{ use: p/orders, parallelism: 2, event-time: {{ field: at }} }}\n\
         bolts:\n  b: {{ use: p/count, inputs: {{ from: lines, fields: line }} }}\n  \
         out: {{ use: stdout, inputs: {{ from: a, stream: {stream}{reader} }} }}\n\
         pipelines:\n  c: {{ from: timed, steps: [{{ merge: timed }}, broadcast] }}\n  \
         a:\n    from: timed\n    parallelism: {tasks}\n    steps:\n{steps}\
         queries:\n  q:\n    steps:\n{query}"
    )
}

#[test]
fn no_damaged_file_panics() {
    for seed in 0..6000 {
        let mut rng = Rng::with_seed(seed);
        let text = if rng.bool() { rng.choice(EXAMPLES).unwrap().to_owned() } else { random_topology(&mut rng) };
        survives(seed, &damage(&mut rng, &text), &sets_for(&text));
    }
}

#[test]
fn any_steps_in_any_order_are_refused_or_sound() {
    let seeds = 0..8000;
    let accepted =
        seeds.filter(|&seed| survives(seed, random_topology(&mut Rng::with_seed(seed)).as_bytes(), &[])).count();
    assert!(accepted > 800, "only {accepted} were accepted, so few plans were checked");
}
