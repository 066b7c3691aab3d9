//! A full quota pauses or refuses its tenant alone, and says which it is. Raising it loses nothing.

use arashi_tests::*;

use super::{
    neighbours::Neighbours,
    stream::{NAME, Stream},
};

const GREEDY: &str = r#"
name: greedy
plugins: { hostile: "${fixtures}/hostile" }
spouts:
  lines: { use: file, config: { path: input.txt } }
bolts:
  offend: { use: hostile/offend, config: { how: "${how}" }, inputs: [{ from: lines }] }
  out: { use: file, config: { path: output.txt, format: lines }, inputs: [{ from: offend }] }
"#;

const MEMORY: &str = "memory quota";
const STORED_BYTES: &str = "stored-bytes quota";
const CPU: &str = "CPU quota";

fn neighbours() -> Neighbours {
    Neighbours::on(Server::start(), 128)
}

fn wait_for_pause(neighbours: &Neighbours, topology: &str, quota: &str) {
    neighbours.rogue.wait_for_status(topology, &format!("a wait for the {quota}"), |status| {
        assert_eq!(status["status"], "active", "{}", status.0);
        status.waiting().contains(quota)
    });
    neighbours.assert_unharmed(&format!("a full {quota}"));
}

#[test]
fn a_quota_that_is_lowered_pauses_a_stream_until_it_is_raised() {
    let neighbours = neighbours();
    let stream = Stream::start(&neighbours.rogue);
    for (flag, low, high, quota) in [
        ("--memory", "1MiB", "128MiB", MEMORY),
        ("--storage", "1KiB", "1GiB", STORED_BYTES),
        ("--cpu", "0.01", "unlimited", CPU),
    ] {
        neighbours.set_quota(flag, low);
        wait_for_pause(&neighbours, NAME, quota);
        neighbours.set_quota(flag, high);
        stream.client.wait_for_status(NAME, "the wait to end", |status| !status.waiting().contains(quota));
        stream.wait_for_more();
    }
    stream.end_and_check();
    neighbours.end();
}

/// The plugin needs more than `low` to get through its input.
fn assert_resumes(how: &str, rows: usize, [flag, low, high]: [&str; 3], quota: &str) {
    let neighbours = neighbours();
    let rogue = &neighbours.rogue;
    neighbours.set_quota(flag, low);
    rogue.write("input.txt", lines(0..rows));
    rogue.deploy(GREEDY).set("how", how).output().succeeds();
    wait_for_pause(&neighbours, "greedy", quota);
    let output = || rogue.dir().read("rogue/output.txt");
    assert!(output().lines().count() < rows, "it got through its input on a full {quota}");

    neighbours.set_quota(flag, high);
    assert_eq!(rogue.wait_until_it_is("greedy", "finished").count("offend", "dead_letters"), 0);
    assert_eq!(output(), lines(0..rows));
    neighbours.end();
}

#[test]
fn a_plugin_that_outgrows_the_memory_quota_waits_for_more() {
    assert_resumes("need-memory", 5, ["--memory", "32MiB", "128MiB"], MEMORY);
}

#[test]
fn state_that_outgrows_the_stored_bytes_quota_waits_for_more() {
    assert_resumes("flood-state", 200, ["--storage", "16MiB", "1GiB"], STORED_BYTES);
}

#[test]
fn a_change_past_the_task_or_topology_quota_is_refused_and_the_stream_goes_on() {
    let neighbours = neighbours();
    let rogue = &neighbours.rogue;
    let stream = Stream::start(rogue);
    rogue.write("input.txt", "");
    let tasks = neighbours.usage("tasks").to_string();
    for (flag, full, command, quota) in [
        ("--tasks", tasks.as_str(), rogue.arashi(["rebalance", NAME, "count=3"]), "tasks quota"),
        ("--topologies", "1", rogue.deploy(GREEDY).set("how", "need-memory"), "topologies quota"),
    ] {
        neighbours.set_quota(flag, full);
        let revision = stream.status()["revision"].clone();
        command.output().exits(1).says(&[quota]);
        assert_eq!((&stream.status()["revision"], neighbours.usage("topologies")), (&revision, json!(1)));
        stream.wait_for_more();

        neighbours.set_quota(flag, "100");
        command.output().succeeds();
    }
    stream.end_and_check();
    neighbours.end();
}
