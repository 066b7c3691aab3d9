//! Tuple trees: when a root is acked, and what a failure replays.

use std::io::Write;

use arashi_tests::*;

/// Gives an ack that should not come its chance: two tuples of the spout `marker` are sent and acked meanwhile.
fn settle(run: &Running) -> Status {
    for _ in 0..2 {
        let acked = run.status().count("marker", "acked");
        run.send("mark\n");
        run.wait_for_count("marker", "acked", acked + 1);
    }
    run.status()
}

#[test]
fn a_tuple_anchored_to_three_spouts_holds_each_root_open() {
    let yaml = r#"
name: three-spouts
guarantee: at-least-once
timeout: 1h
plugins: { probes: "${fixtures}/probes" }
spouts:
  a: { use: file, config: { path: a } }
  b: { use: file, config: { path: b } }
  c: { use: file, config: { path: c } }
  marker: { use: stdin }
bolts:
  two: { use: probes/fan-out, config: { copies: 2 }, inputs: [{ from: a }] }
  four: { use: probes/fan-out, config: { copies: 4 }, inputs: [{ from: b }] }
  one: { use: probes/fan-out, config: { copies: 1 }, inputs: [{ from: c }] }
  collect: { use: probes/collect, config: { size: 3 }, inputs: [{ from: two }, { from: four }, { from: one }] }
  twice: { use: probes/fan-out, config: { copies: 2 }, inputs: [{ from: collect }] }
  out: { use: discard, inputs: [{ from: twice }] }
  marks: { use: discard, inputs: [{ from: marker }] }
"#;
    let dir = Scratch::new();
    let spouts = ["a", "b", "c"];
    let mut pipes = spouts.map(|name| dir.pipe(name));
    let run = dir.run(yaml).listen().spawn();
    // The spout that gets a tuple; then, so far, what the collector has had and each spout's acks.
    let steps = [
        (0, 2, [0, 0, 0]),
        (1, 6, [1, 1, 0]),
        (0, 8, [1, 1, 0]),
        (0, 10, [2, 1, 0]),
        (2, 11, [2, 1, 0]),
        (2, 12, [3, 1, 2]),
    ];
    for (spout, collected, acks) in steps {
        pipes[spout].write_all(b"1\n").unwrap();
        run.wait_for_count("collect", "executed", collected);
        run.wait_for_count("out", "executed", collected / 3 * 2);
        for (spout, acks) in spouts.into_iter().zip(acks) {
            run.wait_for_count(spout, "acked", acks);
        }
        let status = settle(&run);
        assert_eq!(spouts.map(|spout| status.count(spout, "acked")), acks, "with {collected} collected");
    }
    drop(pipes);
    assert_eq!(run.finish().succeeds().summary().count("out", "executed"), 8);
}

#[test]
fn a_diamond_is_acked_only_when_both_of_its_sides_are() {
    let yaml = r#"
name: diamond
guarantee: at-least-once
timeout: 1h
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: file, config: { path: lines } }
  marker: { use: stdin }
bolts:
  left: { use: probes/dawdle, inputs: [{ from: lines }] }
  right: { use: probes/dawdle, inputs: [{ from: lines }] }
  collect: { use: probes/collect, config: { size: 4 }, inputs: [{ from: left }, { from: right }] }
  marks: { use: discard, inputs: [{ from: marker }] }
"#;
    let dir = Scratch::new();
    let mut pipe = dir.pipe("lines");
    let run = dir.run(yaml).listen().spawn();
    for (collected, acks) in [(2, 0), (4, 2)] {
        pipe.write_all(b"1\n").unwrap();
        run.wait_for_count("collect", "executed", collected);
        run.wait_for_count("lines", "acked", acks);
        assert_eq!(settle(&run).count("lines", "acked"), acks);
    }
}

#[test]
fn a_failure_replays_every_root_that_the_tuple_is_anchored_to() {
    let yaml = r#"
name: anchors
guarantee: at-least-once
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  collect: { use: probes/collect, config: { size: 3 }, inputs: [{ from: lines }] }
  check: { use: probes/stumble, config: { aliases: { "3": retry 1 } }, inputs: [{ from: collect }] }
  out: { use: stdout, inputs: [{ from: check }] }
"#;
    let dir = Scratch::new();
    let run = dir.run(yaml).listen().spawn();
    run.send("a\nb\nc\n");
    run.wait_for_count("lines", "acked", 3);
    let ended = run.finish().succeeds();
    assert_eq!(ended.rows().pairs("line", "total"), [("3".into(), 1)]);
    assert_eq!(ended.summary().counts("lines", ["acked", "replayed"]), [3, 3]);
    assert_eq!(ended.summary().count("collect", "executed"), 6);
}

const FAN: &str = r#"
name: fan
guarantee: at-least-once
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  fan:
    use: probes/fan-out
    config:
      copies: 3
      unanchored: ${unanchored}
    inputs: [{ from: lines }]
  check: { use: probes/stumble, config: { aliases: { "1": "${order}" } }, inputs: [{ from: fan }] }
  out: { use: stdout, inputs: [{ from: check }] }
"#;

#[test]
fn a_failed_child_replays_its_whole_tree() {
    let ended = Scratch::new().run(FAN).set("unanchored", false).set("order", "retry 1").feed("go\n").succeeds();
    assert_eq!(sorted(ended.rows().texts("line")), ["0", "0", "1", "2", "2"]);
    assert_eq!(ended.summary().counts("lines", ["acked", "replayed"]), [1, 1]);
}

#[test]
fn a_dead_letter_does_not_replay_its_siblings() {
    let ended = Scratch::new().run(FAN).set("unanchored", false).set("order", "invalid").feed("go\n").exits(3);
    assert_eq!(ended.rows().texts("line"), ["0", "2"]);
    assert_eq!(ended.summary().count("lines", "replayed"), 0);
}

#[test]
fn the_failure_of_an_unanchored_tuple_replays_no_root() {
    let ended = Scratch::new().run(FAN).set("unanchored", true).set("order", "retry").feed("go\n").exits(3);
    assert_eq!(ended.rows().texts("line"), ["0", "2"]);
    assert_eq!(ended.summary().counts("lines", ["acked", "replayed"]), [1, 0]);
    assert_eq!(ended.summary().count("fan", "executed"), 1);
}

#[test]
fn only_the_failed_root_of_a_batch_is_replayed() {
    let yaml = r#"
name: neighbours
guarantee: at-least-once
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  check: { use: probes/stumble, config: { aliases: { "500": retry 2 } }, inputs: [{ from: lines }] }
  out: { use: stdout, config: { format: lines }, inputs: [{ from: lines }] }
"#;
    let ended = Scratch::new().run(yaml).feed(lines(0..1000)).succeeds();
    assert_same_items(ended.stdout.lines(), lines((0..1000).chain([500, 500])).lines(), "what the spout sent");
    assert_eq!(ended.summary().counts("lines", ["acked", "replayed"]), [1000, 2]);
}
