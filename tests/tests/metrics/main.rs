//! Metrics, as JSON and for Prometheus, and the server's own log.

mod exposition;
mod levels;
mod own_run;
mod profile;
mod stalled_tap;

use arashi_tests::*;

use self::exposition::Exposition;

const KNOWN_FAILURES: &str = r#"
name: known
guarantee: ${guarantee}
plugins: { probes: "${fixtures}/probes", faulty: "${plugins}/faulty" }
spouts:
  lines: { use: file, config: { path: lines.txt } }
bolts:
  check:
    use: faulty/misbehave
    parallelism: 3
    config: { when: boom, action: fail }
    inputs: [{ from: lines, grouping: fields, by: [line] }]
  measure: { use: probes/measure, parallelism: 2, inputs: [{ from: check, grouping: all }] }
  out: { use: discard, inputs: [{ from: check }] }
queries:
  echo: { steps: [{ each: { use: faulty/misbehave, fields: [args], config: { when: boom, action: fail } } }] }
"#;

const SLOW_IN_THE_MIDDLE: &str = r#"
name: slow
guarantee: ${guarantee}
plugins: { probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: 1000000000 } }
bolts:
  before: { use: probes/dawdle, inputs: [{ from: numbers }] }
  culprit: { use: probes/dawdle, config: { micros: 2000 }, inputs: [{ from: before }] }
  after: { use: probes/dawdle, parallelism: 4, inputs: [{ from: culprit, grouping: global }] }
  out: { use: discard, inputs: [{ from: after }] }
"#;

/// Of its 1,000 lines, 4 fail for ever. The others have 5 bytes each.
fn run_with_known_failures(server: &Server, tenant: &str, guarantee: &str) -> Client {
    let client = server.tenant(tenant, &[]);
    let line = |number| if number % 250 == 7 { "boom".to_owned() } else { format!("{number:05}") };
    client.write("lines.txt", lines((0..1000).map(line)));
    client.deploy(KNOWN_FAILURES).set("guarantee", guarantee).output().succeeds();
    client.wait_until_it_is("known", "finished");
    let statuses = ["a", "boom", "b"].map(|args| client.post("/drpc/echo", args).status);
    assert_eq!(statuses, [200, 400, 200]);
    client
}

fn component<'a>(metrics: &'a Value, name: &str) -> &'a Value {
    metrics["components"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
}

#[test]
fn counters_equal_the_true_numbers() {
    let server = Server::start();
    // Acked, replayed, failed, executed by `check`, dead letters and drops.
    for (guarantee, expected) in [
        ("exactly-once", [1000, 0, 12, 1000, 4, 0]),
        ("at-least-once", [1000, 8, 12, 1008, 4, 0]),
        ("best-effort", [0, 0, 4, 1000, 0, 4]),
    ] {
        let client = run_with_known_failures(&server, guarantee, guarantee);
        let counted = [
            ("lines", "acked"),
            ("lines", "replayed"),
            ("check", "failed"),
            ("check", "executed"),
            ("check", "dead_letters"),
            ("check", "dropped"),
        ];
        let metrics = client.get("/v1/topologies/known/metrics?component=check").json();
        let total = |(name, count): (&str, &str)| component(&metrics, name)["totals"][count].as_u64().unwrap();
        assert_eq!(counted.map(total), expected, "{guarantee}");
        let tasks = component(&metrics, "check")["by_task"].as_array().unwrap();
        let failed = sorted(tasks.iter().map(|task| task["totals"]["failed"].as_u64().unwrap()));
        assert_eq!(failed, [0, 0, expected[2]], "one key fails, so one task does");
        let edges = metrics["edges"].as_array().unwrap().iter();
        let edges = Vec::from_iter(edges.map(|it| json!([it["to"], it["grouping"], it["by"], it["tuples"]])));
        assert!(edges.contains(&json!(["check", "fields", ["line"], expected[3]])), "{edges:?}");
        assert!(edges.contains(&json!(["measure", "all", [], 2 * 996])), "{edges:?}");

        let text = Exposition::of(&client);
        let sum = |(name, count): (&str, &str)| {
            let family = if count == "dead_letters" { count.to_owned() } else { format!("tuples_{count}") };
            text.sum(&format!("{family}_total"), &[("component", name)]) as u64
        };
        assert_eq!(counted.map(sum), expected, "{guarantee}");
        assert_eq!(text.sum("tuples_emitted_total", &[("component", "check")]), 996.0);
        assert_eq!(text.sum("execute_duration_seconds_bucket", &[("component", "out"), ("le", "+Inf")]), 996.0);
        assert_eq!(text.sum("complete_duration_seconds_count", &[]) as u64, expected[0]);
        assert_eq!(text.sum("commit_duration_seconds_count", &[]) as u64, client.status("known").commits());
        assert_eq!(["query_duration_seconds_count", "queries_failed_total"].map(|it| text.sum(it, &[])), [3.0, 1.0]);
        assert_eq!(text.sum("plugin_events_total", &[("name", "lines")]), 2.0 * 996.0);
        assert_eq!(text.sum("plugin_level", &[("name", "last_length")]), 2.0 * 5.0);
        let lengths = ["2", "5"].map(|le| text.sum("plugin_values_bucket", &[("name", "length"), ("le", le)]));
        assert_eq!(lengths, [0.0, 2.0 * 996.0]);
        assert!(text.sum("topology_stored_bytes", &[]) > 0.0 && text.sum("commit_age_seconds", &[]) == 0.0);
    }
}

#[test]
fn each_token_sees_only_its_own() {
    let server = Server::start();
    let [first, _] = ["first", "second"].map(|name| run_with_known_failures(&server, name, "exactly-once"));
    assert_eq!(Exposition::of(&first.with_role("read")).values_of("tenant"), ["first"]);
    assert_eq!(Exposition::of(&server).values_of("tenant"), ["default", "first", "second"]);
    assert_eq!(Exposition::of(&server.in_tenant("second")).values_of("tenant"), ["second"]);
    assert!(!first.get("/metrics?topology=other").body.contains("known"));
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_endpoint() {
    let server = Server::start();
    let client = run_with_known_failures(&server, "a", "at-least-once");
    let file = std::fs::File::open(client.write("scraped.txt", server.get("/metrics").body)).unwrap();
    let mut promtool = std::process::Command::new(repository("target/services/promtool/promtool"));
    let checked = promtool.args(["check", "metrics"]).stdin(file).output().expect("run tests/services/fetch promtool");
    assert!(checked.status.success(), "{checked:?}");
}

#[test]
fn the_slow_bolt_is_the_bottleneck_and_those_before_it_are_blocked() {
    let server = Server::start();
    for guarantee in GUARANTEES {
        let client = server.tenant(guarantee, &[]);
        client.deploy(SLOW_IN_THE_MIDDLE).set("guarantee", guarantee).output().succeeds();
        let number = |metrics: &Value, name, path| component(metrics, name).pointer(path).and_then(Value::as_f64);
        let metrics = client.wait_for("back-pressure", || {
            let metrics = client.get("/v1/topologies/slow/metrics").json();
            let is_blocked = |name| number(&metrics, name, "/activity/blocked") > Some(0.5);
            let has_flow = number(&metrics, "out", "/activity/executed") > Some(0.0);
            (has_flow && is_blocked("numbers") && is_blocked("before")).then_some(metrics)
        });
        assert_eq!(metrics["bottleneck"], "culprit", "{metrics}");
        assert!(number(&metrics, "culprit", "/execute_latency/mean") >= Some(0.002));
        assert!(number(&metrics, "culprit", "/totals/cpu_seconds") > number(&metrics, "out", "/totals/cpu_seconds"));
        assert!(number(&metrics, "culprit", "/plugin_bytes") >= Some(65536.0));
        assert_eq!(number(&metrics, "after", "/skew"), Some(4.0));
        assert_eq!(client.get("/v1/overview").json()["topologies"][0]["bottleneck"], "culprit");
        let top = client.ok(["top", "slow", "--component", "after"]);
        assert!(top.contains("\nculprit (bottleneck)") && top.contains("\n   3  "), "{top}");
        assert!(
            client.ok(["top"]).lines().nth(1).is_some_and(|it| it.starts_with("slow ") && it.ends_with(" culprit"))
        );
        client.ok(["kill", "slow"]);
    }
}

#[test]
fn history_outlasts_a_revision() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    client
        .deploy(&SLOW_IN_THE_MIDDLE.replace("1000000000", "500"))
        .set("guarantee", "exactly-once")
        .output()
        .succeeds();
    let first_rate = |query: &str| {
        let history = client.get(&format!("/v1/topologies/slow/history{query}")).json();
        history["points"][0]["executed"].as_f64()
    };
    let rate = client.wait_for("a point", || first_rate("?component=culprit"));
    assert!(rate > 0.0 && first_rate("") > Some(0.0) && first_rate("?component=numbers") == Some(0.0));
    client.ok(["rebalance", "slow", "culprit=2"]);
    assert_eq!(first_rate("?component=culprit"), Some(rate));
}

#[test]
fn the_servers_log_can_be_json() {
    let server = Server::start_with(|serve| serve.args(["--log-format", "json"]));
    server.tenant("a", &[]);
    let stderr = server.stop(Signal::TERM).stderr;
    let events = Vec::from_iter(stderr.lines().map(|line| serde_json::from_str::<Value>(line).expect(line)));
    let created = events.iter().find(|event| event["message"] == "POST /v1/tenants").expect(&stderr);
    assert_eq!((&created["level"], created["status"].is_u64()), (&json!("INFO"), true));
    assert!(events.iter().all(|event| event["timestamp"].is_string()));
}
