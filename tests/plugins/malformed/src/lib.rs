//! A spout and a bolt on the bare WIT. Each gives one sound row, spoilt as config `flaw` says.

use std::sync::OnceLock;

use arashi::plugin::types::{Batch, Column, Error, ErrorKind, Field, RowError, Task};
use exports::arashi::plugin::{bolt, catalog, spout};

wit_bindgen::generate!({
    path: "../../../wit",
    inline: "package arashi:tests; world malformed {
        export arashi:plugin/catalog@1.0.0;
        export arashi:plugin/spout@1.0.0;
        export arashi:plugin/bolt@1.0.0;
    }",
    world: "arashi:tests/malformed",
    generate_all,
});

export!(Malformed);

struct Malformed;

static FLAW: OnceLock<String> = OnceLock::new();

fn flaw_in(config: &str) -> String {
    let config: serde_json::Value = serde_json::from_str(config).expect("config is JSON");
    config["flaw"].as_str().expect("config has a flaw").to_owned()
}

fn flaw() -> &'static str {
    FLAW.get().expect("the task is open")
}

fn field(name: &str, type_: &str) -> Field {
    Field { name: name.into(), type_: type_.into(), nullable: false }
}

fn fixed_width(data: &[u8]) -> Column {
    Column { validity: Vec::new(), offsets: Vec::new(), data: data.to_vec() }
}

fn variable_width(data: &[u8]) -> Column {
    Column { offsets: vec![0, data.len() as u32], ..fixed_width(data) }
}

fn batch() -> Batch {
    let columns =
        vec![variable_width(b"ok"), fixed_width(&7i64.to_le_bytes()), fixed_width(&[1]), variable_width(b"[]")];
    let mut batch = Batch { rows: 1, columns };
    let [word, number, flag, document] = &mut batch.columns[..] else { unreachable!() };
    match flaw() {
        "offset-past-the-data" => word.offsets = vec![0, 1 << 30],
        "falling-offsets" => word.offsets = vec![2, 0],
        "too-few-offsets" => word.offsets = vec![0],
        "text-that-is-not-utf-8" => word.data = vec![0xFF, 0xFE],
        "null-in-a-required-field" => word.validity = vec![0],
        "short-number" => number.data.truncate(5),
        "bool-of-two" => flag.data = vec![2],
        "json-that-does-not-parse" => document.data = b"[{".to_vec(),
        "missing-column" => batch.columns.truncate(3),
        "extra-column" => batch.columns.push(fixed_width(&[0])),
        "huge-row-count" => batch.rows = u32::MAX,
        _ => {}
    }
    batch
}

impl catalog::Guest for Malformed {
    fn entries() -> Vec<catalog::Entry> {
        // It has no sink, whatever it says here.
        ["spout", "bolt", "sink"].map(|kind| catalog::Entry { name: kind.into(), kind: kind.into() }).into()
    }

    fn describe(_name: String, config: String) -> Result<catalog::Description, String> {
        let mut fields =
            vec![field("word", "text"), field("number", "int"), field("flag", "bool"), field("document", "json")];
        let (mut key, mut features) = (None, Vec::new());
        match flaw_in(&config).as_str() {
            "unknown-type" => fields.push(field("spin", "quaternion")),
            "repeated-field" => fields.push(field("word", "text")),
            "unknown-feature" => features.push("telepathy".into()),
            "key-that-is-not-read" => key = Some(vec![9]),
            "endless-description" => loop {
                std::hint::spin_loop();
            },
            _ => {}
        }
        let streams = vec![catalog::StreamSchema { name: "default".into(), fields, direct: false }];
        Ok(catalog::Description { reads: None, key, streams, states: Vec::new(), lookups: Vec::new(), features })
    }
}

impl spout::Guest for Malformed {
    fn open(_name: String, task: Task, _positions: Vec<spout::Position>) -> Result<Vec<String>, Error> {
        FLAW.get_or_init(|| flaw_in(&task.config));
        Ok(vec!["only".into()])
    }

    fn next(_max_rows: u32) -> Result<spout::Polled, Error> {
        let outputs = vec![spout::Output { stream: 0, tuples: batch(), targets: Vec::new(), ids: None }];
        let chunk = spout::Chunk { partition: "only".into(), position: None, outputs, rejects: Vec::new() };
        Ok(spout::Polled { chunks: vec![chunk], resume: spout::Resume::Never })
    }

    fn settle(_verdicts: Vec<spout::Verdict>) -> Result<(), Error> {
        Ok(())
    }
}

impl bolt::Guest for Malformed {
    fn open(_name: String, task: Task) -> Result<(), Error> {
        FLAW.get_or_init(|| flaw_in(&task.config));
        Ok(())
    }

    fn execute(call: bolt::Call) -> Result<bolt::Effects, Error> {
        let mut effects = bolt::Effects {
            consumed: 1,
            failures: Vec::new(),
            outputs: Vec::new(),
            values: Vec::new(),
            maps: Vec::new(),
            timers: Vec::new(),
            holds: Vec::new(),
            again: false,
        };
        let bolt::Event::Tuples(tuples) = call.event else { return Ok(effects) };
        let mut output =
            bolt::Output { stream: 0, tuples: batch(), parents: vec![0], anchors: Vec::new(), targets: Vec::new() };
        let error = Error { kind: ErrorKind::Invalid, message: "no such row".into() };
        let timer = bolt::Timer { clock: bolt::Clock::Processing, at: 0, tag: 0 };
        match flaw() {
            "unknown-stream" => output.stream = 9,
            "unknown-parent" => output.parents = vec![9],
            "missing-parent" => output.parents.clear(),
            "anchors-of-an-unknown-row" => output.anchors.push(bolt::Anchors { row: 9, tuples: Vec::new() }),
            "target-on-a-plain-stream" => output.targets = vec![9],
            "nothing-consumed" => effects.consumed = 0,
            "too-much-consumed" => effects.consumed = 9,
            "failure-of-an-unknown-row" => effects.failures.push(RowError { row: 9, error }),
            "undeclared-state" => {
                effects.values.push(bolt::ValueWrites { state: 9, keys: vec![0], values: fixed_width(&[0; 8]) });
            }
            "undeclared-timer" => effects.timers.push(bolt::TimerWrite { key: 0, timer, set: true }),
            "undeclared-hold" => {
                effects.holds.push(bolt::HoldChange { tuple: tuples.first_id, action: bolt::HoldAction::Hold });
            }
            _ => {}
        }
        effects.outputs.push(output);
        Ok(effects)
    }
}
