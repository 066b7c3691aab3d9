//! Plugins that panic, spin, grow, recurse, forget, flood and leak.

use std::{fs, thread};

use arashi_tests::*;

fn misbehave(dir: &Scratch, guarantee: &str, action: &str) -> Invocation {
    dir.run_file(topology("faulty")).set("guarantee", guarantee).set("action", action).dead_letters()
}

fn boom_on_line(number: usize) -> String {
    lines(1..number) + "boom\n" + &lines(number + 1..=1000)
}

/// Every other line comes out once, and `boom` is given up on for a reason that has each of `texts`.
#[track_caller]
fn assert_boom_alone_is_lost(guarantee: &str, action: &str, texts: &[&str]) {
    // Batches start small. A spinner comes early, because each halving costs it a whole call time.
    let number = if action == "spin" { 3 } else { 700 };
    let (dir, input) = (Scratch::new(), boom_on_line(number));
    let ended = misbehave(&dir, guarantee, action).feed(&input).exits(3);
    let expected = Vec::from_iter(input.lines().filter(|line| *line != "boom"));
    assert!(ended.rows().texts("line") == expected, "{guarantee}: lines were lost, repeated or reordered{ended}");

    let given_up = ended.summary().counts("risky", ["dead_letters", "dropped"]);
    let letters = dir.dead_letters();
    if guarantee == "best-effort" {
        assert_eq!((given_up, letters.len()), ([0, 1], 0));
        ended.says(texts);
        return;
    }
    assert_eq!((given_up, letters.len()), ([1, 0], 1), "{guarantee}");
    let letter = &letters[0];
    assert_eq!(letter["values"], json!({"line": "boom"}), "{guarantee}");
    assert_eq!([&letter["component"], &letter["origin"]["place"]], ["risky", &format!("line {number}")], "{guarantee}");
    assert_eq!(letter["attempts"], 3, "{guarantee}");
    assert!(texts.iter().all(|text| letter["reason"].as_str().unwrap().contains(text)), "{guarantee}: {letter}");
}

/// Side by side, since most of their time is spent waiting.
fn under_each(guarantees: &[&str], check: impl Fn(&str) + Sync) {
    thread::scope(|scope| {
        for guarantee in guarantees {
            scope.spawn(|| check(guarantee));
        }
    });
}

#[test]
fn a_panic_costs_only_its_tuple_and_is_reported_with_its_source_line() {
    let source = fs::read_to_string(repository("plugins/faulty/src/lib.rs")).unwrap();
    let line = source.lines().position(|line| line.contains("panic!(")).unwrap() + 1;
    let place = format!("src/lib.rs:{line}:");
    under_each(&GUARANTEES, |guarantee| assert_boom_alone_is_lost(guarantee, "panic", &["panicked", &place]));
}

#[test]
fn an_endless_loop_costs_only_its_tuple() {
    under_each(&GUARANTEES, |guarantee| assert_boom_alone_is_lost(guarantee, "spin", &["call time of 500ms"]));
}

#[test]
fn endless_allocation_costs_only_its_tuple() {
    under_each(&GUARANTEES, |guarantee| assert_boom_alone_is_lost(guarantee, "grow", &["memory", "32 MiB"]));
}

#[test]
fn endless_recursion_costs_only_its_tuple() {
    under_each(&GUARANTEES, |guarantee| assert_boom_alone_is_lost(guarantee, "recurse", &["stack overflow"]));
}

#[test]
fn a_tuple_that_always_fails_is_given_up_on_alone() {
    under_each(&GUARANTEES, |guarantee| assert_boom_alone_is_lost(guarantee, "fail", &["boom"]));
}

#[test]
fn a_forgotten_tuple_times_out_alone() {
    under_each(&GUARANTEES[..2], |guarantee| assert_boom_alone_is_lost(guarantee, "forget", &["timeout", "2s"]));
    let ended = misbehave(&Scratch::new(), "exactly-once", "forget").output().exits(2);
    assert!((ended.stdout + &ended.stderr).contains("hold"));
}

#[test]
fn a_flood_of_logs_or_a_leak_costs_no_tuple() {
    for action in ["flood", "leak"] {
        for guarantee in GUARANTEES {
            let ended = misbehave(&Scratch::new(), guarantee, action).feed(boom_on_line(700)).succeeds();
            assert_eq!(lines(ended.rows().texts("line")), boom_on_line(700), "{action}, {guarantee}");
            assert_eq!(ended.summary().count("risky", "log_lines_left_out") > 0, action == "flood", "{guarantee}");
        }
    }
}

#[test]
fn a_leaking_bolt_is_replaced_and_keeps_its_state() {
    let yaml = r#"
name: leak
guarantee: ${guarantee}
max-attempts: 1
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  leaky: { use: probes/stumble, limits: { memory: 16MiB }, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: leaky }] }
"#;
    for guarantee in GUARANTEES {
        let ended = Scratch::new().run(yaml).set("guarantee", guarantee).feed("leak\n".repeat(5000)).succeeds();
        assert!(ended.rows().ints("total").into_iter().eq(1..=5000), "{guarantee}{ended}");
        let summary = ended.summary();
        // 5,000 times 64 KiB is 19.5 times the limit.
        assert!(summary.count("leaky", "restarts") >= 19, "{summary:?}");
        assert!(summary.component("leaky")["last_restart_reason"].as_str().unwrap().contains("16 MiB"), "{summary:?}");
    }
}

#[test]
fn a_hundred_poisonous_tuples_take_no_neighbour_with_them() {
    let yaml = r#"
name: poison
guarantee: ${guarantee}
max-attempts: 2
plugins: { faulty: "${plugins}/faulty" }
spouts:
  lines: { use: stdin }
bolts:
  panic: { use: faulty/misbehave, parallelism: 3, config: { when: panic, action: panic }, inputs: [{ from: lines }] }
  recurse: { use: faulty/misbehave, parallelism: 3, config: { when: recurse, action: recurse }, inputs: [{ from: panic }] }
  grow:
    use: faulty/misbehave
    parallelism: 3
    limits: { memory: 4MiB }
    config: { when: grow, action: grow }
    inputs: [{ from: recurse }]
  out: { use: stdout, config: { format: lines }, inputs: [{ from: grow }] }
"#;
    let poison = |number: usize| (number % 100 == 50).then(|| ["panic", "recurse", "grow"][number / 100 % 3]);
    let input = lines((0..10_000).map(|number| poison(number).map_or(number.to_string(), String::from)));
    under_each(&GUARANTEES[1..], |guarantee| {
        let dir = Scratch::new();
        let ended = dir.run(yaml).set("guarantee", guarantee).dead_letters().feed(&input).exits(3);
        let sound = lines((0..10_000).filter(|number| poison(*number).is_none()));
        assert_same_items(ended.stdout.lines(), sound.lines(), guarantee);

        let letters = dir.dead_letters();
        let blamed = letters.iter().map(|letter| format!("{} at {}", letter["origin"]["place"], letter["component"]));
        let expected =
            (0..10_000).filter_map(|number| Some(format!("\"line {}\" at {:?}", number + 1, poison(number)?)));
        assert_same_items(blamed, expected, guarantee);
        assert_eq!(letters.ints("attempts"), [2; 100], "{guarantee}");
    });
}

fn spinners() -> usize {
    thread::available_parallelism().unwrap().get() + 2
}

const SPINNERS: &str = r#"
name: spinners
guarantee: at-least-once
max-attempts: 1
plugins: { faulty: "${plugins}/faulty", probes: "${fixtures}/probes" }
spouts:
  booms: { use: fixed-batch, config: { fields: { line: text }, rows: [[boom]] } }
  lines: { use: stdin }
bolts:
  spinners:
    use: faulty/misbehave
    parallelism: ${spinners}
    limits: { call-time: "${call-time}" }
    config: { when: boom, action: spin }
    inputs: [{ from: booms, grouping: all }]
  starter:
    use: probes/dawdle
    limits: { call-time: "${call-time}" }
    config:
      open-micros: ${open-micros:-0}
    inputs: [{ from: booms }]
  healthy: { use: probes/dawdle, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: healthy }] }
"#;

const AN_HOUR_IN_MICROS: u64 = 3_600_000_000;

#[test]
fn more_spinners_than_cores_stall_neither_status_nor_a_healthy_branch_nor_a_stop() {
    let dir = Scratch::new();
    let command = dir.run(SPINNERS).set("spinners", spinners()).set("call-time", "10m");
    let run = command.args(["--grace", "100ms"]).listen().spawn();
    run.wait_for_count("booms", "emitted", 1);
    for sent in 1..=3 {
        run.send("fine\n");
        run.wait_for_rows(sent);
    }
    assert_eq!(run.wait_for_count("healthy", "executed", 3).count("spinners", "executed"), 0);
    assert_eq!(run.stop(Signal::TERM).exits(1).summary()["outcome"], "aborted");
}

#[test]
fn a_bolt_that_spins_as_it_opens_stalls_neither_status_nor_a_stop() {
    let dir = Scratch::new();
    let command = dir.run(SPINNERS).set("spinners", 1).set("call-time", "10m").set("open-micros", AN_HOUR_IN_MICROS);
    let run = command.args(["--grace", "100ms"]).listen().spawn();
    assert_eq!(run.status().count("starter", "executed"), 0);
    assert_eq!(run.stop(Signal::TERM).exits(1).summary()["outcome"], "aborted");
}

#[test]
fn each_spinner_is_stopped_at_its_deadline() {
    let dir = Scratch::new();
    dir.run(SPINNERS).set("spinners", spinners()).set("call-time", "50ms").dead_letters().output().exits(3);
    let letters = dir.dead_letters();
    assert_eq!(sorted(letters.ints("task")), Vec::from_iter(0..spinners() as i64));
    assert!(letters.texts("reason").iter().all(|reason| reason.contains("call time of 50ms")), "{letters:?}");
}

#[test]
fn a_bolt_that_spins_as_it_opens_halts_the_topology_at_its_deadline() {
    let dir = Scratch::new();
    let run = dir.run(SPINNERS).set("spinners", 1).set("call-time", "50ms").set("open-micros", AN_HOUR_IN_MICROS);
    let summary = run.output().exits(1).summary();
    let reason = summary["reason"].as_str().unwrap();
    assert!(reason.contains("starter") && reason.contains("call time of 50ms"), "{reason}");
}
