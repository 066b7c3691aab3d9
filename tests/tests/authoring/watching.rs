//! `arashi run --watch`, with changes to the topology and to built components. `languages` edits source code.

use std::fs;

use arashi_tests::*;

use crate::edit;

const FILE: &str = "topology.yaml";
const STDIN: &str = "{ use: stdin }";
const SAMPLE: &str = "{ use: file, config: { path: sample.txt } }";

fn counting(spout: &str) -> String {
    format!(
        "
name: counting
plugins:
  words: ${{plugins}}/words
spouts:
  lines: {spout}
bolts:
  split: {{ use: words/split, inputs: [{{ from: lines }}] }}
  count: {{ use: words/count, parallelism: 1, inputs: [{{ from: split, grouping: fields, by: [word] }}] }}
  out: {{ use: stdout, inputs: [{{ from: count }}] }}
queries:
  seen:
    steps: [{{ state-query: {{ state: count/count, fields: [args], as: n }} }}, {{ project: [n] }}]
"
    )
}

fn watch(dir: &Scratch, yaml: &str) -> Invocation {
    dir.run(yaml).args(["--watch"])
}

#[track_caller]
fn wait_for_nth(run: &Running, n: usize, text: &str) {
    run.wait_until(&format!("{text:?} to be said {n} times"), || run.stderr().matches(text).count() >= n);
}

/// Sends one more `rain`, which must be the `n`th.
#[track_caller]
fn expect_count(run: &Running, n: usize) {
    run.send("rain\n");
    assert_eq!(run.wait_for_rows(n).ints("count"), Vec::from_iter(1..=n as i64));
}

#[test]
fn state_stdin_and_the_port_outlast_upgrades_under_load() {
    for is_durable in [false, true] {
        let dir = Scratch::new();
        let invocation = watch(&dir, &counting(STDIN)).listen();
        let run = if is_durable { invocation.durable() } else { invocation }.spawn();
        let mut sent = 0;
        for tasks in 1..4 {
            run.wait_for_log("watching for changes");
            // Half a line is under way through every switch.
            run.send("ra");
            edit(&dir, FILE, &format!("parallelism: {tasks}"), &format!("parallelism: {}", tasks + 1));
            run.wait_until("the upgrade", || {
                run.send("in\nra");
                sent += 1;
                run.stderr().matches("upgraded counting").count() == tasks
            });
            run.send("in\n");
            sent += 1;
        }
        assert_eq!(run.wait_for_rows(sent).ints("count"), Vec::from_iter(1..=sent as i64));
        assert_eq!(run.get("/drpc/seen/rain").json(), json!([[sent]]));
        let summary = run.stop(Signal::INT).succeeds().summary();
        assert_eq!(summary.counts("count", ["tasks", "executed"]), [4, sent as u64]);
    }
}

#[test]
fn a_change_that_cannot_be_taken_is_explained_and_the_old_version_goes_on() {
    let dir = Scratch::new();
    let run = watch(&dir, &counting(STDIN)).spawn();
    expect_count(&run, 1);
    let whole = dir.read(FILE);
    let renamed =
        whole.replace("  count:", "  tally:").replace("from: count", "from: tally").replace("count/", "tally/");
    let unwritable = "{ use: file, config: { path: topology.yaml/out }, ";
    let faults = [
        (whole.replace("words/split", "words/spilt"), "spilt"),
        (whole.replace("bolts:", "bolts: ["), "topology.yaml:"),
        (renamed, "the state `count/count` would be orphaned; to keep the data, give it its name back. To begin"),
        (whole.replace("name: counting", "name: other"), "state is kept under the name `counting`"),
        (whole.replace(STDIN, "{ use: stdin, config: { format: jsonl, fields: { line: text } } }"), "another format"),
        // This one is found only after the old version has drained.
        (whole.replace("{ use: stdout, ", unwritable), "topology.yaml/out"),
    ];
    for (index, (text, explanation)) in faults.iter().enumerate() {
        let said = run.stderr().len();
        edit(&dir, FILE, &dir.read(FILE), text);
        wait_for_nth(&run, index + 1, "the last good version goes on");
        assert!(run.stderr()[said..].contains(explanation), "no {explanation:?} in {}", &run.stderr()[said..]);
        expect_count(&run, index + 2);
    }
    edit(&dir, FILE, &dir.read(FILE), &whole);
    run.wait_for_log("are as they were");
    edit(&dir, FILE, "parallelism: 1", "parallelism: 2");
    run.wait_for_log("upgraded counting");
    expect_count(&run, faults.len() + 2);
    assert_eq!(run.stop(Signal::TERM).succeeds().summary().count("count", "executed"), faults.len() as u64 + 2);
}

#[test]
fn a_sample_is_read_again_with_empty_state_when_it_or_the_topology_changes() {
    let dir = Scratch::new();
    dir.write("sample.txt", "rain rain\n");
    let run = watch(&dir, &counting(SAMPLE)).listen().spawn();
    wait_for_nth(&run, 1, "to read the input again");
    assert_eq!(run.get("/drpc/seen/rain").json(), json!([[2]]));
    edit(&dir, FILE, "name: counting", "name: renamed");
    wait_for_nth(&run, 2, "to read the input again");
    edit(&dir, "sample.txt", "rain rain", "rain");
    wait_for_nth(&run, 3, "to read the input again");
    assert_eq!(run.get("/drpc/seen/rain").json(), json!([[1]]));
    assert_eq!(run.stop(Signal::INT).succeeds().rows().ints("count"), [1, 2, 1, 2, 1]);
}

#[test]
fn with_a_data_folder_only_new_input_is_read() {
    let dir = Scratch::new();
    dir.write("sample.txt", "rain rain\n");
    let run = watch(&dir, &counting(SAMPLE)).durable().spawn();
    wait_for_nth(&run, 1, "to go on from the data folder");
    edit(&dir, FILE, "parallelism: 1", "parallelism: 2");
    wait_for_nth(&run, 2, "to go on from the data folder");
    dir.append("sample.txt", "rain\n");
    wait_for_nth(&run, 3, "to go on from the data folder");
    assert_eq!(run.stop(Signal::INT).succeeds().rows().ints("count"), [1, 2, 3]);

    dir.append("sample.txt", "rain\n");
    assert_eq!(dir.run_file(FILE).durable().output().succeeds().rows().ints("count"), [4]);
}

#[test]
fn it_waits_for_a_missing_component_and_for_the_fix_of_a_halt() {
    let dir = Scratch::new();
    dir.write("sample.txt", "good\nbad\n");
    let yaml = "
name: fragile
dead-letter-streak: 1
max-attempts: 1
plugins: { faulty: faulty.wasm }
spouts:
  lines: { use: file, config: { path: sample.txt } }
bolts:
  check: { use: faulty/misbehave, config: { when: good, action: fail }, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: check }] }
";
    let run = watch(&dir, yaml).spawn();
    run.wait_for_log("waiting for a fix");
    dir.arashi(["build", "-o", "built.wasm"]).args([repository("plugins/faulty")]).output().succeeds();
    fs::rename(dir.path("built.wasm"), dir.path("faulty.wasm")).unwrap();
    run.wait_for_log("to go on from the last commit");
    edit(&dir, FILE, "when: good", "when: never");
    run.wait_for_log("to read the input again");
    assert_eq!(run.stop(Signal::INT).succeeds().rows().texts("line"), ["good", "bad"]);
}

#[test]
fn the_last_of_a_burst_of_saves_is_what_runs() {
    let dir = Scratch::new();
    let run = watch(&dir, &counting(STDIN)).listen().spawn();
    expect_count(&run, 1);
    let whole = dir.read(FILE);
    for tasks in 2..=60 {
        fs::remove_file(dir.path(FILE)).unwrap();
        dir.write(FILE, whole.replace("parallelism: 1", &format!("parallelism: {tasks}")));
        run.status();
    }
    run.wait_for_count("count", "tasks", 60);
    expect_count(&run, 2);
}

#[test]
fn it_ends_at_its_time_limit_and_refuses_what_it_cannot_watch() {
    let dir = Scratch::new();
    dir.write("sample.txt", "rain\n");
    watch(&dir, &counting(SAMPLE)).args(["--for", "200ms"]).output().succeeds();
    dir.arashi(["run", "absent.yaml", "--watch"]).output().exits(2).says(&["cannot read absent.yaml"]);
    let _pipe = dir.pipe("pipe");
    let run = watch(&dir, &counting("{ use: file, config: { path: pipe } }")).spawn();
    run.wait_for_log("read it as `stdin`");
}
