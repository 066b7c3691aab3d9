//! `arashi profile`.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use arashi_tests::*;

/// Each call of `brief` is over in much less than a tick, and then it rests.
const BUSY: &str = r#"
name: busy
plugins: { probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: 1000000000, rows-per-call: 1, pause-millis: 8 } }
bolts:
  brief: { use: probes/dawdle, parallelism: 2, config: { micros: 2000 }, inputs: [{ from: numbers, grouping: global }] }
  out: { use: discard, inputs: [{ from: brief }] }
"#;

const HOT: &str = "probes::pace::spin";

const FAULTY: &str = r#"
name: faulty
max-attempts: 100
plugins: { faulty: "${plugins}/faulty" }
spouts:
  lines: { use: stdin }
bolts:
  check:
    use: faulty/misbehave
    concurrency: 2
    limits: { call-time: "${time}" }
    config: { when: boom, action: spin }
    inputs: [{ from: lines }]
"#;

/// Checks the tables that the Firefox Profiler follows, and returns each sample's names, innermost first.
fn stacks(file: &str) -> Vec<Vec<String>> {
    let profile: Value = serde_json::from_str(file).unwrap();
    assert!(profile["meta"]["preprocessedProfileVersion"].is_u64() && profile["meta"]["symbolicated"] == true);
    assert_eq!(profile["meta"]["interval"], 5.0);
    let thread = &profile["threads"][0];
    for table in ["samples", "stackTable", "frameTable", "funcTable"] {
        let mut columns = thread[table].as_object().unwrap().values().filter_map(Value::as_array);
        assert!(columns.all(|column| thread[table]["length"] == column.len()), "{table}");
    }
    let cell = |table: &str, column: &str, row: u64| thread[table][column][row as usize].as_u64();
    let name = |stack| {
        let function = cell("frameTable", "func", cell("stackTable", "frame", stack)?)?;
        Some(thread["stringArray"][cell("funcTable", "name", function)? as usize].as_str()?.to_owned())
    };
    let caller = |&stack: &u64| cell("stackTable", "prefix", stack).inspect(|&prefix| assert!(prefix < stack));
    let names = |sample| std::iter::successors(cell("samples", "stack", sample), caller).map(|it| name(it).unwrap());
    (0..thread["samples"]["length"].as_u64().unwrap()).map(|sample| names(sample).collect()).collect()
}

fn busy_tenant(server: &Server, name: &str) -> Client {
    let client = server.tenant(name, &[]);
    client.deploy(BUSY).output().succeeds();
    client
}

#[test]
fn it_finds_the_hot_function_in_short_calls() {
    let server = Server::start();
    let client = busy_tenant(&server, "a").with_role("read");
    let summary = client.wait_for("enough samples", || {
        let ended = client.arashi(["profile", "busy", "brief", "--task", "0", "--for", "1s", "--json"]).output();
        let summary: Value = serde_json::from_str(&ended.stdout).ok()?;
        let hot = summary["hottest"].as_array()?.iter().find(|it| it["name"] == HOT)?;
        (hot["own"].as_u64()? >= 20).then_some(summary)
    });
    let stacks = stacks(&std::fs::read_to_string(client.path("profile.json")).unwrap());
    assert_eq!(summary["samples"], stacks.len());
    let hottest = &summary["hottest"][0];
    assert_eq!(hottest["own"], stacks.iter().filter(|stack| hottest["name"] == *stack[0]).count());
    let in_spin = Vec::from_iter(stacks.iter().filter(|stack| stack[0] == HOT));
    assert!(
        in_spin.len() >= 20 && in_spin.iter().all(|stack| stack.last().unwrap().ends_with("#execute")),
        "{summary}"
    );
}

#[test]
fn it_says_why_there_is_nothing_to_show() {
    let server = Server::start();
    let client = busy_tenant(&server, "a");
    // Another tenant's task 1 is at work, under the same names.
    let other = server.tenant("b", &[]);
    other.deploy(&BUSY.replace("global", "all")).output().succeeds();
    let refuses = |args: &[&str], code, text| {
        client.arashi(["profile", "busy"]).args(args).output().exits(code).says(&[text]);
    };
    refuses(&["brief", "--task", "1", "--for", "500ms"], 1, "it is idle");
    refuses(&["out"], 1, "it is built in");
    refuses(&["nothing"], 1, "no component `nothing`");
    refuses(&["brief", "--task", "2"], 1, "from 0 to 1");
    refuses(&["brief", "--for", "61s"], 2, "to 60 seconds");
    refuses(&["brief", "-o", "missing/profile.json"], 1, "cannot write missing/profile.json");
    assert_eq!(client.get("/v1/topologies/busy/profile?component=brief&seconds=NaN").status, 400);
    client.with_token("").arashi(["profile", "busy", "brief"]).output().exits(1).says(&["there is no token for"]);
    client.ok(["deactivate", "busy"]);
    refuses(&["brief"], 1, "is inactive");
    assert!(!client.path("profile.json").exists());
}

#[test]
fn a_tenant_has_two_at_a_time_and_each_ends_with_its_client() {
    let server = Server::start();
    let [first, second] = ["a", "b"].map(|name| busy_tenant(&server, name));
    let begin = |client: &Client| {
        let mut connection = TcpStream::connect(client.url().trim_start_matches("http://")).unwrap();
        let (path, token) = ("/v1/topologies/busy/profile?component=brief&seconds=60", &client.token);
        write!(connection, "GET {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {token}\r\n\r\n").unwrap();
        let mut head = [0; 12];
        connection.read_exact(&mut head).unwrap();
        head.ends_with(b"200").then_some(connection)
    };
    let mut kept = begin(&first).unwrap();
    let other = begin(&first).unwrap();
    assert_eq!(first.get("/v1/topologies/busy/profile?component=brief").status, 429);
    assert!(begin(&second).is_some());
    drop(other);
    first.wait_for("a free place", || begin(&first));
    // It was not freed by the clock, since the older profile is still under way.
    let mut sent = Vec::new();
    kept.set_nonblocking(true).unwrap();
    assert!(kept.read_to_end(&mut sent).is_err() && !sent.contains(&b'{'));
}

#[test]
fn it_reaches_a_run_whose_call_is_stuck_or_keeps_running_out_of_time() {
    for (call_time, failures) in [("10m", 0), ("50ms", 3)] {
        let scratch = Scratch::new();
        let running = scratch.run(FAULTY).set("time", call_time).listen().spawn();
        running.send("boom\n");
        running.wait_for_count("lines", "emitted", 1);
        let ask = |args: &[&str]| scratch.arashi(args).args(["--url", &running.url()]).output();
        running.wait_until("samples, and the deadline", || {
            let shown = ask(&["profile", "faulty", "check", "--for", "1s", "-o", "stuck.json"]).stdout;
            shown.contains("wrote stuck.json") && running.status().count("check", "failed") >= failures
        });
        let stacks = stacks(&scratch.read("stuck.json"));
        assert!(stacks.iter().any(|stack| stack[0].ends_with("::execute")), "{:?}", stacks[0]);
        assert!(ask(&["top", "faulty"]).succeeds().stdout.contains("\ncheck"));
    }
}
