//! Plugin spouts: their partitions, positions, callbacks and traps.

use arashi_tests::*;

/// `config` is that of the spout. The bolt fails the lines that `aliases` names.
fn numbers(dir: &Scratch, guarantee: &str, config: &str, aliases: &str) -> Invocation {
    dir.run(&format!(
        r#"
name: numbers
guarantee: {guarantee}
plugins: {{ probes: "${{fixtures}}/probes" }}
spouts:
  numbers: {{ use: probes/numbers, parallelism: "${{tasks:-1}}", config: {{ {config} }} }}
bolts:
  check: {{ use: probes/stumble, config: {{ aliases: {{ {aliases} }} }}, inputs: [{{ from: numbers }}] }}
  out: {{ use: stdout, config: {{ format: lines }}, inputs: [{{ from: check, fields: [line] }}] }}
"#
    ))
}

#[test]
fn a_spout_hears_one_ack_or_one_fail_for_each_tuple() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let dir = Scratch::new();
        let aliases = r#""3": invalid, "4": retry, "7": retry 1"#;
        let run = numbers(&dir, guarantee, "count: 20, partitions: 2, listens: true", aliases).set("tasks", 2);
        let ended = run.output().exits(3);

        let acked = (0..20).filter(|number| ![3, 4].contains(number));
        let acks = acked.clone().map(|number| format!("{number} in {}", number % 2));
        assert_same_items(ended.logged("heard: ack of "), acks, guarantee);
        assert_same_items(ended.stdout.lines(), lines(acked).lines(), guarantee);

        let fails = sorted(ended.logged("heard: fail of "));
        assert_eq!(fails.len(), 2, "{ended}");
        assert!(fails[0].starts_with("3 in 1: ") && fails[0].contains("stumbled on 3"), "{fails:?}");
        assert!(fails[1].starts_with("4 in 0: ") && fails[1].contains("stumbled on 4"), "{fails:?}");
    }
}

#[test]
fn a_spout_that_traps_is_reopened_where_its_last_call_ended() {
    for guarantee in GUARANTEES {
        let ended = numbers(&Scratch::new(), guarantee, "count: 105, panic-in-call: 3", "").output().succeeds();
        assert_eq!(ended.stdout, lines(0..105), "{guarantee}");
        // Each instance gives 20, and the fifth reaches the end before it would trap.
        assert_eq!(ended.summary().count("numbers", "restarts"), 4, "{guarantee}");
    }
}

#[test]
fn a_spout_that_always_traps_halts_the_topology() {
    let ended = numbers(&Scratch::new(), "exactly-once", "count: 100, panic-at: 42", "").output().exits(1);
    let summary = ended.summary();
    assert_eq!(summary["outcome"], "halted");
    let reason = summary["reason"].as_str().unwrap();
    assert!(["numbers", "cannot give 42", "numbers.rs:"].iter().all(|text| reason.contains(text)), "{reason}");
}

#[test]
fn positions_follow_their_partitions_through_a_rescale() {
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        for (round, tasks) in (0..).zip([1, 3, 6, 2]) {
            let (start, end) = (round * 101, round * 101 + 101);
            let run = numbers(&dir, guarantee, &format!("count: {end}, partitions: 4"), "");
            let ended = run.set("tasks", tasks).durable().output().succeeds();
            assert_same_items(ended.stdout.lines(), lines(start..end).lines(), guarantee);
        }
    }
}
