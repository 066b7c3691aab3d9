//! What becomes of stored data when the graph changes.

use arashi_tests::{Client, Scratch, Server};

use super::{DIGITS, deploy, expect_output, wait_for_count};

fn counted_to_100(server: &Server) -> Client {
    let client = server.tenant("a", &[]);
    deploy(&client, DIGITS, 100).output().succeeds();
    wait_for_count(&client, 100);
    client
}

#[test]
fn state_follows_names_and_not_the_shape_of_the_graph() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    let topology = |spouts: &str, bolts: &str| {
        let head = r#"{ name: tallies, plugins: { probes: "${fixtures}/probes" }, queries: { totals: { steps: [
            { state-scan: { state: few/total, as: few } }, { state-scan: { state: many/total, as: many } },
            { project: [few, many] } ] } }"#;
        format!("{head}, spouts: {{ {spouts} }}, bolts: {{ {bolts} }} }}")
    };
    let spout =
        |name, count| format!("{name}: {{ use: probes/numbers, config: {{ count: {count}, stays-open: true }} }}");
    let tally = |name, from| format!("{name}: {{ use: probes/tally, inputs: [{{ from: {from}, grouping: global }}] }}");
    let first =
        topology(&[spout("x", 3), spout("y", 50)].join(","), &[tally("few", "x"), tally("many", "y")].join(","));
    client.deploy(&first).output().succeeds();
    client.wait_for_answer("totals", "", "[[3,50]]");

    let front = "front: { use: probes/dawdle, inputs: [{ from: z }, { from: x }] }".to_owned();
    let spouts = [spout("z", 1), spout("y", 60), spout("x", 3)].join(",");
    let second = topology(&spouts, &[front, tally("many", "y"), tally("few", "front")].join(","));
    client.deploy(&second).output().succeeds();
    client.wait_for_answer("totals", "", "[[4,60]]");

    let renamed = second.replace("many", "lots").replace("count: 60", "count: 70");
    client.deploy(&renamed).output().exits(2).says(&["`many/total` would be orphaned", "--rename", "--drop"]);
    let status = client.status("tallies");
    assert!(status["status"] == "active" && status["revision"] == 2, "{status:?}");
    client.wait_for_answer("totals", "", "[[4,60]]");

    client.deploy(&renamed).args(["--rename", "many/total=lots/total"]).output().succeeds();
    client.wait_for_answer("totals", "", "[[4,70]]");
    client.arashi(["rollback", "tallies"]).output().exits(2).says(&["`lots/total` would be orphaned"]);
    client.ok(["rollback", "tallies", "--rename", "lots=many"]);
    client.wait_for_answer("totals", "", "[[4,70]]");
}

#[test]
fn a_spouts_positions_go_with_it_when_it_is_renamed() {
    let server = Server::start();
    let client = counted_to_100(&server);
    let renamed = DIGITS.replace("  numbers:", "  source:").replace("from: numbers", "from: source");
    for flags in [&["--dry-run"][..], &[]] {
        deploy(&client, &renamed, 200).args(flags).output().exits(2).says(&["read positions of `numbers`"]);
    }
    deploy(&client, &renamed, 200).args(["--rename", "numbers=sauce"]).output().exits(2).says(&["`sauce`"]);
    deploy(&client, &renamed, 200)
        .args(["--drop", "numbres"])
        .output()
        .exits(2)
        .says(&["nothing is stored under `numbres`"]);
    deploy(&client, &renamed, 200).args(["--rename", "numbers=source"]).output().succeeds();
    wait_for_count(&client, 200);
    expect_output(&client, 200);
}

#[test]
fn a_state_with_another_key_must_be_dropped() {
    let server = Server::start();
    let client = counted_to_100(&server);
    let by_number = DIGITS
        .replace("by: [bucket]", "by: [bucket, release]")
        .replace("counter/count, fields: [args]", "counter/count");
    let by_number = by_number.replace("state-query", "state-scan").replace("words/count", "probes/stumble");
    let by_number = by_number.replace("counter/count, as: count", "counter/total, as: [digit, release, count]");
    let renaming = deploy(&client, &by_number, 110).args(["--rename", "counter/count=counter/total"]);
    renaming.output().exits(2).says(&["`counter/count` is stored as int", "key (text)", "key (text, int)"]);
    wait_for_count(&client, 100);

    deploy(&client, &by_number, 110).args(["--drop", "counter/count"]).output().succeeds();
    client.wait_for_answer("ending-in", "", &format!("[{}]", ["[1]"; 10].join(",")));
    // Dropped data does not come back with its name.
    deploy(&client, DIGITS, 130).args(["--drop", "counter"]).output().succeeds();
    wait_for_count(&client, 20);
}

#[test]
fn an_aggregate_and_a_window_move_with_all_that_they_keep() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    let yaml = r#"
name: means
plugins: { probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: "${count}", stays-open: true } }
bolts:
  bucket: { use: probes/bucket, inputs: [{ from: numbers }] }
pipelines:
  all:
    from: bucket
    steps: [{ group-by: [bucket] }, { persistent-aggregate: { use: average, fields: [number], as: mean, state: kept } }]
  hourly:
    from: bucket
    steps: [{ group-by: [bucket] }, { window: { length: 1000d } }, { aggregate: { use: count, as: count } }]
queries:
  mean: { steps: [{ state-query: { state: kept, fields: [args], as: mean } }, { project: [mean] }] }
"#;
    deploy(&client, yaml, 20).output().succeeds();
    client.wait_for_answer("mean", "3", "[[8.0]]");

    let other_field = deploy(&client, &yaml.replace("use: count, as", "use: count, fields: [number], as"), 20);
    let changes = other_field.args(["--dry-run"]).output().succeeds().stdout;
    assert!(changes.contains("=> count(number) in windows of"), "{changes}");
    let longer = yaml.replace("1000d", "2000d");
    deploy(&client, &longer, 40).output().exits(2).says(&["open windows of `hourly.window`"]);
    let renamed = yaml.replace("kept", "held").replace("hourly", "daily");
    deploy(&client, &renamed, 40).output().exits(2).says(&["state `kept` would be", "timers of `hourly.window`"]);
    let flags = ["--rename", "kept=held", "--rename", "hourly.window=daily.window"];
    deploy(&client, &renamed, 40).args(flags).output().succeeds();
    client.wait_for_answer("mean", "3", "[[18.0]]");
    deploy(&client, &renamed.replace("1000d", "2000d"), 60).args(["--drop", "daily.window"]).output().succeeds();
    client.wait_for_answer("mean", "3", "[[28.0]]");
}

#[test]
fn output_that_is_not_yet_delivered_is_not_left_behind() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    let yaml = r#"
name: shaky
plugins: { probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: 3, stays-open: true } }
bolts:
  sink: { use: probes/shaky-sink, config: { outages: 1000000 }, inputs: [{ from: numbers }] }
"#;
    client.deploy(yaml).output().succeeds();
    client.wait_for_status("shaky", "the outage", |status| status.waiting().contains("the other side is down"));
    let mended = yaml.replace("  sink:", "  drain:").replace("1000000", "0");
    let mended = mended.replace("  numbers:", "  source:").replace("from: numbers", "from: source");
    let upgrade = || client.deploy(&mended).args(["--grace", "100ms", "--rename", "numbers=source"]);
    upgrade().output().exits(2).says(&["tuples in flight of `sink`"]);
    assert_eq!(client.status("shaky")["revision"], 1);

    upgrade().args(["--rename", "sink=drain"]).output().succeeds();
    let status = client.wait_for_status("shaky", "the delivery", |status| status.count("drain", "executed") == 3);
    assert_eq!(status.count("source", "emitted"), 0);
}

#[test]
fn a_sum_is_never_taken_for_a_maximum() {
    let yaml = r#"
name: totals
plugins: { probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: "${count}" } }
bolts:
  bucket: { use: probes/bucket, inputs: [{ from: numbers }] }
pipelines:
  all: { from: bucket, steps: [{ persistent-aggregate: { use: sum, fields: [number], as: n, state: kept } }] }
queries:
  kept: { steps: [{ state-query: { state: kept, as: n } }, { project: [n] }] }
"#;
    let (server, maximum) = (Server::start(), yaml.replace("use: sum", "use: max"));
    let client = server.tenant("a", &[]);
    deploy(&client, yaml, 5).output().succeeds();
    client.wait_for_answer("kept", "", "[[10]]");
    deploy(&client, &maximum, 5).output().exits(2).says(&["state `kept` cannot be used with another"]);

    let scratch = Scratch::new();
    scratch.run(yaml).durable().set("count", 5).output().succeeds();
    scratch.run(&maximum).durable().set("count", 5).output().exits(1).says(&["`kept` was filled by another aggregate"]);
}
