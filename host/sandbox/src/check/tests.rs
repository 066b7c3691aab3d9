//! Each test starts from an answer that passes, and breaks one rule at a time.

use std::collections::BTreeSet;

use arashi_model::{
    Anchors, Batch, Column, Description, Effects, Event, Field, Keys, Kind, StateSchema, Stream, Subscriber, Tuples,
    Type, Value,
};

use super::*;
use crate::wit::{aggregator, bolt, catalog, spout, types};

/// What the violation must say, and a way to commit it.
type Breach<T> = (&'static str, fn(&mut T));

fn assert_refused<T: Clone, U>(good: &T, check: impl Fn(T) -> Checked<U>, breaches: &[Breach<T>]) {
    check(good.clone()).unwrap();
    for (expected, commit) in breaches {
        let mut answer = good.clone();
        commit(&mut answer);
        let Err(Violation(found)) = check(answer) else { panic!("accepted, in place of: {expected}") };
        assert!(found.contains(expected), "expected: {expected}\nfound: {found}");
    }
}

fn text(values: &[&str]) -> Column {
    Column::from_values(Type::Text, values.iter().map(|value| Value::Text(value)))
}

fn ints(values: &[i64]) -> types::Column {
    Column::from_ints(Type::Int, values.iter().copied()).into()
}

fn words(values: &[&str]) -> types::Batch {
    types::Batch { rows: values.len() as u32, columns: vec![text(values).into()] }
}

fn failure(row: u32, kind: types::ErrorKind) -> types::RowError {
    types::RowError { row, error: types::Error { kind, message: "no".to_owned() } }
}

fn streams() -> Vec<Stream> {
    let stream = |name| Stream::new(name, vec![Field::new("word", Type::Text)]);
    vec![stream("plain"), Stream { direct: true, ..stream("aimed") }]
}

fn subscribers() -> [Subscriber; 1] {
    [Subscriber { stream: 1, component: "next".to_owned(), first_target: 0, tasks: 2 }]
}

const FIRST_ID: u64 = 100;

/// Answers a call of four tuples, whose keys are a, b, a and c.
fn check_effects(has_features: bool, returned: bolt::Effects) -> Checked<Effects> {
    let mut description = Description::new(Kind::Bolt);
    description.streams = streams();
    description.states = vec![StateSchema::value("total", Type::Int), StateSchema::map("seen", Type::Int, Type::Int)];
    (description.features.holds, description.features.timers) = (has_features, has_features);
    let batch = Batch::new(4, [text(&["a", "b", "a", "c"])]);
    let keys = Keys { distinct: text(&["a", "b", "c"]), indices: vec![0, 1, 0, 2], values: Vec::new() };
    let asked = Asked {
        description: &description,
        outlets: Outlets { streams: &description.streams, subscribers: &subscribers() },
        event: Event::Tuples(Tuples { first_id: FIRST_ID, ..Tuples::plain(0, &batch) }),
        items: batch.rows,
        keys: Some(&keys),
    };
    effects(&asked, returned)
}

/// Consumes three items, of which the second fails.
fn good_effects() -> bolt::Effects {
    let output = |stream, targets| bolt::Output {
        stream,
        tuples: words(&["é", "y"]),
        parents: vec![0, 2],
        anchors: vec![bolt::Anchors { row: 1, tuples: vec![FIRST_ID + 2, FIRST_ID, FIRST_ID] }],
        targets,
    };
    let timer = bolt::Timer { clock: bolt::Clock::Event, at: 5, tag: 0 };
    bolt::Effects {
        consumed: 3,
        failures: vec![failure(1, types::ErrorKind::Invalid)],
        outputs: vec![output(0, Vec::new()), output(1, vec![1, 0])],
        values: vec![bolt::ValueWrites { state: 0, keys: vec![0], values: ints(&[2]) }],
        maps: vec![bolt::MapWrites {
            state: 1,
            cleared: vec![0],
            keys: vec![0],
            sub_keys: ints(&[1]),
            values: ints(&[2]),
        }],
        timers: vec![bolt::TimerWrite { key: 0, timer, set: true }],
        holds: vec![bolt::HoldChange { tuple: FIRST_ID, action: bolt::HoldAction::Hold }],
        again: false,
    }
}

fn assert_effects_refused(breaches: &[Breach<bolt::Effects>]) {
    assert_refused(&good_effects(), |returned| check_effects(true, returned), breaches);
}

#[test]
fn good_effects_reach_the_engine_in_its_own_terms() {
    let returned = good_effects();
    let data = returned.outputs[0].tuples.columns[0].data.as_ptr();
    let effects = check_effects(true, returned).unwrap();
    assert_eq!(effects.outputs[0].batch, Batch::new(2, [text(&["é", "y"])]));
    assert_eq!(effects.outputs[0].batch.columns[0].data().as_ptr(), data, "the buffer was copied");
    assert_eq!(effects.outputs[0].anchors, Anchors::Listed(vec![(1, vec![FIRST_ID, FIRST_ID + 2])]));
    assert_eq!(effects.writes.maps[0].sub_keys.raw(0), [0x80, 0, 0, 0, 0, 0, 0, 1]);
}

#[test]
fn progress_and_failures() {
    assert_effects_refused(&[
        ("it consumed 0 of 4 items", |it| it.consumed = 0),
        ("it consumed 5 of 4 items", |it| it.consumed = 5),
        ("it failed item 3, but consumed only 3", |it| it.failures[0].row = 3),
        ("failures are out of order", |it| it.failures.push(failure(1, types::ErrorKind::Invalid))),
        ("it went on after item 1", |it| it.failures[0] = failure(1, types::ErrorKind::Retry)),
        ("`again` is only for", |it| it.again = true),
    ]);
}

#[test]
fn malformed_columns_name_their_stream_and_field() {
    fn column(effects: &mut bolt::Effects) -> &mut types::Column {
        &mut effects.outputs[0].tuples.columns[0]
    }
    assert_effects_refused(&[
        ("stream `plain`: field `word`: malformed column: its offsets", |it| column(it).offsets[2] = 99),
        ("its offsets do not rise", |it| column(it).offsets[1] = 4),
        ("its offsets buffer has length 0", |it| column(it).offsets.clear()),
        ("its offsets buffer has length 3", |it| it.outputs[0].tuples.rows = u32::MAX),
        ("not UTF-8", |it| column(it).data[2] = 0xFF),
        ("not UTF-8", |it| column(it).offsets[1] = 1),
        ("not declared nullable", |it| column(it).validity = vec![1]),
        ("its validity buffer has length 2", |it| column(it).validity = vec![3, 0]),
        ("it has 0 columns for 1 fields", |it| it.outputs[0].tuples.columns.clear()),
    ]);
}

#[test]
fn outputs_and_their_parents() {
    assert_effects_refused(&[
        ("it used stream 2, but describes only 2", |it| it.outputs[0].stream = 2),
        ("two outputs in one call", |it| it.outputs[1] = it.outputs[0].clone()),
        ("2 rows but 1 parents", |it| it.outputs[0].parents = vec![0]),
        ("parents are out of order", |it| it.outputs[0].parents = vec![2, 0]),
        ("item 3 is a parent, but only 3 were consumed", |it| it.outputs[0].parents[1] = 3),
        ("item 1 is a parent, but it failed", |it| it.outputs[0].parents[1] = 1),
        ("it has targets, but is not direct", |it| it.outputs[0].targets = vec![0, 0]),
        ("2 rows but 0 targets", |it| it.outputs[1].targets.clear()),
        ("target 2 is not a task", |it| it.outputs[1].targets[0] = 2),
    ]);
}

#[test]
fn anchors_and_holds() {
    assert_effects_refused(&[
        ("it anchors row 2, but has 2 rows", |it| it.outputs[0].anchors[0].row = 2),
        ("it anchors row 1 twice", |it| it.outputs[0].anchors.extend_from_within(..)),
        ("tuple 101, which failed", |it| it.outputs[0].anchors[0].tuples.push(FIRST_ID + 1)),
        ("tuple 103, which failed or was not consumed", |it| it.holds[0].tuple = FIRST_ID + 3),
        ("it holds tuple 7, which is not of this call", |it| it.holds[0].tuple = 7),
    ]);
}

#[test]
fn writes_stay_within_the_calls_keys_and_the_bolts_states() {
    assert_effects_refused(&[
        ("it used state 2, but describes only 2", |it| it.values[0].state = 2),
        ("state `seen`: it is a map", |it| it.values[0].state = 1),
        ("state `total`: it is a value", |it| it.maps[0].state = 0),
        ("key 3 is out of range", |it| it.values[0].keys[0] = 3),
        ("it wrote to key 1", |it| it.values[0].keys[0] = 1),
        ("it wrote to key 2", |it| it.maps[0].cleared[0] = 2),
        ("state `total`: malformed column", |it| it.values[0].values = ints(&[])),
        ("sub-keys: malformed column: it has a null", |it| it.maps[0].sub_keys.validity = vec![0]),
        ("timers: key 9 is out of range", |it| it.timers[0].key = 9),
    ]);
}

#[test]
fn features_must_be_declared() {
    let plain = bolt::Effects { timers: Vec::new(), holds: Vec::new(), ..good_effects() };
    let breaches: &[Breach<bolt::Effects>] = &[
        ("without the feature `timers`", |it| it.timers = good_effects().timers),
        ("without the feature `holds`", |it| it.holds = good_effects().holds),
        ("it uses tuple 7, which is not of this call", |it| it.outputs[0].anchors[0].tuples.push(7)),
    ];
    assert_refused(&plain, |returned| check_effects(false, returned), breaches);
}

/// Whatever passes can be indexed as the engine does.
#[test]
fn random_damage_is_refused_or_harmless() {
    let mut passed = 0;
    for seed in 0..5000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut returned = good_effects();
        let output = &mut returned.outputs[1];
        let mut numbers = vec![&mut returned.consumed, &mut output.stream, &mut output.tuples.rows];
        numbers.extend(&mut output.tuples.columns[0].offsets);
        numbers.extend(output.parents.iter_mut().chain(&mut output.targets).chain(&mut returned.values[0].keys));
        for _ in 0..2 {
            let victim = random.usize(..numbers.len());
            *numbers[victim] = random.u32(..6).wrapping_sub(1);
        }
        let Ok(effects) = check_effects(true, returned) else { continue };
        passed += 1;
        for output in &effects.outputs {
            for row in 0..output.batch.rows {
                assert!(str::from_utf8(output.batch.columns[0].raw(row)).is_ok(), "seed {seed}");
                assert!((output.parents[row] as usize) < effects.consumed.min(4), "seed {seed}");
                assert!(output.stream == 0 || output.targets[row] < 2, "seed {seed}");
            }
        }
        assert!(effects.writes.values[0].keys[0] < 3, "seed {seed}");
    }
    assert!(passed > 100, "only {passed} passed");
}

#[test]
fn what_a_spout_read() {
    let output =
        spout::Output { stream: 0, tuples: words(&["x"]), targets: Vec::new(), ids: Some(text(&["1"]).into()) };
    let chunk = spout::Chunk { partition: "p".to_owned(), position: None, outputs: vec![output], rejects: Vec::new() };
    let reading = Reading {
        outlets: Outlets { streams: &streams(), subscribers: &subscribers() },
        partitions: &BTreeSet::from(["p".to_owned()]),
        hears_acks: true,
    };
    let breaches: &[Breach<spout::Chunk>] = &[
        ("partition \"q\", which `open` did not return", |it| it.partition = "q".to_owned()),
        ("bytes in a position are over the limit", |it| it.position = Some(vec![0; 1 << 20])),
        ("rows in one call are over the limit", |it| it.outputs[0].tuples.rows = u32::MAX),
        ("it has no ids", |it| it.outputs[0].ids = None),
        ("ids: malformed column", |it| it.outputs[0].ids = Some(text(&[]).into())),
        ("bytes in an id are over the limit", |it| it.outputs[0].ids = Some(text(&[&"x".repeat(2000)]).into())),
    ];
    let check = |chunk| polled(&reading, spout::Polled { chunks: vec![chunk], resume: spout::Resume::Now });
    assert_refused(&chunk, check, breaches);
    assert!(partitions(vec!["p".to_owned(); 2]).is_err());
}

#[test]
fn an_aggregators_results() {
    let mut description = Description { streams: streams(), ..Description::new(Kind::Aggregator) };
    let good = aggregator::Results { rows: words(&["x", "y"]), groups: vec![0, 2] };
    let breaches: &[Breach<aggregator::Results>] = &[
        ("2 rows but 1 groups", |it| it.groups = vec![0]),
        ("groups are out of order", |it| it.groups = vec![2, 0]),
        ("group 3 is out of range", |it| it.groups[1] = 3),
        ("without the feature `many-rows`", |it| it.groups[1] = 0),
    ];
    assert_refused(&good, |returned| results(&description, 3, returned), breaches);
    description.features.many_rows = true;
    assert!(results(&description, 3, aggregator::Results { groups: vec![1, 1], ..good }).is_ok());
    assert!(accumulators(3, text(&["x"]).into()).is_err());
}

#[test]
fn descriptions() {
    let fields = vec![types::Field { name: "word".to_owned(), type_: "text".to_owned(), nullable: false }];
    let (name, type_) = ("total".to_owned(), "int".to_owned());
    let good = catalog::Description {
        reads: Some(fields.clone()),
        key: Some(vec![0]),
        streams: vec![catalog::StreamSchema { name: "default".to_owned(), fields, direct: false }],
        states: vec![catalog::StateSchema { name, type_, sub_key: None, version: 1, expiry_ms: None }],
        lookups: Vec::new(),
        features: vec!["timers".to_owned()],
    };
    let breaches: &[Breach<catalog::Description>] = &[
        ("the stream `default` twice", |it| it.streams.extend_from_within(..)),
        ("field `word`: it has the type `decimal`", |it| it.streams[0].fields[0].type_ = "decimal".to_owned()),
        (r"the field name `\u{1b}[2J` must", |it| it.streams[0].fields[0].name = "\x1b[2J".to_owned()),
        ("`key`: field 0 is out of range", |it| it.reads = None),
        ("`key`: it has a field twice", |it| it.key = Some(vec![0, 0])),
        ("cannot have a `/`", |it| it.states[0].name = "other/total".to_owned()),
        ("the feature `teleports`", |it| it.features.push("teleports".to_owned())),
        ("`many-rows` is only for aggregators", |it| it.features.push("many-rows".to_owned())),
    ];
    assert_refused(&good, |described| description(Kind::Bolt, described), breaches);
    assert!(description(Kind::Sink, catalog::Description { features: Vec::new(), ..good }).is_err());
    assert!(entries(vec![catalog::Entry { name: "mine".to_owned(), kind: "faucet".to_owned() }]).is_err());
}
